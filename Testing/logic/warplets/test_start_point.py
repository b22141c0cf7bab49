import numpy as np
import pytest

import warplets
from outlines import GRAY_MATTER
from warplets.contour import Contour

# Mirror symmetry makes two vertices equally far from the centroid.
NOTCHED_RECTANGLE = np.array([[0, 0], [90, 0], [90, 40], [55, 40], [45, 9], [35, 40], [0, 40.0]])


@pytest.mark.parametrize("points", [GRAY_MATTER, NOTCHED_RECTANGLE])
def test_closed_contour_has_one_result_for_every_start_and_direction(points):
    def compute_results(points):
        contour = Contour.from_points(points, closed=True)
        analysis = warplets.analyze(contour, modes=2)
        pyramid_errors = [level.rms_mm for level in warplets.pyramid(contour)]
        return [*analysis.spectrum, analysis.rms_mm, *analysis.points.ravel(), *pyramid_errors]

    expected = compute_results(points)
    for index, start in enumerate(range(1, len(points), len(points) // 6)):
        actual = compute_results(np.roll(points, start, axis=0)[:: (-1) ** index])
        np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("term_count", [-1, 0, 1, 17])
def test_invalid_term_count_is_refused(term_count):
    with pytest.raises(warplets.InputError, match="choose 2 to 16"):
        warplets.analyze(GRAY_MATTER, terms=term_count)
