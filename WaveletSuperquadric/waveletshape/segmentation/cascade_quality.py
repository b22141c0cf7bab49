"""Quality control of a cascade's result: whether the structure is there, and its verdict."""

from __future__ import annotations

import math

from ..models.structure_model import StructureModel
from .predicted_error import predict_dice
from .quality import MIN_VOLUME_RATIO, QcStatus, decide_verdict, find_head_problem
from .surface_fit import SurfaceFit

_MIN_DICE_TO_PASS, _MIN_DICE = 0.76, 0.3
# Limits on the template correlation, as fractions of the training cases' median.
_MIN_CORRELATION, _MIN_CORRELATION_WITH_SEED = 0.5, 0.25
_CLEAR_CORRELATION = 0.76  # the chance matches of a whole scan's search stay under it
_MAX_OUTSIDE_FOV = 0.5
_MAX_SEED_DISTANCE_RADII = 0.7
_CAVITY_INTERIOR_EXCESS = 0.3
# Augmentation simulates slices of up to 3.5 resolutions, unless the scans have thicker ones.
_MAX_THICKNESS_RESOLUTIONS, _MAX_THICKNESS_RATIO = 4.5, 2.0


def is_clear_match(fit: SurfaceFit) -> bool:
    """Return whether the surroundings of `fit` match the training scans beyond chance."""
    typical = fit.structure.cascade.typical_correlation
    return fit.metrics.template_correlation >= _CLEAR_CORRELATION * typical


def find_failure(fit: SurfaceFit, *, has_seed: bool) -> str:
    """Return why `fit` is not of its structure, or else "". It need not be refined yet.

    With `has_seed` the user has marked the structure, so a poor outline is better than none.
    """
    metrics, name = fit.metrics, fit.structure.name
    min_fraction = _MIN_CORRELATION_WITH_SEED if has_seed else _MIN_CORRELATION
    if metrics.template_correlation < min_fraction * fit.structure.cascade.typical_correlation:
        remedy = "that the point is in it" if has_seed else "give a point in it"
        return _find_scan_problem(fit, has_seed=has_seed) or (
            f"No {name} was found ({_describe_match(fit)}). Check that the scan shows it, in the "
            f"contrast that the model was trained on, and {remedy}."
        )
    if metrics.outside_fov_fraction > _MAX_OUTSIDE_FOV:
        return _find_scan_problem(fit, has_seed=has_seed) or (
            f"{metrics.outside_fov_fraction:.0%} of it lies outside the field of view. Use a scan "
            f"that covers the whole {name}."
        )
    return _describe_absence(fit) if metrics.volume_ratio < MIN_VOLUME_RATIO else ""


def evaluate_fit(fit: SurfaceFit, *, has_seed: bool) -> tuple[QcStatus, str]:
    """Return the status of the refined `fit`, and the reason. `has_seed`: see `find_failure`."""
    if reason := find_failure(fit, has_seed=has_seed):
        return "failed", reason
    metrics, structure, warnings = fit.metrics, fit.structure, []
    dice = predict_dice(metrics, structure.cascade)
    is_match = is_clear_match(fit)
    is_poor = dice < _MIN_DICE_TO_PASS and not is_match
    if is_poor and (reason := _find_scan_problem(fit, has_seed=has_seed)):
        return "failed", reason
    if dice < _MIN_DICE and not has_seed:
        return "failed", _describe_absence(fit)
    # The head's pose excludes chance matches, so the wide fluid spaces of age need not count.
    if not (is_match or (fit.head and fit.head.has_brain)):
        warnings.append(
            f"its surroundings match the training scans poorly ({_describe_match(fit)})"
        )
    if metrics.seed_distance_mm > _MAX_SEED_DISTANCE_RADII * structure.shape_model.mean.radius:
        warnings.append(f"your point lies {metrics.seed_distance_mm:.0f} mm outside it")
    if metrics.slice_thickness_mm > _get_max_thickness_mm(structure):
        warnings.append(
            f"the {metrics.slice_thickness_mm:.2g} mm slices are far thicker than in training"
        )
    return decide_verdict(
        fit.scale_space.crop,
        fit.uncertainty,
        dice,
        _MIN_DICE_TO_PASS,
        metrics.outside_fov_fraction,
        warnings,
        _describe_likely_cause(fit),
    )


def _find_scan_problem(fit: SurfaceFit, *, has_seed: bool) -> str:
    """Return what the head's pose says about a poor `fit`: there is no brain, or it is not T1."""
    if fit.head is None:
        return ""
    if not fit.head.has_brain:
        return "" if has_seed else find_head_problem(fit.head)
    if fit.head.is_t1_weighted:
        return ""
    return (
        f"The scan does not look T1-weighted, and its {fit.structure.name} is unlike those that "
        "the model was trained on. Use a T1 scan, or the brain model, which takes any contrast."
    )


def _describe_likely_cause(fit: SurfaceFit) -> str:
    if fit.metrics.interior_excess > _CAVITY_INTERIOR_EXCESS:
        direction = "brighter" if fit.metrics.intensity_offset > 0 else "darker"
        return f"its inside is much {direction} than usual, as with a cavity or a lesion"
    if not is_clear_match(fit):
        return "its surroundings are unusual, as in another contrast or after surgery"
    return ""


def _describe_absence(fit: SurfaceFit) -> str:
    return f"No {fit.structure.name} was found. Check whether a cavity or a lesion is there."


def _describe_match(fit: SurfaceFit) -> str:
    typical = fit.structure.cascade.typical_correlation
    return f"match {fit.metrics.template_correlation:.2f}, typically {typical:.2f}"


def _get_max_thickness_mm(structure: StructureModel) -> float:
    predictor = structure.cascade
    if predictor.voxel_stage is None:  # format 1 does not store the training scans' thickness
        return math.inf
    return max(
        _MAX_THICKNESS_RESOLUTIONS * predictor.resolution_mm,
        _MAX_THICKNESS_RATIO * predictor.voxel_stage.slice_thickness_mm,
    )
