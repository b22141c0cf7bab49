"""A segmentation result in the scene.

Its state is stored on its segmentation node, which references the nodes that are derived from it,
so it survives saving, importing and renaming. `Result` only reads and writes those nodes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import slicer

from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError
from waveletshape.core.progress import Progress
from waveletshape.image.volume import Volume
from waveletshape.io.validation import Record, translate_errors, validate_array
from waveletshape.segmentation.result import Segmentation, compute_asymmetries
from waveletshape.structures import (
    Color,
    LabelTable,
    StructureId,
    StructureKey,
    resolve_structure_key,
)
from waveletshape.workflows.case_reading import transform_finding

from ..mrml import segments
from ..mrml.nodes import (
    Node,
    getAttributeName,
    groupInFolder,
    isInScene,
    readText,
    removeWithFolder,
    requireNode,
    writeRecord,
)
from ..mrml.surfaces import Surface
from ..mrml.tasks import ProgressGenerator, runInThread
from ..mrml.transforms import applyAffine, getWorkingMatrix, requireUnmoved, transformPoints
from . import resultDisplay, sideNodes
from .correctionHistory import CorrectionHistory
from .resultParts import PARTS_ROLE
from .resultRecord import createRecord, decodeLabelTable, parseRecord
from .resultSide import ResultSide, Status

__all__ = ["POINTS_ROLE", "SEGMENT_FILL_OPACITY", "VOLUME_ROLE", "Result", "ResultSide"]

SEGMENT_FILL_OPACITY = 0.15
VOLUME_ROLE, POINTS_ROLE = "waveletShapeVolume", "waveletShapePoints"
_ADDING_MESSAGE = "Adding the result"


@dataclass(frozen=True)
class Result:
    """A result, identified by its `segmentationNode`.

    Index it: `result["caudate", "left"]`, or `result["left"]` if that is unique. Its shapes stay
    in the working frame that the scan had when it was segmented. All its nodes have the scan's
    local coordinates and parent transform.
    """

    segmentationNode: Node

    @classmethod
    def addToScene(
        cls, segmentation: Segmentation, name: str, volumeNode: Node, **provenance: str
    ) -> ProgressGenerator[Result]:
        """Add `segmentation`, which the model `name` made in the working frame of `volumeNode`.

        Every structure with a shape gets a surface and a segment, one in each step; cancelling
        removes them. They stay hidden, since rendering each step would take most of the time.
        `provenance` may give the record's `model` and `model_digest`.
        """
        matrix = getWorkingMatrix(volumeNode)
        labels = yield from runInThread(
            lambda _progress: segmentation.labels, 0, 0, _ADDING_MESSAGE
        )
        requireUnmoved(volumeNode, matrix)
        node = segments.addSegmentationNode(
            volumeNode, f"{volumeNode.GetName()} {name}", Adding="1"
        )
        placement = {"scan_name": volumeNode.GetName(), "to_scan": np.linalg.inv(matrix).tolist()}
        writeRecord(node, "Result", createRecord(segmentation, name) | placement | provenance)
        node.SetNodeReferenceID(VOLUME_ROLE, volumeNode.GetID())
        with slicer.util.NodeModify(displayNode := node.GetDisplayNode()):
            displayNode.SetOpacity2DFill(SEGMENT_FILL_OPACITY)
            displayNode.SetVisibility3D(False)
            displayNode.SetVisibility(False)
        groupInFolder([node], node.GetName(), volumeNode)
        result = cls(node)
        try:
            with slicer.util.NodeModify(node):  # Slicer's widgets then list the segments once
                for side, finding in zip(result.sides, segmentation, strict=True):
                    if not (shape := finding.shape):
                        continue
                    side.storeAutomaticFinding(finding)
                    sideNodes.addSurface(side, shape)
                    sideNodes.writeSegment(
                        side, sideNodes.extractMask(labels, side.labelValue, shape)
                    )
                    yield Progress((side.index + 1) / len(segmentation.findings), _ADDING_MESSAGE)
                    requireNode(node, "vtkMRMLSegmentationNode", "result")
                    requireUnmoved(volumeNode, matrix)
        except BaseException:
            if isInScene(node):
                result.removeFromScene()
            raise
        CorrectionHistory(result).storeDigest(sideNodes.computeSegmentDigest(result))
        node.RemoveAttribute(getAttributeName("Adding"))
        return result

    @classmethod
    def listAll(cls) -> list[Result]:
        """Return every result in the scene, oldest first."""
        nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        return [cls(n) for n in nodes if readText(n, "Result") and not readText(n, "Adding")]

    def removeFromScene(self) -> None:
        """Remove all nodes of this result."""
        removeWithFolder(self.nodes)

    @property
    def nodes(self) -> list[Node]:
        """The segmentation node, and all nodes that are derived from it."""
        modelNodes = self.modelNodes
        previewNodes = [preview for node in modelNodes for preview in Surface(node).previewNodes]
        nodes = self.segmentationNode, self.partsNode, self.pointsNode, *modelNodes, *previewNodes
        return list(filter(None, nodes))

    @property
    def record(self) -> Record:
        """The stored record: see `resultRecord`. It is shared: change it with `updateRecord`."""
        node = self.segmentationNode
        return parseRecord(readText(node, "Result"), node.GetName())

    def updateRecord(self, **changes: object) -> None:
        """Store `changes` to the record."""
        writeRecord(self.segmentationNode, "Result", self.record | changes)

    @property
    def structure(self) -> str:
        """The name in the model, which for a model of one structure is that structure's."""
        return str(self.record["name"])

    @property
    def modelName(self) -> str:
        """The name under which the model that made this result was chosen."""
        return str(self.record.get("model", self.structure))

    @property
    def modelDigest(self) -> str:
        """The digest of the model's file, as in the column `model` of results.csv, or else ""."""
        return str(self.record.get("model_digest", ""))

    @property
    def status(self) -> Status:
        """Whether all structures are accepted, or else whether any was edited."""
        sides = self.correctableSides
        if {side.status for side in sides if side.modelNode} == {"accepted"}:
            return "accepted"
        history = CorrectionHistory(self)
        isEdited = len(history.currentPoints) or any(side.edited for side in sides)
        return "edited" if isEdited else "automatic"

    @property
    def icvMm3(self) -> float | None:
        """The intracranial volume, if the scan shows a whole head with its skull."""
        icvMm3 = self.record.get("icv_mm3")
        return icvMm3 and icvMm3 * self.volumeScale

    @property
    def labelTable(self) -> LabelTable:
        """The label value and colour of each of `sides`."""
        return decodeLabelTable(self.record, self.segmentationNode.GetName())

    @property
    def shapeToScan(self) -> Array:
        """The affine (4, 4) from the frame of the shapes to the scan's local coordinates."""
        record = self.record
        with translate_errors(self.segmentationNode.GetName(), "result"):
            return validate_array(record["to_scan"], 4, 4)

    @property
    def volumeScale(self) -> float:
        """The scan's own mm^3 in one mm^3 of the shapes: 1, unless it was scaled since."""
        return round(abs(float(np.linalg.det(self.shapeToScan))), 12)

    @property
    def grid(self) -> Volume:
        """The scan's grid in the frame of the shapes. It allocates no voxels."""
        record = self.record
        with translate_errors(self.segmentationNode.GetName(), "result"):
            voxels = np.broadcast_to(False, record["size"])
            return Volume(voxels, validate_array(record["grid"], 4, 4))

    def toWorld(self, points: Array) -> Array:
        """Map `points` (n, 3) from the frame of the shapes to world RAS."""
        return transformPoints(applyAffine(self.shapeToScan, points), self.segmentationNode, None)

    def fromWorld(self, points: Array) -> Array:
        """Map `points` (n, 3) from world RAS to the frame of the shapes."""
        localPoints = transformPoints(points, None, self.segmentationNode)
        return applyAffine(np.linalg.inv(self.shapeToScan), localPoints)

    def toSegmentation(self, image: Volume) -> Segmentation:
        """Return the current state as a result for `image`, a copy of the scan as it now lies."""
        affine = getWorkingMatrix(self.volumeNode or self.segmentationNode) @ self.shapeToScan
        findings = tuple(transform_finding(side.finding, affine) for side in self.sides)
        return Segmentation(image, findings, self.labelTable, self.icvMm3)

    @property
    def volumeNode(self) -> Node | None:
        """The segmented scan, unless the scene was saved without it."""
        return self.segmentationNode.GetNodeReference(VOLUME_ROLE)

    @property
    def pointsNode(self) -> Node | None:
        """The list of boundary points, once there is one."""
        return self.segmentationNode.GetNodeReference(POINTS_ROLE)

    @property
    def partsNode(self) -> Node | None:
        """The segmentation of the subregions, while there is one."""
        return self.segmentationNode.GetNodeReference(PARTS_ROLE)

    @property
    def sides(self) -> list[ResultSide]:
        """Every structure and side that was searched for, in the model's order."""
        node = self.segmentationNode
        entries = _listEntries(readText(node, "Result"), node.GetName())
        return [ResultSide(self, index, *entry) for index, entry in enumerate(entries)]

    @property
    def segmentedSides(self) -> list[ResultSide]:
        """The sides that have a surface."""
        return [side for side in self.sides if side.modelNode]

    @property
    def correctableSides(self) -> list[ResultSide]:
        """The sides that the model found, including those that the user has removed."""
        names = self.segmentationNode.GetAttributeNames()
        return [side for side in self.sides if getAttributeName(side.automaticKey) in names]

    @property
    def modelNodes(self) -> list[Node]:
        """The surfaces of `segmentedSides`."""
        return [node for side in self.sides if (node := side.modelNode)]

    def __getitem__(self, key: StructureKey) -> ResultSide:
        sidesById = {resultSide.structureId: resultSide for resultSide in self.sides}
        return sidesById[resolve_structure_key(key, sidesById)]

    def getSide(self, key: StructureKey) -> ResultSide:
        """Return `self[key]`, but raise `InputError` unless `key` matches exactly one structure."""
        try:
            return self[key]
        except KeyError as error:
            raise InputError(error.args[0]) from None

    @property
    def asymmetries(self) -> dict[str, float]:
        """Right minus left volume over their mean, for each structure name that has both."""
        return compute_asymmetries({side.structureId: side.volumeMm3 for side in self.sides})

    @property
    def asymmetry(self) -> float | None:
        """The only value of `asymmetries`; None if there is none, or several."""
        values = list(self.asymmetries.values())
        return values[0] if len(values) == 1 else None

    @property
    def visible(self) -> bool:
        """Whether the result is shown."""
        return bool(self.segmentationNode.GetDisplayVisibility())

    def setVisible(self, visible: bool) -> None:
        """Show this result over its scan if `visible`, or else hide it."""
        resultDisplay.setResultVisible(self, visible)

    def showInViews(self, key: StructureKey | None = None) -> None:
        """Show this result over its scan, with the slices through the structure `key`."""
        resultDisplay.showResult(self, Result.listAll(), key)

    @classmethod
    def hideAll(cls, excluded: Sequence[Result] = ()) -> None:
        """Hide all results but the `excluded`, and a cohort's mean shape."""
        for result in cls.listAll():
            if result not in excluded:
                result.setVisible(False)
        resultDisplay.hideUnattachedSurfaces()


@lru_cache(maxsize=16)
def _listEntries(recordText: str, nodeName: str) -> list[tuple[StructureId, str, int, Color]]:
    labelTable = decodeLabelTable(parseRecord(recordText, nodeName), nodeName)
    return [(key, labelTable.get_key(key), *label) for key, label in labelTable.items()]
