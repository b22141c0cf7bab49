"""Surface warplets: overlapping windowed patches on a fitted shape's grid."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from waveletshape.core.arrays import Array, compute_norms
from waveletshape.core.errors import InputError
from waveletshape.geometry.mesh import Mesh
from waveletshape.geometry.pca import PrincipalComponents
from waveletshape.geometry.procrustes import find_nearest_rotations
from waveletshape.shape.shape import Shape

from ..method.layout import SegmentLayout, get_layout
from ..settings import validate_segment

_PROCRUSTES_ITERATION_COUNT = 10
_MAX_TERM_COUNT = 8


@dataclass(frozen=True, eq=False)
class SurfaceAnalysis:
    """The P patches of `shape`, registered by similarities without reflection, and their modes.

    A patch is the tensor product of an open segment of `meridian_layout` and a closed one of
    `ring_layout`. Patches are in the model frame, so left and right sides give comparable modes.
    """

    shape: Shape
    meridian_layout: SegmentLayout
    ring_layout: SegmentLayout
    requested_mode_count: int | None

    @classmethod
    def from_shape(
        cls, shape: Shape, patch_size: int, term_count: int, mode_count: int | None
    ) -> SurfaceAnalysis:
        """Analyse `shape` in patches of `patch_size` grid steps and `term_count` terms per axis.

        The reconstruction uses `mode_count` modes, or all if it is None.
        """
        validate_segment(patch_size, term_count, mode_count)
        row_count, column_count = shape.basis.grid.shape
        if patch_size >= min(row_count, column_count) or term_count > _MAX_TERM_COUNT:
            raise InputError(
                f"patch {patch_size} with {term_count} terms does not fit a grid of {row_count} x "
                f"{column_count}: choose a patch below {min(row_count, column_count)}, and at most "
                f"{_MAX_TERM_COUNT} terms."
            )
        meridian_layout = get_layout(row_count, False, patch_size, term_count)
        ring_layout = get_layout(column_count, True, patch_size, term_count)
        return cls(shape, meridian_layout, ring_layout, mode_count)

    @cached_property
    def components(self) -> PrincipalComponents:
        """The PCA of the registered patches. The rotation removes 3 degrees of freedom."""
        vectors = self._registration[0]
        return PrincipalComponents.from_vectors(vectors, vectors.shape[1] - 3)

    @property
    def mode_count(self) -> int:
        """The number of modes that the reconstruction uses."""
        return len(self.components.variances[: self.requested_mode_count])

    @property
    def scores(self) -> Array:
        """The patches' coordinates (P, D) along every mode."""
        return self.components.compute_scores(self._registration[0])

    @cached_property
    def reconstruction(self) -> Mesh:
        """The reconstructed surface in RAS mm, with vertices in the order of the shape's."""
        local_vertices = self._reconstruct_vertices(self.mode_count)
        vertices = local_vertices @ self.shape.frame.T + self.shape.centre
        return Mesh(vertices, self.shape.mesh.triangles)

    @property
    def errors(self) -> Array:
        """The distance (V,) in mm from each vertex to its reconstruction."""
        return compute_norms(self.reconstruction.vertices - self.shape.vertices)

    @property
    def rms_mm(self) -> float:
        """The area-weighted root mean square of `errors`."""
        return self._compute_rms(self.mode_count)

    @cached_property
    def rms_by_mode_count(self) -> Array:
        """The area-weighted RMS error (D + 1,) in mm with 0, 1, ... modes."""
        mode_counts = range(len(self.components.variances) + 1)
        return np.array([self._compute_rms(mode_count) for mode_count in mode_counts])

    def to_patches(self, vectors: Array) -> Array:
        """Convert `vectors` (..., K) to point grids (..., B + 1, B + 1, 3), for patch size B."""
        design_matrix = self.meridian_layout.basis.design_matrix
        shapes = vectors.reshape(*vectors.shape[:-1], -1, 3)
        points = np.kron(design_matrix, design_matrix)[:, 1:] @ shapes
        return points.reshape(*vectors.shape[:-1], len(design_matrix), len(design_matrix), 3)

    @cached_property
    def _coefficients(self) -> Array:
        """The patches' coefficients (P, M^2, 3). The first of a patch is its centre."""
        meridians, rings = self.meridian_layout, self.ring_layout
        grid = self.shape.local_vertices[:-2].T.reshape(3, *self.shape.basis.grid.shape)
        ring_fits = rings.fit_segments(grid[..., rings.indices])  # (3, rows, n, M)
        meridian_segments = np.moveaxis(ring_fits, 1, -1)[..., meridians.indices]
        patch_fits = meridians.fit_segments(meridian_segments)  # (3, n, M, m, M)
        return patch_fits.transpose(3, 1, 4, 2, 0).reshape(-1, patch_fits.shape[-1] ** 2, 3)

    @cached_property
    def _registration(self) -> tuple[Array, Array]:
        """Unit patches rotated onto their mean, as vectors (P, K), and inverse warps (P, 3, 3)."""
        shapes = self._coefficients[:, 1:]
        sizes = np.maximum(np.linalg.norm(shapes, axis=(1, 2), keepdims=True), 1e-150)
        unit_shapes, mean = shapes / sizes, np.zeros(shapes.shape[1:])
        # The initial mean is a flat patch in the xy plane.
        mean[0, 0] = mean[self.meridian_layout.basis.term_count - 1, 1] = 1
        for _ in range(_PROCRUSTES_ITERATION_COUNT):
            rotations = find_nearest_rotations(unit_shapes.swapaxes(1, 2) @ mean)
            aligned_shapes = unit_shapes @ rotations
            mean = aligned_shapes.mean(axis=0)
        return aligned_shapes.reshape(len(shapes), -1), sizes * rotations.swapaxes(1, 2)

    def _reconstruct_vertices(self, mode_count: int) -> Array:
        """Return the vertices (V, 3) in the model frame, from the first `mode_count` modes."""
        vectors, inverse_warps = self._registration
        patches = self.to_patches(self.components.project_vectors(vectors, mode_count))
        patches = patches @ inverse_warps[:, None] + self._coefficients[:, None, :1]
        patches = patches.reshape(len(self.meridian_layout.indices), -1, *patches.shape[1:])
        # (3, n, B + 1, rows)
        rings = self.meridian_layout.blend_segments(patches.transpose(4, 1, 3, 0, 2))
        grid = np.moveaxis(self.ring_layout.blend_segments(np.moveaxis(rings, -1, 1)), 0, -1)
        # No patch contains a pole, so each moves by the mean displacement of its adjacent ring.
        original = self.shape.local_vertices
        poles = original[-2:] + (grid - original[:-2].reshape(grid.shape))[[0, -1]].mean(axis=1)
        return np.concatenate([grid.reshape(-1, 3), poles])

    def _compute_rms(self, mode_count: int) -> float:
        errors = compute_norms(self._reconstruct_vertices(mode_count) - self.shape.local_vertices)
        return float(np.sqrt(self.shape.area_weights @ errors**2))
