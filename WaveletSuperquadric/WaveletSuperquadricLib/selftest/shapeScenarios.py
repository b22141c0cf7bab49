"""Scenarios of fitting and exploring surfaces."""

import numpy as np
import slicer

from waveletshape.core.arrays import normalize_vectors

from ..mrml import markups, segments
from ..mrml.nodes import addNode
from ..mrml.volumes import addVolumeNode
from .checks import computeDice
from .phantoms import SPHERE_CENTRE_MM, SPHERE_RADIUS_MM, createSpherePhantom
from .scanDriver import ScanDriver


def fitManualSegment(driver: ScanDriver) -> None:
    """A manually drawn segment can be accepted and fitted; a model node can be fitted too."""
    image, mask = createSpherePhantom()
    segmentationNode = segments.addSegmentationNode(addVolumeNode(image, "scan"), "manual")
    segmentId = segments.addSegment(segmentationNode, "sphere", "unpaired")
    segments.setSegmentVoxels(segmentationNode, segmentId, mask)
    driver["caseSet"].setEditText("sphere")
    driver.waitUntilIdle()
    assert not driver["acceptSegment"].enabled
    assert "side" in driver["acceptSegment"].toolTip
    driver.selectItem("drawnSide", "Not paired")
    driver.clickButton("acceptSegment")
    assert [case.volume_mm3 for case in driver.logic.cases("sphere")] == [mask.voxels.sum()]
    driver.clickButton("fit")
    driver["fitNode"].setCurrentNode(slicer.util.getNode("Sphere fit"))
    driver.selectItem("fitDetail", "Basic shape only")
    driver.clickButton("fit")
    shape = driver.logic.shape(slicer.util.getNode("Sphere fit fit"))
    assert abs(shape.volume / mask.voxels.sum() - 1) < 0.03
    assert not shape.coefficients.any()


def fitPointsAndContours(driver: ScanDriver) -> None:
    """A point cloud gives a surface; a few closed curves give a surface and a segment."""
    image, mask = createSpherePhantom()
    addVolumeNode(image, "scan")
    assert "first" in driver["fitContours"].toolTip
    directions = normalize_vectors(np.random.default_rng(0).normal(size=(60, 3)))
    pointsNode = markups.addPointList("points", (1, 0, 0))
    markups.setPoints(pointsNode, SPHERE_CENTRE_MM + SPHERE_RADIUS_MM * directions)
    angles = np.arange(10) * np.pi / 5
    for height in (-6, -2, 2, 6):
        radius = np.sqrt(SPHERE_RADIUS_MM**2 - height**2)
        circle = [radius * np.cos(angles), radius * np.sin(angles), np.full(10, height)]
        curveNode = addNode("vtkMRMLMarkupsClosedCurveNode", "contour")
        curveNode.CreateDefaultDisplayNodes()
        markups.setPoints(curveNode, SPHERE_CENTRE_MM + np.column_stack(circle))
    driver["fitNode"].setCurrentNode(pointsNode)
    driver.selectItem("fitDetail", "Full")
    driver.clickButton("fit")
    shape = driver.logic.shape(slicer.util.getNode("points fit"))
    assert abs(shape.radius - SPHERE_RADIUS_MM) < 0.2
    driver.clickButton("fitContours")
    node = slicer.util.getNode("Structure segment")
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(node, segments.findSegment(node, None))
    assert computeDice(voxels.T > 0, mask.voxels > 0) > 0.95


def exploreSurface(driver: ScanDriver) -> None:
    """Previews of detail, parameters and uncertainty leave a result intact."""
    side, logic = driver.addResult("A").segmentedSides[0], driver.logic
    node, volumeMm3 = side.modelNode, side.volumeMm3 or 0
    modelNodeCount = slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLModelNode")
    assert "The surface is 28 mm long, 12 mm wide and 10 mm deep." in driver["exploreSize"].text
    assert (driver["explore_a3"].value, driver["explore_a3"].suffix) == (14, " mm")
    driver["explore_levels"].value = 0
    assert driver["exploreMessage"].text.startswith("13 parameters")
    superquadricVolumeMm3 = logic.shape(node.GetNodeReference("variation")).volume
    driver["explore_a1"].value *= 1.5
    assert (
        1.4 < logic.shape(node.GetNodeReference("variation")).volume / superquadricVolumeMm3 < 1.6
    )
    driver.clickButton("posteriorSample")
    assert 0 < abs(logic.shape(node.GetNodeReference("sample")).volume / volumeMm3 - 1) < 0.2
    driver.clickButton("uncertainty")
    assert "mL" in driver["exploreMessage"].text, driver["exploreMessage"].text
    uncertainty = logic.uncertainty(node)
    assert uncertainty.volumeMm3[0] < volumeMm3 < uncertainty.volumeMm3[1]
    assert uncertainty.bandNode.GetMesh().GetNumberOfPoints() == 2 * len(uncertainty.deviation)
    driver.clickButton("exploreReset")
    assert slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLModelNode") == modelNodeCount
    assert side.volumeMm3 == volumeMm3
