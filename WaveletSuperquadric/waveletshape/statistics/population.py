"""Corresponding surfaces, mirrored to one side and aligned to one pose."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import Array, compute_dot_products
from ..geometry.mesh import Mesh
from ..geometry.procrustes import find_nearest_rotations
from ..shape.shape import Shape
from ..shape.wavelets import WaveletBasis

_ALIGNMENT_ITERATION_COUNT = 3


@dataclass(frozen=True, eq=False)
class Population:
    """`points` (n, V, 3) are the vertices of the cases `ids`, in mm about the origin.

    They lie in the cases' mean orientation in RAS. `centroids` (n, 3) are where they were, in RAS.
    """

    ids: tuple[str, ...]
    points: Array
    triangles: Array
    basis: WaveletBasis
    centroids: Array

    @classmethod
    def from_shapes(cls, shapes: Mapping[str, Shape], *, keep_size: bool = True) -> Population:
        """Align `shapes` by case id, fitted from one mean, by generalised Procrustes analysis.

        Mixed sides are mirrored to the left. Without `keep_size`, all get the mean volume.
        """
        all_mirrored = all(shape.mirrored for shape in shapes.values())
        same_side = [
            shape if shape.mirrored == all_mirrored else shape.mirror() for shape in shapes.values()
        ]
        points = np.array([shape.vertices for shape in same_side])
        weights = np.mean([shape.area_weights for shape in same_side], axis=0)
        points -= (weights @ points)[:, None]
        if not keep_size:
            volumes = np.array([shape.volume for shape in same_side])
            points *= np.cbrt(volumes.mean() / volumes)[:, None, None]
        aligned, mean = points, points[0]
        for _ in range(_ALIGNMENT_ITERATION_COUNT):
            covariances = points.transpose(0, 2, 1) @ (weights[:, None] * mean)
            rotations = find_nearest_rotations(covariances)
            aligned = points @ (rotations @ find_nearest_rotations(rotations.mean(axis=0)).T)
            mean = aligned.mean(axis=0)
        first, centroids = same_side[0], np.array([shape.centroid for shape in same_side])
        return cls(tuple(shapes), aligned, first.mesh.triangles, first.basis, centroids)

    @cached_property
    def mean(self) -> Mesh:
        """The mean of the aligned surfaces."""
        return Mesh(self.points.mean(axis=0), self.triangles)

    @cached_property
    def normal_displacements(self) -> Array:
        """Each vertex's signed distance (n, V) from the mean's, along its outward normal, in mm."""
        return compute_dot_products(self.points - self.mean.vertices, self.mean.vertex_normals)

    def to_coefficients(self, vertex_values: Array) -> Array:
        """Return the wavelet coefficients (n, N) of `vertex_values` (n, V), by eq. 12."""
        grid_values = vertex_values[:, :-2].reshape(-1, *self.basis.grid.shape)
        return self.basis.analyze_values(grid_values).T

    def to_vertex_values(self, coefficients: Array) -> Array:
        """Invert `to_coefficients` for `coefficients` (n, N). Each pole gets its ring's mean."""
        values = self.basis.synthesize_values(coefficients.T)
        return np.hstack([values.reshape(len(values), -1), values[:, [0, -1]].mean(axis=2)])

    def __repr__(self) -> str:
        return f"Population({len(self.ids)} shapes of {self.points.shape[1]} vertices)"
