import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import waveletshape
from phantoms import compute_dice
from waveletshape.image.volume import Volume


@pytest.mark.parametrize("axis", "yz")
def test_structure_is_located_in_strongly_rotated_head(sample_result, axis):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler(axis, 28, degrees=True).as_matrix()
    head = sample_result.image
    result = waveletshape.segment(Volume(head.voxels, pose @ head.affine), side="left")
    assert compute_dice(result.labels.voxels == 1, sample_result.labels.voxels == 1) > 0.95
