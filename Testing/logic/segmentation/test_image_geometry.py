"""How segmentation depends on an image's storage order, pose, unit and intensity scale."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import waveletshape
from phantoms import compute_dice, reorient_volume
from waveletshape.image.volume import Volume

ORIENTATIONS = list(itertools.product(itertools.permutations(range(3)), np.ndindex(2, 2, 2)))


@pytest.mark.parametrize(("scale", "reason"), [(10, "too coarse"), (0.1, "too small")])
def test_spacing_in_wrong_unit_fails_with_reason(phantom_model, held_out_scan, scale, reason):
    image = held_out_scan[0]
    scaled_affine = image.affine * [scale, scale, scale, 1]
    results = waveletshape.segment((image.voxels, scaled_affine), phantom_model)
    assert all(result.verdict == "failed" and reason in result.reason for result in results)


@settings(max_examples=6)
@given(st.sampled_from(ORIENTATIONS), st.floats(-3, 6), st.booleans(), st.integers(0, 99))
def test_result_is_invariant_to_orientation_pose_mirroring_and_intensity_scale(
    phantom_model, held_out_scan, orientation, log_scale, mirrored, seed
):
    (image, truth), rng, pose = held_out_scan, np.random.default_rng(seed), np.eye(4)
    pose[:3] = np.c_[Rotation.from_rotvec(rng.normal(0, 0.08, 3)).as_matrix(), rng.normal(0, 99, 3)]
    pose[0] *= -1 if mirrored else 1
    voxels = (image.voxels - 30) * 10.0**log_scale
    voxels[tuple(rng.integers(0, voxels.shape, (30, 3)).T)] = rng.choice([np.nan, 1e15], 30)
    transformed = reorient_volume(Volume(voxels, pose @ image.affine), *orientation)
    result = waveletshape.segment(transformed, phantom_model)
    expected = reorient_volume(truth, *orientation).voxels
    assert compute_dice(result.labels.voxels == 1 + mirrored, expected == 1) > 0.93
