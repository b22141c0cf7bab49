"""Scenarios of reading one case on the Patient tab."""

import numpy as np
import slicer

from waveletshape.io.tables import read_table

from .checks import addLinearTransform, exportMask, listSliceMatrices
from .phantoms import TILT_RADIANS
from .scanDriver import ScanDriver


def readTable(driver: ScanDriver) -> None:
    """The table gives volumes, asymmetry and the outline's quality; scores are in its tooltips."""
    result = driver.addResult("=A <b>")
    left, right = (side.shape.volume for side in result.sides)
    texts = [driver.getCellText(0, column) for column in ("structure", "left", "right")]
    assert texts == ["Bean", f"{left / 1000:.2f}", f"{right / 1000:.2f}"]
    assert driver.getCellText(0, "asymmetry").startswith("+28 \N{PLUS-MINUS SIGN} ")
    assert driver.getCellText(0, "quality") == "\N{WARNING SIGN} Check R"
    assert driver["details"].text == "Right bean: Check the outline: its boundary is unclear."
    assert "match 0.65" in driver.getCell(0, "quality").toolTip()
    voxelText = f"whole voxels, and gives {exportMask(result, 'left').sum() / 1000:.2f} mL"
    assert f"Segment Statistics counts {voxelText}" in driver.getCell(0, "left").toolTip()
    driver.clickButton("exportTable", path := driver.directory / "volumes.csv")
    rows = read_table(path, ("scan", "side"))
    assert [row.get_number("volume_mm3") for row in rows] == [round(left, 1), round(right, 1)]
    assert rows[0]["scan"] == "'=A <b>"


def chooseStructureInTable(driver: ScanDriver) -> None:
    """A cell leads to its structure, and directs the boundary points to it."""
    result = driver.addResult("A")
    driver.clickCell(0, "right")
    assert abs(listSliceMatrices()["Yellow"][0, 3] - 15) <= 0.5
    driver.clickButton("place")
    assert driver["correctHint"].text == "Click on the true boundary of the right bean."
    volumes = [side.volumeMm3 for side in result.sides]
    assert result.pointsNode
    result.pointsNode.AddControlPoint([-1, 0, 0])  # nearer to the left
    driver.waitUntilIdle()
    assert result["left"].volumeMm3 == volumes[0]
    assert result["right"].volumeMm3 != volumes[1]
    driver.pressKey("Ctrl+Z")
    assert [side.volumeMm3 for side in result.sides] == volumes
    assert driver["place"].checked


def showUncertainty(driver: ScanDriver) -> None:
    """The check box colours the surfaces and marks the least certain place; it follows points."""
    result = driver.addResult("A")
    nodeCount = slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLDisplayableNode")
    driver.clickButton("showUncertainty")
    point = np.array(slicer.util.getNode("A left bean least certain").GetNthControlPointPosition(0))
    assert point[1] < -10  # where the phantom's deviation is largest
    assert all(np.allclose(matrix[:3, 3], point) for matrix in listSliceMatrices().values())
    mapNode = slicer.util.getNode("A left bean uncertainty")
    deviations = slicer.util.arrayFromModelPointData(mapNode, "deviation_mm").copy()
    driver.logic.correct(result, point)
    driver.waitUntilIdle()
    mapNode = slicer.util.getNode("A left bean uncertainty")
    assert slicer.util.arrayFromModelPointData(mapNode, "deviation_mm").sum() < deviations.sum()
    driver.clickButton("leastCertain")
    marker = slicer.util.getNode("A left bean least certain")
    assert np.linalg.norm(np.array(marker.GetNthControlPointPosition(0)) - point) > 2
    driver.clickButton("showUncertainty")
    assert slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLDisplayableNode") == nodeCount + 1


def alignViewsAndCompareSides(driver: ScanDriver) -> None:
    """One button turns the views to the long axis, and another maps left against right."""
    scan = driver.addResult("A").volumeNode
    driver.clickButton("longAxis")
    matrices = listSliceMatrices()
    axis = np.array([0, np.cos(TILT_RADIANS), np.sin(TILT_RADIANS)])
    assert abs(matrices["Green"][:3, 2] @ axis) > 0.9999
    assert abs(matrices["Red"][:3, 2] @ axis) < 0.01
    assert matrices["Green"][0, 0] < -0.999  # the patient's right stays on the screen's left
    transform, cosine, sine = addLinearTransform(), np.cos(0.2), np.sin(0.2)
    rotation = [[cosine, -sine, 0, 0], [sine, cosine, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    slicer.util.updateTransformMatrixFromArray(transform, np.array(rotation))
    assert scan
    scan.SetAndObserveTransformNodeID(transform.GetID())
    driver.clickButton("longAxis")  # back to the oblique scan's own planes
    assert np.isclose(abs(listSliceMatrices()["Green"][1, 2]), cosine)
    driver.clickButton("sideDifference")
    left, right = (slicer.util.getNode(f"A {side} bean map") for side in ("left", "right"))
    values = slicer.util.arrayFromModelPointData(right, "value")
    # The right side is 10% larger, and its half-axes are 5 to 14 mm.
    assert np.allclose([values.min(), values.max()], [0.5, 1.4], atol=0.05)
    assert np.allclose(slicer.util.arrayFromModelPointData(left, "value"), -values)
    assert right.GetDisplayNode().GetScalarRange() == (-3, 3)
    driver.clickButton("sideDifference")
    assert not slicer.util.getNodes("A * map")
