"""An exhaustive search for self-intersections that shares no code with the product's."""

import numpy as np
from scipy.spatial import KDTree


def find_crossings_exhaustively(mesh):
    """Return the set of (edge, triangle), each a set of vertex indices, that cross in `mesh`."""
    corners = mesh.vertices[mesh.triangles]
    edges = np.unique(np.sort(mesh.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    starts, ends = mesh.vertices[edges.T]
    max_distance = 1.2 * np.linalg.norm(ends - starts, axis=1).max()
    pairs = KDTree((starts + ends) / 2).sparse_distance_matrix(
        KDTree(corners.mean(axis=1)), max_distance, output_type="ndarray"
    )
    edges, triangles = edges[pairs["i"]], mesh.triangles[pairs["j"]]
    is_disjoint = (edges[:, :, None] != triangles[:, None]).all(axis=(1, 2))
    edges, triangles = edges[is_disjoint], triangles[is_disjoint]
    (start, end), (first, second, third) = mesh.vertices[edges.T], mesh.vertices[triangles.T]
    matrices = np.stack([start - end, second - first, third - first], axis=2)
    is_regular = np.abs(np.linalg.det(matrices)) > 1e-12
    t, u, v = np.linalg.solve(matrices[is_regular], (start - first)[is_regular, :, None])[..., 0].T
    hits = np.flatnonzero(is_regular)[(t > 0) & (t < 1) & (u > 0) & (v > 0) & (u + v < 1)]
    return to_crossing_set(edges[hits], triangles[hits])


def to_crossing_set(edges, triangles):
    return set(zip(map(frozenset, edges.tolist()), map(frozenset, triangles.tolist()), strict=True))
