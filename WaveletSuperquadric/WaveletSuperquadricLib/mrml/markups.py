"""Markups nodes: their control points, and Slicer's place mode."""

from collections.abc import Sequence

import numpy as np
import slicer
from vtk.util.numpy_support import vtk_to_numpy

from waveletshape.core.arrays import Array

from .nodes import Node, addNode


def addPointList(
    name: str, color: Sequence[float], parent: Node | None = None, **attributes: str
) -> Node:
    """Add a point list with an RGB `color` (0 to 1); `name`, `parent`, `attributes` as `addNode`.

    Its points are small and unlabelled, so that the boundary under them stays visible.
    """
    node = addNode("vtkMRMLMarkupsFiducialNode", name, parent, **attributes)
    node.CreateDefaultDisplayNodes()
    displayNode = node.GetDisplayNode()
    displayNode.SetSelectedColor(color)
    displayNode.SetPointLabelsVisibility(False)
    displayNode.SetGlyphScale(2)
    return node


def addMarker(name: str, label: str, color: Sequence[float], parent: Node) -> Node:
    """Add a locked cross with `label`; `name`, `color` and `parent` are as for `addPointList`."""
    node = addPointList(name, color, parent)
    node.AddControlPoint([0, 0, 0], label)
    node.SetLocked(True)
    node.SetSaveWithScene(False)
    with slicer.util.NodeModify(displayNode := node.GetDisplayNode()):
        displayNode.SetSaveWithScene(False)
        displayNode.SetGlyphType(displayNode.Cross2D)
        displayNode.SetGlyphScale(8)
        displayNode.SetTextScale(2.2)
        displayNode.SetPointLabelsVisibility(True)
        displayNode.SetOccludedVisibility(True)
    return node


def getDefinedPoints(node: Node) -> Array:
    """Return the control points (n, 3) of `node` in local coordinates, without a preview point."""
    points = [
        tuple(node.GetNthControlPointPositionVector(index))
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]
    return np.array(points).reshape(-1, 3)


def getCurvePoints(node: Node) -> Array:
    """Return the interpolated curve (n, 3) of `node`, in local coordinates.

    With fewer than three control points, return those.
    """
    if node.GetNumberOfDefinedControlPoints() < 3:
        return getDefinedPoints(node)
    return vtk_to_numpy(node.GetCurvePoints().GetData()).astype(float)


def hasPreview(node: Node) -> bool:
    """Return whether the last point of `node` is the preview point that follows the cursor."""
    index = node.GetNumberOfControlPoints() - 1
    return bool(index >= 0 and node.GetNthControlPointPositionStatus(index) == node.PositionPreview)


def setPoints(node: Node, points: Array) -> None:
    """Replace the control points of `node` by local `points` (n, 3), in one modification."""
    with slicer.util.NodeModify(node):
        node.RemoveAllControlPoints()
        for point in points:
            node.AddControlPoint(point.tolist())


def startPlacing(node: Node, *, several: bool) -> None:
    """Start place mode for `node`. With `several`, it persists after the first click."""
    selectionNode, interactionNode = getSelectionNode(), getInteractionNode()
    selectionNode.SetReferenceActivePlaceNodeClassName(node.GetClassName())
    selectionNode.SetActivePlaceNodeID(node.GetID())
    interactionNode.SetPlaceModePersistence(int(several))
    interactionNode.SetCurrentInteractionMode(interactionNode.Place)


def isPlacing(node: Node | None) -> bool:
    """Return whether place mode is active for `node`."""
    interactionNode = getInteractionNode()
    isActive = interactionNode.GetCurrentInteractionMode() == interactionNode.Place
    return bool(isActive and node and getSelectionNode().GetActivePlaceNodeID() == node.GetID())


def stopPlacing(node: Node | None) -> None:
    """Stop place mode if it is active for `node`."""
    if isPlacing(node):
        getInteractionNode().SwitchToViewTransformMode()


def getSelectionNode() -> Node:
    """Return the singleton that holds the active node of place mode."""
    return slicer.mrmlScene.GetNodeByID("vtkMRMLSelectionNodeSingleton")


def getInteractionNode() -> Node:
    """Return the singleton that holds the mouse mode."""
    return slicer.mrmlScene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
