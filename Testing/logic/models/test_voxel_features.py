import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from waveletshape.models.voxel_features import compute_centroid_pose


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(("angle", "expected_angle"), [(8, 0), (30, 18)])
def test_centroid_relative_frame_follows_only_large_rotations(
    phantom_model, mirrored, angle, expected_angle
):
    mean, axis = phantom_model.shapes.mean, np.array([0.6, 0, 0.8])
    upright = mean.mirror() if mirrored else mean
    shape = upright.moved(turn=np.radians(angle) * axis)
    expected = Rotation.from_rotvec(expected_angle * axis, degrees=True).as_matrix() @ upright.frame
    pose = compute_centroid_pose(mean, shape)
    np.testing.assert_allclose(pose[:3], np.column_stack([expected, shape.centroid]), atol=1e-9)
