"""Measuring the change of one person, or of each in a cohort, into an output directory."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..batch.case_loop import describe_error
from ..batch.outputs import Origin, stage_outputs, validate_replaceable
from ..batch.runner import Batch
from ..batch.store import lock_directory
from ..batch.subprocess_runner import run_in_subprocess
from ..batch.workers import Workers
from ..clinical.change import Change, measure_change, validate_visit_count
from ..clinical.visit import Visit
from ..core.arrays import Array
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..geometry.mesh import Mesh
from ..io.atomic import PathLike
from ..io.cases import SUBJECT_COLUMN, is_cases_table, sanitize_name
from ..io.discovery import discover_cases
from ..io.meshes import write_mesh
from ..io.tables import write_table
from ..io.validation import Record
from ..serialization import changes
from ..serialization.results_table import TableRow, is_failed
from .scan_description import add_bids_demographics
from .segment_batch import SegmentJob, segment_cases
from .stored_case import hash_case
from .timelines import TimedCase, assign_days, group_cases, select_visits
from .visits import read_visit


@dataclass(frozen=True)
class ChangeOptions:
    """The `model`, and the command's options `series`, `norms` and `same_person`."""

    model: PathLike
    series: str | int | None = None
    norms: PathLike | None = None
    same_person: bool = False


@dataclass(frozen=True, eq=False)
class _Outcome:
    """One person's `rows` and `step_rows`, their `record`, and surface `maps` by file name."""

    rows: list[Record]
    step_rows: list[Record] = field(default_factory=list)
    record: Record | None = None
    maps: Mapping[str, tuple[Mesh, Array]] = field(default_factory=dict)


def measure_changes(
    inputs: Sequence[Path],
    options: ChangeOptions,
    batch: Batch,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[Record]:
    """Segment `inputs` with `options` in `batch`, and measure each person's change.

    Returns the rows of `change.csv`, and reports to `progress`. Scans that are listed one by one
    are of one person, and keep their order. What stops the only person raises `InputError`.
    """
    job, directory = SegmentJob.from_model(options.model), batch.output_directory
    cases = discover_cases(
        inputs, "image", directory, series=options.series, scan_suffixes=job.scan_suffixes
    )
    cases = [add_bids_demographics(case) for case in cases]
    is_listed = len(cases) == len(inputs) and not any(map(is_cases_table, inputs))
    groups = group_cases(cases, is_one_person=is_listed)
    if len(groups) == 1 or len(groups) == len(cases):
        validate_visit_count(max(map(len, groups.values())))
    scans_directory = directory.absolute() / changes.SCANS_DIRECTORY
    with lock_directory(directory):
        if not batch.overwrite:
            validate_replaceable(directory, [changes.CHANGE_TABLE_FILE, changes.STEPS_TABLE_FILE])
        scan_rows = segment_cases(
            cases,
            job,
            replace(batch, output_directory=scans_directory),
            norms=options.norms,
            progress=progress.select_range(0, 0.7),
        )
        # A stored scan keeps the id that it first got.
        case_ids, stored_ids = [case.id for case in cases], [str(row["id"]) for row in scan_rows]
        new_ids = dict(zip(dict.fromkeys(case_ids), dict.fromkeys(stored_ids), strict=True))
        items = {k: [replace(c, id=new_ids[c.id]) for c in group] for k, group in groups.items()}
        outcomes: dict[str, _Outcome] = {}

        def enter_outcome(person: str, outcome: _Outcome | Exception) -> None:
            if isinstance(outcome, Exception):
                if len(items) == 1:
                    raise outcome
                outcome = _Outcome(
                    [{"statement": "Not measured.", "note": describe_error(outcome)}]
                )
            outcomes[person] = outcome

        failures = _find_failed_scans(scan_rows)
        task = partial(_measure_person, scans_directory, failures, is_listed, options.same_person)
        batch.workers.run_tasks(task, items, enter_outcome, progress=progress.select_range(0.7, 1))
        return _write_outcomes({person: outcomes[person] for person in items}, batch)


def run_cohort_change(
    inputs: Sequence[Path],
    output_directory: Path,
    options: ChangeOptions,
    worker_count: int | None = None,
    overwrite: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[Record]:
    """Run `measure_changes` of `inputs` and `options` outside the caller's process.

    It writes to `output_directory` with `worker_count` and `overwrite`, and reports to `progress`.
    """
    batch = Batch(output_directory, Workers(worker_count, None), overwrite)
    return run_in_subprocess(partial(measure_changes, inputs, options, batch), progress=progress)


def read_stored_change(person_directory: Path) -> Change:
    """Read the change that `measure_changes` stored in `person_directory`, with its scans."""
    scans_directory = person_directory.absolute().parents[1] / changes.SCANS_DIRECTORY

    def read_unchanged_visit(case_id: str, digests: Mapping[str, str]) -> Visit:
        if hash_case(scans_directory, case_id) != digests:
            raise InputError(
                f"The result of {case_id} has changed since its change was measured: "
                "run 'change' again."
            )
        return read_visit(scans_directory / sanitize_name(case_id))

    return changes.read_change(person_directory / changes.CHANGE_FILE, read_unchanged_visit)


def _find_failed_scans(rows: Sequence[TableRow]) -> dict[str, str]:
    """Return why each case of `rows` that has no surface at all failed, by id."""
    segmented_ids = {row["id"] for row in rows if not is_failed(row)}
    return {str(r["id"]): str(r["reason"]) for r in rows if r["id"] not in segmented_ids}


def _measure_person(
    scans_directory: Path,
    failures: Mapping[str, str],
    is_listed: bool,
    same_person: bool,
    cases: Sequence[TimedCase],
    progress: ProgressReporter,
) -> _Outcome:
    notes = [
        f"{case.id} has no result: {failures[case.id]}" for case in cases if case.id in failures
    ]
    cases = [case for case in cases if case.id not in failures]
    if notes and (is_listed or len(cases) < 2):
        raise InputError(notes[0])
    validate_visit_count(len(cases))
    visits = [read_visit(scans_directory / sanitize_name(c.id), {"date": c.date}) for c in cases]
    visits = assign_days(visits, [case.day for case in cases])
    if not is_listed:
        visits, selection_notes = select_visits(visits)
        notes += selection_notes
    change = measure_change(visits, same_person=same_person, progress=progress)
    rows = changes.build_change_rows(change)
    last = change.visits[-1].result
    return _Outcome(
        [row | {"note": " ".join([row["note"], *notes]).strip()} for row in rows],
        [row for step in change.steps for row in changes.build_change_rows(step)],
        changes.encode_change(
            change, [hash_case(scans_directory, visit.identifiers["Case"]) for visit in visits]
        ),
        {
            sanitize_name(f"displacement-{last.label_table.get_key(key)}.vtp"): (
                last.shapes_by_structure[key].mesh,
                item.measurement.displacement_mm,
            )
            for key, item in change.structures.items()
            if item.measurement
        },
    )


def _write_outcomes(outcomes: Mapping[str, _Outcome], batch: Batch) -> list[Record]:
    """Write the tables and each person's files, and return the rows of `change.csv`."""
    rows = [{SUBJECT_COLUMN: k} | row for k, item in outcomes.items() for row in item.rows]
    steps = [{SUBJECT_COLUMN: k} | row for k, item in outcomes.items() for row in item.step_rows]
    with stage_outputs(
        batch.output_directory, {"change": Origin()}, overwrite=batch.overwrite
    ) as staging:
        write_table(staging / changes.CHANGE_TABLE_FILE, changes.CHANGE_COLUMNS, rows)
        if steps:
            write_table(staging / changes.STEPS_TABLE_FILE, changes.CHANGE_COLUMNS, steps)
        for person, outcome in outcomes.items():
            if outcome.record:
                directory = staging / changes.PEOPLE_DIRECTORY / sanitize_name(person)
                directory.mkdir(parents=True)
                (directory / changes.CHANGE_FILE).write_text(json.dumps(outcome.record), "utf-8")
                for name, (mesh, displacement_mm) in outcome.maps.items():
                    write_mesh(mesh, directory / name, {"displacement_mm": displacement_mm})
    return rows
