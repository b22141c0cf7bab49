import numpy as np
import pytest

from populations import make_subject_shape
from waveletshape.statistics.modes import ShapeModes
from waveletshape.statistics.population import Population


def test_modes_reconstruct_cases_and_levels_partition_variance():
    population = Population.from_shapes({seed: make_subject_shape(seed) for seed in range(8)})
    modes = ShapeModes.from_population(population)
    reconstruction = modes.create_mesh(modes.scores[3])
    np.testing.assert_allclose(reconstruction.vertices, population.points[3], atol=1e-6)
    np.testing.assert_allclose(np.cov(modes.scores.T), np.eye(7), atol=1e-6)
    level_variances = [
        ShapeModes.from_population(population, level + 1).total_variance
        for level in range(population.basis.levels)
    ]
    assert sum(level_variances) == pytest.approx(modes.total_variance, rel=0.15)


@pytest.mark.parametrize("case_count", [1, 3])
def test_identical_cases_have_no_modes(case_count):
    population = Population.from_shapes(dict.fromkeys(range(case_count), make_subject_shape(0)))
    modes = ShapeModes.from_population(population)
    assert modes.scores.shape == (case_count, 0)
    np.testing.assert_array_equal(modes.create_mesh([2]).vertices, population.mean.vertices)
