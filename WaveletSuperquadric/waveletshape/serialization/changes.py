"""The rows of `change.csv`, and the record (`change.json`) from which a report is drawn."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise
from pathlib import Path

from ..clinical.change import Change, StructureChange, count_years, validate_visit_count
from ..clinical.demographics import MAX_AGE_YEARS
from ..clinical.surface_change import SurfaceChange
from ..clinical.visit import Visit
from ..io.validation import Record, open_validated, validate_array, validate_format, validate_range
from .label_tables import decode_structure_id, encode_structure_id

FORMAT, VERSION = "waveletshape-change", 1
CHANGE_TABLE_FILE, STEPS_TABLE_FILE, CHANGE_FILE = "change.csv", "steps.csv", "change.json"
SCANS_DIRECTORY, PEOPLE_DIRECTORY = "scans", "people"
CHANGE_COLUMNS = (
    *("person", "structure", "side", "change_percent", "change_low_percent"),
    *("change_high_percent", "exceeds_error", "statement", "years", "annual_percent"),
    *("annual_low_percent", "annual_high_percent", "first_id", "last_id", "note"),
)


def build_change_rows(change: Change) -> list[Record]:
    """Return a row for each structure of `change`."""
    first_id, last_id = (change.visits[i].identifiers.get("Case", "") for i in (0, -1))
    rows = []
    for item in change:
        numbers = {}
        if (measurement := item.measurement) and item.interval_percent:
            numbers["change_percent"] = measurement.percent
            numbers["change_low_percent"], numbers["change_high_percent"] = item.interval_percent
        if item.annual_rate:
            rate, error = item.annual_rate
            numbers |= {"annual_percent": rate, "annual_low_percent": rate - error}
            numbers |= {"annual_high_percent": rate + error}
        row = encode_structure_id(item.structure_id)
        row |= {column: round(value, 2) + 0.0 for column, value in numbers.items()}  # never -0.0
        row |= (
            {"exceeds_error": "yes" if measurement.exceeds_error else "no"} if measurement else {}
        )
        row |= {} if item.years is None else {"years": round(item.years, 3)}
        row |= {"statement": item.statement, "first_id": first_id, "last_id": last_id}
        rows.append(row | {"note": item.note})
    return rows


def encode_change(change: Change, digests: Sequence[Mapping[str, str]]) -> Record:
    """Return `change` as plain data, with the `digests` of each visit's stored case."""
    visits = [
        {"id": visit.identifiers["Case"], "files": dict(files), "age": visit.demographics.age}
        | {"date": visit.date and visit.date.isoformat(), "day": visit.day}
        for visit, files in zip(change.visits, digests, strict=True)
    ]
    comparisons = [[*map(_encode_structure, part)] for part in (change, *change.steps)]
    return {"format": FORMAT, "version": VERSION, "visits": visits, "comparisons": comparisons}


def read_change(path: Path, read_visit: Callable[[str, Mapping[str, str]], Visit]) -> Change:
    """Read the record at `path`. `read_visit` opens a case by its id and its files' digests."""
    with open_validated(path, "change") as file:
        validate_format(content := json.loads(file.read_bytes()), FORMAT, VERSION)
        cases = [(str(item["id"]), dict(item["files"])) for item in content["visits"]]
        validate_visit_count(len(cases))
    stored_visits = [read_visit(*case) for case in cases]
    with open_validated(path, "change"):
        visits = tuple(map(_restore_time, stored_visits, content["visits"]))
        pairs = [(visits[0], visits[-1]), *(pairwise(visits) if len(visits) > 2 else ())]
        overall, *steps = (
            Change(pair, {decode_structure_id(r): _decode_structure(r, *pair) for r in records})
            for pair, records in zip(pairs, content["comparisons"], strict=True)
        )
    return Change(visits, overall.structures, tuple(steps))


def _encode_structure(item: StructureChange) -> Record:
    record = encode_structure_id(item.structure_id) | {"note": item.note}
    if measurement := item.measurement:
        record |= {"percent": measurement.percent, "error_percent": measurement.error_percent}
        record["displacement_mm"] = measurement.displacement_mm.astype(float).round(3).tolist()
    return record


def _restore_time(visit: Visit, record: Record) -> Visit:
    age, day = record["age"], record["day"]
    return replace(
        visit,
        demographics=replace(
            visit.demographics, age=age and validate_range(age, 0, 2 * MAX_AGE_YEARS)
        ),
        date=record["date"] and date.fromisoformat(record["date"]),
        day=day and validate_range(day, -1e9, 1e9),
    )


def _decode_structure(record: Record, first: Visit, last: Visit) -> StructureChange:
    key, measurement = decode_structure_id(record), None
    if "percent" in record:
        vertex_count = len(last.result.shapes_by_structure[key].vertices)
        measurement = SurfaceChange(
            validate_range(record["percent"], -1e3, 1e3),
            validate_range(record["error_percent"], 0, 1e3),
            validate_array(record["displacement_mm"], vertex_count),
        )
    return StructureChange(key, measurement, count_years(first, last), str(record["note"]))
