"""Previews that are derived from a surface: edits, samples, uncertainty, and solver iterates."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer

from waveletshape.core.arrays import Array
from waveletshape.geometry.mesh import Mesh
from waveletshape.shape.shape import Shape
from waveletshape.workflows.surfaces import (
    DEGREE,
    ShapeEdit,
    estimate_fractal_degree,
    summarize_uncertainty,
)

from ..mrml.nodes import Node, getAttributeName, moveToSameFolder, requireNode, writeText
from ..mrml.surfaces import (
    DIVERGING_NODE_ID,
    PREVIEW_NODE_ROLES,
    Surface,
    createPolyDataWithNormals,
    setMesh,
    setScalarOverlay,
    showColorBar,
)
from ..mrml.tasks import ProgressGenerator, cancellableTask, runInThread

_PREVIEW_COLOR = (0.95, 0.6, 0.95)
_FRAME_SECONDS = 0.04
_DEVIATION_TITLE = "Uncertainty (SD, mm)"
_MAX_CALIBRATED_DEVIATION_MM = 2


@dataclass(frozen=True)
class Uncertainty:
    """Each vertex's `deviation` (V,) in mm, the 90% interval of the volume, and their nodes."""

    deviation: Array
    volumeMm3: tuple[float, float]
    mapNode: Node
    bandNode: Node


class SurfacePreviewLogic:
    """A surface has one reused node for each kind of preview. The surface itself is unchanged."""

    def explore(self, modelNode: Node, **changes: Any) -> Node:
        """Show the shape of `modelNode` with the `changes` of `waveletshape.explore`."""
        shape = ShapeEdit(**changes).apply_to(_requireSurface(modelNode).shape)
        return _showPreview(modelNode, "variation", shape)

    def degree(self, modelNode: Node) -> float:
        """Estimate the fractal degree of the shape of `modelNode`."""
        return estimate_fractal_degree(_requireSurface(modelNode).shape)

    def sample(self, modelNode: Node, seed: int = 0, degree: float = DEGREE) -> Node:
        """Show the sample `seed` of the posterior of `modelNode`, under a prior of `degree`."""
        shape = _requireSurface(modelNode).getDistribution(degree).sample(seed)
        return _showPreview(modelNode, "sample", shape)

    @cancellableTask
    def uncertainty(
        self, modelNode: Node, degree: float = DEGREE
    ) -> ProgressGenerator[Uncertainty]:
        """Show the posterior of `modelNode`, under a prior of `degree`.

        Its standard deviation is a colour map in 3D, and its 90% band is outlined on the slices.
        """
        distribution = _requireSurface(modelNode).getDistribution(degree)
        deviation, band, volumeInterval = yield from runInThread(
            lambda progress: summarize_uncertainty(distribution, progress=progress)
        )
        mapNode, bandNode = _showDeviation(modelNode, deviation, band, float(deviation.max()))
        showColorBar(mapNode, _DEVIATION_TITLE, "%.2f")
        return Uncertainty(deviation, volumeInterval, mapNode, bandNode)

    def endStudy(self, modelNode: Node) -> None:
        """Remove the preview nodes of `modelNode`, and show it in 3D again."""
        Surface(modelNode).removePreviewNodes()


def showCalibratedUncertainty(modelNodes: Sequence[Node]) -> None:
    """Show the deviation and the 90% band of a result's `modelNodes`, on one fixed scale."""
    for index, modelNode in enumerate(modelNodes):
        distribution = _requireSurface(modelNode).getDistribution()
        deviation = distribution.compute_deviation()
        band = distribution.band(deviation)
        mapNode, _ = _showDeviation(modelNode, deviation, band, _MAX_CALIBRATED_DEVIATION_MM)
        showColorBar(mapNode, _DEVIATION_TITLE).SetVisibility(index == 0)


def showSurfaceMaps(valuesByNode: Mapping[Node, Array], title: str, limit: float) -> list[Node]:
    """Show coloured copies of surfaces in place of them in 3D, and return the copies.

    `valuesByNode` has a value (V,) for each vertex of each model node. The colours run from blue at
    -`limit` to red at `limit`, with one colour bar called `title`. `endStudy` removes a copy, and
    so does correcting or hiding its result.
    """
    mapNodes = []
    for modelNode, values in valuesByNode.items():
        mapNodes.append(node := _showPreview(modelNode, "map", _requireSurface(modelNode).shape))
        node.GetDisplayNode().SetVisibility2D(False)
        setScalarOverlay(node, "value", values, (-limit, limit), DIVERGING_NODE_ID)
        writeText(node, "Title", title)
        showColorBar(node, title).SetVisibility(len(mapNodes) == 1)
    return mapNodes


@contextmanager
def previewIterates(source: Node, *, enabled: bool) -> Iterator[Callable[[Shape], None] | None]:
    """Provide, if `enabled`, an `onShape` callback for shapes in the working frame of `source`.

    It shows each for long enough to be seen, in a node that is removed on exit.
    """
    surface: Surface | None = None

    def showShape(shape: Shape) -> None:
        nonlocal surface
        if surface:
            surface.setShape(shape)
        else:
            surface = Surface.addToScene(shape, "Evolving", _PREVIEW_COLOR, source)
        time.sleep(_FRAME_SECONDS)

    try:
        yield showShape if enabled else None
    finally:
        if surface:
            slicer.mrmlScene.RemoveNode(surface.node)


def _showDeviation(
    modelNode: Node, deviation: Array, band: tuple[Mesh, Mesh], limitMm: float
) -> tuple[Node, Node]:
    """Show `deviation` (V,) up to `limitMm` in 3D, and `band` on the slices; return their nodes."""
    surface, (inner, outer) = _requireSurface(modelNode), band
    mapNode = _showPreview(modelNode, "uncertainty", surface.shape)
    mapNode.GetDisplayNode().SetVisibility2D(False)
    setScalarOverlay(mapNode, "deviation_mm", deviation, (0, limitMm))
    bandNode = _showPreview(modelNode, "band", surface.shape, visibleRole="uncertainty")
    bandNode.RemoveAttribute(getAttributeName("Shape"))
    vertices = surface.toNode(np.r_[inner.vertices, outer.vertices], bandNode)
    triangles = np.r_[inner.triangles, outer.triangles + len(inner.vertices)]
    setMesh(bandNode, createPolyDataWithNormals(Mesh(vertices, triangles)))
    bandNode.GetDisplayNode().SetVisibility3D(False)
    bandNode.GetDisplayNode().SetSliceIntersectionThickness(1)
    return mapNode, bandNode


def _requireSurface(modelNode: Node) -> Surface:
    requireNode(modelNode, "vtkMRMLModelNode", "surface")
    return Surface(modelNode)


def _showPreview(modelNode: Node, role: str, shape: Shape, visibleRole: str = "") -> Node:
    """Show `shape` in the preview node `role`; hide the surface in 3D, and the other previews.

    The preview `visibleRole` stays visible.
    """
    if (node := modelNode.GetNodeReference(role)) is None:
        name = f"{modelNode.GetName()} {role}"
        node = Surface.addToScene(shape, name, _PREVIEW_COLOR, modelNode).node
        modelNode.SetNodeReferenceID(role, node.GetID())
        moveToSameFolder(node, modelNode)
    Surface(node).showInFrameOf(Surface(modelNode), shape)
    for previewRole in PREVIEW_NODE_ROLES:
        if previewNode := modelNode.GetNodeReference(previewRole):
            previewNode.SetDisplayVisibility(previewRole in (role, visibleRole))
    modelNode.GetDisplayNode().SetVisibility3D(False)
    return node
