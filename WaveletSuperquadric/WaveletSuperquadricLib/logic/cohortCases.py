"""One case of a cohort's output directory in the scene, and storing its corrections."""

from __future__ import annotations

import json
from collections.abc import Set
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import slicer

from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError
from waveletshape.image.label_maps import find_foreground_box
from waveletshape.io.validation import translate_errors
from waveletshape.segmentation.result import Segmentation
from waveletshape.serialization.result_rows import open_segmentation_table
from waveletshape.serialization.results_table import TableRow
from waveletshape.serialization.review_decisions import get_decision, read_reviewed_rows
from waveletshape.structures import StructureId
from waveletshape.workflows.stored_case import StoredCase, hash_case

from ..mrml import segments
from ..mrml.nodes import Node, isInScene, readText, writeRecord
from ..mrml.tasks import ProgressGenerator, runInThread
from ..mrml.volumes import addVolumeNode
from .corrections import Corrections
from .result import Result

_STORING_MESSAGE = "Storing the correction"


@dataclass(frozen=True)
class CohortCase:
    """A scan, `volumeNode`, that was opened from an output directory."""

    volumeNode: Node

    @classmethod
    def addToScene(cls, directory: Path, caseId: str) -> ProgressGenerator[CohortCase]:
        """Add the case `caseId` of the output `directory`, hidden; cancelling removes it."""
        stored, rows = yield from runInThread(
            lambda _progress: _readCase(directory, caseId), message="Opening the case"
        )
        caseKey = json.dumps([str(stored.output_directory.absolute()), stored.id])
        case = cls(addVolumeNode(stored.automatic.image, stored.id, Cohort=caseKey))
        try:
            if stored.automatic.shapes_by_structure:
                digest = str(rows[0].get("model", ""))
                result = yield from Result.addToScene(
                    stored.automatic, stored.model_name, case.volumeNode, model_digest=digest
                )
                writeRecord(case.volumeNode, "Structure", stored.model_name)
                yield from _restoreCorrections(result, stored)
                for row in rows:
                    key = row.get("structure") or stored.model_name, row["side"]
                    for side in result.segmentedSides:
                        if side.structureId == key and get_decision(row) == "accepted":
                            side.updateEntry(accepted=side.segmentFingerprint)
        except BaseException:
            if isInScene(case.volumeNode):
                case.removeFromScene()
            raise
        writeRecord(case.volumeNode, "Stored", case._computeFingerprint())
        writeRecord(case.volumeNode, "Stamp", dict(stored.file_digests))
        return case

    @classmethod
    def listAll(cls) -> list[CohortCase]:
        """Return every case in the scene."""
        nodes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        return [cls(node) for node in nodes if readText(node, "Cohort")]

    @classmethod
    def findCurrent(cls, directory: Path, caseId: str) -> CohortCase | None:
        """Return the case `caseId` of `directory`, if it is in the scene as its files now are."""
        cases = (case for case in cls.listAll() if case.caseKey == (directory, caseId))
        return next((case for case in cases if case.isCurrent), None)

    @property
    def isCurrent(self) -> bool:
        """Whether its files are unchanged since it was opened or stored."""
        return json.dumps(hash_case(*self.caseKey)) == readText(self.volumeNode, "Stamp")

    @property
    def caseKey(self) -> tuple[Path, str]:
        """The output directory and the case ID."""
        with translate_errors(self.volumeNode.GetName(), "case"):
            outputDirectory, caseId = json.loads(readText(self.volumeNode, "Cohort"))
            return Path(outputDirectory), str(caseId)

    @property
    def result(self) -> Result | None:
        """The scan's newest result of the cohort's model; if that failed, of the first one used."""
        results = [
            result
            for result in Result.listAll()
            if result.volumeNode == self.volumeNode and result.correctableSides
        ]
        if not results:
            return None
        name = json.loads(readText(self.volumeNode, "Structure") or "null") or results[0].structure
        return next((result for result in reversed(results) if result.structure == name), None)

    @property
    def isModified(self) -> bool:
        """Whether the result differs from the one that was last opened or stored."""
        fingerprint = self._computeFingerprint()
        storedText = readText(self.volumeNode, "Stored")  # it is empty while the case is added
        return fingerprint is not None and storedText not in ("", json.dumps(fingerprint))

    @classmethod
    def hasUnstoredChanges(cls) -> bool:
        """Return whether any case in the scene is modified."""
        return any(case.isModified for case in cls.listAll())

    def markAccepted(self, *, isAccepted: bool) -> None:
        """Record on the result whether it `isAccepted` as it is now."""
        for side in result.segmentedSides if (result := self.result) else ():
            side.updateEntry(accepted=side.segmentFingerprint if isAccepted else None)

    def storeCorrections(self) -> ProgressGenerator[None]:
        """Write the result to the case's files.

        The first step reads the scene, which may then change or close.
        """
        if not (result := self.result):
            return
        fingerprint, affine = self._computeFingerprint(), result.grid.affine
        findings = tuple(resultSide.automaticFinding for resultSide in result.sides)
        points, labelTable = Corrections(result).points, result.labelTable
        intactSides = {side.structureId: side for side in result.correctableSides}
        editedMasks = {key: side.mask for key, side in intactSides.items() if side.edited}
        icvMm3 = result.record.get("icv_mm3")
        caseKey, modelName = self.caseKey, result.structure
        stored = yield from runInThread(
            lambda _progress: StoredCase.from_directory(*caseKey), message=_STORING_MESSAGE
        )
        # The stored table also has the structures that were not requested. A failed case has none.
        if labelTable.keys() <= stored.automatic.label_table.keys():
            labelTable = stored.automatic.label_table
        automatic = Segmentation(stored.automatic.image, findings, labelTable, icvMm3)
        if conflict := self._findConflict(stored, automatic, intactSides.keys(), affine):
            raise InputError(
                f"{stored.id} is not stored, since {conflict}. To start from its files, delete "
                "its scan from the scene and open the case again."
            )
        storedMasks = {
            structureId: mask
            for structureId, mask in stored.manual_masks.items()
            if structureId not in intactSides
        }
        corrected = replace(
            stored,
            model_name=modelName,
            automatic=automatic,
            points=points,
            manual_masks=storedMasks | editedMasks,
        )
        try:
            yield from runInThread(
                lambda progress: corrected.write_correction(progress=progress),
                message=_STORING_MESSAGE,
            )
        finally:
            self._recordFileDigests()  # the files of a cancelled store must not count as a conflict
        writeRecord(self.volumeNode, "Stored", fingerprint)

    def removeFromScene(self) -> None:
        """Remove the scan and its result, unless it has other segmentations that are not stored."""
        result = self.result
        resultNodes = [result.segmentationNode, result.partsNode] if result else []
        if any(
            segments.getReferenceVolume(node) == self.volumeNode and node not in resultNodes
            for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        ):
            return
        if result:
            result.removeFromScene()
        slicer.mrmlScene.RemoveNode(self.volumeNode)

    def _findConflict(
        self,
        stored: StoredCase,
        automatic: Segmentation,
        intactIds: Set[StructureId],
        affine: Array,
    ) -> str:
        """Return why storing `automatic` would lose data of `stored`, or "" if it would not."""
        storedShapes, shapes = stored.automatic.shapes_by_structure, automatic.shapes_by_structure
        if not self.isCurrent:
            return "its files have changed since it was opened"
        if not np.allclose(affine, stored.automatic.image.affine, atol=1e-3):
            return "it was segmented under a transform"
        if missingIds := storedShapes.keys() - intactIds:
            return f"the structure '{min(missingIds).display_name}' is missing"
        isResegmented = any(
            not np.array_equal(shape.shape_parameters, shapes[structureId].shape_parameters)
            for structureId, shape in storedShapes.items()
        )
        if isResegmented and (len(stored.points) or stored.manual_masks):
            return "the new segmentation would replace its corrections"
        return ""

    def _recordFileDigests(self) -> None:
        writeRecord(self.volumeNode, "Stamp", hash_case(*self.caseKey))

    def _computeFingerprint(self) -> list[tuple[float, str]] | None:
        """Return a value that changes with any correction of a surface or edit of a segment."""
        if not (result := self.result):
            return None
        return [(side.shape.volume, side.segmentFingerprint) for side in result.segmentedSides]


def _readCase(directory: Path, caseId: str) -> tuple[StoredCase, list[TableRow]]:
    stored = StoredCase.from_directory(directory, caseId)
    return stored, read_reviewed_rows(open_segmentation_table(directory))[caseId]


def _restoreCorrections(result: Result, stored: StoredCase) -> ProgressGenerator[None]:
    corrections = Corrections(result)
    if len(stored.points):
        corrections.restorePoints(stored.points)
    for side in result.correctableSides:
        if mask := stored.manual_masks.get(side.structureId):
            mask = mask.crop_to_box(find_foreground_box(mask.voxels))
            segments.setSegmentVoxels(result.segmentationNode, str(side.segmentId), mask)
    yield from corrections.applyEdits()
