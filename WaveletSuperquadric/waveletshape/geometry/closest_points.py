"""Closest points on a triangle mesh, and point-to-mesh distances."""

import numpy as np

from ..core.arrays import Array, compute_dot_products, compute_norms
from .mesh import Mesh

_CANDIDATE_COUNT = 24  # triangles tested per point, selected by the distance of their centres
_TREE_CANDIDATE_COUNT = 8
_CHUNK_SIZE = 32  # points, whose distances to every triangle then fit the CPU cache


def compute_mesh_distances(mesh: Mesh, points: Array, *, use_tree: bool = False) -> Array:
    """Return the unsigned distances (M,) in mm from `points` (M, 3) to `mesh`.

    Set `use_tree` for thousands of points: a KD-tree then selects 8 candidate triangles per point.
    The default selects 24 by exhaustive search, and avoids the slow import of SciPy.
    """
    if use_tree:
        from scipy.spatial import KDTree

        ranks = range(1, min(_TREE_CANDIDATE_COUNT, len(mesh.triangles)) + 1)
        candidates = KDTree(mesh.triangle_centres).query(points, list(ranks))[1]
        vertex_indices, weights = find_closest_among(mesh, points, candidates)
    else:
        vertex_indices, weights = find_closest_points(mesh, points)
    return compute_norms(mesh.interpolate_points(vertex_indices, weights) - points)


def find_closest_points(mesh: Mesh, points: Array) -> tuple[Array, Array]:
    """Find the closest point on `mesh` to each of a few `points` (M, 3).

    Returns the vertex indices (M, 3) of its triangle, and its barycentric weights (M, 3).
    """
    centres = mesh.triangle_centres
    half_squared_norms = compute_dot_products(centres, centres) / 2
    count = min(_CANDIDATE_COUNT, len(centres))
    candidates = np.empty((len(points), count), int)
    for start in range(0, len(points), _CHUNK_SIZE):
        rows = slice(start, start + _CHUNK_SIZE)
        scores = half_squared_norms - points[rows] @ centres.T
        candidates[rows] = np.argpartition(scores, min(count, len(centres) - 1))[:, :count]
    return find_closest_among(mesh, points, candidates)


def find_closest_among(mesh: Mesh, points: Array, triangles: Array) -> tuple[Array, Array]:
    """Find the closest point to each of `points` (M, 3) on its candidate `triangles` (M, k).

    `triangles` are indices into those of `mesh`. Returns the vertex indices (M, 3) of the closest
    triangle, and the barycentric weights (M, 3).
    """
    vertex_indices = mesh.triangles[triangles]
    corners = mesh.vertices[vertex_indices] - points[:, None, None]
    # The closest point is on one of the three edges, or else is the projection onto the plane.
    next_corners = np.roll(corners, -1, axis=2)
    edges = next_corners - corners
    squared_lengths = compute_dot_products(edges, edges).clip(1e-30)
    fractions = (-compute_dot_products(corners, edges) / squared_lengths).clip(0, 1)[..., None]
    edge_weights = (1 - fractions) * np.eye(3) + fractions * np.roll(np.eye(3), 1, axis=1)
    area_vectors = np.cross(next_corners, np.roll(corners, -2, axis=2))
    normals = area_vectors.sum(axis=2, keepdims=True)
    areas = compute_dot_products(area_vectors, normals).clip(0) + 1e-30
    face_weights = areas / areas.sum(axis=2, keepdims=True)
    weights = np.concatenate([edge_weights, face_weights[:, :, None]], 2)
    closest = compute_norms(weights @ corners).reshape(len(points), -1).argmin(axis=1)
    rows, (triangle_indices, feature_indices) = np.arange(len(points)), np.divmod(closest, 4)
    return vertex_indices[rows, triangle_indices], weights[rows, triangle_indices, feature_indices]
