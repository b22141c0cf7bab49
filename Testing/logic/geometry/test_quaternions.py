import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from waveletshape.geometry import quaternions

vectors = st.tuples(*[st.floats(-3, 3)] * 3)


def test_to_matrix_matches_scipy():
    for quaternion in np.random.default_rng(0).normal(size=(50, 4)):
        expected = Rotation.from_quat(np.roll(quaternion, -1)).as_matrix()  # SciPy stores w last
        actual = quaternions.to_matrix(quaternion / np.linalg.norm(quaternion))
        np.testing.assert_allclose(actual, expected, atol=1e-12)


@given(vectors, vectors)
def test_composition_and_conversions_match_scipy(first, second):
    product = quaternions.compose_rotations(*map(quaternions.from_rotation_vector, (first, second)))
    expected = (Rotation.from_rotvec(first) * Rotation.from_rotvec(second)).as_matrix()
    np.testing.assert_allclose(quaternions.to_matrix(product), expected, atol=1e-12)
    assert abs(quaternions.from_matrix(expected) @ product) == pytest.approx(1)
