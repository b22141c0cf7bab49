"""Which cases a study may use: results of `segment`, or label maps and meshes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..batch.case_directory import CaseDirectory
from ..batch.duplicates import get_result_key, select_originals
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..io.cases import Case, sanitize_name
from ..io.discovery import discover_cases
from ..serialization.file_names import LABELS_FILE, RUN_RECORD_FILE, get_structure_files
from ..serialization.label_tables import decode_side, encode_structure_id
from ..serialization.result_rows import RESULTS_FILE, open_segmentation_table, redact_source
from ..serialization.results_table import TableRow
from ..serialization.review_decisions import REVIEW_FILE, apply_decisions, get_decision
from ..serialization.run_records import RunRecord, hash_source_file, read_run_record
from ..structures import DEFAULT_STRUCTURE_NAME, LabelTable, StructureId, get_opposite_side
from .stored_labels import read_case_label_table
from .stored_results import needs_measurement, refresh_results


@dataclass(frozen=True)
class Cohort:
    """`inputs` are directories from `segment`, or label maps and meshes; `table` has covariates.

    `label_values` mark the structure on `side`, and `mirror_values` on the opposite side. Of a
    directory from `segment`, `side` and `structure`, which may list several between commas, select
    results. `review` is a table of decisions, in addition to each directory's own.
    """

    inputs: Sequence[Path]
    table: Path | None = None
    label_values: list[int] | None = None
    side: str | None = None
    mirror_values: list[int] | None = None
    structure: str | None = None
    review: Path | None = None

    @property
    def has_results(self) -> bool:
        """Whether any input is a directory from `segment`."""
        return any((path / RESULTS_FILE).is_file() for path in self.inputs)


@dataclass(frozen=True)
class Candidate:
    """One `structure` and side of a `case`: the `label_values` of its label map or mesh.

    It is unusable if it has an `exclusion_reason`. A result has the `method` that segmented it
    and, if its vertices correspond to those of its model's other results, a `shape_path`.
    `content_key` is equal for copies of one input, and None if unknown.
    """

    case: Case
    label_values: tuple[int, ...] = ()
    exclusion_reason: str = ""
    method: str = ""
    content_key: Hashable = None
    structure: str = ""
    shape_path: Path | None = None

    @cached_property
    def cells(self) -> dict[str, str]:
        """Its row of the results table, or of the table of cases."""
        return dict(self.case.columns)


def list_candidates(
    cohort: Cohort, output_directory: Path, *, progress: ProgressReporter = NO_PROGRESS
) -> tuple[list[Candidate], list[str]]:
    """Return every case, structure and side of `cohort`, and warnings on its review decisions.

    The files in `output_directory` are none of them. Edited results are first measured again,
    reporting to `progress`.
    """
    if not any(path.exists() for path in cohort.inputs):
        names = ", ".join(map(str, cohort.inputs))
        raise InputError(f"The input does not exist: {names}. Check the path.")
    if cohort.has_results:
        return _list_results(cohort, progress)
    if cohort.structure:
        raise InputError("--structure selects among results: for label maps, use --label.")
    if cohort.review:
        raise InputError("--review applies to the results of 'segment', not to label maps.")
    candidates = []
    for case in discover_cases(cohort.inputs, "label", output_directory):
        case = replace(case, side=case.side or cohort.side)
        digest = hash_source_file(Path(str(case.label)))
        selections = [(case, tuple(cohort.label_values or ()))]
        if cohort.mirror_values:
            mirror_case = replace(case, side=get_opposite_side(case.side))
            selections.append((mirror_case, tuple(cohort.mirror_values)))
        for side_case, values in selections:
            key = (digest, side_case.side, values) if digest else None
            candidates.append(Candidate(side_case, values, content_key=key))
        progress.update(0)
    return candidates, []


def list_patient_candidates(
    cohort: Cohort, path: Path, output_directory: Path, *, progress: ProgressReporter = NO_PROGRESS
) -> list[Candidate]:
    """Return the candidates of the one patient at `path`, which are selected as `cohort`'s are.

    `path` is a label map, or a directory from `segment` or one case's in it. `output_directory`
    and `progress` are as for `list_candidates`.
    """
    path = path.absolute()
    is_case = (path / RUN_RECORD_FILE).is_file() and (path.parent / RESULTS_FILE).is_file()
    patients = replace(cohort, inputs=[path.parent if is_case else path])
    if patients.has_results != cohort.has_results:
        raise InputError(
            f"The patient {path.name} and the controls must both be results of 'segment', or both "
            "be label maps: segment them in one way."
        )
    candidates = list_candidates(patients, output_directory, progress=progress)[0]
    candidates = [c for c in candidates if not is_case or c.case.directory_name == path.name]
    if (case_count := len({candidate.case.id for candidate in candidates})) != 1:
        raise InputError(f"{path} has {case_count} cases: give the patient's directory or file.")
    return candidates


def exclude_duplicates(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return `candidates`, with an exclusion reason for each that is a copy of another one."""
    originals = select_originals((c.case.id, c.content_key) for c in candidates if c.content_key)
    return [
        replace(c, exclusion_reason=f"Its input is a copy of that of {originals[c.content_key]}.")
        if originals.get(c.content_key, c.case.id) != c.case.id
        else c
        for c in candidates
    ]


def exclude_other_methods(candidates: list[Candidate]) -> list[Candidate]:
    """Keep the most frequent method of `candidates`: a test would take its bias for an effect."""
    case_methods = dict.fromkeys((c.case.id, c.method) for c in candidates if c.method)
    counts = Counter(method for _, method in case_methods).most_common()
    if len(counts) < 2:
        return candidates
    (method, count), (other_method, other_count) = counts[:2]
    if count == other_count:
        raise InputError(
            f"{count} cases are from {method}, and as many from {other_method}: "
            "segment all cases in one way."
        )
    return [
        replace(c, exclusion_reason=f"It is from {c.method}, and most are from {method}.")
        if c.method not in ("", method)
        else c
        for c in candidates
    ]


def _list_results(cohort: Cohort, progress: ProgressReporter) -> tuple[list[Candidate], list[str]]:
    if others := [path for path in cohort.inputs if not (path / RESULTS_FILE).is_file()]:
        raise InputError(f"{others[0]} is no directory from 'segment': give results or labels.")
    if cohort.label_values or cohort.mirror_values:
        raise InputError(
            "--label and --mirror-label describe label maps, not a directory from 'segment': use "
            "--side and --structure, or for one part give a table of the cases' parts.nii.gz."
        )
    candidates, unused_lines, directories = [], Counter[str](), dict.fromkeys(cohort.inputs)
    for directory in directories:
        refresh_results(directory, progress=progress)
        table = open_segmentation_table(directory)
        paths = [path for path in [directory / REVIEW_FILE] if path.is_file()]
        rows_by_id = {case_id: table.get_rows(case_id) for case_id in table.ids}
        rows_by_id, unused = apply_decisions(rows_by_id, paths)
        unused_lines.update(dict.fromkeys(unused, len(directories)))
        if cohort.review:  # it may also have lines for the other directories
            rows_by_id, unused = apply_decisions(rows_by_id, [cohort.review])
            unused_lines.update(dict.fromkeys(unused, 1))
        for case_id, rows in rows_by_id.items():
            stored = StoredResults(directory / sanitize_name(case_id))
            candidates += [
                stored.read_candidate(r) for r in rows if cohort.side in (None, r["side"])
            ]
            progress.update(0, "Reading the results")
    # A failed case of version 0.3.0 does not name its structure.
    first_name = next((c.structure for c in candidates if c.structure), DEFAULT_STRUCTURE_NAME)
    candidates = [c if c.structure else replace(c, structure=first_name) for c in candidates]
    names = select_structure_names([c.structure for c in candidates], cohort.structure)
    candidates = [candidate for candidate in candidates if candidate.structure in names]
    keys = Counter((c.case.id, c.structure, c.case.side) for c in candidates)
    for (case_id, _, side), count in keys.items():
        if count > 1:
            raise InputError(f"{case_id} has {count} {side} results: give only one of them.")
    return candidates, [line for line, count in unused_lines.items() if count >= len(directories)]


def select_structure_names(names: Sequence[str], requested: str | None) -> set[str]:
    """Return those of `names` that `requested` lists between commas, or without it all."""
    names_by_key = {name.lower(): name for name in names}
    text = (requested or "").strip().lower()
    keys = [text] if text in names_by_key else [*filter(None, map(str.strip, text.split(",")))]
    if absent_keys := [key for key in keys if key not in names_by_key]:
        raise InputError(
            f"The results have no {absent_keys[0]}: choose among "
            f"{', '.join(names_by_key.values()) or 'no structures'} with --structure."
        )
    return {name for name in names if not keys or name.lower() in keys}


@dataclass(frozen=True)
class StoredResults:
    """The results in one case's `directory`, whose files are read once for all its rows."""

    directory: Path

    @cached_property
    def contents(self) -> tuple[RunRecord, LabelTable] | str:
        """Its record and label table, or else why they cannot be used."""
        try:
            record, label_table = (
                read_run_record(self.directory),
                read_case_label_table(self.directory),
            )
        except InputError:
            return "Its files are corrupt: segment it again."
        if record is None:
            return "Its files are missing: segment it again."
        if needs_measurement(CaseDirectory(self.directory, record)):
            return "Its edited labels cannot be measured: open it."
        return record, label_table

    def get_structure_id(self, row: TableRow) -> StructureId:
        """Return the structure and side of `row`. In version 0.3.0, a row names no structure."""
        name = row.get("structure")
        if not name and not isinstance(self.contents, str):
            name = self.contents[1].names[0]
        return StructureId(str(name or ""), decode_side(row["side"]))

    def read_candidate(self, row: TableRow) -> Candidate:
        """Return the surface of the result in `row`, or its labels if those were edited."""
        key, columns = self.get_structure_id(row), tuple((c, str(cell)) for c, cell in row.items())
        case = Case(str(row["id"]), side=key.side, columns=columns)
        candidate = Candidate(case, structure=key.name)
        reason = str(redact_source(row, str(row.get("source", "")))["reason"])
        if row["verdict"] == "failed":
            return replace(candidate, exclusion_reason=reason or "It failed.")
        if isinstance(self.contents, str):
            return replace(candidate, exclusion_reason=self.contents)
        record, label_table = self.contents
        if key not in label_table:
            return replace(candidate, exclusion_reason="Its files are missing: segment it again.")
        if get_decision(row) == "rejected":
            return replace(candidate, exclusion_reason="It was rejected in review.")
        if not (row["verdict"] == "pass" or row.get("corrected") or get_decision(row)):
            reason = f"It is marked for review: correct it, or use 'accept'. {reason}"
            return replace(candidate, exclusion_reason=reason.strip())
        is_edited, method = key in record.edited_structures, _describe_method(record, key)
        surface_file, shape_file = get_structure_files(label_table.get_key(key))
        # Only the learned search keeps each vertex at its place on the model's mean shape.
        is_corresponding = list(method) == ["model"] and key not in record.resegmented_structures
        return replace(
            candidate,
            case=replace(case, label=self.directory / (LABELS_FILE if is_edited else surface_file)),
            label_values=(label_table[key].value,) if is_edited else (),
            method=" with ".join(method.values()),
            content_key=get_result_key(record, encode_structure_id(key)),
            shape_path=self.directory / shape_file if is_corresponding and not is_edited else None,
        )


def _describe_method(record: RunRecord, structure_id: StructureId) -> dict[str, str]:
    """Name the model and data terms of `structure_id`; none if it was first segmented in Slicer."""
    requests = (request for request in record.requests if structure_id in request.structure_ids)
    settings = next((request.settings for request in requests), record.settings)
    model = settings.get("model")
    texts = {
        "model": model and f"the model {settings.get('structure')} {model}",
        "edges": (settings.get("edges") or model == "") and "edges",
        "tracked": settings.get("tracked") and "tracking",
    }
    return {key: text for key, text in texts.items() if text}
