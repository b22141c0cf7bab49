"""Where a result is shown: only over its own scan, and with all its nodes together.

Each node's attribute "Shown" holds the visibility that was last set here. A difference from it is
therefore the user's doing, and is passed on to the other nodes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import slicer

from waveletshape.structures import StructureKey

from ..mrml import markups, views
from ..mrml.nodes import Node, getSingletonNode, readText, writeText
from ..mrml.surfaces import Surface
from .registration import areRegistered
from .resultParts import listPartIds
from .resultSide import ResultSide

if TYPE_CHECKING:
    from .result import Result

_SHOWN, _HIDDEN = "yes", "no"
_SUSPENDED = "with its scan"  # hidden only while the views show another scan
_DIMMED_OPACITY = 0.12


def showResult(result: Result, results: Sequence[Result], key: StructureKey | None) -> None:
    """Show `result` over its scan, with the slices through the structure `key`.

    Of the other `results`, only those of other structures in the same scan stay visible.
    """
    focusSide = None if key is None else result.getSide(key)
    if result.volumeNode and not (focusSide and isScanDisplayed(result.volumeNode)):
        views.showVolume(result.volumeNode)
    if focusSide and (segmentId := focusSide.segmentId):
        result.segmentationNode.GetDisplayNode().SetSegmentVisibility(segmentId, True)
    for other in results:
        if other != result:
            updateDisplay(other)
            isComplement = set(other.labelTable.names).isdisjoint(result.labelTable.names)
            if other.visible and not (isComplement and other.volumeNode == result.volumeNode):
                setResultVisible(other, False)
    hideUnattachedSurfaces()
    if sides := result.segmentedSides:  # first, or every surface would be cut twice
        focusSide = focusSide if focusSide in sides else sides[0]
        if key is not None:
            sides = [side for side in sides if side.structure == focusSide.structure]
        # Between two thick slices, the outline would not match the voxels that are shown.
        index = result.grid.to_index(focusSide.shape.vertices.mean(axis=0)).round()
        focus = result.toWorld(result.grid.to_world(index[None]))[0]
        views.fitViewsTo([side.getSurface().getWorldPoints() for side in sides], focus)
    setResultVisible(result, True)
    _selectInSegmentEditor(result)


def setResultVisible(result: Result, visible: bool) -> None:
    """Show `result` if `visible`, with its scan if that is in no view; or else hide it."""
    node = result.segmentationNode
    displayNode, segmentIds = node.GetDisplayNode(), [s.segmentId for s in result.segmentedSides]
    if visible and not any(displayNode.GetSegmentVisibility(i) for i in segmentIds if i):
        displayNode.SetAllSegmentsVisibility(True)
    writeText(node, "Shown", _HIDDEN)
    node.SetDisplayVisibility(visible)
    updateDisplay(result)


def updateDisplay(result: Result) -> None:
    """Make all nodes of `result` follow any change to the visibility of one, or to the views."""
    node, scan, sides = result.segmentationNode, result.volumeNode, result.segmentedSides
    displayNode, state = node.GetDisplayNode(), readText(node, "Shown")
    wasVisible = state == _SHOWN
    for side in sides:
        isSurfaceShown, segmentId = bool(side.modelNode.GetDisplayVisibility()), side.segmentId
        if segmentId and isSurfaceShown != (readText(side.modelNode, "Shown") == _SHOWN):
            displayNode.SetSegmentVisibility(segmentId, isSurfaceShown)
            displayNode.SetVisibility(isSurfaceShown or displayNode.GetVisibility())
    if result.visible != wasVisible:
        state = _SHOWN if result.visible else _HIDDEN
        if result.visible and scan and not isScanDisplayed(scan):
            views.showVolume(scan)
    if state in (_SHOWN, _SUSPENDED):
        state = _SHOWN if isScanDisplayed(scan) else _SUSPENDED
    writeText(node, "Shown", state)
    displayNode.SetVisibility(isVisible := state == _SHOWN)
    if not isVisible:
        markups.stopPlacing(result.pointsNode)  # clicks must not change a hidden result
    if isVisible != wasVisible or not isVisible:
        for derivedNode in filter(None, (result.pointsNode, result.partsNode)):
            derivedNode.SetDisplayVisibility(isVisible)
    hasMaps = any(not side.modelNode.GetDisplayNode().GetVisibility3D() for side in sides)
    with slicer.util.NodeModify(displayNode):
        for side in sides:
            _updateSide(side, isResultVisible=isVisible, isDimmed=hasMaps)
    if isVisible:
        viewIds = _listViewIds(scan)
        for displayedNode in result.nodes:
            views.restrictToViews(displayedNode, viewIds)


def isScanDisplayed(scan: Node | None) -> bool:
    """Return whether the views show `scan`, a scan that is registered to it, or no image at all."""
    volumeNodes = views.listDisplayedVolumes()
    return not volumeNodes or any(scan and areRegistered(scan, node) for node in volumeNodes)


def hideUnattachedSurfaces() -> None:
    """Hide a cohort's mean shape, and surfaces that an older scene holds without their result."""
    for node in slicer.util.getNodesByClass("vtkMRMLModelNode"):
        if readText(node, "Study") or readText(node, "Uncorrected"):
            node.SetDisplayVisibility(False)


def _listViewIds(scan: Node | None) -> list[str]:
    """Return the views that show no other scan than `scan`; no ID stands for all."""
    volumesByView = views.getVolumesBySliceNode()
    sliceNodes = [
        sliceNode
        for sliceNode, volumeNode in volumesByView.items()
        if not volumeNode or (scan and areRegistered(scan, volumeNode))
    ]
    if len(sliceNodes) == len(volumesByView):
        return []
    # The 3D views show one patient: the one in most slice views.
    mainNode = max(volumeNodes := views.listDisplayedVolumes(), key=volumeNodes.count, default=None)
    isMain = not mainNode or (scan and areRegistered(scan, mainNode))
    viewNodes = slicer.util.getNodesByClass("vtkMRMLViewNode") if isMain else []
    return [node.GetID() for node in (*sliceNodes, *viewNodes)]


def _updateSide(side: ResultSide, *, isResultVisible: bool, isDimmed: bool) -> None:
    modelNode, segmentId, partsNode = side.modelNode, side.segmentId, side.result.partsNode
    displayNode = side.result.segmentationNode.GetDisplayNode()
    isSegmentShown = bool(segmentId and displayNode.GetSegmentVisibility(segmentId))
    isVisible = isResultVisible and isSegmentShown
    state = _SHOWN if isVisible else _HIDDEN
    if partsNode and (state != readText(modelNode, "Shown") or not isSegmentShown):
        for partId in filter(partsNode.GetSegmentation().GetSegment, listPartIds(side)):
            partsNode.GetDisplayNode().SetSegmentVisibility(partId, isSegmentShown)
    writeText(modelNode, "Shown", state)
    modelNode.SetDisplayVisibility(isVisible)
    if not isVisible:
        Surface(modelNode).removePreviewNodes()
    # The surface draws the outline; a second, voxelised one would hide the boundary.
    if segmentId and displayNode.GetSegmentVisibility2DOutline(segmentId) != side.hasPoorFit:
        displayNode.SetSegmentVisibility2DOutline(segmentId, side.hasPoorFit)
    if isDimmed != bool(readText(modelNode, "Dimmed")):  # or it would cover a neighbour's map
        writeText(modelNode, "Dimmed", "1" if isDimmed else "")
        modelNode.GetDisplayNode().SetOpacity(_DIMMED_OPACITY if isDimmed else 1)


def _selectInSegmentEditor(result: Result) -> None:
    """Select `result` in Segment Editor, unless a user's segmentation is selected there."""
    editorNode = getSingletonNode("vtkMRMLSegmentEditorNode", "SegmentEditor")
    selectedNode = editorNode.GetSegmentationNode()
    if result.volumeNode and (not selectedNode or readText(selectedNode, "Result")):
        with slicer.util.NodeModify(editorNode):
            editorNode.SetAndObserveSegmentationNode(result.segmentationNode)
            editorNode.SetAndObserveSourceVolumeNode(result.volumeNode)
