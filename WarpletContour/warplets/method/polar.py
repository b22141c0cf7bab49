"""The paper's form: radius and angle about the centroid, each warped by (a2 + a1 x) f + a0 (eq. 7).

As published, the gain a2 + a1 x often crosses 0, and the error of eq. 9 is then centimetres. So
the means are subtracted first, and the gain is bounded at both ends of the segment.
"""

from __future__ import annotations

import numpy as np

from waveletshape.core.arrays import Array

from .form import Registration
from .layout import SegmentLayout
from .polynomials import get_basis

GAIN_RANGE = (0.5, 2.0)


class PolarSegments:
    """Implements `Segments` for complex `samples` (N,) in mm, divided by `layout`."""

    mean_iteration_count = 10

    def __init__(self, samples: Array, layout: SegmentLayout) -> None:
        self.layout, self._centroid = layout, samples.mean()
        basis = layout.basis
        # A linear gain raises the polynomial degree by 1.
        self._warped_basis = get_basis(basis.step_count, basis.term_count + 1, basis.weighted)
        offsets = (samples - self._centroid)[layout.indices]
        polar_samples = np.stack([np.abs(offsets), np.unwrap(np.angle(offsets))])
        coefficients = layout.fit_segments(polar_samples)
        # Scaling angles by the mean radius gives mm, so that one PCA applies to both coordinates.
        self._scales = np.array([1, np.abs(offsets).mean()])[:, None, None]
        self._means = coefficients[..., :1]
        # The fitted radii and angles (2, n, B + 1), without their means.
        self._values = self._scales * coefficients[..., 1:] @ basis.design_matrix[:, 1:].T
        self.vectors = self._encode_values(self._values)

    @property
    def max_mode_count(self) -> int:
        return 2 * self.layout.basis.term_count

    def compute_mean(self, vectors: Array) -> Array:
        """Return the arithmetic mean (K,) of `vectors` (n, K)."""
        return vectors.mean(axis=0)

    def register_to(self, prototype: Array) -> Registration:
        """Register every segment to `prototype` (K,) by eq. 7, with end gains in `GAIN_RANGE`."""
        x, weights = self._warped_basis.positions, self._warped_basis.weights
        ramps = np.stack([1 - x, 1 + x]) / 2
        regressors = (self._values[:, :, None] * ramps) @ self._warped_basis.fit_matrix[:, 1:]
        end_gains = _solve_bounded_regression(regressors, prototype.reshape(2, 1, -1))
        gains = end_gains @ ramps
        shifts = -((gains * self._values) @ weights)[..., None]

        def invert_warps(vectors: Array) -> Array:
            values = (self._decode_vectors(vectors) - shifts) / gains
            radii, angles = values / self._scales + self._means
            return self._centroid + radii * np.exp(1j * angles)

        parameters: dict[str, Array] = {}
        for index, coordinate in enumerate(("rho", "theta")):
            first_gains, last_gains = end_gains[index].T
            parameters[f"a0_{coordinate}"] = shifts[index, :, 0]
            parameters[f"a1_{coordinate}"] = (last_gains - first_gains) / 2
            parameters[f"a2_{coordinate}"] = (last_gains + first_gains) / 2
        return Registration(self._encode_values(gains * self._values), parameters, invert_warps)

    def to_curves(self, vectors: Array) -> Array:
        """Convert `vectors` (..., K) to complex points (..., B + 1).

        The angle increases to the right and the radius downward, as in the similarity form.
        """
        radii, angles = self._decode_vectors(vectors)
        return angles - 1j * radii

    def _encode_values(self, values: Array) -> Array:
        return np.hstack(list(values @ self._warped_basis.fit_matrix[:, 1:]))

    def _decode_vectors(self, vectors: Array) -> Array:
        return np.stack(np.split(vectors, 2, axis=-1)) @ self._warped_basis.design_matrix[:, 1:].T


def _solve_bounded_regression(regressors: Array, target: Array) -> Array:
    """Return the least-squares gains (..., 2) in `GAIN_RANGE` of `regressors` (..., 2, K).

    The fit to `target` is either the unconstrained solution or on one of the box's four edges.
    """
    gram = regressors @ regressors.swapaxes(-1, -2)
    # A constant function leaves its gains undetermined; the ridge term sets them to 1.
    trace = np.trace(gram, axis1=-2, axis2=-1)
    ridge = 1e-9 * (trace + 1e-6 * (target**2).sum() + 1e-30)[..., None]
    gram = gram + ridge[..., None] * np.eye(2)
    right_side = (regressors @ target[..., None])[..., 0] + ridge
    candidates = np.repeat(np.linalg.solve(gram, right_side[..., None])[None, ..., 0], 5, axis=0)
    for candidate, (fixed, bound_index) in zip(candidates[1:], np.ndindex(2, 2), strict=True):
        free = 1 - fixed
        candidate[..., fixed] = GAIN_RANGE[bound_index]
        residual = right_side[..., free] - gram[..., 0, 1] * candidate[..., fixed]
        candidate[..., free] = residual / gram[..., free, free]
    candidates = candidates.clip(*GAIN_RANGE)
    costs = (candidates * ((gram @ candidates[..., None])[..., 0] - 2 * right_side)).sum(axis=-1)
    return np.take_along_axis(candidates, costs.argmin(axis=0)[None, ..., None], axis=0)[0]
