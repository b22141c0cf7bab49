import numpy as np
import pytest
from scipy.spatial import KDTree

from waveletshape import InputError
from waveletshape.core.arrays import find_nearest_indices, validate_points


@pytest.mark.parametrize("point_count", [0, 1, 1024])
@pytest.mark.parametrize("offset", [0, 1e5])
def test_nearest_indices_match_scipy_at_any_distance_from_the_origin(point_count, offset):
    rng = np.random.default_rng(0)
    points, candidates = rng.normal(offset, 10, (point_count, 3)), rng.normal(offset, 10, (1538, 3))
    expected = KDTree(candidates).query(points)[1]
    np.testing.assert_array_equal(find_nearest_indices(points, candidates), expected)


def test_too_many_points_are_rejected_with_both_counts():
    with pytest.raises(InputError, match="cloud has 5 points, over 4"):
        validate_points(np.zeros((5, 3)), "cloud", 4)
