"""A label map gives the mask that its author meant, with a note if it differs, or an error."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from phantoms import compute_dice, make_paired_phantom, make_phantom_label, reorient_volume
from waveletshape import InputError
from waveletshape.image.masks import extract_label_mask, extract_structure_mask

LABEL = make_phantom_label(0)
MASK = LABEL.voxels > 0
VOXEL_COUNT = MASK.sum()
X, Y, Z = np.moveaxis(LABEL.compute_voxel_centres(), -1, 0)
TWO_LABELS = MASK * np.where(Y > 0, 2, 1)


def interpolate_voxels(voxels, shift=(0.5, 0.4, 0.3), order=1):
    return ndimage.shift(voxels.astype("f4"), shift, order=order)


def extract_mask(voxels, values=None):
    return extract_structure_mask(replace(LABEL, voxels=voxels), values)


def sample_on_label_grid(mask):
    return mask.sample_nearest(LABEL.compute_voxel_centres())


def select_every_nth_slice(voxels, axis, step):
    is_traced = np.indices(voxels.shape)[axis] % step == 1
    return (voxels * is_traced).astype("u1")


SOFT = interpolate_voxels(MASK)
NOISY_SOFT = (SOFT + np.random.default_rng(0).normal(0, 0.03, SOFT.shape)).clip(0, 1)
SOFT_MASKS = {
    "probabilities": SOFT,
    "bytes": (255 * SOFT).astype("u1"),
    "percentages": np.rint(100 * ndimage.gaussian_filter(MASK.astype(float), 0.6)).astype("u1"),
    "noisy bytes": (255 * NOISY_SOFT).astype("u1"),
    "smoothed labels": 0.1 + 0.8 * SOFT,
    "NaN background": np.where(SOFT > 0, SOFT, np.nan),
    "linear": 17 * SOFT,
    "linear and rounded": np.rint(17 * SOFT).astype("i2"),
    "cubic": 17 * interpolate_voxels(MASK, order=3),
    "faces at the threshold": interpolate_voxels(MASK, (0, 0, 0.5)),
    "bytes at the threshold": (255 * interpolate_voxels(MASK, (0, 0, 0.5))).astype("u1"),
}


@pytest.mark.parametrize(
    "voxels",
    [MASK, 255 * LABEL.voxels, 1e-6 + 16.9999 * MASK, TWO_LABELS, MASK * (1 + (Y + 30) // 3)],
)
def test_label_map_is_unchanged_and_has_no_note(voxels):
    mask = extract_mask(voxels)
    np.testing.assert_array_equal(sample_on_label_grid(mask), MASK)
    assert not mask.note


@pytest.mark.parametrize("kind", SOFT_MASKS)
def test_soft_mask_is_thresholded(kind):
    mask = extract_mask(SOFT_MASKS[kind])
    assert mask.voxels.sum() == pytest.approx(VOXEL_COUNT, rel=0.03)
    assert "thresholded at" in mask.note


@pytest.mark.parametrize(
    ("kind", "value", "text"), [("probabilities", 1, "0.5"), ("bytes", 255, "127.5")]
)
def test_soft_mask_is_selected_by_its_foreground_value(kind, value, text):
    mask = extract_mask(SOFT_MASKS[kind], [value])
    np.testing.assert_array_equal(mask.voxels, extract_mask(SOFT_MASKS[kind]).voxels)
    assert f"thresholded at {text}," in mask.note


@pytest.mark.parametrize(
    ("voxels", "values", "message"),
    [
        (interpolate_voxels(TWO_LABELS), None, "interpolated label map"),
        (interpolate_voxels(TWO_LABELS), [1], "interpolated label map"),
        (interpolate_voxels(TWO_LABELS, order=3), None, "interpolated label map"),
        (
            np.rint(interpolate_voxels(MASK * np.where(Y > 0, 53, 4))),
            None,
            "interpolated label map",
        ),
        (SOFT_MASKS["linear and rounded"], [17], "is interpolated"),
        (SOFT_MASKS["bytes"], [1], "has no label 1"),
        (0.3 * SOFT, None, "maximum is 0.3"),
        (1 - SOFT, None, "continuous values"),
        (20 * SOFT - 10, None, "continuous values from -10 to 10"),
        (1 + LABEL.voxels, None, "background of bean is 1, .* from 2"),
        (1 + LABEL.voxels, [1], "background of bean is 1"),
        (1 - LABEL.voxels, None, "background of bean is 1, .* from 0"),
        (np.where(MASK, 1, -1024), None, "background of bean is -1024"),
        (np.pad(1 + LABEL.voxels, 4), None, "background of bean is 1"),
        (TWO_LABELS, [1, 7], "no label 7: choose from 1, 2"),
    ],
)
@pytest.mark.parametrize("extract", [extract_label_mask, extract_structure_mask])
def test_ambiguous_label_map_is_rejected(extract, voxels, values, message):
    with pytest.raises(InputError, match=message):
        extract(replace(LABEL, voxels=voxels), values)


def test_scan_is_rejected_at_any_scale_and_without_its_background():
    image = make_paired_phantom(0)[0]
    stripped = image.voxels * (
        np.linalg.norm(image.compute_voxel_centres() / (48, 28, 20), axis=-1) < 1
    )
    for voxels in (image.voxels, stripped, stripped / stripped.max(), stripped.astype("i2")):
        with pytest.raises(InputError, match="is a scan"):
            extract_label_mask(replace(image, voxels=voxels))
    with pytest.raises(InputError, match="is a scan"):
        extract_label_mask(replace(image, voxels=stripped.astype("i2")), [60])


def test_structure_is_selected_from_nonzero_background():
    assert extract_mask(1 + LABEL.voxels, [2]).voxels.sum() == VOXEL_COUNT
    assert extract_mask(1 - LABEL.voxels, [0]).voxels.sum() == VOXEL_COUNT


def test_box_is_not_mistaken_for_background():
    box = np.ones((4, 5, 6), bool)
    assert extract_mask(box).voxels.sum() == 120  # as Slicer crops a segment
    assert extract_mask(np.pad(box, 1).astype("u1")).voxels.sum() == 120


def test_small_island_is_dropped_and_large_one_is_rejected():
    voxels = LABEL.voxels.copy()
    voxels[:3, :3, :3] = 1
    mask = extract_mask(voxels)
    assert mask.voxels.sum() == VOXEL_COUNT
    assert "Dropped islands of 27 mm3" in mask.note
    voxels[:6, :6, :6] = 1
    with pytest.raises(InputError, match="2 separate pieces, with 216 mm3"):
        extract_mask(voxels)
    assert extract_label_mask(replace(LABEL, voxels=voxels)).voxels.sum() == VOXEL_COUNT + 216


def test_many_small_islands_count_together():
    voxels = LABEL.voxels.copy()
    voxels[::5, ::5, :2] = 1
    with pytest.raises(InputError, match="separate pieces"):
        extract_mask(voxels)


def test_small_cavity_is_filled_and_large_one_is_rejected():
    depth = ndimage.distance_transform_edt(MASK)
    mask = extract_mask(MASK & (depth < depth.max()))
    assert mask.voxels.sum() == VOXEL_COUNT
    assert "Filled cavities" in mask.note
    with pytest.raises(InputError, match="is hollow"):
        extract_mask(MASK & (depth < 2.5))


@pytest.mark.parametrize(("axis", "step"), [(0, 2), (1, 2), (2, 2), (1, 3), (1, 5)])
def test_sparse_tracing_is_interpolated(axis, step):
    mask = extract_mask(select_every_nth_slice(MASK, axis, step))
    assert mask.voxels.sum() == pytest.approx(VOXEL_COUNT, rel=0.03)
    assert compute_dice(sample_on_label_grid(mask), MASK) > 0.9
    assert "not traced" in mask.note


def test_interpolation_is_independent_of_storage_order():
    traced = replace(LABEL, voxels=select_every_nth_slice(MASK, 1, 2))
    reoriented = reorient_volume(traced, (1, 2, 0), (True, False, True))
    np.testing.assert_array_equal(*(extract_label_mask(v).voxels for v in (traced, reoriented)))


def test_one_skipped_slice_is_interpolated():
    mask = extract_mask(MASK & (Y != 0.5))
    assert compute_dice(sample_on_label_grid(mask), MASK) > 0.995
    assert "Interpolated 1 of its slices" in mask.note


def test_tracing_whose_ends_are_unknown_is_rejected():
    cylinder = (np.hypot(X, Y) < 8) & (np.abs(Z) < 8)
    with pytest.raises(InputError, match="one slice in 4"):
        extract_mask(select_every_nth_slice(cylinder, 2, 4))


def test_stacked_structures_are_not_joined():
    discs = (np.hypot(X, Y) < 8) & (np.abs(Z) < 17) & (Z % 10 < 7)
    assert extract_label_mask(replace(LABEL, voxels=discs)).voxels.sum() == discs.sum()
