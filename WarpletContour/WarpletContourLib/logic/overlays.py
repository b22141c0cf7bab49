"""Overlays: model nodes that show lines and surfaces, coloured by a scalar."""

from collections.abc import Sequence

import numpy as np
import slicer
import vtk

from warplets.contour import Contour
from warplets.reports.colors import ColorScale, create_magnitude_scale
from waveletshape.core.arrays import Array
from waveletshape.geometry.mesh import Mesh
from waveletshape.geometry.polydata import to_polydata
from WaveletSuperquadricLib.mrml.nodes import Node, addNode, readText
from WaveletSuperquadricLib.mrml.surfaces import setMesh, setScalarOverlay, showColorBar

# Red is a typical voxel, whatever the values: a hundredth of a millimetre must not look alarming.
DISTANCE_SCALE = create_magnitude_scale(np.array([1.0]))
_RIBBON_HALF_WIDTH_MM = 0.5


def createRibbon(contour: Contour, points: Array, closed: bool) -> Mesh:
    """Extrude an open or `closed` line of complex `points` (n,) along the normal of `contour`.

    A slice view draws its intersection with a model, and a line within the slice would have none.
    Vertices 2 i and 2 i + 1 belong to point i.
    """
    offset = _RIBBON_HALF_WIDTH_MM * np.cross(*contour.axes)
    vertices = (contour.to_world(points)[:, None] + [-offset, offset]).reshape(-1, 3)
    firstIndices = 2 * np.arange(len(points) - (not closed))[:, None, None]
    triangles = (firstIndices + np.array([[0, 2, 1], [1, 2, 3]])) % len(vertices)
    return Mesh(vertices, triangles.reshape(-1, 3))


def mergeMeshes(meshes: Sequence[Mesh]) -> Mesh:
    """Concatenate `meshes`, of which there may be none."""
    offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    triangles = [mesh.triangles + offset for mesh, offset in zip(meshes, offsets, strict=False)]
    vertices = [mesh.vertices for mesh in meshes]
    return Mesh(
        np.vstack([np.empty((0, 3)), *vertices]), np.vstack([np.empty((0, 3), int), *triangles])
    )


def updateOverlay(
    node: Node, owner: Node, mesh: Mesh, values: Array, scale: ColorScale, lineWidth: int
) -> None:
    """Show `mesh`, which is in the local frame of `owner`, in the model `node`.

    `scale` maps `values` (V,) to colours. A new overlay is `lineWidth` pixels wide in slice views.
    """
    colorNode = _ensureColorNode(scale)
    if not node.GetDisplayNode():
        _addDisplayNode(node, lineWidth)
    with slicer.util.NodeModify(node):
        node.SetAndObserveTransformNodeID(owner.GetTransformNodeID())
        setMesh(node, to_polydata(mesh))
        limits = scale.low, scale.high
        setScalarOverlay(node, "value", values.astype(float), limits, colorNode.GetID())


def setColorBar(node: Node, title: str) -> None:
    """Give the overlay `node` a colour bar called `title`; with "", none."""
    legendNode = slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(node)
    if title and not (legendNode and legendNode.GetTitleText() == title):
        showColorBar(node, title, "%.2f")
    elif legendNode and not title:
        slicer.mrmlScene.RemoveNode(legendNode)


def clearOverlay(node: Node | None) -> None:
    """Remove the mesh of the model `node`, if there is one."""
    if node and node.GetMesh().GetNumberOfPoints():
        node.SetAndObservePolyData(vtk.vtkPolyData())
        setColorBar(node, "")


def _addDisplayNode(node: Node, lineWidth: int) -> None:
    node.SetSelectable(False)  # or control points would snap to it in the 3D view
    node.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(displayNode := node.GetDisplayNode()):
        displayNode.SetBackfaceCulling(False)
        displayNode.SetVisibility2D(True)
        displayNode.SetSliceIntersectionThickness(lineWidth)


def _ensureColorNode(scale: ColorScale) -> Node:
    """Return the colour table node for the palette of `scale`; add it if it does not exist."""
    for node in slicer.util.getNodesByClass("vtkMRMLColorTableNode"):
        if readText(node, "Palette") == scale.name:
            return node
    node = addNode("vtkMRMLColorTableNode", f"Warplet {scale.name}", Palette=scale.name)
    with slicer.util.NodeModify(node):
        node.SetTypeToUser()
        node.SetNumberOfColors(len(scale.palette))
        for index, color in enumerate(scale.palette / 255):
            node.SetColor(index, f"{scale.name} {index + 1}", *color, 1)
    return node
