from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import waveletshape
from phantoms import compute_dice
from waveletshape.segmentation.predicted_error import (
    QualityMetrics,
    predict_dice,
    predict_error_ratio,
)
from waveletshape.segmentation.quality import decide_verdict


@pytest.mark.parametrize(("thickness_mm", "is_flagged"), [(3, False), (6, True)])
def test_slices_far_thicker_than_in_training_are_flagged(sample_result, thickness_mm, is_flagged):
    spacing = np.array([1, 1, thickness_mm])
    image = sample_result.image.resample_to_spacing(spacing, spacing / 4)
    (finding,) = waveletshape.segment(image, side="left")
    assert (finding.verdict == "review") == ("6 mm slices" in finding.reason) == is_flagged


@pytest.mark.parametrize(
    "change",
    [
        {"template_correlation": 0.4},
        {"intensity_offset": -0.5},
        {"intensity_offset": 1.2},
        {"residual_ratio": 2},
        {"slice_thickness_mm": 5},
        {"band_fraction": 0.5},
    ],
)
def test_worse_metrics_predict_a_lower_dice_and_no_narrower_band(change):
    predictor = replace(waveletshape.load_model().get_structure().cascade, error_weights=None)
    typical = QualityMetrics(predictor.typical_correlation, 0, 1, 1, 0, 1, band_fraction=0.25)
    worse = replace(typical, **change)
    assert 0 < predict_dice(worse, predictor) < predict_dice(typical, predictor) < 1
    assert predict_error_ratio(worse, predictor) >= predict_error_ratio(typical, predictor) == 1
    assert predict_dice(replace(typical, volume_ratio=0.4), predictor) == predict_dice(
        typical, predictor
    )


def test_double_image_is_named(sample_result):
    head = sample_result.image
    voxels = (head.voxels.astype(np.float32) + np.roll(head.voxels, 4, axis=1)) / 2
    (finding,) = waveletshape.segment(replace(head, voxels=voxels), side="left")
    assert finding.verdict == "review"
    assert "double image 4 mm apart" in finding.reason


def test_blank_slice_is_named_only_for_the_structure_that_it_crosses(sample_result):
    voxels = sample_result.image.voxels.copy()
    voxels[int(np.argwhere(sample_result.labels.voxels == 1)[:, 0].mean())] = 0
    left, right = waveletshape.segment(replace(sample_result.image, voxels=voxels))
    assert (left.verdict, right.verdict) == ("review", "pass")
    assert "blank" in left.reason


def test_volume_interval_that_is_too_wide_to_use_does_not_pass(sample_result):
    posterior = sample_result["left"].posterior
    wide = replace(posterior, deviation=4 * posterior.deviation)
    verdicts = [
        decide_verdict(sample_result.image, item, 0.9, 0.76, 0) for item in (posterior, wide)
    ]
    assert [status for status, _ in verdicts] == ["pass", "review"]
    assert "too uncertain" in verdicts[1][1]


def test_coarse_scan_has_a_wider_volume_interval(sample_result):
    coarse = sample_result.image.resample_to_spacing(2.0, 0.6)
    (finding,) = waveletshape.segment(coarse, side="left")
    assert finding.posterior.volume_std_mm3 > sample_result["left"].posterior.volume_std_mm3


def test_cavity_replacing_the_structure_does_not_pass(sample_result):
    cavity = ndimage.binary_dilation(sample_result.labels.voxels == 1, iterations=2)
    head = replace(sample_result.image, voxels=np.where(cavity, 25, sample_result.image.voxels))
    assert [finding.verdict == "pass" for finding in waveletshape.segment(head)] == [False, True]


@pytest.mark.parametrize("seed_point", [None, (-27, -20, -15)])
def test_other_contrast_fails_with_a_reason_that_names_the_brain_model(sample_result, seed_point):
    head = sample_result.image
    synthetic_flair = np.interp(head.voxels, (0, 8, 35, 80, 115), (0, 0.1, 0.3, 1, 0.7))
    result = waveletshape.segment(replace(head, voxels=synthetic_flair), at=seed_point)
    assert not result.shapes
    assert all("Use a T1 scan, or the brain model" in finding.reason for finding in result)


def test_head_tilted_by_60_degrees_gives_the_same_voxels(sample_result):
    head, rotation = sample_result.image, np.eye(4)
    rotation[:3, :3] = Rotation.from_euler("x", 60, degrees=True).as_matrix()
    result = waveletshape.segment(replace(head, affine=rotation @ head.affine))
    assert compute_dice(result.labels.voxels > 0, sample_result.labels.voxels > 0) > 0.95


def test_reversed_header_and_missing_temporal_lobes_give_no_volume(sample_result):
    head = sample_result.image
    upper = head.crop_to_box((slice(0, None), slice(0, None), slice(80, None)))
    reversed_head = replace(head, voxels=head.voxels[:, ::-1])
    for image, cause in ((reversed_head, "orientation"), (upper, "outside the field of view")):
        result = waveletshape.segment(image)
        assert not result.shapes
        assert [cause in finding.reason for finding in result] == [True, True]


def test_atrophy_is_measured_and_passes(sample_result):
    head, mask = sample_result.image, sample_result.labels.voxels == 1
    removed = mask & ~np.roll(mask, -3, axis=2)  # the top three voxels of every column
    fluid = ndimage.gaussian_filter(removed.astype(float), 0.5)
    result = waveletshape.segment(replace(head, voxels=(1 - fluid) * head.voxels + 30 * fluid))
    loss_mm3 = sample_result["left"].volume_mm3 - result["left"].volume_mm3
    assert loss_mm3 == pytest.approx(removed.sum(), rel=0.25)
    assert result["left"].verdict == "pass"
