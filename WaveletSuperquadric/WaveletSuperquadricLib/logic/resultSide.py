"""Reading one structure and side of a result in the scene."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal
from urllib.parse import quote

import numpy as np

from waveletshape.core.errors import InputError
from waveletshape.image.volume import Volume
from waveletshape.io.validation import Record, translate_errors
from waveletshape.measurement.subregions import Subregions
from waveletshape.segmentation.quality import QcStatus
from waveletshape.segmentation.result import Finding
from waveletshape.shape.shape import Shape
from waveletshape.structures import Color, Side, StructureId

from ..mrml import segments
from ..mrml.nodes import Node, readText, writeRecord
from ..mrml.surfaces import Surface
from .correctionHistory import CorrectionHistory
from .manualEdits import ManualEdit, readEdit
from .resultRecord import decodeFinding, encodeFinding

if TYPE_CHECKING:
    from .result import Result

type Status = Literal["automatic", "edited", "accepted"]


@dataclass(frozen=True)
class ResultSide:
    """The structure at `index` in the record of `result`; `key` is its `LabelTable.get_key`.

    Shapes and masks are in the frame of the result's shapes, and volumes in the scan's own mm.
    """

    result: Result
    index: int
    structureId: StructureId
    key: str
    labelValue: int
    color: Color
    """RGB, 0 to 255."""

    @property
    def structure(self) -> str:
        """The structure's name."""
        return self.structureId.name

    @property
    def side(self) -> Side:
        """Which side of the structure this is."""
        return self.structureId.side

    @property
    def verdict(self) -> QcStatus:
        """The quality control status of the automatic result, before any correction."""
        return self.entry["verdict"]

    @property
    def reason(self) -> str:
        """The reason for the verdict."""
        return str(self.entry["reason"])

    @property
    def status(self) -> Status:
        """Whether it was accepted as it is now, or else changed by points or in its voxels."""
        if self.segmentId and self.entry.get("accepted") == self.segmentFingerprint:
            return "accepted"
        hasPoints = self.modelNode and len(self.getSurface().boundaryPoints)
        return "edited" if hasPoints or self.edited else "automatic"

    @property
    def modelNode(self) -> Node:
        """The surface's model node, or None if the structure failed or was removed."""
        return self.result.segmentationNode.GetNodeReference(self.surfaceRole)

    @property
    def surfaceRole(self) -> str:
        """The role of the segmentation node's reference to `modelNode`."""
        return _formatSurfaceRole(self.key)

    @property
    def segmentId(self) -> str | None:
        """The segment's ID, unless the structure failed or its segment was removed."""
        segmentId = self.entry.get("segment", "")
        segmentation = self.result.segmentationNode.GetSegmentation()
        return segmentId if segmentId and segmentation.GetSegment(segmentId) else None

    @property
    def segmentFingerprint(self) -> str:
        """A text that changes with any edit of the segment. A missing one counts as empty."""
        return segments.readSegment(self.result.segmentationNode, self.segmentId).fingerprint

    @property
    def mask(self) -> Volume:
        """The segment's voxels."""
        mask = segments.readSegment(self.result.segmentationNode, self.segmentId).mask
        return replace(mask, affine=np.linalg.inv(self.result.shapeToScan) @ mask.affine)

    @property
    def shape(self) -> Shape:
        """The current shape."""
        return self.getSurface().shape

    @property
    def manualEdit(self) -> ManualEdit | None:
        """The latest edit of the voxels that the surface was refitted to, if any."""
        key = CorrectionHistory(self.result).currentEditKeys.get(self.index)
        return readEdit(self.result.segmentationNode, key) if key else None

    @property
    def hasPendingEdit(self) -> bool:
        """Whether another module changed the segment since the surface was last updated."""
        return self.entry.get("fingerprint") not in (None, self.segmentFingerprint)

    @property
    def edited(self) -> bool:
        """Whether the voxels were edited by hand. They then define the volume."""
        return self.hasPendingEdit or self.manualEdit is not None

    @property
    def hasPoorFit(self) -> bool:
        """Whether the surface cannot follow the edited voxels, which are in pieces or hollow."""
        return bool(self.modelNode and self.entry.get("poor_fit"))

    @property
    def subregions(self) -> Subregions | None:
        """The partition of the structure into parts, if the model has any."""
        edit = self.manualEdit
        return (edit and edit.subregions) or self.automaticFinding.subregions

    @property
    def version(self) -> object:
        """A value that changes with any of this side's measurements."""
        modelTime = self.modelNode and self.modelNode.GetMTime()
        return modelTime, self.segmentFingerprint, self.entry, self.result.volumeScale

    @property
    def automaticFinding(self) -> Finding:
        """The result as it was segmented."""
        node = self.result.segmentationNode
        if not (text := readText(node, self.automaticKey)):
            return Finding(self.structureId, "failed", self.reason)
        with translate_errors(node.GetName(), "result"):
            return _parseFinding(text, self.structureId, self.verdict, self.reason)

    def storeAutomaticFinding(self, finding: Finding) -> None:
        """Store `finding`, which has a shape, so that it outlives the surface and the segment."""
        writeRecord(self.result.segmentationNode, self.automaticKey, encodeFinding(finding))

    @property
    def finding(self) -> Finding:
        """The current result: the corrected shape, with its uncertainty given the boundary points.

        An edited segment is the manual mask. A removed structure has failed.
        """
        automatic, mask = self.automaticFinding, None
        if self.edited or not self.modelNode:
            if not (mask := self.mask).voxels.any():
                reason = "It was erased by hand." if automatic.shape else self.reason
                return Finding(self.structureId, "failed", reason)
            if not self.modelNode:
                return Finding(self.structureId, self.verdict, self.reason, manual_mask=mask)
        uncertainty = self.getSurface().getCalibratedUncertainty()
        return replace(
            automatic,
            shape=self.shape,
            spread=uncertainty.deviation if uncertainty else None,
            subregions=self.subregions,
            manual_mask=mask,
        )

    @property
    def volumeMm3(self) -> float | None:
        """The surface's volume, or the segment's if that was edited. None if it is not there."""
        if self.edited or not self.modelNode:
            return self.voxelVolumeMm3 or None
        return self.shape.volume * self.result.volumeScale

    @property
    def voxelVolumeMm3(self) -> float:
        """The volume of the segment's whole voxels, as Segment Statistics gives it."""
        return segments.measureSegment(self.result.segmentationNode, self.segmentId).volumeMm3

    @property
    def volumeIntervalMm3(self) -> tuple[float, float] | None:
        """The volume's 90% interval, unless the surface does not describe the segment."""
        if not self.modelNode or self.hasPoorFit or not (volumeMm3 := self.volumeMm3):
            return None
        if not (uncertainty := self.getSurface().getCalibratedUncertainty()):
            return None
        halfWidth = uncertainty.volume_interval()[1] - uncertainty.shape.volume
        halfWidth *= self.result.volumeScale
        return max(volumeMm3 - halfWidth, 0), volumeMm3 + halfWidth

    @property
    def partVolumesMm3(self) -> dict[str, float]:
        """Each subregion's volume by name, if the model has any."""
        if not (self.modelNode and (subregions := self.subregions) and self.volumeMm3):
            return {}
        if self.edited:
            volumes = subregions.compute_volumes(self.mask)
        else:
            volumes = _measureSubregions(subregions, self.shape)
        return {name: volume * self.result.volumeScale for name, volume in volumes.items()}

    def getSurface(self) -> Surface:
        """Return the surface; raise `InputError` if the structure failed or it was removed."""
        if not (modelNode := self.modelNode):
            remedy = "press Undo or Reset" if self.edited else "segment the scan again"
            raise InputError(f"{self.structureId.display_name} has no surface: {remedy}.")
        return Surface(modelNode)

    @property
    def entry(self) -> Record:
        """This structure's part of the record. It is shared: change it with `updateEntry`."""
        return self.result.record["structures"][self.index]

    def updateEntry(self, **changes: object) -> None:
        """Store `changes` to `entry`."""
        entries = [*self.result.record["structures"]]
        entries[self.index] = entries[self.index] | changes
        self.result.updateRecord(structures=entries)

    @property
    def automaticKey(self) -> str:
        """The segmentation node's attribute that holds `automaticFinding`."""
        return f"Automatic{self.index}"


@cache
def _formatSurfaceRole(key: str) -> str:
    # A saved scene separates roles by ":" and ";", which a structure's name may contain.
    return f"waveletShape{quote(key[:1].upper() + key[1:], safe='')}Surface"


@lru_cache(maxsize=64)  # a drag reads every structure's at each mouse move
def _parseFinding(text: str, structureId: StructureId, verdict: QcStatus, reason: str) -> Finding:
    return decodeFinding(json.loads(text), Finding(structureId, verdict, reason))


@lru_cache(maxsize=16)
def _measureSubregions(subregions: Subregions, shape: Shape) -> dict[str, float]:
    return subregions.compute_volumes(shape)
