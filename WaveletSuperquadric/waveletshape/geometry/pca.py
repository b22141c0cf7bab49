"""Principal component analysis (PCA)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array

# The Gram matrix replaces the covariance if the vector length exceeds both limits.
_GRAM_MIN_LENGTH = 768
_GRAM_MIN_LENGTH_PER_VECTOR = 2


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    """A `mean` (K,), orthonormal `directions` (D, K) and their `variances` (D,), largest first."""

    mean: Array
    directions: Array
    variances: Array

    @classmethod
    def from_vectors(cls, vectors: Array, max_count: int | None = None) -> PrincipalComponents:
        """Compute the PCA of `vectors` (n, K), with at most `max_count` and at most n - 1 modes.

        Variances are unbiased estimates. The largest entry of each direction is positive.
        """
        vector_count, length = vectors.shape
        mean, degrees_of_freedom = vectors.mean(axis=0), vector_count - 1
        centred = vectors - mean
        use_gram = length > max(_GRAM_MIN_LENGTH, _GRAM_MIN_LENGTH_PER_VECTOR * vector_count)
        products = centred @ centred.T if use_gram else centred.T @ centred
        variances, eigenvectors = np.linalg.eigh(products / max(degrees_of_freedom, 1))
        directions = eigenvectors.T[::-1][:max_count][:degrees_of_freedom]
        if use_gram:
            # Unlike a division by the norm, QR also gives a unit direction where the variance is 0.
            directions = np.linalg.qr(centred.T @ directions.T)[0].T
        # An eigenvector's sign is arbitrary; fix it so that scores are reproducible.
        largest = directions[np.arange(len(directions)), np.abs(directions).argmax(axis=1)]
        directions = directions * np.sign(largest)[:, None]
        return cls(mean, directions, np.maximum(variances[::-1][: len(directions)], 0))

    def compute_scores(self, vectors: Array) -> Array:
        """Return the coordinates (n, D) of `vectors` (n, K) along the directions."""
        return (vectors - self.mean) @ self.directions.T

    def project_vectors(self, vectors: Array, count: int | None) -> Array:
        """Reconstruct `vectors` (n, K) from the first `count` modes, or from all if it is None."""
        return self.mean + self.compute_scores(vectors)[:, :count] @ self.directions[:count]

    def sample_along_modes(self, deviations: Array) -> Array:
        """Return the mean (D, S, K) moved along each mode by `deviations` (S,), in units of SD."""
        steps = np.sqrt(self.variances)[:, None] * self.directions
        return self.mean + deviations[:, None] * steps[:, None]
