from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from waveletshape.image.artifacts import measure_ghost, measure_slice_dropout
from waveletshape.image.volume import Volume


@pytest.fixture
def texture():
    noise = np.random.default_rng(0).normal(size=(48, 48, 48))
    return Volume(100 + 100 * ndimage.gaussian_filter(noise, 0.7), np.eye(4))


@pytest.mark.parametrize("shift", [(0, 4, 0), (5, 0, -5), (2.5, -3.5, 1)])
def test_ghost_is_found_at_its_displacement(texture, shift):
    copy = ndimage.shift(texture.voxels, shift, order=1, mode="grid-wrap")
    evidence, shift_mm = measure_ghost(replace(texture, voxels=texture.voxels + 0.8 * copy))
    assert evidence > 3 * measure_ghost(texture)[0]
    assert shift_mm == pytest.approx(np.linalg.norm(shift), abs=1)


def test_constant_or_thin_region_has_no_artefact(texture):
    constant = replace(texture, voxels=np.ones((20, 20, 20)))
    assert measure_ghost(constant)[0] == pytest.approx(0, abs=1e-4)
    assert measure_slice_dropout(constant, np.array([[0, 0, 0], [19, 19, 19]])) == 0
    assert measure_ghost(replace(texture, voxels=texture.voxels[:, :, :2])) == (0, 0)


@pytest.mark.parametrize(
    ("blank", "expected"),
    [(slice(20, 21), 1), (slice(20, 23), 1), (slice(40, 41), 0), (slice(20, 48), 0)],
)
def test_only_a_gap_within_the_box_is_a_dropout(texture, blank, expected):
    texture.voxels[:, blank] = 0
    box = np.array([[10, 10, 10], [30, 30, 30]])
    assert measure_slice_dropout(texture, box) == pytest.approx(expected, abs=0.1)
