"""Opening one case of an output directory, and storing its result with its corrections there."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from .. import __version__
from ..batch.case_directory import CaseDirectory, CaseUpdate
from ..batch.case_files import write_segmentation
from ..batch.store import lock_directory
from ..core.arrays import Array
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..image.volume import Volume
from ..io.atomic import translate_write_errors
from ..io.cases import sanitize_name
from ..io.validation import Record
from ..io.volumes import read_volume
from ..reports.review_page import write_review_page
from ..segmentation.result import Finding, Segmentation
from ..serialization.columns import MEASURED_COLUMNS
from ..serialization.file_names import (
    FINDINGS_FILE,
    LABELS_FILE,
    RUN_RECORD_FILE,
    SUBREGIONS_FILE,
)
from ..serialization.findings import read_findings, read_segmentation
from ..serialization.label_tables import decode_structure_id
from ..serialization.result_rows import build_segmentation_rows, open_segmentation_table
from ..serialization.results_table import ResultsTable
from ..serialization.run_records import RunRecord, hash_arrays, hash_files, read_run_record
from ..structures import DEFAULT_STRUCTURE_NAME, LabelTable, StructureId
from .correct import SAME_POINT_MM, BoundaryPoints, correct_segmentation
from .stored_edits import find_edited_masks, measure_edited_subregions
from .stored_scans import read_stored_scan


def hash_case(output_directory: Path, case_id: str) -> dict[str, str]:
    """Return digests that change when `case_id` in `output_directory` is rerun or edited."""
    return hash_files(output_directory / sanitize_name(case_id), (RUN_RECORD_FILE, LABELS_FILE))


def commit_update(update: CaseUpdate, table: ResultsTable, case_id: str) -> None:
    """Store `update`, and enter its rows in `table`, which lists `case_id`. Hold its lock."""
    if update.transaction:
        update.transaction.commit()
    source = {"source": table.get_rows(case_id)[0].get("source", "")}
    table.set_rows(case_id, [row | source for row in update.rows])


@dataclass(frozen=True, eq=False)
class StoredCase:
    """A case of `output_directory`: its `automatic` result and the corrections to it.

    `model_name` is the name of the model that made it. A failed case has no findings. The user has
    segmented `resegmented_ids` again, and has edited the subregions of the structures in
    `subregion_volumes`, which are in mm^3 by name. `file_digests` are as `hash_case` gave them.
    """

    output_directory: Path
    id: str
    model_name: str
    automatic: Segmentation
    points: BoundaryPoints = field(default_factory=BoundaryPoints.from_lists)
    manual_masks: Mapping[StructureId, Volume] = field(default_factory=dict)
    resegmented_ids: Collection[StructureId] = ()
    subregion_volumes: Mapping[StructureId, Mapping[str, float]] = field(default_factory=dict)
    file_digests: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_directory(cls, output_directory: Path, case_id: str) -> StoredCase:
        """Read the case `case_id` of `output_directory`, with its scan."""
        file_digests = hash_case(output_directory, case_id)
        rows = open_segmentation_table(output_directory).get_rows(case_id)
        if not rows or not rows[0].get("source"):
            raise InputError(
                f"{output_directory} does not say where the scan of {case_id} is: run it again."
            )
        path = output_directory / sanitize_name(case_id)
        if not (record := read_run_record(path)):
            image = read_volume(str(rows[0]["source"]), str(rows[0].get("series", "")))
            automatic = Segmentation(image, (), LabelTable({}))
            case = cls(output_directory, case_id, DEFAULT_STRUCTURE_NAME, automatic)
            return replace(case, file_digests=file_digests)
        # Version 1 records a moved scan's new path only in the table.
        source = str(rows[0]["source"]) if record.is_migrated else record.locate_source(path)
        image = read_stored_scan(Path(source), record)
        return replace(cls.from_record(path, case_id, record, image), file_digests=file_digests)

    @classmethod
    def from_record(cls, path: Path, case_id: str, record: RunRecord, image: Volume) -> StoredCase:
        """Read the case `case_id` of `image` from its directory `path`, which holds `record`."""
        automatic = read_segmentation(path / FINDINGS_FILE, image, record.model_name)
        points = BoundaryPoints.from_lists(
            record.points, record.vertex_indices, record.shape_indices
        )
        case = cls(path.parent, case_id, record.model_name, automatic, points)
        case = replace(case, resegmented_ids=record.resegmented_structures)
        has_edited_parts = SUBREGIONS_FILE in record.file_digests and record.has_modified_file(
            path, SUBREGIONS_FILE
        )
        has_edited_labels = record.edited_structures or record.has_modified_file(path, LABELS_FILE)
        if not (has_edited_labels or has_edited_parts):
            return case
        unedited = correct_segmentation(automatic, points, {})
        masks = find_edited_masks(path / LABELS_FILE, unedited, record.edited_structures)
        requested_ids = {finding.structure_id for finding in automatic}
        added = [
            Finding(key, "failed", "It was not segmented.") for key in masks.keys() - requested_ids
        ]
        automatic = Segmentation.from_findings(
            image, [*automatic, *added], automatic.label_table, automatic.icv_mm3
        )
        case = replace(case, automatic=automatic, manual_masks=masks)
        if not has_edited_parts:
            return case
        findings = (replace(item, manual_mask=masks.get(item.structure_id)) for item in unedited)
        edited = replace(unedited, findings=tuple(findings))
        volumes = measure_edited_subregions(path / SUBREGIONS_FILE, edited, unedited)
        return replace(case, subregion_volumes=volumes)

    @property
    def corrected_ids(self) -> set[StructureId]:
        """The structures that the user has corrected, edited or segmented again."""
        point_ids = (key for key, (points, _) in self._split_points().items() if len(points))
        return {*point_ids, *self.manual_masks, *self.resegmented_ids, *self.subregion_volumes}

    def merge_result(self, result: Segmentation) -> StoredCase:
        """Return the case with the findings of `result`, and without its corrections of those."""
        new_ids = {finding.structure_id for finding in result}
        findings = [*result, *(item for item in self.automatic if item.structure_id not in new_ids)]
        merged = Segmentation.from_findings(result.image, findings, result.label_table)
        split_points, offset = self._split_points(), 0
        positions, vertex_indices, shape_indices = [], [], []
        for index, (key, shape) in enumerate(merged.shapes_by_structure.items()):
            if key not in new_ids:
                points, vertices = split_points[key]
                positions += points.tolist()
                vertex_indices += np.where(vertices < 0, -1, vertices + offset).tolist()
                shape_indices += [index] * len(points)
            offset += len(shape.vertices)
        return replace(
            self,
            automatic=replace(result, findings=merged.findings),
            points=BoundaryPoints.from_lists(positions, vertex_indices, shape_indices),
            manual_masks={
                key: mask for key, mask in self.manual_masks.items() if key not in new_ids
            },
            resegmented_ids=set(self.resegmented_ids) - new_ids,
            subregion_volumes={},
        )

    def stage_files(
        self, directory: CaseDirectory, record: RunRecord, progress: ProgressReporter = NO_PROGRESS
    ) -> RunRecord:
        """Write the corrected result to the staging directory of `directory`, with `progress`.

        Returns `record` with the corrections and the new rows, which keep its rows' provenance.
        """
        result = correct_segmentation(
            self.automatic, self.points, self.manual_masks, progress=progress
        )
        with translate_write_errors(directory.path):
            write_segmentation(result, directory.staging, self.automatic)
        previous_rows, rows = {decode_structure_id(row): row for row in record.rows}, []
        for finding, row in zip(result, build_segmentation_rows(result), strict=True):
            if finding.manual_mask and not finding.shape:
                row |= {"verdict": "review", "reason": "It was drawn manually."}
            for name, volume in self.subregion_volumes.get(finding.structure_id, {}).items():
                row[f"part_{name}_mm3"] = round(volume, 1)
            previous = previous_rows.get(finding.structure_id, record.rows[0])
            cells = {c: cell for c, cell in previous.items() if not MEASURED_COLUMNS.fullmatch(c)}
            rows.append(row | cells | row)
        return self._record_corrections(replace(record, measured_digests={}), rows)

    def stage_measurement(self, directory: CaseDirectory, record: RunRecord) -> CaseUpdate:
        """Return the update that makes `record` describe the label maps of `directory`.

        The label maps themselves stay as the user saved them.
        """
        retained = list(record.file_digests)
        if directory.has_new_edits and (self.corrected_ids or record.is_corrected):
            record = self.stage_files(directory, record)
            retained = [LABELS_FILE, *([SUBREGIONS_FILE] if self.subregion_volumes else [])]
        measured = {name: d for name, d in directory.label_digests.items() if name in retained}
        record = replace(self._record_corrections(record, record.rows), measured_digests=measured)
        return directory.stage_record(record, retained=retained)

    def write_correction(self, *, progress: ProgressReporter = NO_PROGRESS) -> None:
        """Rewrite the case's files, its rows and the review page, reporting to `progress`."""
        path = self.output_directory / sanitize_name(self.id)
        with lock_directory(self.output_directory):
            if hash_case(self.output_directory, self.id) != self.file_digests:
                raise InputError(f"{path} has changed since it was read: open the case again.")
            table = open_segmentation_table(self.output_directory)
            directory = CaseDirectory(path, read_run_record(path))
            record = directory.record or self._create_record(table)
            case = self._mark_resegmented(directory)
            # A request that was skipped for a correction is run once that is undone.
            requests = [request for request in record.requests if request.structure_ids]
            record = replace(record, requests=requests, case_id=self.id)
            record = case.stage_files(directory, record, progress.select_range(0, 0.6))
            progress.update(0.8)
            with table:
                commit_update(directory.stage_record(record), table, self.id)
            write_review_page(table)

    def _split_points(self) -> dict[StructureId, tuple[Array, Array]]:
        shapes = self.automatic.shapes_by_structure
        splits = self.points.split_by_shape([*shapes.values()]) if shapes else []
        return dict(zip(shapes, splits, strict=True))

    def _record_corrections(self, record: RunRecord, rows: list[Record]) -> RunRecord:
        corrected_ids = self.corrected_ids
        return replace(
            record,
            rows=[
                row | {"corrected": "yes" if decode_structure_id(row) in corrected_ids else ""}
                for row in rows
            ],
            is_corrected=bool(corrected_ids),
            points=self.points.positions.tolist(),
            vertex_indices=self.points.vertex_indices.tolist(),
            shape_indices=self.points.shape_indices.tolist(),
            edited_structures=list(self.manual_masks),
            resegmented_structures=sorted(self.resegmented_ids),
        )

    def _mark_resegmented(self, directory: CaseDirectory) -> StoredCase:
        """Return the case with the structures whose automatic shape is not the stored one."""
        findings: tuple[Finding, ...] = ()
        if directory.record:
            findings, _ = read_findings(directory.path / FINDINGS_FILE, self.model_name)
        stored = {item.structure_id: item.shape.vertices for item in findings if item.shape}
        new_ids = {
            key
            for key, shape in self.automatic.shapes_by_structure.items()
            if key not in stored
            or stored[key].shape != shape.vertices.shape
            or not np.allclose(stored[key], shape.vertices, atol=SAME_POINT_MM)
        }
        return replace(
            self, resegmented_ids={*self.resegmented_ids, *new_ids}, subregion_volumes={}
        )

    def _create_record(self, table: ResultsTable) -> RunRecord:
        """Return the record of a case that had failed, and that the user has now segmented."""
        row, image = table.get_rows(self.id)[0], self.automatic.image
        provenance = {"model": row.get("model", ""), "version": __version__}
        rows = [{"structure": self.model_name, "side": row["side"]} | provenance]
        digest = hash_arrays(image.voxels, image.affine)
        settings = {"structure": self.model_name, "series": row.get("series", "")}
        return RunRecord(str(row["source"]), digest, settings, {}, rows)
