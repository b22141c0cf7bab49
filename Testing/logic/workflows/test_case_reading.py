import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from phantoms import SMALL_BASIS, make_empty_volume
from waveletshape.geometry.rasterization import rasterize_meshes
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.workflows.case_reading import (
    compute_asymmetry_half_width,
    compute_long_axis_rotation,
    split_reason,
)
from waveletshape.workflows.correct import correct_shape
from waveletshape.workflows.edited_masks import sweep_mask

ELLIPSOID = Shape.from_superquadric(SMALL_BASIS, Superquadric((5, 6, 16)))


def test_the_asymmetry_interval_matches_a_simulation():
    left, right = np.random.default_rng(0).normal((3000, 2000), (100, 150), (100_000, 2)).T
    expected = np.std(2 * (right - left) / (right + left))
    assert compute_asymmetry_half_width((3000, 2000), (100, 150)) == pytest.approx(expected, 0.02)


@pytest.mark.parametrize("seed", range(6))
def test_the_rotation_turns_the_nearest_ras_axis_onto_the_long_axis(seed):
    turn = Rotation.random(random_state=seed)
    shape, axis = ELLIPSOID.moved(turn=turn.as_rotvec()), turn.apply([0, 0, 1])
    rotation = compute_long_axis_rotation([shape.vertices], [shape.area_weights])
    assert abs(rotation[:, np.abs(axis).argmax()] @ axis) == pytest.approx(1)
    assert np.linalg.det(rotation) == pytest.approx(1)
    assert (rotation.diagonal() > 0).all()


def test_two_diverging_sides_share_one_axis_in_the_midplane():
    left = ELLIPSOID.moved(turn=(-1.1, 0, 0)).moved((-20, 0, 0), (0, 0, 0.3))
    shapes = left, left.mirror()
    rotation = compute_long_axis_rotation(
        [shape.vertices for shape in shapes], [shape.area_weights for shape in shapes]
    )
    np.testing.assert_allclose(rotation[:, 0], (1, 0, 0), atol=1e-9)
    assert rotation[2, 1] / rotation[1, 1] == pytest.approx(1 / np.tan(1.1) / np.cos(0.3))


def test_only_scores_are_split_from_a_reason():
    reason = "Check the outline: it is small (0.4 times the mean) (predicted Dice 0.64)."
    expected = "Check the outline: it is small (0.4 times the mean).", "predicted Dice 0.64"
    assert split_reason(reason) == expected


def test_a_point_sweeps_its_own_voxels_and_keeps_distant_edits():
    mask = rasterize_meshes({1: ELLIPSOID.mesh}, make_empty_volume((14, 14, 36)))
    mask.voxels[:] = mask.voxels * (np.arange(36) % 2 | (np.arange(36) > 10))
    point = np.array([[7.5, 0, 8]])
    swept = sweep_mask(mask, ELLIPSOID, correct_shape(ELLIPSOID, point), point)
    assert swept.sample_nearest(point - (1.5, 0, 0))
    centres = mask.compute_voxel_centres()[..., :16, :]
    np.testing.assert_array_equal(swept.sample_nearest(centres), mask.voxels[..., :16])
