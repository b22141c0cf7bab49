"""What one cell of a covariate table means: a missing value, a number with a unit, or a level."""

from __future__ import annotations

import math
import re
from decimal import Decimal
from typing import NamedTuple

from ..core.parsing import normalize_name, parse_number

_MISSING_PATTERN = re.compile(
    r"[-\u2013\u2014.?*_]*|n[/.]?a\.?|[+-]?(nan|inf)|null|<na>|missing|unk(nown)?"
    r"|not (available|applicable|known|recorded)"
    r"|#+|#n/?[avdb]|#[^\d\s][\w/ ]*[!?]|err:\d+"  # spreadsheet errors, in any language
)
_NUMBER_PATTERN = re.compile(r"([+\-\u2212]?[\d.,]+(?:e[+-]?\d+)?) ?(\D\S*)?")
_DICOM_AGE_PATTERN = re.compile(r"(\d{3})([dwmy])")
_DICOM_AGE_UNITS_PER_YEAR = {"d": 365.25, "w": 365.25 / 7, "m": 12, "y": 1}
_UNITS = {
    **dict.fromkeys(("y", "yr", "yrs", "yo", "y/o", "year", "years"), "year"),
    **{unit + plural: unit for unit in ("month", "week", "day") for plural in ("", "s")},
    **{unit: unit for unit in ("kg", "mg", "cm", "mm", "ml", "cc", "cm3", "mm3", "%")},
}
_FEMALE_SPELLINGS = "f female females woman women w girl fem weiblich femme feminin mujer"
_MALE_SPELLINGS = "m male males man men boy männlich homme masculin hombre"
SEX_BY_SPELLING = dict.fromkeys(_FEMALE_SPELLINGS.split(), "female") | dict.fromkeys(
    _MALE_SPELLINGS.split(), "male"
)


class Quantity(NamedTuple):
    """A `value` and its `unit`, which is "" if the cell states none."""

    value: float
    unit: str = ""


def is_missing(cell: str) -> bool:
    """Return whether `cell` is empty, a usual marker of a missing value, or a spreadsheet error."""
    return bool(_MISSING_PATTERN.fullmatch(normalize_name(cell.strip())))


def parse_quantity(cell: str) -> Quantity | None:
    """Parse `cell` as a finite number with an optional unit, or as a DICOM age; else None."""
    text = normalize_name(cell.strip())
    if age := _DICOM_AGE_PATTERN.fullmatch(text):
        return Quantity(int(age[1]) / _DICOM_AGE_UNITS_PER_YEAR[age[2]], "year")
    match = _NUMBER_PATTERN.fullmatch(text)
    if not match or (match[2] and match[2] not in _UNITS):
        return None
    value = parse_number(match[1])
    return Quantity(value, _UNITS.get(match[2], "")) if math.isfinite(value) else None


def normalize_level(cell: str) -> str:
    """Return the level that `cell` names, without case, extra spaces or final punctuation.

    A number keeps all its digits, and is the same as 1, 01 and 1.0.
    """
    text = " ".join(normalize_name(cell).split()).rstrip(".,;:")
    if re.fullmatch(r"[+-]?\d+([.,]\d+)?", text):
        return f"{Decimal(text.replace(',', '.')).normalize():f}"
    return text
