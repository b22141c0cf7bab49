from dataclasses import replace

import numpy as np
from scipy import ndimage

from phantoms import make_empty_volume


def test_linear_sampling_matches_scipy():
    rng = np.random.default_rng(0)
    volume = replace(make_empty_volume((5, 6, 7), (1, 2, 3)), voxels=rng.random((5, 6, 7)))
    points = rng.normal(0, 6, (200, 3))
    indices = volume.to_index(points).T
    expected = ndimage.map_coordinates(volume.voxels, indices, order=1, mode="nearest")
    np.testing.assert_allclose(volume.sample_linear(points), expected, atol=1e-5)
