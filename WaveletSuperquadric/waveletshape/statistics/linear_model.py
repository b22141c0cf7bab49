"""A mass-univariate linear model, with family-wise tests by resampling."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from .resampling import MIN_RESIDUAL_NORM, compute_null_residuals, compute_t_maps, iter_null_maps
from .strata import Stratum
from .tfce import Neighborhood

SIGNIFICANCE_LEVEL = 0.05
_RIDGE = 0.3  # added to the correlations' eigenvalues, in multiples of measurements over rows
_TIE_TOLERANCE = 1e-4  # a permutation that reproduces the data counts, in spite of rounding


@dataclass(frozen=True, eq=False)
class LinearFit:
    """The least-squares fit of K measurements, `values` (n, K), in a `stratum`."""

    stratum: Stratum
    values: Array

    @cached_property
    def coefficients(self) -> Array:
        """The coefficients (k, K) of the stratum's columns. The last row is the tested effect."""
        return self._solution_matrix @ self._rows

    @cached_property
    def residuals(self) -> Array:
        """The residuals (m, K) of the stratum's rows."""
        basis = self.stratum.factorization[0]
        return self._rows - basis @ (basis.T @ self._rows)

    @property
    def residual_sd(self) -> Array:
        """The residuals' standard deviation (K,)."""
        squares = np.square(self.residuals).sum(axis=0)
        return np.sqrt(squares / (len(self.residuals) - len(self.coefficients)))

    @cached_property
    def standard_error(self) -> Array:
        """The standard error (K,) of the tested effect."""
        return self.compute_standard_errors(np.eye(len(self.coefficients))[-1:])[0]

    @property
    def t(self) -> Array:
        """The tested effect's t value (K,)."""
        min_error = MIN_RESIDUAL_NORM * np.linalg.norm(self._solution_matrix[-1])
        return self.coefficients[-1] / self.standard_error.clip(min_error)

    @property
    def p(self) -> Array:
        """The uncorrected, two-sided p value (K,) of `t`."""
        return 2 * special.stdtr(self.stratum.degrees_of_freedom, -np.abs(self.t))

    @property
    def critical_t(self) -> float:
        """The half-width of a confidence interval, in standard errors."""
        return float(special.stdtrit(self.stratum.degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2))

    def compute_standard_errors(self, contrasts: Array) -> Array:
        """Return the standard errors (c, K) of `contrasts` (c, k) of the coefficients.

        If subjects have several rows, they are cluster-robust, scaled by subjects over degrees of
        freedom.
        """
        stratum, weights = self.stratum, contrasts @ self._solution_matrix
        if not stratum.is_clustered:
            return np.outer(np.linalg.norm(weights, axis=1), self.residual_sd)
        starts = np.unique(stratum.subject_indices, return_index=True)[1]
        sums = np.add.reduceat(weights[:, :, None] * self.residuals, starts, axis=1)
        return np.linalg.norm(sums, axis=1) * np.sqrt(len(starts) / stratum.degrees_of_freedom)

    @cached_property
    def _rows(self) -> Array:
        return self.stratum.reduction @ self.values

    @cached_property
    def _solution_matrix(self) -> Array:
        basis, triangular = self.stratum.factorization
        return np.linalg.solve(triangular, basis.T)

    def __repr__(self) -> str:
        return f"LinearFit({self.stratum}, {self.values.shape[1]} measurements)"


class Resampling(NamedTuple):
    """The `permutation_count`, the permutations' `seed`, and whether maps also get `tfce`."""

    permutation_count: int = 5000
    seed: int = 0
    tfce: bool = True


@dataclass(frozen=True, eq=False)
class Effects:
    """For each of K measurements (K,): a term's coefficient, its t value and two-sided p values.

    `p` is uncorrected, and `p_fdr` is Benjamini and Hochberg's. `p_fwe` is family-wise by the
    maximum |t|, and `p_tfce` by the maximum TFCE: over the measurements, and over a term's groups.
    """

    effect: Array
    t: Array
    p: Array
    p_fdr: Array
    p_fwe: Array
    p_tfce: Array | None = None

    @property
    def corrected_p(self) -> Array:
        """The p value (K,) that decides what is significant: `p_tfce`, or without it `p_fwe`."""
        return self.p_fwe if self.p_tfce is None else self.p_tfce

    @property
    def arrays(self) -> dict[str, Array]:
        """t and the p values (K,), by their names in output files."""
        arrays = {"t": self.t, "p": self.p, "p_fdr": self.p_fdr, "p_fwe": self.p_fwe}
        return arrays if self.p_tfce is None else arrays | {"p_tfce": self.p_tfce}

    def __repr__(self) -> str:
        return f"Effects({len(self.t)} measurements, corrected p {self.corrected_p.min():.2g})"


class JointTests(NamedTuple):
    """The `statistics` (K,) of K groups of measurements, and their family-wise `p_fwe` (K,)."""

    statistics: Array
    p_fwe: Array


def estimate_effects(
    stratum: Stratum,
    values: Array,
    resampling: Resampling,
    neighborhood: Neighborhood | None = None,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Effects:
    """Test the measurements `values` (n, K) in `stratum`, by `resampling` and with `progress`.

    TFCE needs their `neighborhood`.
    """
    fit, residuals = LinearFit(stratum, values), compute_null_residuals(stratum, values)
    neighborhood = neighborhood if resampling.tfce else None
    count = resampling.permutation_count
    t_maxima: list[float] = []
    tfce_maxima: list[float] = []
    for t_maps in iter_null_maps(stratum, residuals, count, resampling.seed):
        t_maxima += np.abs(t_maps).max(axis=0).tolist()
        tfce_maxima += neighborhood.compute_maxima(t_maps).tolist() if neighborhood else []
        progress.update(len(t_maxima) / count, "Permuting")
    observed = _compute_observed_map(stratum, residuals)

    return Effects(
        fit.coefficients[-1],
        fit.t,
        fit.p,
        compute_fdr_p_values(fit.p),
        _compute_corrected_p(stratum, np.abs(observed), t_maxima),
        _compute_corrected_p(stratum, neighborhood.compute_scores(observed), tfce_maxima)
        if neighborhood
        else None,
    )


def run_joint_tests(
    stratum: Stratum,
    values: Array,
    resampling: Resampling,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> JointTests:
    """Test the K groups of D measurements in `values` (n, K, D), each as a whole, in `stratum`.

    A group has two statistics. The largest t² finds one measurement that differs. A regularised
    Hotelling's T², the sum of t² over the group's principal components, finds a combination that
    varies little even if each measurement varies much. The result is the larger of the two, over
    its family-wise 5% threshold by `resampling`. Reports to `progress`.
    """
    _, group_count, size = values.shape
    residuals = compute_null_residuals(stratum, values.reshape(len(values), -1))
    blocks = residuals.reshape(-1, group_count, size).transpose(1, 0, 2)
    # The components ignore the tested column, so every resampling has the same ones.
    components, singular_values, _ = np.linalg.svd(blocks, full_matrices=False)
    weights = singular_values**2 / (singular_values**2 + _RIDGE * size / len(residuals))
    residuals = np.dstack([blocks, components]).transpose(1, 0, 2).reshape(len(residuals), -1)

    def compute_statistics(t_maps: Array) -> Array:
        squares = np.square(t_maps).reshape(group_count, -1, t_maps.shape[1])
        joint = np.einsum("kd,kdp->kp", weights, squares[:, size:])
        return np.stack([squares[:, :size].max(axis=1), joint], axis=-1)

    observed = compute_statistics(_compute_observed_map(stratum, residuals)[:, None])[:, 0]
    maxima, count = [observed.max(axis=0).tolist()], resampling.permutation_count
    for t_maps in iter_null_maps(stratum, residuals, count, resampling.seed):
        maxima += compute_statistics(t_maps).max(axis=0).tolist()
        progress.update((len(maxima) - 1) / count, "Permuting")
    thresholds = np.quantile(maxima, 1 - SIGNIFICANCE_LEVEL, axis=0).clip(MIN_RESIDUAL_NORM)
    statistics, null_maxima = ((item / thresholds).max(axis=1) for item in (observed, maxima[1:]))
    return JointTests(statistics, _compute_corrected_p(stratum, statistics, null_maxima.tolist()))


def _compute_observed_map(stratum: Stratum, residuals: Array) -> Array:
    return compute_t_maps(stratum, residuals, stratum.factorization[0].T[:, None])[:, 0]


def _compute_corrected_p(stratum: Stratum, statistics: Array, null_maxima: list[float]) -> Array:
    ranks = np.searchsorted(np.sort(null_maxima), statistics * (1 - _TIE_TOLERANCE))
    return (stratum.family_size * (1 - ranks / (len(null_maxima) + 1))).round(12).clip(max=1)


def compute_fdr_p_values(p: Array) -> Array:
    """Adjust `p` (K,) for the false discovery rate, by Benjamini and Hochberg's procedure."""
    # Importing scipy.stats for this would take longer than a small study's permutations.
    order, adjusted = np.argsort(p)[::-1], np.empty(len(p))
    adjusted[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return adjusted
