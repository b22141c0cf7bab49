from dataclasses import replace

import numpy as np
import pytest

import warplets
from phantoms import make_random_shape
from warplets import InputError
from waveletshape.shape.grid import Grid
from waveletshape.shape.wavelets import WaveletBasis

BASIS = WaveletBasis(Grid(32, 32))


def test_error_decreases_with_term_count_and_mode_count():
    shape = make_random_shape(basis=BASIS)
    analyses = [warplets.analyze_surface(shape, terms=terms) for terms in (2, 3, 7)]
    assert analyses[0].rms_mm > analyses[1].rms_mm > 5 * analyses[2].rms_mm
    # Away from the poles, seven terms interpolate a patch's seven samples of non-zero weight.
    assert analyses[2].errors[8 * 32 : 24 * 32].max() < 1e-8
    errors = analyses[1].rms_by_mode_count
    assert errors[0] > errors[3] > errors[10] > errors[-1]
    assert analyses[1].reconstruction.volume == pytest.approx(shape.volume, rel=0.02)


def test_modes_are_invariant_to_pose_scale_and_reflection():
    shape = make_random_shape(basis=BASIS)
    transformed_shape = shape.moved((9, 9, 9), (1, 2, 3)).scaled(2).mirror()
    expected = warplets.analyze_surface(shape, modes=3)
    actual = warplets.analyze_surface(transformed_shape, modes=3)
    np.testing.assert_allclose(
        actual.components.variances, expected.components.variances, atol=1e-9
    )
    np.testing.assert_allclose(actual.errors, 2 * expected.errors, atol=1e-6)


def test_maximum_error_is_at_a_local_displacement():
    shape = make_random_shape(basis=BASIS, amplitude=1e-3)
    displacements = np.zeros((3, 32, 32))
    displacements[:, 15:17, 9:11] = 1
    shape = replace(shape, coefficients=shape.coefficients + BASIS.analyze_values(displacements))
    row, column = divmod(warplets.analyze_surface(shape).errors.argmax(), 32)
    assert row in (15, 16)
    assert column in (9, 10)


def test_patch_as_large_as_the_grid_raises_an_error():
    with pytest.raises(InputError, match="patch below 16"):
        warplets.analyze_surface(make_random_shape(), patch=16)
