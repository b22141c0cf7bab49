"""User workflows, each from an empty scene. A scenario's docstring is displayed when it starts."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import slicer

import warplets
from waveletshape.core.arrays import Array, compute_norms
from waveletshape.geometry.closest_points import compute_mesh_distances
from WaveletSuperquadricLib.logic.moduleLogic import WaveletSuperquadricLogic
from WaveletSuperquadricLib.mrml import markups
from WaveletSuperquadricLib.mrml.nodes import Node
from WaveletSuperquadricLib.mrml.volumes import loadSampleHead
from WaveletSuperquadricLib.selftest.driver import Driver

from ..logic.analysisState import CurveAnalysisState
from ..logic.curveDisplay import getOverlayNode
from ..logic.curves import addCurve, extractCurvePoints


def drawAndEditCurve(driver: Driver) -> None:
    """The overlay is updated as a curve is drawn and dragged, and as the sliders move."""
    assert "first" in driver["export"].toolTip
    driver.clickButton("drawClosed")
    curveNode = driver["curve"].currentNode()
    assert markups.isPlacing(curveNode)
    assert "no points" in driver["answer"].text
    for point in _makeLobedPoints():
        curveNode.AddControlPoint(point.tolist())
    driver.clickButton("drawClosed")
    assert not markups.isPlacing(curveNode)
    _assertAnalysisDisplayed(driver, curveNode, modes=2)
    assert not driver["outlineNode"].currentNode()  # the selector hides overlay models
    assert driver["weighted"].checked
    curveNode.SetNthControlPointPosition(3, *(1.2 * _makeLobedPoints()[3, :2]), 10)
    _assertAnalysisDisplayed(driver, curveNode, modes=2)
    settings = {"length": 30, "terms": 6, "modes": 5}
    for name, value in settings.items():
        driver[name].value = value
        driver.waitUntilIdle()
    _assertAnalysisDisplayed(driver, curveNode, **settings)
    driver.selectItem("form", "The paper's polar warp")
    driver.selectItem("prototype", "The piece with the lowest error")
    _assertAnalysisDisplayed(driver, curveNode, **settings, form="polar", prototype="search")
    curveNode.SetNthControlPointPosition(3, 0, 0, 60)
    driver.waitUntilIdle()
    assert "not planar" in driver["answer"].text
    assert not _readOverlay(curveNode)[0].size


def answerWithUnits(driver: Driver) -> None:
    """The panel leads with size and result; the colour scale is fixed; one curve is coloured."""
    angles = np.arange(60) * np.pi / 30
    points = np.column_stack([20 * np.cos(angles), 20 * np.sin(angles), 0 * angles])
    referenceNode = _addClosedCurve(points)
    driver.waitUntilIdle()
    assert driver["answer"].text.startswith("Length 125.7 mm, area 1256.")
    displayNode = slicer.util.getNode("Curve warplets").GetDisplayNode()
    assert _readOverlay(referenceNode)[1].max() < 0.05
    assert displayNode.GetScalarRange() == (0, 1)
    assert slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(displayNode).GetVisibility()
    points[15, 1] += 3
    curveNode = _addClosedCurve(points)
    driver.waitUntilIdle()
    driver.selectItem("view", "Departure from a reference curve")
    distanceMm = _readOverlay(curveNode)[1].max()
    expected = f"from Curve in its anterior part, in the box: by {distanceMm:.2f} mm RMS"
    assert expected in driver["answer"].text
    assert not displayNode.GetVisibility()
    assert "segment" not in (driver["answer"].text + driver["summary"].text).lower()


def loadSampleCurves(driver: Driver) -> None:
    """One click compares the outlines of the sample head's hippocampi, in the slice on view."""
    driver.clickButton("sample")
    assert "It departs most from Left hippocampus outline" in driver["answer"].text
    sliceToRas = slicer.util.getNode("vtkMRMLSliceNodeRed").GetSliceToRAS()
    normal, origin = slicer.util.arrayFromVTKMatrix(sliceToRas)[:3, 2:].T
    points = extractCurvePoints(driver["curve"].currentNode())
    assert np.abs((points - origin) @ normal).max() < 0.01
    assert points[:, 0].min() > 0


def searchCompareAndCluster(driver: Driver) -> None:
    """A search finds its match on another curve, and a comparison finds an added bump."""
    referenceNode = _addClosedCurve(_makeLobedPoints(bumpIndices=[12]) * (1, 1, -1))
    curveNode = _addClosedCurve(_makeLobedPoints(bumpIndices=[12, 42]))
    driver.waitUntilIdle()
    driver.selectItem("view", "Likeness to a place that I click")
    pickNode = CurveAnalysisState(curveNode).pickNode
    assert pickNode
    assert markups.isPlacing(pickNode)
    assert driver["pick"].checked
    pickNode.AddControlPoint(_makeLobedPoints(bumpIndices=[12])[12].tolist())
    driver.clickButton("others")
    assert f"0.00 mm ({referenceNode.GetName()})" in driver["answer"].text
    driver.selectItem("view", "Departure from a reference curve")
    points, values = _readOverlay(curveNode)
    bumpPoint = _makeLobedPoints(bumpIndices=[42])[42]
    assert compute_norms(points[values.argmax()] - bumpPoint) < driver["length"].value / 2
    driver.selectItem("view", "Kind of fold (codebook word)")
    driver["words"].value = 2
    driver.waitUntilIdle()
    assert set(_readOverlay(curveNode)[1]) == {0, 1}


def plotAndExportResults(driver: Driver) -> None:
    """Figures, plots, tables and a trained shape space."""
    _addClosedCurve(_makeLobedPoints(bumpIndices=[5]))
    curveNode = _addClosedCurve(_makeLobedPoints())
    driver.waitUntilIdle()
    for text in ("Pieces before and after registration", "From long pieces to short ones"):
        driver.selectItem("figure", text)
        assert driver["figureImage"].pixmap.height() > 300
    driver.clickButton("plotSpectra")
    driver.clickButton("plotErrors")
    driver["terms"].value = 5
    driver.waitUntilIdle()
    expected = warplets.analyze(extractCurvePoints(curveNode), terms=5, modes=2)
    for name, values in (("registered", expected.spectrum), ("error", expected.rms_by_mode_count)):
        tableNode = slicer.util.getNode(f"{curveNode.GetName()} {name} table")
        assert np.allclose(slicer.util.arrayFromTableColumn(tableNode, name), values, atol=1e-8)
    driver.clickButton("plotSpectra")
    for termCount in (2, 5):
        driver["terms"].value = termCount
        driver.waitUntilIdle()
        slicer.app.processEvents()
    driver.clickButton("export", driver.directory)
    summary = json.loads((driver.directory / curveNode.GetName() / "summary.json").read_text())
    assert np.isclose(summary["rms_mm"], expected.rms_mm)
    spacePath = driver.directory / "space.json"
    driver.clickButton("saveSpace", spacePath)
    driver.clickButton("loadSpace", spacePath)
    assert not driver["terms"].enabled
    _assertAnalysisDisplayed(driver, curveNode, space=spacePath, modes=2)
    driver.clickButton("clearSpace")
    _assertAnalysisDisplayed(driver, curveNode, terms=5, modes=2)


def saveAndReloadScene(driver: Driver) -> None:
    """Settings and results are restored with the scene, and are still updated with the curve."""
    curveNode = _addClosedCurve(_makeLobedPoints())
    driver.waitUntilIdle()
    driver["modes"].value = 4
    driver.waitUntilIdle()
    savedOverlay, scenePath = _readOverlay(curveNode), str(driver.directory / "scene.mrb")
    assert slicer.mrmlScene.WriteToMRB(scenePath)
    slicer.mrmlScene.Clear(0)
    driver.waitUntilIdle()
    assert slicer.mrmlScene.ReadFromMRB(scenePath, True)
    (state,) = CurveAnalysisState.findAll()
    assert all(map(np.allclose, _readOverlay(state.curveNode), savedOverlay))
    state.curveNode.SetNthControlPointPosition(0, 70, 0, 10)
    _assertAnalysisDisplayed(driver, state.curveNode, modes=4)
    assert driver["modes"].value == 4
    slicer.mrmlScene.RemoveNode(state.curveNode)
    driver.waitUntilIdle()
    assert not slicer.util.getNodes("* warplets")


def analyzeHippocampus(driver: Driver) -> None:
    """The outline of a segment and of a model, and the warplets of a whole surface."""
    segmentationLogic = WaveletSuperquadricLogic(driver.directory)
    result = segmentationLogic.segment(loadSampleHead(), side="left")
    left = result["left"]
    driver.selectItem("outlineView", "Yellow view")
    for sourceNode, toleranceMm in ((result.segmentationNode, 1), (left.modelNode, 0.2)):
        driver["outlineNode"].setCurrentNode(sourceNode)
        driver.waitUntilIdle()
        driver.clickButton("outline")
        points = extractCurvePoints(driver["curve"].currentNode())
        assert np.ptp(points[:, 0]) < 1e-3
        assert np.mean(compute_mesh_distances(left.shape.mesh, points[::5])) < toleranceMm
        assert "Reconstructed" in driver["summary"].text
    driver.clickButton("analyzeSurface")
    driver["patchModes"].value = 9
    expected = warplets.analyze_surface(left.shape, modes=9)
    overlayNode = driver.logic.getSurfaceOverlay(left.modelNode)
    assert np.allclose(slicer.util.arrayFromModelPointData(overlayNode, "value"), expected.errors)
    segmentationLogic.correct(result, left.shape.vertices[700] + 2)
    for _ in range(3):
        slicer.app.processEvents()
    expectedVertices = warplets.analyze_surface(left.shape, modes=9).reconstruction.vertices
    assert np.allclose(slicer.util.arrayFromModelPoints(overlayNode), expectedVertices)
    driver.clickButton("exportSurface", driver.directory)
    assert (driver.directory / "Colin27 left hippocampus/warplets.vtp").exists()
    driver.clickButton("closeSurface")
    assert not driver.logic.getSurfaceOverlay(left.modelNode)


SCENARIOS: tuple[Callable[[Driver], None], ...] = (
    drawAndEditCurve,
    answerWithUnits,
    loadSampleCurves,
    searchCompareAndCluster,
    plotAndExportResults,
    saveAndReloadScene,
    analyzeHippocampus,
)


def _makeLobedPoints(bumpIndices: Sequence[int] = ()) -> Array:
    """Return control points (60, 3) with five lobes, in the plane S = 10.

    The points at `bumpIndices` are moved outward, each by a different distance.
    """
    angles = np.arange(60) * np.pi / 30
    radii = 50 + 8 * np.cos(5 * angles)
    for index in bumpIndices:
        radii[index] += 3 + index / 8
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), np.full(60, 10)])


def _addClosedCurve(points: Array) -> Node:
    curveNode = addCurve("Curve", closed=True)
    markups.setPoints(curveNode, points)
    return curveNode


def _readOverlay(curveNode: Node) -> tuple[Array, Array]:
    """Return the centreline (n, 3) of the overlay of `curveNode`, and its values (n,)."""
    node = getOverlayNode(curveNode)
    if not node or not node.GetMesh().GetNumberOfPoints():
        return np.empty((0, 3)), np.empty(0)
    points = slicer.util.arrayFromModelPoints(node).reshape(-1, 2, 3).mean(axis=1)
    return points, slicer.util.arrayFromModelPointData(node, "value")[::2].copy()


def _assertAnalysisDisplayed(driver: Driver, curveNode: Node, **settings: Any) -> None:
    """Check the overlay for `settings` immediately, and the summary once the panel is idle."""
    expected = warplets.analyze(extractCurvePoints(curveNode), **settings)
    points, values = _readOverlay(curveNode)
    assert np.allclose(points, expected.reconstruction)
    assert np.allclose(values, expected.errors)
    driver.waitUntilIdle()
    assert f"{expected.rms_mm:.2f} mm RMS" in driver["summary"].text
