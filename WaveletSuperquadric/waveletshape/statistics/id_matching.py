"""Matching the ids that a user typed, or a spreadsheet saved, with those of cases."""

import re
from collections import Counter
from collections.abc import Collection

from ..core.parsing import normalize_name


def match_ids(ids: Collection[str], candidate_ids: Collection[str]) -> dict[str, str]:
    """Return the match among `candidate_ids` for each of `ids` that has one.

    Without an exact match, letter case, "sub-" and leading zeros may differ, provided that the
    match is unique. Spreadsheets drop such zeros.
    """
    id_counts = Counter(map(normalize_id, ids))
    candidate_counts = Counter(map(normalize_id, candidate_ids))
    candidates_by_key = {normalize_id(candidate): candidate for candidate in candidate_ids}
    exact_ids, matches = set(candidate_ids), {}
    for case_id in ids:
        key = normalize_id(case_id)
        if case_id in exact_ids:
            matches[case_id] = case_id
        elif id_counts[key] == candidate_counts[key] == 1:
            matches[case_id] = candidates_by_key[key]
    return matches


def normalize_id(case_id: str) -> str:
    """Return `case_id` without letter case, "sub-" and leading zeros."""
    return re.sub(r"^(sub-)?0*(?=.)", "", normalize_name(case_id))
