from dataclasses import replace

import numpy as np
import pytest

from phantoms import make_empty_volume
from waveletshape.image.masks import compute_signed_distance, extract_structure_mask


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 1, 3)])
def test_signed_distance_matches_analytic_sphere(spacing):
    grid = make_empty_volume((40, 40, 40), spacing)
    ball = replace(grid, voxels=np.linalg.norm(grid.compute_voxel_centres(), axis=-1) < 12)
    distance = compute_signed_distance(extract_structure_mask(ball), 1, 4)
    expected = 12 - np.linalg.norm(distance.compute_voxel_centres(), axis=-1)
    errors = (distance.voxels - expected)[np.abs(expected) < 2]
    quantization_std = np.sqrt(np.mean(np.square(spacing)) / 12)
    assert abs(errors.mean()) < 0.15
    assert errors.std() < 1.15 * quantization_std
