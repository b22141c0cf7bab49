import numpy as np

from waveletshape.fitting.superquadric_search import (
    _compute_cayley_rotations,
    _compute_signed_distances,
)
from waveletshape.shape.grid import Grid
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.shape.wavelets import WaveletBasis


def test_implicit_jacobian_matches_finite_differences():
    superquadric = Superquadric((8, 13, 20), (0.4, 1.5))
    shape = Shape.from_superquadric(WaveletBasis(Grid(96, 96)), superquadric)
    points, parameters = shape.local_vertices[100:-100:97].T[None], shape.shape_parameters[None, :5]
    points = points[..., np.abs(points[0]).min(axis=0) > 0.1]
    distances, jacobian = _compute_signed_distances(points, parameters)
    np.testing.assert_allclose(distances, 0, atol=1e-6)
    for index, step in enumerate(1e-6 * np.eye(11)):
        inverse_rotation = _compute_cayley_rotations(step[None, 3:6]).swapaxes(1, 2)
        perturbed_points = inverse_rotation @ (points - step[:3, None])
        perturbed_distances, _ = _compute_signed_distances(perturbed_points, parameters + step[6:])
        expected = (perturbed_distances - distances) / 1e-6
        np.testing.assert_allclose(jacobian[:, index], expected, atol=1e-3)
