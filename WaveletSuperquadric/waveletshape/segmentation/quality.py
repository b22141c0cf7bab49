"""Quality control that all models share: the head, the scan's geometry, and the final verdict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ..core.arrays import Array
from ..image.artifacts import measure_ghost, measure_slice_dropout
from ..image.volume import Volume
from ..measurement.calibrated_uncertainty import CalibratedUncertainty
from ..models.head_pose import HeadPose
from ..models.scale_space import crop_around
from ..models.structure_model import StructureModel
from ..structures import Side

type QcStatus = Literal["pass", "review", "failed"]

QC_STATUSES: tuple[QcStatus, ...] = ("pass", "review", "failed")
MIN_VOLUME_RATIO = 0.15  # of the mean; severe atrophy leaves about 0.4, and a resection nothing

_MAX_SPACING_RADII, _MIN_IMAGE_WIDTH_RADII = 0.55, 2.5
_MAX_OUTSIDE_FOV_TO_PASS = 0.03
_MAX_INTERVAL_FRACTION = 0.5  # the 90% interval's half-width over the volume
_ARTIFACT_MARGIN_MM = 18.0
# Scans without either artefact reach 0.09 (0.18 if interpolated from thick slices), and 0.3.
_MAX_GHOST_EVIDENCE, _MAX_SLICE_DROPOUT = 0.19, 0.45
_THICK_SLICE_MM = 2.5


def find_head_problem(pose: HeadPose) -> str:
    """Return why no structure can be segmented at `pose`, or "" if there is no such reason."""
    if not pose.has_brain:
        return (
            "No brain was found. Check that this is an MRI that covers most of the brain, and that "
            "its header gives the voxel size in millimetres."
        )
    if not pose.is_orientation_plausible:
        return (
            f"By its header the head lies {pose.rotation_degrees:.0f} degrees from upright, so "
            "the orientation is probably wrong, and left and right are unknown. Convert the scan "
            "again from DICOM, or correct its orientation."
        )
    return ""


def find_location_problem(
    image: Volume, structure: StructureModel, side: Side, head: HeadPose | None
) -> str:
    """Return why `image`, with the pose `head`, cannot show `structure` on `side`, or else ""."""
    if reason := _find_scale_problem(image, structure):
        return reason
    if not (head and head.has_brain) or structure.cascade.head_position_mm is None:
        return ""
    if reason := find_head_problem(head):
        return reason
    if not image.contains_points(structure.locate_in_head(head, side)):
        return (
            f"It lies outside the field of view. Use a scan that covers the whole {structure.name}."
        )
    return ""


def _find_scale_problem(image: Volume, structure: StructureModel) -> str:
    """Return why the voxel size of `image` cannot show `structure`, or "" if it can."""
    radius, width_mm = structure.shape_model.mean.radius, (image.spacing * image.voxels.shape).max()
    if image.spacing.min() > _MAX_SPACING_RADII * radius:
        cause = "too coarse for"
    elif width_mm < _MIN_IMAGE_WIDTH_RADII * radius:
        cause = f"only {width_mm:.3g} mm across, too small for"
    else:
        return ""
    spacing_text = " x ".join(f"{spacing:.3g}" for spacing in image.spacing)
    return (
        f"With voxels of {spacing_text} mm, the image is {cause} a {structure.name}. "
        "Check that its header gives the voxel size in millimetres."
    )


def decide_verdict(
    image: Volume,
    uncertainty: CalibratedUncertainty,
    predicted_dice: float,
    min_dice: float,
    outside_fov_fraction: float,
    warnings: Sequence[str] = (),
    likely_cause: str = "",
    size_factor: float = 1.0,
) -> tuple[QcStatus, str]:
    """Return "pass" or "review", and the reason, for a surface in `image` with its `uncertainty`.

    It passes if `predicted_dice` reaches `min_dice` and no plain rule applies: artefacts, an
    `outside_fov_fraction`, a wide volume interval, or the model's own `warnings`. `likely_cause`
    explains a low predicted Dice that none of those does. `size_factor` multiplies the interval's
    limit.
    """
    shape = uncertainty.shape
    warnings = [*_find_artifacts(image, shape.vertices), *warnings]
    if outside_fov_fraction > _MAX_OUTSIDE_FOV_TO_PASS:
        warnings.append(f"{outside_fov_fraction:.0%} of it lies outside the field of view")
    if not warnings and predicted_dice < min_dice:
        thickness_mm = image.spacing.max()
        if not likely_cause and thickness_mm > _THICK_SLICE_MM:
            likely_cause = f"its boundary is unclear on {thickness_mm:.2g} mm slices"
        warnings.append(
            likely_cause or "its boundary is unclear, as with noise, motion or a lesion"
        )
    low_mm3, high_mm3 = uncertainty.volume_interval()
    if not warnings and high_mm3 > (1 + size_factor * _MAX_INTERVAL_FRACTION) * shape.volume:
        warnings.append(
            f"its volume is too uncertain to use, at {low_mm3 / 1000:.2g} to "
            f"{high_mm3 / 1000:.2g} mL"
        )
    score_text = f"(predicted Dice {predicted_dice:.2f})"
    if warnings:
        return "review", f"Check the outline: {'; '.join(warnings)} {score_text}."
    return "pass", f"The boundary is clear {score_text}."


def _find_artifacts(image: Volume, points: Array) -> list[str]:
    """Describe the artefacts of `image` around RAS `points` (n, 3)."""
    region, warnings = crop_around(image, points, _ARTIFACT_MARGIN_MM), []
    evidence, shift_mm = measure_ghost(region)
    if evidence > _MAX_GHOST_EVIDENCE:
        warnings.append(f"the scan shows a double image {shift_mm:.0f} mm apart, as from motion")
    if measure_slice_dropout(region, points) > _MAX_SLICE_DROPOUT:
        warnings.append("a slice through it is blank or much darker than its neighbours")
    return warnings
