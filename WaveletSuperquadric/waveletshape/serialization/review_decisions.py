"""A reviewer's decisions: the `accepted` cells of `results.csv`, and the review page's table."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ..core.errors import InputError
from ..core.parsing import normalize_name, parse_number
from ..io.tables import Row, read_table, unescape_formula
from ..statistics.id_matching import match_ids
from .columns import ACCEPTED_COLUMN
from .results_table import ResultsTable, TableRow, is_accepted

type Decision = Literal["accepted", "rejected", ""]
type RowsById = Mapping[str, Sequence[TableRow]]

REVIEW_FILE = "review.csv"
_REJECTING_CELLS = ("no", "n", "false", "0", "reject", "rejected")
_CELL_BY_DECISION = {"accepted": "yes", "rejected": "no"}


class ReviewedRows(NamedTuple):
    """The `rows` by case id with the decisions applied, and a line on each one that is `unused`."""

    rows: dict[str, list[TableRow]]
    unused: list[str]


def get_decision(row: TableRow) -> Decision:
    """Return the decision in the `accepted` cell of `row`."""
    cell = str(row.get(ACCEPTED_COLUMN, "")).lower()
    if is_accepted(row) or cell in ("accept", "accepted"):
        return "accepted"
    return "rejected" if cell in _REJECTING_CELLS else ""


def read_reviewed_rows(table: ResultsTable) -> dict[str, list[TableRow]]:
    """Return the rows of `table` by case id, with the decisions of the `review.csv` beside it."""
    rows = {case_id: table.get_rows(case_id) for case_id in table.ids}
    path = table.path.parent / REVIEW_FILE
    return apply_decisions(rows, [path] if path.is_file() else []).rows


def apply_decisions(rows: RowsById, paths: Iterable[Path]) -> ReviewedRows:
    """Enter the decisions of the tables `paths` in a copy of `rows`; a later one prevails.

    A line without a structure or a side applies to all. A line with `volume_mm3` applies while the
    result has that volume, and one with `previous` while `results.csv` holds that decision.
    """
    reviewed, unused = {case_id: list(items) for case_id, items in rows.items()}, []
    for path in paths:
        lines = [line for line in read_table(path, ("id", "decision")) if line["decision"]]
        matches = match_ids({unescape_formula(line["id"]) for line in lines}, rows)
        for line in lines:
            decision, line_id = _parse_decision(line), unescape_formula(line["id"])
            case_id = matches.get(line_id, "")
            case_rows = rows.get(case_id, ())
            indices = [index for index, row in enumerate(case_rows) if _is_selected(row, line)]
            current_indices = [i for i in indices if _is_current(case_rows[i], line, decision)]
            for index in current_indices:
                cell = _CELL_BY_DECISION[decision]
                reviewed[case_id][index] = {**case_rows[index], ACCEPTED_COLUMN: cell}
            if not current_indices:
                name = " ".join(filter(None, (line_id, line["side"], line["structure"])))
                cause = "it has changed since" if indices else "there is no such result"
                unused.append(f"The decision on {name} in {path.name} is not used: {cause}.")
    return ReviewedRows(reviewed, unused)


def _parse_decision(line: Row) -> Decision:
    if not (decision := get_decision({ACCEPTED_COLUMN: line["decision"]})):
        raise InputError(
            f"{line.source_location}: '{line['decision']}' is no decision. "
            "Write accepted or rejected."
        )
    return decision


def _is_selected(row: TableRow, line: Row) -> bool:
    cells = ((unescape_formula(line[c]), str(row.get(c, ""))) for c in ("structure", "side"))
    return all(not a or not b or normalize_name(a) == normalize_name(b) for a, b in cells)


def _is_current(row: TableRow, line: Row, decision: Decision) -> bool:
    if "previous" in line.cells and get_decision(row) not in (line["previous"].lower(), decision):
        return False
    if not line["volume_mm3"]:
        return True
    return math.isclose(line.get_number("volume_mm3"), parse_number(row.get("volume_mm3")))
