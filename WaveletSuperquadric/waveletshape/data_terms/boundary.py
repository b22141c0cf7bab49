"""The data term for a given boundary, from a label map or a mesh."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..core.arrays import Array, compute_dot_products, compute_norms, normalize_vectors
from ..core.errors import InputError
from ..geometry.digital_topology import close_handles, count_faces
from ..geometry.mesh import Mesh
from ..geometry.rasterization import voxelize_mesh
from ..image.masks import extract_structure_mask
from ..image.volume import Volume
from ..shape.shape import Shape
from .springs import Springs

_MAX_POINT_COUNT = 20_000
# Limits of the masks that are parameterised: voxel faces on the surface, and voxels in the box.
_MESH_FACE_COUNT, _MAX_FACE_COUNT, _MAX_BOX_VOXEL_COUNT = 10_000, 40_000, 1_000_000
_MAX_DROPPED_FRACTION = 0.04  # of a mesh's volume, as for label maps
_NOISE_STD = 0.01  # of the sensor model, relative to the boundary's extent
_OPPOSITE_NORMAL_DISTANCE = 0.15  # the matching cost of opposite normals, relative to the extent
_TANGENTIAL_STIFFNESS_RATIO = 0.03


@dataclass(frozen=True, eq=False)
class Boundary:
    """`points` (M, 3) in RAS mm, outward `normals` (M, 3), and `area_weights` (M,) of sum 1.

    `mask` is the enclosed solid, with an empty margin, if the boundary is a label's or a mesh's.
    """

    points: Array
    normals: Array
    area_weights: Array
    mask: Volume | None = None

    @classmethod
    def from_source(
        cls, source: Volume | Mesh, label_values: Sequence[int] | None = None
    ) -> Boundary:
        """Return the boundary of `source`: a mesh, or its voxels with one of `label_values`.

        By default, all values but 0 are selected.
        """
        if isinstance(source, Mesh):
            return cls.from_mesh(source)
        return cls.from_mask(extract_structure_mask(source, label_values))

    @classmethod
    def from_mask(cls, mask: Volume) -> Boundary:
        """Return the centres of the faces between the inside and outside voxels of `mask`.

        The mask is a result of `extract_structure_mask`.
        """
        smoothed = ndimage.gaussian_filter(mask.voxels.astype(np.float32), 0.7)
        gradients = np.stack(np.gradient(smoothed), axis=-1)
        points, normals, areas = [], [], []
        for axis, offset in enumerate(np.eye(3, dtype=int)):
            differences = np.diff(mask.voxels.astype(np.int8), axis=axis)
            indices = np.argwhere(differences)
            inward = gradients[tuple(indices.T)] + gradients[tuple((indices + offset).T)]
            # The face normal decides where the smoothed gradient vanishes, as in a thin sheet.
            inward += 0.1 * differences[tuple(indices.T)][:, None] * offset
            points.append(mask.to_world(indices + offset / 2))
            normals.append(-normalize_vectors(inward @ mask.inverse_affine[:3, :3]))
            areas.append(np.full(len(indices), 1 / mask.spacing[axis]))
        weights = np.concatenate(areas)
        boundary = cls(
            np.concatenate(points), np.concatenate(normals), weights / weights.sum(), mask
        )
        return boundary.subsample_points(_MAX_POINT_COUNT)

    @classmethod
    def from_mesh(cls, mesh: Mesh) -> Boundary:
        """Sample the largest connected component of `mesh` uniformly; any winding is accepted.

        Raises `InputError` if the other components, islands or cavities, are more than specks.
        """
        edges = mesh.triangles[:, :2].ravel(), mesh.triangles[:, 1:].ravel()
        graph = sparse.coo_array((np.ones(len(edges[0])), edges), (len(mesh.vertices),) * 2)
        components = connected_components(graph, directed=False)[1][mesh.triangles[:, 0]]
        areas = np.bincount(components, compute_norms(mesh.area_vectors))
        # Each component is measured from one of its own points, so that an open speck stays small.
        origins = np.zeros((len(areas), 3))
        origins[components] = mesh.triangle_centres
        offsets = mesh.triangle_centres - origins[components]
        volumes = abs(np.bincount(components, compute_dot_products(offsets, mesh.area_vectors))) / 3
        dropped_volume = volumes.sum() - volumes[areas.argmax()]
        if dropped_volume > _MAX_DROPPED_FRACTION * volumes.sum():
            raise InputError(
                f"{mesh.name} has {np.count_nonzero(areas)} separate pieces, with "
                f"{dropped_volume / volumes.sum():.0%} of the volume not in the largest: keep one."
            )
        mesh = Mesh(mesh.vertices, mesh.triangles[components == areas.argmax()], mesh.name)
        if not abs(mesh.volume) > 1e-4 * areas.max() ** 1.5:
            raise InputError(f"{mesh.name} encloses no volume: give a closed surface.")
        points, normals = sample_surface_points(mesh)
        box_volume = np.ptp(points, axis=0).prod()
        spacing_mm = max(
            np.sqrt(areas.max() / _MESH_FACE_COUNT), np.cbrt(box_volume / _MAX_BOX_VOXEL_COUNT)
        )
        weights = np.full(len(points), 1 / len(points))
        return cls(points, normals * np.sign(mesh.volume), weights, voxelize_mesh(mesh, spacing_mm))

    @classmethod
    def from_shape(cls, shape: Shape) -> Boundary:
        """Return the vertices of `shape` as a boundary."""
        return cls(shape.vertices, shape.normals, shape.area_weights)

    def to_mirrored(self) -> Boundary:
        """Return the reflection in the plane R = 0."""
        return self.to_transformed(np.diag([-1, 1, 1]), np.zeros(3))

    def to_transformed(self, matrix: Array, origin: Array) -> Boundary:
        """Return the image under x -> `matrix` (x - `origin`); `matrix` (3, 3) is a similarity."""
        affine = np.block([[matrix, -matrix @ origin[:, None]], [np.zeros(3), 1]])
        return Boundary(
            (self.points - origin) @ matrix.T,
            normalize_vectors(self.normals @ matrix.T),
            self.area_weights,
            self.mask and replace(self.mask, affine=affine @ self.mask.affine),
        )

    def subsample_points(self, count: int) -> Boundary:
        """Return a deterministic, area-weighted sample of at most `count` points."""
        if len(self.points) <= count:
            return self
        order = np.random.default_rng(0).permutation(len(self.points))
        indices = np.sort(order[_sample_systematically(self.area_weights[order], count)])
        weights = np.full(count, 1 / count)
        return Boundary(self.points[indices], self.normals[indices], weights, self.mask)

    @cached_property
    def closed_masks(self) -> tuple[Volume, Volume]:
        """`mask`, downsampled if it is large, and then the same with the topology of a ball."""
        assert self.mask is not None
        mask = self.mask
        factor = max(
            np.sqrt(count_faces(mask.voxels, ~mask.voxels) / _MAX_FACE_COUNT),
            np.cbrt(mask.voxels.size / (2 * _MAX_BOX_VOXEL_COUNT)),
        )
        if factor > 1:
            coarse = mask.resample_to_spacing(factor * mask.spacing, factor * mask.spacing / 3)
            coarse = replace(coarse, voxels=coarse.voxels >= coarse.voxels.max() / 2)
            mask = coarse.pad_edges(np.ones(3, int), "constant")
        return mask, replace(mask, voxels=close_handles(mask.voxels))

    @cached_property
    def centre(self) -> Array:
        return self.area_weights @ self.points

    @cached_property
    def covariance(self) -> Array:
        offsets = self.points - self.centre
        return (offsets.T * self.area_weights) @ offsets

    @cached_property
    def extent(self) -> float:
        """The RMS distance from the centre, in mm."""
        return float(np.sqrt(np.trace(self.covariance)))

    @property
    def noise_std(self) -> float:
        """The standard deviation of the sensor model, in mm."""
        return _NOISE_STD * self.extent

    def compute_springs(self, shape: Shape) -> Springs:
        """Return springs between nearest neighbours, from `shape` to the points and back.

        The two directions penalise both excess and missing parts. Matching position and normal
        jointly keeps the two sides of a thin part apart.
        """
        # An odd stride over the vertices makes a step cheap when the boundary is subsampled.
        stride = len(shape.vertices) // (2 * len(self.points)) * 2 + 1
        sampled = np.arange(0, len(shape.vertices), stride)
        features = self._build_match_features(shape.vertices[sampled], shape.normals[sampled])
        nearest_samples = KDTree(features, balanced_tree=False).query(self._tree.data, eps=0.5)[1]
        vertex_indices = np.concatenate([sampled, sampled[nearest_samples]])
        point_indices = np.r_[self._tree.query(features, eps=0.5)[1], : len(self.points)]
        areas = shape.area_weights[sampled]
        weights = np.concatenate([areas / areas.sum(), self.area_weights]) / 2
        shape_normals = shape.normals.take(vertex_indices, axis=0)
        target_normals = self.normals.take(point_indices, axis=0)
        alignment = np.clip(compute_dot_products(shape_normals, target_normals) + 0.5, 0.05, 1)
        stiffness = weights * alignment / self.noise_std**2
        targets = self.points.take(point_indices, axis=0)
        # Along the mean of both normals, two points on one circular arc have zero residual.
        normals = normalize_vectors(shape_normals + target_normals)
        return Springs.from_vertices(
            vertex_indices, targets, normals, stiffness, _TANGENTIAL_STIFFNESS_RATIO * stiffness
        )

    def compute_measurement_springs(self, shape: Shape) -> Springs:
        """Return the springs at `shape`, scaled to represent the likelihood.

        Every point counts as one measurement, whose standard deviation is the RMS distance.
        """
        springs = self.compute_springs(shape)
        noise_std = max(self.compute_rms_distance(shape), 1e-3 * self.extent)
        scale = len(self.points) / noise_std**2 / springs.normal_stiffness.sum()
        return replace(
            springs,
            normal_stiffness=scale * springs.normal_stiffness,
            tangential_stiffness=scale * springs.tangential_stiffness,
        )

    def compute_rms_distance(self, shape: Shape) -> float:
        """Return the symmetric RMS distance to `shape` along the normals, in mm."""
        springs = self.compute_springs(shape)
        distances = compute_dot_products(
            springs.targets - shape.vertices[springs.anchors[:, 0]], springs.normals
        )
        return float(np.sqrt(np.average(distances**2, weights=springs.normal_stiffness)))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._build_match_features(self.points, self.normals), balanced_tree=False)

    def _build_match_features(self, points: Array, normals: Array) -> Array:
        return np.hstack([points, _OPPOSITE_NORMAL_DISTANCE * self.extent / 2 * normals])


def sample_surface_points(mesh: Mesh) -> tuple[Array, Array]:
    """Return points (M, 3) distributed uniformly on `mesh`, and their triangle normals (M, 3)."""
    triangle_indices = _sample_systematically(compute_norms(mesh.area_vectors), _MAX_POINT_COUNT)
    weights = np.random.default_rng(0).dirichlet(np.ones(3), len(triangle_indices))
    points = mesh.interpolate_points(mesh.triangles[triangle_indices], weights)
    return points, normalize_vectors(mesh.area_vectors[triangle_indices])


def _sample_systematically(weights: Array, count: int) -> Array:
    """Return `count` indices whose frequencies are proportional to `weights`."""
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])
