"""The design matrix of a linear model, built from typed covariates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from .covariates import Covariate, NumericCovariate
from .terms import Term, add_marginal_terms


@dataclass(frozen=True, eq=False)
class Factor:
    """The `values` (n,) of the table column `name`: numbers in `unit`, or else one of `levels`.

    The first level is the reference.
    """

    name: str
    values: Array
    levels: tuple[str, ...] = ()
    unit: str = ""

    @classmethod
    def from_covariate(
        cls, covariate: Covariate, ids: Sequence[str], reference: str, *, is_tested: bool
    ) -> Factor:
        """Select the cases `ids` of `covariate`, whose first level is `reference`, if given.

        If it `is_tested`, a level with one case is refused.
        """
        name, values = covariate.name, np.array([covariate.values[case_id] for case_id in ids])
        if len(np.unique(values)) < 2:
            raise InputError(f"Every case has the same {name}: drop it from the model.")
        if isinstance(covariate, NumericCovariate):
            return cls(name, values, unit=covariate.unit)
        covariate.validate_levels(ids, is_tested=is_tested)
        levels = list(covariate.count_levels(ids))
        first_level = covariate.find_level(reference) if reference else levels[0]
        if first_level not in levels:
            raise InputError(
                f"No usable case has the {name} '{reference}': choose another reference."
            )
        return cls(name, values, tuple(dict.fromkeys([first_level, *levels])))


class Code(NamedTuple):
    """The value of a numeric `factor`, or the indicator of a categorical one's `level`."""

    factor: Factor
    level: str = ""

    @property
    def name(self) -> str:
        name, levels = self.factor.name, self.factor.levels
        return f"{name} {self.level} minus {levels[0]}".strip() if levels else name

    def encode_values(self, values: Array) -> Array:
        """Return the numbers (m,) for the factor's `values` (m,)."""
        return np.asarray(values == self.level if self.factor.levels else values, float)


class Regressor(NamedTuple):
    """One column of a design: the product of its `codes`, each centred on the sample's mean.

    Centring makes a main effect beside an interaction the average effect over the sample.
    """

    codes: tuple[Code, ...]

    @property
    def name(self) -> str:
        return " by ".join(code.name for code in self.codes) or "intercept"

    @property
    def term(self) -> Term:
        return tuple(code.factor.name for code in self.codes)

    @property
    def is_slope(self) -> bool:
        return not all(code.factor.levels for code in self.codes)

    def format_unit(self, response_unit: str) -> str:
        """Return the unit of its coefficient for a response in `response_unit`."""
        factors = (code.factor for code in self.codes if not code.factor.levels)
        return " per ".join([response_unit, *(f.unit or f"unit of {f.name}" for f in factors)])

    def compute_values(self, settings: Mapping[str, Array]) -> Array:
        """Return its values (m,) for the factors' values `settings` (m,), by name.

        A factor that has no setting is at its mean.
        """
        values = np.ones(len(next(iter(settings.values()))))
        for code in self.codes:
            sample, setting = code.encode_values(code.factor.values), settings.get(code.factor.name)
            values *= 0 if setting is None else code.encode_values(setting) - sample.mean()
        return values


@dataclass(frozen=True, eq=False)
class Design:
    """The `regressors` of the cases `ids`, starting with the intercept.

    Each of `tested_columns` gets a map. Cases with equal `subject_ids` are visits of one subject.
    A design that `is_single_case` compares one patient with controls.
    """

    ids: tuple[str, ...]
    regressors: tuple[Regressor, ...]
    tested_columns: tuple[int, ...]
    subject_ids: tuple[str, ...]
    is_single_case: bool = False

    @classmethod
    def from_factors(
        cls,
        ids: Sequence[str],
        factors: Mapping[str, Factor],
        tested_terms: Sequence[Term],
        adjusted_terms: Sequence[Term] = (),
        subject_ids: Sequence[str] = (),
    ) -> Design:
        """Build the design of `tested_terms` and `adjusted_terms`, from the `factors` of `ids`.

        A numeric factor gives a slope, and a categorical one an indicator for each level but the
        first. Without `subject_ids`, every case is a subject.
        """
        regressors = [Regressor(())]
        for term in add_marginal_terms([*tested_terms, *adjusted_terms]):
            codes = [
                [Code(factors[name], level) for level in factors[name].levels[1:] or [""]]
                for name in term
            ]
            regressors += map(Regressor, product(*codes))
        tested = tuple(i for i, item in enumerate(regressors) if item.term in tested_terms)
        design = cls(tuple(ids), tuple(regressors), tested, tuple(subject_ids or ids))
        design.validate_rank()
        return design

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each column."""
        return tuple(regressor.name for regressor in self.regressors)

    @property
    def has_repeated_visits(self) -> bool:
        return len(set(self.subject_ids)) < len(self.ids)

    @cached_property
    def factors(self) -> dict[str, Factor]:
        """The table columns that it uses, by name."""
        return {code.factor.name: code.factor for item in self.regressors for code in item.codes}

    @cached_property
    def matrix(self) -> Array:
        """The design matrix (n, p)."""
        settings = {name: factor.values for name, factor in self.factors.items()}
        return np.column_stack([item.compute_values(settings) for item in self.regressors])

    def compute_offsets(self, settings: Mapping[str, Array]) -> Array:
        """Return the rows (m, p) for the factors' `settings` (m,), less the matrix's mean row.

        The columns of other factors stay at their means.
        """
        rows = np.column_stack([item.compute_values(settings) for item in self.regressors])
        is_set = [not settings.keys().isdisjoint(item.term) for item in self.regressors]
        return (rows - self.matrix.mean(axis=0)) * is_set

    def validate_rank(self) -> None:
        """Raise `InputError` if there are too few cases, or if columns are collinear."""
        case_count, term_count = self.matrix.shape
        if case_count < term_count + 2:
            raise InputError(
                f"{case_count} cases are too few for a model with {term_count} terms: "
                "add cases, or drop covariates."
            )
        centred = self.matrix[:, 1:] - self.matrix[:, 1:].mean(axis=0)
        normalized = centred / np.linalg.norm(centred, axis=0).clip(1e-30)
        _, singular_values, right_vectors = np.linalg.svd(normalized, full_matrices=False)
        is_collinear = np.abs(right_vectors[singular_values < 1e-8]).sum(axis=0) > 1e-6
        if is_collinear.any():
            names = ", ".join(np.array(self.names[1:])[is_collinear])
            raise InputError(
                f"The design is rank-deficient: {names} determine each other. Drop one of them."
            )

    def __repr__(self) -> str:
        return f"Design({len(self.ids)} cases; {', '.join(self.names)})"
