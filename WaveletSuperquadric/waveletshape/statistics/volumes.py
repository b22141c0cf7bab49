"""Tests of single measurements, such as volumes, with the design of the shapes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from .linear_model import LinearFit, compute_fdr_p_values
from .strata import Stratum


class Prediction(NamedTuple):
    """An adjusted `mean` (m,), and the `low` and `high` ends of its 95% confidence band."""

    mean: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class VolumeEffect:
    """The effect `name` on the volume of a `structure` and `side`, or of one `part` of it.

    `estimate` is in `unit`, with the 95% interval `ci_low` to `ci_high`. `percent` is relative to
    the mean. `effect_size` is the `effect_size_name`: Cohen's d, the estimate over the residual
    standard deviation, or for a slope the partial r. `p_fwe` (Holm) and `p_fdr` are corrected over
    all of a study's structures, sides and parts, and over a term's groups. `n` counts subjects.
    """

    structure: str
    side: str
    part: str
    name: str
    n: int
    estimate: float
    unit: str
    ci_low: float
    ci_high: float
    percent: float
    effect_size: float
    effect_size_name: str
    t: float
    df: int
    p: float
    p_fwe: float
    p_fdr: float
    fit: LinearFit = field(repr=False)

    @classmethod
    def from_values(
        cls, location: tuple[str, str, str], stratum: Stratum, values: Array, unit: str = "mm3"
    ) -> VolumeEffect:
        """Test `values` (n,) in `unit` in `stratum`. `location` is the structure, side and part."""
        fit, regressor = LinearFit(stratum, values[:, None]), stratum.regressor
        estimate, t, p = (float(item[0]) for item in (fit.coefficients[-1], fit.t, fit.p))
        margin, df = float(fit.critical_t * fit.standard_error[0]), stratum.degrees_of_freedom
        if regressor.is_slope:
            effect_size, effect_size_name = t / (t**2 + df) ** 0.5, "partial r"
        else:
            effect_size, effect_size_name = estimate / max(float(fit.residual_sd[0]), 1e-30), "d"
        return cls(
            *location,
            regressor.name,
            stratum.subject_count,
            estimate,
            regressor.format_unit(unit),
            estimate - margin,
            estimate + margin,
            100 * estimate / (float(values.mean()) or np.nan),
            effect_size,
            effect_size_name,
            t,
            df,
            p,
            p,
            p,
            fit,
        )

    @property
    def location(self) -> str:
        """For example "left hippocampus, anterior"."""
        return ", ".join(filter(None, (f"{self.side} {self.structure}".strip(), self.part)))

    @property
    def summary(self) -> str:
        """One line with the estimate, its interval and the corrected p value."""
        return (
            f"{self.name}: {self.estimate:+.4g} {self.unit} (95% CI {self.ci_low:.4g} to "
            f"{self.ci_high:.4g}; {self.effect_size_name} = {self.effect_size:.2f}; "
            f"corrected p = {self.p_fwe:.2g})"
        )

    def predict_mean(self, settings: Mapping[str, Array]) -> Prediction:
        """Return the mean at the factors' `settings` (m,), with the other factors at their means.

        Within subjects, the band is that of the change from the sample's mean.
        """
        stratum, values = self.fit.stratum, self.fit.values[:, 0]
        contrasts = stratum.design.compute_offsets(settings)[:, stratum.columns]
        if stratum.scheme == "within subjects":
            baseline = values.mean()
        else:
            baseline = 0
            contrasts = contrasts + stratum.design.matrix.mean(axis=0)[list(stratum.columns)]
        mean = baseline + contrasts @ self.fit.coefficients[:, 0]
        margin = self.fit.critical_t * self.fit.compute_standard_errors(contrasts)[:, 0]
        return Prediction(mean, mean - margin, mean + margin)

    def compute_adjusted_values(self, factor_names: Sequence[str]) -> Array:
        """Return each case's value (n,), adjusted for all factors but those of `factor_names`."""
        stratum = self.fit.stratum
        settings = {name: stratum.design.factors[name].values for name in factor_names}
        # Each visit gets its subject's residual, or within subjects its own.
        weights = stratum.reduction.T
        weights = weights if stratum.scheme == "within subjects" else weights.sign()
        return self.predict_mean(settings).mean + weights @ self.fit.residuals[:, 0]


def correct_p_values(effects: Sequence[VolumeEffect]) -> tuple[VolumeEffect, ...]:
    """Return `effects` with their p values corrected over all of them that test the same term."""
    corrected, terms = list(effects), [effect.fit.stratum.regressor.term for effect in effects]
    for term in set(terms):
        indices = sorted(
            (i for i in range(len(terms)) if terms[i] == term), key=lambda i: effects[i].p
        )
        p = np.array([effects[index].p for index in indices])
        holm_p = np.maximum.accumulate(p * np.arange(len(p), 0, -1)).clip(max=1)
        for index, p_fwe, p_fdr in zip(indices, holm_p, compute_fdr_p_values(p), strict=True):
            corrected[index] = replace(effects[index], p_fwe=float(p_fwe), p_fdr=float(p_fdr))
    return tuple(corrected)
