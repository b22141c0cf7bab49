"""Conversion of curve nodes to contours, and of outlines to curve nodes."""

from dataclasses import replace

import numpy as np
import slicer

from warplets.contour import Contour
from warplets.io.contours import slice_contours
from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError
from waveletshape.geometry.sections import extract_isosurface
from waveletshape.image.masks import extract_label_mask
from waveletshape.workflows.label_notes import report_label_note
from WaveletSuperquadricLib.mrml import markups, segments
from WaveletSuperquadricLib.mrml.nodes import Node, addNode, requireNode
from WaveletSuperquadricLib.mrml.surfaces import extractMesh
from WaveletSuperquadricLib.mrml.transforms import applyAffine, fromWorkingFrame, getWorkingMatrix

CURVE_CLASS = "vtkMRMLMarkupsCurveNode"
CLOSED_CURVE_CLASS = "vtkMRMLMarkupsClosedCurveNode"
_CONTROL_POINT_SPACING_MM = 2.0
_CONTROL_POINT_COUNT_RANGE = (32, 300)


def extractContour(curveNode: Node) -> Contour:
    """Return the contour of `curveNode`, in its working frame."""
    points = extractCurvePoints(curveNode)
    return Contour.from_points(points, curveNode.GetCurveClosed(), curveNode.GetName())


def extractCurvePoints(curveNode: Node) -> Array:
    """Return the interpolated points (n, 3) of `curveNode`, in its working frame."""
    requireNode(curveNode, CURVE_CLASS, "curve")
    return applyAffine(getWorkingMatrix(curveNode), markups.getCurvePoints(curveNode))


def addCurve(name: str, closed: bool) -> Node:
    """Add an empty open or `closed` curve called `name`, thin enough not to hide its overlay."""
    curveNode = addNode(CLOSED_CURVE_CLASS if closed else CURVE_CLASS, name)
    curveNode.CreateDefaultDisplayNodes()
    displayNode = curveNode.GetDisplayNode()
    displayNode.SetSelectedColor(1, 1, 1)
    displayNode.SetGlyphScale(2.5)
    displayNode.SetLineThickness(0.1)
    displayNode.SetPropertiesLabelVisibility(False)
    displayNode.SetFillVisibility(False)
    return curveNode


def addOutlines(node: Node, segment: str | None, view: str | Node) -> list[Node]:
    """Add curves along the outline of `node` in the slice of `view`, longest first.

    `node` is a model, or a segmentation with that `segment`. `view` is a name or a slice node.
    """
    requireNode(node, "vtkMRMLTransformableNode", "segmentation or model")
    sliceNode = (
        slicer.mrmlScene.GetSingletonNode(view, "vtkMRMLSliceNode")
        if isinstance(view, str)
        else view
    )
    if sliceNode is None:
        raise InputError(f"view must be Red, Green, Yellow or a slice node; got {view!r}.")
    if node.IsA("vtkMRMLSegmentationNode"):
        segmentId = segments.findSegment(node, segment)
        name = segments.getSegmentNames(node)[segmentId]
        mask = extract_label_mask(segments.extractSegmentMask(node, segmentId, node))
        report_label_note(mask)
        mesh = extract_isosurface(mask)
    else:
        name, mesh = node.GetName(), extractMesh(node)
    mesh = replace(mesh, vertices=fromWorkingFrame(mesh.vertices, node, None))
    sliceToRas = slicer.util.arrayFromVTKMatrix(sliceNode.GetSliceToRAS())[:3]
    contours = slice_contours(mesh, (sliceToRas[:, 3], sliceToRas[:, 2]), None, f"{name} outline")
    return [addCurveAlongContour(contour) for contour in contours]


def addCurveAlongContour(contour: Contour) -> Node:
    """Add an editable curve along `contour`, which is in world RAS."""
    curveNode = addCurve(contour.name, contour.closed)
    # Dense control points would hide the overlay, and need few interpolated points.
    curveNode.GetDisplayNode().SetGlyphScale(1)
    curveNode.SetNumberOfPointsPerInterpolatingSegment(3)
    count = int(np.clip(contour.length / _CONTROL_POINT_SPACING_MM, *_CONTROL_POINT_COUNT_RANGE))
    markups.setPoints(curveNode, contour.to_world(contour.sample_uniformly(count)))
    return curveNode
