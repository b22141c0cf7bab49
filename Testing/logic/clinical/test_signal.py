from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import waveletshape
from patients import make_visit
from waveletshape import InputError
from waveletshape.clinical.scan_type import ScanType


def test_the_contrast_is_measured_whatever_the_intensity_scale(head_visit, other_contrasts):
    images = other_contrasts | {"T1": head_visit.result.image}
    t1 = images["T1"]
    # Vessels run through the fluid.
    is_vessel = (t1.voxels < 45) & (np.indices(t1.voxels.shape)[1] % 20 < 2)
    images["enhanced T1"] = replace(t1, voxels=np.where(is_vessel, 200, t1.voxels))
    for contrast, image in images.items():
        image = replace(image, voxels=image.voxels * np.float32(0.01) - 3)
        assert ScanType.from_image(image, head_visit.head).contrast == contrast
    assert ScanType.from_image(t1, None).contrast == "unknown"


def test_a_bright_side_is_measured_despite_motion_thick_slices_and_bias(
    head_visit, other_contrasts
):
    flair, motion = other_contrasts["FLAIR"], np.eye(4)
    motion[:3, :3], motion[:3, 3] = Rotation.from_rotvec([0.2, -0.1, 0.1]).as_matrix(), (30, -9, 50)
    labels = head_visit.result.labels.voxels
    expected = [np.median(flair.voxels[labels == value]) for value in (1, 2)]
    gain = 300 * np.exp(np.linspace(-0.3, 0.3, len(labels)))[:, None, None]
    flair = replace(flair, voxels=flair.voxels * gain * np.where(labels == 1, 1.15, 1))
    flair = flair.resample_to_spacing(np.array([1, 1, 3]), np.array([0, 0, 0.9]))
    signal = waveletshape.measure_signal(head_visit, replace(flair, affine=motion @ flair.affine))
    points = np.c_[head_visit.result["left"].shape.vertices[::500], np.ones(13)]
    assert np.abs(points @ (signal.transform @ motion).T - points).max() < 0.5
    assert signal.left_right_ratios["hippocampus"] == pytest.approx(
        1.15 * np.divide(*expected), abs=0.03
    )
    assert signal["right"] == pytest.approx(expected[1], rel=0.06)


def test_a_scan_without_a_head_has_a_ratio_and_another_person_is_refused():
    visit, other = make_visit(), make_visit(seed=1).result.image
    signal = waveletshape.measure_signal(visit, replace(other, voxels=400 - other.voxels))
    assert not signal.normalized
    assert signal.left_right_ratios["bean"] == pytest.approx(1, abs=0.01)
    with pytest.raises(InputError, match="different people"):
        waveletshape.measure_signal(visit, make_visit(person=1).result.image)
    far_away = replace(other, affine=other.affine + np.eye(4, k=3) * 500)
    with pytest.raises(InputError, match="different people"):
        waveletshape.measure_signal(visit, far_away)
