"""Rotational alignment of boundaries, independent of their poses and of their points' order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from ..core.arrays import Array, normalize_vectors
from ..data_terms.boundary import Boundary
from ..geometry.procrustes import find_nearest_rotations

_QUERY_POINT_COUNT, _TREE_POINT_COUNT = 100, 800
_ITERATION_COUNT = 4
_NORMAL_WEIGHT = 0.15  # of a unit normal in the matching, relative to the extent
_SAME_MINIMUM_DEGREES = 30
_ROTATED_START_PENALTY = 1.5  # multiplies the cost
_QUARTER_ROTATION = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
# The rotations that keep the last axis, in either direction, and permute the other two.
_AXIS_SYMMETRIES = np.array(
    [np.linalg.matrix_power(_QUARTER_ROTATION, n) * (1, s, s) for n in range(4) for s in (1, -1)]
)


def sort_points(boundary: Boundary) -> Boundary:
    """Order the points of `boundary` along its long axis, so a subsample ignores its pose."""
    order = np.argsort(boundary.points @ compute_principal_frame(boundary)[2], kind="stable")
    # Rounding errors in the weights would decide the ties of systematic sampling.
    weights = (boundary.area_weights[order] / boundary.area_weights.max()).round(4)
    return Boundary(
        boundary.points[order], boundary.normals[order], weights / weights.sum(), boundary.mask
    )


def rotate_boundary(boundary: Boundary, rotation: Array, scale: float = 1) -> Boundary:
    """Centre `boundary` on the origin, and apply the matrix `rotation` (3, 3) and a `scale`."""
    return boundary.to_transformed(scale * rotation, boundary.centre)


def compute_principal_frame(boundary: Boundary) -> Array:
    """Return the rotation (3, 3) of `boundary` onto its principal axes, the longest one last.

    The two longer axes point towards positive skewness, so the frame rotates with the boundary.
    """
    axes = np.linalg.eigh(boundary.covariance)[1].T
    skewness = boundary.area_weights @ ((boundary.points - boundary.centre) @ axes.T) ** 3
    axes *= np.copysign(1, skewness)[:, None]
    axes[0] *= np.sign(np.linalg.det(axes))
    return axes


def find_rotation(boundary: Boundary, reference: Boundary, expected_rotation: Array) -> Array:
    """Return the rotation (3, 3) that aligns `boundary` with `reference`.

    It depends only on the two shapes, unless a different minimum near `expected_rotation` (3, 3)
    is almost as good. The scans' orientation thus decides for a nearly symmetric structure.
    """
    starts = np.concatenate([_list_starts(boundary, reference), [expected_rotation]])
    rotations, costs = _refine_rotations(boundary, reference, starts)
    best_index = costs[:-1].argmin()
    cosine = (np.vdot(rotations[best_index], rotations[-1]) - 1) / 2
    is_same_minimum = cosine > np.cos(np.radians(_SAME_MINIMUM_DEGREES))
    is_clearly_better = _ROTATED_START_PENALTY * costs[best_index] < costs[-1]
    return rotations[best_index if is_same_minimum or is_clearly_better else -1]


def compare_with_mirror_image(boundary: Boundary, reference: Boundary) -> tuple[float, Array]:
    """Return the cost of aligning the mirror image of `boundary` with `reference`, over its own.

    The second value is the better of the two alignments, as an orthogonal matrix (3, 3).
    """
    starts = _list_starts(boundary, reference)
    matrices, costs = _refine_rotations(boundary, reference, np.concatenate([starts, -starts]))
    direct_cost, mirrored_cost = costs.reshape(2, -1).min(axis=1)
    return float(mirrored_cost / direct_cost), matrices[costs.argmin()]


def average_boundaries(boundaries: Sequence[Boundary], reference: Boundary) -> Boundary:
    """Return the mean of `boundaries`, each aligned with `reference` as it is or mirrored.

    Each point of `reference` is replaced by the mean of its closest points.
    """
    features = _build_features(reference, _TREE_POINT_COUNT)
    matches = []
    for boundary in boundaries:
        aligned = rotate_boundary(boundary, compare_with_mirror_image(boundary, reference)[1])
        aligned_features = _build_features(aligned, _TREE_POINT_COUNT)
        matches.append(aligned_features[_find_closest(aligned_features, features)])
    points, normals = np.mean(matches, axis=0).transpose(1, 0, 2)
    return Boundary(points, normalize_vectors(normals), np.full(len(points), 1 / len(points)))


def _list_starts(boundary: Boundary, reference: Boundary) -> Array:
    frame, reference_frame = map(compute_principal_frame, (boundary, reference))
    return reference_frame.T @ _AXIS_SYMMETRIES @ frame


def _build_features(boundary: Boundary, max_count: int) -> Array:
    """Return positions and weighted normals (M, 2, 3) of `boundary`, centred and of extent 1."""
    sample = boundary.subsample_points(max_count)
    points = (sample.points - boundary.centre) / boundary.extent
    return np.stack([points, _NORMAL_WEIGHT * sample.normals], axis=1)


def _find_closest(features: Array, queries: Array) -> Array:
    tree = KDTree(features.reshape(-1, 6), balanced_tree=False)
    return tree.query(queries.reshape(*queries.shape[:-2], 6))[1]


def _refine_rotations(
    boundary: Boundary, reference: Boundary, starts: Array
) -> tuple[Array, Array]:
    """Run symmetric iterative closest points from the orthogonal matrices `starts` (K, 3, 3).

    Returns the matrices, which keep their determinants, and their mean squared distances (K,).
    """
    (source, source_queries), (target, target_queries) = (
        [_build_features(item, count) for count in (_TREE_POINT_COUNT, _QUERY_POINT_COUNT)]
        for item in (boundary, reference)
    )
    matrices, signs = starts, np.sign(np.linalg.det(starts))[:, None, None]
    for _ in range(_ITERATION_COUNT):
        forward = target[_find_closest(target, source_queries @ matrices.mT[:, None])]
        backward = source[_find_closest(source, target_queries @ matrices[:, None])]
        sources = np.hstack([np.broadcast_to(source_queries, forward.shape), backward])
        targets = np.hstack([forward, np.broadcast_to(target_queries, backward.shape)])
        covariances = targets.reshape(len(starts), -1, 3).mT @ sources.reshape(len(starts), -1, 3)
        matrices = signs * find_nearest_rotations(signs * covariances)
    return matrices, np.square(sources @ matrices.mT[:, None] - targets).mean(axis=(1, 2, 3))
