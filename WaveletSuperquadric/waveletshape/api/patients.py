"""One patient's percentiles, change, signal and report."""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..clinical.visit import Visit
from ..core import defaults
from ..core.blas import limit_blas_threads
from ..core.errors import InputError
from ..core.progress import ProgressCallback, ProgressReporter
from ..io.atomic import PathLike
from ..workflows.inputs import ImageLike, PathsLike, as_paths

if TYPE_CHECKING:
    from ..clinical.change import Change
    from ..clinical.percentiles import Percentiles
    from ..clinical.signal import Signal
    from ..io.validation import Record
    from ..workflows.norms import FittedReference
    from ..workflows.patient_report import ReferenceLike


@limit_blas_threads()
def segment_visit(
    image: ImageLike,
    model: PathLike = defaults.MODEL,
    *,
    age: float | str | None = None,
    sex: str | None = None,
    date: datetime.date | str | None = None,
    series: str | int | None = None,
    progress: ProgressCallback | None = None,
) -> Visit:
    """Segment `image` with `model`, a shipped model's name or a file, reporting to `progress`.

    The `age` in years, the `sex` and the `date` default to those in DICOM or BIDS. `series` is as
    for `segment`.
    """
    from ..workflows import visits

    cells, reporter = _collect_cells(age=age, sex=sex, date=date), ProgressReporter(progress)
    return visits.segment_visit(image, model, cells, series=series, progress=reporter)


@limit_blas_threads()
def load_visit(
    case_directory: PathLike,
    *,
    age: float | str | None = None,
    sex: str | None = None,
    date: datetime.date | str | None = None,
) -> Visit:
    """Read `case_directory`, as `segment_cohort` wrote it, with its scan and its corrections.

    The `age` in years, the `sex` and the `date` default to those of its row.
    """
    from ..workflows.visits import read_visit

    return read_visit(Path(case_directory), _collect_cells(age=age, sex=sex, date=date))


def fit_norms(
    results: PathLike,
    out: PathLike | None = None,
    *,
    name: str = "",
    credit: str = "",
    progress: ProgressCallback | None = None,
) -> FittedReference:
    """Fit a reference to the controls in the directory `results`, and write it to any `out`.

    It keeps `name` and `credit`. Reports to `progress`.
    """
    from ..serialization.references import write_reference
    from ..workflows import norms

    fitted = norms.fit_norms(Path(results), name, credit, progress=ProgressReporter(progress))
    if out is not None:
        write_reference(fitted.reference, out)
    return fitted


def compute_percentiles(visit: Visit, norms: ReferenceLike = None) -> Percentiles:
    """Score `visit` against `norms`, a reference or its file; by default its model's own."""
    from ..workflows import patient_report

    return patient_report.compute_percentiles(_require_visit(visit), norms)


@limit_blas_threads()
def measure_change(
    visits: Iterable[Visit | ImageLike],
    model: PathLike = defaults.MODEL,
    *,
    same_person: bool = False,
    progress: ProgressCallback | None = None,
) -> Change:
    """Measure the change from the first of `visits` to the last, reporting to `progress`.

    An image among them is segmented with `model`. Scans that seem to be of different people raise
    `InputError`, unless `same_person` is set.
    """
    from ..clinical import change
    from ..workflows.timelines import assign_days
    from ..workflows.visits import segment_visit

    sources = [visits] if isinstance(visits, str | Path) else list(visits)
    reporter = ProgressReporter(progress)
    change.validate_visit_count(len(sources))
    loaded = [
        item if isinstance(item, Visit) else segment_visit(item, model, {}, progress=item_progress)
        for item, item_progress in reporter.select_range(0, 0.7).split_over(sources)
    ]
    loaded, reporter = assign_days(loaded, [None] * len(loaded)), reporter.select_range(0.7, 1)
    return change.measure_change(loaded, same_person=same_person, progress=reporter)


def measure_cohort_change(
    inputs: PathsLike,
    out: PathLike,
    model: PathLike = defaults.MODEL,
    *,
    series: str | int | None = None,
    norms: PathLike | None = None,
    same_person: bool = False,
    workers: int | None = None,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> list[Record]:
    """Run the command `change` on `inputs` with `model` into `out`; return the rows of its table.

    `series`, `norms`, `same_person`, `workers` and `overwrite` are its options. Reports to
    `progress`.
    """
    from ..workflows.change import ChangeOptions, run_cohort_change

    options, reporter = ChangeOptions(model, series, norms, same_person), ProgressReporter(progress)
    return run_cohort_change(as_paths(inputs), Path(out), options, workers, overwrite, reporter)


@limit_blas_threads()
def measure_signal(
    visit: Visit,
    image: ImageLike,
    *,
    series: str | int | None = None,
    same_person: bool = False,
    progress: ProgressCallback | None = None,
) -> Signal:
    """Register `image`, another contrast of `visit`, and measure each structure's signal in it.

    `series` is as for `segment`, and `same_person` as for `measure_change`. Reports to `progress`.
    """
    from ..workflows.signal import measure_other_scan

    visit, reporter = _require_visit(visit), ProgressReporter(progress)
    return measure_other_scan(
        visit, image, series=series, same_person=same_person, progress=reporter
    )


@limit_blas_threads()
def write_report(
    source: Visit | Change | PathLike,
    out: PathLike,
    *,
    norms: ReferenceLike = None,
    signals: Sequence[Signal] = (),
    identifiers: bool = False,
) -> None:
    """Write a PDF to `out` on `source`: a visit, a change, or the directory of either.

    `norms` is as for `compute_percentiles`, and `signals` are of the last visit. Names, ids and
    dates appear only with `identifiers`.
    """
    from ..clinical.change import Change
    from ..workflows import patient_report

    if isinstance(source, str | os.PathLike):
        source, stored_norms = patient_report.read_report_source(Path(source), {})
        norms = norms or stored_norms
    source = source if isinstance(source, Change) else _require_visit(source)
    patient_report.write_report(source, out, norms, signals, identifiers=identifiers)


def _collect_cells(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def _require_visit(visit: object) -> Visit:
    if not isinstance(visit, Visit):
        raise InputError(
            f"A {type(visit).__name__} is not a visit: use segment_visit or load_visit."
        )
    return visit
