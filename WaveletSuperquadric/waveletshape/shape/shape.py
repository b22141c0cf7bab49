"""The paper's model: x = c + R (s + d) (eq. 1)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, compute_norms, normalize_vectors, to_readonly_array
from ..geometry import quaternions
from ..geometry.mesh import Mesh
from ..geometry.self_intersections import find_crossings
from .superquadric import PARAMETER_COUNT, Superquadric
from .wavelets import WaveletBasis

_FLIP_X = to_readonly_array([-1, 1, 1])


@dataclass(frozen=True, eq=False)
class Shape:
    """A closed surface, as its parameter vector q.

    `centre` (3,) is in RAS mm, `rotation` is a quaternion (w, x, y, z), and `coefficients` (N, 3)
    are the displacement's, in mm in the model frame. A `mirrored` shape has the x of its model
    frame reversed. The parameters thus have the same meaning on both sides of a paired structure,
    and the vertices correspond.
    """

    basis: WaveletBasis
    centre: Array
    rotation: Array
    superquadric: Superquadric
    coefficients: Array
    mirrored: bool = False

    def __post_init__(self) -> None:
        for name in ("centre", "rotation", "coefficients"):
            object.__setattr__(self, name, to_readonly_array(getattr(self, name)))

    @classmethod
    def from_superquadric(
        cls,
        basis: WaveletBasis,
        superquadric: Superquadric,
        centre: ArrayLike = (0, 0, 0),
        rotation: Array = quaternions.IDENTITY,
    ) -> Shape:
        """Return `superquadric` with a zero displacement in `basis`.

        `centre` (3,) is in RAS mm, and `rotation` is a quaternion (w, x, y, z).
        """
        return cls(
            basis, to_readonly_array(centre), rotation, superquadric, np.zeros((basis.grid.size, 3))
        )

    @property
    def shape_parameters(self) -> Array:
        """q without the pose (7 + 3 N,): q_s, then q_d from coarse to fine."""
        return np.concatenate([self.superquadric.vector, self.coefficients.ravel()])

    def replace_parameters(self, parameters: Array) -> Shape:
        """Return the shape with the shape `parameters` (7 + 3 N,), in this pose."""
        superquadric = self.superquadric
        if not np.array_equal(parameters[:PARAMETER_COUNT], superquadric.vector):
            superquadric = Superquadric.from_vector(parameters[:PARAMETER_COUNT])
        coefficients = parameters[PARAMETER_COUNT:].reshape(-1, 3)
        return replace(self, superquadric=superquadric, coefficients=coefficients)

    def replace_vertices(self, vertices: Array, levels: int | None = None) -> Shape:
        """Return the shape with the RAS `vertices` (V, 3), in this pose and on this superquadric.

        Only the `levels` coarsest levels change (default: all). The poles follow their rings.
        """
        increments = self.basis.compute_coefficients((vertices - self.vertices) @ self.frame)
        if levels is not None:
            increments[self.basis.count_coefficients(levels) :] = 0
        return replace(self, coefficients=self.coefficients + increments)

    def moved(self, shift: ArrayLike = (0, 0, 0), turn: ArrayLike = (0, 0, 0)) -> Shape:
        """Translate by `shift` (3,) in RAS mm, and rotate about the centre by `turn`.

        `turn` (3,) is a rotation vector in RAS, in radians.
        """
        rotation = quaternions.compose_rotations(
            quaternions.from_rotation_vector(turn), self.rotation
        )
        return replace(
            self, centre=self.centre + np.asarray(shift), rotation=normalize_vectors(rotation)
        )

    def scaled(self, factor: float) -> Shape:
        """Scale by `factor` about the centre."""
        (a1, a2, a3), (kx, ky) = self.superquadric.axes, self.superquadric.bend
        superquadric = replace(
            self.superquadric,
            axes=(a1 * factor, a2 * factor, a3 * factor),
            bend=(kx / factor, ky / factor),
        )
        return replace(self, superquadric=superquadric, coefficients=self.coefficients * factor)

    def mirror(self) -> Shape:
        """Return the reflection in the plane R = 0."""
        return replace(
            self,
            centre=self.centre * _FLIP_X,
            rotation=self.rotation * (1, 1, -1, -1),
            mirrored=not self.mirrored,
        )

    def truncate(self, levels: float) -> Shape:
        """Keep only the `levels` coarsest levels; 0 leaves the superquadric.

        The fractional part of `levels` scales the next level.
        """
        coefficients, full_levels = self.coefficients.copy(), int(levels)
        coefficients[self.basis.count_coefficients(full_levels) :] *= levels - full_levels
        coefficients[self.basis.count_coefficients(full_levels + 1) :] = 0
        return replace(self, coefficients=coefficients)

    def on(self, basis: WaveletBasis) -> Shape:
        """Convert to `basis`, whose grid is finer or coarser by a power of two."""
        coefficients = np.zeros((basis.grid.size, 3))
        coefficients[: len(self.coefficients)] = self.coefficients[: len(coefficients)]
        return replace(self, basis=basis, coefficients=coefficients)

    @cached_property
    def frame(self) -> Array:
        """The model's axes as the columns (3, 3) of an orthogonal matrix in RAS."""
        return quaternions.to_matrix(self.rotation) * (_FLIP_X if self.mirrored else 1)

    @cached_property
    def local_vertices(self) -> Array:
        """p = s + d (V, 3), in mm in the model frame."""
        points = self.superquadric.compute_points(self.basis.grid)
        return to_readonly_array(points + self.basis.compute_displacement(self.coefficients))

    @cached_property
    def vertices(self) -> Array:
        """x (V, 3), in RAS mm."""
        return to_readonly_array(self.local_vertices @ self.frame.T + self.centre)

    @cached_property
    def bounds(self) -> Array:
        """The lowest and the highest RAS coordinates (2, 3) of the vertices, in mm."""
        return to_readonly_array([self.vertices.min(axis=0), self.vertices.max(axis=0)])

    def compute_box_distances(self, points: Array) -> Array:
        """Return the distances (M,) of RAS `points` (M, 3) to `bounds`: at most the surface's."""
        return compute_norms(points - points.clip(*self.bounds))

    @cached_property
    def mesh(self) -> Mesh:
        """The watertight surface, facing outward."""
        triangles = self.basis.grid.triangles
        return Mesh(self.vertices, triangles[:, ::-1] if self.mirrored else triangles)

    @cached_property
    def volume(self) -> float:
        """The enclosed volume in mm^3."""
        return self.mesh.volume

    @cached_property
    def intersecting_vertices(self) -> Array:
        """The indices (n,) of the vertices of edges and triangles that cross, with repeats."""
        return np.hstack(find_crossings(self.local_vertices, self.basis.grid.columns)).ravel()

    @cached_property
    def is_embedded(self) -> bool:
        """Whether the surface faces outward and does not intersect itself."""
        if not self.coefficients.any():
            return True  # the bounds of a superquadric's bend exclude folds
        return not len(self.intersecting_vertices) and self.volume > 0

    @cached_property
    def area(self) -> float:
        """The surface's area in mm^2."""
        return float(compute_norms(self.mesh.area_vectors).sum())

    @cached_property
    def radius(self) -> float:
        """The radius in mm of the ball of equal volume: the unit of relative lengths."""
        return float(np.cbrt(3 * abs(self.volume) / (4 * np.pi)))

    @cached_property
    def normals(self) -> Array:
        """Outward unit normals (V, 3) in RAS."""
        return normalize_vectors(self._normals_and_tangents[0]) @ self.frame.T

    @cached_property
    def area_weights(self) -> Array:
        """The fraction of the surface's area (V,) around each vertex."""
        areas = compute_norms(self._normals_and_tangents[0])
        return areas / areas.sum()

    @cached_property
    def local_centroid(self) -> Array:
        """The centroid (3,) of the surface's area, in the model frame."""
        return self.area_weights @ self.local_vertices

    @property
    def centroid(self) -> Array:
        """The area centroid (3,) in RAS mm. Unlike `centre`, it depends only on the surface."""
        return self.frame @ self.local_centroid + self.centre

    def compute_vertex_frames(self, indices: Array) -> Array:
        """Return the orthonormal frames (n, 3, 3) at the vertex `indices` (n,).

        Their columns point northward, eastward and outward, in the model frame.
        """
        outward, northward = (vectors[indices] for vectors in self._normals_and_tangents)
        outward = normalize_vectors(outward)
        eastward = normalize_vectors(_compute_cross_products(northward, outward))
        return np.stack([_compute_cross_products(outward, eastward), eastward, outward], axis=2)

    @cached_property
    def _normals_and_tangents(self) -> tuple[Array, Array]:
        """Area-weighted normals and northward tangents (V, 3), by central differences."""
        points, columns = self.local_vertices, self.basis.grid.columns
        rings = points[:-2].reshape(-1, columns, 3)
        padded = np.empty((len(rings) + 2, columns + 2, 3))
        padded[1:-1, 1:-1], padded[0], padded[-1] = rings, points[-2], points[-1]
        padded[1:-1, 0], padded[1:-1, -1] = rings[:, -1], rings[:, 0]
        northward = padded[2:, 1:-1] - padded[:-2, 1:-1]
        outward = _compute_cross_products(padded[1:-1, 2:] - padded[1:-1, :-2], northward)
        return (
            np.concatenate([outward.reshape(-1, 3), outward[[0, -1]].mean(axis=1)]),
            np.concatenate([northward.reshape(-1, 3), northward[[0, -1], 0]]),
        )


def _compute_cross_products(first: Array, second: Array) -> Array:
    """Return `np.cross(first, second)`, avoiding its call overhead, which dominates here."""
    result = np.empty_like(first)
    for x, y, z in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        result[..., x] = first[..., y] * second[..., z] - first[..., z] * second[..., y]
    return result
