"""The Dice of a cascade's result, predicted from metrics that need no reference.

The log-odds of 1 - Dice are linear in the features. Each feature is relative to the model's own
training cases, so `DEFAULT_WEIGHTS` suit any structure, and training adapts them to one.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..models.structure_model import CascadePredictor

# In the order of `compute_error_features`; fitted to held-out degraded cases of three structures.
DEFAULT_WEIGHTS = np.array([-0.76, 1.21, 0.95, 0.54, 0.64, 0.1])
_AGE_INTENSITY_OFFSET = 0.5  # wide fluid spaces darken the surroundings by up to this
_ORDINARY_LOG_ODDS, _MAX_ERROR_RATIO = 0.3, 3.0


@dataclass(frozen=True)
class QualityMetrics:
    """Reference-free metrics of one fitted surface.

    Attributes:
        template_correlation, intensity_offset: See `TemplateMatcher.compare_with_template`.
        residual_ratio: See `RegressionTerm.predict_residuals`; relative to the training cases.
        volume_ratio: The volume over that of the mean shape.
        outside_fov_fraction: The fraction of the area beyond the field of view.
        slice_thickness_mm: The scan's largest voxel spacing.
        band_fraction: The area times the boundary's mean standard deviation, over the volume.
        seed_distance_mm: How far outside the surface the user's seed point lies.
    """

    template_correlation: float
    intensity_offset: float
    residual_ratio: float
    volume_ratio: float
    outside_fov_fraction: float
    slice_thickness_mm: float
    band_fraction: float
    seed_distance_mm: float = 0.0

    @property
    def interior_excess(self) -> float:
        """How far the inside is too dark or too bright for its surroundings, or else 0."""
        return max(-self.intensity_offset, self.intensity_offset - _AGE_INTENSITY_OFFSET, 0)

    @property
    def ranking_score(self) -> float:
        """Ranks candidate fits. Fisher's z separates correlations that are close to 1."""
        fisher_z = math.atanh(0.999 * self.template_correlation)
        return fisher_z / 2 - 0.08 * self.residual_ratio - 0.5 * self.outside_fov_fraction


def compute_error_features(metrics: QualityMetrics, predictor: CascadePredictor) -> Array:
    """Return the features (6,) of `metrics`. From the third, they are 0 if typical of `predictor`.

    The volume is not among them, since a small structure is a finding.
    """
    stage = predictor.voxel_stage
    trained_thickness_mm = stage.slice_thickness_mm if stage else predictor.resolution_mm
    return np.array(
        [
            1,
            math.log(metrics.band_fraction),
            max(1 - metrics.template_correlation / predictor.typical_correlation, 0),
            math.log(max(metrics.residual_ratio, 1)),
            metrics.interior_excess,
            math.log(max(metrics.slice_thickness_mm / trained_thickness_mm, 1)),
        ]
    )


def predict_dice(metrics: QualityMetrics, predictor: CascadePredictor) -> float:
    """Return the median Dice of results of `predictor` that have `metrics`."""
    return 0.5 - 0.5 * math.tanh(_compute_log_odds_terms(metrics, predictor).sum() / 2)


def predict_error_ratio(metrics: QualityMetrics, predictor: CascadePredictor) -> float:
    """Return by what factor `metrics` raise the error that the boundary's deviation implies.

    The ordinary variation between the scans of `predictor` is already in that deviation.
    """
    excess = _compute_log_odds_terms(metrics, predictor)[2:].sum() - _ORDINARY_LOG_ODDS
    return math.exp(np.clip(excess, 0, math.log(_MAX_ERROR_RATIO)))


def _compute_log_odds_terms(metrics: QualityMetrics, predictor: CascadePredictor) -> Array:
    weights = DEFAULT_WEIGHTS if predictor.error_weights is None else predictor.error_weights
    return weights * compute_error_features(metrics, predictor)
