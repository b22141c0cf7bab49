"""Estimation of a fractal degree (eq. 36) from wavelet coefficients."""

from collections.abc import Sequence

import numpy as np

from ..core.errors import InputError
from ..priors.fractal import compute_band_frequencies
from ..priors.shape_model import StatisticalShapeModel
from ..shape.shape import Shape

_FIRST_LEVEL = 3  # coarser levels have few coefficients, which are confounded with the superquadric
_MIN_BAND_COUNT = 4
_MAX_BAND_WEIGHT = 100  # coefficients


def estimate_fractal_degree(source: Shape | StatisticalShapeModel | Sequence[Shape]) -> float:
    """Return the negative slope of log power against log frequency, over the sub-bands.

    If `source` is one shape, the power is that of its displacement. For a shape model or several
    shapes, it is that of the differences between the cases.
    """
    if not isinstance(source, Shape | StatisticalShapeModel):
        source = StatisticalShapeModel.from_shapes(source)
    if isinstance(source, Shape):
        basis, power = source.basis, (source.coefficients**2).sum(axis=1)
    else:
        scatter = np.r_[source.global_scatter.diagonal(), source.local_scatter]
        basis = source.mean.basis
        power = scatter[-3 * basis.grid.size :].reshape(-1, 3).sum(axis=1)
    fine_levels = slice(basis.count_coefficients(_FIRST_LEVEL - 1), None)
    frequencies, band_indices = np.unique(
        compute_band_frequencies(basis)[fine_levels], return_inverse=True
    )
    band_sizes = np.bincount(band_indices)
    band_power = np.bincount(band_indices, power[fine_levels]) / band_sizes
    nonzero = band_power > 0
    if nonzero.sum() < _MIN_BAND_COUNT:
        raise InputError(
            f"A fractal degree needs detail in {_MIN_BAND_COUNT} sub-bands, and the source has "
            f"{nonzero.sum()}: give a shape of four levels, or at least two cases."
        )
    weights = np.minimum(band_sizes[nonzero], _MAX_BAND_WEIGHT) ** 0.5
    slope = np.polyfit(np.log(frequencies[nonzero]), np.log(band_power[nonzero]), 1, w=weights)[0]
    return float(-slope)
