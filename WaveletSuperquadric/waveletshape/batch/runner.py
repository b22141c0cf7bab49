"""Resumable batches, which keep a directory for each case."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from .. import __version__
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..io.atomic import protect_inputs, translate_write_errors
from ..io.case_ids import normalize_case_id
from ..io.cases import Case
from ..io.validation import Record
from ..serialization.columns import RESERVED_COLUMNS
from ..serialization.file_names import FINDINGS_FILE, RUN_RECORD_FILE
from ..serialization.result_rows import redact_source
from ..serialization.results_table import ResultsTable, TableRow, find_matching_row, is_failed
from ..serialization.run_records import RunRecord, read_run_record, read_run_records
from .case_directory import CaseDirectory, CaseRun, CaseUpdate, Job
from .case_loop import KEPT_NOTE, describe_error
from .duplicates import mark_duplicates
from .identity import RunSource, StoredSource, match_stored_cases, rename_rows_without_results
from .store import lock_directory
from .workers import Workers


@dataclass(frozen=True)
class Batch:
    """Where a run writes, and its `workers`.

    With `overwrite` every case is redone, and otherwise those of `redo_ids` and the outdated ones.
    A directory that `is_cache` holds intermediate results, with no path and no column of the input.
    """

    output_directory: Path
    workers: Workers
    overwrite: bool = False
    redo_ids: Sequence[str] = ()
    is_cache: bool = False

    def run_job(
        self,
        job: Job,
        cases: Sequence[Case],
        table: ResultsTable,
        *,
        progress: ProgressReporter = NO_PROGRESS,
    ) -> list[TableRow]:
        """Run `job` on those of `cases` that are not up to date, reporting to `progress`.

        Returns all their rows, which also go into `table`; but there, a failure does not replace
        an earlier result. Workers only stage files, and this process commits them.
        """
        reported_rows: dict[str, list[TableRow]] = {}

        def enter_outcome(case_id: str, outcome: CaseUpdate | Exception) -> None:
            reported_rows[case_id] = self._commit_case(job, groups[case_id], outcome, table)
            if isinstance(outcome, CaseUpdate) and outcome.record:
                records[case_id] = outcome.record

        with lock_directory(self.output_directory):
            records = {} if self.is_cache else read_run_records(self.output_directory)
            cases = [case.to_absolute() for case in cases]
            groups, redo_ids = self._plan_cases(job, cases, records, table)
            items = {key: (group, key in redo_ids) for key, group in groups.items()}
            task = partial(_stage_case, job, self.output_directory.absolute(), self.is_cache)
            with table:
                table.set_order(groups)
                self.workers.run_tasks(task, items, enter_outcome, progress=progress)
                if not self.is_cache:
                    mark_duplicates(table, records)
        return [row for case_id in groups for row in reported_rows[case_id]]

    def _plan_cases(
        self, job: Job, cases: Sequence[Case], records: Mapping[str, RunRecord], table: ResultsTable
    ) -> tuple[dict[str, list[Case]], set[str]]:
        """Return `cases` by the ids that they have in `records`, and the ids to redo.

        Refuses a run that would replace an input, or the result of another input or structure.
        """
        groups: dict[str, list[Case]] = {}
        for case in cases:
            groups.setdefault(case.id, []).append(case)
        redo_keys = set(map(normalize_case_id, self.redo_ids))

        def is_redone(case_id: str) -> bool:
            return self.overwrite or normalize_case_id(case_id) in redo_keys

        sources = {
            case_id: RunSource(case, job.get_source(case), partial(_read_digest, job, case))
            for case_id, (case, *_) in groups.items()
        }
        stored = {case_id: _to_stored_source(record) for case_id, record in records.items()}
        stored_ids = match_stored_cases(sources, stored, is_redone)
        case_keys = set(map(normalize_case_id, [*stored_ids, *stored_ids.values()]))
        unknown_ids = [key for key in self.redo_ids if normalize_case_id(key) not in case_keys]
        if unknown_ids and not self.is_cache:  # a cache holds only some of a study's cases
            raise InputError(
                f"There is no case '{unknown_ids[0]}' to redo among the inputs: "
                f"give an id such as {next(iter(stored_ids.values()))}."
            )
        redo_ids = {new for old, new in stored_ids.items() if is_redone(old) or is_redone(new)}
        groups = {new: [replace(c, id=new) for c in groups[old]] for old, new in stored_ids.items()}
        self._protect_inputs(job, [group[0] for group in groups.values()])
        is_segmentation = FINDINGS_FILE in job.file_names
        for case_id in (key for key in groups if key in records):
            case, record = groups[case_id][0], records[case_id]
            if ("verdict" in record.rows[0]) != is_segmentation:
                raise InputError(
                    f"{self.output_directory / case.directory_name} holds another command's "
                    "result: choose another output directory."
                )
            if case_id not in redo_ids and (other := job.find_other_structure(case, record)):
                raise InputError(
                    f"{self.output_directory / case.directory_name} holds the result for {other}: "
                    "choose another output directory, or use --overwrite, which keeps a copy."
                )
        sources = {new: sources[old] for old, new in stored_ids.items()}
        rename_rows_without_results(table, sources, records)
        return groups, redo_ids

    def _protect_inputs(self, job: Job, cases: Sequence[Case]) -> None:
        inputs = [*job.shared_inputs, *(path for c in cases for path in (c.image, c.label))]
        file_names = set(job.file_names)
        inputs = [path for path in inputs if path and path.name in file_names]
        names = {path.name for path in inputs if path}
        protect_inputs(
            inputs, (self.output_directory / c.directory_name / n for c in cases for n in names)
        )

    def _commit_case(
        self, job: Job, cases: Sequence[Case], outcome: CaseUpdate | Exception, table: ResultsTable
    ) -> list[TableRow]:
        """Store `outcome` for `cases`, enter it in `table`, and return the rows to report."""
        case = cases[0]
        if isinstance(outcome, Exception):
            reason = describe_error(outcome)
            has_result = (self.output_directory / case.directory_name / RUN_RECORD_FILE).exists()
            if has_result and not all(map(is_failed, table.get_rows(case.id))):
                rows = _build_failure_rows(job, cases, f"{reason} {KEPT_NOTE}")
                return [{"id": case.id} | row for row in rows]
            outcome = CaseUpdate(_build_failure_rows(job, cases, reason))
        if outcome.transaction:
            outcome.transaction.commit()
        source = str(job.get_source(case))
        if self.is_cache:
            table.set_rows(case.id, [redact_source(row, source) for row in outcome.rows])
        else:
            table.set_rows(case.id, [_add_case_cells(row, cases, source) for row in outcome.rows])
        failures = [
            {"id": case.id} | row | {"reason": f"{row['reason']} {KEPT_NOTE}"}
            for row in outcome.failures
        ]
        rows_of_table = table.get_rows(case.id)
        return [*(row for row in rows_of_table if not find_matching_row(row, failures)), *failures]


def _stage_case(
    job: Job,
    output_directory: Path,
    is_cache: bool,
    item: tuple[Sequence[Case], bool],
    progress: ProgressReporter,
) -> CaseUpdate:
    cases, overwrite = item
    path, record = output_directory / cases[0].directory_name, None
    try:
        record = read_run_record(path)
    except InputError:
        if not overwrite:  # it may have held a correction
            raise
    directory = CaseDirectory(path, record)
    try:
        with translate_write_errors(path):
            return job.update_case(CaseRun(job, cases, directory, overwrite, is_cache), progress)
    except Exception:
        shutil.rmtree(directory.staging, ignore_errors=True)
        raise


def _read_digest(job: Job, case: Case) -> str:
    return job.read_source(case)[1]


def _to_stored_source(record: RunRecord) -> StoredSource:
    side, series = record.settings.get("side"), record.settings.get("series", "")
    digests = record.source_file_digest, record.source_digest
    return StoredSource(record.source, *digests, side, series)


def _build_failure_rows(job: Job, cases: Sequence[Case], reason: str) -> list[Record]:
    rows: list[Record] = []
    for case in cases:
        rows += [row for row in job.build_failure_rows(case, reason) if row not in rows]
    return rows


def _add_case_cells(row: Record, cases: Sequence[Case], source: str) -> Record:
    """Add the provenance and the user's own columns, which go last and never shadow ours."""
    case = next((case for case in cases if case.side == row.get("side")), cases[0])
    user_cells = {
        f"case_{column}" if RESERVED_COLUMNS.fullmatch(column) else column: cell
        for column, cell in case.columns
    }
    return row | {"version": row.get("version", __version__), "source": source} | user_cells
