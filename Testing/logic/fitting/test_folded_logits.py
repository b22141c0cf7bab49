from dataclasses import replace

import numpy as np
import pytest

from phantoms import compute_dice, make_empty_volume
from waveletshape.fitting.folded_logits import fit_folded_logits
from waveletshape.geometry.rasterization import rasterize_meshes
from waveletshape.shape.grid import Grid
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.shape.wavelets import WaveletBasis

REFERENCE = Shape.from_superquadric(WaveletBasis(Grid(64, 48)), Superquadric((7, 5, 16)))
GRID = make_empty_volume((30, 30, 50))


@pytest.mark.parametrize("gap_mm", [0, 3])
def test_surface_encloses_a_folded_sheet_even_if_a_gap_divides_it(gap_mm):
    x, y, z = np.moveaxis(GRID.compute_voxel_centres(), -1, 0)
    depths = [2 - abs(y - 3 * np.sin(z / 3)), 7 - abs(x), 17 - abs(z), abs(z - 4) - gap_mm / 2]
    logits = replace(GRID, voxels=np.min(depths, axis=0).astype(np.float32))
    shape = fit_folded_logits(logits, REFERENCE)
    assert shape.is_embedded
    assert (
        compute_dice(rasterize_meshes({1: shape.mesh}, GRID).voxels > 0, logits.voxels > 0) > 0.95
    )


def test_negative_logits_leave_the_reference():
    assert fit_folded_logits(replace(GRID, voxels=GRID.voxels - 1.0), REFERENCE) is REFERENCE
