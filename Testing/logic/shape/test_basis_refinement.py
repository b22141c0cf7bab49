import numpy as np

from phantoms import make_random_shape
from waveletshape.geometry.closest_points import compute_mesh_distances


def test_refined_basis_represents_the_same_shape():
    shape = make_random_shape()
    refined = shape.on(shape.basis.refined)
    assert compute_mesh_distances(refined.mesh, shape.vertices, use_tree=True).mean() < 0.1
    np.testing.assert_array_equal(refined.on(shape.basis).vertices, shape.vertices)
