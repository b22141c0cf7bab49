"""Keeping a result's nodes with their scan: in its coordinates, in its study, under its name."""

from itertools import product

import numpy as np
import slicer

from waveletshape.core.arrays import Array, compute_norms
from waveletshape.core.errors import InputError
from waveletshape.image.volume import Volume

from ..mrml import markups, segments
from ..mrml.nodes import Node, moveFolderBeside, renameFolder
from ..mrml.surfaces import Surface, readLocalMesh
from ..mrml.transforms import applyAffine, transformPoints
from ..mrml.volumes import getLocalGrid
from . import resultParts, sideNodes
from .correctionHistory import CorrectionHistory
from .result import Result

_TOLERANCE_MM = 0.01


def alignNodes(result: Result, motion: Array | None = None) -> None:
    """Give every node of `result` the scan's parent transform and local coordinates.

    `motion` (4, 4) is a change of those coordinates, as when a transform is hardened on the scan.
    """
    if motion is not None:
        result.updateRecord(to_scan=(motion @ result.shapeToScan).tolist())
    scan, shapeToScan = result.volumeNode, result.shapeToScan
    anchor = scan if scan and not result.record.get("detached") else result.segmentationNode
    parentId = anchor.GetTransformNodeID()
    for node in filter(None, (result.segmentationNode, result.partsNode)):
        _alignSegmentation(node, result, parentId)
    for side in result.segmentedSides:
        surface = side.getSurface()
        hasOtherParent = surface.node.GetTransformNodeID() != parentId
        if surface.liesAt(shapeToScan):
            for node in (surface.node, *surface.previewNodes):
                node.SetAndObserveTransformNodeID(parentId)
            continue
        if not hasOtherParent and motion is None and side.segmentId and _isReshaped(surface):
            # A change to the mesh becomes an edit of the segment, to which it is then refitted.
            mesh = readLocalMesh(surface.node)
            segments.fillSegment(result.segmentationNode, side.segmentId, mesh)
        surface.node.SetAndObserveTransformNodeID(parentId)
        surface.setShape(surface.shape, shapeToScan)
    if (node := result.pointsNode) and (
        motion is not None or node.GetTransformNodeID() != parentId
    ):
        with slicer.util.NodeModify(node):
            positions = CorrectionHistory(result).currentPoints.positions
            markups.setPoints(node, applyAffine(shapeToScan, positions))
            node.SetAndObserveTransformNodeID(parentId)


def isAligned(result: Result) -> bool:
    """Return whether the scan of `result` still has the field of view that was segmented."""
    if not (scan := result.volumeNode) or not scan.GetImageData():
        return False
    expected = result.toWorld(_computeCorners(result.grid))
    actual = transformPoints(_computeCorners(getLocalGrid(scan)), scan, None)
    # In any order, since Slicer's reader may reverse the slices.
    return bool(compute_norms(expected[:, None] - actual).min(axis=1).max() < 10 * _TOLERANCE_MM)


def fileWithScan(result: Result) -> None:
    """Move the folder of `result` to its scan's study, and rename its nodes with the scan."""
    if not (scan := result.volumeNode):
        return
    moveFolderBeside(result.segmentationNode, scan)
    oldName, newName = result.record["scan_name"], scan.GetName()
    if oldName == newName:
        return
    folderName = result.segmentationNode.GetName()
    for node in result.nodes:
        if node.GetName().startswith(f"{oldName} "):  # otherwise the user has named it
            node.SetName(newName + node.GetName().removeprefix(oldName))
    renameFolder(result.segmentationNode, folderName, result.segmentationNode.GetName())
    result.updateRecord(scan_name=newName)


def _alignSegmentation(node: Node, result: Result, parentId: str | None) -> None:
    grid, actual = result.grid, segments.getReferenceGrid(node)
    expected = Volume(grid.voxels, result.shapeToScan @ grid.affine)
    isAlone = any(model.GetTransformNodeID() == parentId for model in result.modelNodes)
    isAlone = isAlone and node.GetTransformNodeID() != parentId
    node.SetAndObserveTransformNodeID(parentId)
    if actual.voxels.shape == expected.voxels.shape:
        if np.abs(_computeCorners(actual) - _computeCorners(expected)).max() > _TOLERANCE_MM:
            matrix = slicer.util.vtkMatrixFromArray(expected.affine @ actual.inverse_affine)
            node.ApplyTransformMatrix(matrix)
    elif isAlone:  # a warp was hardened on it; otherwise the other grid is the user's choice
        segments.setReferenceGrid(node, expected)
        for segmentId in segments.getSegmentNames(node):
            if segmentId in _listOwnSegmentIds(result):
                node.GetSegmentation().ClearSegment(segmentId)
        for side in result.correctableSides:
            sideNodes.invalidateSide(side)
        sideNodes.updateSegments(result)
        resultParts.updateParts(result)


def _isReshaped(surface: Surface) -> bool:
    try:
        surface.estimateShapeToNode()
    except InputError:
        mesh = surface.node.GetMesh()
        return bool(mesh and mesh.GetNumberOfCells())
    return False


def _listOwnSegmentIds(result: Result) -> list[str | None]:
    return [key for s in result.sides for key in (s.segmentId, *resultParts.listPartIds(s))]


def _computeCorners(grid: Volume) -> Array:
    return grid.to_world(np.array(list(product(*((0, size - 1) for size in grid.voxels.shape)))))
