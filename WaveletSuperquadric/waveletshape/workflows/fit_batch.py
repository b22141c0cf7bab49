"""Fitting cases into an output directory, separately or in correspondence."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from .. import __version__
from ..batch.case_directory import CaseRun, CaseUpdate
from ..batch.case_files import write_fit
from ..batch.runner import Batch
from ..batch.store import lock_directory
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..fitting.boundaries import TEMPLATE_CASE_COUNT
from ..fitting.cohorts import estimate_aligned_mean, fit_aligned_case
from ..fitting.fit_check import validate_fit
from ..fitting.targets import FitTarget, as_boundary, as_target
from ..geometry.mesh import Mesh
from ..geometry.rasterization import rasterize_meshes
from ..image.volume import Volume
from ..io.case_ids import split_ids_by_side
from ..io.cases import Case
from ..io.meshes import write_mesh
from ..io.tables import has_columns
from ..io.validation import Record
from ..io.volumes import read_volume, write_volume
from ..measurement.posterior import DEGREE
from ..priors.fractal import validate_degree
from ..serialization.file_names import LABELS_FILE, SHAPE_FILE, SURFACE_FILE
from ..serialization.result_rows import build_parameter_cells
from ..serialization.results_table import ResultsTable, TableRow
from ..serialization.run_records import Request, RunRecord, hash_arrays
from ..shape.shape import Shape
from .fit import FitSettings, compute_posterior, fit_shape
from .inputs import as_fit_source, read_curves
from .label_notes import report_label_note

_TABLE_FILE = "fits.csv"
_COLUMNS = ("id", "volume_mm3", "volume_low_mm3", "volume_high_mm3", "rms_mm", "error")
_MAX_SAMPLE_COUNT = 10_000


@dataclass(frozen=True)
class FitJob:
    """The `Job` that fits each case's `label_values`, or else all `contour_paths` as one case.

    With `reference_image`, a case also gets a label map on that grid. With `sample_count`, 0 or
    more, it gets its uncertainty and that many posterior samples under a prior of `degree`. With
    `watch` it gets the surface after each step. With a `mean_shape`, it is fitted from that.
    """

    settings: FitSettings
    label_values: list[int] | None
    contour_paths: tuple[Path, ...] = ()
    reference_image: Path | None = None
    sample_count: int | None = None
    degree: float = DEGREE
    watch: bool = False
    mean_shape: Shape | None = None

    def __post_init__(self) -> None:
        validate_degree(self.degree)
        if not 0 <= (self.sample_count or 0) <= _MAX_SAMPLE_COUNT:
            raise InputError(
                f"--samples must be from 0 to {_MAX_SAMPLE_COUNT:,}; got {self.sample_count:,}."
            )
        _ = self.settings.basis, self.settings.options  # both validate their arguments

    @property
    def file_names(self) -> tuple[str, ...]:
        samples = (f"sample-{index + 1}.vtp" for index in range(self.sample_count or 0))
        return SURFACE_FILE, SHAPE_FILE, *samples, *([LABELS_FILE] if self.reference_image else [])

    @property
    def shared_inputs(self) -> tuple[Path, ...]:
        return *self.contour_paths, *([self.reference_image] if self.reference_image else [])

    def get_source(self, case: Case) -> Path:
        """Return the label map, mesh or point file of `case`."""
        return Path(str(case.label))

    def get_settings(self, case: Case) -> Record:
        """Return the options that apply to `case`."""
        return {
            "levels": self.settings.levels,
            "bending": self.settings.bending,
            "grid": self.settings.grid,
            "wavelet": self.settings.wavelet,
            "label": [str(value) for value in self.label_values or ()],
            "side": case.side,
            "like": self.reference_image and _hash_source(read_volume(self.reference_image)),
            "samples": self.sample_count,
            "degree": self.degree,
            "watch": self.watch,
            "mean": self.mean_shape and hash_arrays(self.mean_shape.vertices.round(6)),
        }

    def read_source(self, case: Case) -> tuple[FitTarget, str]:
        """Return the data term of `case`, and a digest of its source."""
        if self.contour_paths:
            curves = read_curves(self.contour_paths)
            return as_target(curves, None, case.id), hash_arrays(*curves)
        source = as_fit_source(self.get_source(case), self.label_values)
        digest = hash_arrays(*source) if isinstance(source, list) else _hash_source(source)
        return as_target(source, self.label_values, case.id), digest

    def find_other_structure(self, case: Case, record: RunRecord) -> str:
        """Return the label values or the side of `record` if `case` has others, or else ""."""
        values, side = record.settings.get("label") or [], record.settings.get("side")
        if set(values) != {str(value) for value in self.label_values or ()}:
            return f"the label {','.join(values)}" if values else "all labels"
        return f"the {side} side" if side and case.side not in (None, side) else ""

    def update_case(self, run: CaseRun, progress: ProgressReporter) -> CaseUpdate:
        """Fit the case of `run` unless it is up to date, reporting to `progress`."""
        (case,), directory = run.cases, run.directory
        if (previous := directory.record) and not run.list_outdated_cases():
            return run.keep_result(previous)
        (target, digest), settings = run.source, run.get_settings(case)
        rows = self.process_case(case, target, directory.staging, progress)
        if not run.overwrite:
            directory.refuse_foreign_files(case.id)
        is_other = previous and (
            not run.has_same_source or self.find_other_structure(case, previous)
        )
        record = RunRecord("", digest, settings, {}, rows, requests=[Request(settings)])
        keep_previous = bool(is_other) and not run.is_cache
        return directory.stage_record(run.record_source(record), keep_previous=keep_previous)

    def process_case(
        self, case: Case, value: FitTarget, directory: Path, progress: ProgressReporter
    ) -> list[Record]:
        """Fit `value`, the data term of `case`, into `directory`, reporting to `progress`."""
        note_cells = report_label_note(value)
        if mean := self.mean_shape:
            boundary, is_right, options = (
                as_boundary(value),
                case.side == "right",
                self.settings.options,
            )
            shape = fit_aligned_case(boundary, is_right, mean, options, progress=progress)
        else:
            progress = _add_step_writer(progress, directory) if self.watch else progress
            shape = fit_shape(value, self.settings, progress=progress)
        dice = validate_fit(shape, value, self.settings.levels)
        volumes, vertex_values = {"volume_mm3": shape.volume}, {}
        if self.sample_count is not None:
            posterior = compute_posterior(shape, value, self.degree)
            vertex_values["deviation_mm"] = posterior.deviation
            volumes["volume_low_mm3"], volumes["volume_high_mm3"] = posterior.volume_interval()
            for number in range(1, self.sample_count + 1):
                write_mesh(posterior.sample(number).mesh, directory / f"sample-{number}.vtp")
        write_fit(shape, directory, vertex_values)
        if self.reference_image:
            labels = rasterize_meshes({1: shape.mesh}, read_volume(self.reference_image))
            write_volume(labels, directory / LABELS_FILE)
        # Significant digits, since a point cloud may be in any unit.
        row: Record = {column: float(f"{volume:.5g}") for column, volume in volumes.items()}
        row["rms_mm"] = float(f"{value.compute_rms_distance(shape):.3g}")
        if dice is not None:
            row["dice"] = round(dice, 4)
        return [row | build_parameter_cells(shape) | note_cells | {"version": __version__}]

    def build_failure_rows(self, case: Case, reason: str) -> list[Record]:
        """Return the row of a `case` that failed for `reason`."""
        return [{"error": reason}]


def fit_cases(
    cases: Sequence[Case],
    job: FitJob,
    batch: Batch,
    *,
    together: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[TableRow]:
    """Run `job` on `cases` in `batch`, with `progress`, and return their rows of `fits.csv`.

    `together`, they all start from their mean shape, so that their vertices correspond.
    """
    if job.reference_image:
        read_volume(job.reference_image)  # refuses an unreadable one before any work
    cases = split_ids_by_side(cases)
    with lock_directory(batch.output_directory):
        # Version 0.3.0 copied the inputs' paths and columns to a cache's table.
        if batch.is_cache and has_columns(
            batch.output_directory / _TABLE_FILE, [*_COLUMNS, "source"]
        ):
            (batch.output_directory / _TABLE_FILE).unlink()
        table = ResultsTable(batch.output_directory / _TABLE_FILE, _COLUMNS)
        if together and not job.mean_shape:
            pairs = [(case, job) for case in cases]
            mean_shape = estimate_cohort_mean(pairs, progress=progress.select_range(0, 0.1))
            job, progress = replace(job, mean_shape=mean_shape), progress.select_range(0.1, 1)
        return batch.run_job(job, cases, table, progress=progress)


def estimate_cohort_mean(
    cases: Sequence[tuple[Case, FitJob]], *, progress: ProgressReporter = NO_PROGRESS
) -> Shape | None:
    """Return the mean shape of a sample of `cases`, each with its job; None if none can be read.

    The sample depends on their ids, not on their order. Reports to `progress`.
    """
    progress = progress.select_range(0, 1, "Finding the mean shape")
    cases = sorted(cases, key=lambda pair: (pair[0].id, pair[0].side or ""))
    boundaries, mirrored, stride = [], [], -(-len(cases) // TEMPLATE_CASE_COUNT)
    stride |= stride > 1  # an odd stride samples both sides of the subjects
    for case, job in (pair for first in range(stride) for pair in cases[first::stride]):
        with suppress(InputError):  # it fails again when it is fitted, and gets its row then
            boundaries.append(as_boundary(job.read_source(case)[0]))
            mirrored.append(case.side == "right")
        progress.update(0)
        if len(boundaries) == TEMPLATE_CASE_COUNT:
            break
    if not boundaries:
        return None
    basis, options = job.settings.basis, job.settings.options
    return estimate_aligned_mean(boundaries, mirrored, basis, options, progress=progress)


def _hash_source(source: Volume | Mesh) -> str:
    if isinstance(source, Mesh):
        return hash_arrays(source.vertices, source.triangles)
    return hash_arrays(source.voxels, source.affine)


def _add_step_writer(progress: ProgressReporter, directory: Path) -> ProgressReporter:
    """Write each intermediate shape as `step-001.vtp` and so on."""
    numbers = itertools.count(1)
    return progress.add_shape_callback(
        lambda shape: write_mesh(shape.mesh, directory / f"step-{next(numbers):03}.vtp")
    )
