"""Choosing and naming the label values that a model distinguishes as subregions."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ..core.errors import InputError
from .cases import TrainingCase

MAX_SUBREGION_COUNT = 8
_NAME_PATTERN = re.compile(r"\w[\w -]{0,39}")


def name_subregions(
    cases: Sequence[TrainingCase], values: Sequence[int] | None, names: Sequence[str] | None
) -> dict[int, str]:
    """Return the subregions' `names` by label value, for `values` or else those in `cases`.

    Without `names`, the values name themselves if there are 2 to 8 and every case has them all.
    Otherwise the structure has no subregions.
    """
    values_by_case = [
        set(np.unique(case.labels.voxels).tolist()) - {0} if case.labels else set()
        for case in cases
    ]
    present_values = set().union(*values_by_case)
    requested_values = [value for case in cases for value in case.values if value in present_values]
    values = list(dict.fromkeys(values or [*requested_values, *sorted(present_values)]))
    incomplete_cases = [
        case
        for case, case_values in zip(cases, values_by_case, strict=True)
        if case_values != set(values)
    ]
    is_valid_count = 2 <= len(values) <= MAX_SUBREGION_COUNT
    if names is None:
        has_subregions = is_valid_count and not incomplete_cases
        return {value: str(value).lower() for value in values} if has_subregions else {}
    names = [name.strip().lower() for name in names]
    if not is_valid_count or len(set(names)) != len(names) or len(names) != len(values):
        raise InputError(
            f"The parts {names} cannot name {len(values)} label values: "
            f"give 2 to {MAX_SUBREGION_COUNT} values, and a different name for each."
        )
    if invalid_names := [name for name in names if not _NAME_PATTERN.fullmatch(name)]:
        raise InputError(
            f"A part cannot be called '{invalid_names[0]}': use up to 40 letters and digits."
        )
    if incomplete_cases:
        raise InputError(
            f"The {incomplete_cases[0].side} case {incomplete_cases[0].name} does not have every "
            f"part ({', '.join(names)}): label them all, or train without parts."
        )
    return dict(zip(values, names, strict=True))
