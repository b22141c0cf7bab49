from dataclasses import replace

import numpy as np
import pytest

from phantoms import SMALL_BASIS, make_random_shape
from waveletshape import InputError
from waveletshape.priors.prior import Prior
from waveletshape.priors.shape_model import StatisticalShapeModel
from waveletshape.shape.grid import Grid
from waveletshape.shape.wavelets import WaveletBasis


@pytest.fixture(scope="module")
def shapes():
    prior = Prior.around(make_random_shape(), amplitude=0.05)
    narrow_prior = replace(prior, global_precision=prior.global_precision * 9)
    return [narrow_prior.sample(seed) for seed in range(60)]


def test_incremental_updates_give_the_batch_mean_and_covariance(shapes):
    model = StatisticalShapeModel.from_shapes(shapes[:7])
    parameters = np.array([shape.shape_parameters for shape in shapes[:7]])
    global_values, local_values = np.hsplit(parameters, [len(model.global_scatter)])
    np.testing.assert_allclose(model.mean.shape_parameters, parameters.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(model.global_scatter / 6, np.cov(global_values.T), atol=1e-12)
    np.testing.assert_allclose(model.local_scatter / 7, local_values.var(axis=0), atol=1e-12)


@pytest.mark.parametrize("count", [1, 2, 5, 40])
def test_a_held_out_case_is_plausible_for_any_case_count(shapes, count):
    prior = StatisticalShapeModel.from_shapes(shapes[:count]).prior
    mean_squares = [2 * prior.energy(shape) / len(shape.shape_parameters) for shape in shapes[40:]]
    assert 0.3 < np.median(mean_squares) < 3


def test_the_mean_is_invariant_to_translation_mirroring_and_quaternion_sign(shapes):
    first, second = shapes[:2]
    transformed = replace(second, rotation=-second.rotation).moved((50, 0, 9)).mirror()
    expected = StatisticalShapeModel.from_shapes([first, second]).mean.vertices
    actual = StatisticalShapeModel.from_shapes([first, transformed]).mean.vertices
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("levels", range(SMALL_BASIS.levels + 1))
def test_any_level_can_split_global_from_local(shapes, levels):
    prior = StatisticalShapeModel.from_shapes(shapes[:4], global_levels=levels).prior
    assert len(prior.global_precision) == 7 + 3 * SMALL_BASIS.count_coefficients(levels)
    assert 0 < prior.energy(shapes[5]) < np.inf


def test_samples_follow_the_prior_distribution(shapes):
    prior = StatisticalShapeModel.from_shapes(shapes[:20]).prior
    energies = [prior.energy(prior.sample(seed)) for seed in range(40)]
    assert 2 * np.mean(energies) == pytest.approx(len(prior.mean.shape_parameters), rel=0.03)


def test_a_case_on_another_grid_is_rejected(shapes):
    model = StatisticalShapeModel.from_shapes(shapes[:1])
    with pytest.raises(InputError, match="another grid"):
        model.add(make_random_shape(basis=WaveletBasis(Grid(8, 8))))
