"""From segmentation results or labels, and a table of covariates, to a study on disk."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from ..batch.runner import Batch
from ..batch.workers import IN_PROCESS, Workers
from ..core.errors import InputError
from ..core.parsing import parse_number
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..io.cases import sanitize_name
from ..reports.figure_formats import DEFAULT_FIGURE_FORMAT, NO_FIGURES, validate_figure_format
from ..serialization.review_decisions import get_decision
from ..shape.shape import Shape
from ..statistics.analysis import (
    POOLED_SIDES,
    GroupAnalysis,
    Observation,
    Question,
    Sample,
    analyze_sample,
    list_samples,
)
from ..statistics.id_matching import match_ids
from ..statistics.options import OTHER_SIDE, AnalysisOptions, Cells
from ..statistics.study import Provenance, Study
from ..statistics.volumes import correct_p_values
from .compare_exclusions import ExclusionList, count_exclusions, read_for_all_rows
from .compare_inputs import (
    Candidate,
    Cohort,
    exclude_duplicates,
    exclude_other_methods,
    list_candidates,
    list_patient_candidates,
)
from .compare_shapes import CandidateShapes, ShapeSource
from .covariate_tables import join_covariates
from .study_files import lock_study, write_study

HEAD_SIZE_COLUMN = "icv_mm3"
_PART_COLUMN_PATTERN = re.compile(r"part_(.+)_mm3")
_MIN_PARALLEL_SAMPLE_COUNT = 4  # fewer are done before workers have started


def compare_cases(
    cohort: Cohort,
    options: AnalysisOptions,
    batch: Batch,
    *,
    figure_format: str = DEFAULT_FIGURE_FORMAT,
    progress: ProgressReporter = NO_PROGRESS,
) -> Study:
    """Analyse `cohort` by `options`, and write the study to the directory of `batch`.

    Cases that need a fit get it in its `shapes`. `figure_format` is as for `write_study`. Reports
    to `progress`.
    """
    validate_figure_format(figure_format)
    warnings = []
    if figure_format != NO_FIGURES and not find_spec("matplotlib"):
        figure_format = NO_FIGURES
        warnings.append("The figures for print are not drawn: install matplotlib to get them.")
    with lock_study([cohort.table, cohort.review], batch):
        study = _run_study(cohort, options, batch, progress.select_range(0, 0.85))
        study = replace(study, warnings=(*study.warnings, *warnings))
        write_study(
            study,
            batch.output_directory,
            figure_format=figure_format,
            overwrite=batch.overwrite,
            progress=progress.select_range(0.85, 1, "Writing the report"),
        )
    return study


def _run_study(
    cohort: Cohort, options: AnalysisOptions, batch: Batch, progress: ProgressReporter
) -> Study:
    directory, reading_progress = batch.output_directory, progress.select_range(0, 0)
    members, warnings = list_candidates(cohort, directory, progress=reading_progress)
    patients = _list_outside_patient(cohort, options, members, directory, reading_progress)
    options = replace(options, patient=patients[0].case.id) if patients else options
    candidates = exclude_other_methods([*members, *patients])
    members = [c for c in candidates[: len(members)] if not c.exclusion_reason]
    table = join_covariates([(c.case.id, c.cells) for c in candidates], cohort.table, options)
    exclusions = ExclusionList(candidates)
    exclusions.add_cases(table.unmatched)
    candidates = exclusions.filter_candidates(candidates)
    candidates = [c for c in candidates if c.case.id not in table.unmatched]
    candidates = exclusions.filter_candidates(exclude_duplicates(candidates))
    with exclusions.explain_errors(table.options):
        if len(candidates) < 2:
            raise InputError("It takes two cases, or two sides, to compare: check the input.")
        question, ids, incomplete = table.select_cases({c.case.id: None for c in candidates})
        exclusions.add_cases(incomplete)
        question.build_strata(tuple(ids))  # refuses an invalid design before the fits
        included_ids = set(ids)
        candidates = [c for c in candidates if c.case.id in included_ids]
        samples: list[Sample] = []
        shapes: CandidateShapes = []
        structures = dict.fromkeys(candidate.structure for candidate in candidates)
        for structure, step in progress.select_range(0, 0.7).split_over(structures):
            subdirectory = sanitize_name(structure) if exclusions.has_several_structures else ""
            selected = [c for c in candidates if c.structure == structure]
            source = ShapeSource(
                [c for c in members if c.structure == structure] or selected,
                replace(batch, output_directory=directory / "shapes" / subdirectory),
            )
            loaded = source.load_shapes(selected, step.select_range(0, 0.9))
            if not cohort.has_results:
                check_progress = step.select_range(0.9, 1, "Checking the sides")
                loaded = source.exclude_mirror_images(loaded, check_progress)
            exclusions.filter_candidates(source.failures)
            samples += _list_samples(structure, loaded, question.options)
            shapes, warnings = shapes + loaded, warnings + source.warnings
        samples_by_key = {_get_key(s, exclusions.has_several_structures): s for s in samples}
        sides, skipped = _analyze_samples(
            samples_by_key, question, batch.workers, progress.select_range(0.7, 1)
        )
    left_out, analysed = exclusions.list_exclusions(), {item.structure for item in samples}
    if lost := dict.fromkeys(e.structure for e in left_out if e.structure not in {"", *analysed}):
        warnings.append(f"No usable result, and so no analysis: {', '.join(lost)}.")
    if not options.patient:
        tested = [question.covariates[name] for name in question.options.tested_columns]
        tested = [read_for_all_rows(covariate, table.rows) for covariate in tested]
        sides = {key: count_exclusions(item, tested, left_out) for key, item in sides.items()}
    provenance = _describe_provenance([candidate for candidate, _ in shapes], len(table.rows))
    warnings += [*skipped, *_list_advice(question, provenance, [table.rows[i] for i in ids])]
    return Study(question, sides, left_out, tuple(warnings), provenance)


def _list_outside_patient(
    cohort: Cohort,
    options: AnalysisOptions,
    members: Sequence[Candidate],
    output_directory: Path,
    progress: ProgressReporter,
) -> list[Candidate]:
    """Return the patient's candidates if `options` give a path, and no id of `members`."""
    member_ids, path = {member.case.id for member in members}, Path(options.patient)
    if not options.patient or match_ids([options.patient], member_ids) or not path.exists():
        return []
    patients = list_patient_candidates(cohort, path, output_directory, progress=progress)
    if (case_id := patients[0].case.id) in member_ids:
        raise InputError(
            f"The controls also have a case {case_id}: give --patient {case_id} if it is the "
            "patient, and otherwise give one of them another id."
        )
    return patients


def _list_samples(
    structure: str, shapes: CandidateShapes, options: AnalysisOptions
) -> list[Sample]:
    observations: dict[str, dict[str, Observation]] = {}
    for candidate, shape in shapes:
        side = "" if candidate.case.side in (None, "unpaired") else str(candidate.case.side)
        observation = Observation(shape, _read_volumes(candidate, shape))
        observations.setdefault(side, {})[candidate.case.id] = observation
    return list_samples(structure, observations, options) if shapes else []


def _read_volumes(candidate: Candidate, shape: Shape) -> dict[str, float]:
    """Return a result's volumes as its table has them, or else that of the fitted `shape`."""
    cells = candidate.cells if candidate.structure else {}
    volumes = {"": parse_number(cells.get("volume_mm3"))}
    for column, cell in cells.items():
        if match := _PART_COLUMN_PATTERN.fullmatch(column):
            volumes[match[1]] = parse_number(cell)
    return {"": shape.volume} | {part: v for part, v in volumes.items() if math.isfinite(v)}


def _get_key(sample: Sample, has_several_structures: bool) -> str:
    side = sample.side if sample.is_separate else ""
    return f"{side} {sample.structure}".strip() if has_several_structures else side or POOLED_SIDES


def _analyze_samples(
    samples: Mapping[str, Sample], question: Question, workers: Workers, progress: ProgressReporter
) -> tuple[dict[str, GroupAnalysis], list[str]]:
    """Return the analyses of `samples`, and a warning for each that has too few usable cases."""
    if not samples:
        patient, is_mirror = question.options.patient, question.options.against == OTHER_SIDE
        cause = "does not have both sides" if is_mirror else "has nothing to be compared with"
        subject = f"The patient {patient} {cause}" if patient else "No case has a usable shape"
        raise InputError(f"{subject}: check the ids and the labels.")
    outcomes: dict[str, GroupAnalysis | Exception] = {}
    workers = workers if len(samples) >= _MIN_PARALLEL_SAMPLE_COUNT else IN_PROCESS
    task = partial(analyze_sample, question)
    workers.run_tasks(task, samples, outcomes.__setitem__, progress=progress)
    sides = {key: item for key in samples if isinstance(item := outcomes[key], GroupAnalysis)}
    errors = {key: item for key in samples if isinstance(item := outcomes[key], Exception)}
    for error in errors.values():
        if not sides or not isinstance(error, InputError):
            raise error
    effects = iter(correct_p_values([item for side in sides.values() for item in side.volumes]))
    sides = {
        key: replace(side, volumes=tuple(next(effects) for _ in side.volumes))
        for key, side in sides.items()
    }
    return sides, [
        f"{key.capitalize()}, with {len(samples[key].observations)} cases, is skipped. {error}"
        for key, error in errors.items()
    ]


def _describe_provenance(candidates: Sequence[Candidate], case_count: int) -> Provenance:
    rows = [candidate.cells for candidate in candidates if candidate.structure]
    return Provenance(
        case_count,
        tuple(sorted({candidate.method for candidate in candidates} - {""})),
        tuple(sorted({row.get("version", "") for row in rows} - {""})),
        sum(bool(row.get("corrected")) for row in rows),
        sum(get_decision(row) == "accepted" for row in rows),
        sum(not candidate.shape_path for candidate in candidates),
    )


def _list_advice(question: Question, provenance: Provenance, rows: Sequence[Cells]) -> list[str]:
    lines, options = [], question.options
    if len(provenance.versions) > 1:
        versions = ", ".join(provenance.versions)
        lines.append(f"The results are from the versions {versions}, which can differ slightly.")
    is_unadjusted = options.is_tested and HEAD_SIZE_COLUMN not in options.columns
    if is_unadjusted and any(row.get(HEAD_SIZE_COLUMN) for row in rows):
        lines.append(
            f"The model lacks head size: add the covariate {HEAD_SIZE_COLUMN} to adjust for it."
        )
    return lines
