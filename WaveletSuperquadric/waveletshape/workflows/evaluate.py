"""Segmentation metrics against reference labels, and their tables."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..batch.case_loop import run_cases
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..image.masks import crop_to_foreground, extract_label_mask
from ..image.volume import Volume
from ..io.atomic import protect_inputs
from ..io.cases import Case
from ..io.discovery import discover_cases
from ..io.segmentations import read_labels
from ..io.tables import write_table
from ..io.validation import Record
from ..io.volumes import read_volume
from ..measurement.metrics import NO_OVERLAP, Agreement, compute_metrics
from ..serialization.file_names import FINDINGS_FILE, LABELS_FILE, SUBREGIONS_FILE
from ..serialization.findings import read_findings
from ..serialization.results_table import ResultsTable, TableRow
from ..shape.shape import Shape
from ..structures import get_opposite_side
from .inputs import ImageLike, LabelsLike, as_label_values, as_labels, as_volume
from .label_notes import report_label_note
from .stored_labels import read_case_label_table, select_structure_name
from .train import LabelSelection, Validation

EVALUATION_FILE = "evaluation.csv"
_METRIC_COLUMNS = ("dice", "mean_distance_mm", "distance_95_mm", "volume_error_percent")


class _SubregionLayout(NamedTuple):
    """A structure's subregion `names`, the `stride` of their label values, and its `side_count`."""

    names: tuple[str, ...] = ()
    stride: int = 0
    side_count: int = 0


def evaluate_result(
    result: Shape | ImageLike, reference: ImageLike, label: LabelsLike
) -> Agreement:
    """Compare `result`, a shape or a label map, with the values `label` of `reference`."""
    if not isinstance(result, Shape):
        result = extract_label_mask(as_volume(result, "the result"))
        report_label_note(result)
    values = as_label_values(label)
    reference_mask = extract_label_mask(as_labels(reference, values, "the reference"), values)
    report_label_note(reference_mask)
    return compute_metrics(result, reference_mask)


def evaluate_cases(
    results_directory: Path,
    references: Path,
    selection: LabelSelection,
    structure: str | None = None,
    subregion_names: Sequence[str] | None = None,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[TableRow]:
    """Compare `structure` in `results_directory` with the labels `selection` of `references`.

    Returns the rows of `evaluation.csv`. A missing result scores 0. Each label value is
    also compared with its subregion, which `subregion_names` may name in the same order.
    Reports to `progress`.
    """
    table_path = results_directory / EVALUATION_FILE
    protect_inputs([references], [table_path])
    cases = [
        replace(c, side=c.side or selection.side) for c in discover_cases([references], "label")
    ]
    directories = [results_directory / case.directory_name for case in cases]
    if not (segmented := [path for path in directories if (path / LABELS_FILE).exists()]):
        raise InputError(
            f"{results_directory} has no result for any case: give the directory from 'segment'."
        )
    select_structure_name(read_case_label_table(segmented[0]).names, structure)
    for case in cases if selection.mirror_values else ():
        get_opposite_side(case.side)  # refuses a missing side before any work
    layouts = (_read_subregion_layout(path, structure) for path in segmented)
    default_layout = next((layout for layout in layouts if layout.names), _SubregionLayout())
    _match_subregions(selection.values or (), default_layout, "", subregion_names)  # validates

    def evaluate_side(case: Case) -> list[Record]:
        case_directory = results_directory / case.directory_name
        layout = _read_subregion_layout(case_directory, structure)
        layout = layout if layout.names else default_layout
        indices = _match_subregions(selection.values or (), layout, case.side, subregion_names)
        return list(
            _iter_case_rows(case, case_directory, selection, structure, indices, layout.stride)
        )

    def evaluate_case(sides: list[Case], _progress: ProgressReporter) -> list[Record]:
        return [row for case in sides for row in evaluate_side(case)]

    cases_by_id: dict[str, list[Case]] = {}
    for case in cases:
        cases_by_id.setdefault(case.id, []).append(case)
    columns = ("id", "side", "part", *_METRIC_COLUMNS, "error")
    table = ResultsTable(table_path, columns, keep_existing=False)
    return run_cases(cases_by_id, evaluate_case, table, progress=progress)


def write_validation(validation: Validation, path: Path) -> None:
    """Write a row for each case of `validation` to the table `path`."""
    rows = [
        {"id": score.name, "side": score.side, "fold": score.fold}
        | _build_metric_cells(score.agreement)
        | {"verdict": score.verdict, "doubt": score.doubt}
        for score in validation.scores
    ]
    write_table(path, list(rows[0]), rows)


def summarize_rows(rows: Sequence[TableRow]) -> Iterator[str]:
    """Yield one line of means over `rows` for the whole structure, and one for each subregion."""
    for subregion in dict.fromkeys(row["part"] for row in rows if "part" in row):
        selected = [row for row in rows if row.get("part") == subregion]
        dice, mean_mm, hausdorff_mm, volume_error = np.ma.masked_invalid(
            np.array([[row[column] for row in selected] for column in _METRIC_COLUMNS], float)
        )
        line = (
            f"{f'Label {subregion}' if subregion else 'Whole'}: Dice {dice.mean():.4f} (worst "
            f"{dice.min():.3f}, {len(selected)} compared, {np.ma.count_masked(mean_mm)} not found)"
        )
        if mean_mm.count():
            line += (
                f", mean distance {mean_mm.mean():.2f} mm, "
                f"95th percentile {hausdorff_mm.mean():.2f} mm, volume error "
                f"{np.abs(volume_error).mean():.1f}% (bias {volume_error.mean():+.1f}%)"
            )
        yield line


def _read_subregion_layout(case_directory: Path, structure: str | None) -> _SubregionLayout:
    if not all((case_directory / name).exists() for name in (SUBREGIONS_FILE, FINDINGS_FILE)):
        return _SubregionLayout()
    names = read_case_label_table(case_directory).names
    findings = read_findings(case_directory / FINDINGS_FILE, names[0])[0]
    name = select_structure_name(names, structure)
    sides = [f.subregions.names for f in findings if f.subregions and f.structure == name]
    stride = max((len(f.subregions.names) for f in findings if f.subregions), default=0)
    return _SubregionLayout(sides[0] if sides else (), stride, len(sides))


def _match_subregions(
    values: Sequence[int], layout: _SubregionLayout, side: str | None, names: Sequence[str] | None
) -> list[int]:
    """Return the index in `layout` of the subregion of each of `values`, or none if unknown.

    Without `names`, a value is the subregion that is named after it, or else they match in
    ascending order. That needs a `side`, unless they are 1 to P: 17 and 53 may be the two sides.
    """
    keys = [str(key).strip().lower() for key in names or values]
    if set(keys) <= set(layout.names) and len(keys) == len(values):
        return [layout.names.index(key) for key in keys] if names or len(keys) > 1 else []
    if names:
        raise InputError(
            f"--parts {','.join(names)} must name a part for each value of --label. "
            f"The results have: {', '.join(layout.names) or 'none'}."
        )
    ordered, count = sorted(values), len(layout.names)
    has_one_side = side in ("left", "right") or layout.side_count == 1
    is_numeric = len(values) == count and all(map(str.isdecimal, keys))
    if is_numeric and (has_one_side or ordered == list(range(1, count + 1))):
        ranked = list(range(count))
        if all(map(str.isdecimal, layout.names)):
            ranked = sorted(ranked, key=lambda index: int(layout.names[index]))
        return [ranked[ordered.index(value)] for value in values]
    return []


def _iter_case_rows(
    case: Case,
    case_directory: Path,
    selection: LabelSelection,
    structure: str | None,
    subregion_indices: Sequence[int],
    stride: int,
) -> Iterator[Record]:
    reference = read_labels(str(case.label), selection.all_values)
    labels, subregion_labels = (
        read_volume(case_directory / name) if (case_directory / name).exists() else None
        for name in (LABELS_FILE, SUBREGIONS_FILE)
    )
    label_table = read_case_label_table(case_directory)
    name = select_structure_name(label_table.names, structure if labels else None)
    reference_values = {case.side: selection.values}
    if selection.mirror_values:
        reference_values[get_opposite_side(case.side)] = selection.mirror_values
    for side, values in reference_values.items():
        # With no side, all of the structure is compared with the whole reference.
        side = side if side in ("left", "right") else ""
        result_values = [
            label.value
            for key, label in label_table.items()
            if key.name == name and side in ("", key.side.replace("unpaired", "left"))
        ]
        cells = _compare_labels(labels, result_values, extract_label_mask(reference, values))
        yield {"side": side, "part": ""} | cells
        parts = zip(values or (), selection.values or (), subregion_indices, strict=False)
        for value, part, index in parts:
            subregion_values = [(v - 1) * stride + index + 1 for v in result_values]
            mask = extract_label_mask(reference, [value])
            cells = _compare_labels(subregion_labels, subregion_values, mask)
            yield {"side": side, "part": str(part)} | cells


def _compare_labels(labels: Volume | None, values: list[int], reference_mask: Volume) -> Record:
    """Score the `values` of `labels` voxel for voxel: only the reference is reinterpreted."""
    metrics = NO_OVERLAP
    if labels is not None and (selected := np.isin(labels.voxels, values)).any():
        mask = crop_to_foreground(replace(labels, voxels=selected).to_canonical())
        metrics = compute_metrics(mask, reference_mask)
    return _build_metric_cells(metrics) | report_label_note(reference_mask)


def _build_metric_cells(metrics: Agreement) -> Record:
    values = metrics.dice, metrics.mean_distance, metrics.distance_95, 100 * metrics.volume_error
    return {
        column: None if math.isnan(value) else round(value, digit_count)
        for column, value, digit_count in zip(_METRIC_COLUMNS, values, (4, 3, 3, 2), strict=True)
    }
