"""Writing the surfaces and the segments of a result's structures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from operator import gt
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import slicer

from waveletshape.geometry.rasterization import MeshRasterizer
from waveletshape.image.volume import Volume
from waveletshape.shape.shape import Shape
from waveletshape.workflows.edited_masks import sample_mask, sweep_mask

from ..mrml import segments
from ..mrml.nodes import moveToSameFolder
from ..mrml.surfaces import Surface
from .correctionHistory import CorrectionHistory
from .manualEdits import computeDigest, refitSurface
from .resultSide import ResultSide

if TYPE_CHECKING:
    from .result import Result


class _Footprint(NamedTuple):
    """The box from `low` to `high` of all that a side covers or covered, and any `corrections`.

    Those voxels are the inside of its `shapes`; an edited side has none.
    """

    low: list[float]
    high: list[float]
    shapes: tuple[Shape, ...]
    corrections: str


def addSurface(side: ResultSide, shape: Shape) -> None:
    """Add the hidden model node of `side`, with `shape`."""
    result, automatic = side.result, side.automaticFinding
    node, displayName = result.segmentationNode, side.structureId.display_name
    name = f"{result.record['scan_name']} {displayName[:1].lower()}{displayName[1:]}"
    color = segments.toUnitColor(side.color)
    surface = Surface.addToScene(shape, name, color, node, result.shapeToScan, visible=False)
    if automatic.spread is not None:
        surface.storeBoundaryStd(automatic.spread, automatic.spacing_range_mm)
    node.SetNodeReferenceID(side.surfaceRole, surface.node.GetID())
    moveToSameFolder(surface.node, node)
    side.updateEntry(has_surface=True)


def invalidateSide(side: ResultSide) -> None:
    """Take the segment and the parts of `side` as read, so that the next update rewrites them."""
    side.updateEntry(
        fingerprint=side.segmentFingerprint,
        has_surface=bool(side.modelNode),
        inputs=None,
        parts=None,
        parts_inputs=None,
    )


def writeSegment(side: ResultSide, mask: Volume) -> None:
    """Set the segment of `side` to `mask`, in the frame of the shapes. Add or remove it."""
    node, segmentId = side.result.segmentationNode, side.segmentId
    fingerprint = segments.computeFingerprint(mask)
    # Rewriting equal voxels would clear Segment Editor's own redo history.
    isChanged = fingerprint != side.segmentFingerprint
    if isChanged and not mask.voxels.any():
        node.RemoveSegment(segmentId)  # Slicer cannot export an empty one
    elif isChanged:
        previousId = side.entry.get("segment", "")
        if not segmentId:
            segmentId = segments.addSegment(node, side.structure, side.side, side.color, previousId)
        localMask = replace(mask, affine=side.result.shapeToScan @ mask.affine)
        segments.setSegmentVoxels(node, segmentId, localMask)
    side.updateEntry(fingerprint=fingerprint, **({"segment": segmentId} if segmentId else {}))


def extractMask(labels: Volume, value: int, shape: Shape) -> Volume:
    """Return the voxels of `labels` with that `value`, which lie inside `shape`, cropped."""
    crop = labels.crop_to_box(labels.find_bounding_box(shape.vertices, 0))
    return replace(crop, voxels=crop.voxels == value)


def updateSegments(result: Result) -> None:
    """Rewrite every segment of `result` whose corrections, or a neighbour's, have changed.

    Overlaps are divided as in `Segmentation.labels`, where edited voxels prevail.
    """
    editKeys = CorrectionHistory(result).currentEditKeys
    footprints = {side: _getFootprint(side, editKeys) for side in result.correctableSides}
    with slicer.util.NodeModify(result.segmentationNode):
        for side in sorted(footprints, key=lambda side: side.index not in editKeys):
            corrections = footprints[side].corrections
            neighbors = {
                other: footprint
                for other, footprint in footprints.items()
                if other is side or _mayShareVoxels(footprints[side], footprint, result)
            }
            inputs = [footprint.corrections for footprint in neighbors.values()]
            inputs = list(filter(None, [corrections] if side.index in editKeys else inputs))
            if inputs != side.entry.get("inputs", []) and not side.hasPendingEdit:
                writeSegment(side, _computeMask(side, neighbors))
                side.updateEntry(inputs=inputs)
        CorrectionHistory(result).storeDigest(computeSegmentDigest(result))


def computeSegmentDigest(result: Result) -> str:
    """Return a text that identifies the voxels of all segments of `result`."""
    return computeDigest([side.segmentFingerprint for side in result.correctableSides])


def _getFootprint(side: ResultSide, editKeys: dict[int, str]) -> _Footprint:
    points = side.getSurface().boundaryPoints.tolist() if side.modelNode else []
    # The automatic shape counts too, so that a neighbour that retracts returns its voxels.
    shapes = tuple(filter(None, [side.automaticFinding.shape, side.shape if points else None]))
    pointSets, editKey = [shape.bounds for shape in shapes], editKeys.get(side.index)
    if editKey and (edit := side.manualEdit):
        pointSets.append(edit.mask.to_world(np.argwhere(edit.mask.voxels)))
    coordinates = np.ascontiguousarray(np.concatenate(pointSets).T)
    low, high = coordinates.min(axis=1).tolist(), coordinates.max(axis=1).tolist()
    corrections = computeDigest([side.index, points, editKey]) if points or editKey else ""
    return _Footprint(low, high, () if editKey else shapes, corrections)


def _mayShareVoxels(first: _Footprint, second: _Footprint, result: Result) -> bool:
    if any(map(gt, first.low + second.low, second.high + first.high)):
        return False
    if not (first.shapes and second.shapes and (first.corrections or second.corrections)):
        return True
    rasterizer = _getRasterizer(result)
    return any(
        len(rasterizer.find_shared_voxels(shape.mesh, other.mesh))
        for shape in first.shapes
        for other in second.shapes
    )


@lru_cache(maxsize=2)
def _createRasterizer(size: tuple[int, ...], affine: bytes) -> MeshRasterizer:
    return MeshRasterizer(Volume(np.broadcast_to(False, size), np.frombuffer(affine).reshape(4, 4)))


def _getRasterizer(result: Result) -> MeshRasterizer:
    grid = result.grid
    return _createRasterizer(grid.voxels.shape, grid.affine.tobytes())


def _computeMask(side: ResultSide, neighbors: Mapping[ResultSide, _Footprint]) -> Volume:
    if (edit := side.manualEdit) and (automaticShape := side.automaticFinding.shape):
        if edit.isEmpty or not len(points := side.getSurface().boundaryPoints):
            return edit.mask
        return sweep_mask(edit.mask, refitSurface(automaticShape, edit).shape, side.shape, points)
    present = [other for other in neighbors if other.modelNode and other.volumeMm3]
    meshes = {
        other.labelValue: neighbors[other].shapes[-1].mesh
        for other in (side, *present)
        if not other.manualEdit
    }
    rasterizer, grid = _getRasterizer(side.result), side.result.grid
    box, inside = rasterizer.assign_voxels(side.labelValue, meshes)
    canonical = replace(rasterizer.grid.crop_to_box(box), voxels=inside)
    grid = grid.crop_to_box(grid.find_bounding_box(side.shape.vertices, 0))
    voxels = sample_mask(canonical, grid)
    for other in present:
        if other.manualEdit:
            voxels &= ~sample_mask(other.mask, grid)
    return replace(grid, voxels=voxels)
