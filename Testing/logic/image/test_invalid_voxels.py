import numpy as np
import pytest

from waveletshape.image.intensity_repair import clip_invalid_voxels, replace_invalid_voxels
from waveletshape.image.volume import Volume


def test_isolated_outliers_are_replaced_and_bright_structure_is_kept():
    expected = np.indices((40, 40, 40)).sum(axis=0).astype(float)
    expected[5:8, 5:8, 5:8] = 5000
    corrupted = expected.copy()
    corrupted[20, 20, 20], corrupted[30, 9, 9], corrupted[9, 30, 9] = np.nan, 1e9, -np.inf
    repaired = replace_invalid_voxels(Volume(corrupted, np.eye(4)))
    np.testing.assert_array_equal(repaired.voxels, expected)


@pytest.mark.parametrize("value", [-32768, -1024, -3e38, 32767, 65535])
@pytest.mark.parametrize("region", [np.s_[:, :, -1], np.s_[:45]], ids=["one slice", "most"])
def test_padding_becomes_background(value, region):
    expected = np.random.default_rng(0).integers(0, 2000, (60, 60, 60)).astype("f4")
    padded = expected.copy()
    expected[region], padded[region] = 0, value
    np.testing.assert_array_equal(
        replace_invalid_voxels(Volume(padded, np.eye(4))).voxels, expected
    )


def test_background_of_a_standardized_image_is_not_padding():
    voxels = np.pad(np.random.default_rng(0).uniform(10, 100, (20, 20, 20)), 10)
    image = Volume((voxels - voxels.mean()) / voxels.std(), np.eye(4))
    assert replace_invalid_voxels(image) is image


def test_clipping_bounds_invalid_voxels_and_keeps_the_others():
    expected = np.indices((40, 40, 40)).sum(axis=0).astype(float)
    corrupted = expected.copy()
    corrupted[20, 20, 20], corrupted[30, 9, 9], corrupted[9, 30, 9] = np.nan, 1e9, -np.inf
    clipped = clip_invalid_voxels(Volume(corrupted, np.eye(4))).voxels
    assert np.count_nonzero(clipped != expected) == 3
    assert np.abs(clipped).max() < 3 * expected.max()
