"""Quality control of the `brain` network's predictions: whether a structure is there, and how."""

from __future__ import annotations

from ..image.volume import Volume
from ..measurement.calibrated_uncertainty import CalibratedUncertainty
from ..models.brain_predictor import StructurePrediction
from ..models.head_pose import HeadPose
from ..models.structure_model import StructureModel
from .quality import MIN_VOLUME_RATIO, QcStatus, decide_verdict

_MIN_DICE_TO_PASS = 0.7
# A boundary error that the hippocampus tolerates costs a smaller structure more Dice and volume.
_REFERENCE_RADIUS_MM = 9.0
_MAX_OUTSIDE_FOV = 0.1
# Of the structure's volume: cavity within about 2 mm, plus fluid inside. Atrophy gives up to 0.03.
_MAX_CAVITY_FRACTION = 0.04
_MAX_SLICE_THICKNESS_MM = 6.5  # the thickest in training
_MAX_SURFACE_VOLUME_ERROR = 0.08


def find_absence(structure: StructureModel, pose: HeadPose, predicted: StructurePrediction) -> str:
    """Return why the `predicted` `structure`, in a head at `pose`, gets no surface, or else ""."""
    name = structure.name
    if predicted.outside_fov_fraction > _MAX_OUTSIDE_FOV:
        return (
            f"About {predicted.outside_fov_fraction:.0%} of it lies outside the field of view. Use "
            f"a scan that covers the whole {name}."
        )
    typical_volume_mm3 = structure.shape_model.mean.volume * pose.scale**3
    if predicted.volume_mm3 < MIN_VOLUME_RATIO * typical_volume_mm3:
        return f"No {name} was found. Check that the scan shows it, with no cavity there."
    return ""


def evaluate_surface(
    image: Volume,
    structure: StructureModel,
    predicted: StructurePrediction,
    uncertainty: CalibratedUncertainty,
) -> tuple[QcStatus, str]:
    """Return the status and reason of the surface, with `uncertainty`, of `structure` in `image`.

    It was fitted to the `predicted` logits. A small structure with a clear boundary passes.
    """
    warnings = []
    cavity_fraction = predicted.adjacent_cavity_mm3 / predicted.volume_mm3
    if cavity_fraction + predicted.fluid_fraction > _MAX_CAVITY_FRACTION:
        warnings.append("it borders or contains what looks like a cavity or a lesion")
    excess = uncertainty.shape.volume / predicted.volume_mm3 - 1
    if abs(excess) > _MAX_SURFACE_VOLUME_ERROR and not warnings:
        warnings.append(
            f"its volume differs by {excess:+.0%} from that of the tissue found, as when a cavity "
            "or a lesion divides it"
        )
    if (thickness_mm := image.spacing.max()) > _MAX_SLICE_THICKNESS_MM:
        warnings.append(f"the {thickness_mm:.2g} mm slices are thicker than any in training")
    size_factor = max(_REFERENCE_RADIUS_MM / structure.shape_model.mean.radius, 1)
    return decide_verdict(
        image,
        uncertainty,
        structure.calibration.predict_dice(predicted.expected_dice),
        1 - (1 - _MIN_DICE_TO_PASS) * size_factor,
        predicted.outside_fov_fraction,
        warnings,
        size_factor=size_factor,
    )
