"""Correcting a result with boundary points and with edits of its voxels, in one undo history."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import slicer
from numpy.typing import ArrayLike

from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError, WaveletShapeError
from waveletshape.io.validation import translate_errors
from waveletshape.shape.shape import Shape
from waveletshape.structures import StructureKey
from waveletshape.workflows.correct import (
    SAME_POINT_MM,
    BoundaryPoints,
    as_points,
    correct_shape,
    validate_point_distances,
)

from ..mrml import markups, views
from ..mrml.markupsObserver import MarkupsObserver
from ..mrml.nodes import Node, isInScene, moveToSameFolder, readText, removeWithFolder, writeText
from ..mrml.tasks import ProgressGenerator, runInThread, runToCompletion
from ..mrml.transforms import applyAffine
from . import resultParts, sideNodes
from .correctionHistory import CorrectionHistory
from .manualEdits import ManualEdit, decodeEdit, encodeEdit, refitSurface, storeEdit
from .result import POINTS_ROLE, Result, ResultSide
from .resultDisplay import updateDisplay
from .resultObserver import getResultObserver

_POINT_COLOR = (1, 0.35, 0.6)
_NEAREST = -1  # as a shape index: the point corrects whichever surface is nearest


@dataclass(frozen=True)
class Corrections:
    """The corrections of `result`. Points are in the frame of its shapes.

    A surface is its base, moved by its points. The base is the automatic shape, or after an edit
    the fit to the edited voxels. Here shape indices index `Result.correctableSides`.
    """

    result: Result

    @property
    def points(self) -> BoundaryPoints:
        """The committed points."""
        points = self._history.currentPoints
        indices = {side.index: i for i, side in enumerate(self.result.correctableSides)}
        indices[_NEAREST] = _NEAREST
        isValid = np.isin(points.shape_indices, list(indices))
        shapeIndices = np.array([indices[i] for i in points.shape_indices[isValid]], int)
        return BoundaryPoints(
            points.positions[isValid], points.vertex_indices[isValid], shapeIndices
        )

    @property
    def count(self) -> int:
        """The number of committed points."""
        return len(self._history.currentPoints)

    @property
    def outOfRangeCount(self) -> int:
        """The number of points that are too far from their surface to correct it."""
        applied = [side.getSurface().boundaryPoints for side in self.result.segmentedSides]
        applied += [edit.absorbedPoints for s in self.result.sides if (edit := s.manualEdit)]
        positions = self._history.currentPoints.positions
        return int((~_matchPoints(positions, np.concatenate([np.empty((0, 3)), *applied]))).sum())

    @property
    def target(self) -> ResultSide | None:
        """The structure that a click corrects; None stands for the nearest."""
        text = readText(self.result.segmentationNode, "Target")
        return next((s for s in self.result.segmentedSides if str(s.index) == text), None)

    def setTarget(self, key: StructureKey | None) -> None:
        """Make the structure `key` the `target`."""
        text = "" if key is None else str(self.result.getSide(key).index)
        writeText(self.result.segmentationNode, "Target", text)

    @property
    def canUndo(self) -> bool:
        """Whether there is an earlier state."""
        return self._history.canMove(-1) or self.hasPendingEdits

    @property
    def canRedo(self) -> bool:
        """Whether the history has a later state."""
        return self._history.canMove(1)

    @property
    def canReset(self) -> bool:
        """Whether there are any points or edits."""
        return bool(self.count or self._history.currentEditKeys or self.hasPendingEdits)

    @property
    def hasPendingEdits(self) -> bool:
        """Whether another module changed voxels that `applyEdits` has not yet read."""
        return bool(self._listEditedSides())

    def ensurePointsNode(self) -> Node:
        """Return the point list; if there is none, add one with the committed points."""
        if not self.result.pointsNode:
            segmentationNode = self.result.segmentationNode
            name = f"{segmentationNode.GetName()} boundary points"
            node = markups.addPointList(name, _POINT_COLOR, segmentationNode, Corrections="1")
            positions = self._history.currentPoints.positions
            markups.setPoints(node, applyAffine(self.result.shapeToScan, positions))
            moveToSameFolder(node, segmentationNode)
            segmentationNode.SetNodeReferenceID(POINTS_ROLE, node.GetID())
        return self.result.pointsNode

    def applyEdits(self) -> ProgressGenerator[None]:
        """Refit the surfaces of all edited or removed segments, as one undo step."""
        getResultObserver().synchronizeResults()
        while isInScene(self.result.segmentationNode) and (texts := self._encodePendingEdits()):
            fits = [(self._getAutomaticShape(s), decodeEdit(text)) for s, text in texts.items()]
            if (offset := self._findMatchingState()) is None:
                yield from runInThread(
                    lambda _progress, fits=fits: [refitSurface(*fit) for fit in fits],  # type: ignore[misc]
                    message="Refitting the surface",
                )
                if not isInScene(self.result.segmentationNode):
                    return
                if texts != self._encodePendingEdits():
                    continue  # the user has made another stroke meanwhile
            for side in texts:
                sideNodes.invalidateSide(side)
            if offset is None:
                node = self.result.segmentationNode
                keys = {side.index: storeEdit(node, text) for side, text in texts.items()}
                history = self._history
                history.pushState(history.currentPoints, history.currentEditKeys | keys)
            else:
                self._history.moveBy(offset)
            self._showCurrentState()

    def addPoints(self, points: ArrayLike, structure: StructureKey | None = None) -> None:
        """Add world `points`, (3,) or (n, 3), as one undo step.

        They correct the `structure`, or by default the surface that is nearest to each.
        """
        self._finishEdits()
        sides, index = self.result.correctableSides, _NEAREST
        candidates = self.result.segmentedSides
        if structure is not None:
            (target := self.result.getSide(structure)).getSurface()
            candidates, index = [target], sides.index(target)
        if not candidates:
            raise InputError("This result has no surface: press Undo, or segment the scan again.")
        positions = self.result.fromWorld(as_points(points))
        validate_point_distances([self._getBaseShape(side) for side in candidates], positions)
        added = BoundaryPoints.from_lists().replace_positions(positions, self._listShapes(), index)
        existing = self._readPoints()
        self.restorePoints(
            BoundaryPoints(
                as_points(np.concatenate([existing.positions, added.positions])),
                np.concatenate([existing.vertex_indices, added.vertex_indices]),
                np.concatenate([existing.shape_indices, added.shape_indices]),
            )
        )

    def restorePoints(self, points: BoundaryPoints) -> None:
        """Make `points`, as the property of that name returned them, a new undo step."""
        self.ensurePointsNode()
        self._pushState(points, self._history.currentEditKeys)
        self._showCurrentState()

    def undoStep(self) -> None:
        """Return to the previous state, if there is one."""
        self._moveInHistory(-1)

    def redoStep(self) -> None:
        """Advance to the next state, if there is one."""
        self._moveInHistory(1)

    def resetResult(self) -> None:
        """Remove all points and edits, as one undo step, which restores the automatic result."""
        self._finishEdits()
        self._pushState(BoundaryPoints.from_lists(), {})
        self._showCurrentState()

    def updateSurfaces(self) -> None:
        """Correct the surfaces to the current control points, as during a drag."""
        self._correctSurfaces(self._readPoints())

    def commitPoints(self) -> None:
        """As `updateSurfaces`; also update the segments, and add an undo step."""
        points = self._readPoints()
        if not _areClose(points.positions, self.points.positions):
            self._finishEdits()
            self._pushState(points, self._history.currentEditKeys)
        self._showCurrentState()

    @property
    def isBeingMoved(self) -> bool:
        """Whether the point list alone has another transform, or is about to lose it by hardening.

        Slicer's hardening sends events while the points are already in world coordinates.
        """
        node, positions = self.ensurePointsNode(), self._history.currentPoints.positions
        if node.GetTransformNodeID() != self.result.segmentationNode.GetTransformNodeID():
            return True
        hasMoved = node.GetParentTransformNode() and not _areClose(self._readPositions(), positions)
        localPoints = markups.getDefinedPoints(node)
        return bool(hasMoved and _areClose(localPoints, self.result.toWorld(positions)))

    def _finishEdits(self) -> None:
        runToCompletion(self.applyEdits())

    def _listEditedSides(self) -> list[ResultSide]:
        sides = self.result.correctableSides
        return [side for side in sides if side.hasPendingEdit or resultParts.hasEditedParts(side)]

    def _encodePendingEdits(self) -> dict[ResultSide, str]:
        texts, points = {}, self._history.currentPoints.positions
        for side in self._listEditedSides():
            mask, subregions = side.mask, edit.subregions if (edit := side.manualEdit) else None
            if not side.hasPendingEdit:
                mask, subregions = resultParts.readEditedParts(side)
            texts[side] = encodeEdit(ManualEdit(mask, points, subregions))
        return texts

    def _findMatchingState(self) -> int | None:
        """Return the offset of the state that Segment Editor's own Undo or Redo has restored."""
        if not all(side.hasPendingEdit for side in self._listEditedSides()):
            return None
        return self._history.findOffset(sideNodes.computeSegmentDigest(self.result))

    def _moveInHistory(self, offset: int) -> None:
        self._finishEdits()
        if self._history.canMove(offset):
            self._history.moveBy(offset)
            self._showCurrentState()

    def _pushState(self, points: BoundaryPoints, editKeys: Mapping[int, str]) -> None:
        history = self._history
        if (
            _areClose(points.positions, self.points.positions)
            and editKeys == history.currentEditKeys
        ):
            return
        # The appended element maps the index -1 to itself.
        sideIndices = np.array([*(side.index for side in self.result.correctableSides), _NEAREST])
        with translate_errors(self.result.segmentationNode.GetName(), "correction"):
            points = replace(points, shape_indices=sideIndices[points.shape_indices])
        history.pushState(points, editKeys)

    @views.pauseRendering()
    def _showCurrentState(self) -> None:
        """Derive the surfaces, the segments, the parts and the point list from the history."""
        result, points = self.result, self.points
        self._correctSurfaces(points)
        sideNodes.updateSegments(result)
        resultParts.updateParts(result)
        if result.pointsNode and not _areClose(self._readPositions(), points.positions):
            markups.setPoints(result.pointsNode, applyAffine(result.shapeToScan, points.positions))
        updateDisplay(result)

    def _correctSurfaces(self, points: BoundaryPoints) -> None:
        sides, editKeys = self.result.correctableSides, self._history.currentEditKeys
        # Unedited sides ignore the edits here, as they do in a cohort's files.
        automatic = points.split_by_shape([self._getAutomaticShape(side) for side in sides])
        refitted = automatic
        if editKeys and len(points):
            refitted = points.split_by_shape([self._getBaseShape(side) for side in sides])
        for index, side in enumerate(sides):
            positions, vertexIndices = automatic[index]
            if editKey := editKeys.get(side.index, ""):
                positions, vertexIndices = refitted[index]
            self._correctSurface(side, editKey, positions, vertexIndices)

    def _correctSurface(
        self, side: ResultSide, editKey: str, positions: Array, vertexIndices: Array
    ) -> None:
        if edit := side.manualEdit if editKey else None:
            if edit.isEmpty:
                if side.modelNode:
                    removeWithFolder([side.modelNode, *side.getSurface().previewNodes])
                side.updateEntry(has_surface=False)
                return
            isNew = ~_matchPoints(positions, edit.absorbedPoints)
            positions, vertexIndices = positions[isNew], vertexIndices[isNew]
        if not (modelNode := side.modelNode):
            if side.entry.get("has_surface"):
                return  # the user has just deleted it
            sideNodes.addSurface(side, self._getAutomaticShape(side))
        elif readText(modelNode, "Edit") == editKey and _areClose(
            positions, side.getSurface().boundaryPoints
        ):
            return
        surface = side.getSurface()
        with slicer.util.NodeModify(surface.node):
            shape = correct_shape(self._getBaseShape(side), positions, vertexIndices)
            surface.setShape(shape, self.result.shapeToScan)
            surface.storeBoundaryPoints(positions)
            writeText(surface.node, "Edit", editKey)
        hasPoorFit = bool(edit and not refitSurface(self._getAutomaticShape(side), edit)[1])
        if hasPoorFit != side.hasPoorFit:
            side.updateEntry(poor_fit=hasPoorFit)

    def _getAutomaticShape(self, side: ResultSide) -> Shape:
        shape = side.automaticFinding.shape
        assert shape, "Only a correctable side has an automatic shape."
        return shape

    def _getBaseShape(self, side: ResultSide) -> Shape:
        shape, edit = self._getAutomaticShape(side), side.manualEdit
        return refitSurface(shape, edit).shape if edit else shape

    def _listShapes(self) -> list[Shape]:
        sides = self.result.correctableSides
        return [side.shape if side.modelNode else self._getAutomaticShape(side) for side in sides]

    def _readPoints(self) -> BoundaryPoints:
        target = self.target
        index = self.result.correctableSides.index(target) if target else _NEAREST
        return self.points.replace_positions(self._readPositions(), self._listShapes(), index)

    def _readPositions(self) -> Array:
        localPoints = markups.getDefinedPoints(self.ensurePointsNode())
        return applyAffine(np.linalg.inv(self.result.shapeToScan), localPoints)

    @property
    def _history(self) -> CorrectionHistory:
        return CorrectionHistory(self.result)


def observeCorrections(onUpdated: Callable[[WaveletShapeError | None], object]) -> MarkupsObserver:
    """Update every result while its points are placed, dragged or deleted.

    `onUpdated` is called after each update, with its error or None.
    """

    def updateResult(node: Node, dragging: bool) -> None:
        for result in Result.listAll():
            if result.pointsNode != node:
                continue
            corrections = Corrections(result)
            if dragging:
                corrections.updateSurfaces()
            elif not corrections.isBeingMoved:
                corrections.commitPoints()

    def isCorrectionNode(node: Node) -> bool:
        return bool(readText(node, "Corrections"))

    return MarkupsObserver(isCorrectionNode, updateResult, onUpdated)


def _matchPoints(positions: Array, others: Array) -> Array:
    """Return whether each of `positions` (n, 3) is one of `others` (m, 3)."""
    return (np.abs(positions[:, None] - others).max(axis=2) < SAME_POINT_MM).any(axis=1)


def _areClose(positions: Array, others: Array) -> bool:
    return positions.shape == others.shape and np.allclose(
        positions, others, rtol=0, atol=SAME_POINT_MM
    )
