"""A population's modes of variation, overall or within one wavelet level."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array
from ..geometry.mesh import Mesh
from ..geometry.pca import PrincipalComponents
from .population import Population

MAX_MODE_COUNT = 10


@dataclass(frozen=True, eq=False)
class ShapeModes:
    """Principal components of the vertices, weighted by area.

    `displacements` (K, V, 3) are those of one standard deviation of each mode, in mm. `scores`
    (n, K) are the cases' coordinates in standard deviations. `variances` (K,) are in mm², out of
    `total_variance` at this level.
    """

    mean: Mesh
    displacements: Array
    scores: Array
    variances: Array
    total_variance: float

    @classmethod
    def from_population(
        cls, population: Population, level: int = 0, count: int = MAX_MODE_COUNT
    ) -> ShapeModes:
        """Compute up to `count` modes of `population`.

        `level` selects one wavelet level, from 1 for the coarsest; 0 selects all together.
        """
        mean, degrees_of_freedom = population.mean, max(len(population.ids) - 1, 1)
        offsets = _compute_level_offsets(population, level)
        weighted = offsets * np.tile(np.sqrt(mean.area_weights), 3)
        components = PrincipalComponents.from_vectors(weighted, count)
        is_nonzero = components.variances > 1e-12 + 1e-9 * components.variances.max(initial=0)
        variances = components.variances[is_nonzero]
        scores = components.compute_scores(weighted)[:, is_nonzero] / np.sqrt(variances)
        displacements = scores.T @ offsets / degrees_of_freedom
        displacements = displacements.reshape(len(variances), 3, len(mean.vertices))
        # A mode's sign is arbitrary: choose the one that increases the volume.
        outward = np.einsum("kiv,vi,v->k", displacements, mean.vertex_normals, mean.area_weights)
        signs = np.copysign(1, outward)
        displacements = signs[:, None, None] * displacements.transpose(0, 2, 1)
        total_variance = float(np.square(weighted).sum() / degrees_of_freedom)
        return cls(mean, displacements, signs * scores, variances, total_variance)

    def create_mesh(self, scores: Sequence[float]) -> Mesh:
        """Return the mean displaced along the first modes by `scores`, in standard deviations."""
        count = min(len(scores), len(self.displacements))
        offsets = np.tensordot(np.array(scores[:count], float), self.displacements[:count], 1)
        return replace(self.mean, vertices=self.mean.vertices + offsets)

    def __repr__(self) -> str:
        return f"ShapeModes({len(self.variances)} modes of {len(self.scores)} shapes)"


def _compute_level_offsets(population: Population, level: int) -> Array:
    """Return the cases' offsets (n, 3 V) from the mean, restricted to `level` unless it is 0."""
    case_count, basis = len(population.ids), population.basis
    offsets = (population.points - population.mean.vertices).transpose(0, 2, 1)
    if level:
        coefficients = population.to_coefficients(offsets.reshape(3 * case_count, -1))
        coefficients[:, : basis.count_coefficients(level - 1)] = 0
        offsets = population.to_vertex_values(coefficients[:, : basis.count_coefficients(level)])
    return offsets.reshape(case_count, -1)
