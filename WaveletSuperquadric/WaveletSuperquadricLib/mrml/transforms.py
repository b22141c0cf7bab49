"""Parent transforms, and the working frame.

A node's working frame is world RAS, since a parent transform may be what sets a head upright.
An affine cannot hold a non-linear transform, so under one the working frame is the node's local
frame. In both cases a result gets the same parent transform as its source. A scan's working frame
has only the rigid part of its transform, so that it is measured in its own millimetres.
"""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError

from .nodes import Node, requireNode


def getWorkingMatrix(node: Node) -> Array:
    """Return the affine (4, 4) from the local coordinates of `node` to its working frame."""
    matrix, parent = vtk.vtkMatrix4x4(), node.GetParentTransformNode()
    if parent and parent.IsTransformToWorldLinear():
        parent.GetMatrixTransformToWorld(matrix)
    affine = slicer.util.arrayFromVTKMatrix(matrix)
    left, scales, right = np.linalg.svd(affine[:3, :3])
    if node.IsA("vtkMRMLVolumeNode") and not np.allclose(scales, 1, rtol=0, atol=1e-6):
        node.GetBounds(bounds := [0.0] * 6)
        centre = np.reshape(bounds, (3, 2)).mean(axis=1)  # it keeps its world position
        affine[:3, 3] = applyAffine(affine, centre) - left @ right @ centre
        affine[:3, :3] = left @ right
    return affine


def requireUnmoved(node: Node, matrix: Array) -> None:
    """Raise `InputError` unless `node` is still in the scene, with the working `matrix` (4, 4)."""
    requireNode(node, "vtkMRMLNode", "input")
    if not np.allclose(getWorkingMatrix(node), matrix):
        raise InputError(f"{node.GetName()} was moved while the task ran: run it again.")


def applyAffine(affine: Array, points: Array) -> Array:
    """Return `points` (n, 3) transformed by `affine` (4, 4)."""
    return points @ affine[:3, :3].T + affine[:3, 3]


def getTransformBetween(source: Node | None, target: Node | None) -> vtk.vtkGeneralTransform:
    """Return the transform from the local frame of `source` to that of `target` (None: world)."""
    transform = vtk.vtkGeneralTransform()
    parents = (node and node.GetParentTransformNode() for node in (source, target))
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*parents, transform)
    return transform


def transformPoints(points: Array, source: Node | None, target: Node | None) -> Array:
    """Map `points` (n, 3) from the local frame of `source` to that of `target` (None: world)."""
    if not len(points):
        return points
    sourcePoints, targetPoints = vtk.vtkPoints(), vtk.vtkPoints()
    sourcePoints.SetData(numpy_to_vtk(np.ascontiguousarray(points, dtype=float), deep=True))
    targetPoints.SetDataTypeToDouble()
    getTransformBetween(source, target).TransformPoints(sourcePoints, targetPoints)
    return vtk_to_numpy(targetPoints.GetData()).copy()


def fromWorkingFrame(points: Array, source: Node, target: Node | None) -> Array:
    """Map `points` (n, 3) from the working frame of `source` to the local frame of `target`.

    A `target` of None is the world.
    """
    localPoints = applyAffine(np.linalg.inv(getWorkingMatrix(source)), points)
    return transformPoints(localPoints, source, target)


def toWorkingFrame(points: Array, source: Node | None, target: Node) -> Array:
    """Map `points` (n, 3) from the local frame of `source` to the working frame of `target`.

    A `source` of None is the world.
    """
    return applyAffine(getWorkingMatrix(target), transformPoints(points, source, target))
