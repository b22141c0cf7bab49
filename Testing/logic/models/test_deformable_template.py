import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from waveletshape.image.volume import Volume
from waveletshape.models.brain_template import transform_points
from waveletshape.models.deformable_template import (
    DeformableTemplate,
    sample_normalized,
    smooth_for_grid,
)


def make_centered_volume(voxels, spacing_mm):
    affine = np.diag([spacing_mm] * 3 + [1.0])
    affine[:3, 3] = -spacing_mm * (np.array(voxels.shape) - 1) / 2
    return Volume(voxels, affine)


@pytest.mark.parametrize("handedness", [1, -1])
def test_registration_finds_the_true_pose_from_a_wrong_one(handedness):
    noise = np.random.default_rng(0).normal(size=(80, 80, 80))
    anatomy = make_centered_volume(ndimage.gaussian_filter(noise, 4).astype("f4"), 1.0)
    grid = make_centered_volume(np.zeros((25, 25, 25)), 2.0)
    intensities = sample_normalized(smooth_for_grid(anatomy, grid), grid)
    proximity = np.exp(-np.square(grid.compute_voxel_centres() / 10).sum(axis=3))
    template = DeformableTemplate(Volume(intensities, grid.affine), proximity)
    start, pose = np.diag([handedness, 1, 1, 1.0]), np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec([8, -6, 5], degrees=True).as_matrix()
    pose[:3, 3] = 4, -3, 2
    pose = pose @ start

    warp = template.register_crop(Volume(3 * anatomy.voxels + 7, pose @ anatomy.affine), start)

    expected = np.random.default_rng(1).uniform(-10, 10, (50, 3))
    points = transform_points(pose, expected)
    positions = transform_points(np.linalg.inv(warp.model_to_ras), points)
    np.testing.assert_allclose(positions, expected, atol=1.5)
    np.testing.assert_allclose(positions + warp.sample_displacements(points), expected, atol=0.8)
    assert warp.proximity.sample_linear(pose[:3, 3]) > 0.95
