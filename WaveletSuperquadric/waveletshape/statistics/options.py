"""The options of a group analysis, and the cases and design that they select."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.errors import InputError
from .cells import is_missing, normalize_level
from .covariates import (
    CategoricalCovariate,
    ColumnType,
    Covariate,
    describe_missing_value,
    read_covariate,
)
from .design import Design, Factor
from .id_matching import normalize_id
from .terms import Term, parse_terms

type Cells = Mapping[str, str]
"""One row of a table, by column name."""

OTHER_SIDE = "other-side"
_SUBJECT_COLUMNS = ("person", "subject", "subject_id", "subject id", "participant_id")
_MIN_CONTROL_COUNT = 3


@dataclass(frozen=True)
class AnalysisOptions:
    """Tests the terms `test`, or one `patient`; with neither, gives only the mean and modes.

    `test` and `covariates` are read by `parse_terms`. A patient is compared `against` a case's id
    or "other-side". Without that, the patient is compared with the controls: the cases whose
    `test` is `reference`, or else all others. The columns in `categorical` and `numeric` have that
    type, and their values are not queried. Cases with one value in the column `subject` are visits
    of one subject. `bind_table` sets the last two fields.
    """

    test: str | Sequence[str] = ""
    covariates: Sequence[str] = ()
    reference: str = ""
    patient: str = ""
    against: str = ""
    keep_size: bool = True
    permutations: int = 5000
    seed: int = 0
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    subject: str = ""
    tfce: bool = True
    column_names: Collection[str] = field(default=(), repr=False)
    reference_column: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        for name in ("test", "covariates", "categorical", "numeric"):
            texts = getattr(self, name)
            texts = [
                text.strip().lower() for text in ([texts] if isinstance(texts, str) else texts)
            ]
            object.__setattr__(self, name, tuple(dict.fromkeys(filter(None, texts))))
        object.__setattr__(self, "subject", self.subject.strip().lower())
        object.__setattr__(self, "patient", str(self.patient))  # it may be a path
        if not 100 <= self.permutations <= 1_000_000:
            raise InputError(
                f"{self.permutations} permutations are out of range: choose from 100 to 1,000,000."
            )
        if self.seed < 0:
            raise InputError(f"The seed {self.seed} is negative: choose 0 or more.")
        if self.against and (not self.patient or self.test or self.covariates):
            raise InputError(
                f"A comparison against {self.against} needs a patient, and no test or covariates."
            )
        if self.covariates and not (self.test or self.patient):
            raise InputError(
                f"The covariates {', '.join(self.covariates)} need something to test: "
                "name a column or a patient."
            )
        if bool(self.reference) != bool(self.test) and (self.reference or self.patient):
            raise InputError(
                f"The test '{','.join(self.test)}' and the reference '{self.reference}' do not "
                "define the controls: give both a column and its reference value."
            )

    @property
    def tested_terms(self) -> list[Term]:
        return parse_terms(self.test, self.column_names)

    @property
    def adjusted_terms(self) -> list[Term]:
        return parse_terms(self.covariates, self.column_names)

    @property
    def tested_columns(self) -> list[str]:
        """The table columns in the tested terms."""
        return _list_columns(self.tested_terms)

    @property
    def columns(self) -> list[str]:
        """The table columns that the analysis needs."""
        return _list_columns([*self.tested_terms, *self.adjusted_terms])

    @property
    def is_tested(self) -> bool:
        """Whether the analysis includes a statistical test."""
        return bool((self.test or self.patient) and not self.against)

    def bind_table(self, rows: Collection[Cells]) -> AnalysisOptions:
        """Return the options for a table with `rows`, and refuse contradictory terms.

        A column's name may contain a separator of terms. `reference` applies to the first tested
        column that has it, and `subject` defaults to a column with a name such as "person".
        """
        names = frozenset(name for row in rows for name in row)
        if self.subject:
            _require_columns([self.subject], names)
        subject = self.subject or next(filter(names.__contains__, _SUBJECT_COLUMNS), "")
        options = replace(self, column_names=names, subject=subject)
        tested, level = options.tested_columns, normalize_level(self.reference)
        if self.reference and tested:
            matches = (
                c for c in tested for row in rows if normalize_level(row.get(c, "")) == level
            )
            options = replace(options, reference_column=next(matches, tested[0]))
        options._validate_terms()
        return options

    def read_covariates(self, rows: Mapping[str, Cells]) -> dict[str, Covariate]:
        """Read the needed columns, by name, from `rows` by case id."""
        _require_columns(self.columns, {name for row in rows.values() for name in row})
        declared_types: dict[str, ColumnType] = dict.fromkeys(self.numeric, "numeric")
        declared_types |= dict.fromkeys(self.categorical, "categorical")
        return {
            name: read_covariate(
                name,
                {case_id: row.get(name, "") for case_id, row in rows.items()},
                declared_types.get(name),
                has_reference=name == self.reference_column,
            )
            for name in self.columns
        }

    def read_subject_ids(self, rows: Mapping[str, Cells]) -> dict[str, str]:
        """Return the subject of each of `rows` that states one, by case id."""
        cells = {i: row.get(self.subject, "") for i, row in rows.items() if self.subject}
        return {i: normalize_id(cell) for i, cell in cells.items() if not is_missing(cell)}

    def select_cases(
        self, rows: Mapping[str, Cells], covariates: Mapping[str, Covariate]
    ) -> tuple[list[str], dict[str, str]]:
        """Return the included ids of `rows`, and by id the reason for each incomplete case.

        `covariates` are those of `read_covariates`.
        """
        compared_ids, included_ids, reasons = self._list_compared_ids(rows, covariates), [], {}
        columns, patient_columns = self.columns, _list_columns(self.adjusted_terms)
        for case_id, row in rows.items():
            required_columns = patient_columns if case_id == self.patient else columns
            if missing := [n for n in required_columns if case_id not in covariates[n].values]:
                reasons[case_id] = " ".join(
                    describe_missing_value(n, row.get(n, "")) for n in missing
                )
            elif case_id in compared_ids:
                included_ids.append(case_id)
        return included_ids, reasons

    def build_design(
        self,
        ids: Sequence[str],
        covariates: Mapping[str, Covariate],
        subject_ids: Mapping[str, str],
    ) -> Design:
        """Build the design of the cases `ids`.

        `covariates` and `subject_ids` are those of `read_covariates` and `read_subject_ids`.
        """
        subjects = [f"subject {subject_ids[i]}" if i in subject_ids else i for i in ids]
        if self.patient:
            self._validate_controls(ids, len(set(subjects)) - 1)
        tested_terms, adjusted_terms = (
            [("",)] if self.patient else self.tested_terms,
            self.adjusted_terms,
        )
        factors = {
            name: Factor.from_covariate(
                covariates[name],
                ids,
                self.reference if name == self.reference_column else "",
                is_tested=name in _list_columns(tested_terms),
            )
            for name in filter(None, _list_columns([*tested_terms, *adjusted_terms]))
        }
        if self.patient:
            groups = np.array([i if i == self.patient else "controls" for i in ids])
            factors[""] = Factor("", groups, ("controls", self.patient))
        design = Design.from_factors(ids, factors, tested_terms, adjusted_terms, subjects)
        return replace(design, is_single_case=bool(self.patient))

    def _validate_terms(self) -> None:
        for term in set(self.tested_terms) & set(self.adjusted_terms):
            raise InputError(f"{':'.join(term)} is both tested and a covariate: name it only once.")
        for name in (*self.categorical, *self.numeric):
            if name not in self.columns:
                raise InputError(f"The type of {name} is declared: test it, or adjust for it.")
            if name in self.numeric and name in (*self.categorical, self.reference_column):
                raise InputError(f"{name} is declared numeric, but has groups: choose one type.")
        if self.patient and len(self.tested_columns) > 1:
            raise InputError(
                f"One column defines a patient's controls; got {', '.join(self.tested_columns)}."
            )

    def _validate_controls(self, ids: Collection[str], control_count: int) -> None:
        if self.patient not in ids:
            raise InputError(
                f"The patient {self.patient} has no usable shape or covariates: "
                "check its labels and its row."
            )
        if control_count < _MIN_CONTROL_COUNT:
            condition = f" whose {self.reference_column} is '{self.reference}'" if self.test else ""
            raise InputError(
                f"There are only {control_count} controls{condition}: give three or more."
            )

    def _list_compared_ids(
        self, rows: Mapping[str, Cells], covariates: Mapping[str, Covariate]
    ) -> Collection[str]:
        """Return all ids of `rows`; or for a patient, its own and those it is compared with."""
        if not self.patient:
            return rows
        if self.against:
            return self.patient, self.against
        subject_ids, control_ids = self.read_subject_ids(rows), set(rows)
        if isinstance(groups := covariates.get(self.reference_column), CategoricalCovariate):
            reference = groups.find_level(self.reference)
            control_ids = {i for i, level in groups.values.items() if level == reference}
        # The patient's other visits are no controls.
        control_ids -= {i for i, s in subject_ids.items() if s == subject_ids.get(self.patient)}
        return {self.patient, *control_ids}


def _list_columns(terms: Sequence[Term]) -> list[str]:
    return list(dict.fromkeys(name for term in terms for name in term))


def _require_columns(names: Sequence[str], available_names: Collection[str]) -> None:
    if absent_names := [name for name in names if name not in available_names]:
        choices = ", ".join(sorted(filter(None, available_names))) or "none"
        raise InputError(
            f"There is no column {absent_names[0]}: give a table with it. Found: {choices}."
        )
