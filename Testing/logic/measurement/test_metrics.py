from dataclasses import replace

import numpy as np
import pytest

import waveletshape
from phantoms import make_empty_volume


def make_ball_label(radius_mm, spacing=(1, 1, 1)):
    grid = make_empty_volume((40, 40, 40), spacing)
    inside = np.linalg.norm(grid.compute_voxel_centres() - (0.2, 0.3, 0.1), axis=-1) < radius_mm
    return replace(grid, voxels=inside.astype(np.uint8))


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.7, 0.7, 0.7)])
def test_metrics_of_concentric_balls_match_analytic_values(spacing):
    metrics = waveletshape.evaluate(make_ball_label(12, spacing), make_ball_label(10))
    assert metrics.dice == pytest.approx(2 * 10**3 / (10**3 + 12**3), abs=0.01)
    assert metrics.mean_distance == pytest.approx(2, abs=0.1)
    assert metrics.distance_95 == pytest.approx(2.15, abs=0.2)
    assert metrics.volume_error == pytest.approx(1.2**3 - 1, abs=0.03)
