"""The rows of `results.csv` and `fits.csv`."""

import re
from pathlib import Path

from ..core.errors import InputError
from ..io.validation import Record
from ..segmentation.result import Finding, Segmentation, compute_asymmetries
from ..shape.shape import Shape
from .columns import ACCEPTED_COLUMN, PARAMETER_COLUMNS
from .percentile_cells import PercentileCells
from .results_table import ResultsTable, TableRow

RESULTS_FILE = "results.csv"


def open_segmentation_table(output_directory: Path) -> ResultsTable:
    """Return the results table of `output_directory`, which need not exist yet."""
    columns = ("id", "side", "volume_mm3", "verdict", "reason")
    return ResultsTable(
        output_directory / RESULTS_FILE,
        columns,
        user_columns=[ACCEPTED_COLUMN],
        derive_cells=PercentileCells(output_directory).update_rows,
    )


def validate_results_directory(directory: Path) -> None:
    """Raise `InputError` unless `directory` has a results table."""
    if not (directory / RESULTS_FILE).is_file():
        raise InputError(f"{directory} has no {RESULTS_FILE}: give the directory from 'segment'.")


def redact_source(row: TableRow, source: str) -> Record:
    """Return `row` with neither the path `source` nor a directory in its `reason` or `error`."""
    redacted = dict(row)
    for column in ("reason", "error"):
        if source and (text := str(row.get(column) or "")):
            text = text.replace(source, "the input")
            text = re.sub(r"(?<!\S)(/|[A-Za-z]:\\|\\\\)\S.*[/\\]", "", text)
            redacted[column] = text[:1].upper() + text[1:] if text.startswith("the ") else text
    return redacted


def build_segmentation_rows(result: Segmentation) -> list[Record]:
    """Return one row for each structure and side of `result`."""
    asymmetries = compute_asymmetries({item.structure_id: item.volume_mm3 for item in result})
    icv_cell = {"icv_mm3": round(result.icv_mm3)} if result.icv_mm3 else {}
    return [_build_row(item, asymmetries.get(item.structure)) | icv_cell for item in result]


def build_parameter_cells(shape: Shape) -> Record:
    """Return the superquadric half-axes, exponents and bend of `shape`, by column."""
    superquadric = shape.superquadric
    values = (*superquadric.axes, *superquadric.exponents, *superquadric.bend)
    return {
        column: float(f"{value:.4g}")
        for column, value in zip(PARAMETER_COLUMNS, values, strict=True)
    }


def _build_row(finding: Finding, asymmetry: float | None) -> Record:
    volumes = {"volume_mm3": finding.volume_mm3} if finding.volume_mm3 else {}
    if finding.posterior:
        volumes["volume_low_mm3"], volumes["volume_high_mm3"] = finding.posterior.volume_interval()
    volumes |= {f"part_{name}_mm3": volume for name, volume in finding.part_volumes_mm3.items()}
    row: Record = {"structure": finding.structure, "side": finding.side}
    row |= {"verdict": finding.verdict, "reason": finding.reason}
    row |= {column: round(volume, 1) for column, volume in volumes.items()} | {"corrected": ""}
    if asymmetry is not None:
        row["asymmetry_percent"] = round(100 * asymmetry, 2)
    return row | (build_parameter_cells(finding.shape) if finding.shape else {})
