"""Observing markups nodes while their points are placed, dragged or deleted."""

from collections.abc import Callable

import slicer

from waveletshape.core.errors import WaveletShapeError

from . import markups, views
from .nodes import Node


class MarkupsObserver:
    """Calls `update(node, dragging)` when the points of a node that passes `nodeFilter` change.

    `onUpdated` follows every update, with its error or None: VTK would swallow an exception.
    """

    def __init__(
        self,
        nodeFilter: Callable[[Node], bool],
        update: Callable[[Node, bool], object],
        onUpdated: Callable[[WaveletShapeError | None], object],
    ) -> None:
        self._nodeFilter, self._update, self._onUpdated = nodeFilter, update, onUpdated
        self.dragging = False
        self._lastState: object = None
        self._tagsByNode: dict[Node, list[int]] = {}
        scene = slicer.mrmlScene
        events = scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent
        self._sceneTags = [scene.AddObserver(event, self._updateObservers) for event in events]
        self._updateObservers()

    def removeObservers(self) -> None:
        """Stop observing the scene and all nodes."""
        for tag in self._sceneTags:
            slicer.mrmlScene.RemoveObserver(tag)
        for node in list(self._tagsByNode):
            self._removeNodeObservers(node)

    def _updateObservers(self, *_: object) -> None:
        nodes = set(filter(self._nodeFilter, slicer.util.getNodesByClass("vtkMRMLMarkupsNode")))
        for node in self._tagsByNode.keys() - nodes:
            self._removeNodeObservers(node)
        for node in nodes - self._tagsByNode.keys():
            self._tagsByNode[node] = [
                node.AddObserver(event, handler)
                for event, handler in (
                    (node.PointAddedEvent, self._handlePointEvent),
                    (node.PointModifiedEvent, self._handlePointEvent),
                    (node.PointRemovedEvent, self._handlePointEvent),
                    (node.PointPositionDefinedEvent, self._handlePointEvent),
                    (node.PointStartInteractionEvent, self._startDrag),
                    (node.PointEndInteractionEvent, self._endDrag),
                )
            ]

    def _removeNodeObservers(self, node: Node) -> None:
        self.dragging, self._lastState = False, None
        for tag in self._tagsByNode.pop(node):
            node.RemoveObserver(tag)

    def _startDrag(self, *_: object) -> None:
        self.dragging = True

    def _endDrag(self, node: Node, *_: object) -> None:
        self.dragging = False
        self._handlePointEvent(node)

    def _handlePointEvent(self, node: Node, *_: object) -> None:
        # One click sends several events, and so does a cursor that only hovers.
        state = (
            node,
            self.dragging,
            node.GetNumberOfControlPoints(),
            markups.getDefinedPoints(node).tobytes(),
        )
        if slicer.mrmlScene.IsBatchProcessing() or state == self._lastState:
            return
        self._lastState = state
        with views.pauseRendering():
            try:
                self._update(node, self.dragging)
            except WaveletShapeError as error:
                self._onUpdated(error)
            else:
                self._onUpdated(None)
