from dataclasses import replace

import numpy as np
import pytest

import waveletshape
from phantoms import make_empty_volume
from waveletshape.data_terms.voxel_logits import VoxelLogitTerm
from waveletshape.fitting.solver import FreeParameters, SolverStage, solve_map
from waveletshape.geometry.rasterization import compute_winding_numbers
from waveletshape.priors.prior import Prior


def fit_to_logits(initial_shape, logits):
    schedule = [SolverStage(9, 6, 0.03, FreeParameters.NOTHING)]
    return solve_map(initial_shape, [VoxelLogitTerm(logits)], Prior.around(initial_shape), schedule)


def test_surface_follows_logits_without_inverting():
    grid = make_empty_volume((40, 40, 40))
    points = grid.compute_voxel_centres()
    ball = (np.linalg.norm(points - (0.2, 0.3, 0.1), axis=-1) < 8).astype(np.uint8)
    sphere = waveletshape.fit(replace(grid, voxels=ball), grid=(32, 32))
    sphere_logits = replace(grid, voxels=3 * (10 - np.linalg.norm(points, axis=-1)))
    assert fit_to_logits(sphere, sphere_logits).radius == pytest.approx(10, abs=0.15)
    sheet = waveletshape.explore(sphere, levels=0, axes=(2, 15, 15))
    collapsed = fit_to_logits(sheet, replace(grid, voxels=np.full(ball.shape, -5.0)))
    inverted = compute_winding_numbers(collapsed.mesh, grid) < 0
    assert inverted.sum() < sheet.volume / 4  # three times as much without the inversion check
