import numpy as np

from waveletshape.networks.perceptron import MultilayerPerceptron


def test_ensemble_outputs_the_mean_of_its_members():
    rng = np.random.default_rng(0)
    members = [
        MultilayerPerceptron.create_random([5, 8, 4, 2], rng).add_output_bias(bias)
        for bias in (1, 2, 6)
    ]
    features = rng.normal(size=(20, 5)).astype(np.float32)
    outputs = [
        network.compute_activations(features)[-1]
        for network in (MultilayerPerceptron.from_ensemble(members), *members)
    ]
    np.testing.assert_allclose(outputs[0], np.mean(outputs[1:], axis=0), atol=1e-6)
