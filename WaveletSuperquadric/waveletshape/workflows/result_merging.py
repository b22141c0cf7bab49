"""Merging new segmentations of one scan with its stored result, by structure and side."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..batch.case_directory import CaseRun, CaseUpdate
from ..batch.previews import stage_preview
from ..core.errors import InputError
from ..io.cases import Case
from ..io.validation import Record
from ..segmentation.result import Finding, Segmentation
from ..segmentation.segmenter import Segmenter
from ..serialization.label_tables import decode_structure_id, encode_structure_id
from ..serialization.result_rows import build_segmentation_rows
from ..serialization.run_records import Request, RunRecord
from ..structures import DEFAULT_STRUCTURE_NAME, StructureId
from .stored_case import StoredCase

_LOCATION_SETTINGS = ("side", "at", "box")


@dataclass(eq=False)
class ResultMerger:
    """Collects the results of `segmenter` in `run`, and stages them with what stays of `stored`.

    Only a successful result replaces a stored one, and only under `run.overwrite` a corrected one.
    `provenance` has the cells that the new rows get.
    """

    run: CaseRun
    stored: StoredCase | None
    segmenter: Segmenter
    provenance: Record
    _findings: dict[StructureId, Finding] = field(default_factory=dict, init=False)
    _requests: list[Request] = field(default_factory=list, init=False)
    _failures: list[Finding] = field(default_factory=list, init=False)
    _latest_result: Segmentation | None = field(default=None, init=False)

    def has_replaceable_structure(self, case: Case) -> bool:
        """Return whether segmenting `case` could change the stored result."""
        return not self._list_protected(case) >= set(self.segmenter.select_structures(case.side))

    def skip_request(self, case: Case) -> None:
        """Record that `case` needs no work, since all its structures are corrected."""
        self._requests.append(Request(self.run.get_settings(case)))

    def add_result(self, case: Case, result: Segmentation) -> None:
        """Take the findings of `result`, the segmentation of `case`, that may be stored."""
        self._latest_result, protected_ids = result, self._list_protected(case)
        stored_ids, failure_count, new_ids = self._list_stored(), len(self._failures), []
        for finding in result:
            key, earlier = finding.structure_id, self._findings.get(finding.structure_id)
            if key in protected_ids or (earlier and earlier.shape and not finding.shape):
                continue
            if earlier and earlier.shape:
                raise InputError(
                    f"Two rows find the {key.display_name.lower()}: correct a point, or remove one."
                )
            if key in stored_ids and not finding.shape:
                self._failures.append(finding)
            else:
                self._findings[key] = finding
                new_ids += [key] if finding.shape else []
        if len(self._failures) == failure_count:
            self._requests.append(Request(self.run.get_settings(case), new_ids))

    def stage_update(self) -> CaseUpdate:
        """Write the merged result to the staging directory, and return its update."""
        run, stored, previous = self.run, self.stored, self.run.directory.record
        if any(finding.shape for finding in self._findings.values()):
            update = self._stage_new_result()
        elif not previous:
            result = self._latest_result
            preview = None if result is None else stage_preview(run.directory, result.image)
            return CaseUpdate(self._build_rows(list(self._findings.values())), preview)
        elif not stored:
            raise InputError(next(iter(self._findings.values())).reason)
        else:
            self._failures += self._findings.values()
            requests = [*previous.requests, *([] if self._failures else self._requests)]
            record = run.record_source(replace(previous, requests=_drop_duplicates(requests)))
            if run.directory.damaged_files:
                update = run.directory.stage_record(stored.stage_files(run.directory, record))
            else:
                update = stored.stage_measurement(run.directory, record)
        return update._replace(failures=self._build_rows(self._failures))

    def _stage_new_result(self) -> CaseUpdate:
        run, stored, previous = self.run, self.stored, self.run.directory.record
        assert self._latest_result
        findings = [self._findings[k] for k in self.segmenter.label_table if k in self._findings]
        result = replace(self._latest_result, findings=tuple(findings))
        rows = [encode_structure_id(key) | self.provenance for key in self._findings]
        requests = self._requests
        case = StoredCase(run.directory.path.parent, run.case_id, self.segmenter.name, result)
        if stored and previous:
            case = stored.merge_result(result)
            rows += [row for row in previous.rows if decode_structure_id(row) not in self._findings]
            requests = [*filter(self._is_still_satisfied, previous.requests), *requests]
        settings = run.get_settings(run.cases[-1])
        record = RunRecord(
            "", run.source[1], settings, {}, rows, requests=_drop_duplicates(requests)
        )
        record = case.stage_files(run.directory, run.record_source(record))
        if not run.overwrite:
            run.directory.refuse_foreign_files(run.case_id)
        return run.directory.stage_record(record, keep_previous=self._needs_backup())

    def _needs_backup(self) -> bool:
        """Return whether the new result displaces more than an automatic one of its structures."""
        if not (previous := self.run.directory.record) or not self.stored:
            return bool(previous)
        if self.stored.corrected_ids & self._findings.keys():
            return True
        # Without a model, only the seed point or the box says which structure a result is of.
        is_untrained = self.segmenter.name == DEFAULT_STRUCTURE_NAME and not self.segmenter.model
        settings = self.run.get_settings(self.run.cases[-1])
        return is_untrained and any(previous.settings.get(k) != settings[k] for k in ("at", "box"))

    def _is_still_satisfied(self, request: Request) -> bool:
        """Return whether repeating the earlier `request` should leave the new result as it is."""
        if not request.structure_ids:
            return False
        replacing = [
            new for new in self._requests if {*new.structure_ids} & {*request.structure_ids}
        ]
        # A seed point amends a search of the whole image, which a resumed run must not undo.
        return all(
            new.settings["at"]
            and not request.settings.get("at")
            and _drop_location(new.settings) == _drop_location(request.settings)
            for new in replacing
        )

    def _list_stored(self) -> set[StructureId]:
        stored = self.stored
        return {*stored.automatic.shapes_by_structure, *stored.corrected_ids} if stored else set()

    def _list_protected(self, case: Case) -> set[StructureId]:
        """Return the stored structures that segmenting `case` must not replace.

        Whoever corrected a case has seen all of it, so only a seed point replaces another side.
        """
        if (
            self.run.overwrite
            or not self.stored
            or not (corrected_ids := self.stored.corrected_ids)
        ):
            return set()
        return corrected_ids if case.seed_point else self._list_stored()

    def _build_rows(self, findings: list[Finding]) -> list[Record]:
        if not (findings and self._latest_result):
            return []
        unique_findings = {finding.structure_id: finding for finding in findings}
        result = replace(self._latest_result, findings=tuple(unique_findings.values()))
        return [row | self.provenance for row in build_segmentation_rows(result)]


def _drop_location(settings: Record) -> Record:
    return {key: value for key, value in settings.items() if key not in _LOCATION_SETTINGS}


def _drop_duplicates(requests: list[Request]) -> list[Request]:
    """Keep the first of the `requests` with equal settings."""
    settings = [request.settings for request in requests]
    return [item for index, item in enumerate(requests) if settings.index(item.settings) == index]
