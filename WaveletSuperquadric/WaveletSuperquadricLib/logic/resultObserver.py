"""Passes every change to one node of a result, or to its scan, on to its other nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import slicer
import vtk

from waveletshape.core.errors import InputError
from waveletshape.image.volume import Volume

from ..mrml import markups, segments
from ..mrml.nodes import Node, getAttributeName, isInScene, removeWithFolder
from ..mrml.volumes import getLocalGrid
from .result import Result
from .resultDisplay import updateDisplay
from .resultMigration import migrateResult
from .resultPlacement import alignNodes, fileWithScan


class _Snapshot(NamedTuple):
    """A result's `nodes` and the state of its `scan` at the last update."""

    nodes: set[Node]
    scan: Node | None
    grid: Volume | None
    voxelTime: int
    isWarped: bool


class ResultObserver:
    """Calls its `listeners` when a result may be out of date. They must then `synchronizeResults`.

    They must do so later, since the scene is being modified. Only a scan's transform is followed
    at once.
    """

    def __init__(self) -> None:
        self.listeners: list[Callable[[], object]] = []
        self._snapshots: dict[Result, _Snapshot] = {}
        self._tags: dict[tuple[Node, int], int] = {}
        self._isUpdating = False
        scene = slicer.mrmlScene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, self._notifyListeners)
        scene.AddObserver(scene.NodeAboutToBeRemovedEvent, self._rememberNodes)
        scene.AddObserver(scene.EndCloseEvent, self._forgetScene)

    def synchronizeResults(self) -> None:
        """Update every result, except for the refit after an edit: see `Corrections.applyEdits`.

        An unusable result is skipped: reading it raises the same error again.
        """
        if self._isUpdating or slicer.mrmlScene.IsBatchProcessing():
            return
        with self._suspendNotifications():
            self._removeOrphans()
            ownedNodes: set[Node] = set()
            for result in Result.listAll():
                with suppress(InputError):
                    if ownedNodes.isdisjoint(result.modelNodes):
                        self._updateResult(result)
                        ownedNodes.update(result.modelNodes)
                    else:
                        _releaseClone(result.segmentationNode)
            self._observeNodes()

    def _removeOrphans(self) -> None:
        for result, snapshot in list(self._snapshots.items()):
            isPresent = isInScene(result.segmentationNode)
            if not isPresent or (snapshot.scan and not isInScene(snapshot.scan)):
                del self._snapshots[result]
                nodes = result.nodes if isPresent else snapshot.nodes
                removeWithFolder(filter(isInScene, nodes))

    def _updateResult(self, result: Result) -> None:
        for node in (result.segmentationNode, *result.modelNodes):
            node.CreateDefaultDisplayNodes()
        migrateResult(result)
        for side in result.correctableSides:
            if side.entry.get("has_surface") and not side.modelNode and side.segmentId:
                result.segmentationNode.RemoveSegment(side.segmentId)
        if snapshot := self._snapshots.get(result):  # the previews of a removed surface
            removeWithFolder(filter(isInScene, snapshot.nodes.difference(result.nodes)))
        self._followScan(result)
        fileWithScan(result)
        updateDisplay(result)

    def _followScan(self, result: Result) -> None:
        previous, current, motion = self._snapshots.get(result), _takeSnapshot(result), None
        if previous and previous.grid and current.grid:
            if previous.voxelTime != current.voxelTime:
                if previous.isWarped and not current.isWarped:
                    # Hardening resampled the scan. The result stays in place under the warp.
                    result.updateRecord(detached=True)
            elif not np.array_equal(previous.grid.affine, current.grid.affine):
                motion = current.grid.affine @ previous.grid.inverse_affine
        self._snapshots[result] = current
        alignNodes(result, motion)

    def _handleScanTransformed(self, scan: Node, _event: object) -> None:
        if not self._isUpdating and not slicer.mrmlScene.IsBatchProcessing():
            with self._suspendNotifications(), suppress(InputError):
                for result, snapshot in list(self._snapshots.items()):
                    node = result.segmentationNode
                    hasOtherParent = node.GetTransformNodeID() != scan.GetTransformNodeID()
                    if (
                        snapshot.scan == scan
                        and hasOtherParent
                        and all(map(isInScene, (node, scan)))
                    ):
                        self._followScan(result)
        self._notifyListeners()

    def _observeNodes(self) -> None:
        handlers: dict[tuple[Node, int], Callable[..., None]] = dict.fromkeys(
            self._listEvents(), self._notifyListeners
        )
        for snapshot in self._snapshots.values():
            if scan := snapshot.scan:
                handlers[scan, scan.TransformModifiedEvent] = self._handleScanTransformed
        for node, event in self._tags.keys() - handlers.keys():
            node.RemoveObserver(self._tags.pop((node, event)))
        for node, event in handlers.keys() - self._tags.keys():
            self._tags[node, event] = node.AddObserver(event, handlers[node, event])

    def _listEvents(self) -> Iterator[tuple[Node, int]]:
        modified = vtk.vtkCommand.ModifiedEvent
        for className in ("vtkMRMLSliceCompositeNode", "vtkMRMLLayoutNode"):
            yield from ((node, modified) for node in slicer.util.getNodesByClass(className))
        if not self._snapshots:
            return
        yield markups.getInteractionNode(), modified
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        yield hierarchy, hierarchy.SubjectHierarchyItemReparentedEvent
        for snapshot in self._snapshots.values():
            if snapshot.scan:
                yield snapshot.scan, modified
            for node in snapshot.nodes:
                events = [node.DisplayModifiedEvent, node.TransformModifiedEvent]
                if node.IsA("vtkMRMLSegmentationNode"):
                    events += segments.SEGMENTATION_EVENTS
                elif node.IsA("vtkMRMLModelNode"):
                    events.append(node.MeshModifiedEvent)
                yield from ((node, event) for event in events)

    def _rememberNodes(self, *_arguments: object) -> None:
        """Removing a node also removes its references to the nodes that were derived from it."""
        if not self._isUpdating and not slicer.mrmlScene.IsClosing():
            for result, snapshot in self._snapshots.items():
                if isInScene(result.segmentationNode):
                    snapshot.nodes.update(result.nodes)

    def _forgetScene(self, *_arguments: object) -> None:
        self._snapshots.clear()
        self._observeNodes()

    def _notifyListeners(self, *_arguments: object) -> None:
        if not self._isUpdating:
            for listener in self.listeners:
                listener()

    @contextmanager
    def _suspendNotifications(self) -> Iterator[None]:
        self._isUpdating = True
        try:
            yield
        finally:
            self._isUpdating = False


@cache
def getResultObserver() -> ResultObserver:
    """Return the observer of the application's scene, which the first call starts."""
    return ResultObserver()


def _takeSnapshot(result: Result) -> _Snapshot:
    if not (scan := result.volumeNode) or not (imageData := scan.GetImageData()):
        return _Snapshot({*result.nodes}, scan, None, 0, isWarped=False)
    parent = scan.GetParentTransformNode()
    isWarped = bool(parent and not parent.IsTransformToWorldLinear())
    return _Snapshot({*result.nodes}, scan, getLocalGrid(scan), imageData.GetMTime(), isWarped)


def _releaseClone(node: Node) -> None:
    """Make `node`, a copy that references another result's surfaces, a plain segmentation."""
    for name in node.GetAttributeNames():
        if name.startswith(getAttributeName("")):
            node.RemoveAttribute(name)
    if displayNode := node.GetDisplayNode():
        displayNode.SetAllSegmentsVisibility2DOutline(True)
