"""A study's tables, for a spreadsheet or a statistics package."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..io.tables import write_table
from ..statistics.analysis import Question
from ..statistics.exclusions import Exclusion
from ..statistics.study import Study
from ..statistics.volumes import VolumeEffect

type Columns = dict[str, ArrayLike]

LEFT_OUT_FILE, VOLUMES_FILE, CASE_VOLUMES_FILE = "left-out.csv", "volumes.csv", "case-volumes.csv"
TABLE_FILES = (
    *(LEFT_OUT_FILE, VOLUMES_FILE, CASE_VOLUMES_FILE, "modes.csv", "scores.csv"),
    *("displacements.csv", "vertices.csv", "wavelets.csv"),
)
_EFFECT_COLUMNS = (
    *("structure", "side", "part", "name", "n", "estimate", "unit", "ci_low", "ci_high"),
    *("percent", "effect_size", "effect_size_name", "t", "df", "p", "p_fwe", "p_fdr"),
)


def write_study_tables(study: Study, directory: Path) -> list[Path]:
    """Write the exclusions, volumes and volume tests of `study` to `directory`; return them."""
    write_exclusions(study.exclusions, directory / LEFT_OUT_FILE)
    if study.question.options.against:
        return [directory / LEFT_OUT_FILE]
    write_volume_effects(study.volumes, directory / VOLUMES_FILE)
    ids, columns = study.ids, get_case_columns(study.question, study.ids)
    for analysis in study.sides.values():
        volumes = analysis.case_volumes
        for part in dict.fromkeys(part for row in volumes.values() for part in row):
            name = "_".join([*f"{analysis.name} {part or 'volume'}".split(), "mm3"])
            columns[name] = np.array([volumes.get(i, {}).get(part, np.nan) for i in ids])
    write_columns(columns, directory / CASE_VOLUMES_FILE)
    return [directory / name for name in (LEFT_OUT_FILE, VOLUMES_FILE, CASE_VOLUMES_FILE)]


def write_exclusions(exclusions: Iterable[Exclusion], path: Path) -> None:
    """Write `exclusions` to the table `path`."""
    write_table(path, Exclusion._fields, (exclusion._asdict() for exclusion in exclusions))


def write_volume_effects(effects: Sequence[VolumeEffect], path: Path) -> None:
    """Write a row for each of `effects` to the table `path`."""
    columns: Columns = {
        "effect" if name == "name" else name: np.array([getattr(item, name) for item in effects])
        for name in _EFFECT_COLUMNS
    }
    write_columns(columns, path)


def get_case_columns(question: Question, ids: Sequence[str]) -> Columns:
    """Return `ids`, their subjects if any has several visits, and the columns of `question`."""
    columns: Columns = {"id": list(ids)}
    subject_ids = [question.subject_ids.get(case_id, case_id) for case_id in ids]
    if len(set(subject_ids)) < len(ids):
        columns[question.options.subject] = subject_ids
    for name, covariate in question.covariates.items():
        columns.setdefault(name, [covariate.values.get(case_id, "") for case_id in ids])
    return columns


def write_columns(columns: Mapping[str, ArrayLike], path: Path) -> None:
    """Write `columns` to the table `path`. Arrays of floats get 6 digits, and NaN an empty cell."""
    cells = [
        [float(f"{value:.6g}") if value == value else "" for value in column.tolist()]
        if isinstance(column, np.ndarray) and column.dtype.kind == "f"
        else np.asarray(column, object).tolist()
        for column in columns.values()
    ]
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))
    write_table(path, list(columns), rows)
