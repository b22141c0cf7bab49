import pytest

import waveletshape
from phantoms import make_paired_phantom, make_phantom_label
from waveletshape import InputError


def test_label_outside_its_image_is_rejected():
    image, _ = make_paired_phantom(0)
    label = make_phantom_label(0)
    label.affine[:3, 3] += 500
    with pytest.raises(InputError, match="bean does not overlap its image"):
        waveletshape.train([(image, label)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": 1, "mirror_label": 2}, "needs a side"),
        ({"label": [1, 2], "side": "left", "mirror_label": 2}, "overlap"),
        ({"label": 1, "side": "both"}, "specify left or right"),
        ({"label": [1, 7]}, "No label map has the value 7"),
        ({"label": 1.5}, "whole number"),
        ({"label": 1, "effort": 0}, "effort"),
    ],
)
def test_invalid_options_are_rejected(held_out_scan, options, message):
    with pytest.raises(InputError, match=message):
        waveletshape.train([held_out_scan], **options)


def test_too_many_cases_are_rejected_before_any_is_read():
    with pytest.raises(InputError, match="over 5,000 cases"):
        waveletshape.train([("missing.nii", "missing.nii")] * 5001)


def test_empty_case_list_is_rejected():
    with pytest.raises(InputError, match="no cases"):
        waveletshape.train([])
