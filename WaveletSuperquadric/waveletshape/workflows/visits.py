"""Making a `Visit` of a new segmentation, or of a stored case."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..clinical.dates import parse_dates
from ..clinical.demographics import Demographics, find_cell, validate_cells
from ..clinical.scan_type import ScanType
from ..clinical.visit import Visit
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..io.atomic import PathLike
from ..io.bids import read_bids_cells
from ..io.cases import SUBJECT_COLUMN
from ..io.dicom.patients import IDENTIFIER_KEYWORDS, get_header_cells
from ..io.notes import log_note
from ..segmentation.result import Segmentation
from ..serialization.label_tables import decode_structure_id
from ..serialization.percentile_cells import split_model_cell
from ..serialization.result_rows import open_segmentation_table
from ..serialization.review_decisions import get_decision, read_reviewed_rows
from ..serialization.run_records import read_run_record
from .correct import correct_segmentation
from .inputs import ImageLike, as_volume
from .scan_description import find_head
from .segment_batch import SegmentJob
from .stored_case import StoredCase
from .stored_scans import read_stored_scan


def create_visit(
    result: Segmentation, model_name: str, model_digest: str, cells: Mapping[str, object]
) -> Visit:
    """Return the visit of `result`, by the model `model_name` with `model_digest`.

    The age, sex, date and identifiers are those of `cells`, or else of the scan's DICOM header.
    An unreadable one raises `InputError`.
    """
    cells, head = {**get_header_cells(result.image), **cells}, find_head(result.image, result.head)
    (date,) = parse_dates([find_cell(cells, "date")])
    captions = {"id": "Case", SUBJECT_COLUMN: "Person"} | {c: c for c in IDENTIFIER_KEYWORDS}
    return Visit(
        result,
        model_name,
        model_digest,
        ScanType.from_image(result.image, head),
        head,
        Demographics.from_cells(cells),
        date,
        date.toordinal() if date else None,
        {caption: str(cells[column]) for column, caption in captions.items() if cells.get(column)},
    )


def segment_visit(
    image: ImageLike,
    model: PathLike,
    cells: Mapping[str, object],
    *,
    series: str | int | None = None,
    progress: ProgressReporter = NO_PROGRESS,
) -> Visit:
    """Segment the DICOM `series` of `image` with `model`, a name or a file, with `progress`.

    `cells` are as for `create_visit`, and prevail over those of a BIDS data set.
    """
    validate_cells(cells)
    job, volume = SegmentJob.from_model(model), as_volume(image, series=series)
    if isinstance(image, str | os.PathLike):
        cells = {**read_bids_cells(Path(image)), **cells}
    result = job.segmenter.segment_image(volume, progress=progress)
    return create_visit(result, Path(model).stem, job.model_digest, cells)


def read_visit(case_directory: Path, cells: Mapping[str, object] | None = None) -> Visit:
    """Read the case in `case_directory`, with its corrections and its row of `results.csv`.

    `cells`, as for `create_visit`, prevail over the row's. An unreadable cell of the row is noted,
    and counts as missing.
    """
    path = Path(os.path.normpath(case_directory.absolute()))
    if not (record := read_run_record(path)) or "verdict" not in record.rows[0]:
        raise InputError(
            f"{case_directory} is not a case with a result: give DIR/<id> of the command 'segment'."
        )
    case_id = record.case_id or path.name
    table_rows = read_reviewed_rows(open_segmentation_table(path.parent)).get(case_id, [])
    # Version 1 records a moved scan's new path only in the table.
    has_moved = record.is_migrated and table_rows and table_rows[0].get("source")
    source = Path(str(table_rows[0]["source"])) if has_moved else record.locate_source(path)
    case = StoredCase.from_record(path, case_id, record, read_stored_scan(source, record))
    result = correct_segmentation(case.automatic, case.points, case.manual_masks)
    row = {"id": case_id, **(table_rows or record.rows)[0]}
    visit = create_visit(
        result, *split_model_cell(record.rows[0]), _drop_unreadable(row, cells or {})
    )
    if len({split_model_cell(item) for item in record.rows}) > 1:
        visit = replace(visit, model_digest="")  # no reference is for a mixture
    decisions = dict.fromkeys(case.corrected_ids, "corrected") | {
        decode_structure_id({"structure": record.model_name, **item}): decision
        for item in table_rows
        if (decision := get_decision(item))
    }
    return replace(visit, decisions=decisions)


def _drop_unreadable(row: Mapping[str, object], cells: Mapping[str, object]) -> dict[str, object]:
    """Return the identifiers and the readable age, sex and date of `row`, and then `cells`."""
    readable = {column: row[column] for column in ("id", SUBJECT_COLUMN) if column in row}
    for field in {"age", "sex"} - cells.keys():
        try:
            validate_cells({field: find_cell(row, field)})
            readable[field] = find_cell(row, field)
        except InputError as error:
            log_note(row["id"], str(error))
    with suppress(InputError):  # only a change needs the date, and it reads the whole column
        readable["date"] = parse_dates([find_cell(row, "date")])[0]
    return readable | dict(cells)
