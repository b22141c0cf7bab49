"""The cohort jobs for Python and Slicer, each run outside the caller's process."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..batch.runner import Batch
from ..batch.subprocess_runner import run_in_subprocess
from ..batch.workers import Workers
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..io.atomic import PathLike
from ..io.discovery import discover_cases
from ..reports.figure_formats import DEFAULT_FIGURE_FORMAT
from ..serialization.results_table import TableRow
from ..statistics.options import AnalysisOptions
from ..statistics.study import Study
from .compare import compare_cases
from .compare_inputs import Cohort
from .inputs import LabelsLike, PathsLike, as_label_values, as_paths
from .segment_batch import SegmentJob, segment_cases
from .stored_results import as_case_ids


def segment_cohort(
    inputs: PathsLike,
    out: PathLike,
    model: PathLike,
    side: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    redo: str | Iterable[str] = (),
    *,
    series: str | int | None = None,
    norms: PathLike | None = None,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[TableRow]:
    """Segment `inputs` with `model` into the directory `out`, and return their rows.

    `side`, `series`, `workers`, `scheduler`, `overwrite`, `redo` and `norms` are the command's
    options. Reports to `progress`.
    """
    batch = Batch(Path(out), Workers(workers, scheduler), overwrite, as_case_ids(redo))
    job = SegmentJob.from_model(model)
    task = partial(_segment_inputs, as_paths(inputs), job, side, series, norms, batch)
    return run_in_subprocess(task, progress=progress)


def compare_cohort(
    inputs: PathsLike,
    out: PathLike,
    *,
    table: PathLike | None = None,
    label: LabelsLike = None,
    side: str | None = None,
    mirror_label: LabelsLike = None,
    structure: str | None = None,
    review: PathLike | None = None,
    figures: str = DEFAULT_FIGURE_FORMAT,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
    **analysis_options: Any,
) -> Study:
    """Run a group analysis of `inputs` into the directory `out`, reporting to `progress`.

    `table`, `label`, `side`, `mirror_label`, `structure`, `review`, `figures`, `workers`,
    `scheduler` and `overwrite` are the command's options, and `analysis_options` the fields of
    `AnalysisOptions`.
    """
    cohort = Cohort(
        as_paths(inputs),
        Path(table) if table else None,
        as_label_values(label),
        side,
        as_label_values(mirror_label),
        structure,
        Path(review) if review else None,
    )
    batch = Batch(Path(out), Workers(workers, scheduler), overwrite)
    options = AnalysisOptions(**analysis_options)
    task = partial(compare_cases, cohort, options, batch, figure_format=figures)
    return run_in_subprocess(task, progress=progress)


def _segment_inputs(
    inputs: list[Path],
    job: SegmentJob,
    side: str | None,
    series: str | int | None,
    norms: PathLike | None,
    batch: Batch,
    progress: ProgressReporter,
) -> list[TableRow]:
    cases = discover_cases(
        inputs, "image", batch.output_directory, series=series, scan_suffixes=job.scan_suffixes
    )
    cases = [replace(case, side=case.side or side) for case in cases]
    return segment_cases(cases, job, batch, norms=norms, progress=progress)
