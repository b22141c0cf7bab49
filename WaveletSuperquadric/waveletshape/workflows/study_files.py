"""Storing a study: where its files go, and which earlier ones they supersede."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import __version__
from ..batch.outputs import Origin, stage_outputs, validate_replaceable
from ..batch.runner import Batch
from ..batch.store import list_staged_files, lock_directory, validate_relative_path
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..io.atomic import protect_inputs, write_json
from ..io.cases import sanitize_name
from ..io.validation import Record, open_validated
from ..reports import study_tables
from ..reports.figure_formats import DEFAULT_FIGURE_FORMAT, NO_FIGURES, SavedFigure
from ..reports.study_report import write_study_report
from ..reports.study_surfaces import MAP_IMAGE_FILE, write_map, write_modes
from ..reports.study_text import describe_question
from ..serialization.file_names import MANIFEST_FILE
from ..serialization.run_records import hash_arrays
from ..statistics.analysis import POOLED_SIDES
from ..statistics.options import AnalysisOptions
from ..statistics.study import Study

STUDY_FILE, REPORT_FILE = "study.json", "report.html"
_QUESTION_FILE, _QUESTIONS_DIRECTORY = "question.json", "questions"
_SHARED_FILES = (STUDY_FILE, REPORT_FILE, "mean.vtp", *study_tables.TABLE_FILES)


@contextmanager
def lock_study(tables: Iterable[Path | None], batch: Batch) -> Iterator[None]:
    """Lock the study of `batch`; refuse one that would replace one of `tables` or a user's file."""
    directory = batch.output_directory
    for table in filter(None, tables):
        if table.resolve().is_relative_to(directory.resolve()):
            names = (*study_tables.TABLE_FILES, "fits.csv")
            protect_inputs([table], (table.parent / name for name in names))
    with lock_directory(directory):
        if not batch.overwrite:
            validate_replaceable(directory, set(_SHARED_FILES) - _list_unrecorded_files(directory))
        yield


def write_study(
    study: Study,
    output_directory: Path,
    *,
    figure_format: str = DEFAULT_FIGURE_FORMAT,
    overwrite: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
) -> None:
    """Write `study` to `output_directory`, reporting to `progress`.

    Figures for print are written as PNG and in `figure_format`, unless that is "none". The
    directories of other questions and the maps of other effects stay. Any that this study replaces
    with different ones move to a backup directory; with `overwrite`, so do the user's own files.
    """
    populations = [analysis.population for analysis in study.sides.values()]
    question_path = Path(_QUESTIONS_DIRECTORY, sanitize_name(describe_question(study)))
    map_paths = {
        (side, shape_map.name): _get_side_path(study, side) / sanitize_name(shape_map.name)
        for side, analysis in study.sides.items()
        for shape_map in analysis.maps
    }
    origins = {".": Origin(hash_arrays(*(population.mean.vertices for population in populations)))}
    origins |= {path.as_posix(): Origin() for path in (question_path, *map_paths.values())}
    unrecorded_names = _list_unrecorded_files(output_directory)
    with stage_outputs(
        output_directory, origins, overwrite=overwrite, unrecorded_names=unrecorded_names
    ) as staging:
        figures = []
        for side, side_progress in progress.select_range(0, 0.3).split_over(study.sides):
            analysis = study.sides[side]
            write_modes(study, analysis, staging / _get_side_path(study, side))
            for shape_map in analysis.maps:
                directory = staging / map_paths[side, shape_map.name]
                write_map(shape_map, analysis.population, directory)
                caption = f"{analysis.name}: {shape_map.name}".removeprefix(": ")
                figures.append(SavedFigure("map", caption, directory / MAP_IMAGE_FILE))
            side_progress.update(1)
        if figure_format != NO_FIGURES:
            from ..reports.study_figures import write_figures  # matplotlib is optional in Slicer

            directory, figure_progress = (
                staging / question_path / "figures",
                progress.select_range(0.3, 1),
            )
            figures = write_figures(study, directory, figure_format, progress=figure_progress)
        for path in study_tables.write_study_tables(study, staging / question_path):
            shutil.copyfile(path, staging / path.name)
        write_study_report(study, figures, staging / question_path / REPORT_FILE)
        other_reports = sorted(
            path.relative_to(output_directory)
            for path in output_directory.glob(f"{_QUESTIONS_DIRECTORY}/*/{REPORT_FILE}")
            if path.parent.name != question_path.name
        )
        write_study_report(study, figures, staging / REPORT_FILE, other_reports)
        record = _encode_study(study)
        # These outlive `study.json`, which describes the latest question only.
        for path in (question_path, *map_paths.values()):
            write_json(record | {"left_out": study.left_out}, staging / path / _QUESTION_FILE)
        write_json(record | {"files": list_staged_files(staging)}, staging / STUDY_FILE)


def encode_options(options: AnalysisOptions) -> Record:
    """Return `options` as plain data, which `AnalysisOptions` takes as keywords."""
    return {
        "test": ",".join(options.test),
        "covariates": options.covariates,
        "reference": options.reference,
        "patient": options.patient,
        "against": options.against,
        "keep_size": options.keep_size,
        "permutations": options.permutations,
        "seed": options.seed,
        "categorical": options.categorical,
        "numeric": options.numeric,
        "subject": options.subject,
        "tfce": options.tfce,
    }


def _get_side_path(study: Study, key: str) -> Path:
    """Return the relative directory of the analysis `key` of `study`."""
    analysis = study.sides[key]
    if key in (POOLED_SIDES, analysis.side):
        return Path("" if key == POOLED_SIDES else key)
    return Path(
        sanitize_name(analysis.structure), "" if key == analysis.structure else analysis.side
    )


def _encode_study(study: Study) -> Record:
    return {
        "version": __version__,
        "question": encode_options(study.question.options),
        "cases": {side: analysis.population.ids for side, analysis in study.sides.items()},
        "description": study.description,
        "maps": {name: shape_map.summary for name, shape_map in study.maps.items()},
    }


def _list_unrecorded_files(output_directory: Path) -> set[str]:
    """Return the files of a study from version 0.3.0, which has no manifest."""
    path = output_directory / STUDY_FILE
    if not path.exists() or (output_directory / MANIFEST_FILE).exists():
        return set()
    with open_validated(path, "study") as file:
        names = {STUDY_FILE, "left-out.csv", *json.loads(file.read_bytes())["files"]}
        for name in names:
            validate_relative_path(name)
        return names
