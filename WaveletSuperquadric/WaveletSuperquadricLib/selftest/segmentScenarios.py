"""Scenarios of segmenting the sample head, and of segmenting by edges."""

import numpy as np
import slicer

import waveletshape
from waveletshape.image.volume import Volume
from waveletshape.io.volumes import read_volume

from ..mrml import markups
from ..mrml.nodes import addNode
from ..mrml.volumes import addVolumeNode
from .checks import computeDice, exportMask, exportParts
from .phantoms import createSpherePhantom
from .scanDriver import ScanDriver

_RIGHT_HIPPOCAMPUS_POINT = [28, -18, -17]  # RAS mm, in the sample head


def segmentSampleHead(driver: ScanDriver) -> None:
    """One click segments both hippocampi, with the same labels as the command line."""
    for name in ("segment", "place", "undo", "accept", "train", "fit"):
        assert not driver[name].enabled, name
        assert "first" in driver[name].toolTip, name
    driver.clickButton("sample")
    driver.clickButton("segment")
    result, expected = driver.result, waveletshape.segment(waveletshape.sample_head())
    for value, (side, finding) in enumerate(zip(result.sides, expected, strict=True), start=1):
        assert driver.getCellText(0, side.side).startswith(
            f"{(finding.volume_mm3 or 0) / 1000:.2f}"
        )
        assert side.modelNode.GetDisplayNode().GetVisibility2D()
        assert computeDice(exportMask(result, side.side), expected.labels.voxels == value) >= 0.999
    assert driver.getCellText(0, "quality") == "Clear"
    assert driver["provenance"].text.startswith("Model hippocampus, automatic.")
    driver.clickButton("classify")
    assert driver["classifyMessage"].text == "hippocampus: 100%", driver["classifyMessage"].text
    driver.clickButton("splitParts")
    anterior, posterior, *_ = exportParts(result)
    assert np.array_equal(anterior ^ posterior, exportMask(result, "left"))
    assert np.argwhere(anterior)[:, 1].mean() > np.argwhere(posterior)[:, 1].mean() + 10


def segmentFromSeedPoint(driver: ScanDriver) -> None:
    """A seed point initialises the search, and is removed afterwards."""
    driver.clickButton("sample")
    driver.clickButton("point")
    (seedNode,) = slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")
    assert markups.isPlacing(seedNode)
    seedNode.AddControlPoint(_RIGHT_HIPPOCAMPUS_POINT)
    driver.clickButton("segment")
    assert [side.verdict for side in driver.result.sides] == ["pass", "pass"]
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")


def segmentAndTrackByEdges(driver: ScanDriver) -> None:
    """With no model, edges segment a structure from a point or a box, and track it over frames."""
    image, mask = createSpherePhantom()
    firstFrame = addVolumeNode(image, "first")
    addVolumeNode(Volume(np.roll(image.voxels, 2, axis=0), image.affine), "second")
    seedNode = markups.addPointList("seed", (0, 1, 0))
    markups.setPoints(seedNode, np.array([[18, 20, 19]]))
    driver.waitUntilIdle()
    driver["scan"].setCurrentNode(firstFrame)
    driver["edgesStart"].setCurrentNode(seedNode)
    driver.waitUntilIdle()
    driver.clickButton("track")
    results = driver.logic.results()
    assert len(results) == 2, driver["edgesMessage"].text
    centroids = [result.segmentedSides[0].shape.centroid for result in results]
    assert np.allclose(centroids[1] - centroids[0], [2, 0, 0], atol=0.5)
    roiNode = addNode("vtkMRMLMarkupsROINode", "box")
    roiNode.CreateDefaultDisplayNodes()
    roiNode.SetDisplayVisibility(False)  # Slicer itself logs a warning when it slices an ROI
    roiNode.SetCenter([19, 19, 19])
    roiNode.SetSize([20, 20, 20])
    driver["edgesStart"].setCurrentNode(roiNode)
    driver["edgesWatch"].checked = True
    driver.clickButton("edgesFind")
    driver["edgesWatch"].checked = False
    assert driver.result not in results, driver["edgesMessage"].text
    assert abs((driver.result.segmentedSides[0].volumeMm3 or 0) / mask.voxels.sum() - 1) < 0.1
    assert not slicer.mrmlScene.GetFirstNodeByName("Evolving")


def cancelAndFailSegmentation(driver: ScanDriver) -> None:
    """Neither a cancelled segmentation nor a failed one adds any node to the scene."""
    head = read_volume(waveletshape.sample_head())
    addVolumeNode(head, "head")
    driver.waitUntilIdle()
    nodeCount = slicer.mrmlScene.GetNumberOfNodes()
    driver.clickButton("segment", wait=False)
    slicer.app.processEvents()
    assert not driver["segment"].enabled
    assert "cancel" in driver["segment"].toolTip
    driver.clickButton("segmentCancel")
    assert slicer.mrmlScene.GetNumberOfNodes() == nodeCount
    assert driver["segment"].enabled
    cropped = Volume(head.voxels[:, :, 110:], head.affine)
    croppedNode = addVolumeNode(cropped, "top of the head")
    driver.waitUntilIdle()
    assert driver["scan"].currentNode() == croppedNode
    nodeCount = slicer.mrmlScene.GetNumberOfNodes()
    driver.clickButton("segment")
    assert waveletshape.segment(cropped)["left"].reason in driver["segmentMessage"].text
    assert not driver["tryBrain"].isHidden()
    assert slicer.mrmlScene.GetNumberOfNodes() == nodeCount
