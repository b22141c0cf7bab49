from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import waveletshape
from phantoms import compute_dice, make_paired_phantom, reorient_volume
from waveletshape import InputError
from waveletshape.image.volume import Volume
from waveletshape.io.volumes import read_volume, to_sitk


def compute_dice_scores(result, truth):
    return [compute_dice(result.labels.voxels == value, truth.voxels == value) for value in (1, 2)]


def get_verdicts(result):
    return {finding.side: finding.verdict for finding in result}


@pytest.fixture(scope="module")
def reference_result(phantom_model, held_out_scan):
    return waveletshape.segment(held_out_scan[0], phantom_model)


def test_both_sides_are_found_without_a_point(reference_result, held_out_scan):
    assert get_verdicts(reference_result) == {"left": "pass", "right": "pass"}
    assert min(compute_dice_scores(reference_result, held_out_scan[1])) > 0.93
    assert reference_result["left"].volume_mm3 == pytest.approx(
        (reference_result.labels.voxels == 1).sum(), rel=0.03
    )


@pytest.mark.parametrize(("point", "side"), [((-26, 0, 0), "left"), ((24, 14, 1), "right")])
def test_a_point_anywhere_in_a_structure_gives_that_one(phantom_model, held_out_scan, point, side):
    result = waveletshape.segment(held_out_scan[0], phantom_model, at=point)
    assert get_verdicts(result) == {side: "pass"}
    assert max(compute_dice_scores(result, held_out_scan[1])) > 0.93


def test_a_point_and_both_sides_finds_the_other_too(phantom_model, held_out_scan):
    result = waveletshape.segment(held_out_scan[0], phantom_model, at=(26, 0, 0), side="both")
    assert min(compute_dice_scores(result, held_out_scan[1])) > 0.93


@pytest.mark.parametrize(("order", "flips"), [((2, 0, 1), (1, 0, 0)), ((1, 0, 2), (1, 1, 1))])
def test_storage_order_changes_no_voxel(
    phantom_model, held_out_scan, reference_result, order, flips
):
    result = waveletshape.segment(reorient_volume(held_out_scan[0], order, flips), phantom_model)
    expected = reorient_volume(reference_result.labels, order, flips)
    np.testing.assert_array_equal(result.labels.voxels, expected.voxels)


def test_an_oblique_header_far_from_the_origin_gives_the_same_sides(
    phantom_model, held_out_scan, reference_result
):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", [12, -7, 8], degrees=True).as_matrix()
    pose[:3, 3] = 400, -90, 30
    result = waveletshape.segment(
        (held_out_scan[0].voxels, pose @ held_out_scan[0].affine), phantom_model
    )
    assert min(compute_dice_scores(result, reference_result.labels)) > 0.96


@pytest.mark.parametrize(
    ("size", "spacing"), [((148, 92, 62), (0.7,) * 3), ((104, 32, 44), (1, 2, 1))]
)
def test_other_spacings_work(phantom_model, size, spacing):
    image, truth = make_paired_phantom(100, size, spacing)
    assert min(compute_dice_scores(waveletshape.segment(image, phantom_model), truth)) > 0.9


def test_intensity_scale_and_a_few_outlier_voxels_do_not_matter(
    phantom_model, held_out_scan, reference_result
):
    voxels = held_out_scan[0].voxels * 1e4 - 3e5
    voxels[2, 3, 4], voxels[50, 30, 20], voxels[90, 5, 40] = np.nan, 1e9, np.inf
    result = waveletshape.segment(replace(held_out_scan[0], voxels=voxels), phantom_model)
    assert min(compute_dice_scores(result, reference_result.labels)) > 0.98


def test_a_simpleitk_image_gives_the_same_result(phantom_model, held_out_scan, reference_result):
    result = waveletshape.segment(to_sitk(held_out_scan[0]), phantom_model)
    np.testing.assert_array_equal(
        result["left"].shape.vertices, reference_result["left"].shape.vertices
    )


def test_half_a_scan_gives_only_its_own_side(phantom_model, held_out_scan):
    half = held_out_scan[0].crop_to_box((slice(52, 104), slice(0, 64), slice(0, 44)))
    result = waveletshape.segment(half, phantom_model)
    assert get_verdicts(result) == {"left": "failed", "right": "pass"}
    assert result["left"].shape is None
    assert not (result.labels.voxels == 1).any()


def test_a_structure_that_is_cut_off_does_not_pass(phantom_model, held_out_scan):
    cut = held_out_scan[0].crop_to_box((slice(0, 104), slice(0, 38), slice(0, 44)))
    assert "pass" not in get_verdicts(waveletshape.segment(cut, phantom_model)).values()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"at": (900, 0, 0)}, "lies outside"),
        ({"at": (1, 2)}, "R, A and S"),
        ({"side": "top"}, "no side 'top'"),
    ],
)
def test_bad_options_are_named(phantom_model, held_out_scan, options, cause):
    with pytest.raises(InputError, match=cause):
        waveletshape.segment(held_out_scan[0], phantom_model, **options)


def test_the_shipped_model_finds_the_samples_hippocampi(sample_result):
    assert get_verdicts(sample_result) == {"left": "pass", "right": "pass"}
    # The sample is in MNI space, where the hippocampi lie near (-/+26, -21, -13).
    for finding, sign in zip(sample_result, (-1, 1), strict=True):
        centre = finding.shape.centroid
        assert np.linalg.norm(centre - (26 * sign, -21, -13)) < 6
        assert 2500 < finding.volume_mm3 < 5000


@pytest.mark.parametrize("at", [(4.29, -23.37, -20.82), (-58.9, -23.1, -12.5), (8, -20, -15)])
def test_a_misplaced_point_never_gives_a_wrong_pass(sample_result, at):
    for finding in waveletshape.segment(sample_result.image, at=at, side="both"):
        if finding.verdict == "pass":
            expected = sample_result[finding.side].volume_mm3
            assert finding.volume_mm3 == pytest.approx(expected, rel=0.1)


def test_a_mirrored_head_swaps_the_sides(sample_result):
    head = read_volume(waveletshape.sample_head())
    result = waveletshape.segment(replace(head, voxels=head.voxels[::-1]))
    assert compute_dice(result.labels.voxels[::-1] == 2, sample_result.labels.voxels == 1) > 0.96


@pytest.mark.parametrize("content", ["noise", "blank", "tiny", "top of head", "inverted contrast"])
def test_a_volume_without_the_structure_never_passes(content):
    head, rng = sitk.ReadImage(waveletshape.sample_head()), np.random.default_rng(0)
    image = {
        "noise": lambda: Volume(rng.random((90, 90, 90)), np.eye(4)),
        "blank": lambda: Volume(np.zeros((90, 90, 90)), np.eye(4)),
        "tiny": lambda: Volume(rng.random((3, 2, 4)), np.eye(4)),
        "top of head": lambda: head[:, :, 100:],
        "inverted contrast": lambda: sitk.InvertIntensity(head),
    }[content]()
    assert all(
        finding.verdict != "pass" and finding.reason for finding in waveletshape.segment(image)
    )
