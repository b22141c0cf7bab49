"""The normative regression on age, sex and head size, and a new subject's place in it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..core.arrays import Array

_REFERENCE_ICV_MM3 = 1.5e6
_AGE_UNIT_YEARS = 20  # keeps the terms near 1
# By the fewest controls: the quantiles of age at the spline's knots (Harrell 2015).
_KNOT_QUANTILES = {200: (0.05, 0.35, 0.65, 0.95), 30: (0.1, 0.5, 0.9)}
_MIN_TAIL_PROBABILITY = 1e-300


@dataclass(frozen=True)
class Design:
    """A natural cubic spline of age with `knots` in years, or a line if there are none.

    Age is centred on `centre_years`. Sex is a term if the design `has_sex`.
    """

    centre_years: float
    knots: tuple[float, ...]
    has_sex: bool

    @classmethod
    def from_controls(cls, ages: Sequence[float], sexes: Sequence[str]) -> Design:
        """Return the design that so many controls, with `ages` and `sexes`, can support."""
        quantiles = next((q for count, q in _KNOT_QUANTILES.items() if len(ages) >= count), ())
        knots = tuple(np.unique(np.quantile(ages, quantiles).round()).tolist())
        has_curve = len(knots) > 2 and len(set(ages)) > 2 * len(knots)
        return cls(round(float(np.mean(ages))), knots if has_curve else (), len(set(sexes)) > 1)

    def build_terms(self, age: float, sex: str, icv_mm3: float | None) -> Array:
        """Return the terms (p,): 1, the `age`, its curves, `sex`, and the log of any `icv_mm3`."""
        terms = [1.0, (age - self.centre_years) / _AGE_UNIT_YEARS]
        if knots := self.knots:
            cubes = [max(age - knot, 0) ** 3 - max(age - knots[-1], 0) ** 3 for knot in knots[:-1]]
            slopes = np.divide(cubes, np.subtract(knots[-1], knots[:-1])) / _AGE_UNIT_YEARS**2
            terms += (slopes[:-1] - slopes[-1]).tolist()
        terms += [float(sex == "male")] if self.has_sex else []
        terms += [math.log(icv_mm3 / _REFERENCE_ICV_MM3)] if icv_mm3 else []
        return np.array(terms)


@dataclass(frozen=True, eq=False)
class Prediction:
    """Student's distribution of a new control's K values: `centres` (K,) and `scales` (K,)."""

    centres: Array
    scales: Array
    degrees_of_freedom: int

    def compute_z_scores(self, values: Array) -> Array:
        """Return the standard normal deviates (K,) that have the percentiles of `values` (K,)."""
        t = (values - self.centres) / self.scales
        tails = special.stdtr(self.degrees_of_freedom, -np.abs(t)).clip(_MIN_TAIL_PROBABILITY)
        return -np.sign(t) * special.ndtri(tails)

    def compute_quantiles(self, probability: float) -> Array:
        """Return the values (K,) below which a control lies with that `probability`."""
        return self.centres + self.scales * special.stdtrit(self.degrees_of_freedom, probability)


@dataclass(frozen=True, eq=False)
class Regression:
    """A least-squares fit of K values to p terms in `count` controls.

    It has the `coefficients` (p, K), the `residual_stds` (K,), and `inverse_gram` (p, p), which is
    the coefficients' covariance for a residual variance of 1.
    """

    coefficients: Array
    residual_stds: Array
    inverse_gram: Array
    count: int

    @classmethod
    def from_values(cls, terms: Array, values: Array) -> Regression:
        """Fit `values` (n, K) to `terms` (n, p), which must have full rank."""
        inverse_gram = np.linalg.inv(terms.T @ terms)
        coefficients = inverse_gram @ terms.T @ values
        squares = np.square(values - terms @ coefficients).sum(axis=0)
        stds = np.sqrt(squares / (len(terms) - terms.shape[1])).clip(1e-3)
        return cls(coefficients, stds, inverse_gram, len(terms))

    def predict_values(self, terms: Array) -> Prediction:
        """Return the prediction for `terms` (p,), with the uncertainty of the fit itself."""
        scales = self.residual_stds * math.sqrt(1 + max(terms @ self.inverse_gram @ terms, 0))
        return Prediction(terms @ self.coefficients, scales, self.count - len(terms))
