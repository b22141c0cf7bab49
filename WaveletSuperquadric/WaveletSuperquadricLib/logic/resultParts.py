"""The segmentation of a result's subregions: written from its segments, and read after an edit."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import slicer

from waveletshape.core.errors import InputError
from waveletshape.image.volume import Volume
from waveletshape.measurement.subregions import Subregions
from waveletshape.workflows.edited_masks import sample_mask

from ..mrml import segments
from ..mrml.nodes import Node, addNode, moveToSameFolder
from .resultSide import ResultSide

if TYPE_CHECKING:
    from .result import Result

PARTS_ROLE = "waveletShapeParts"
_MAX_DARKENING = 0.55  # of the structure's colour, for its last subregion
_MARGIN_MM = 10  # around edited parts, in which later corrections still find their subregion


def ensurePartsNode(result: Result) -> Node:
    """Return the up-to-date segmentation of the subregions of `result`; add it if necessary."""
    node = result.segmentationNode
    if not any(side.subregions for side in result.segmentedSides):
        raise InputError(
            f"{node.GetName()} has no parts: use a model trained on several label values."
        )
    if not result.partsNode:
        partsNode = addNode("vtkMRMLSegmentationNode", f"{node.GetName()} parts", node)
        partsNode.CreateDefaultDisplayNodes()
        partsNode.GetDisplayNode().SetVisibility3D(False)
        partsNode.SetDisplayVisibility(result.visible)
        segments.setReferenceGrid(partsNode, segments.getReferenceGrid(node))
        node.SetNodeReferenceID(PARTS_ROLE, partsNode.GetID())
        moveToSameFolder(partsNode, node)
        for side in result.sides:
            side.updateEntry(parts=None, parts_inputs=None)
    updateParts(result)
    return result.partsNode


def listPartIds(side: ResultSide) -> list[str]:
    """Return the segment ID of each subregion of `side`."""
    subregions = side.automaticFinding.subregions
    return [f"part-{side.index}-{i}" for i in range(len(subregions.names))] if subregions else []


def updateParts(result: Result) -> None:
    """Divide every changed segment of `result` into its subregions, if those are shown."""
    if not (node := result.partsNode):
        return
    with slicer.util.NodeModify(node):
        for side in result.correctableSides:
            inputs = [side.segmentFingerprint, *side.entry.get("inputs", [])]
            if (subregions := side.subregions) and inputs != side.entry.get("parts_inputs"):
                _writeParts(side, subregions)
                side.updateEntry(parts=_listFingerprints(side), parts_inputs=inputs)


def hasEditedParts(side: ResultSide) -> bool:
    """Return whether another module changed the subregions' segments of `side`."""
    fingerprints = side.entry.get("parts")
    return bool(side.result.partsNode and fingerprints and fingerprints != _listFingerprints(side))


def readEditedParts(side: ResultSide) -> tuple[Volume, Subregions | None]:
    """Return the union of the subregions' segments of `side`, and the partition that they make."""
    result, subregions = side.result, side.subregions
    masks = [segments.readSegment(result.partsNode, key).mask for key in listPartIds(side)]
    masks = [replace(m, affine=np.linalg.inv(result.shapeToScan) @ m.affine) for m in masks]
    points = np.concatenate([mask.to_world(np.argwhere(mask.voxels)) for mask in masks])
    if not subregions or not len(points):
        return masks[0], subregions
    grid = result.grid.crop_to_box(result.grid.find_bounding_box(points, _MARGIN_MM))
    indices = subregions.labels.sample_nearest(grid.compute_voxel_centres())
    union = np.zeros(indices.shape, bool)
    for index, mask in enumerate(masks):
        isInPart = sample_mask(mask, grid)
        indices[isInPart], union[isInPart] = index, True
    return replace(grid, voxels=union), replace(subregions, labels=replace(grid, voxels=indices))


def _listFingerprints(side: ResultSide) -> list[str]:
    node = side.result.partsNode
    return [segments.readSegment(node, key).fingerprint for key in listPartIds(side)]


def _writeParts(side: ResultSide, subregions: Subregions) -> None:
    node: Node = side.result.partsNode
    mask = side.mask
    indices = subregions.labels.sample_nearest(mask.compute_voxel_centres())
    for index, (name, segmentId) in enumerate(
        zip(subregions.names, listPartIds(side), strict=True)
    ):
        part = Volume(mask.voxels & (indices == index), side.result.shapeToScan @ mask.affine)
        if segments.computeFingerprint(part) == segments.readSegment(node, segmentId).fingerprint:
            continue
        if not part.voxels.any():
            node.RemoveSegment(segmentId)
            continue
        if not node.GetSegmentation().GetSegment(segmentId):
            brightness = 1 - _MAX_DARKENING * index / (len(subregions.names) - 1)
            red, green, blue = (round(brightness * channel) for channel in side.color)
            partName = f"{side.structure} ({name})"
            segments.addSegment(node, partName, side.side, (red, green, blue), segmentId)
        segments.setSegmentVoxels(node, segmentId, part)
