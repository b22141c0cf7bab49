"""Giving a binary mask the topology of a ball, and extracting its surface.

Foreground voxels are connected through their faces, and background voxels also through edges.
"""

from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components

from ..core.arrays import Array

# A voxel's six face neighbours are the vertices of an octahedron. Direction k ^ 1 is opposite to k.
_DIRECTIONS = np.kron(np.eye(3, dtype=int), [[1], [-1]])
_EDGES = np.array([pair for pair in combinations(range(6), 2) if pair[0] ^ 1 != pair[1]])
_FACES = np.array(list(product((0, 1), (2, 3), (4, 5))))
_FACE_EDGES = np.array([np.flatnonzero(np.isin(_EDGES, face).all(axis=1)) for face in _FACES])
_NEIGHBOURS = np.vstack([_DIRECTIONS, _DIRECTIONS[_EDGES].sum(1), _DIRECTIONS[_FACES].sum(1)])


class VoxelSurface(NamedTuple):
    """A closed mesh of `quads` (Q, 4), anticlockwise from outside, on `vertices` (V, 3) in voxels.

    Half-edge 4 q + k runs from corner k of quad q to the next. `twins` (4 Q,) are their opposites.
    """

    vertices: Array
    quads: Array
    twins: Array


def count_handles(mask: Array) -> int:
    """Return the number of tunnels through `mask` (I, J, K), which has no cavities."""
    euler_number = 0
    for axes in product((False, True), repeat=3):
        cells = mask
        for axis in np.flatnonzero(axes):
            cells = np.delete(cells, 0, axis) & np.delete(cells, -1, axis)
        euler_number += (-1) ** sum(axes) * np.count_nonzero(cells)
    return int(ndimage.label(mask)[1] - euler_number)


def count_faces(first: Array, second: Array) -> int:
    """Count the voxel faces between the disjoint masks `first` and `second` (I, J, K)."""
    signs = first.astype(np.int8) - second
    return sum(int(np.count_nonzero(abs(np.diff(signs, axis=axis)) == 2)) for axis in range(3))


def close_handles(mask: Array) -> Array:
    """Return a superset of `mask` (I, J, K) with the topology of a ball.

    The bounding box is eroded in order of distance from the mask, by removing only voxels that
    keep its topology. A membrane remains across each tunnel, and a bridge between components.
    `mask` needs an empty margin of one voxel.
    """
    is_kept = np.pad(np.ones(np.subtract(mask.shape, 2), bool), 1)
    strides = np.array(is_kept.strides)
    offsets, flat_kept = (_NEIGHBOURS @ strides)[:, None], is_kept.ravel()
    distances = ndimage.distance_transform_edt(~mask)
    layers = (
        np.ceil(2 * distances - 1.9).clip(max=distances + 2).astype(np.int16) * is_kept
    ).ravel()
    # Voxels whose indices have the same parities are not neighbours, so they are removed together.
    i, j, k = np.ix_(*(np.arange(length, dtype=np.int16) for length in mask.shape))
    subfields = (i % 2 * 4 + j % 2 * 2 + k % 2).ravel()
    order = np.argsort(-layers, kind="stable")[: np.count_nonzero(layers > 0)]
    pending = np.empty(0, int)
    for layer in np.split(order, np.flatnonzero(np.diff(layers[order])) + 1):
        pending, previous_count = np.r_[pending, layer], 0
        while len(pending) not in (0, previous_count):
            for subfield in range(8):
                voxels = pending[subfields[pending] == subfield]
                flat_kept[voxels] = ~_is_removable(flat_kept.take(voxels + offsets))
            pending, previous_count = pending[flat_kept[pending]], len(pending)
    return is_kept


def extract_voxel_surface(mask: Array) -> VoxelSurface:
    """Return the faces between the inside and outside of `mask` (I, J, K), as a manifold.

    Each vertex lies at the mean of its faces' centres. `mask` needs an empty margin of one voxel.
    """
    flat_mask, steps = mask.ravel(), _DIRECTIONS @ (mask[0].size, mask.shape[2], 1)
    inside = np.flatnonzero(flat_mask)
    rows, directions = np.nonzero(~flat_mask[inside[:, None] + steps])
    voxels, normals = inside[rows].repeat(4), directions.repeat(4)
    # The direction from a face's centre to each of its edges, anticlockwise about each normal.
    side_table = np.array(
        [[2, 4, 3, 5], [5, 3, 4, 2], [4, 0, 5, 1], [1, 5, 0, 4], [0, 2, 1, 3], [3, 1, 2, 0]]
    )
    sides = side_table[directions].ravel()
    beside = voxels + steps[sides]
    above = beside + steps[normals]
    # The surface is convex, flat or concave at an edge.
    twin_keys = np.select(
        [~flat_mask[beside], ~flat_mask[above]],
        [36 * voxels + 6 * sides + normals, 36 * beside + 6 * normals + (sides ^ 1)],
        36 * above + 6 * (sides ^ 1) + (normals ^ 1),
    )
    twins = np.empty(len(sides), int)
    twins[np.argsort(twin_keys)] = np.argsort(36 * voxels + 6 * normals + sides)
    # A half-edge starts at the same vertex as the successor of its twin.
    links = np.arange(len(twins)), twins - twins % 4 + (twins + 1) % 4
    corners = connected_components(sparse.coo_array((np.ones(len(twins)), links)))[1]
    centres = np.transpose(np.unravel_index(voxels, mask.shape)) + _DIRECTIONS[normals] / 2
    sums = np.column_stack([np.bincount(corners, values) for values in centres.T])
    return VoxelSurface(sums / np.bincount(corners)[:, None], corners.reshape(-1, 4), twins)


def _is_removable(neighbours: Array) -> Array:
    """Return which voxels (n,), with the foreground `neighbours` (26, n), are simple points.

    A voxel is simple if its link, a subcomplex of the octahedron, is contractible.
    """
    vertices, is_diagonal_set, is_corner_set = np.split(neighbours, (6, 18))
    edges = is_diagonal_set & vertices[_EDGES].all(axis=1)
    face_borders = edges[_FACE_EDGES].all(axis=1)
    ranks = _compute_graph_ranks()[(1 << np.arange(12, dtype=np.int16)) @ edges]
    is_connected = vertices.sum(axis=0, dtype=np.int8) - ranks == 1
    has_no_cycle = edges.sum(axis=0, dtype=np.int8) - ranks == face_borders.sum(
        axis=0, dtype=np.int8
    )
    # Background voxels must not touch at a corner alone, where the surface would not be a manifold.
    return is_connected & has_no_cycle & ~(face_borders & ~is_corner_set).any(axis=0)


@lru_cache(maxsize=1)
def _compute_graph_ranks() -> Array:
    """Return the size (4096,) of a spanning forest of each subset of the octahedron's edges."""
    subsets, edges = np.nonzero(np.arange(4096)[:, None] >> np.arange(12) & 1)
    links = tuple(6 * subsets + _EDGES[edges].T)
    graph = sparse.coo_array((np.ones(len(edges)), links), (6 * 4096,) * 2)
    components = np.sort(connected_components(graph, directed=False)[1].reshape(-1, 6))
    return (np.diff(components) == 0).sum(axis=1, dtype=np.int8)
