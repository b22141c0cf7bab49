import numpy as np
import pytest

from phantoms import make_random_shape
from waveletshape.geometry.closest_points import compute_mesh_distances
from waveletshape.geometry.mesh import Mesh


@pytest.mark.parametrize("use_tree", [False, True])
def test_a_point_on_a_face_normal_is_at_its_offset(use_tree):
    mesh = make_random_shape().mesh
    normals = mesh.area_vectors / np.linalg.norm(mesh.area_vectors, axis=1, keepdims=True)
    points = mesh.triangle_centres + 0.01 * normals
    np.testing.assert_allclose(compute_mesh_distances(mesh, points, use_tree=use_tree), 0.01)


@pytest.mark.parametrize("use_tree", [False, True])
def test_distances_to_the_face_edge_and_vertex_of_a_single_triangle(use_tree):
    mesh = Mesh(np.array([[0.0, 0, 0], [4, 0, 0], [0, 4, 0]]), np.array([[0, 1, 2]]))
    points = np.array([[1.0, 1, 2], [2, -3, 4], [-2, -3, 6]])
    np.testing.assert_allclose(compute_mesh_distances(mesh, points, use_tree=use_tree), [2, 5, 7])
