"""One self-contained HTML page of every case's outlines, in order of review priority."""

from __future__ import annotations

import base64
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from pathlib import Path
from string import Template

from ..core.defaults import DATA_DIRECTORY
from ..core.errors import InputError
from ..core.parsing import parse_number
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..io.atomic import write_atomically
from ..io.cases import sanitize_name
from ..io.tables import escape_formula
from ..serialization.file_names import THUMBNAIL_FILE
from ..serialization.result_rows import redact_source
from ..serialization.results_table import ResultsTable, TableRow, is_failed
from ..serialization.review_decisions import get_decision, read_reviewed_rows

REVIEW_PAGE_FILE = "review.html"
STATES = ("failed", "review", "rejected", "corrected", "accepted", "pass")
_PREVIEW_DIRECTORY = ".previews"
_TITLE = b"<title>WaveletShape review</title>"
_HEAD_BYTE_COUNT = 2000


def get_case_state(rows: Sequence[TableRow]) -> str:
    """Return the worst QC status of a case's `rows`. Each "review" needs its own resolution."""
    states = set(map(_get_row_state, rows))
    return next((state for state in STATES if state in states), "failed")


def get_row_names(rows: Sequence[TableRow]) -> list[str]:
    """Return a name for each of a case's `rows`: its side, and its structure if they differ."""
    if len({row.get("structure") for row in rows}) == 1:
        return [str(row.get("side", "")) for row in rows]
    return [f"{row['side']} {row['structure']}".removeprefix("unpaired ") for row in rows]


def sort_by_review_priority(table: ResultsTable) -> list[str]:
    """Return the ids of `table` by state, and within one by the width of the volume interval."""

    def get_priority(case_id: str) -> tuple[int, float]:
        rows = table.get_rows(case_id)
        relative_widths = [
            1 - _get_number(row, "volume_low_mm3") / _get_number(row, "volume_mm3")
            for row in rows
            if _get_number(row, "volume_mm3")
        ]
        return STATES.index(get_case_state(rows)), -max(relative_widths, default=0)

    return sorted(table.ids, key=get_priority)


def get_preview_path(case_directory: Path) -> Path:
    """Return the picture of the scan of `case_directory`, for a case that has no result."""
    return case_directory.parent / _PREVIEW_DIRECTORY / f"{case_directory.name}.jpg"


def protect_review_page(directory: Path) -> None:
    """Raise `InputError` if the review page would replace a file of the user's in `directory`."""
    if (path := directory / REVIEW_PAGE_FILE).is_file():
        with path.open("rb") as file:
            if _TITLE not in file.read(_HEAD_BYTE_COUNT):
                raise InputError(
                    f"{path} was not written by this command: move it, "
                    "or choose another output directory."
                )


def write_review_page(table: ResultsTable, *, progress: ProgressReporter = NO_PROGRESS) -> None:
    """Write the page beside `table`, with `progress`. Thumbnails are streamed, one at a time."""
    directory, case_ids = table.path.parent, sort_by_review_priority(table)
    protect_review_page(directory)
    reviewed_rows = {case_id: table.get_rows(case_id) for case_id in case_ids}
    with suppress(InputError):  # `compare` refuses a damaged table of decisions, with the cause
        reviewed_rows = read_reviewed_rows(table)
    counts = Counter(map(get_case_state, reviewed_rows.values()))
    filters = "".join(
        f'<label class="{state}"><input type="checkbox" value="{state}" checked> '
        f"{state} ({counts[state]})</label>"
        for state in STATES
        if counts[state]
    )
    page = Template((DATA_DIRECTORY / "review.html").read_text(encoding="utf-8"))
    head, tail = page.substitute(count=len(case_ids), filters=filters).split("<!-- cases -->")
    with (
        write_atomically(directory / REVIEW_PAGE_FILE) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        file.write(head)
        for count, case_id in enumerate(case_ids, start=1):
            file.write(_render_card(table, case_id, reviewed_rows[case_id]))
            progress.update(count / len(case_ids), "Writing the review page")
        file.write(tail)


def _get_row_state(row: TableRow) -> object:
    verdict, decision = row.get("verdict"), get_decision(row)
    if verdict == "failed" or decision == "rejected":
        return verdict if verdict == "failed" else decision
    if row.get("corrected"):
        return "corrected"
    return decision if verdict == "review" and decision else verdict


def _render_card(table: ResultsTable, case_id: str, rows: Sequence[TableRow]) -> str:
    """Return the card of `case_id`, whose `rows` are those of `table` with the page's decisions."""
    state, directory = get_case_state(rows), table.path.parent / sanitize_name(case_id)
    lines = list(map(_render_result, get_row_names(rows), rows, table.get_rows(case_id)))
    path = get_preview_path(directory) if all(map(is_failed, rows)) else directory / THUMBNAIL_FILE
    if path.is_file():
        data = base64.b64encode(path.read_bytes()).decode()
        lines.insert(0, f'<img loading="lazy" alt="Slices" src="data:image/jpeg;base64,{data}">')
    return (
        f'<article class="{state}"><h2>{escape(case_id)}</h2><b>{state}</b>'
        f"{''.join(lines)}</article>\n"
    )


def _render_result(name: str, row: TableRow, stored_row: TableRow) -> str:
    low, volume, high = (
        _get_number(row, f"volume{bound}_mm3") / 1000 for bound in ("_low", "", "_high")
    )
    interval_text = f" ({low:.2f} to {high:.2f})" if high else ""
    volume_text = f"{volume:.2f} mL{interval_text}" if volume else ""
    reason = redact_source(row, str(row.get("source", ""))).get("reason", "")
    if not is_failed(row) and (row.get("corrected") or row.get("verdict") == "pass"):
        reason = "corrected" if row.get("corrected") else ""
    text = escape(f"{name}: {volume_text} {reason}")
    if is_failed(row):
        return f"<p>{text}</p>"
    cells = {column: row.get(column, "") for column in ("id", "structure", "side", "volume_mm3")}
    cells |= {"previous": get_decision(stored_row), "decision": get_decision(row)}
    attributes = " ".join(
        f'data-{column}="{escape(str(escape_formula(cell)))}"' for column, cell in cells.items()
    )
    return (
        f'<p {attributes}><button value="accepted">Accept</button> '
        f'<button value="rejected">Reject</button> {text}</p>'
    )


def _get_number(row: TableRow, column: str) -> float:
    """Return 0 for an empty cell."""
    return 0 if math.isnan(value := parse_number(row.get(column))) else value
