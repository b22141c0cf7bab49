import numpy as np
import pytest

import warplets
from outlines import GRAY_MATTER, LEFT_WHITE_MATTER, add_bump, as_points, reverse_and_transform
from warplets import InputError


@pytest.mark.parametrize("centre_index", [90, 400, 850])
def test_maximum_distance_is_at_a_synthetic_bump(centre_index):
    samples = warplets.contours(LEFT_WHITE_MATTER)[0].sample_uniformly(1024)
    references = [GRAY_MATTER, reverse_and_transform(LEFT_WHITE_MATTER)]
    distance_map = warplets.compare(add_bump(samples, centre_index), references)
    assert np.linalg.norm(distance_map.peak[:2] - as_points(samples)[centre_index]) < 13
    assert np.median(distance_map.values) < distance_map.values.max() / 3


def test_distance_to_a_transformed_copy_is_zero():
    distance_map = warplets.compare(LEFT_WHITE_MATTER, reverse_and_transform(LEFT_WHITE_MATTER))
    assert distance_map.values.max() < 1e-3


def test_contour_is_not_accepted_as_its_only_reference():
    with pytest.raises(InputError, match="give a reference"):
        warplets.compare(LEFT_WHITE_MATTER, [LEFT_WHITE_MATTER])
