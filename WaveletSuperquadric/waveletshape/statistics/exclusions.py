"""The cases that a study leaves out, and how they are distributed over the tested column."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from .covariates import CategoricalCovariate, Covariate, NumericCovariate

_MIN_EXCESS_COUNT = 2
_MIN_RATE_RATIO = 1.5
_MIN_STANDARDIZED_DIFFERENCE = 0.5
_UNEVEN_WARNING = " That is uneven, and can bias the result."


class Exclusion(NamedTuple):
    """The case `id` is left out for a `reason`: on one `side`, or with "" entirely.

    In a study of several structures, it may concern only one `structure`.
    """

    id: str
    side: str
    reason: str
    structure: str = ""

    @property
    def name(self) -> str:
        """The id, followed by any side and structure."""
        return " ".join(filter(None, (self.id, self.side, self.structure)))


def describe_exclusions(
    covariate: Covariate, included_ids: Collection[str], excluded_ids: Collection[str]
) -> str:
    """Return one line that compares `excluded_ids` with `included_ids` in `covariate`."""
    valued_ids = [case_id for case_id in excluded_ids if case_id in covariate.values]
    if isinstance(covariate, CategoricalCovariate):
        parts, is_uneven = _compare_levels(covariate, included_ids, valued_ids)
    else:
        parts, is_uneven = _compare_means(covariate, included_ids, valued_ids)
    if unknown_count := len(excluded_ids) - len(valued_ids):
        parts.append(f"{unknown_count} with no {covariate.name}")
    return f"Left out: {', '.join(parts)}.{_UNEVEN_WARNING if is_uneven else ''}"


def _compare_levels(
    covariate: CategoricalCovariate, included_ids: Collection[str], excluded_ids: Collection[str]
) -> tuple[list[str], bool]:
    totals = covariate.count_levels([*included_ids, *excluded_ids])
    counts = dict.fromkeys(totals, 0) | covariate.count_levels(excluded_ids)
    lowest_rate = min((counts[level] / total for level, total in totals.items()), default=0)
    is_uneven = any(
        counts[level] >= max(_MIN_RATE_RATIO * lowest_rate * n, lowest_rate * n + _MIN_EXCESS_COUNT)
        for level, n in totals.items()
    )
    return [f"{counts[level]} of {total} {level}" for level, total in totals.items()], is_uneven


def _compare_means(
    covariate: NumericCovariate, included_ids: Collection[str], excluded_ids: Collection[str]
) -> tuple[list[str], bool]:
    if not excluded_ids:
        return [], False
    included, excluded = (
        np.array([covariate.values[case_id] for case_id in ids if case_id in covariate.values])
        for ids in (included_ids, excluded_ids)
    )
    text = (
        f"{len(excluded)} of {len(included) + len(excluded)} with a mean {covariate.name} of "
        f"{excluded.mean():.4g} (the rest: {included.mean():.4g})"
    )
    is_shifted = (
        abs(excluded.mean() - included.mean()) > _MIN_STANDARDIZED_DIFFERENCE * included.std()
    )
    return [text], len(excluded) >= _MIN_EXCESS_COUNT and bool(is_shifted)
