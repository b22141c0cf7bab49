"""Assigning ids to the cases of one run, so that each has its own directory and occurs once."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.parsing import normalize_name
from .cases import Case, get_file_id


def assign_case_ids(cases: Sequence[Case], column: str) -> list[Case]:
    """Return `cases` with ids; those without one are named after their file in the field `column`.

    Files with the same name are distinguished by their parent directories, and a file that is
    listed again is dropped. Two cases may share an id only as the two sides of one subject,
    which for the column "image" are in one file.
    """
    cases = _drop_repeated_files(cases, column)
    file_ids = iter(_derive_unique_ids([getattr(case, column) for case in cases if not case.id]))
    cases = [replace(case, id=escape_undecodable(case.id or next(file_ids))) for case in cases]
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.directory_key, []).append(case)
    for directory_key, group in groups.items():
        if len(group) > 1 and not _is_one_case_by_side(group, column):
            remedy = ", or with a side in each row" + (" of one image" if column == "image" else "")
            raise InputError(
                f"{len(group)} cases would use the same directory '{directory_key}': "
                f"list them in a table with distinct ids{remedy}."
            )
    return cases


def split_ids_by_side(cases: Sequence[Case]) -> list[Case]:
    """Return `cases`, with its side appended to each id that two sides share, as in `s1-left`."""
    counts = Counter(case.id for case in cases)
    if len(counts) == len(cases):
        return list(cases)
    cases = [replace(c, id=f"{c.id}-{c.side}") if counts[c.id] > 1 else c for c in cases]
    return assign_case_ids(cases, "label")


def escape_undecodable(text: str) -> str:
    r"""Return `text` with each byte of a file name that is not UTF-8 written as in `\xe9`."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def normalize_case_id(case_id: str) -> str:
    """Return a key that is equal for `case_id` and for what a spreadsheet saves of it."""
    return re.sub(r"^0+(?=\d+$)", "", normalize_name(case_id.strip()))


def _drop_repeated_files(cases: Sequence[Case], column: str) -> list[Case]:
    """Keep one of several equal cases, and no unnamed case for a file that another case names."""
    resolved_parents: dict[Path, Path] = {}

    def resolve_file(case: Case) -> Path:
        # A link to a file is a case of its own, since data sets link equal files to one copy.
        path = Path(getattr(case, column))
        if path.parent not in resolved_parents:
            resolved_parents[path.parent] = path.parent.resolve()
        return resolved_parents[path.parent] / path.name

    paths = [resolve_file(case) for case in cases]
    named_paths = {path for case, path in zip(cases, paths, strict=True) if case.id}
    unique_cases: dict[tuple[object, ...], Case] = {}
    for case, path in zip(cases, paths, strict=True):
        if case.id or path not in named_paths:
            unique_cases.setdefault((case.id, path, case.side, case.seed_point, case.columns), case)
    return list(unique_cases.values())


def _is_one_case_by_side(cases: Sequence[Case], column: str) -> bool:
    sides = [case.side for case in cases]
    has_distinct_sides = sides in (["left", "right"], ["right", "left"])
    if column == "label":
        return has_distinct_sides and cases[0].id == cases[1].id
    seed_points = {case.seed_point for case in cases if case.seed_point and not case.side}
    is_one_scan = len({(case.id, case.image, case.series) for case in cases}) == 1
    return is_one_scan and (has_distinct_sides or len(seed_points) == len(cases))


def _derive_unique_ids(paths: list[Path]) -> list[str]:
    """Return the file ids of `paths`, prefixed with as many parent names as make them unique."""
    paths = [Path(os.path.normpath(path.absolute())) for path in paths]
    components = [(*path.parent.parts[1:], get_file_id(path).strip() or "_") for path in paths]
    depths = [1] * len(paths)
    while True:
        ids = [
            "_".join(names[-depth:]).strip()
            for names, depth in zip(components, depths, strict=True)
        ]
        counts = Counter(map(normalize_name, ids))
        duplicate_indices = [
            index
            for index, case_id in enumerate(ids)
            if counts[normalize_name(case_id)] > 1 and depths[index] < len(components[index])
        ]
        if not duplicate_indices:
            return ids
        for index in duplicate_indices:
            depths[index] += 1
