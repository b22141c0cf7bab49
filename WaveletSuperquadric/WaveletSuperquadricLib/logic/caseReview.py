"""Showing an accepted case in the scene."""

import json

import slicer

from waveletshape.workflows.case_sets import AcceptedCase

from ..mrml import segments, views
from ..mrml.nodes import Node, readText, writeRecord
from ..mrml.volumes import addVolumeNode
from .result import SEGMENT_FILL_OPACITY, VOLUME_ROLE
from .resultObserver import getResultObserver


def showCase(case: AcceptedCase) -> Node:
    """Replace the case under review by `case`, and return its segmentation node."""
    trainingCase = case.load_training_case()
    closeCase()
    volumeNode = addVolumeNode(trainingCase.crop, f"{case.name} (accepted case)", Review="1")
    node = segments.addSegmentationNode(volumeNode, f"{volumeNode.GetName()} label")
    node.SetNodeReferenceID(VOLUME_ROLE, volumeNode.GetID())
    node.GetDisplayNode().SetOpacity2DFill(SEGMENT_FILL_OPACITY)
    segmentId = segments.addSegment(node, case.path.parent.name, case.side)
    segments.setSegmentVoxels(node, segmentId, trainingCase.mask)
    writeRecord(node, "Review", _computeFingerprints(node))
    views.showVolume(volumeNode)
    getResultObserver().synchronizeResults()
    views.fitViewsTo([case.shape.vertices])
    return node


def closeCase() -> None:
    """Remove the case under review. If the user has edited it, only hide it."""
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        if fingerprints := readText(node, "Review"):
            if json.loads(fingerprints) != _computeFingerprints(node):
                node.SetDisplayVisibility(False)
                continue
            for caseNode in filter(None, (node.GetNodeReference(VOLUME_ROLE), node)):
                slicer.mrmlScene.RemoveNode(caseNode)


def isUnderReview(node: Node) -> bool:
    """Return whether `node` is the image or the label of an accepted case."""
    return bool(readText(node, "Review"))


def _computeFingerprints(node: Node) -> list[str]:
    segmentIds = segments.getSegmentNames(node)
    return [segments.measureSegment(node, segmentId).fingerprint for segmentId in segmentIds]
