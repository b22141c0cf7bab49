"""The default form: segments as complex polynomials, registered by a similarity transform.

Unlike the paper's warp, it is invariant to the contour's pose and always invertible.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from waveletshape.core.arrays import Array

from .form import Registration
from .layout import SegmentLayout
from .polynomials import LegendreBasis

# Values of b in x + b (1 - x^2), which is monotonic for |b| < 1/2. Ties go to the first, b = 0.
_SLIDES = np.array(sorted(np.arange(-9, 10) / 20, key=abs))


def normalize_shapes(shapes: Array) -> tuple[Array, Array]:
    """Return complex `shapes` (..., M - 1) scaled to norm 1, and their norms (...,)."""
    norms = np.sqrt((shapes.real**2 + shapes.imag**2).sum(axis=-1))
    return shapes / np.maximum(norms, 1e-150)[..., None], norms


def compute_procrustes_mean(shapes: Array) -> Array:
    """Return the mean (M - 1,) of unit `shapes` (n, M - 1), rotated to run from left to right.

    Repeated alignment, averaging and normalisation is power iteration, so its limit is the leading
    eigenvector.
    """
    mean = np.linalg.eigh(shapes.T @ shapes.conj())[1][:, -1]
    return mean * np.exp(-1j * np.angle(mean[0]))


class SimilaritySegments:
    """Implements `Segments` for complex `samples` (N,) in mm, divided by `layout`."""

    mean_iteration_count = 0

    def __init__(self, samples: Array, layout: SegmentLayout) -> None:
        self.layout = layout
        self._coefficients = layout.fit_segments(samples[layout.indices])
        self.vectors = normalize_shapes(self._coefficients[:, 1:])[0].view(float)

    @property
    def max_mode_count(self) -> int:
        return 2 * self.layout.basis.term_count - 3

    def compute_mean(self, vectors: Array) -> Array:
        """Return the Procrustes mean (K,) of unit `vectors` (n, K)."""
        return compute_procrustes_mean(vectors.view(complex)).view(float)

    def register_to(self, prototype: Array) -> Registration:
        """Scale every segment to unit size, and rotate it onto `prototype` (K,)."""
        return self._register_shapes(self._coefficients[:, 1:], prototype)

    def to_curves(self, vectors: Array) -> Array:
        """Convert `vectors` (..., K) to complex points (..., B + 1)."""
        shapes = np.ascontiguousarray(vectors).view(complex)
        return shapes @ self.layout.basis.design_matrix[:, 1:].T

    def _register_shapes(
        self, shapes: Array, prototype: Array, slide_indices: Array | None = None
    ) -> Registration:
        unit_shapes, sizes = normalize_shapes(shapes)
        angles = np.angle(unit_shapes @ prototype.view(complex).conj())
        rotations, centres = np.exp(1j * angles)[:, None], self._coefficients[:, :1]
        basis, parameters = self.layout.basis, {"size_mm": sizes, "turn_rad": angles}

        def invert_warps(vectors: Array) -> Array:
            coefficients = vectors.view(complex) * rotations * sizes[:, None]
            if slide_indices is not None:
                inverse_slides = _compute_slide_matrices(basis)[1][slide_indices]
                coefficients = (inverse_slides @ coefficients[..., None])[..., 0]
            return centres + coefficients @ basis.design_matrix[:, 1:].T

        if slide_indices is not None:
            parameters["slide"] = _SLIDES[slide_indices]
        return Registration((unit_shapes / rotations).view(float), parameters, invert_warps)


class SlidingSegments(SimilaritySegments):
    """Also reparameterises each segment, which aligns folds that are off its centre."""

    mean_iteration_count = 4

    def register_to(self, prototype: Array) -> Registration:
        """Register every segment with the slide that correlates best with `prototype` (K,)."""
        slide_matrices = _compute_slide_matrices(self.layout.basis)[0]
        candidates = self._coefficients[:, 1:] @ slide_matrices.transpose(0, 2, 1)
        correlations = np.abs(normalize_shapes(candidates)[0] @ prototype.view(complex).conj())
        slide_indices = correlations.round(12).argmax(axis=0)
        shapes = candidates[slide_indices, np.arange(len(slide_indices))]
        return self._register_shapes(shapes, prototype, slide_indices)


@lru_cache(maxsize=16)
def _compute_slide_matrices(basis: LegendreBasis) -> tuple[Array, Array]:
    """Return each slide's matrix (S, M - 1, M - 1) on shape coefficients, and the inverses."""
    x = basis.positions
    matrices = np.array(
        [basis.fit_matrix.T @ basis.evaluate_at(x + slide * (1 - x**2)) for slide in _SLIDES]
    )
    return matrices[:, 1:, 1:], np.linalg.inv(matrices[:, 1:, 1:])
