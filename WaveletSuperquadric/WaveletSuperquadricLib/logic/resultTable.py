"""A result's measurements as table rows."""

from collections.abc import Sequence
from typing import NamedTuple

from waveletshape.io.validation import Record
from waveletshape.segmentation.result import compute_asymmetries
from waveletshape.workflows.case_reading import compute_asymmetry_half_width

from .result import Result, ResultSide


class Asymmetry(NamedTuple):
    """Right minus left over their mean, in `percent`, and the half-width of its 90% interval."""

    percent: float
    halfWidthPercent: float | None


def measureAsymmetry(sides: Sequence[ResultSide]) -> Asymmetry | None:
    """Return the asymmetry of `sides`, which are of one structure, if both have a volume."""
    volumes = {side.structureId: side.volumeMm3 for side in sides}
    if not (asymmetries := compute_asymmetries(volumes)):
        return None
    intervals = [(side.volumeMm3, side.volumeIntervalMm3) for side in sides]
    pairs = [
        (volume, interval[1] - volume) for volume, interval in intervals if volume and interval
    ]
    halfWidth = 100 * compute_asymmetry_half_width(*zip(*pairs, strict=True)) if pairs[1:] else None
    return Asymmetry(100 * asymmetries[sides[0].structure], halfWidth)


def groupSides(result: Result) -> dict[str, list[ResultSide]]:
    """Return the sides of `result` by their structure's name."""
    sides = result.sides
    names = dict.fromkeys(side.structure for side in sides)
    return {name: [side for side in sides if side.structure == name] for name in names}


def buildTableRows(result: Result) -> list[Record]:
    """Return a row for each structure and side of `result`; shared columns are results.csv's."""
    scanName, icvMm3, rows = result.record["scan_name"], result.icvMm3, []
    for sides in groupSides(result).values():
        asymmetry = measureAsymmetry(sides)
        for side in sides:
            low, high = side.volumeIntervalMm3 or (None, None)
            numbers = {
                "volume_mm3": side.volumeMm3,
                "volume_low_mm3": low,
                "volume_high_mm3": high,
                **{f"part_{name}_mm3": volume for name, volume in side.partVolumesMm3.items()},
                "voxel_volume_mm3": side.voxelVolumeMm3 or None,
                "asymmetry_percent": asymmetry and asymmetry.percent,
                "asymmetry_low_percent": None,
                "asymmetry_high_percent": None,
                "icv_mm3": icvMm3,
            }
            if asymmetry and (halfWidth := asymmetry.halfWidthPercent) is not None:
                numbers["asymmetry_low_percent"] = asymmetry.percent - halfWidth
                numbers["asymmetry_high_percent"] = asymmetry.percent + halfWidth
            rows.append(
                {"scan": scanName, "structure": side.structure, "side": side.side}
                | {key: "" if value is None else round(value, 1) for key, value in numbers.items()}
                | {"status": side.status, "verdict": side.verdict, "reason": side.reason}
                | {"model_name": result.modelName}
            )
    return rows
