"""Joining a table of covariates to the cases of a study, of surfaces or of contours."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from ..io.tables import read_table, unescape_formula
from ..statistics.analysis import Question
from ..statistics.id_matching import match_ids
from ..statistics.options import OTHER_SIDE, AnalysisOptions, Cells

_ID_COLUMNS = ("id", "participant_id", "subject", "subject_id", "subject id")


class JoinedTable(NamedTuple):
    """`options` for the `rows` by case id, and the reason for each id that is `unmatched`."""

    options: AnalysisOptions
    rows: dict[str, Cells]
    unmatched: dict[str, str]

    def select_cases(self, ids: Collection[str]) -> tuple[Question, list[str], dict[str, str]]:
        """Return the question for the usable `ids`, its cases, and why others are incomplete."""
        options, rows = self.options, {case_id: self.rows[case_id] for case_id in ids}
        question = Question(options, options.read_covariates(rows), options.read_subject_ids(rows))
        return question, *options.select_cases(rows, question.covariates)


def join_covariates(
    cases: Sequence[tuple[str, Cells]], table: Path | None, options: AnalysisOptions
) -> JoinedTable:
    """Join `table` to `cases`, which are ids with their own cells, for the analysis `options`.

    An id may occur several times, but may have only one value in each column that is needed.
    """
    table_rows = read_covariate_table(table) if table else {}
    options = options.bind_table([*(cells for _, cells in cases), *table_rows.values()])
    rows, unmatched = _merge_cells(cases, options.columns), dict[str, str]()
    options = replace(
        options,
        patient=_resolve_case_id(options.patient, rows),
        against=_resolve_case_id(options.against, rows),
    )
    if table is None:
        return JoinedTable(options, rows, unmatched)
    matches = match_ids(rows, table_rows)
    # In BIDS, a subject's row applies to each of their scans.
    subject_ids = {i: cells.get("person", "") for i, cells in rows.items() if i not in matches}
    subject_matches = match_ids(set(subject_ids.values()), table_rows)
    matches |= {c: subject_matches[s] for c, s in subject_ids.items() if s in subject_matches}
    if not matches:
        raise InputError(
            f"No id of {table} (such as {next(iter(table_rows), 'none')}) is a case's "
            f"(such as {next(iter(rows), 'none')}): make them agree."
        )
    for case_id in rows.keys() - matches - {options.patient}:  # a patient may bring its own cells
        unmatched[case_id] = f"It has no row in {table.name}."
    for row_id in table_rows.keys() - matches.values():
        rows[row_id], unmatched[row_id] = table_rows[row_id], "It has a row, but no shape."
    rows |= {case_id: {**rows[case_id], **table_rows[i]} for case_id, i in matches.items()}
    return JoinedTable(options, rows, dict(sorted(unmatched.items())))


def _merge_cells(cases: Sequence[tuple[str, Cells]], columns: Sequence[str]) -> dict[str, Cells]:
    rows: dict[str, Cells] = {}
    for case_id, all_cells in cases:
        cells = {name: cell for name, cell in all_cells.items() if cell or name not in columns}
        previous = rows.get(case_id, {})
        for name in cells.keys() & columns:
            if previous.get(name, "") not in ("", cells[name]):
                raise InputError(
                    f"The {name} of {case_id} differs between its sides or structures: choose one "
                    "with --side or --structure."
                )
        rows[case_id] = {**all_cells, **previous, **cells}
    return rows


def _resolve_case_id(case_id: str, ids: Collection[str]) -> str:
    if case_id in ("", OTHER_SIDE):
        return case_id
    if not (matches := match_ids([case_id], ids)):
        raise InputError(f"There is no case {case_id}: give an id such as {next(iter(ids), '')}.")
    return matches[case_id]


def read_covariate_table(table: Path) -> Mapping[str, Cells]:
    """Return the cells of each row of `table`, by its id."""
    cells_by_id: dict[str, Cells] = {}
    for row in read_table(table, *([column] for column in _ID_COLUMNS)):
        row_id = unescape_formula(next(row[name] for name in _ID_COLUMNS if name in row.cells))
        if not row_id or cells_by_id.setdefault(row_id, row.cells) != row.cells:
            cause = f"repeats the id {row_id}" if row_id else "has no id"
            raise InputError(f"{row.source_location} {cause}: keep one row for each case.")
    return cells_by_id
