"""Measuring the structures of a visit in its other contrasts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..batch.outputs import Origin, stage_outputs
from ..clinical.signal import Signal, measure_signal
from ..clinical.visit import Visit
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..io.case_ids import assign_case_ids
from ..io.cases import Case, sanitize_name
from ..io.tables import write_table
from ..io.validation import Record
from ..io.volumes import write_volume
from ..reports.slice_snapshot import draw_outlines
from ..serialization.file_names import LABELS_FILE, SNAPSHOT_FILE
from ..serialization.label_tables import encode_structure_id
from .inputs import ImageLike, as_volume, read_shipped_head_atlas
from .scan_description import find_head

SIGNAL_TABLE_FILE = "signal.csv"
_COLUMNS = ("scan", "contrast", "structure", "side", "signal", "normalized", "left_right_ratio")


def measure_other_scan(
    visit: Visit,
    image: ImageLike,
    *,
    series: str | int | None = None,
    same_person: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
) -> Signal:
    """Measure the structures of `visit` in the DICOM `series` of `image`, with `progress`.

    `same_person` is as for `measure_signal`.
    """
    volume, atlas = as_volume(image, series=series), read_shipped_head_atlas()
    head = find_head(volume)
    return measure_signal(visit, volume, head, atlas, same_person=same_person, progress=progress)


def build_signal_rows(signal: Signal) -> list[Record]:
    """Return a row for each structure that `signal` has measured."""
    rows, ratios = [], signal.left_right_ratios
    for key, intensity in signal.intensities.items():
        row = {"contrast": signal.scan_type.contrast} | encode_structure_id(key)
        numbers = {
            "normalized": signal.normalized.get(key),
            "left_right_ratio": ratios.get(key.name),
        }
        row["signal"] = float(f"{intensity:.5g}")
        rows.append(row | {c: round(value, 3) for c, value in numbers.items() if value is not None})
    return rows


def write_signals(
    visit: Visit,
    paths: Sequence[Path],
    output_directory: Path,
    *,
    series: str | int | None = None,
    same_person: bool = False,
    overwrite: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[Record]:
    """Measure `visit` in the scans `paths`, into `output_directory`; return the table's rows.

    `series`, `same_person` and `overwrite` are the command's options. Reports to `progress`.
    """
    cases, rows = assign_case_ids([Case("", path) for path in paths], "image"), []
    with stage_outputs(output_directory, {"signal": Origin()}, overwrite=overwrite) as staging:
        for case, case_progress in progress.split_over(cases):
            image = as_volume(str(case.image), series=series)
            signal = measure_other_scan(
                visit, image, same_person=same_person, progress=case_progress
            )
            rows += [{"scan": case.id} | row for row in build_signal_rows(signal)]
            directory = staging / sanitize_name(case.id)
            write_volume(
                replace(image, voxels=signal.result.labels.voxels), directory / LABELS_FILE
            )
            draw_outlines(signal.result).save(directory / SNAPSHOT_FILE)
        write_table(staging / SIGNAL_TABLE_FILE, _COLUMNS, rows)
    return rows
