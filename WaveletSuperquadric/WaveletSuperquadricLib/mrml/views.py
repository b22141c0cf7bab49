"""Positioning the slice and 3D views through their nodes. Without views, this has no effect."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import slicer

from waveletshape.core.arrays import Array, normalize_vectors

from .nodes import Node

_MIN_VIEW_SIZE_MM = 50  # a small structure needs its surroundings


@contextmanager
def pauseRendering() -> Iterator[None]:
    """Render at most once, after this block. A view otherwise renders amid any slow change."""
    slicer.app.applicationLogic().PauseRender()
    try:
        yield
    finally:
        slicer.app.applicationLogic().ResumeRender()


def showVolume(volumeNode: Node, *, fit: bool = False) -> None:
    """Make `volumeNode` the background of all slice views; with `fit`, zoom them to it."""
    for compositeNode in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        compositeNode.SetBackgroundVolumeID(volumeNode.GetID())
    if fit:
        slicer.app.applicationLogic().FitSliceToAll()


def getVolumesBySliceNode() -> dict[Node, Node | None]:
    """Return the volume that each slice view shows: its background, or else its foreground."""
    scene, volumes = slicer.mrmlScene, {}
    for compositeNode in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        if sliceNode := scene.GetSingletonNode(compositeNode.GetLayoutName(), "vtkMRMLSliceNode"):
            nodeId = compositeNode.GetBackgroundVolumeID() or compositeNode.GetForegroundVolumeID()
            volumes[sliceNode] = scene.GetNodeByID(nodeId) if nodeId else None
    return volumes


def listDisplayedVolumes() -> list[Node]:
    """Return the volumes in the slice views of the layout, or in all if it has none."""
    volumes = getVolumesBySliceNode()
    sliceNodes = [node for node in volumes if node.IsMappedInLayout()] or volumes
    return [volumeNode for node in sliceNodes if (volumeNode := volumes[node])]


def restrictToViews(node: Node, viewIds: Sequence[str]) -> None:
    """Display `node` only in the views `viewIds`; with none, in all."""
    displayNode = node.GetDisplayNode()
    if displayNode and list(displayNode.GetViewNodeIDs()) != list(viewIds):
        with slicer.util.NodeModify(displayNode):
            displayNode.RemoveAllViewNodeIDs()
            for viewId in viewIds:
                displayNode.AddViewNodeID(viewId)


def rotateSlices(rotation: Array) -> None:
    """Give each slice view its default orientation, turned by `rotation` (3, 3) in world RAS."""
    for sliceNode in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        if preset := sliceNode.GetDefaultOrientation():
            axes = slicer.util.arrayFromVTKMatrix(sliceNode.GetSliceOrientationPreset(preset))
            matrix = slicer.util.arrayFromVTKMatrix(sliceNode.GetSliceToRAS())
            matrix[:3, :3] = rotation @ axes
            slicer.util.updateVTKMatrixFromArray(sliceNode.GetSliceToRAS(), matrix)
            sliceNode.UpdateMatrices()


def alignSlicesWithVolumes() -> None:
    """Turn each slice view to the nearest voxel plane of its volume."""
    for sliceNode, volumeNode in getVolumesBySliceNode().items():
        if volumeNode:
            sliceNode.RotateToVolumePlane(volumeNode, False)


def centreViewsOn(point: Array) -> None:
    """Centre all slice views and the crosshair on a world `point` (3,)."""
    for sliceNode in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        sliceNode.JumpSliceByCentering(*point)
    for crosshairNode in slicer.util.getNodesByClass("vtkMRMLCrosshairNode"):
        crosshairNode.SetCrosshairRAS(*point)


def fitViewsTo(pointSets: Sequence[Array], focus: Array | None = None) -> None:
    """Zoom all views to the world `pointSets` (n, 3).

    The slices pass through `focus` (3,), by default the centre of the first set.
    """
    points = np.concatenate(pointSets)
    centre, size = _computeBoundingCube(points)
    for sliceNode in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        with slicer.util.NodeModify(sliceNode):
            sliceNode.JumpSliceByCentering(*centre)
            sliceNode.JumpSliceByOffsetting(
                *(pointSets[0].mean(axis=0) if focus is None else focus)
            )
            width, height, depth = sliceNode.GetFieldOfView()
            zoom = 1.35 * max(size, _MIN_VIEW_SIZE_MM) / min(width, height)
            sliceNode.SetXYZOrigin(0, 0, 0)
            sliceNode.SetFieldOfView(width * zoom, height * zoom, depth)
    fitCamerasTo(points)


def fitCamerasTo(points: Array) -> None:
    """Zoom the 3D views to world `points` (n, 3)."""
    centre, size = _computeBoundingCube(points)
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        direction = normalize_vectors(np.subtract(camera.GetPosition(), camera.GetFocalPoint()))
        camera.SetFocalPoint(centre.tolist())
        camera.SetPosition((centre + 3 * size * direction).tolist())
        camera.SetParallelScale(0.7 * size)
        camera.ResetClippingRange()


def _computeBoundingCube(points: Array) -> tuple[Array, float]:
    return (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0).max()
