"""Recognising the cases of a run among those that an output directory already holds."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from ..core.parsing import normalize_name
from ..io.case_ids import escape_undecodable, normalize_case_id
from ..io.cases import SERIES_COLUMN, Case, sanitize_name
from ..serialization.results_table import ResultsTable
from ..serialization.run_records import hash_source_file


class StoredSource(NamedTuple):
    """The input of a stored case: its `path`, and digests of its bytes and of its decoded content.

    A digest that is not known is "". `side` and the DICOM `series` are as they were requested.
    """

    path: str
    file_digest: str
    content_digest: str = ""
    side: str | None = None
    series: str = ""


@dataclass(frozen=True)
class RunSource:
    """A `case` of a run, its input `path`, and `read_digest`, which decodes and hashes that."""

    case: Case
    path: Path
    read_digest: Callable[[], str] = str

    @cached_property
    def file_digest(self) -> str:
        return hash_source_file(self.path)

    @cached_property
    def content_digest(self) -> str:
        """Empty if the input cannot be read."""
        try:
            return self.read_digest()
        except InputError:
            return ""

    def has_path_of(self, stored: StoredSource) -> bool:
        """Return whether `stored` was read from this path, and from the same DICOM series."""
        # A number, a description and the default choice can all select one series.
        return _normalize_path(self.path) == _normalize_path(stored.path) and (
            self.case.series == stored.series or self.has_content_of(stored)
        )

    def has_content_of(self, stored: StoredSource) -> bool:
        """Return whether `stored` had this content, wherever it was."""
        if stored.file_digest and stored.file_digest == self.file_digest:
            return True
        return bool(stored.content_digest) and stored.content_digest == self.content_digest


def match_stored_cases(
    sources: Mapping[str, RunSource],
    stored: Mapping[str, StoredSource],
    may_replace: Callable[[str], bool] | None,
) -> dict[str, str]:
    """Return the id under which each of `sources` is stored; both mappings are by case id.

    A case is recognised by its input's path or content, and keeps the id that it first got. Raises
    `InputError` if an input would get a second id, or if its directory holds another input's
    result and `may_replace` is None or false for its id.
    """
    matches: dict[str, str] = {}
    unclaimed = dict(stored)

    def claim_cases(list_candidates: Callable[[RunSource], Iterable[str]], is_named: bool) -> None:
        for case_id, source in sources.items():
            if case_id in matches or not unclaimed:
                continue
            for stored_id in (key for key in list_candidates(source) if key in unclaimed):
                if is_named or not source.case.has_explicit_id:
                    matches[case_id] = stored_id
                    del unclaimed[stored_id]
                    break
                if source.case.side == stored[stored_id].side:
                    raise InputError(
                        f"{source.path} is already in the output directory as '{stored_id}': "
                        f"use that id for '{case_id}', or remove that case's directory."
                    )

    by_name = _group_ids(stored, lambda key: normalize_case_id(sanitize_name(key)))

    def list_namesakes(source: RunSource) -> list[str]:
        stored_ids = by_name.get(normalize_case_id(source.case.directory_name), [])
        return sorted(stored_ids, key=lambda key: key != source.case.id)

    claim_cases(lambda s: (key for key in list_namesakes(s) if s.has_path_of(stored[key])), True)
    claim_cases(lambda s: (key for key in list_namesakes(s) if s.has_content_of(stored[key])), True)
    if len(matches) < len(sources):
        by_path = _group_ids(unclaimed, lambda key: _normalize_path(stored[key].path))

        def list_ids_by_path(source: RunSource) -> Iterable[str]:
            stored_ids = by_path.get(_normalize_path(source.path), [])
            return (key for key in stored_ids if source.has_path_of(stored[key]))

        claim_cases(list_ids_by_path, False)
        claim_cases(_create_move_finder(unclaimed), False)
    by_directory = {normalize_name(sanitize_name(key)): key for key in stored}
    for case_id, source in sources.items():
        stored_id = by_directory.get(source.case.directory_key)
        if case_id not in matches and stored_id is not None:
            # A missing input is left to fail as its own case, which changes no file.
            is_replaceable = not source.path.exists() or (may_replace and may_replace(case_id))
            if stored_id not in unclaimed or not is_replaceable:
                can_redo = may_replace and stored_id in unclaimed
                remedy = f", or use --redo {case_id}, which keeps a copy" if can_redo else ""
                stored_name = _describe_input(stored[stored_id].path, stored[stored_id].series)
                raise InputError(
                    f"'{stored_id}' holds the result for {stored_name}, not "
                    f"{_describe_input(source.path, source.case.series)}: "
                    f"give the case another id or output directory{remedy}."
                )
            matches[case_id] = stored_id
    return {case_id: matches.get(case_id, case_id) for case_id in sources}


def rename_rows_without_results(
    table: ResultsTable, sources: Mapping[str, RunSource], stored_ids: Iterable[str]
) -> None:
    """Give the rows of `table` for one of `sources`, by id, to that id if they have another.

    Those of `stored_ids` stay. So a case that failed under an earlier id is not listed twice.
    """
    ids_by_source = {
        (escape_undecodable(str(source.path)), source.case.series): case_id
        for case_id, source in sources.items()
    }
    for old_id in set(table.ids).difference(sources, stored_ids):
        row = table.get_rows(old_id)[0]
        if new_id := ids_by_source.get((str(row.get("source")), str(row.get(SERIES_COLUMN, "")))):
            table.rename_case(old_id, new_id)


def _create_move_finder(stored: Mapping[str, StoredSource]) -> Callable[[RunSource], list[str]]:
    """Return a function that lists the ids of `stored` whose file was moved or copied to a path."""
    moved_ids = {key for key, source in stored.items() if not Path(source.path).exists()}
    by_file = _group_ids(stored, lambda key: stored[key].file_digest)
    unhashed_ids = [key for key in by_file.pop("", []) if key in moved_ids]
    by_content = _group_ids(unhashed_ids, lambda key: stored[key].content_digest)
    by_content.pop("", None)

    def list_stored_ids(source: RunSource) -> list[str]:
        stored_ids = [
            key
            for key in (by_file.get(source.file_digest, []) if by_file else [])
            if key in moved_ids or Path(stored[key].path).name == source.path.name
        ]
        return stored_ids or (by_content.get(source.content_digest, []) if by_content else [])

    return list_stored_ids


def _describe_input(path: Path | str, series: str) -> str:
    return f"series '{series}' of {path}" if series else str(path)


def _group_ids(case_ids: Iterable[str], get_key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for case_id in case_ids:
        groups.setdefault(get_key(case_id), []).append(case_id)
    return groups


def _normalize_path(path: Path | str) -> str:
    return os.path.normcase(os.path.normpath(path))
