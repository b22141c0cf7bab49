"""Removing the coil's smooth gain from the deep brain, by EM (Van Leemput et al. 1999).

At 3 T the centre of the head is up to a quarter brighter, which makes the deep nuclei look like
white matter.
"""

from itertools import combinations_with_replacement

import numpy as np

from ..core.arrays import Array
from .brain_template import BLOCK_SIZE, INTENSITY_LIMITS, INTENSITY_PERCENTILES

_CELL_STEP = 2
_ITERATION_COUNT = 8
_UNIT_LENGTH_VOXELS = 50
_RIDGE_WEIGHT = 1e3
_MIN_TISSUE_PRIOR = 0.4  # of cortex plus white matter; the nuclei's intensities vary too much
_MIN_SCALE = 0.005
_DEGREES_OF_FREEDOM = 4  # of each tissue's Student distribution, so that lesions count little
_ANATOMICAL_GAIN_STD = 0.025  # the tissues of a corrected scan vary this much, which is kept
_GAIN_LIMITS = (0.5, 2.0)


def remove_bias_field(intensities: Array, in_view: Array, atlas: Array) -> Array:
    """Divide normalised `intensities` (X, Y, Z) by a quadratic gain, and normalise them again.

    `in_view` and `atlas` are as in `compute_tissue_features`. Zeros remain zeros.
    """
    subset = (slice(1, None, _CELL_STEP * BLOCK_SIZE),) * 3
    priors = atlas[::_CELL_STEP, ::_CELL_STEP, ::_CELL_STEP, -3:]
    is_tissue = (priors[..., 1:].sum(axis=3) > _MIN_TISSUE_PRIOR) & (intensities[subset] != 0)
    if not is_tissue.any():
        return intensities
    axes = np.ix_(
        *((np.arange(n, dtype="f4") - n / 2) / _UNIT_LENGTH_VOXELS for n in intensities.shape)
    )
    terms = [*axes, *(a * b for a, b in combinations_with_replacement(axes, 2))]
    design = np.column_stack([np.broadcast_to(t, in_view.shape)[subset][is_tissue] for t in terms])
    means = design.mean(axis=0)
    coefficients = _fit_gain(intensities[subset][is_tissue], design - means, priors[is_tissue] ** 2)
    gain = 1 - means @ coefficients + sum(map(np.multiply, coefficients, terms))
    corrected = intensities / gain.clip(*_GAIN_LIMITS)
    high = np.percentile(corrected[subset][in_view[subset]], INTENSITY_PERCENTILES[1])
    return (corrected / (high if high > 0 else 1)).clip(*INTENSITY_LIMITS).astype(np.float32)


def _fit_gain(values: Array, design: Array, priors: Array) -> Array:
    """Return b (K,), so that `values` (n,) over 1 + `design` (n, K) @ b are three pure tissues.

    `priors` (n, 3) are those of fluid, grey and white matter.
    """
    weights, coefficients = priors**2, np.zeros(design.shape[1], np.float32)
    for _ in range(_ITERATION_COUNT):
        corrected = values / (1 + design @ coefficients).clip(*_GAIN_LIMITS)
        totals = weights.sum(axis=0) + 1e-9
        means = corrected @ weights / totals
        residuals = corrected[:, None] - means
        scales = (weights * np.abs(residuals)).sum(axis=0) / totals + _MIN_SCALE
        spreads = 1 + (residuals / scales) ** 2 / _DEGREES_OF_FREEDOM
        likelihoods = priors / scales * spreads ** (-(_DEGREES_OF_FREEDOM + 1) / 2)
        weights = likelihoods / (likelihoods.sum(axis=1, keepdims=True) + 1e-9) / spreads
        # Fluid is too impure to show the gain.
        precisions = (weights * means / scales**2)[:, 1:]
        normal = (design.T * (precisions @ means[1:])) @ design
        targets = (precisions * (values[:, None] - means[1:])).sum(axis=1)
        ridge = _RIDGE_WEIGHT * np.eye(len(normal))
        coefficients = np.linalg.solve(normal + ridge, targets @ design).astype(np.float32)
    variance = float(np.var(design @ coefficients))
    return coefficients * max(1 - _ANATOMICAL_GAIN_STD**2 / (variance + 1e-12), 0)
