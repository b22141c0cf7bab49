"""The Legendre polynomials that are fitted to a segment (eq. 2-6)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial import legendre

from waveletshape.core.arrays import Array


@dataclass(frozen=True)
class LegendreBasis:
    """`term_count` Legendre polynomials, orthonormalised on a segment's `step_count` + 1 samples.

    The paper's polynomials are not orthogonal on discrete samples, so projection would not give
    the least-squares fit. Here the first coefficient is a segment's mean, and the norm of the
    others is its RMS size. If `weighted`, the inner product is weighted by the blending window.
    """

    step_count: int
    term_count: int
    weighted: bool = True

    @cached_property
    def positions(self) -> Array:
        """The paper's x (step_count + 1,), from -1 to 1."""
        return np.linspace(-1, 1, self.step_count + 1)

    @cached_property
    def window(self) -> Array:
        """The cos^2 window (step_count + 1,) of eq. 1."""
        return np.cos(np.pi / 2 * self.positions) ** 2

    @cached_property
    def weights(self) -> Array:
        """The samples' weights in the fit. The paper's unweighted fit omits the last sample."""
        weights = self.window if self.weighted else 1.0 * (self.positions < 1)
        return weights / weights.sum()

    def evaluate_at(self, positions: Array) -> Array:
        """Return the polynomials' values (n, term_count) at `positions` (n,) from -1 to 1."""
        return legendre.legvander(positions, self.term_count - 1) @ self._orthonormalization_matrix

    @cached_property
    def design_matrix(self) -> Array:
        """The polynomials' values (step_count + 1, term_count) at the samples."""
        return self.evaluate_at(self.positions)

    @cached_property
    def fit_matrix(self) -> Array:
        """The matrix (step_count + 1, term_count) from samples to least-squares coefficients."""
        return self.design_matrix * self.weights[:, None]

    def compute_fit_matrix(self, weights: Array) -> Array:
        """Return the equivalent of `fit_matrix` for other sample `weights` (step_count + 1,)."""
        sqrt_weights = np.sqrt(weights)
        return (np.linalg.pinv(self.design_matrix * sqrt_weights[:, None]) * sqrt_weights).T

    @cached_property
    def _orthonormalization_matrix(self) -> Array:
        values = legendre.legvander(self.positions, self.term_count - 1)
        upper = np.linalg.qr(values * np.sqrt(self.weights)[:, None]).R
        return np.linalg.inv(upper * np.sign(upper.diagonal())[:, None])


@lru_cache(maxsize=64)
def get_basis(step_count: int, term_count: int, weighted: bool = True) -> LegendreBasis:
    """Return the cached `LegendreBasis` for `step_count`, `term_count` and `weighted`."""
    return LegendreBasis(step_count, term_count, weighted)
