import itertools

import numpy as np
import pytest
from scipy import ndimage

from phantoms import reorient_volume
from waveletshape import InputError
from waveletshape.image.volume import Volume

AFFINE = np.array([[1, 0.1, 0, 5], [-0.1, 1.5, 0.3, -9], [0, -0.2, 3, 2], [0, 0, 0, 1]])


@pytest.fixture
def volume():
    return Volume(np.random.default_rng(0).random((20, 17, 13), np.float32), AFFINE)


def test_all_48_axis_orders_have_one_canonical_form(volume):
    for order in itertools.permutations(range(3)):
        for flips in np.ndindex(2, 2, 2):
            canonical = reorient_volume(volume, order, flips).to_canonical()
            np.testing.assert_array_equal(canonical.voxels, volume.voxels)
            np.testing.assert_allclose(canonical.affine, volume.affine, atol=1e-12)


def test_resampling_preserves_a_linear_ramp(volume):
    ramp = Volume(volume.compute_voxel_centres() @ [1, -2, 0.5], AFFINE).resample_to_spacing(0.7)
    np.testing.assert_allclose(ramp.spacing, 0.7, rtol=1e-4)
    interior = (slice(None, -1),) * 3
    expected = ramp.compute_voxel_centres() @ [1, -2, 0.5]
    np.testing.assert_allclose(ramp.voxels[interior], expected[interior], atol=1e-4)


def test_smoothing_matches_scipy(volume):
    smoothed = Volume(volume.voxels, np.diag([2.0, 2, 2, 1])).resample_to_spacing(2, sigma_mm=2.2)
    expected = ndimage.gaussian_filter(volume.voxels, 1.1)
    interior = (slice(4, -4),) * 3
    np.testing.assert_allclose(smoothed.voxels[interior], expected[interior], atol=1e-4)


@pytest.mark.parametrize("spacing_mm", [0.5, 2.5, np.array([0.8, 2, 4])])
def test_resampling_matches_scipy(volume, spacing_mm):
    resampled = volume.resample_to_spacing(spacing_mm)
    indices = np.moveaxis(volume.to_index(resampled.compute_voxel_centres()), -1, 0)
    expected = ndimage.map_coordinates(volume.voxels, indices, order=1, mode="nearest")
    np.testing.assert_allclose(resampled.spacing, spacing_mm, rtol=1e-4)
    np.testing.assert_allclose(resampled.voxels, expected, atol=1e-6)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_linear_sampling_matches_scipy_also_outside_the_image(volume, dtype, order):
    voxels = (255 * volume.voxels).astype(dtype, order)
    indices = np.random.default_rng(1).uniform(-3, 22, (200, 100, 3))  # more than one chunk
    expected = ndimage.map_coordinates(
        voxels.astype(float), np.moveaxis(indices, -1, 0), order=1, mode="nearest"
    )
    actual = Volume(voxels, AFFINE).sample_linear(volume.to_world(indices))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_patches_and_nearest_sampling_match_scipy_also_outside_the_image(volume):
    rng = np.random.default_rng(1)
    origins, axes = rng.normal(10, 10, (30, 3)), rng.normal(size=(30, 3, 3))
    offsets = rng.normal(0, 3, (11, 3))
    points = origins[:, None] + offsets @ axes.transpose(0, 2, 1)
    indices = np.moveaxis(volume.to_index(points), -1, 0)
    expected = ndimage.map_coordinates(volume.voxels, indices, order=0, mode="nearest")
    np.testing.assert_array_equal(volume.sample_patches(origins, axes, offsets), expected)
    np.testing.assert_array_equal(volume.sample_nearest(points), expected)


@pytest.mark.parametrize(
    ("voxels", "affine", "message"),
    [
        (np.zeros((9, 9)), np.eye(4), "not a 3D image"),
        (np.zeros((9, 9, 1)), np.eye(4), "not a 3D image"),
        (np.zeros((4, 4, 4), complex), np.eye(4), "real numbers"),
        (np.zeros((4, 4, 4)), np.zeros((4, 4)), "no valid 4 x 4 affine"),
        (np.zeros((4, 4, 4)), np.eye(3), "no valid 4 x 4 affine"),
        (np.zeros((4, 4, 4)), np.diag([0.001, 0.001, 0.001, 1]), "spacing in mm"),
    ],
)
def test_an_implausible_volume_is_rejected(voxels, affine, message):
    with pytest.raises(InputError, match=message):
        Volume(voxels, affine).to_validated()


@pytest.mark.parametrize(("spacing_mm", "sigma_mm"), [(0.5, 0), (0.8, 1.3), (3, 2)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_resampled_region_is_part_of_the_whole_resampling(spacing_mm, sigma_mm, order):
    voxels = np.random.default_rng(0).random((30, 26, 20))
    affine, region = np.diag([1, 1.2, 2, 1]), np.array([[8, -2, 5], [17, 9, 25]])
    whole = Volume(voxels, affine).resample_to_spacing(spacing_mm, sigma_mm)
    stored = Volume(np.asarray(voxels, order=order), affine)
    part = stored.resample_to_spacing(spacing_mm, sigma_mm, region)
    expected = whole.sample_nearest(part.compute_voxel_centres())
    np.testing.assert_allclose(part.voxels, expected, atol=1e-6)
    assert part.voxels.size < whole.voxels.size / 3
    assert part.contains_points(stored.to_world(np.array([[8, 0, 5], [17, 9, 19]]))).all()


def test_decimated_voxels_keep_their_positions():
    image = Volume(np.random.default_rng(0).random((20, 20, 9)), np.diag([0.45, 0.7, 4, 1]))
    decimated = image.decimate_voxels(1.5)
    np.testing.assert_allclose(decimated.spacing, [1.35, 1.4, 4])
    expected = image.sample_nearest(decimated.compute_voxel_centres())
    np.testing.assert_array_equal(decimated.voxels, expected)
