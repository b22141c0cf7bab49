"""The percentile columns of `results.csv`, which follow from each row's other cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..clinical.demographics import Demographics, find_cell
from ..clinical.scan_type import ScanType
from ..clinical.visit import Subject
from ..core.errors import InputError
from ..core.parsing import parse_number
from ..io.validation import Record
from ..structures import SIDES, StructureId
from .columns import PERCENTILE_COLUMNS, PERCENTILE_NOTE_COLUMN, REFERENCE_COLUMN
from .label_tables import decode_structure_id
from .reference_files import find_reference
from .results_table import TableRow
from .review_decisions import get_decision

if TYPE_CHECKING:
    from ..clinical.percentiles import Percentiles


@dataclass(frozen=True)
class PercentileCells:
    """Derives the percentiles of the table in `output_directory`, against its reference."""

    output_directory: Path

    def update_rows(self, rows: Sequence[TableRow]) -> list[TableRow]:
        """Return one case's `rows` with current percentiles, if they give an age."""
        cleared = [{c: v for c, v in row.items() if c not in PERCENTILE_COLUMNS} for row in rows]
        groups: dict[Subject, list[Record]] = {}
        for row in cleared:
            if not (find_cell(row, "age") and read_volume_cell(row)):
                continue
            try:
                groups.setdefault(read_subject(row), []).append(row)
            except InputError as error:
                row[PERCENTILE_NOTE_COLUMN] = str(error)
        for subject, group in groups.items():
            from ..clinical.percentiles import score_volumes  # imports SciPy

            volumes_mm3 = {decode_structure_id(row): read_volume_cell(row) for row in group}
            reference = find_reference(self.output_directory, subject.model_digest)
            percentiles = score_volumes(reference, subject, volumes_mm3)
            for row in group:
                row |= build_percentile_cells(percentiles, decode_structure_id(row))
        return [*cleared]


def read_volume_cell(row: TableRow) -> float:
    """Return the volume in `row`, in mm^3; 0 if it has none, or if the result is rejected."""
    volume_mm3 = parse_number(row.get("volume_mm3"))
    is_usable = row.get("structure") and row.get("side") in SIDES and 0 < volume_mm3 < math.inf
    return volume_mm3 if is_usable and get_decision(row) != "rejected" else 0.0


def read_scan_type(row: TableRow) -> ScanType | None:
    """Return the scan type that `row` records, if it does."""
    return ScanType.from_text(str(row.get("scan_contrast")), str(row.get("voxel_size_mm")))


def split_model_cell(row: TableRow) -> tuple[str, str]:
    """Return the name and the digest of the model that made `row`."""
    name, _, digest = str(row.get("model", "")).rpartition(" ")
    return (name, digest) if name else (digest, "")


def read_subject(row: TableRow, scan_type: ScanType | None = None) -> Subject:
    """Return the subject of `row`, whose `scan_type` may be given; or raise `InputError`."""
    demographics, icv_mm3 = Demographics.from_cells(row), parse_number(row.get("icv_mm3"))
    if not (scan_type := scan_type or read_scan_type(row)):
        raise InputError("Its scan's contrast is not recorded: segment it again, with --redo.")
    has_icv = 0 < icv_mm3 < math.inf
    return Subject(demographics, scan_type, icv_mm3 if has_icv else None, split_model_cell(row)[1])


def build_percentile_cells(percentiles: Percentiles, key: StructureId) -> Record:
    """Return the cells of the structure `key` in `percentiles`."""
    cells: Record = {}
    if score := percentiles.volumes.get(key):
        cells = {"percentile": round(score.percentile, 1), "z_score": round(score.z_score, 2)}
        if asymmetry := percentiles.asymmetries.get(key.name):
            cells["asymmetry_percentile"] = round(asymmetry.percentile, 1)
    reference_text = score.reference if score else ""
    return cells | {REFERENCE_COLUMN: reference_text, PERCENTILE_NOTE_COLUMN: percentiles.note}
