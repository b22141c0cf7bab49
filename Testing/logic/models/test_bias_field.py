import numpy as np
import pytest

import waveletshape
from waveletshape.models.bias_field import remove_bias_field

CONTRASTS = {"T1": (0.2, 0.6, 0.9), "T2": (1.0, 0.55, 0.35)}  # fluid, grey and white matter


@pytest.fixture(scope="module")
def atlas():
    return waveletshape.load_model("brain").brain_predictor.deep_atlas


def paint_atlas(atlas, levels):
    tissues = atlas[..., -3:].argmax(axis=3).repeat(2, 0).repeat(2, 1).repeat(2, 2)
    noise = np.random.default_rng(0).normal(0, 0.02, tissues.shape)
    return (np.array(levels)[tissues] + noise).astype("f4")


def measure_gain_std(corrected, image):
    return np.log(corrected / image)[8:, 10:-10, 40:-10].std()


@pytest.mark.parametrize("contrast", CONTRASTS)
def test_a_bright_center_is_removed_and_an_even_scan_is_kept(atlas, contrast):
    image = paint_atlas(atlas, CONTRASTS[contrast])
    in_view, (i, j, k) = np.ones(image.shape, bool), np.indices(image.shape)
    biased = image * (1 - ((i - 46) ** 2 + (j - 44) ** 2 + (k - 70) ** 2) / 120**2 * 1.5)
    assert measure_gain_std(biased, image) > 0.06
    assert measure_gain_std(remove_bias_field(biased, in_view, atlas), image) < 0.015
    assert measure_gain_std(remove_bias_field(image, in_view, atlas), image) < 1e-4


@pytest.mark.parametrize("visible_count", [0, 2, 60])
def test_voxels_out_of_view_stay_zero(atlas, visible_count):
    image = paint_atlas(atlas, CONTRASTS["T1"])
    in_view = np.broadcast_to(np.arange(image.shape[2]) < visible_count, image.shape)
    corrected = remove_bias_field(image * in_view, in_view, atlas)
    assert np.isfinite(corrected).all()
    np.testing.assert_array_equal(corrected != 0, in_view)
