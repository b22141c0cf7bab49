"""Training labels on another grid than their image, or on the wrong side."""

from dataclasses import replace

import numpy as np
import pytest

import waveletshape
from phantoms import make_paired_phantom, reorient_volume
from waveletshape import InputError
from waveletshape.training.cases import extract_training_cases


def test_float_labels_on_another_grid_give_same_case():
    image, labels = make_paired_phantom(0)
    fine_labels = make_paired_phantom(0, (208, 128, 88), (0.5,) * 3)[1]
    fine_labels = replace(fine_labels, voxels=fine_labels.voxels * 0.99999)
    fine_labels = reorient_volume(fine_labels, (2, 0, 1), (1, 0, 1))
    (expected,) = extract_training_cases(image, labels, [2], None, None)
    (actual,) = extract_training_cases(image, fine_labels, [2], None, None)
    assert waveletshape.evaluate(actual.mask, expected.mask).dice > 0.93


def test_wrong_side_is_detected_from_midline_for_any_origin(sample_result):
    translation = np.eye(4)
    translation[0, 3] = 300
    image, labels = (
        replace(volume, affine=translation @ volume.affine)
        for volume in (sample_result.image, sample_result.labels)
    )
    assert len(extract_training_cases(image, labels, [1], "left", [2])) == 2
    with pytest.raises(InputError, match=r"declared left, but lies 2\d mm to the other side"):
        extract_training_cases(image, labels, [2], "left", None)


def test_wrong_side_is_detected_from_shape_in_cropped_image():
    box = slice(0, 52), slice(0, 64), slice(0, 44)
    cases = [[volume.crop_to_box(box) for volume in make_paired_phantom(seed)] for seed in range(5)]
    cases[3] = [replace(volume, voxels=volume.voxels[::-1]) for volume in cases[3]]
    with pytest.raises(InputError, match="case 4 is declared left, but is shaped like the mirror"):
        waveletshape.train(cases, label=1, side="left", grid=(16, 16))
