"""The data terms for a point cloud: springs with migrating points of influence (eq. 18)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..core.arrays import Array, compute_norms, normalize_vectors, to_floats_or_nan, validate_points
from ..core.errors import InputError
from ..geometry import quaternions
from ..geometry.closest_points import find_closest_among
from ..shape.shape import Shape
from .mixture import OutlierMixture
from .springs import Springs

MAX_POINT_COUNT = 50_000_000
_MIN_POINT_COUNT = 12  # a superquadric has 11 parameters
_MAX_SAMPLE_COUNT = 8000  # a few per vertex of the finest usual grid
_NEIGHBOR_COUNT = 12
_MAX_NEIGHBORHOOD_RADIUS = 2.5  # of an inlier, relative to the median
_TANGENTIAL_STIFFNESS_RATIO = 0.02
# From principal coordinates, in cloud sizes, to a lattice that is oblique to any flat face.
_TO_LATTICE = 5 * quaternions.to_matrix(quaternions.from_rotation_vector([0.53, 0.71, 0.97]))
_MEDIAN_TO_STD = 1.4826  # for the absolute values of a normal distribution


@dataclass(frozen=True, eq=False)
class PointCloud:
    """Shuffled RAS `points` (M, 3), in any unit, with unknown noise and outliers.

    The noise is re-estimated at every step of a fit, with the lower bound `min_noise_std`.
    """

    points: Array
    name: str = "the point cloud"
    min_noise_std: float = 0.0

    @classmethod
    def from_points(cls, points: ArrayLike, name: str = "the point cloud") -> PointCloud:
        """Validate `points` (M, 3) and sample them uniformly. `name` identifies them in errors."""
        array = to_floats_or_nan(points)
        if array.ndim != 2 or array.shape[1] != 3:
            raise InputError(
                f"{name} must be rows of three numbers (x, y and z); got shape {array.shape}."
            )
        validate_points(array, name, MAX_POINT_COUNT)
        rng = np.random.default_rng(0)
        sample = array[rng.choice(len(array), min(len(array), _MAX_SAMPLE_COUNT), replace=False)]
        sample = np.unique(sample, axis=0)
        if len(sample) < _MIN_POINT_COUNT:
            raise InputError(
                f"{name} has {len(sample)} distinct points: give at least {_MIN_POINT_COUNT}."
            )
        largest, middle, smallest = np.linalg.svd(sample - sample.mean(axis=0), compute_uv=False)
        if smallest < 1e-4 * middle or middle < 1e-9 * largest:
            raise InputError(f"{name} lies in one plane: add points, or contours, off that plane.")
        # In order of distance from a lattice in the cloud's own frame, the first n points are an
        # even subsample that depends on neither pose, unit nor input order, and barely on rounding.
        cloud = cls(sample, name)
        coordinates = (sample - cloud.centre) @ cloud.principal_axes @ _TO_LATTICE / cloud.size
        return cls(sample[np.argsort(compute_norms(coordinates % 1 - 0.5))], name)

    @cached_property
    def principal_axes(self) -> Array:
        """A rotation (3, 3) whose columns are the principal axes. It rotates with the points.

        Skewness gives two axes their signs, and handedness the least skewed one.
        """
        offsets = self.points - self.points.mean(axis=0)
        axes = np.linalg.eigh(offsets.T @ offsets)[1]
        coordinates = offsets @ axes
        squares = coordinates**2
        skewness = (squares * coordinates).mean(axis=0) / squares.mean(axis=0) ** 1.5
        axes *= np.copysign(1, skewness)
        axes[:, np.abs(skewness).argmin()] *= np.sign(np.linalg.det(axes))
        return axes

    @cached_property
    def centre(self) -> Array:
        """The median (3,) along each principal axis."""
        return self.principal_axes @ np.median(self.points @ self.principal_axes, axis=0)

    @cached_property
    def size(self) -> float:
        """The median distance from the centre. Thresholds are relative to it, so any unit works."""
        return float(np.median(compute_norms(self.points - self.centre)))

    @cached_property
    def outlier_volume(self) -> float:
        """The oriented bounding box's volume without its sparse margins, in `size` cubed."""
        trim_count = len(self.points) // 30
        low, high = np.sort(self.points @ self.principal_axes, axis=0)[
            [trim_count, -1 - trim_count]
        ]
        return float(np.clip(np.prod((high - low) / self.size), 8, 1e4))

    @cached_property
    def noise_std(self) -> float:
        """The noise estimated without a surface, from the residuals of local plane fits."""
        count = min(_NEIGHBOR_COUNT, len(self.points))
        neighborhoods = self.points[self._tree.query(self.points[:500], count)[1]]
        offsets = neighborhoods - neighborhoods.mean(axis=1, keepdims=True)
        return float(np.median(np.linalg.svd(offsets, compute_uv=False)[:, 2]) / np.sqrt(count - 3))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points)

    @cached_property
    def _neighborhood_radii(self) -> Array:
        return self._tree.query(self.points, [min(_NEIGHBOR_COUNT, len(self.points))])[0][:, 0]

    @cached_property
    def is_full_view(self) -> bool:
        """Whether the points surround their centroid, which those of a partial view do not."""
        directions = normalize_vectors(
            np.linalg.svd(self.points - self.points.mean(axis=0), full_matrices=False)[0]
        )
        test_directions = normalize_vectors(np.random.default_rng(0).normal(size=(200, 3)))
        is_uncovered = (test_directions @ directions.T).max(axis=1) < np.cos(0.3)
        return bool(is_uncovered.mean() < 0.02)

    def find_unsupported_vertices(self, shape: Shape) -> tuple[Array, Array]:
        """Return the vertices (n,) of `shape` with no point nearby, and their nearest points."""
        distances, point_indices = self._tree.query(shape.vertices, eps=0.5)
        vertex_indices = np.flatnonzero(distances > np.median(self._neighborhood_radii))
        return vertex_indices, self.points[point_indices[vertex_indices]]

    def subsample_points(self, count: int) -> PointCloud:
        """Return the cloud of the first `count` points, which are spread over all of it."""
        return self if len(self.points) <= count else replace(self, points=self.points[:count])

    def remove_outliers(self) -> PointCloud:
        """Return the cloud without the points whose local density is far below the median."""
        radii = self._neighborhood_radii
        is_inlier = radii <= _MAX_NEIGHBORHOOD_RADIUS * np.median(radii)
        return replace(self, points=self.points[is_inlier])

    def compute_springs(self, shape: Shape) -> Springs:
        """Return a spring from each point to `shape`, weighted by its inlier probability."""
        anchors, weights, residuals = self._project_points(shape)
        mixture, responsibilities, _ = self._fit_mixture(shape, compute_norms(residuals))
        stiffness = responsibilities / mixture.noise_std**2
        normals = normalize_vectors(residuals + 1e-9 * self.size * shape.normals[anchors[:, 0]])
        tangential_stiffness = _TANGENTIAL_STIFFNESS_RATIO * stiffness
        return Springs(anchors, weights, self.points, normals, stiffness, tangential_stiffness)

    def compute_distances(self, shape: Shape) -> Array:
        """Return the distance (M,) from each point to the surface of `shape`."""
        return compute_norms(self._project_points(shape)[2])

    def compute_rms_distance(self, shape: Shape) -> float:
        """Return the RMS distance to `shape`, estimated from the median to resist outliers."""
        return _MEDIAN_TO_STD * float(np.median(self.compute_distances(shape)))

    def compute_cost(self, shape: Shape) -> float:
        """Return the points' mean negative log-likelihood given `shape`, to rank candidates."""
        return float(self._fit_mixture(shape, self.compute_distances(shape))[2])

    def _project_points(self, shape: Shape) -> tuple[Array, Array, Array]:
        """Return the closest surface points' anchors and weights, and the residuals, all (M, 3)."""
        mesh = shape.mesh
        tree = KDTree(mesh.triangle_centres, balanced_tree=False, compact_nodes=False)
        triangle_indices = tree.query(self.points, 3, eps=0.2)[1]
        anchors, weights = find_closest_among(mesh, self.points, triangle_indices)
        return anchors, weights, self.points - mesh.interpolate_points(anchors, weights)

    def _fit_mixture(self, shape: Shape, distances: Array) -> tuple[OutlierMixture, Array, Array]:
        """Return the mixture fitted to `distances` (M,), its responsibilities and its cost."""
        min_noise_std = max(self.min_noise_std, 1e-4 * self.size)
        outlier_range = self.outlier_volume * self.size**3 / (5 * np.pi * shape.radius**2)
        initial_std = np.array(1.5 * np.median(distances) + min_noise_std)
        mixture = OutlierMixture(initial_std, np.array(0.1))
        for _ in range(6):
            responsibilities = mixture.compute_responsibilities(distances, outlier_range)[0]
            mixture = OutlierMixture.from_responsibilities(
                distances, responsibilities, min_noise_std
            )
        return mixture, *mixture.compute_responsibilities(distances, outlier_range)


@dataclass(frozen=True, eq=False)
class SurfaceToPointsTerm:
    """Springs from the parts of a surface that `cloud` does not support to their nearest points.

    Nothing else keeps the unobserved side of a partial view from expanding. Over the whole
    surface, the stiffness equals that of the cloud's points with the noise `noise_std`.
    """

    cloud: PointCloud
    noise_std: float

    def compute_springs(self, shape: Shape) -> Springs:
        """Return an isotropic spring for each unsupported vertex of `shape`."""
        indices, targets = self.cloud.find_unsupported_vertices(shape)
        stiffness = len(self.cloud.points) * shape.area_weights[indices] / self.noise_std**2
        return Springs.from_vertices(indices, targets, shape.normals[indices], stiffness, stiffness)
