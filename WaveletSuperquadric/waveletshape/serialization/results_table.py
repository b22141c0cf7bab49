"""The table of an output directory, which grows as more cases are run into that directory."""

import math
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from ..core.errors import InputError, OutputError
from ..core.parsing import parse_number
from ..io.atomic import get_backup_directory, write_atomically
from ..io.case_ids import escape_undecodable, normalize_case_id
from ..io.cases import sanitize_name
from ..io.tables import read_table, unescape_formula, write_table
from .columns import ACCEPTED_COLUMN, RESERVED_COLUMNS, escape_user_columns
from .run_records import read_run_records

type TableRow = Mapping[str, object]

_MAX_WRITE_TIME_FRACTION = 0.01
_MIN_WRITE_INTERVAL_SECONDS = 2
_KEY_COLUMNS = ("structure", "side", "part", "class")  # they tell one case's rows apart
_SIZE_COLUMNS = ("volume_mm3", "a1_mm", "a2_mm", "a3_mm")
_AFFIRMATIVE_CELLS = ("yes", "y", "x", "true", "1")


def is_failed(row: TableRow) -> bool:
    """Return whether `row` reports a failure in place of a result."""
    return bool(row.get("error")) or row.get("verdict") == "failed"


def is_accepted(row: TableRow) -> bool:
    """Return whether the user has accepted the result in `row` as it is."""
    return str(row.get(ACCEPTED_COLUMN, "")).lower() in _AFFIRMATIVE_CELLS


def is_same_result(first: TableRow, second: TableRow) -> bool:
    """Return whether the rows `first` and `second` have the same verdict, volume and half-axes."""
    return first.get("verdict") == second.get("verdict") and all(
        _is_same_cell(first.get(column), second.get(column)) for column in _SIZE_COLUMNS
    )


def find_matching_row(row: TableRow, candidates: Iterable[TableRow]) -> TableRow | None:
    """Return the one of a case's `candidates` that is for the same structure and side as `row`."""
    keys = [(column, row[column]) for column in _KEY_COLUMNS if column in row]
    matches = (
        candidate
        for candidate in candidates
        # Version 0.3.0 has no column `structure`.
        if all(
            candidate.get(c) == cell or (c == "structure" and not candidate.get(c))
            for c, cell in keys
        )
    )
    return next(matches, None)


class ResultsTable:
    """Rows by case id. Every such table has `columns`; rows may add more, and so may the user.

    `user_columns` are written even if they are empty, for the user to fill in. `derive_cells` takes
    a case's rows, and returns them with the cells that follow from their other cells.

    As a context manager it is written periodically and on any exit, so an interrupted run keeps
    the rows of its finished cases. Without `keep_existing`, only the rows that are set are written.
    With `keep_backup`, or without `keep_existing`, the earlier file is copied to a backup
    directory if one of its results is changed or dropped.
    """

    def __init__(
        self,
        path: Path,
        columns: Sequence[str],
        *,
        user_columns: Sequence[str] = (),
        keep_existing: bool = True,
        keep_backup: bool = False,
        derive_cells: Callable[[Sequence[TableRow]], list[TableRow]] = list,
    ) -> None:
        self.path, self._required_columns = path, tuple(columns)
        self._keep_existing, self._keep_backup = keep_existing, keep_backup or not keep_existing
        self._user_columns, self._derive_cells = dict.fromkeys(user_columns), derive_cells
        self._rows: dict[str, list[TableRow]] = {}
        self._new_rows: dict[str, Sequence[TableRow]] = {}
        self._renamed_ids: dict[str, str] = {}
        self._ordered_ids: dict[str, None] = {}
        self._next_write_time = 0.0
        self._read_file()

    def __enter__(self) -> Self:
        if self.path.exists():
            self._write_file()  # fails before any long work if a spreadsheet has locked it
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._new_rows or not error_type:
            self._write_file()

    @property
    def ids(self) -> list[str]:
        """The cases that have rows, in the table's order."""
        return [case_id for case_id in self._rows if case_id and self.get_rows(case_id)]

    def get_rows(self, case_id: str) -> list[TableRow]:
        """Return the rows of `case_id`, if any."""
        is_current = self._keep_existing or case_id in self._new_rows
        return self._rows.get(case_id, []) if is_current else []

    def set_order(self, case_ids: Iterable[str]) -> None:
        """Keep `case_ids` in this order, whichever finishes first, now or in an interrupted run.

        The rows of other cases keep their positions. Those of an id that has no directory, and is
        one of `case_ids` as a spreadsheet saves it, become that case's.
        """
        self._ordered_ids = ordered_ids = dict.fromkeys(case_ids)
        new_ids = {normalize_case_id(key): key for key in ordered_ids if key not in self._rows}
        for case_id in [key for key in self._rows if key not in ordered_ids]:
            if case_id in new_ids and not (self.path.parent / sanitize_name(case_id)).exists():
                self.rename_case(case_id, new_ids[case_id])
        remaining_ids = iter(ordered_ids)
        order = [
            next(remaining_ids) if case_id in ordered_ids else case_id
            for case_id in self._rows | ordered_ids
        ]
        self._rows = {case_id: self._rows.get(case_id, []) for case_id in order}

    def rename_case(self, old_id: str, new_id: str) -> None:
        """Give the rows of `old_id` to `new_id`."""
        self._renamed_ids[old_id] = new_id
        rows = [{**row, "id": new_id} for row in self._rows.pop(old_id, [])]
        self._rows[new_id] = self._rows.get(new_id, []) + rows

    def set_rows(self, case_id: str, rows: Sequence[TableRow]) -> None:
        """Replace the rows of `case_id` by `rows`.

        The cells of the user's own columns are carried over, and so is `accepted` while the result
        is the same.
        """
        self._new_rows[case_id] = rows
        self._merge_rows(case_id, rows)
        if time.monotonic() > self._next_write_time:
            with suppress(OutputError, InputError):  # a spreadsheet may be saving or locking it
                self._write_file()

    def _merge_rows(self, case_id: str, rows: Sequence[TableRow]) -> None:
        previous_rows, merged_rows = self._rows.get(case_id, []), []
        for row in rows:
            previous = find_matching_row(row, previous_rows) or {}
            cells = {"id": case_id, **row}
            cells |= {c: cell for c, cell in self._get_user_cells(previous) if c not in row}
            if previous.get(ACCEPTED_COLUMN) and is_same_result(previous, row):
                cells.setdefault(ACCEPTED_COLUMN, previous[ACCEPTED_COLUMN])
            merged_rows.append(cells)
        for previous in previous_rows:
            if merged_rows and not any(find_matching_row(row, [previous]) for row in rows):
                merged_rows[0] = merged_rows[0] | {
                    column: cell
                    for column, cell in self._get_user_cells(previous)
                    if column not in rows[0] and not merged_rows[0].get(column)
                }
        self._rows[case_id] = self._derive_cells(merged_rows)

    def _get_user_cells(self, row: TableRow) -> list[tuple[str, object]]:
        return [
            (column, cell)
            for column, cell in row.items()
            if column not in self._required_columns and not RESERVED_COLUMNS.fullmatch(column)
        ]

    def _read_file(self) -> None:
        self._file_version, rows, self._header_cells = self._get_file_version(), [], {}
        self._content = self.path.read_bytes() if self.path.is_file() else b""
        try:
            existing_rows = read_table(self.path, self._required_columns) if self._content else []
        except InputError as error:
            raise InputError(
                f"{self.path} is not a table as this command writes it ({str(error).rstrip('.')}): "
                "repair or move it, or choose another output directory."
            ) from error
        for row in existing_rows:
            cells: dict[str, object] = {
                unescape_formula(column or "unnamed"): unescape_formula(cell)
                for column, cell in row.cells.items()
                if column or cell
            }
            cells = escape_user_columns(cells)
            rows.append(cells | ({ACCEPTED_COLUMN: "yes"} if is_accepted(cells) else {}))
        header = self._content.partition(b"\n")[0].decode("utf-8-sig", "replace")
        for cell in re.split("[,;\t]", header):
            self._header_cells[cell.strip('" \r').lower()] = cell.strip('" \r')
        self._columns = dict.fromkeys([*self._required_columns, *(c for r in rows for c in r)])
        self._rows = {}
        for cells in _restore_case_ids(rows, self.path.parent):
            self._rows.setdefault(str(cells.get("id", "")), []).append(cells)
        self._rows_as_read = dict(self._rows)

    def _get_file_version(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.is_file() else None
        return status and (status.st_mtime_ns, status.st_size)

    def _write_file(self) -> None:
        start_time = time.monotonic()
        if self._get_file_version() != self._file_version:  # the user has saved it meanwhile
            self._read_file()
            for old_id, new_id in list(self._renamed_ids.items()):
                self.rename_case(old_id, new_id)
            self.set_order(self._ordered_ids)
            for case_id, new_rows in self._new_rows.items():
                self._merge_rows(case_id, new_rows)
        if self._keep_backup and self._has_changed_results():
            with write_atomically(get_backup_directory(self.path.parent) / self.path.name) as path:
                path.write_bytes(self._content)
            self._keep_backup = False
        for case_id in self._rows.keys() - self._new_rows.keys():
            self._rows[case_id] = self._derive_cells(self._rows[case_id])
        rows = [row for case_id in self._rows for row in self.get_rows(case_id)]
        # The longest row sets the order of the extra columns, wherever the failures are.
        columns = self._columns | dict.fromkeys(
            column for row in sorted(rows, key=len, reverse=True) for column in row
        )
        columns |= self._user_columns
        names = {column: self._header_cells.get(column, column) for column in columns}
        cells = ({names[c]: _to_encodable(cell) for c, cell in row.items()} for row in rows)
        write_table(self.path, list(names.values()), cells)
        self._file_version = self._get_file_version()
        duration = time.monotonic() - start_time
        interval = max(duration / _MAX_WRITE_TIME_FRACTION, _MIN_WRITE_INTERVAL_SECONDS)
        self._next_write_time = start_time + interval

    def _has_changed_results(self) -> bool:
        for case_id, rows in self._rows_as_read.items():
            for row in rows:
                current = find_matching_row(row, self.get_rows(case_id)) or {}
                if not all(_is_same_cell(cell, current.get(c)) for c, cell in row.items()):
                    return True
        return False


def _is_same_cell(first: object, second: object) -> bool:
    first, second = ("" if cell is None else str(cell) for cell in (first, second))
    return first == second or math.isclose(parse_number(first), parse_number(second))


def _to_encodable(cell: object) -> object:
    return escape_undecodable(cell) if isinstance(cell, str) and not cell.isascii() else cell


def _restore_case_ids(rows: list[dict[str, object]], directory: Path) -> list[dict[str, object]]:
    """Undo what a spreadsheet does to ids such as 007 or 1-2, by the run records of `directory`."""
    listed_names = {sanitize_name(str(row.get("id", ""))) for row in rows}
    if not any(row.get("source") for row in rows):
        return rows
    unlisted_ids: dict[object, list[str]] = {}
    for case_id, record in read_run_records(directory, listed_names).items():
        unlisted_ids.setdefault(escape_undecodable(record.source), []).append(case_id)
    for row in rows:
        saved_id, case_ids = str(row.get("id", "")), unlisted_ids.get(row.get("source"), [])
        matches = [key for key in case_ids if normalize_case_id(key) == normalize_case_id(saved_id)]
        if not matches and case_ids and not (directory / sanitize_name(saved_id)).exists():
            matches = case_ids
        if len(matches) == 1:
            row["id"] = matches[0]
    return rows
