"""Grouping cases by person, and putting each person's scans in the order of time."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from operator import attrgetter

from ..clinical.dates import DAYS_PER_YEAR, parse_dates
from ..clinical.demographics import Demographics, find_cell
from ..clinical.scan_type import CONTRASTS
from ..clinical.visit import Visit
from ..core.errors import InputError
from ..core.parsing import parse_number
from ..io.case_ids import normalize_case_id
from ..io.cases import SUBJECT_COLUMN, Case


@dataclass(frozen=True)
class TimedCase:
    """The case `id`, with the `date` or the `day` that its table gives."""

    id: str
    date: date | None = None
    day: float | None = None


def group_cases(cases: Sequence[Case], *, is_one_person: bool) -> dict[str, list[TimedCase]]:
    """Return `cases` by their column `person`, or their DICOM patient; or all if `is_one_person`.

    A group without a name in the table has that of its first case. An unreadable time raises.
    """
    cases = [*{case.id: case for case in cases}.values()]
    cells = [dict(case.columns) for case in cases]
    dates = parse_dates([find_cell(row, "date") for row in cells])
    has_names = any(SUBJECT_COLUMN in row for row in cells)
    groups: dict[str, list[TimedCase]] = {}
    names: dict[str, str] = {}
    for case, row, scan_date in zip(cases, cells, dates, strict=True):
        if has_names and not case.subject_id and not is_one_person:
            raise InputError(f"{case.id} has no {SUBJECT_COLUMN}: fill it in, or remove the row.")
        day_cell = find_cell(row, "day")
        if day_cell and not math.isfinite(parse_number(day_cell)):
            raise InputError(f"The day of {case.id} is '{day_cell}': give a number of days.")
        key = "" if is_one_person else normalize_case_id(case.subject_id)
        name = names.setdefault(key, row.get(SUBJECT_COLUMN) or case.id)
        day = parse_number(day_cell) if day_cell else None
        groups.setdefault(name, []).append(TimedCase(case.id, scan_date, day))
    return groups


def assign_days(visits: Sequence[Visit], days: Sequence[float | None]) -> list[Visit]:
    """Return `visits` with their time: the table's `days`, their dates, or else fractional ages.

    A missing age or sex follows from the other visits'. One age for several visits, as in BIDS, is
    taken as that of the first.
    """
    ages = [visit.demographics.age for visit in visits]
    has_exact_ages = len(set(ages)) > 1 and any(age % 1 for age in ages if age)
    age_days = [age * DAYS_PER_YEAR if age and has_exact_ages else None for age in ages]
    sources = [days, [visit.day for visit in visits], age_days]
    times = max(sources, key=lambda values: sum(value is not None for value in values))
    sex = next(filter(None, (visit.demographics.sex for visit in visits)), None)
    anchors = [(t, age) for t, age in zip(times, ages, strict=True) if t is not None and age]
    has_one_age, completed = len({age for _, age in anchors}) == 1, []
    for visit, time, age in zip(visits, times, ages, strict=True):
        if anchors and time is not None and (has_one_age or age is None):
            age = min(anchors)[1] + (time - min(anchors)[0]) / DAYS_PER_YEAR
        demographics = Demographics(age and max(age, 0), visit.demographics.sex or sex)
        completed.append(replace(visit, day=time, demographics=demographics))
    return completed


def select_visits(visits: Sequence[Visit]) -> tuple[list[Visit], list[str]]:
    """Return those of one person's `visits` to compare, in order, and notes on that choice.

    Where a day has several contrasts, one contrast is used: that which the most days have.
    """
    undated = [visit for visit in visits if visit.day is None]
    if len(undated) == len(visits):
        return [*visits], ["The scans have no dates, so they are in the order of the input."]
    if undated:
        raise InputError(f"{_list_ids(undated)} has no date: fill it in, or remove the row.")
    ordered = sorted(visits, key=attrgetter("day"))
    day_counts = Counter(c for c, _ in {(v.scan_type.contrast, v.day) for v in ordered})
    ranked = sorted(day_counts, key=lambda c: (-day_counts[c], CONTRASTS.index(c)))
    selected = [visit for visit in ordered if visit.scan_type.contrast == ranked[0]]
    if day_counts[ranked[0]] < 2:  # each day's best scan, so that the result names the difference
        by_rank = sorted(ordered, key=lambda visit: -ranked.index(visit.scan_type.contrast))
        best_contrasts = {visit.day: visit.scan_type.contrast for visit in by_rank}
        selected = [v for v in ordered if v.scan_type.contrast == best_contrasts[v.day]]
    others = [visit for visit in ordered if visit not in selected]
    return selected, [f"Not used, for another contrast: {_list_ids(others)}."] if others else []


def _list_ids(visits: Sequence[Visit]) -> str:
    return ", ".join(visit.identifiers["Case"] for visit in visits)
