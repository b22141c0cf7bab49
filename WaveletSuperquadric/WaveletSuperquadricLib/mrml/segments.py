"""Conversion between segments and `Volume` values."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from waveletshape.core.errors import InputError
from waveletshape.geometry.mesh import Mesh
from waveletshape.image.label_maps import find_foreground_box
from waveletshape.image.volume import Volume
from waveletshape.io.terminology import SIDE_CODES, format_terminology_entry
from waveletshape.structures import SIDES, Color, LabelTable, Side, StructureId
from waveletshape.workflows.surfaces import rasterize_in_bounding_box

from .nodes import Node, addNode, requireNode
from .transforms import getTransformBetween, getWorkingMatrix

SEGMENTATION_EVENTS = (
    vtk.vtkCommand.ModifiedEvent,
    slicer.vtkSegmentation.SourceRepresentationModified,
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentRemoved,
    slicer.vtkSegmentation.SegmentModified,
)
_LABELMAP_REPRESENTATION = "Binary labelmap"
_CACHE_SIZE = 128


class SegmentVoxels(NamedTuple):
    """A segment's cropped, read-only `mask` in local coordinates, and its `fingerprint`."""

    mask: Volume
    fingerprint: str


_voxelsByVersion: dict[tuple[int, int], SegmentVoxels] = {}


class SegmentMeasurement(NamedTuple):
    """A segment's volume, and a `fingerprint` that changes with any edit of its voxels."""

    volumeMm3: float
    fingerprint: str


def addSegmentationNode(volumeNode: Node, name: str, **attributes: str) -> Node:
    """Add an empty segmentation with the grid and the parent transform of `volumeNode`.

    `name` and `attributes` are as for `addNode`.
    """
    node = addNode("vtkMRMLSegmentationNode", name, volumeNode, **attributes)
    node.CreateDefaultDisplayNodes()
    node.SetReferenceImageGeometryParameterFromVolumeNode(volumeNode)
    return node


def addSegment(
    node: Node, structure: str, side: Side, color: Color | None = None, segmentId: str = ""
) -> str:
    """Add to `node` an empty segment for the `side` of `structure`, and return its ID.

    `color` (0 to 255) defaults to that of a model with this structure alone, and `segmentId` to
    a new one.
    """
    segmentation, structureId = node.GetSegmentation(), StructureId(structure, side)
    color = color or LabelTable.from_structures([structureId])[structureId].color
    segmentId = segmentation.AddEmptySegment(
        segmentId, structureId.display_name, toUnitColor(color)
    )
    entry = format_terminology_entry(structureId)
    segmentation.GetSegment(segmentId).SetTag("TerminologyEntry", entry)
    return segmentId


def toUnitColor(color: Color) -> list[float]:
    """Convert an RGB `color` from the range 0 to 255 to MRML's range, 0 to 1."""
    return [channel / 255 for channel in color]


def findSegment(node: Node, segment: str | None) -> str:
    """Return the ID of the `segment` of `node` with that ID or name; None means the only one."""
    requireNode(node, "vtkMRMLSegmentationNode", "segmentation")
    names = getSegmentNames(node)
    if segment in names:
        return segment
    matchingIds = [segmentId for segmentId, name in names.items() if segment in (None, name)]
    if len(matchingIds) == 1:
        return matchingIds[0]
    remedy = f"choose one of {', '.join(names.values())}" if names else "add one"
    raise InputError(f"{node.GetName()} has no single segment '{segment or ''}': {remedy}.")


def getSegmentNames(node: Node) -> dict[str, str]:
    """Return the name of each segment of `node`, by ID."""
    segmentation = node.GetSegmentation()
    return {key: segmentation.GetSegment(key).GetName() for key in segmentation.GetSegmentIDs()}


def getStatedSide(node: Node, segmentId: str) -> Side | None:
    """Return the side in the name or terminology of the segment `segmentId` of `node`, if any."""
    segment, entry = node.GetSegmentation().GetSegment(segmentId), vtk.reference("")
    segment.GetTag("TerminologyEntry", entry)
    words = segment.GetName().casefold().replace("_", " ").replace("-", " ").split()
    sides = [side for side in SIDES[:2] if SIDE_CODES[side] in str(entry) or side in words]
    return sides[0] if len(sides) == 1 else None


def extractSegmentMask(
    node: Node, segmentId: str, frameNode: Node, *, allowEmpty: bool = False
) -> Volume:
    """Copy the segment `segmentId` of `node` as a mask in the working frame of `frameNode`.

    An empty segment raises `InputError`, unless `allowEmpty` is set.
    """
    name = f"The segment '{getSegmentNames(node)[segmentId]}'"
    labelmap = _readLabelmap(node, segmentId)
    mask = _toMask(labelmap)
    if not mask.voxels.any():
        if allowEmpty:
            return mask
        raise InputError(f"{name} is empty: draw it first.")
    if node.GetTransformNodeID() != frameNode.GetTransformNodeID():
        resampler = slicer.vtkOrientedImageDataResample
        resampler.TransformOrientedImage(labelmap, getTransformBetween(node, frameNode))
        mask = _toMask(labelmap)
    return Volume(mask.voxels, getWorkingMatrix(frameNode) @ mask.affine, name)


def fillSegment(node: Node, segmentId: str, mesh: Mesh) -> None:
    """Set the segment `segmentId` of `node` to the voxels inside `mesh`, in local coordinates."""
    setSegmentVoxels(node, segmentId, rasterize_in_bounding_box(mesh, getReferenceGrid(node)))


def setSegmentVoxels(node: Node, segmentId: str, mask: Volume) -> None:
    """Set the segment `segmentId` of `node` to `mask`, which is in local coordinates."""
    labelmap, matrix = _readReferenceGeometry(node), vtk.vtkMatrix4x4()
    labelmap.GetImageToWorldMatrix(matrix)
    toIndex = np.linalg.inv(slicer.util.arrayFromVTKMatrix(matrix)) @ mask.affine
    lower = toIndex[:3, 3].round().astype(int)
    # On the reference grid a mask keeps that geometry, so that Slicer need not resample it.
    if not np.allclose(toIndex[:3], np.c_[np.eye(3), lower], atol=1e-4):
        labelmap.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(mask.affine))
        lower[:] = 0
    labelmap.SetExtent(np.c_[lower, lower + mask.voxels.shape - 1].ravel().tolist())
    voxels = mask.voxels.astype(np.uint8).ravel("F")
    labelmap.GetPointData().SetScalars(numpy_to_vtk(voxels, deep=True))
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    # In a shared layer, the new voxels would erase those of any segment that they overlap.
    node.GetSegmentation().SeparateSegmentLabelmap(segmentId)
    logic.SetBinaryLabelmapToSegment(labelmap, node, segmentId, logic.MODE_REPLACE)


def readSegment(node: Node, segmentId: str | None) -> SegmentVoxels:
    """Return the voxels of the segment `segmentId` of `node`. A missing segment is empty."""
    if not segmentId or not (segment := node.GetSegmentation().GetSegment(segmentId)):
        return _cropMask(Volume(np.zeros((1, 1, 1), bool), np.eye(4)))
    if not (layer := segment.GetRepresentation(_LABELMAP_REPRESENTATION)):
        return _cropMask(_toMask(_readLabelmap(node, segmentId)))
    version = layer.GetMTime(), segment.GetLabelValue()  # no two objects share a VTK time
    if version not in _voxelsByVersion:
        if len(_voxelsByVersion) >= _CACHE_SIZE:
            _voxelsByVersion.clear()
        _voxelsByVersion[version] = _cropMask(_toMask(layer, segment.GetLabelValue()))
    return _voxelsByVersion[version]


def computeFingerprint(mask: Volume) -> str:
    """Return a text that changes with any edit of `mask`.

    Saving crops a labelmap and hardening moves it, so it uses only index offsets.
    """
    indices = np.argwhere(mask.voxels)
    offsets = indices - indices[:1]
    return f"{len(indices)} {offsets.sum(axis=0).tolist()} {(offsets**2).sum()}"


def measureSegment(node: Node, segmentId: str | None) -> SegmentMeasurement:
    """Measure the segment `segmentId` of `node`, in its local coordinates."""
    mask, fingerprint = readSegment(node, segmentId)
    volumeMm3 = np.count_nonzero(mask.voxels) * abs(np.linalg.det(mask.affine))
    return SegmentMeasurement(float(volumeMm3), fingerprint)


def getReferenceVolume(node: Node) -> Node | None:
    """Return the scan that the segmentation `node` was made on, if it is still in the scene."""
    return node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())


def setReferenceGrid(node: Node, grid: Volume) -> None:
    """Make `grid`, in local coordinates, the reference geometry of the segmentation `node`."""
    converter, geometry = slicer.vtkSegmentationConverter, slicer.vtkOrientedImageData()
    geometry.SetDimensions(*grid.voxels.shape)
    geometry.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(grid.affine))
    name = converter.GetReferenceImageGeometryParameterName()
    node.GetSegmentation().SetConversionParameter(name, converter.SerializeImageGeometry(geometry))


def getReferenceGrid(node: Node) -> Volume:
    """Return the grid of the scan of the segmentation `node`, in local coordinates."""
    return _toGrid(_readReferenceGeometry(node))


def _readReferenceGeometry(node: Node) -> slicer.vtkOrientedImageData:
    converter, geometry = slicer.vtkSegmentationConverter, slicer.vtkOrientedImageData()
    name = converter.GetReferenceImageGeometryParameterName()
    if text := node.GetSegmentation().GetConversionParameter(name):
        converter.DeserializeImageGeometry(text, geometry, False)
    return geometry


def _readLabelmap(node: Node, segmentId: str) -> slicer.vtkOrientedImageData:
    if not node.GetSegmentation().ContainsRepresentation(_LABELMAP_REPRESENTATION):
        node.CreateBinaryLabelmapRepresentation()
    labelmap = slicer.vtkOrientedImageData()
    node.GetBinaryLabelmapRepresentation(segmentId, labelmap)
    return labelmap


def _cropMask(mask: Volume) -> SegmentVoxels:
    if mask.voxels.any():
        mask = mask.crop_to_box(find_foreground_box(mask.voxels))
    else:
        mask = replace(mask, voxels=np.zeros((1, 1, 1), bool))
    mask.voxels.flags.writeable = False
    return SegmentVoxels(mask, computeFingerprint(mask))


def _toGrid(labelmap: slicer.vtkOrientedImageData) -> Volume:
    """Return the geometry of `labelmap` as an empty `Volume` that allocates no voxels."""
    matrix, extentOffset = vtk.vtkMatrix4x4(), np.eye(4)
    labelmap.GetImageToWorldMatrix(matrix)
    extentOffset[:3, 3] = labelmap.GetExtent()[::2]
    voxels = np.broadcast_to(False, np.maximum(labelmap.GetDimensions(), 0))
    return Volume(voxels, slicer.util.arrayFromVTKMatrix(matrix) @ extentOffset)


def _toMask(labelmap: slicer.vtkOrientedImageData, labelValue: int | None = None) -> Volume:
    grid, scalars = _toGrid(labelmap), labelmap.GetPointData().GetScalars()
    if scalars is None or not grid.voxels.size:
        return grid
    values = vtk_to_numpy(scalars).reshape(grid.voxels.shape, order="F")
    return replace(grid, voxels=values > 0 if labelValue is None else values == labelValue)
