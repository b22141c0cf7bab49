"""Reading and editing the scene through Slicer's own functions, for the scenarios' assertions."""

import numpy as np
import slicer

from waveletshape.core.arrays import Array
from waveletshape.structures import StructureKey

from ..logic.result import Result
from ..mrml.nodes import Node


def exportMask(result: Result, key: StructureKey) -> Array:
    """Return the segment `key` of `result` on the scan's grid (I, J, K)."""
    arguments = result.segmentationNode, result[key].segmentId, result.volumeNode
    return slicer.util.arrayFromSegmentBinaryLabelmap(*arguments).T > 0


def importMask(result: Result, key: StructureKey, mask: Array) -> None:
    """Replace the segment `key` of `result` by `mask` (I, J, K), as an editor would."""
    arguments = result.segmentationNode, result[key].segmentId, result.volumeNode
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask.T.astype(np.uint8), *arguments)


def exportParts(result: Result) -> list[Array]:
    """Return each segment of the parts of `result` on the scan's grid."""
    node: Node = result.partsNode
    return [
        slicer.util.arrayFromSegmentBinaryLabelmap(node, segmentId, result.volumeNode).T > 0
        for segmentId in node.GetSegmentation().GetSegmentIDs()
    ]


def computeDice(firstMask: Array, secondMask: Array) -> float:
    """Return the Dice coefficient of `firstMask` and `secondMask`."""
    return 2 * (firstMask & secondMask).sum() / (firstMask.sum() + secondMask.sum())


def listSliceMatrices() -> dict[str, Array]:
    """Return the slice-to-RAS matrix (4, 4) of the three standard views, by name."""
    nodes = (slicer.util.getNode(f"vtkMRMLSliceNode{name}") for name in ("Red", "Green", "Yellow"))
    return {n.GetLayoutName(): slicer.util.arrayFromVTKMatrix(n.GetSliceToRAS()) for n in nodes}


def addLinearTransform(shift: tuple[float, float, float] = (0, 0, 0), scale: float = 1) -> Node:
    """Add a transform node that applies `scale`, and then `shift` in mm."""
    matrix = np.diag([scale, scale, scale, 1.0])
    matrix[:3, 3] = shift
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(node, matrix)
    return node
