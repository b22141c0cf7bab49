"""Keeping a results directory's table true to its files, and accepting results in it."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..batch.case_directory import CaseDirectory, CaseUpdate
from ..batch.store import lock_directory
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..image.volume import Volume
from ..io.case_ids import normalize_case_id
from ..io.cases import sanitize_name
from ..io.volumes import read_volume
from ..reports.review_page import write_review_page
from ..serialization.columns import ACCEPTED_COLUMN, RESERVED_COLUMNS
from ..serialization.file_names import LABELS_FILE
from ..serialization.result_rows import open_segmentation_table, validate_results_directory
from ..serialization.results_table import (
    ResultsTable,
    TableRow,
    find_matching_row,
    is_failed,
    is_same_result,
)
from ..serialization.run_records import RunRecord, read_run_record
from .stored_case import StoredCase, commit_update
from .stored_scans import read_stored_scan


def as_case_ids(case_ids: str | Iterable[str]) -> list[str]:
    """Convert `case_ids`, one id or several, to a list."""
    return [case_ids] if isinstance(case_ids, str) else [*map(str, case_ids)]


def needs_measurement(directory: CaseDirectory) -> bool:
    """Return whether the record of `directory` may not describe its label maps."""
    record = directory.record
    return bool(
        record and (directory.has_new_edits or (record.is_migrated and record.is_corrected))
    )


def refresh_results(output_directory: Path, *, progress: ProgressReporter = NO_PROGRESS) -> None:
    """Measure the labels that were edited in `output_directory`, reporting to `progress`.

    Call it before reading the table. Nothing is written, or locked, if that is up to date.
    """
    table = open_segmentation_table(output_directory)
    if any(_find_outdated_case(table, case_id) for case_id in table.ids):
        with lock_directory(output_directory):
            table = open_segmentation_table(output_directory)
            refresh_rows(table, table.ids, progress=progress)
            write_review_page(table)


def refresh_rows(
    table: ResultsTable, case_ids: Iterable[str], *, progress: ProgressReporter = NO_PROGRESS
) -> None:
    """Make the rows of `case_ids` in `table` describe their files, reporting to `progress`.

    They are outdated after an edit, or after a run was killed. Hold the directory's lock.
    """
    directories = {case_id: _find_outdated_case(table, case_id) for case_id in case_ids}
    outdated = [
        (key, item, item.record) for key, item in directories.items() if item and item.record
    ]
    if not outdated:
        return
    with table:
        for (case_id, directory, record), case_progress in progress.split_over(outdated):
            case_progress.update(0, "Measuring edited labels")
            update = CaseUpdate(record.rows)
            if needs_measurement(directory):
                with suppress(InputError):  # a damaged case fails when it is run, with this reason
                    image = _read_scan_or_labels(directory.path, record)
                    case = StoredCase.from_record(directory.path, case_id, record, image)
                    update = case.stage_measurement(directory, record)
            commit_update(update, table, case_id)


def accept_results(
    output_directory: Path,
    case_ids: str | Iterable[str],
    side: str | None = None,
    structure: str | None = None,
    *,
    reject: bool = False,
) -> list[TableRow]:
    """Accept the results of `case_ids` in `output_directory` as they are, and return their rows.

    `side` and `structure` select among a case's results. A failed one cannot be accepted.
    With `reject`, they are marked as rejected instead.
    """
    validate_results_directory(output_directory)
    with lock_directory(output_directory):
        table = open_segmentation_table(output_directory)
        case_ids = [
            *dict.fromkeys(_find_case_id(table, case_id) for case_id in as_case_ids(case_ids))
        ]
        refresh_rows(table, table.ids)

        def is_selected(row: TableRow) -> bool:
            name = str(row.get("structure") or structure).lower()
            has_name = structure is None or structure.lower() == name
            return has_name and side in (None, "both", row["side"]) and not is_failed(row)

        for case_id in case_ids:
            if not any(map(is_selected, table.get_rows(case_id))):
                subject = " ".join(filter(None, (side, structure or "result")))
                raise InputError(f"{case_id} has no {subject} to accept: segment it first.")
        with table:
            for case_id in case_ids:
                rows = [
                    {c: cell for c, cell in row.items() if RESERVED_COLUMNS.fullmatch(c)}
                    | ({ACCEPTED_COLUMN: "no" if reject else "yes"} if is_selected(row) else {})
                    for row in table.get_rows(case_id)
                ]
                table.set_rows(case_id, rows)
        write_review_page(table)
    return [row for case_id in case_ids for row in table.get_rows(case_id) if is_selected(row)]


def _find_case_id(table: ResultsTable, case_id: str) -> str:
    key = normalize_case_id(case_id)
    matches = [case_id] if table.get_rows(case_id) else []
    matches = matches or [other for other in table.ids if normalize_case_id(other) == key]
    if len(matches) != 1:
        example = next(iter(matches or table.ids), "")
        raise InputError(f"{table.path} has no case '{case_id}': give an id such as {example}.")
    return matches[0]


def _find_outdated_case(table: ResultsTable, case_id: str) -> CaseDirectory | None:
    """Return the directory of `case_id`, if its rows in `table` may not describe its files."""
    path, rows = table.path.parent / sanitize_name(case_id), table.get_rows(case_id)
    try:
        directory = CaseDirectory(path, read_run_record(path))
    except InputError:
        return None
    if not (record := directory.record) or "verdict" not in record.rows[0]:
        return None
    # A row that the user has removed is not restored.
    pairs = [(find_matching_row(stored, rows), stored) for stored in record.rows]
    current_count = sum(
        is_same_result(row, stored) and bool(row.get("corrected")) == bool(stored.get("corrected"))
        for row, stored in pairs
        if row
    )
    return directory if current_count < len(rows) or needs_measurement(directory) else None


def _read_scan_or_labels(path: Path, record: RunRecord) -> Volume:
    """Return the scan of the case in `path`; if that is gone or changed, its labels stand in."""
    with suppress(InputError):
        return read_stored_scan(record.locate_source(path), record)
    return read_volume(path / LABELS_FILE)
