import numpy as np
import pytest

import waveletshape
from waveletshape import InputError
from waveletshape.geometry.closest_points import compute_mesh_distances


@pytest.fixture
def shape(sample_result):
    return sample_result["right"].shape


def test_surface_interpolates_points_in_any_order(shape):
    indices, offsets_mm = [20, 300, 710, 1100, 1500], np.array([[2], [-1.5], [3], [-1], [2]])
    points = shape.vertices[indices] + offsets_mm * shape.normals[indices]
    corrected = waveletshape.correct(shape, points)
    assert compute_mesh_distances(corrected.mesh, points).max() < 0.5
    reordered = waveletshape.correct(shape, points[::-1])
    np.testing.assert_allclose(reordered.vertices, corrected.vertices, atol=1e-6)


def test_point_displaces_only_its_neighborhood(shape):
    point = shape.vertices[700] + 2 * shape.normals[700]
    corrected = waveletshape.correct(shape, point)
    displacements = np.linalg.norm(corrected.vertices - shape.vertices, axis=1)
    distances = np.linalg.norm(shape.vertices - point, axis=1)
    assert displacements[distances < 3].min() > 1
    assert displacements[distances > 15].max() < 0.3


def test_no_points_or_points_on_surface_leave_shape_unchanged(shape):
    assert waveletshape.correct(shape, []) is shape
    corrected = waveletshape.correct(shape, shape.vertices[::200])
    np.testing.assert_allclose(corrected.vertices, shape.vertices, atol=1e-6)


@pytest.mark.parametrize("points", [[1, 2], "1,2,3", [[0, 0, np.nan]], np.zeros((1001, 3))])
def test_invalid_points_are_rejected(shape, points):
    with pytest.raises(InputError, match=r"[Bb]oundary points"):
        waveletshape.correct(shape, points)


@pytest.mark.parametrize(
    ("vertex_indices", "message"),
    [([0], r"shape \(2,\).*got shape \(1,\)"), ([0, -2], "got -2"), ([0.5, 1], r"got 0\.5")],
)
def test_invalid_vertex_indices_are_rejected(shape, vertex_indices, message):
    with pytest.raises(InputError, match=f"grips must .*{message}"):
        waveletshape.correct(shape, shape.vertices[:2], grips=vertex_indices)
