"""Rasterisation of closed meshes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ..core.arrays import Array
from ..image.volume import Volume
from .closest_points import compute_mesh_distances
from .mesh import Mesh

TIE_BREAK_OFFSET = (1e-6, 2.3e-6, 0)  # in voxels, so that no ray intersects an edge or a vertex
_MIN_TREE_POINT_COUNT = 2000  # for fewer points, exhaustive search is faster than importing SciPy


@dataclass(frozen=True, eq=False)
class _Interior:
    """The voxels `inside` a mesh's index `box`, and their depths: NaN until they are needed."""

    box: tuple[slice, ...]
    inside: Array

    @cached_property
    def depths_mm(self) -> Array:
        return np.full(self.inside.shape, np.nan)

    def to_local(self, indices: Array) -> tuple[Array, ...]:
        return tuple((indices - [extent.start for extent in self.box]).T)


class MeshRasterizer:
    """Divides the voxels of `reference` between closed meshes.

    It keeps each mesh's voxels while that mesh exists, so changing one of many costs little.
    """

    def __init__(self, reference: Volume) -> None:
        # Storage order must not break a tie.
        voxels = np.broadcast_to(False, reference.voxels.shape)
        self.grid = Volume(voxels, reference.affine).to_canonical()
        self._interiors: WeakKeyDictionary[Mesh, _Interior] = WeakKeyDictionary()

    def find_shared_voxels(self, first: Mesh, second: Mesh) -> Array:
        """Return the indices (n, 3) in `grid` of the voxels inside both `first` and `second`."""
        interiors = self._get_interior(first), self._get_interior(second)
        starts = np.array([[extent.start for extent in interior.box] for interior in interiors])
        low, high = starts.max(axis=0), (starts + [i.inside.shape for i in interiors]).min(axis=0)
        if (high <= low).any():
            return np.empty((0, 3), int)
        masks = [
            interior.inside[tuple(map(slice, low - start, high - start))]
            for interior, start in zip(interiors, starts, strict=True)
        ]
        return np.argwhere(masks[0] & masks[1]) + low

    def assign_voxels(
        self, value: int, meshes: Mapping[int, Mesh]
    ) -> tuple[tuple[slice, ...], Array]:
        """Return an index box in `grid`, and its mask of the voxels of `meshes[value]`.

        A voxel inside several of `meshes` belongs to the one whose surface is farthest from it, or
        on a tie to that of the lowest value.
        """
        interior = self._get_interior(mesh := meshes[value])
        mask = interior.inside.copy()
        for other_value, other in meshes.items():
            if other_value != value and len(indices := self.find_shared_voxels(mesh, other)):
                lead = self._get_depths(mesh, indices) - self._get_depths(other, indices)
                is_lost = lead <= 0 if other_value < value else lead < 0
                mask[interior.to_local(indices[is_lost])] = False
        return interior.box, mask

    def _get_interior(self, mesh: Mesh) -> _Interior:
        if mesh not in self._interiors:
            self._interiors[mesh] = _Interior(*rasterize_mesh(mesh, self.grid))
        return self._interiors[mesh]

    def _get_depths(self, mesh: Mesh, indices: Array) -> Array:
        interior = self._get_interior(mesh)
        if len(unknown := indices[np.isnan(interior.depths_mm[interior.to_local(indices)])]):
            interior.depths_mm[interior.to_local(unknown)] = compute_mesh_distances(
                mesh, self.grid.to_world(unknown), use_tree=len(unknown) >= _MIN_TREE_POINT_COUNT
            )
        return interior.depths_mm[interior.to_local(indices)]


def rasterize_meshes(meshes: Mapping[int, Mesh], reference: Volume) -> Volume:
    """Return the uint8 label map of closed `meshes`, by label value, on the grid of `reference`.

    Overlaps are divided as by `MeshRasterizer`. The order of `meshes` has no effect.
    """
    labels = replace(reference, voxels=np.zeros(reference.voxels.shape, np.uint8, order="F"))
    rasterizer, canonical = MeshRasterizer(reference), labels.to_canonical()  # a view
    for value in meshes:
        box, mask = rasterizer.assign_voxels(value, meshes)
        canonical.voxels[box][mask] = value
    return labels


def rasterize_mesh(mesh: Mesh, reference: Volume) -> tuple[tuple[slice, ...], Array]:
    """Return the index box of a closed `mesh` in `reference`, and the box's mask of its interior.

    A voxel is inside if its centre is. The mesh may face inward or outward.
    """
    box = reference.find_bounding_box(mesh.vertices, 0)
    winding_numbers = compute_winding_numbers(mesh, reference.crop_to_box(box))
    return box, winding_numbers * np.sign(winding_numbers.sum()) > 0


def count_overlap(mesh: Mesh, mask: Volume) -> tuple[int, int]:
    """Count the voxels of `mask` inside a closed `mesh`, and all inside it on the extended grid."""
    indices = mask.to_index(mesh.vertices)
    excess = np.maximum(-indices.min(axis=0), indices.max(axis=0) + 1 - mask.voxels.shape)
    padded = mask.pad_edges(np.ceil(excess.clip(0)).astype(int), "constant")
    box, inside = rasterize_mesh(mesh, padded)
    return int((padded.voxels[box] & inside).sum()), int(inside.sum())


def voxelize_mesh(mesh: Mesh, spacing_mm: float) -> Volume:
    """Return the mask of the interior of `mesh` at `spacing_mm`, with an empty margin.

    Rays along the three axes vote, so that a small hole in the mesh leaves no streak.
    """
    used_vertices = mesh.vertices[np.unique(mesh.triangles)]
    size = np.ceil(np.ptp(used_vertices, axis=0) / spacing_mm).astype(int) + 2
    affine = np.diag([spacing_mm, spacing_mm, spacing_mm, 1])
    affine[:3, 3] = used_vertices.min(axis=0) - spacing_mm / 2
    votes = np.zeros(size, np.int8)
    for order in ([0, 1, 2], [1, 2, 0], [2, 0, 1]):
        grid = Volume(votes.transpose(order), affine[:, [*order, 3]])
        grid.voxels[:] += compute_winding_numbers(mesh, grid) != 0
    return Volume(votes >= 2, affine, mesh.name).pad_edges(np.ones(3, int), "constant")


def compute_winding_numbers(mesh: Mesh, grid: Volume) -> Array:
    """Return the winding number (I, J, K) of an outward-facing `mesh` at each voxel of `grid`.

    It is 2 where two folds overlap, and -1 where a thin sheet has passed through itself. VTK's
    stencil uses parity, which is wrong in both cases. Rays are cast along the last axis.
    """
    size = np.array(grid.voxels.shape)
    corners = np.ascontiguousarray((grid.to_index(mesh.vertices) + TIE_BREAK_OFFSET).T)
    corners = corners.take(mesh.triangles.T, axis=1)
    triangles, rays, areas = find_covered_pixels(corners[:2], size[:2])
    depths = (areas * corners[2][:, triangles]).sum(axis=0) / areas.sum(axis=0)
    signs = -np.sign(areas[0] * np.linalg.det(grid.affine)).astype(np.int8)
    increments = np.zeros(size + np.array([0, 0, 1]), np.int8)
    np.add.at(increments, (*rays, np.ceil(depths).clip(0, size[2]).astype(int)), signs)
    return increments.cumsum(axis=2, dtype=np.int8)[..., :-1]


def find_covered_pixels(corners: Array, size: Array) -> tuple[Array, Array, Array]:
    """Rasterise 2D triangles with `corners` (2, 3, T), in pixels of an image of `size` (2,).

    For each pixel centre strictly inside a triangle, returns the triangle's index (n,), the pixel's
    indices (2, n), and the signed areas (3, n) that are proportional to its barycentric weights.
    """
    # Pair each triangle with every ray through its 2D bounding box.
    low = np.ceil(corners.min(axis=1)).clip(0).astype(int)
    high = np.floor(corners.max(axis=1)).clip(max=size[:, None] - 1).astype(int)
    extents = (high - low + 1).clip(0)
    ray_counts = extents[0] * extents[1]
    triangles = np.repeat(np.arange(len(ray_counts)), ray_counts)
    ray_offsets = np.arange(len(triangles)) - (np.cumsum(ray_counts) - ray_counts)[triangles]
    rays = low[:, triangles] + np.divmod(ray_offsets, extents[1, triangles])
    # A ray intersects a triangle if its three barycentric areas have the same sign.
    x, y = corners.take(triangles, axis=2) - rays[:, None]
    areas = x[[1, 2, 0]] * y[[2, 0, 1]] - y[[1, 2, 0]] * x[[2, 0, 1]]
    hits = (areas > 0).all(axis=0) | (areas < 0).all(axis=0)
    return triangles[hits], rays[:, hits], areas[:, hits]
