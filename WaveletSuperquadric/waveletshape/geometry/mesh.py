"""Triangle meshes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import Array, compute_norms, normalize_vectors


@dataclass(frozen=True, eq=False)
class Mesh:
    """`vertices` (V, 3) in RAS mm, indexed by `triangles` (T, 3), and a `name` for errors."""

    vertices: Array
    triangles: Array
    name: str = "the mesh"

    @classmethod
    def from_points(cls, points: Array, name: str) -> Mesh:
        """Return the point cloud `points` (V, 3) as a mesh called `name`, without triangles."""
        return cls(points, np.empty((0, 3), np.int64), name)

    @cached_property
    def triangle_centres(self) -> Array:
        """Each triangle's centroid (T, 3)."""
        return self.vertices.take(self.triangles.T, axis=0).mean(axis=0)

    @property
    def area_vectors(self) -> Array:
        """Each triangle's normal (T, 3), scaled to its area in mm^2."""
        first, second, third = self.vertices.take(self.triangles.T, axis=0)
        return np.cross(second - first, third - first) / 2

    @cached_property
    def vertex_normals(self) -> Array:
        """The area-weighted unit normals (V, 3)."""
        components = [self._sum_per_vertex(component) for component in self.area_vectors.T]
        return normalize_vectors(np.column_stack(components))

    @cached_property
    def area_weights(self) -> Array:
        """The fraction of the area (V,) around each vertex."""
        areas = self._sum_per_vertex(compute_norms(self.area_vectors))
        return areas / areas.sum()

    @property
    def volume(self) -> float:
        """The enclosed volume in mm^3; negative if the triangles face inward."""
        centred = np.ascontiguousarray((self.vertices - self.vertices[:1]).T)
        x, y, z = centred.take(self.triangles.T, axis=1)
        cyclic_orders = ((0, 1, 2), (1, 2, 0), (2, 0, 1))
        return float(sum(x[a] @ (y[b] * z[c] - y[c] * z[b]) for a, b, c in cyclic_orders) / 6)

    def interpolate_points(self, vertex_indices: Array, weights: Array) -> Array:
        """Return the points (M, 3) with barycentric `weights` (M, k) at `vertex_indices` (M, k)."""
        return np.einsum("mk,mki->mi", weights, self.vertices.take(vertex_indices, axis=0))

    def _sum_per_vertex(self, values: Array) -> Array:
        """Sum `values` (T,) over the triangles that are incident to each vertex (V,)."""
        return np.bincount(self.triangles.ravel(), values.repeat(3), len(self.vertices))
