"""A mixture model for points: inliers with Gaussian noise about a surface, and uniform outliers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array

_OUTLIER_FRACTION_RANGE = (1e-3, 0.7)


class OutlierMixture(NamedTuple):
    """The inliers' `noise_std` and the `outlier_fraction`, each (..., 1), per row of distances."""

    noise_std: Array
    outlier_fraction: Array

    def compute_responsibilities(
        self, distances: Array, outlier_range: Array | float
    ) -> tuple[Array, Array]:
        """Return the inlier probabilities (..., P) of `distances` (..., P), and the cost (...,).

        `outlier_range` is the outliers' volume divided by the surface's area. The cost is the mean
        negative log-likelihood, so a smaller surface that explains the same points costs less.
        """
        peak = (1 - self.outlier_fraction) * outlier_range / (np.sqrt(2 * np.pi) * self.noise_std)
        inlier_density = peak * np.exp(-0.5 * np.minimum((distances / self.noise_std) ** 2, 80))
        total_density = inlier_density + self.outlier_fraction
        return inlier_density / total_density, -np.log(total_density).mean(axis=-1)

    @classmethod
    def from_responsibilities(
        cls, distances: Array, responsibilities: Array, min_noise_std: float
    ) -> OutlierMixture:
        """Run the M-step of expectation-maximisation on `distances` and their `responsibilities`.

        Both are (..., P). `min_noise_std` is added to the estimated noise in quadrature.
        """
        inlier_fraction = responsibilities.mean(axis=-1, keepdims=True)
        weighted_squares = (responsibilities * distances**2).mean(axis=-1, keepdims=True)
        variance = weighted_squares / (inlier_fraction + 1e-12)
        outlier_fraction = (1 - inlier_fraction).clip(*_OUTLIER_FRACTION_RANGE)
        return cls(np.sqrt(variance + min_noise_std**2), outlier_fraction)
