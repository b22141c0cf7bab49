"""Self-intersections of a closed surface on a latitude-longitude grid.

A quadtree over the grid's cells is a bounding volume hierarchy, which is traversed one level at
a time. Two patches are culled if their boxes are disjoint, or if they are adjacent and all their
normals lie in one hemisphere (Volino and Magnenat-Thalmann, 1994). On a smooth surface few pairs
of cells remain for the exact test.
"""

from functools import lru_cache

import numpy as np

from ..core.arrays import Array

_MAX_ROOT_COUNT = 64
_CHUNK_SIZE = 4096  # pairs of patches; bounds the memory on a crumpled surface
_CHILD_PAIRS = np.indices((4, 4)).reshape(2, 1, -1)


def find_crossings(vertices: Array, columns: int) -> tuple[Array, Array]:
    """Return the edges (n, 2) and the triangles (n, 3) that they cross, as vertex indices.

    `vertices` (V, 3) are rings of `columns` vertices, then the south and north poles, and are
    triangulated as in `Grid`. An edge and a triangle that share a vertex do not cross.
    """
    indices = _build_padded_indices(len(vertices), columns)
    coordinates = np.ascontiguousarray((vertices - vertices[0]).T)
    levels = _build_hierarchy(coordinates.astype(np.float32).take(indices, axis=1))
    roots = np.array(np.triu_indices(levels[-1][1].size))
    crossings = _traverse_hierarchy(levels, roots, coordinates, indices)
    return crossings[:2].T, crossings[2:].T


@lru_cache(maxsize=8)
def _build_padded_indices(vertex_count: int, columns: int) -> Array:
    """Return vertex indices (rows + 2, columns + 1), with a row per pole and a repeated column."""
    rings = np.pad(np.arange(vertex_count - 2).reshape(-1, columns), ((0, 0), (0, 1)), "wrap")
    return np.pad(rings, ((1, 1), (0, 0)), constant_values=(vertex_count - 2, vertex_count - 1))


@lru_cache(maxsize=1)
def _build_directions() -> Array:
    """Return 32 evenly spread unit vectors (32, 3), on a Fibonacci spiral."""
    heights, angles = (np.arange(32) - 15.5) / 16, np.pi * (3 - np.sqrt(5)) * np.arange(32)
    radii = np.sqrt(1 - heights**2)
    return np.array([radii * np.cos(angles), radii * np.sin(angles), heights], np.float32).T


def _build_hierarchy(points: Array) -> list[tuple[Array, Array]]:
    """Return the bounds and direction masks of each level of `points` (3, R + 1, C + 1), from fine.

    The bounds (6, R, C) are the maxima of the coordinates and of their negatives. Bit k of a mask
    (R, C) is set if no triangle of the patch, or next to it, faces away from direction k.
    """
    bounds = np.concatenate([points, -points])
    bounds = np.maximum(bounds[:, 1:], bounds[:, :-1])
    bounds = np.maximum(bounds[..., 1:], bounds[..., :-1])
    origins = points[:, :-1, :-1]
    east, diagonal, north = (
        (corners - origins).reshape(3, -1)
        for corners in (points[:, :-1, 1:], points[:, 1:, 1:], points[:, 1:, :-1])
    )
    masks = _compute_direction_masks(east, diagonal) & _compute_direction_masks(diagonal, north)
    # A patch can overlap itself without a fold if it wraps around one on its border.
    masks = masks.reshape(bounds.shape[1:])
    masks &= np.roll(masks, 1, axis=1) & np.roll(masks, -1, axis=1)
    masks[1:] &= masks[:-1]
    masks[:-1] &= masks[1:]
    levels = [(bounds, masks)]
    while levels[-1][1].size > _MAX_ROOT_COUNT:
        bounds, masks = levels[-1]
        levels.append((_merge_children(bounds, np.maximum), _merge_children(masks, np.bitwise_and)))
    return levels


def _compute_direction_masks(first_edges: Array, second_edges: Array) -> Array:
    is_facing = _compute_cross_products(first_edges, second_edges).T @ _build_directions().T >= 0
    return np.packbits(is_facing).view(np.uint32)


def _merge_children(values: Array, operation: np.ufunc) -> Array:
    """Reduce 2 x 2 blocks of the last two axes of `values`; an odd last row or column is kept."""
    for _ in range(2):
        merged, odd = values[..., ::2, :].copy(), values[..., 1::2, :]
        paired = merged[..., : odd.shape[-2], :]
        operation(paired, odd, out=paired)
        values = merged.swapaxes(-1, -2)
    return np.ascontiguousarray(values)


def _traverse_hierarchy(
    levels: list[tuple[Array, Array]], pairs: Array, coordinates: Array, indices: Array
) -> Array:
    """Return the crossings (5, n) within the `pairs` (2, m) of patches of the last of `levels`."""
    pairs = _cull_pairs(*levels[-1], pairs)
    crossings = [np.empty((5, 0), int)]
    for start in range(0, pairs.shape[1], _CHUNK_SIZE):
        chunk = pairs[:, start : start + _CHUNK_SIZE]
        if len(levels) == 1:
            crossings.append(_intersect_cells(chunk, coordinates, indices))
            continue
        children = _build_child_table(*levels[-2][1].shape)
        first, second = children.take(4 * chunk[..., None] + _CHILD_PAIRS)
        is_new = (first <= second) | (chunk[0] != chunk[1])[:, None]
        is_valid = is_new & (first >= 0) & (second >= 0)
        child_pairs = np.array([first[is_valid], second[is_valid]])
        crossings.append(_traverse_hierarchy(levels[:-1], child_pairs, coordinates, indices))
    return np.hstack(crossings)


@lru_cache(maxsize=32)
def _build_child_table(rows: int, columns: int) -> Array:
    """Return the four children of each parent of `rows` x `columns` patches; -1 if absent."""
    table = np.arange(rows * columns).reshape(rows, columns)
    table = np.pad(table, ((0, rows % 2), (0, columns % 2)), constant_values=-1)
    return table.reshape(len(table) // 2, 2, -1, 2).swapaxes(1, 2).ravel()


def _cull_pairs(bounds: Array, masks: Array, pairs: Array) -> Array:
    """Return those `pairs` (2, m) of patches that may intersect."""
    first, second = bounds.reshape(6, -1).take(pairs, axis=1).swapaxes(0, 1)
    overlaps = np.minimum(first[:3] + second[3:], first[3:] + second[:3]).min(axis=0) >= 0
    pairs = pairs.compress(overlaps, axis=1)
    row_count, column_count = masks.shape
    rows, columns = np.divmod(pairs, column_count)
    is_adjacent = (abs(rows[0] - rows[1]) <= 1) & (
        (columns[0] - columns[1] + 1) % column_count <= 2
    )
    is_adjacent |= (rows[0] == rows[1]) & (rows[0] % max(row_count - 1, 1) == 0)  # share a pole
    is_flat = np.bitwise_and(*masks.take(pairs)) != 0
    return pairs.compress(~(is_adjacent & is_flat), axis=1)


def _intersect_cells(pairs: Array, coordinates: Array, indices: Array) -> Array:
    """Return the crossings (5, n) of edges and triangles in `pairs` (2, m) of cells."""
    width = indices.shape[1]
    origins = pairs + pairs // (width - 1)
    # Corners (4, 2 m) run anticlockwise. Each cell owns the three edges at its first corner.
    offsets = np.array([0, 1, width + 1, width])[:, None]
    edge_cells, triangle_cells = (
        indices.take(cells.ravel() + offsets) for cells in (origins, origins[::-1])
    )
    crossings = []
    for triangles in (triangle_cells[:3], triangle_cells[[0, 2, 3]]):
        corners = coordinates.take(triangles, axis=1)
        sides = corners[:, 1:] - corners[:, :1]
        normals = _compute_cross_products(sides[:, 0], sides[:, 1])
        points = coordinates.take(edge_cells, axis=1) - corners[:, :1]
        heights = np.einsum("ikm,im->km", points, normals)
        heights[(edge_cells == triangles[:, None]).any(axis=0)] = 0
        ends, hits = np.nonzero(heights[1:] * heights[0] < 0)
        start_points, end_points = points[:, 0, hits], points[:, ends + 1, hits]
        fractions = heights[0, hits] / (heights[0, hits] - heights[ends + 1, hits])
        plane_points = start_points + fractions * (end_points - start_points)
        normals = normals[:, hits]
        normals /= (normals**2).sum(axis=0)
        u = (_compute_cross_products(plane_points, sides[:, 1, hits]) * normals).sum(axis=0)
        v = (_compute_cross_products(sides[:, 0, hits], plane_points) * normals).sum(axis=0)
        is_inside = np.minimum(np.minimum(u, v), 1 - u - v) >= 0
        ends, hits = ends[is_inside] + 1, hits[is_inside]
        crossings.append([edge_cells[0, hits], edge_cells[ends, hits], *triangles[:, hits]])
    return np.hstack(crossings)


def _compute_cross_products(first: Array, second: Array) -> Array:
    """Return the cross products (3, n) of `first` and `second` (3, n); `np.cross` is slower."""
    (a, b, c), (x, y, z) = first, second
    return np.array([b * z - c * y, c * x - a * z, a * y - b * x])
