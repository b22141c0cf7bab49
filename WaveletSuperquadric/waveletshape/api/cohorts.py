"""The calls on an output directory of many cases."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import defaults
from ..core.progress import ProgressCallback, ProgressReporter
from ..io.atomic import PathLike
from ..workflows.inputs import PathsLike

if TYPE_CHECKING:
    from ..serialization.results_table import TableRow
    from ..statistics.study import Study


def segment_cohort(
    inputs: PathsLike,
    out: PathLike,
    model: PathLike = defaults.MODEL,
    *,
    side: str | None = None,
    series: str | int | None = None,
    norms: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    redo: str | Iterable[str] = (),
    progress: ProgressCallback | None = None,
) -> list[TableRow]:
    """Segment `inputs` (files, tables or directories) with `model` into `out`; return their rows.

    `side`, `series`, `norms`, `workers`, `scheduler`, `overwrite` and `redo` are the command's
    options. Reports to `progress`.
    """
    from ..workflows import cohorts

    reporter = ProgressReporter(progress)
    return cohorts.segment_cohort(
        inputs,
        out,
        model,
        side,
        workers,
        scheduler,
        overwrite,
        redo,
        series=series,
        norms=norms,
        progress=reporter,
    )


def accept(
    results: PathLike,
    ids: str | Iterable[str],
    *,
    side: str | None = None,
    structure: str | None = None,
    reject: bool = False,
) -> list[TableRow]:
    """Accept the cases `ids` of the directory `results` as they are, and return the accepted rows.

    `side` and `structure` select among a case's results. An accepted "review" result counts in
    `compare`, and stays accepted until it changes. With `reject`, they are left out instead.
    """
    from ..workflows.stored_results import accept_results

    return accept_results(Path(results), ids, side, structure, reject=reject)


def compare(
    inputs: PathsLike, out: PathLike, *, progress: ProgressCallback | None = None, **options: Any
) -> Study:
    """Test the volumes and shapes of the cohort `inputs`, and write the study to `out`.

    `options` are the command's, such as `table="subjects.csv", test="diagnosis"`. Reports to
    `progress`.
    """
    from ..workflows.cohorts import compare_cohort

    return compare_cohort(inputs, out, progress=ProgressReporter(progress), **options)
