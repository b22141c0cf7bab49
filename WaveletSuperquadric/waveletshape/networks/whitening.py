"""Partial PCA whitening of the inputs during training, merged into the network afterwards.

Neighbouring samples of an image are strongly correlated, which Adam handles poorly. Along their
principal axes it converges in about half the steps.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from .perceptron import MultilayerPerceptron

_MAX_SAMPLE_COUNT = 4000
_EXPONENT = 0.25  # 0.5 would equalise all variances, and so amplify the noise
_VARIANCE_REGULARIZER = 0.03


@dataclass(frozen=True, eq=False)
class Whitening:
    """Maps features (n, F) to (features - `centre`) @ `matrix`."""

    centre: Array
    matrix: Array

    @classmethod
    def from_features(cls, features: Array) -> Whitening:
        """Estimate the whitening of `features` (n, F) that preserves their total variance."""
        sample = features[:: len(features) // _MAX_SAMPLE_COUNT + 1]
        variances, axes = np.linalg.eigh(np.cov(sample.T))
        variances = variances.clip(1e-12)
        scales = (variances + _VARIANCE_REGULARIZER) ** -_EXPONENT
        scales *= np.sqrt(variances.sum() / (variances @ scales**2))
        return cls(sample.mean(axis=0), (axes * scales).astype(np.float32))

    @classmethod
    def create_identity(cls, feature_count: int) -> Whitening:
        """Return the transform that leaves `feature_count` features unchanged."""
        return cls(np.zeros(feature_count, np.float32), np.eye(feature_count, dtype=np.float32))

    def __call__(self, features: Array) -> Array:
        return (features - self.centre) @ self.matrix

    def adapt_network(self, network: MultilayerPerceptron) -> MultilayerPerceptron:
        """Convert a `network` of raw features to the equivalent one of whitened features."""
        return network.prepend_affine(np.linalg.inv(self.matrix), self.centre)

    def merge_into_network(self, network: MultilayerPerceptron) -> MultilayerPerceptron:
        """Convert a `network` of whitened features to the equivalent one of raw features."""
        return network.prepend_affine(self.matrix, -self.centre @ self.matrix)
