"""Corrections at a boundary that two touching structures share."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, compute_dot_products, compute_norms
from ..geometry.closest_points import find_closest_points
from ..shape.shape import Shape
from .correction import find_nearest_shapes

_CONTACT_MM = 0.6  # surfaces that were fitted to one boundary are about 0.2 mm apart


def share_points_with_neighbors(
    shapes: Sequence[Shape], assignments: Sequence[tuple[Array, Array]]
) -> list[tuple[Array, Array]]:
    """Add to each of `shapes` the points of other shapes that move its boundary too.

    `assignments` are each shape's own RAS points (M, 3) and vertex indices (M,). A neighbour gets
    a point that lies inside it, so that it retracts; and a point that moves a part of the surface
    that it touches, so that no gap opens.
    """
    shared = list(assignments)
    for shape, (points, vertex_indices) in zip(shapes, assignments, strict=True):
        if not len(points):
            continue
        closest = _project_onto(shape, points)[0]
        origins = np.where(vertex_indices[:, None] < 0, closest, shape.vertices[vertex_indices])
        probes, limits_mm = np.vstack([origins, points]), np.repeat([_CONTACT_MM, 0], len(points))
        for index, neighbor in enumerate(shapes):
            is_hit = neighbor.compute_box_distances(probes) <= limits_mm
            if neighbor is shape or not is_hit.any():
                continue
            is_hit[is_hit] = _project_onto(neighbor, probes[is_hit])[1] < limits_mm[is_hit]
            if not (is_shared := is_hit.reshape(2, -1).any(axis=0)).any():
                continue
            is_shared &= find_nearest_shapes([neighbor], points) == 0
            shared[index] = (
                np.concatenate([shared[index][0], points[is_shared]]),
                np.concatenate([shared[index][1], np.full(is_shared.sum(), -1)]),
            )
    return shared


def _project_onto(shape: Shape, points: Array) -> tuple[Array, Array]:
    """Return the closest surface points (M, 3), and the distances (M,), negative inside."""
    vertex_indices, weights = find_closest_points(shape.mesh, points)
    closest = shape.mesh.interpolate_points(vertex_indices, weights)
    heights = compute_dot_products(points - closest, shape.normals[vertex_indices].sum(axis=1))
    return closest, np.copysign(compute_norms(points - closest), heights)
