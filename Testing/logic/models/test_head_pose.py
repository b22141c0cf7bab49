"""Registration of the shipped head atlas to the sample head."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import waveletshape
from waveletshape.image.volume import Volume
from waveletshape.models.brain_template import transform_points
from waveletshape.models.head_pose import estimate_head_pose, smooth_image


@pytest.fixture(scope="module")
def atlas():
    return waveletshape.load_model("brain").brain_predictor.head_atlas


@pytest.fixture(scope="module")
def head(sample_result):
    return smooth_image(sample_result.image.to_canonical(), 2, 0.8)


@pytest.fixture(scope="module")
def pose(atlas, head):
    return estimate_head_pose(atlas, head)


def measure_distance_mm(first, second):
    return np.linalg.norm(transform_points(first - second, 40 * np.eye(3)), axis=1).max()


def test_origin_lies_between_the_thalami_of_an_upright_head(pose):
    assert pose.has_brain
    assert not pose.is_stripped
    assert pose.rotation_degrees < 10
    np.testing.assert_allclose(pose.template_to_ras[:3, 3], (0, -18, 7), atol=4)


@pytest.mark.parametrize(
    ("axis", "degrees", "scale"),
    [("x", 60, 1), ("x", -60, 0.8), ("y", 50, 0.9), ("z", 180, 1), ("y", 90, 0.9)],
)
def test_pose_and_volume_follow_the_header(atlas, head, pose, axis, degrees, scale):
    motion = np.eye(4)
    motion[:3, :3] = scale * Rotation.from_euler(axis, degrees, degrees=True).as_matrix()
    motion[:3, 3] = 30, -80, 200
    moved = estimate_head_pose(atlas, replace(head, affine=motion @ head.affine))
    assert moved.is_orientation_plausible == (abs(degrees) <= 60)
    assert measure_distance_mm(moved.template_to_ras, motion @ pose.template_to_ras) < 1
    assert moved.icv_mm3 == pytest.approx(scale**3 * pose.icv_mm3, rel=0.015)


def test_pose_does_not_depend_on_the_contrast(atlas, head, pose):
    inverted = np.where(head.voxels > 12, 150 - head.voxels.clip(0, 140), 0)
    other = estimate_head_pose(atlas, replace(head, voxels=inverted))
    assert other.has_brain
    assert measure_distance_mm(other.template_to_ras, pose.template_to_ras) < 3


def test_a_head_with_little_contrast_in_its_brain_is_found(atlas, head):
    noise = np.random.default_rng(0).normal(0, 12, head.voxels.shape)
    flat = np.where(head.voxels > 45, 90 + noise, head.voxels)
    assert estimate_head_pose(atlas, replace(head, voxels=flat)).has_brain


def test_a_truncated_head_keeps_its_pose(atlas, head, pose):
    upper = head.crop_to_box((slice(0, None), slice(0, None), slice(40, None)))  # from z = 9 mm
    truncated = estimate_head_pose(atlas, upper)
    assert truncated.outside_fov_fraction == pytest.approx(0.5, abs=0.1)
    assert measure_distance_mm(truncated.template_to_ras, pose.template_to_ras) < 5


@pytest.mark.parametrize("kind", ["noise", "constant", "silhouette", "ramp", "two voxels wide"])
def test_a_volume_without_a_brain_is_recognised(atlas, head, kind):
    voxels = {
        "noise": np.random.default_rng(0).random(head.voxels.shape),
        "constant": np.ones(head.voxels.shape),
        "silhouette": head.voxels > 0,
        "ramp": (head.voxels > 0) * np.arange(head.voxels.shape[2]),
        "two voxels wide": np.arange(8).reshape(2, 2, 2),
    }[kind]
    assert not estimate_head_pose(atlas, Volume(voxels, head.affine)).has_brain
