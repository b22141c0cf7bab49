"""Fitting a model's predicted Dice to its errors on degraded cases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import lsq_linear

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..geometry.rasterization import count_overlap
from ..models.structure_model import StructureModel
from ..segmentation.predicted_error import DEFAULT_WEIGHTS, compute_error_features
from ..segmentation.surface_fit import refine_surface, run_cascade
from .calibration import GENERALIZATION_GAP
from .cases import FittedCase
from .degradation import degrade_case
from .disease import simulate_disease
from .perturbation import perturb_initial_shape

_DICE_RANGE = (0.3, 0.98)  # a result under it is wrong, and how wrong must not dominate the fit
_ATROPHY_INTERVAL = 4  # coprime to the number of degradations
# The inverse prior standard deviation of each weight about its default, in residual units.
_WEIGHT_PRECISIONS = np.array([2, 4, 1.2, 2, 2, 4])


def calibrate_predicted_error(
    structure: StructureModel,
    cases: Sequence[FittedCase],
    sample_count: int,
    subject_count: int,
    rng: np.random.Generator,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> StructureModel:
    """Return `structure` with error weights, fitted to `sample_count` degraded `cases`.

    The degradations, drawn from `rng`, are new to the networks but the subjects are not, so the
    error is raised for a small `subject_count`. Reports to `progress`.
    """
    if not sample_count:
        return structure
    samples = iter_error_samples(structure, cases, sample_count, rng, progress)
    features, dice_values = zip(*samples, strict=True)
    log_odds = np.log(1 / np.clip(dice_values, *_DICE_RANGE) - 1)
    log_odds += GENERALIZATION_GAP / np.sqrt(subject_count)
    # No weight but the intercept is negative: worse metrics never predict a better result.
    weights = lsq_linear(
        np.vstack([features, np.diag(_WEIGHT_PRECISIONS)]),
        np.r_[log_odds, _WEIGHT_PRECISIONS * DEFAULT_WEIGHTS],
        bounds=(np.r_[-np.inf, np.zeros(len(DEFAULT_WEIGHTS) - 1)], np.inf),
    ).x
    return replace(structure, predictor=replace(structure.cascade, error_weights=weights.round(3)))


def iter_error_samples(
    structure: StructureModel,
    cases: Sequence[FittedCase],
    sample_count: int,
    rng: np.random.Generator,
    progress: ProgressReporter = NO_PROGRESS,
) -> Iterator[tuple[Array, float]]:
    """Segment `sample_count` new variants of `cases`, drawn from `rng`, with `progress`.

    Yields the error features and the Dice of each result of `structure`.
    """
    predictor, mean = structure.cascade, structure.shape_model.mean
    for index, sample_progress in progress.split_over(range(sample_count)):
        case, silent = cases[int(rng.integers(len(cases)))], sample_progress.select_range(0, 0)
        if index % _ATROPHY_INTERVAL == 0:
            case = simulate_disease(case, predictor.resolution_mm, rng, progress=silent)
        crop, mask = degrade_case(case, index, predictor.resolution_mm, rng)
        start = perturb_initial_shape(mean, case.shape, rng)
        fit = run_cascade(crop, structure, structure.sides[0], start, progress=silent)
        fit = refine_surface(fit, progress=sample_progress)
        overlap_count, inside_count = count_overlap(fit.shape.mesh, mask)
        dice = 2 * overlap_count / max(inside_count + mask.voxels.sum(), 1)
        yield compute_error_features(fit.metrics, predictor), float(dice)
