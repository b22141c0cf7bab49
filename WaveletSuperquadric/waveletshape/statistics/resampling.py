"""The null distribution of a stratum's t maps, by the resampling that its scheme permits."""

from collections.abc import Iterator

import numpy as np

from ..core.arrays import Array
from .strata import Stratum

MIN_RESIDUAL_NORM = 1e-9  # less is the rounding error of a measurement that does not vary
_CHUNK_VALUE_COUNT = 300_000  # maps of this many values fit the CPU cache


def compute_null_residuals(stratum: Stratum, values: Array) -> Array:
    """Return the unit residuals (m, K) of `values` (n, K) without the stratum's tested column."""
    nuisance, rows = stratum.factorization[0][:, :-1], stratum.reduction @ values
    residuals = rows - nuisance @ (nuisance.T @ rows)
    norms = np.linalg.norm(residuals, axis=0)
    return (residuals / np.where(norms > MIN_RESIDUAL_NORM, norms, np.inf)).astype(np.float32)


def compute_t_maps(stratum: Stratum, residuals: Array, bases: Array) -> Array:
    """Return t (K, P) of the unit `residuals` (m, K) on the last column of each of `bases`.

    `bases` (k, P, m) are orthonormal along their last axis.
    """
    projections = residuals.T @ bases.astype(np.float32).mT
    unexplained = (1 - np.einsum("jkp,jkp->kp", projections, projections)).clip(1e-6)
    return projections[-1] * np.sqrt((len(residuals) - len(stratum.columns)) / unexplained)


def iter_null_maps(stratum: Stratum, residuals: Array, count: int, seed: int) -> Iterator[Array]:
    """Yield t maps (K, P) of `residuals` (m, K) under the null hypothesis: `count` in all.

    Resampling the design, from `seed`, is equivalent to Freedman and Lane's resampling of the
    residuals, and much cheaper.
    """
    rng, chunk_size = (
        np.random.default_rng(seed),
        max(_CHUNK_VALUE_COUNT // max(residuals.shape), 1),
    )
    for start in range(0, count, chunk_size):
        bases = _draw_bases(stratum, min(chunk_size, count - start), rng)
        yield compute_t_maps(stratum, residuals, bases)


def _draw_bases(stratum: Stratum, count: int, rng: np.random.Generator) -> Array:
    basis = stratum.factorization[0]
    if stratum.scheme == "within subjects":
        # Reversing all of a subject's changes keeps any correlation among its visits.
        signs = rng.choice([-1, 1], (count, stratum.subject_count))
        return basis.T[:, None] * signs[:, stratum.subject_indices]
    if stratum.scheme == "single case":
        # n controls permit only n + 1 permutations. Rotations assume normality, and are unlimited.
        directions = rng.standard_normal((count, len(basis)))
        directions -= directions @ basis[:, :-1] @ basis[:, :-1].T
        return (directions / np.linalg.norm(directions, axis=1, keepdims=True))[None]
    return basis.T[:, rng.permuted(np.tile(np.arange(len(basis)), (count, 1)), axis=1)]
