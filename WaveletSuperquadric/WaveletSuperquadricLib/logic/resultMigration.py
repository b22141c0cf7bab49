"""Converting a result of record version 1 or 2, which kept part of its state on its model nodes."""

import json

import numpy as np

from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError
from waveletshape.io.validation import translate_errors
from waveletshape.segmentation.result import Finding

from ..mrml import segments
from ..mrml.nodes import getAttributeName, readText, writeText
from ..mrml.surfaces import Surface
from ..mrml.transforms import applyAffine, transformPoints
from .result import Result, ResultSide
from .resultParts import PARTS_ROLE
from .resultRecord import VERSION, decodeSubregions


def migrateResult(result: Result) -> None:
    """Bring `result` to the current version, if it is older."""
    if result.record["version"] == VERSION:
        return
    node, scan = result.segmentationNode, result.volumeNode
    grid, shapeToScan = segments.getReferenceGrid(node), _estimateShapeToSegmentation(result)
    findings = {side: _readAutomaticFinding(side) for side in result.segmentedSides}
    hasPoints = any(len(side.getSurface().boundaryPoints) for side in findings)
    for side, finding in findings.items():
        side.storeAutomaticFinding(finding)
        for key in ("Uncorrected", "Parts", "SegmentPoints"):
            side.modelNode.RemoveAttribute(getAttributeName(key))
        # An edited side's surface was hidden, though its segment was shown.
        isShown = side.modelNode.GetDisplayVisibility()
        writeText(side.modelNode, "Shown", "yes" if isShown else "no")
        side.updateEntry(has_surface=True, inputs=None if hasPoints else [])
    writeText(node, "Shown", "yes" if result.visible else "no")
    node.RemoveNodeReferenceIDs(PARTS_ROLE)  # those parts may be stale, or edited: they stay apart
    result.updateRecord(
        version=VERSION,
        scan_name=scan.GetName() if scan else node.GetName(),
        size=grid.voxels.shape,
        grid=(np.linalg.inv(shapeToScan) @ grid.affine).tolist(),
        to_scan=shapeToScan.tolist(),
    )


def _readAutomaticFinding(side: ResultSide) -> Finding:
    surface = side.getSurface()
    with translate_errors(surface.node.GetName(), "surface"):
        subregions = decodeSubregions(json.loads(readText(surface.node, "Parts") or "null"))
    return Finding(
        side.structureId,
        side.verdict,
        side.reason,
        surface.readShape("Uncorrected"),
        surface.boundaryStdMm,
        subregions,
        spacing_range_mm=surface.spacingRangeMm,
    )


def _estimateShapeToSegmentation(result: Result) -> Array:
    """Return the affine (4, 4) from the shapes to the segmentation's local coordinates.

    Their nodes may have drifted apart: by a transform on only one, or by hardening only one.
    """
    node = result.segmentationNode
    for side in result.segmentedSides:
        mask, surface = segments.readSegment(node, side.segmentId).mask, Surface(side.modelNode)
        try:
            local = surface.estimateShapeToNode()
        except InputError:
            continue
        if not mask.voxels.any():
            return local
        corners = np.c_[np.eye(4, 3), np.ones(4)]
        mapped = transformPoints(applyAffine(local, corners[:, :3]), surface.node, node)
        throughWorld = np.linalg.solve(corners, np.c_[mapped, np.ones(4)]).T
        centre, centroid = mask.to_world(np.argwhere(mask.voxels).mean(0)), surface.shape.centroid
        errors = [np.linalg.norm(applyAffine(a, centroid) - centre) for a in (local, throughWorld)]
        return local if errors[0] <= errors[1] + 1e-6 else throughWorld
    return np.eye(4)
