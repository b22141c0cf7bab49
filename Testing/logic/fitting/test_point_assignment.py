"""Assigning correction points to three spheres, of which the first two touch at the origin."""

import numpy as np
import pytest

from phantoms import SMALL_BASIS
from waveletshape import InputError
from waveletshape.fitting.correction import assign_points_to_shapes, correct_shape
from waveletshape.geometry.closest_points import compute_mesh_distances
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric

SPHERES = [
    Shape.from_superquadric(SMALL_BASIS, Superquadric((10, 10, 10)), (x, 0, 0))
    for x in (-10, 10, 100)
]
VERTEX_COUNT = len(SPHERES[0].vertices)
IN_FIRST, IN_SECOND, NEAR_THIRD = [-2, 0, 0], [2, 0, 0], [100, 12, 0]
# Near the contact, and outside both spheres.
NEARER_FIRST, NEARER_SECOND = [-1, 8, 0], [1, 8, 0]


def assign_to_spheres(points, vertex_indices=None, shape_indices=None):
    """Return each sphere's points and vertex indices, as lists."""
    vertex_indices = np.array(vertex_indices or [-1] * len(points), int)
    points = np.array(points, float).reshape(-1, 3)
    assignments = assign_points_to_shapes(SPHERES, points, vertex_indices, shape_indices)
    return [(points.tolist(), indices.tolist()) for points, indices in assignments]


@pytest.mark.parametrize("shape_indices", [None, [-1, -1, -1, -1]])
def test_points_default_to_nearest_shape_in_range(shape_indices):
    points = [NEARER_SECOND, NEAR_THIRD, NEARER_FIRST, [55, 0, 0]]
    expected = [([NEARER_FIRST], [-1]), ([NEARER_SECOND], [-1]), ([NEAR_THIRD], [-1])]
    assert assign_to_spheres(points, shape_indices=shape_indices) == expected


def test_shape_index_overrides_nearest_shape():
    points = [NEARER_SECOND, NEARER_FIRST, NEAR_THIRD]
    expected = [([NEARER_SECOND], [-1]), ([NEARER_FIRST], [-1]), ([NEAR_THIRD], [-1])]
    assert assign_to_spheres(points, shape_indices=[0, 1, -1]) == expected


def test_point_out_of_range_of_its_shape_is_unassigned():
    assert assign_to_spheres([NEAR_THIRD, IN_FIRST], shape_indices=[0, 2]) == [([], [])] * 3


def test_vertex_indices_become_local_or_are_released():
    points = [IN_FIRST, IN_FIRST, IN_SECOND, NEAR_THIRD]
    vertex_indices = [VERTEX_COUNT + 5, 6, VERTEX_COUNT + 7, 2 * VERTEX_COUNT + 8]
    expected = [([IN_SECOND], [-1]), ([IN_FIRST, IN_FIRST], [5, -1]), ([NEAR_THIRD], [8])]
    assert assign_to_spheres(points, vertex_indices, [1, 1, 0, 2]) == expected


def test_no_points_give_empty_assignments():
    assert assign_to_spheres([], shape_indices=[]) == [([], [])] * 3


def test_only_active_shape_is_corrected():
    points = np.array([NEARER_SECOND], float)
    assignments = assign_points_to_shapes(SPHERES, points, np.array([-1]), np.array([0]))
    first, second, third = (
        correct_shape(sphere, *assignment)
        for sphere, assignment in zip(SPHERES, assignments, strict=True)
    )
    assert compute_mesh_distances(first.mesh, points)[0] < 0.5
    assert second is SPHERES[1]
    assert third is SPHERES[2]


@pytest.mark.parametrize(
    ("shape_indices", "message"),
    [([3], "from -1 to 2; got 3"), ([-2], "got -2"), ([0, 1], r"shape \(1,\).*got shape \(2,\)")],
)
def test_invalid_shape_indices_are_rejected(shape_indices, message):
    with pytest.raises(InputError, match=f"shape_indices must .*{message}"):
        assign_to_spheres([IN_FIRST], shape_indices=shape_indices)
