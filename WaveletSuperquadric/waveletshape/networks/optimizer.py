"""The AdamW optimiser, and the loss gradients that it minimises."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..core.arrays import Array
from .perceptron import MultilayerPerceptron, to_laplace_scale

type LossGradient = Callable[[Array, Array], Array]
"""Maps a network's output and the targets to the loss gradient with respect to the output."""

_BETA1, _BETA2 = 0.9, 0.99  # decay rates of Adam's first and second moments


def compute_laplace_gradient(output: Array, targets: Array) -> Array:
    """Return the gradient (n, D + 1) of the Laplace loss |error| / scale + D log(scale).

    `output` (n, D + 1) holds the predictions of `targets` (n, D), then the log scale. Each sample
    is weighted by its scale, held constant. Otherwise difficult samples, whose scale is large,
    would contribute almost no gradient.
    """
    errors = output[:, :-1] - targets
    distances = np.sqrt((errors**2).sum(axis=1, keepdims=True) + 0.01)
    scales = to_laplace_scale(output[:, -1:])
    log_scale_gradient = (targets.shape[1] - distances / scales).clip(min=-4)
    return np.hstack([errors / distances, 0.3 * log_scale_gradient])


def compute_cross_entropy_gradient(output: Array, targets: Array) -> Array:
    """Return the cross-entropy gradient (n, D) of the logits `output`, for `targets` of 0 or 1."""
    return (1 + np.tanh(output / 2)) / 2 - targets


class AdamOptimizer:
    """Adam with decoupled `weight_decay`, on a copy of `initial_network`.

    The layers of `network` are views of one flat parameter array, which is updated in place.
    """

    def __init__(
        self,
        initial_network: MultilayerPerceptron,
        loss_gradient: LossGradient,
        weight_decay: float = 0,
    ) -> None:
        self._loss_gradient, self._weight_decay = loss_gradient, weight_decay
        arrays = [*initial_network.weights, *initial_network.biases]
        self._parameters = np.concatenate([array.ravel() for array in arrays])
        self._gradient, self._first_moment, self._second_moment = np.zeros(
            (3, len(self._parameters)), np.float32
        )
        self.network = _create_layer_views(self._parameters, initial_network)
        self._layer_gradients = _create_layer_views(self._gradient, initial_network)
        self._step_count = 0

    def apply_update(self, features: Array, targets: Array, learning_rate: float) -> None:
        """Take one step of size `learning_rate` on `features` (n, F) and `targets` (n, D)."""
        self._compute_gradient(features, targets)
        self._step_count += 1
        gradient, step_count = self._gradient, self._step_count
        gradient += 1e-12  # a dead unit's moments would decay into slow denormal numbers
        self._first_moment *= _BETA1
        self._first_moment += gradient
        self._second_moment *= _BETA2
        self._second_moment += np.square(gradient, out=gradient)
        np.divide(self._first_moment, np.sqrt(self._second_moment, out=gradient), out=gradient)
        gradient *= learning_rate * (1 - _BETA2**step_count) ** 0.5 / (1 - _BETA1**step_count)
        self._parameters -= gradient
        if self._weight_decay:
            self._parameters *= 1 - learning_rate * self._weight_decay

    def _compute_gradient(self, features: Array, targets: Array) -> None:
        """Backpropagate the loss of one batch into the flat gradient array."""
        *inputs, output = self.network.compute_activations(features)
        error = self._loss_gradient(output, targets)
        ones = np.ones(len(features), np.float32)
        for layer in reversed(range(len(inputs))):
            np.matmul(inputs[layer].T, error, out=self._layer_gradients.weights[layer])
            np.matmul(ones, error, out=self._layer_gradients.biases[layer])
            if layer:
                error = error @ self.network.weights[layer].T
                error *= inputs[layer] > 0


def _create_layer_views(flat_array: Array, network: MultilayerPerceptron) -> MultilayerPerceptron:
    """Return views of `flat_array` with the shapes of the layers of `network`."""
    arrays, layer_count = [*network.weights, *network.biases], len(network.weights)
    chunks = np.split(flat_array, np.cumsum([array.size for array in arrays])[:-1])
    views = tuple(chunk.reshape(array.shape) for chunk, array in zip(chunks, arrays, strict=True))
    return MultilayerPerceptron(views[:layer_count], views[layer_count:])
