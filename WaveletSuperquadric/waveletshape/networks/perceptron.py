"""A multilayer perceptron that outputs a vector and its Laplace scale, or logits."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array

_LOG_SCALE_RANGE = (-4.0, 3.0)


@dataclass(frozen=True, eq=False)
class MultilayerPerceptron:
    """Dense float32 layers with ReLU between them."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]

    @classmethod
    def create_random(
        cls, layer_sizes: Sequence[int], rng: np.random.Generator
    ) -> MultilayerPerceptron:
        """Draw an untrained network from `rng`, with `layer_sizes` units from input to output."""
        weights = [
            rng.normal(0, input_count**-0.5, (input_count, output_count)).astype(np.float32)
            for input_count, output_count in itertools.pairwise(layer_sizes)
        ]
        weights[-1] *= 0.1
        return cls(tuple(weights), tuple(np.zeros(size, np.float32) for size in layer_sizes[1:]))

    @classmethod
    def from_ensemble(cls, members: Sequence[MultilayerPerceptron]) -> MultilayerPerceptron:
        """Return the network whose output is the mean of those of `members`, of one depth."""
        from scipy.linalg import block_diag

        first, *hidden, last = zip(*(member.weights for member in members), strict=True)
        *hidden_biases, last_biases = zip(*(member.biases for member in members), strict=True)
        return cls(
            (
                np.hstack(first),
                *(block_diag(*layer) for layer in hidden),
                np.vstack(last) / len(last),
            ),
            (*map(np.concatenate, hidden_biases), np.mean(last_biases, axis=0)),
        )

    def predict_with_scale(self, features: Array) -> tuple[Array, Array]:
        """Return the values (n, D) and their Laplace scales (n,) for `features` (n, F)."""
        output = self.compute_activations(features)[-1].astype(float)
        return output[:, :-1], to_laplace_scale(output[:, -1])

    def compute_activations(self, features: Array) -> list[Array]:
        """Return the input of each layer for `features` (n, F), followed by the output."""
        activations = [features]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            if len(activations) > 1:
                np.maximum(activations[-1], 0, out=activations[-1])
            activations.append(activations[-1] @ weights)
            activations[-1] += biases
        return activations

    def add_output_bias(self, bias: float) -> MultilayerPerceptron:
        """Return the network with `bias` added to every output."""
        return MultilayerPerceptron(
            self.weights, (*self.biases[:-1], self.biases[-1] + np.float32(bias))
        )

    def prepend_affine(self, matrix: Array, offset: Array) -> MultilayerPerceptron:
        """Return the network that first maps features (n, F) to features @ `matrix` + `offset`."""
        weights, biases = matrix @ self.weights[0], self.biases[0] + offset @ self.weights[0]
        return MultilayerPerceptron((weights, *self.weights[1:]), (biases, *self.biases[1:]))

    def select_last_outputs(self, count: int) -> MultilayerPerceptron:
        """Return the network with only its last `count` outputs."""
        weights, biases = self.weights[-1][:, -count:], self.biases[-1][-count:]
        return MultilayerPerceptron((*self.weights[:-1], weights), (*self.biases[:-1], biases))


def to_laplace_scale(log_scale: Array) -> Array:
    """Convert a regression network's last output, `log_scale`, to a bounded Laplace scale."""
    return np.exp(log_scale.clip(*_LOG_SCALE_RANGE))
