import numpy as np
from scipy import ndimage

from waveletshape.image.demons import register_images, warp_channels

SHAPE, CORE = (33, 37, 29), np.s_[:, 8:-8, 8:-8, 8:-8]


def make_texture():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 2)
    return (0.5 + 0.2 * noise / noise.std()).astype("f4")


def test_a_smooth_warp_is_recovered_despite_an_offset_in_intensity():
    moving, (i, j, k) = make_texture(), np.indices(SHAPE)
    expected = np.array([2 * np.sin(j / 9), 1.5 * np.cos(k / 8), -1 + i / 16])
    fixed = ndimage.map_coordinates(moving, np.array([i, j, k]) + expected, mode="nearest")
    field = register_images(fixed[None] + 0.15, moving[None], 20)
    assert np.sqrt(np.square(field - expected)[CORE].mean()) < 0.2


def test_equal_images_give_the_identity():
    image = make_texture()[None]
    field = register_images(image, image, 3)
    np.testing.assert_allclose(field, 0, atol=1e-4)
    np.testing.assert_allclose(warp_channels(image, field), image, atol=1e-4)
