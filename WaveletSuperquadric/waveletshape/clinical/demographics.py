"""A subject's age and sex, from the cells of a table or a header."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ..core.errors import InputError
from ..statistics.cells import SEX_BY_SPELLING, is_missing, normalize_level, parse_quantity
from .dates import DAYS_PER_YEAR, parse_dates

SEXES = ("female", "male")
MAX_AGE_YEARS = 120
# The names of each field's column. Those that start with "header" hold a DICOM header's values.
COLUMN_PATTERNS = {
    "age": re.compile(
        r"(patient|subject|scan)?[ _]?age([ _]at[ _]scan)?([ _(\[]+(in[ _])?y\w*\W?)?"
    ),
    "sex": re.compile(r"(patient|subject)?[ _]?(sex|gender)( ?\([mf]/[mf]\))?"),
    "date": re.compile(r"(scan|study|visit|acquisition|exam|mri)?[ _]?date|acq_time"),
    "day": re.compile(r"days?([ _](since|from)[ _]baseline)?"),
}
_UNITS_PER_YEAR = {"": 1, "year": 1, "month": 12, "week": DAYS_PER_YEAR / 7, "day": DAYS_PER_YEAR}


@dataclass(frozen=True)
class Demographics:
    """The `age` in years and the `sex`, one of `SEXES`; each is None if unknown."""

    age: float | None = None
    sex: str | None = None

    @classmethod
    def from_values(cls, age: object, sex: object) -> Demographics:
        """Parse `age` and `sex` as they are typed; raise `InputError` for an unreadable one."""
        age_text, sex_text = ("" if value is None else str(value) for value in (age, sex))
        return cls(_parse_age(age_text), _parse_sex(sex_text))

    @classmethod
    def from_cells(cls, cells: Mapping[str, object]) -> Demographics:
        """Parse the age and sex among `cells`, as `from_values` does."""
        return cls.from_values(find_cell(cells, "age"), find_cell(cells, "sex"))

    def __str__(self) -> str:
        age_text = "age unknown" if self.age is None else f"{int(self.age)} years"
        return f"{age_text}, {self.sex or 'sex unknown'}"


def find_cell(cells: Mapping[str, object], field: str) -> str:
    """Return the cell of `field`, a key of `COLUMN_PATTERNS`, or else the header's, or else ""."""
    columns = [field, *filter(COLUMN_PATTERNS[field].fullmatch, cells), f"header_{field}"]
    texts = ("" if cells.get(column) is None else str(cells[column]) for column in columns)
    return next((text for text in texts if not is_missing(text)), "")


def validate_cells(cells: Mapping[str, object]) -> None:
    """Raise `InputError` if the age, sex or date among `cells` is unreadable."""
    Demographics.from_cells(cells)
    parse_dates([find_cell(cells, "date")])


def _parse_age(text: str) -> float | None:
    if is_missing(text):
        return None
    quantity = parse_quantity(text)
    if quantity and quantity.unit in _UNITS_PER_YEAR:
        age = quantity.value / _UNITS_PER_YEAR[quantity.unit]
        if 0 <= age <= MAX_AGE_YEARS:
            return age
    raise InputError(f"The age '{text}' is not 0 to {MAX_AGE_YEARS} years: give a number of years.")


def _parse_sex(text: str) -> str | None:
    level = normalize_level(text)
    if is_missing(text) or level in ("o", "other"):
        return None
    if level not in SEX_BY_SPELLING:
        cause = "a code whose meaning varies" if level.isdecimal() else "not known"
        raise InputError(f"The sex '{text}' is {cause}: give F or M.")
    return SEX_BY_SPELLING[level]
