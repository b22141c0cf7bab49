import numpy as np

from waveletshape.networks.optimizer import AdamOptimizer, compute_laplace_gradient
from waveletshape.networks.perceptron import MultilayerPerceptron


def test_network_learns_function_and_heteroscedastic_noise():
    rng = np.random.default_rng(0)
    network = MultilayerPerceptron.create_random([2, 32, 32, 2], rng)
    optimizer = AdamOptimizer(network, compute_laplace_gradient)
    for step in range(1500):
        inputs = rng.uniform(-1, 1, (128, 2)).astype(np.float32)
        noise = rng.laplace(size=(128, 1)) * np.where(inputs[:, 1:] > 0, 0.8, 0.2)
        targets = (2 * np.abs(inputs[:, :1]) + noise).astype(np.float32)
        optimizer.apply_update(inputs, targets, 0.01 * (1 - step / 1500))
    test_inputs = np.array([[-0.5, -0.6], [0.8, 0.6]], np.float32)
    values, laplace_scales = optimizer.network.predict_with_scale(test_inputs)
    np.testing.assert_allclose(values[:, 0], [1, 1.6], atol=0.12)
    np.testing.assert_allclose(laplace_scales, [0.2, 0.8], rtol=0.3)
