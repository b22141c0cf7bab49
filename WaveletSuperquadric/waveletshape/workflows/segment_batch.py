"""Segmenting or tracking cases into an output directory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import __version__
from ..batch.case_directory import CaseRun, CaseUpdate
from ..batch.runner import Batch
from ..batch.store import lock_directory
from ..batch.workers import IN_PROCESS
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..image.volume import Volume
from ..io.atomic import PathLike
from ..io.bids import ANY_CONTRAST_SUFFIXES, SCAN_SUFFIXES
from ..io.cases import Case
from ..io.notes import NOTE_COLUMN
from ..io.validation import Record, open_validated
from ..io.volumes import read_volume
from ..reports.review_page import protect_review_page, write_review_page
from ..segmentation.result import Segmentation
from ..segmentation.segmenter import Segmenter, Tracker
from ..serialization.file_names import list_segmentation_files
from ..serialization.models import read_model
from ..serialization.reference_files import select_reference
from ..serialization.result_rows import open_segmentation_table
from ..serialization.results_table import TableRow, is_failed
from ..serialization.run_records import RunRecord, hash_arrays, hash_file
from ..structures import DEFAULT_STRUCTURE_NAME
from .inputs import create_segmenter, resolve_model_path
from .result_merging import ResultMerger
from .scan_description import add_bids_demographics, build_scan_cells
from .stored_case import StoredCase
from .stored_results import needs_measurement, refresh_rows
from .stored_scans import find_legacy_scan


@dataclass(frozen=True)
class SegmentJob:
    """The `Job` that segments with the file `model_path`, or with none; see `Segmenter`.

    With a `tracker`, the cases are frames, and each starts from the one before.
    """

    model_path: Path | None
    model_digest: str
    edges: bool
    tracker: Tracker | None = None

    @classmethod
    def from_model(cls, model: PathLike | None, edges: bool = False) -> SegmentJob:
        """Return the job for `model`, a name or a file, or None; `edges` is as for `Segmenter`."""
        if model is None:
            return cls(None, "", edges)
        with open_validated(resolve_model_path(model).absolute(), "model") as path:
            return cls(path, hash_file(path), edges)

    @property
    def segmenter(self) -> Segmenter:
        model = read_model(self.model_path) if self.model_path else None
        return create_segmenter(model, self.edges)

    @property
    def file_names(self) -> tuple[str, ...]:
        return list_segmentation_files(self.segmenter.label_table)

    @property
    def scan_suffixes(self) -> tuple[str, ...]:
        """The BIDS suffixes of the scans that the model takes, in order of preference."""
        model = self.segmenter.model
        return ANY_CONTRAST_SUFFIXES if model and model.brain_predictor else SCAN_SUFFIXES

    @property
    def shared_inputs(self) -> tuple[Path, ...]:
        return ()

    def get_source(self, case: Case) -> Path:
        """Return the scan of `case`."""
        return Path(str(case.image))

    def get_settings(self, case: Case) -> Record:
        """Return the model and the options of `case`."""
        settings = {"structure": self.segmenter.name, "model": self.model_digest}
        options = {"edges": self.edges, "side": case.side, "at": case.seed_point, "box": case.box}
        options |= {"series": case.series} if case.series else {}
        return settings | options | ({"tracked": True} if self.tracker else {})

    def read_source(self, case: Case) -> tuple[Volume, str]:
        """Return the scan of `case`, and its digest."""
        image = read_volume(self.get_source(case), case.series)
        return image, hash_arrays(image.voxels, image.affine)

    def find_other_structure(self, case: Case, record: RunRecord) -> str:
        """Return the structure of `record`, unless it is the one that `case` is segmented for."""
        if record.model_name != self.segmenter.name:
            return f"the {record.model_name}"
        # Structures without a name are told apart by their models' files.
        model = str(record.rows[0].get("model", ""))
        is_same_model = record.settings.get("model", self.model_digest) == self.model_digest
        is_retrained = self.model_path and model.rpartition(" ")[0] == self.model_path.stem
        is_named = record.model_name != DEFAULT_STRUCTURE_NAME
        return "" if is_named or is_same_model or is_retrained else f"the model '{model}'"

    def update_case(self, run: CaseRun, progress: ProgressReporter) -> CaseUpdate:
        """Segment what the case of `run` lacks, and merge it with the rest; with `progress`."""
        directory, record = run.directory, run.directory.record
        cases = list(run.cases) if self.tracker else run.list_outdated_cases()
        if record and not cases and not needs_measurement(directory):
            return run.keep_result(record)
        stored = self._read_stored_case(run)
        merger = ResultMerger(run, stored, self.segmenter, self._get_provenance(run.source[0]))
        for case, case_progress in progress.split_over(cases):
            if self.tracker or merger.has_replaceable_structure(case):
                result = self.segment_case(case, run.source[0], case_progress)
                merger.provenance |= build_scan_cells(result) if result.shapes else {}
                merger.add_result(case, result)
            else:
                merger.skip_request(case)
        return merger.stage_update()

    def segment_case(self, case: Case, image: Volume, progress: ProgressReporter) -> Segmentation:
        """Segment `image`, the scan of `case`, reporting to `progress`."""
        tracker = self.tracker or Tracker(self.segmenter, case.seed_point, case.side, case.box)
        return tracker.segment_frame(image, progress=progress)

    def build_failure_rows(self, case: Case, reason: str) -> list[Record]:
        """Return a row with `reason` for each structure that `case` requests."""
        return [
            {"structure": name, "side": side, "verdict": "failed", "reason": reason}
            for name, side in self.segmenter.select_structures(case.side)
        ]

    def _get_provenance(self, image: Volume) -> Record:
        model = f"{self.model_path.stem} {self.model_digest}" if self.model_path else "edges"
        note = {NOTE_COLUMN: image.note} if image.note else {}
        return {"model": model, "version": __version__} | note

    def _read_stored_case(self, run: CaseRun) -> StoredCase | None:
        """Return the stored result of `run`, if a new one can be merged with it."""
        directory, cause = run.directory, "its image has changed since"
        if not (record := directory.record):
            return None
        if run.has_same_source:
            try:
                stored = StoredCase.from_record(directory.path, run.case_id, record, run.source[0])
            except InputError as error:
                cause = f"cannot be opened ({str(error).rstrip('.')})"
            else:
                is_same_structure = not self.find_other_structure(run.cases[0], record)
                if is_same_structure and stored.automatic.label_table == self.segmenter.label_table:
                    return stored
                cause = "its model has other structures"
        if (record.is_corrected or directory.has_new_edits) and not run.overwrite:
            if not run.has_same_source and find_legacy_scan(self.get_source(run.cases[0]), record):
                cause = f"version {record.settings['version']} decoded its scan differently"
            raise InputError(
                f"It was corrected by hand, and {cause}: choose another output directory, "
                f"or use --redo {run.case_id}, which keeps a copy."
            )
        return None


def segment_cases(
    cases: Sequence[Case],
    job: SegmentJob,
    batch: Batch,
    *,
    norms: PathLike | None = None,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[TableRow]:
    """Run `job` on `cases` in `batch`, with `progress`, and return their rows of `results.csv`.

    The review page covers the whole output directory. So do the percentiles against `norms`, a
    reference file or a shipped model's name, which the directory keeps for later runs.
    """
    _validate_requests(cases, job)
    cases = [add_bids_demographics(case) for case in cases]
    with lock_directory(batch.output_directory):
        protect_review_page(batch.output_directory)
        select_reference(batch.output_directory, norms, job.model_digest)
        table = open_segmentation_table(batch.output_directory)
        rows = batch.run_job(job, cases, table, progress=progress.select_range(0, 0.98))
        current_ids = {row["id"] for row in rows if not is_failed(row)}
        other_ids = [case_id for case_id in table.ids if case_id not in current_ids]
        refresh_rows(table, other_ids, progress=progress.select_range(0.98, 0.99))
        write_review_page(table, progress=progress.select_range(0.99, 1))
    return rows


def track_cases(
    cases: Sequence[Case],
    job: SegmentJob,
    batch: Batch,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[TableRow]:
    """As `segment_cases` of `job`, `batch` and `progress`, but `cases` are consecutive frames."""
    if len({case.id for case in cases}) < len(cases):
        raise InputError("A frame has several rows: keep one, and track each side in its own run.")
    tracker = Tracker(job.segmenter, cases[0].seed_point, cases[0].side, cases[0].box)
    job, batch = replace(job, tracker=tracker), replace(batch, workers=IN_PROCESS)
    return segment_cases(cases, job, batch, progress=progress)


def _validate_requests(cases: Sequence[Case], job: SegmentJob) -> None:
    """Refuse options that cannot work for any of `cases`."""
    for side in dict.fromkeys(case.side for case in cases):
        job.segmenter.select_structures(side)
    if job.model_path and any(case.box for case in cases):
        raise InputError("A trained model finds the size by itself: give a point, not a box.")
    if not job.model_path and not any(case.seed_point or case.box for case in cases):
        raise InputError(
            "--edges without --model needs --at, a point in the structure, or --box around it."
        )
