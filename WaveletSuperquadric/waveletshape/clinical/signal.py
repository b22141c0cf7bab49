"""The signal of the segmented structures in another contrast of the same visit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import scipy

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..image.volume import Volume
from ..models.brain_template import transform_points
from ..models.head_pose import HeadPose
from ..models.head_registration import HEAD_TISSUES, HeadAtlas
from ..models.scale_space import crop_around
from ..registration.halfway import compute_robust_weights, create_grid, split_transform
from ..registration.mutual_information import register_contrasts
from ..registration.rigid import resample_surroundings
from ..segmentation.result import Segmentation
from ..structures import StructureId, StructureKey, resolve_structure_key
from .identity import validate_same_person
from .scan_type import ScanType
from .visit import Visit

_EROSION_VOXELS = 1  # of the working resolution; it keeps fluid out of the sample
_MIN_IN_VIEW_FRACTION = 0.8
_MIN_WHITE_MATTER_PRIOR = 0.7
_MIN_WHITE_MATTER_SAMPLE_COUNT = 100


@dataclass(frozen=True, eq=False)
class Signal:
    """The signal of each structure in a scan of `scan_type`.

    `result` has the visit's outlines on that scan, registered by the rigid `transform` (4, 4)
    from its RAS mm to the visit's. `intensities` are medians in the scan's units. `normalized` are
    medians over the white matter's signal at that position; a scan without a head has none. Index
    it as a `Segmentation`, for those.
    """

    scan_type: ScanType
    result: Segmentation = field(repr=False)
    transform: Array = field(repr=False)
    intensities: Mapping[StructureId, float] = field(repr=False)
    normalized: Mapping[StructureId, float]

    def __getitem__(self, key: StructureKey) -> float:
        return self.normalized[resolve_structure_key(key, self.normalized)]

    @property
    def left_right_ratios(self) -> dict[str, float]:
        """The left signal over the right, for each structure name that has both."""
        values = self.normalized or self.intensities
        return {
            key.name: value / right
            for key, value in values.items()
            if key.side == "left" and (right := values.get(StructureId(key.name, "right")))
        }

    def describe_structure(self, key: StructureId) -> str:
        """Return one sentence on the signal of the structure `key`, and of its other side."""
        values, ratio = self.normalized or self.intensities, self.left_right_ratios.get(key.name)
        sides = [f"{k.side} {value:.2f}" for k, value in values.items() if k.name == key.name]
        text = ", ".join(sides).removeprefix("unpaired ")
        text += " of white matter" if self.normalized else ""
        text += f"; left / right {ratio:.2f}" if ratio else ""
        return f"Signal of the {key.name} in {self.scan_type}: {text}."


def measure_signal(
    visit: Visit,
    image: Volume,
    head: HeadPose | None,
    atlas: HeadAtlas,
    *,
    same_person: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
) -> Signal:
    """Register `image`, whose head has the pose `head`, to `visit`, and measure its structures.

    `atlas` locates the white matter. Raises `InputError` if the scans' anatomy does not agree,
    unless `same_person` is set. Reports to `progress`.
    """
    if not (shapes := visit.result.shapes_by_structure):
        raise InputError("The visit has no surface: segment a scan that shows the structures.")
    progress.update(0, "Registering the scan")
    fixed, resolution_mm = visit.result.image, visit.resolution_mm
    points, starts = np.vstack([shape.vertices for shape in shapes.values()]), [np.eye(4)]
    if head and visit.head:  # the headers do not agree if the subject has left the scanner
        starts.append(_to_rigid(head) @ np.linalg.inv(_to_rigid(visit.head)))
    transform = register_contrasts(fixed, image, starts, points, resolution_mm)
    progress.update(0.7, "Measuring the signal")
    halfway_points = transform_points(split_transform(transform)[0], points)
    pair = resample_surroundings(fixed, image, transform, halfway_points, resolution_mm)
    scan_type = ScanType.from_image(image, head)
    if not same_person:
        validate_same_person(pair.compute_edge_agreement(), visit.scan_type, scan_type)
    inverse = np.linalg.inv(transform)
    registered = replace(image, affine=inverse @ image.affine, file_header=None)
    gain = _fit_white_matter(registered, visit.head, atlas) if visit.head else None
    intensities, normalized = {}, {}
    for finding in visit.usable_findings.values():
        samples = _list_interior_points(visit.result, finding.structure_id, resolution_mm)
        if len(samples) and registered.contains_points(samples).mean() >= _MIN_IN_VIEW_FRACTION:
            values = crop_around(registered, samples, 2 * image.spacing.max()).sample_linear(
                samples
            )
            intensities[finding.structure_id] = float(np.median(values))
            if gain is not None:
                ratios = values / np.exp(samples @ gain[:3] + gain[3])
                normalized[finding.structure_id] = float(np.median(ratios))
    result = replace(visit.result, image=registered)
    return Signal(scan_type, result, inverse, intensities, normalized)


def _to_rigid(head: HeadPose) -> Array:
    matrix = head.template_to_ras.copy()
    matrix[:3, :3] = head.rotation
    return matrix


def _list_interior_points(result: Segmentation, key: StructureId, spacing_mm: float) -> Array:
    """Return RAS points (n, 3), `spacing_mm` apart, well inside the structure `key` of `result`."""
    finding = result[key]
    if mask := finding.manual_mask:
        extent = mask.to_world(np.argwhere(mask.voxels))
    else:
        extent = result.shapes_by_structure[key].vertices
    grid = create_grid(extent, 2 * spacing_mm, spacing_mm)
    inside = replace(result, image=grid, findings=(finding,)).labels.voxels > 0
    interior = scipy.ndimage.binary_erosion(inside, iterations=_EROSION_VOXELS)
    return grid.to_world(np.argwhere(interior if interior.any() else inside))


def _fit_white_matter(image: Volume, head: HeadPose, atlas: HeadAtlas) -> Array | None:
    """Return the coefficients (4,) of R, A, S and 1 in the log of the white matter's signal.

    The fit is robust, since lesions and large ventricles lie where the atlas has white matter.
    """
    level = atlas.levels[-1]
    is_white = level.priors[:, HEAD_TISSUES.index("white matter")] > _MIN_WHITE_MATTER_PRIOR
    points = transform_points(head.template_to_ras, level.points[is_white])
    values = image.sample_linear(points)
    is_valid = image.contains_points(points) & (values > 0) & np.isfinite(values)
    if is_valid.sum() < _MIN_WHITE_MATTER_SAMPLE_COUNT:
        return None
    terms = np.column_stack([points, np.ones(len(points))])[is_valid]
    logs = np.log(values[is_valid])
    coefficients = np.array([0, 0, 0, np.median(logs)])
    for _ in range(10):
        residuals = logs - terms @ coefficients
        weighted = terms.T * compute_robust_weights(residuals, np.ones(len(logs), bool)) ** 4
        coefficients = np.linalg.lstsq(weighted @ terms, weighted @ logs)[0]
    return coefficients
