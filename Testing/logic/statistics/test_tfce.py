import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from phantoms import make_random_shape
from waveletshape.statistics.tfce import THRESHOLD_STEP, Neighborhood

NEIGHBORHOODS = [
    Neighborhood.from_mesh(make_random_shape(0).mesh),
    Neighborhood.from_path(20, closed=True),
    Neighborhood.from_path(30, closed=False),
]


def compute_tfce_by_definition(neighborhood, t):
    scores, edges = np.zeros(len(t)), neighborhood.edges
    for height in THRESHOLD_STEP * np.arange(1, np.abs(t).max() / THRESHOLD_STEP):
        signs = np.sign(t) * (np.abs(t) >= height)
        links = edges[signs[edges].prod(axis=1) > 0]
        graph = sparse.coo_array((np.ones(len(links)), links.T), (len(t), len(t)))
        labels = connected_components(graph, directed=False)[1]
        extents = np.bincount(labels, neighborhood.extents)[labels]
        scores += np.abs(signs) * extents * height**2 * THRESHOLD_STEP
    return scores


@given(st.sampled_from(NEIGHBORHOODS), st.integers(0, 1000), st.sampled_from([0, 1, 3]))
def test_scores_and_maxima_equal_the_definition(neighborhood, seed, decimal_count):
    """Rounding gives plateaus; the offset keeps them off the thresholds."""
    noise = np.random.default_rng(seed).normal(size=(len(neighborhood.extents), 2))
    t = (noise.round(decimal_count) + 0.0305).astype(np.float32)
    expected = [compute_tfce_by_definition(neighborhood, column) for column in t.T]
    np.testing.assert_allclose(neighborhood.compute_scores(t[:, 0]), expected[0])
    np.testing.assert_allclose(neighborhood.compute_maxima(t), np.max(expected, axis=1))


@pytest.mark.parametrize("height", [0, -5])
def test_constant_map_has_the_integral_of_the_squared_height(height):
    scores = NEIGHBORHOODS[0].compute_scores(np.full(258, height))
    np.testing.assert_allclose(scores, abs(height) ** 3 / 3, rtol=0.04)
