import numpy as np
from scipy import ndimage

from waveletshape.models.voxel_stage import dilate_mask


def test_dilation_matches_scipy():
    mask = np.random.default_rng(0).random((7, 8, 9)) < 0.1
    np.testing.assert_array_equal(dilate_mask(mask), ndimage.binary_dilation(mask))
