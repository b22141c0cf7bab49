import numpy as np

from phantoms import make_random_shape
from waveletshape.statistics.population import Population


def test_alignment_removes_pose_side_and_optionally_size():
    shape = make_random_shape()
    shapes = {"a": shape, "b": shape.moved((9, 2, -4), (0.3, 0.2, -0.4)).mirror().scaled(1.2)}
    unscaled = Population.from_shapes(shapes, keep_size=True)
    scaled = Population.from_shapes(shapes, keep_size=False)
    np.testing.assert_allclose(unscaled.points[1], 1.2 * unscaled.points[0], atol=1e-6)
    np.testing.assert_allclose(scaled.normal_displacements, 0, atol=1e-6)
