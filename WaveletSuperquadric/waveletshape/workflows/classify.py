"""Classifying shapes by their statistical shape models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..batch.case_loop import run_cases
from ..batch.identity import RunSource, StoredSource, match_stored_cases
from ..batch.store import lock_directory
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..fitting.targets import as_boundary, as_target
from ..geometry.mesh import Mesh
from ..io.atomic import protect_inputs
from ..io.case_ids import split_ids_by_side
from ..io.cases import Case
from ..io.validation import Record
from ..measurement.classification import Classification, classify_boundary
from ..serialization.results_table import ResultsTable, TableRow
from ..serialization.run_records import hash_source_file
from ..shape.shape import Shape
from .fit import read_target
from .inputs import (
    ImageLike,
    LabelsLike,
    ShapeModelLike,
    as_fit_source,
    as_label_values,
    as_shape_model,
)
from .label_notes import report_label_note

_COLUMNS = ("id", "class", "probability", "distance", "chosen", "error")


def classify_shape(
    source: ImageLike | Mesh | Shape,
    classes: Mapping[str, ShapeModelLike],
    label: LabelsLike = None,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Classification:
    """Classify `source`, or its values `label`, among `classes` by name, with `progress`."""
    boundary = as_boundary(read_target(source.mesh if isinstance(source, Shape) else source, label))
    shape_models = {name: as_shape_model(item) for name, item in classes.items()}
    return classify_boundary(boundary, shape_models, progress=progress)


def classify_cases(
    cases: Sequence[Case],
    classes: Mapping[str, ShapeModelLike],
    label: LabelsLike,
    output_directory: Path,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[TableRow]:
    """Classify the values `label` of `cases` among `classes`, reporting to `progress`.

    Returns this run's rows of `classes.csv` in `output_directory`: one for each case and class,
    the most probable first. A table whose results change is first copied to a backup directory.
    """
    shape_models = {name: as_shape_model(item) for name, item in classes.items()}
    values = as_label_values(label)

    def classify_case(case: Case, case_progress: ProgressReporter) -> list[Record]:
        target = as_target(as_fit_source(str(case.label), values), values, case.id)
        note_cells = report_label_note(target)
        result = classify_boundary(as_boundary(target), shape_models, progress=case_progress)
        return [
            {
                "class": name,
                "probability": round(probability, 4),
                "chosen": name == result.best,
                "distance": round(result.distances[name], 2),
                "source": str(case.label),
                "source_digest": hash_source_file(Path(str(case.label))),
            }
            | note_cells
            for name, probability in result.probabilities.items()
        ]

    table_path = output_directory / "classes.csv"
    protect_inputs((case.label for case in cases), [table_path])
    with lock_directory(output_directory):
        table = ResultsTable(table_path, _COLUMNS, keep_backup=True)
        stored = {
            case_id: StoredSource(str(row["source"]), str(row.get("source_digest", "")))
            for case_id in table.ids
            if (row := table.get_rows(case_id)[0]).get("source")
        }
        cases = [case.to_absolute() for case in split_ids_by_side(cases)]
        sources = {case.id: RunSource(case, Path(str(case.label))) for case in cases}
        case_ids = match_stored_cases(sources, stored, None)
        items = {case_ids[case.id]: replace(case, id=case_ids[case.id]) for case in cases}
        return run_cases(items, classify_case, table, progress=progress)
