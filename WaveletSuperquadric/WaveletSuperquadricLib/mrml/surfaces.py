"""Model nodes that store their shape's parameters and uncertainty in attributes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from waveletshape.core.arrays import Array, to_readonly_array
from waveletshape.core.errors import InputError
from waveletshape.geometry.mesh import Mesh
from waveletshape.geometry.polydata import from_polydata, to_polydata
from waveletshape.io.validation import translate_errors, validate_array
from waveletshape.measurement.calibrated_uncertainty import CalibratedUncertainty
from waveletshape.measurement.posterior import DEGREE, Posterior, SurfaceDistribution
from waveletshape.serialization.shapes import decode_shape, encode_shape
from waveletshape.shape.shape import Shape

from .nodes import Node, addNode, readText, removeNode, requireNode, writeRecord
from .transforms import applyAffine, getWorkingMatrix, transformPoints

PREVIEW_NODE_ROLES = ("variation", "sample", "uncertainty", "band", "map")
MARKER_ROLE = "marker"
VIRIDIS_NODE_ID = "vtkMRMLColorTableNodeFileViridis.txt"
DIVERGING_NODE_ID = "vtkMRMLColorTableNodeFileDivergingBlueRed.txt"
_AFFINE_TOLERANCE_MM = 0.05
_LEGEND_FONT_SIZE = 6
_SHAPE_CACHE_SIZE = 64  # a drag reads two shapes of every structure at each mouse move
_shapesByText: dict[str, Shape] = {}  # ordered from the least to the most recently used


@dataclass(frozen=True)
class Surface:
    """A model `node` with a `Shape`. The shape stays in the frame that it was fitted in."""

    node: Node

    @classmethod
    def addToScene(
        cls,
        shape: Shape,
        name: str,
        color: Sequence[float],
        source: Node,
        shapeToNode: Array | None = None,
        *,
        visible: bool = True,
    ) -> Surface:
        """Add a node called `name` for `shape`, under the transform of `source`.

        `shapeToNode` (4, 4) defaults to that of a shape in the working frame of `source`. If
        `visible`, it is outlined in 2D and solid in 3D, in an RGB `color` (0 to 1).
        """
        surface = cls(addNode("vtkMRMLModelNode", name, source))
        surface.node.CreateDefaultDisplayNodes()
        with slicer.util.NodeModify(displayNode := surface.node.GetDisplayNode()):
            displayNode.SetVisibility(visible)
            displayNode.SetColor(color)
            displayNode.SetVisibility2D(True)
            displayNode.SetSliceIntersectionThickness(2)
        if shapeToNode is None:
            shapeToNode = np.linalg.inv(getWorkingMatrix(source))
        surface._writeShape(shape, shapeToNode)
        return surface

    @property
    def shape(self) -> Shape:
        """The shape that the node shows."""
        return self.readShape("Shape")

    def readShape(self, key: str) -> Shape:
        """Return the shape that is stored in the attribute `key`."""
        if not (text := readText(self.node, key)):
            raise InputError(f"{self.node.GetName()} is not a fitted surface: fit it first.")
        with translate_errors(self.node.GetName(), "shape"):
            shape = _shapesByText.get(text) or decode_shape(json.loads(text))
        _cacheShape(text, shape)
        return shape

    def storeShape(self, key: str, shape: Shape) -> None:
        """Store `shape` in the attribute `key`, without changing the mesh."""
        writeRecord(self.node, key, encode_shape(shape, packed=True))
        _cacheShape(readText(self.node, key), shape)

    def setShape(self, shape: Shape, shapeToNode: Array | None = None) -> None:
        """Show `shape`, and remove the preview nodes.

        `shapeToNode` (4, 4) defaults to that of the current shape.
        """
        self._writeShape(shape, self.estimateShapeToNode() if shapeToNode is None else shapeToNode)
        self.removePreviewNodes()

    @property
    def previewNodes(self) -> list[Node]:
        """The previews and the marker that were derived from this surface."""
        roles = *PREVIEW_NODE_ROLES, MARKER_ROLE
        return list(filter(None, map(self.node.GetNodeReference, roles)))

    def removePreviewNodes(self) -> None:
        """Remove `previewNodes`, and show this surface in 3D again."""
        for node in self.previewNodes:
            removeNode(node)
            self.node.GetDisplayNode().SetVisibility3D(True)

    def liesAt(self, shapeToNode: Array) -> bool:
        """Return whether the mesh is the shape, mapped by the affine `shapeToNode` (4, 4)."""
        vertices, mesh = self.shape.vertices, self.node.GetMesh()
        if mesh is None or mesh.GetNumberOfPoints() != len(vertices):
            return False
        offsets = applyAffine(shapeToNode, vertices) - slicer.util.arrayFromModelPoints(self.node)
        return bool(np.abs(offsets).max() < _AFFINE_TOLERANCE_MM)

    def showInFrameOf(self, other: Surface, shape: Shape) -> None:
        """Show `shape`, which is in the frame of the shape of `other`."""
        self.node.SetAndObserveTransformNodeID(other.node.GetTransformNodeID())
        self._writeShape(shape, other.estimateShapeToNode())

    def storeDataPrecision(self, dataPrecision: Array) -> None:
        """Store a fit's `dataPrecision` (V,) at each vertex, for its `Posterior`."""
        writeRecord(self.node, "Support", [float(f"{value:.3g}") for value in dataPrecision])

    def storeBoundaryStd(self, boundaryStdMm: Array, spacingRangeMm: float) -> None:
        """Store the `boundaryStdMm` (V,) and `spacingRangeMm` of a `CalibratedUncertainty`."""
        writeRecord(self.node, "Slab", spacingRangeMm)
        writeRecord(self.node, "Spread", boundaryStdMm.round(3).tolist())

    def storeBoundaryPoints(self, points: Array) -> None:
        """Store the boundary `points` (n, 3), in the shape's frame, that corrected the shape."""
        writeRecord(self.node, "Points", points.tolist())

    @property
    def boundaryPoints(self) -> Array:
        """The points (n, 3) that corrected the shape."""
        with translate_errors(self.node.GetName(), "surface"):
            return np.array(json.loads(readText(self.node, "Points") or "[]"), float).reshape(-1, 3)

    @property
    def boundaryStdMm(self) -> Array | None:
        """A segmentation's standard deviation (V,) along each vertex normal."""
        return self._readVertexValues("Spread")

    @property
    def spacingRangeMm(self) -> float:
        """The segmented scan's largest minus its smallest voxel spacing."""
        with translate_errors(self.node.GetName(), "surface"):
            return float(readText(self.node, "Slab") or 0)

    @property
    def hasUncertainty(self) -> bool:
        """Whether `getDistribution` has the data that it needs."""
        return any(readText(self.node, key) for key in ("Spread", "Support"))

    def getCalibratedUncertainty(self, degree: float = DEGREE) -> CalibratedUncertainty | None:
        """Return a segmentation's uncertainty of fractal `degree`, given its boundary points."""
        if (boundaryStdMm := self.boundaryStdMm) is None:
            return None
        uncertainty = CalibratedUncertainty(self.shape, boundaryStdMm, degree, self.spacingRangeMm)
        return uncertainty.condition_on_points(self.boundaryPoints)

    def getDistribution(self, degree: float = DEGREE) -> SurfaceDistribution:
        """Return a segmentation's calibrated uncertainty or a fit's posterior, of that `degree`."""
        if uncertainty := self.getCalibratedUncertainty(degree):
            return uncertainty
        if (dataPrecision := self._readVertexValues("Support")) is None:
            raise InputError(
                f"{self.node.GetName()} has no uncertainty data: choose a result or a fit."
            )
        return Posterior(self.shape, dataPrecision, degree)

    def getWorldPoints(self) -> Array:
        """Return the mesh's vertices (V, 3) in world RAS."""
        return transformPoints(slicer.util.arrayFromModelPoints(self.node), self.node, None)

    def getMeshInFrameOf(self, target: Node | None) -> Mesh:
        """Return the shape's mesh in the local frame of `target` (None: world)."""
        mesh = self.shape.mesh
        return replace(mesh, vertices=self.toNode(mesh.vertices, target))

    def fromNode(self, points: Array, source: Node | None) -> Array:
        """Map `points` (n, 3) from the local frame of `source` (None: world) to the shape's."""
        nodeToShape = np.linalg.inv(self.estimateShapeToNode())
        return applyAffine(nodeToShape, transformPoints(points, source, self.node))

    def toNode(self, points: Array, target: Node | None) -> Array:
        """Map `points` (n, 3) from the shape's frame to the local one of `target` (None: world)."""
        return transformPoints(applyAffine(self.estimateShapeToNode(), points), self.node, target)

    def _readVertexValues(self, key: str) -> Array | None:
        vertexCount, text = len(self.shape.vertices), readText(self.node, key)
        with translate_errors(self.node.GetName(), "surface"):
            return _parseVertexValues(text, vertexCount) if text else None

    def estimateShapeToNode(self) -> Array:
        """Return the affine (4, 4) from the shape's frame to the node's local frame.

        It is fitted to the vertices, so it stays valid when a transform is hardened.
        """
        vertices, mesh = self.shape.vertices, self.node.GetMesh()
        if mesh is not None and mesh.GetNumberOfPoints() == len(vertices):
            points, affine = slicer.util.arrayFromModelPoints(self.node), np.eye(4)
            subset = slice(None, None, len(points) // 200 | 1)
            homogeneous = np.c_[vertices[subset], np.ones(len(points[subset]))]
            affine[:3] = np.linalg.lstsq(homogeneous, points[subset])[0].T
            if self.liesAt(affine):
                return affine
        raise InputError(f"{self.node.GetName()} was reshaped in another module: fit it again.")

    def _writeShape(self, shape: Shape, shapeToNode: Array) -> None:
        mesh = replace(shape.mesh, vertices=applyAffine(shapeToNode, shape.vertices))
        with slicer.util.NodeModify(self.node):
            self.storeShape("Shape", shape)
            setMesh(self.node, createPolyDataWithNormals(mesh))


def createPolyDataWithNormals(mesh: Mesh) -> vtk.vtkPolyData:
    """Convert `mesh` to polydata with vertex normals, and with the same vertex order."""
    normals = vtk.vtkPolyDataNormals()
    normals.SetInputData(to_polydata(mesh))
    normals.SplittingOff()
    normals.ConsistencyOff()
    normals.Update()
    return normals.GetOutput()


def setScalarOverlay(
    node: Node,
    name: str,
    values: Array,
    limits: tuple[float, float],
    colorNodeId: str = VIRIDIS_NODE_ID,
) -> None:
    """Colour the model `node` by `values` (V,), which become its point array `name`.

    The colour node `colorNodeId` spans the values between the two `limits`.
    """
    array = numpy_to_vtk(values, deep=True)
    array.SetName(name)
    node.GetPolyData().GetPointData().AddArray(array)
    with slicer.util.NodeModify(displayNode := node.GetDisplayNode()):
        displayNode.SetAndObserveColorNodeID(colorNodeId)
        displayNode.SetActiveScalar(name, vtk.vtkAssignAttribute.POINT_DATA)
        displayNode.SetScalarRangeFlag(displayNode.UseManualScalarRange)
        displayNode.SetScalarRange(*limits)
        displayNode.SetScalarVisibility(True)


def showColorBar(node: Node, title: str, labelFormat: str = "%.1f") -> Node:
    """Show the colour bar of the model `node`, with `title`, and return its display node.

    `labelFormat` is a printf format for the values.
    """
    legendNode = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(node)
    with slicer.util.NodeModify(legendNode):
        legendNode.SetTitleText(title)
        legendNode.SetLabelFormat(labelFormat)
        legendNode.SetUseColorNamesForLabels(False)
        legendNode.SetSize(0.12, 0.5)
        for textProperty in (legendNode.GetTitleTextProperty(), legendNode.GetLabelTextProperty()):
            textProperty.SetFontSize(_LEGEND_FONT_SIZE)
        legendNode.SetVisibility(True)
    return legendNode


def setMesh(node: Node, polydata: vtk.vtkPolyData) -> None:
    """Set the mesh of the model `node` to `polydata`.

    The existing object is reused, so that inside `NodeModify` the views update only once.
    """
    if node.GetPolyData():
        node.GetPolyData().ShallowCopy(polydata)
    else:
        node.SetAndObservePolyData(polydata)


def readLocalMesh(node: Node) -> Mesh:
    """Copy the mesh of any model `node`, in its local coordinates."""
    requireNode(node, "vtkMRMLModelNode", "model")
    return from_polydata(node.GetPolyData() or vtk.vtkPolyData(), node.GetName())


def extractMesh(node: Node) -> Mesh:
    """Copy the mesh of any model `node`, in its working frame."""
    mesh = readLocalMesh(node)
    return replace(mesh, vertices=applyAffine(getWorkingMatrix(node), mesh.vertices))


@lru_cache(maxsize=_SHAPE_CACHE_SIZE)
def _parseVertexValues(text: str, vertexCount: int) -> Array:
    return to_readonly_array(validate_array(json.loads(text), vertexCount))


def _cacheShape(text: str, shape: Shape) -> None:
    """Cache `shape` by its encoded `text`, so that a read reuses its computed vertices and mesh."""
    _shapesByText.pop(text, None)
    _shapesByText[text] = shape
    if len(_shapesByText) > _SHAPE_CACHE_SIZE:
        del _shapesByText[next(iter(_shapesByText))]
