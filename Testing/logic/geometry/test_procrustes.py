import numpy as np
from scipy.spatial.transform import Rotation

from waveletshape.geometry.procrustes import find_nearest_rotations


def test_a_batch_of_rotations_matches_scipy():
    sources, targets = np.random.default_rng(0).normal(size=(2, 20, 9, 3))
    matrices = sources.transpose(0, 2, 1) @ targets
    assert (np.linalg.det(matrices) < 0).any()  # the nearest orthogonal matrix is a reflection
    expected = [
        Rotation.align_vectors(target, source)[0].as_matrix().T
        for source, target in zip(sources, targets, strict=True)
    ]
    np.testing.assert_allclose(find_nearest_rotations(matrices), expected, atol=1e-9)


def test_a_scaled_rotation_gives_that_rotation():
    expected = Rotation.from_rotvec([0.3, -1.2, 2]).as_matrix()
    np.testing.assert_allclose(find_nearest_rotations(3 * expected), expected, atol=1e-12)
