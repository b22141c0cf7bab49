"""Table columns as typed covariates: numeric with a unit, or categorical with levels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations
from typing import Literal

import numpy as np

from ..core.errors import InputError
from .cells import SEX_BY_SPELLING, Quantity, is_missing, normalize_level, parse_quantity

type ColumnType = Literal["numeric", "categorical"]

_MAX_LEVEL_COUNT = 30
_CONTROL_SYNONYMS = {"control", "controls", "con", "ctrl", "ctl", "healthy", "hc"}
_DEFAULT_REFERENCES = _CONTROL_SYNONYMS | {"cn", "nc", "normal", "no", "false"}
_SEX_NAME_PATTERN = re.compile(r"(\b|_|patient)(sex|gender)(\b|_)")
# Names whose integers are codes, but not "age at diagnosis".
_CATEGORY_NAME_PATTERN = re.compile(
    r"(?!.*(\b|_)(at|since|from|to|of|per)(\b|_))(.*[\W_])?"
    r"(site|cent(re|er)|hospital|clinic|scanner|vendor|manufacturer|protocol|batch|study|cohort|arm"
    r"|(sub)?group|diagnosis|dx|race|ethnicity|genotype|apoe|sex|gender)"
    r"([\W_]?(id|code|no|nr|num|number))?\W*"
)
_MISSING_CODE_PATTERN = re.compile(r"-[1-9]|-?9+[789](\.9+)?|-(88+|77+)|888+|777+")
_THOUSANDS_PATTERN = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?(?![\d,])")
_MAX_AGE_YEARS = 130
_OUTLIER_FACTOR = 3


@dataclass(frozen=True, eq=False)
class NumericCovariate:
    """The column `name`: its `values` by case id, in `unit`, which is "" if it is unknown."""

    name: str
    values: Mapping[str, float]
    unit: str = ""

    def describe_cases(self, ids: Collection[str]) -> str:
        """Return one line with the type and range of the cases `ids`, and any extreme value."""
        values = {case_id: self.values[case_id] for case_id in ids}
        levels = np.unique(list(values.values()))
        unit = (
            f" {self.unit}s" if self.unit in ("year", "month", "week", "day") else f" {self.unit}"
        )
        text = f"{self.name}: numeric, {levels[0]:.7g} to {levels[-1]:.7g}{unit.rstrip()}"
        if 2 < len(levels) <= min(len(values) / 2, 10) and not (levels % 1).any():
            text += f"; if its {len(levels)} values are categories, declare it categorical"
        for value, rest in ((levels[0], levels[1:]), (levels[-1], levels[:-1])):
            if len(rest) > 3 and np.abs(rest - value).min() > 2 * np.ptp(rest):
                case_id = next(case_id for case_id in values if values[case_id] == value)
                text += f"; {case_id} has the extreme value {value:.7g}: check it"
        return text


@dataclass(frozen=True, eq=False)
class CategoricalCovariate:
    """The column `name`: the level of each case by id, as `values`.

    A level has its most frequent spelling. If `is_declared`, similar levels are not queried.
    """

    name: str
    values: Mapping[str, str]
    is_sex: bool = False
    is_declared: bool = False

    def count_levels(self, ids: Collection[str]) -> dict[str, int]:
        """Return the number of the cases `ids` in each level, with the default reference first."""
        counts = Counter(self.values[case_id] for case_id in ids if case_id in self.values)

        def get_rank(level: str) -> tuple[bool, str]:
            return level not in _DEFAULT_REFERENCES, _get_level_key(level, self.is_sex)

        return {level: counts[level] for level in sorted(counts, key=get_rank)}

    def find_level(self, text: str) -> str:
        """Return the level that `text` names in any spelling, or else raise `InputError`."""
        levels, key = self.count_levels(self.values), _get_level_key(text, self.is_sex)
        for level in levels:
            if _get_level_key(level, self.is_sex) == key:
                return level
        raise InputError(f"No {self.name} is '{text}': choose from {', '.join(levels)}.")

    def describe_cases(self, ids: Collection[str]) -> str:
        """Return one line with the type, levels and counts of the cases `ids`."""
        levels = ", ".join(
            f"{level} ({count if count > 1 else f'only {self._find_case(level, ids)}'})"
            for level, count in self.count_levels(ids).items()
        )
        return f"{self.name}: categorical, {levels}"

    def validate_levels(self, ids: Collection[str], *, is_tested: bool) -> None:
        """Refuse too many levels among the cases `ids`, and a level that looks mistyped.

        If the column `is_tested`, so does any level with one case.
        """
        counts = self.count_levels(ids)
        single_levels = [level for level, count in counts.items() if count == 1]
        if len(counts) > _MAX_LEVEL_COUNT or len(single_levels) > max(len(ids) / 2, 3):
            raise InputError(
                f"The column {self.name} has {len(counts)} distinct values in {len(ids)} cases, "
                f"such as '{next(iter(counts))}': give numbers, or at most {_MAX_LEVEL_COUNT} "
                "groups of several cases."
            )
        if self.is_declared:
            return
        remedy = f"correct the table, or declare {self.name} categorical to keep its levels"
        for rare, common in combinations(sorted(counts, key=counts.__getitem__), 2):
            if _are_variants(rare, common):
                raise InputError(
                    f"The {self.name} of {self._find_case(rare, ids)} is '{rare}', which looks "
                    f"like another spelling of '{common}': {remedy}."
                )
        if is_tested and single_levels:
            raise InputError(
                f"Only {self._find_case(single_levels[0], ids)} has the {self.name} "
                f"'{single_levels[0]}': {remedy}."
            )

    def _find_case(self, level: str, ids: Collection[str]) -> str:
        return next(case_id for case_id in ids if self.values.get(case_id) == level)


type Covariate = NumericCovariate | CategoricalCovariate


def read_covariate(
    name: str,
    cells: Mapping[str, str],
    declared_type: ColumnType | None = None,
    *,
    has_reference: bool = False,
) -> Covariate:
    """Read the column `name` from its `cells` by case id. A missing value gets no entry.

    Text is categorical. So are numbers if the column `has_reference`, and integers under a name
    such as "site". A `declared_type` overrides that, and keeps codes such as -999 as values.
    """
    has_signs = "+" in cells.values()  # then "-" is a test's result
    cells = {i: c for i, c in cells.items() if not is_missing(c) or (has_signs and c == "-")}
    is_sex = bool(_SEX_NAME_PATTERN.search(name))
    quantities = {i: quantity for i, cell in cells.items() if (quantity := parse_quantity(cell))}
    if not declared_type:
        numbers = {quantity.value for quantity in quantities.values()}
        codes = _find_missing_codes(numbers, is_among_text=len(quantities) < len(cells) / 2)
        codes |= {9} if is_sex else set()
        quantities = {
            i: quantity for i, quantity in quantities.items() if quantity.value not in codes
        }
        cells = {i: c for i, c in cells.items() if i in quantities or not parse_quantity(c)}
    if declared_type != "categorical" and not has_reference:
        if declared_type or len(quantities) >= len(cells) / 2:
            _refuse_cells(name, cells, cells.keys() - quantities.keys(), "among numbers")
        else:
            _refuse_cells(name, cells, quantities, "among text")
        is_code = _CATEGORY_NAME_PATTERN.fullmatch(name) and not any(
            value % 1 or unit for value, unit in quantities.values()
        )
        if declared_type or (quantities and not is_code):
            return _create_numeric_covariate(name, cells, quantities)
    levels = {case_id: normalize_level(cell) for case_id, cell in cells.items()}
    keys = {case_id: _get_level_key(level, is_sex) for case_id, level in levels.items()}
    counts = Counter(levels.values())
    names = {
        keys[i]: levels[i] for i in sorted(levels, key=lambda i: (counts[levels[i]], levels[i]))
    }
    values = {case_id: names[key] for case_id, key in keys.items()}
    return CategoricalCovariate(name, values, is_sex, bool(declared_type))


def describe_missing_value(name: str, cell: str) -> str:
    """Return why a case whose `cell` in the column `name` has no value is left out."""
    if parse_quantity(cell):
        return f"Its {name} is {cell}, a missing-value code; if it is a value, declare the type."
    return f"It has no {name}" + (f": its cell is '{cell}'." if cell else ".")


def _find_missing_codes(numbers: set[float], *, is_among_text: bool) -> set[float]:
    """Return those of `numbers` that look like -999 or -1, and lie far outside the others."""
    candidates = {number for number in numbers if _MISSING_CODE_PATTERN.fullmatch(f"{number:.15g}")}
    if is_among_text:
        return candidates
    codes, valid = set(), sorted(numbers - candidates)
    for number in sorted(candidates, key=abs):
        if len(valid) > 1 and _is_far_outside(number, valid):
            codes.add(number)
        else:
            valid = sorted([*valid, number])
    return codes


def _is_far_outside(number: float, sorted_values: list[float]) -> bool:
    low, high, step = sorted_values[0], sorted_values[-1], np.median(np.diff(sorted_values))
    if number < 0 <= low and low - number > _OUTLIER_FACTOR * step:
        return True
    return abs(number) > _OUTLIER_FACTOR * max(-low, high)


def _refuse_cells(name: str, cells: Mapping[str, str], ids: Collection[str], cause: str) -> None:
    if ids:
        raise InputError(
            f"The {name} of {min(ids)} is '{cells[min(ids)]}', {cause}: give numbers for all, or "
            "text for all, and leave missing values empty."
        )


def _create_numeric_covariate(
    name: str, cells: Mapping[str, str], quantities: Mapping[str, Quantity]
) -> NumericCovariate:
    comma_cells = [cell for cell in cells.values() if "," in cell]
    if comma_cells and all(_THOUSANDS_PATTERN.match(cell) for cell in comma_cells):
        raise InputError(
            f"The {name} '{comma_cells[0]}' may have a decimal comma or a thousands separator: "
            "write decimals with a point, and thousands without a separator."
        )
    examples = {unit: cells[case_id] for case_id, (_, unit) in quantities.items()}
    if len(examples) > 1 and examples.keys() != {"", "year"}:
        first, second, *_ = examples.values()
        raise InputError(f"The {name} has both '{first}' and '{second}': give one unit for all.")
    values = {case_id: quantity.value for case_id, quantity in quantities.items()}
    return NumericCovariate(name, values, max(examples, default="") or _infer_unit(name, values))


def _infer_unit(name: str, values: Mapping[str, float]) -> str:
    """Return the unit of time or volume that `name` states, or years for a plausible age."""
    if name.endswith("_mm3"):
        return "mm3"
    if unit := re.search(r"(?<![a-z])(year|month|week|day)s?(?![a-z])", name):
        return unit[1]
    is_age = re.fullmatch(r"(patient|subject|scan)?[ _]?age([ _]at[ _]\w+)?", name)
    return "year" if is_age and all(0 <= v <= _MAX_AGE_YEARS for v in values.values()) else ""


def _get_level_key(text: str, is_sex: bool) -> str:
    """Return the same key for all spellings of the level `text`, such as "non-smoker"."""
    key = re.sub(r"(?<=[^\W\d_])[ _-]+(?=[^\W_])", "", normalize_level(text))
    return SEX_BY_SPELLING.get(key, key) if is_sex else key


def _are_variants(first: str, second: str) -> bool:
    """Return whether two levels are synonyms, or differ by a plural or one letter inside a word."""
    if {first, second} <= _CONTROL_SYNONYMS:
        return True
    shorter, longer = sorted((first, second), key=len)
    if len(shorter) > 3 and longer == f"{shorter}s":
        return True
    # Levels such as "site a" and "site b", or "amci" and "namci", differ at an end.
    words = [
        pair for pair in zip(shorter.split(), longer.split(), strict=False) if len(set(pair)) > 1
    ]
    if len(words) != 1 or len(shorter.split()) != len(longer.split()):
        return False
    short_word, long_word = words[0]
    if not (short_word + long_word).isalpha() or len(long_word) < 6 or long_word.endswith("ii"):
        return False
    matched_count = sum(b.size for b in SequenceMatcher(None, *words[0]).get_matching_blocks())
    has_same_ends = (short_word[0], short_word[-1]) == (long_word[0], long_word[-1])
    return has_same_ends and matched_count == len(long_word) - 1
