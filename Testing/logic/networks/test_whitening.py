import numpy as np
import pytest

from waveletshape.networks.perceptron import MultilayerPerceptron
from waveletshape.networks.whitening import Whitening


def test_whitening_decorrelates_features_and_preserves_network_output():
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(500, 4)) @ rng.normal(size=(4, 6)) + 3).astype(np.float32)
    whitening = Whitening.from_features(features)
    network = MultilayerPerceptron.create_random([6, 8, 2], rng)
    covariance = np.cov(whitening(features).T)
    np.testing.assert_allclose(covariance, np.diag(covariance.diagonal()), atol=1e-4)
    assert covariance.trace() == pytest.approx(np.cov(features.T).trace(), rel=1e-3)
    expected = network.compute_activations(features)[-1]
    adapted = whitening.adapt_network(network)
    merged = whitening.merge_into_network(adapted)
    for equivalent, inputs in ((adapted, whitening(features)), (merged, features)):
        np.testing.assert_allclose(equivalent.compute_activations(inputs)[-1], expected, atol=1e-4)
