"""Fitting a reference to the controls in a results directory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from ..batch.duplicates import DUPLICATE_COLUMN
from ..clinical.percentiles import score_volumes
from ..clinical.reference import Reference
from ..clinical.reference_fitting import MIN_SEX_COUNT, Control, fit_reference
from ..clinical.surface_samples import sample_surface
from ..core.errors import InputError
from ..core.parsing import normalize_name
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..io.cases import SUBJECT_COLUMN, sanitize_name
from ..serialization.file_names import FINDINGS_FILE, get_structure_files
from ..serialization.findings import read_label_table
from ..serialization.label_tables import decode_structure_id
from ..serialization.percentile_cells import (
    read_scan_type,
    read_subject,
    read_volume_cell,
    split_model_cell,
)
from ..serialization.result_rows import open_segmentation_table, validate_results_directory
from ..serialization.results_table import TableRow
from ..serialization.review_decisions import get_decision, read_reviewed_rows
from ..serialization.shapes import read_shape
from .stored_results import refresh_results
from .visits import read_visit

DEFAULT_NAME = "Local controls"
_OUTLIER_Z_SCORE = 3.5
_MAX_SPACING_RATIO = 1.3  # to the controls' median


class FittedReference(NamedTuple):
    """A `reference`, why each case was `left_out` by id, and `warnings` on those that are in it."""

    reference: Reference
    left_out: dict[str, str]
    warnings: list[str]


def fit_norms(
    results_directory: Path,
    name: str = "",
    credit: str = "",
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> FittedReference:
    """Fit the reference `name`, with its `credit`, to the cases of `results_directory`.

    They are healthy controls with an age and a sex. Reports to `progress`.
    """
    validate_results_directory(results_directory)
    refresh_results(results_directory)
    rows_by_id = read_reviewed_rows(open_segmentation_table(results_directory))
    models = {split_model_cell(r) for rows in rows_by_id.values() for r in rows if _is_usable(r)}
    if len(models) > 1:
        raise InputError(
            f"{results_directory} has results of {len(models)} models: segment all with one."
        )
    controls: dict[str, Control] = {}
    left_out: dict[str, str] = {}
    ids_by_person: dict[str, str] = {}
    for case_id, case_progress in progress.split_over(rows_by_id, "Reading the controls"):
        case_progress.update(0)
        rows = rows_by_id[case_id]
        person = normalize_name(str(rows[0].get(SUBJECT_COLUMN) or ""))
        if other_id := rows[0].get(DUPLICATE_COLUMN) or ids_by_person.get(person):
            left_out[case_id] = f"It is the same person as {other_id}."
            continue
        try:
            controls[case_id] = _read_control(results_directory / sanitize_name(case_id), rows)
            ids_by_person |= {person: case_id} if person else {}
        except InputError as error:
            left_out[case_id] = str(error)
    for find_minority in (_find_other_contrasts, _find_other_spacings, _find_rare_sex):
        left_out |= find_minority(controls) if controls else {}
        controls = {key: control for key, control in controls.items() if key not in left_out}
    try:
        model_name = min(models, default=("", ""))[0]
        reference = fit_reference([*controls.values()], name or DEFAULT_NAME, credit, model_name)
    except InputError as error:
        reason, count = [*Counter(left_out.values()).most_common(1), ("", 0)][0]
        raise InputError(f"{error} {count} were left out: {reason}" if count else error) from None
    return FittedReference(reference, left_out, _list_outliers(reference, controls))


def _is_usable(row: TableRow) -> bool:
    is_trusted = row["verdict"] == "pass" or row.get("corrected") or get_decision(row) == "accepted"
    return bool(is_trusted and read_volume_cell(row))


def _read_control(path: Path, rows: Sequence[TableRow]) -> Control:
    if not (rows := [row for row in rows if _is_usable(row)]):
        raise InputError("It has no result that passes or is accepted.")
    subject = read_subject(rows[0], read_scan_type(rows[0]) or read_visit(path).scan_type)
    if subject.demographics.age is None or subject.demographics.sex is None:
        raise InputError("It has no age or no sex: give the columns age and sex.")
    volumes_mm3 = {decode_structure_id(dict(row)): read_volume_cell(row) for row in rows}
    surfaces = {}
    if (path / FINDINGS_FILE).is_file():
        label_table = read_label_table(path / FINDINGS_FILE, str(rows[0]["structure"]))
        for key in volumes_mm3:
            if (shape_path := path / get_structure_files(label_table.get_key(key))[1]).is_file():
                surfaces[key] = sample_surface(read_shape(shape_path))
    return Control(subject, volumes_mm3, surfaces)


def _find_other_contrasts(controls: dict[str, Control]) -> dict[str, str]:
    contrasts = {key: control.subject.scan_type.contrast for key, control in controls.items()}
    ((usual, _),) = Counter(contrasts.values()).most_common(1)
    return {k: f"It is {c}, and most are {usual}." for k, c in contrasts.items() if c != usual}


def _find_other_spacings(controls: dict[str, Control]) -> dict[str, str]:
    spacings = {key: control.subject.scan_type.spacing_mm[-1] for key, control in controls.items()}
    median_mm = median_low(spacings.values())
    return {
        key: f"Its voxels are up to {spacing_mm:g} mm, and most are {median_mm:g} mm."
        for key, spacing_mm in spacings.items()
        if max(spacing_mm / median_mm, median_mm / spacing_mm) > _MAX_SPACING_RATIO
    }


def _find_rare_sex(controls: dict[str, Control]) -> dict[str, str]:
    sexes = {key: control.subject.demographics.sex for key, control in controls.items()}
    counts = Counter(sexes.values())
    return {
        key: f"There are fewer than {MIN_SEX_COUNT} {sex} controls."
        for key, sex in sexes.items()
        if counts[sex] < MIN_SEX_COUNT
    }


def _list_outliers(reference: Reference, controls: dict[str, Control]) -> list[str]:
    return [
        f"{case_id}: the {key.display_name.lower()} has z = {score.z_score:.1f}. "
        "Check its outline, and reject it if it is wrong."
        for case_id, control in controls.items()
        for key, score in score_volumes(
            reference, control.subject, control.volumes_mm3
        ).volumes.items()
        if abs(score.z_score) > _OUTLIER_Z_SCORE
    ]
