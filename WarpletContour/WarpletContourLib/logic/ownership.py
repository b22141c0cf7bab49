"""Derived nodes, such as overlays and plots, that belong to a curve or a surface."""

import slicer

from waveletshape.core.arrays import compute_norms
from WaveletSuperquadricLib.mrml import markups
from WaveletSuperquadricLib.mrml.nodes import (
    Node,
    addNode,
    moveToSameFolder,
    readText,
    removeNode,
    writeText,
)
from WaveletSuperquadricLib.mrml.transforms import transformPoints

from .curves import CURVE_CLASS

OWNED_ATTRIBUTES = {"Owned": "1"}
_OWNER_ROLE = "warpletOwner"
_OWNED_NODE_TYPES = ("Model", "MarkupsFiducial", "PlotChart", "PlotSeries", "Table")


def ensureOwnedNode(owner: Node, role: str, className: str, nameSuffix: str) -> Node:
    """Return the node that `owner` references under `role`.

    If there is none, add a `className` with the owner's name and `nameSuffix`.
    """
    if (node := owner.GetNodeReference(role)) is None:
        node = addNode(className, f"{owner.GetName()} {nameSuffix}", **OWNED_ATTRIBUTES)
        attachToOwner(node, owner, role)
    return node


def attachToOwner(node: Node, owner: Node, role: str) -> None:
    """Make `owner` reference `node` under `role`, and `node` reference its owner."""
    node.SetNodeReferenceID(_OWNER_ROLE, owner.GetID())
    owner.SetNodeReferenceID(role, node.GetID())
    if node.IsA("vtkMRMLTransformableNode"):
        moveToSameFolder(node, owner)


def isOwned(node: Node) -> bool:
    """Return whether `node` was created with `OWNED_ATTRIBUTES`."""
    return bool(readText(node, "Owned"))


def getOwnersByNode() -> dict[Node, Node | None]:
    """Return the owner of every owned node in the scene, or None if the owner was removed."""
    return {
        node: node.GetNodeReference(_OWNER_ROLE)
        for nodeType in _OWNED_NODE_TYPES
        for node in slicer.util.getNodesByClass(f"vtkMRML{nodeType}Node")
        if isOwned(node)
    }


def activateCurve(curveNode: Node) -> None:
    """Show the overlays of `curveNode` alone, since another curve's colours mean something else."""
    for node in slicer.util.getNodesByClass(CURVE_CLASS):
        writeText(node, "Inactive", "" if node == curveNode else "1")


def updateOwnedNodes() -> None:
    """Remove orphaned nodes, and give the others their owner's visibility and parent transform."""
    for node, owner in getOwnersByNode().items():
        if owner is None:
            removeNode(node)
        elif node.IsA("vtkMRMLDisplayableNode"):
            isVisible = owner.GetDisplayVisibility() and not readText(owner, "Inactive")
            node.SetDisplayVisibility(isVisible)
            if node.GetTransformNodeID() != owner.GetTransformNodeID():
                _copyParentTransform(node, owner)


def _copyParentTransform(node: Node, owner: Node) -> None:
    """Put `node` under the transform of `owner`.

    A picked point keeps its local coordinates if its curve was moved, and its world coordinates if
    the curve's transform was hardened: whichever is nearer to the curve.
    """
    candidates = []
    if node.IsA("vtkMRMLMarkupsNode") and len(curvePoints := markups.getDefinedPoints(owner)):
        localPoints = markups.getDefinedPoints(node)
        if len(localPoints):
            candidates = [localPoints, transformPoints(localPoints, node, owner)]
    with slicer.util.NodeModify(node):
        node.SetAndObserveTransformNodeID(owner.GetTransformNodeID())
        if candidates:
            nearest = min(candidates, key=lambda point: compute_norms(curvePoints - point).min())
            markups.setPoints(node, nearest)
