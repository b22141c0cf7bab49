"""Scenarios in which a result's nodes, its table and its scan must stay together."""

import numpy as np
import slicer

from waveletshape.core.arrays import Array
from waveletshape.geometry.closest_points import compute_mesh_distances

from ..logic.result import Result
from ..mrml import markups, views
from ..mrml.volumes import addVolumeNode
from .checks import addLinearTransform, exportMask, exportParts, importMask
from .phantoms import SPHERE_CENTRE_MM, createSpherePhantom
from .scanDriver import ScanDriver

_POINT_OUTSIDE_LEFT = np.array([-23.5, 0, 0])  # 2.5 mm from the phantom's surface


def showAnotherPatient(driver: ScanDriver) -> None:
    """Outlines appear only over their own scan, and the panel follows the views."""
    first, second = driver.addResult("A"), driver.addResult("B", rightScale=0.8)
    secondText = driver.getCellText(0, "right")
    driver.clickButton("place")
    views.showVolume(first.volumeNode)
    driver.waitUntilIdle()
    assert driver.result == first
    assert driver.getCellText(0, "right") != secondText
    assert all(node.GetDisplayVisibility() for node in first.nodes)
    assert not any(node.GetDisplayVisibility() for node in second.nodes)
    assert not markups.isPlacing(second.pointsNode)
    compositeNode = slicer.mrmlScene.GetSingletonNode("Green", "vtkMRMLSliceCompositeNode")
    compositeNode.SetBackgroundVolumeID(second.volumeNode and second.volumeNode.GetID())
    driver.waitUntilIdle()
    for result, viewName in ((first, "Green"), (second, "Red")):
        for node in result.nodes:
            assert not node.GetDisplayNode().GetVisibility(f"vtkMRMLSliceNode{viewName}")
    assert second["left"].modelNode.GetDisplayNode().GetVisibility("vtkMRMLSliceNodeGreen")


def chooseAnotherPatient(driver: ScanDriver) -> None:
    """Nothing of the previous patient stays in the panel."""
    first, _second = driver.addResult("A"), driver.addResult("B")
    driver["caseSet"].setEditText("beans")
    driver.clickButton("accept")
    assert driver["trainMessage"].text == "Accepted: 2 new, 0 replaced."
    assert "accepted" in driver["provenance"].text
    assert driver["exploreSurface"].currentText == "B left bean"
    driver["scan"].setCurrentNode(first.volumeNode)
    driver.waitUntilIdle()
    assert not driver["trainMessage"].text
    assert driver["provenance"].text == "Model bean, automatic."
    assert driver["exploreSurface"].currentText == "A left bean"
    assert driver["fitNode"].currentNode() == first.segmentationNode


def transformScan(driver: ScanDriver) -> None:
    """A result follows its scan's transform, also once that is hardened, and stays correctable."""
    result = driver.addResult("A")
    scan, mask = driver.panel.context.parameters.scan, exportMask(result, "left")
    vertices, transform = result["left"].shape.vertices, addLinearTransform((6, 0, 0))
    scan.SetAndObserveTransformNodeID(transform.GetID())
    assert np.allclose(result["left"].getSurface().getWorldPoints(), vertices + np.array([6, 0, 0]))
    result.segmentationNode.SetAndObserveTransformNodeID(transform.GetID())
    target = _POINT_OUTSIDE_LEFT + np.array([6, 0, 0])
    _placePoint(driver, target)
    for _ in range(2):
        mesh = result["left"].getSurface().getMeshInFrameOf(None)
        assert compute_mesh_distances(mesh, target[None]) < 0.3
        assert 0 < (exportMask(result, "left") ^ mask).sum() < 0.15 * mask.sum()
        scan.HardenTransform()
        driver.waitUntilIdle()
    driver.pressKey("Ctrl+Z")
    assert np.array_equal(exportMask(result, "left"), mask)


def segmentScaledScan(driver: ScanDriver) -> None:
    """A transform that scales a scan does not change its volumes."""
    scan, volumes = addVolumeNode(createSpherePhantom()[0], "scan"), []
    for scale in (1, 1.1):
        scan.SetAndObserveTransformNodeID(addLinearTransform(scale=scale).GetID())
        result = driver.logic.segment(scan, None, at=np.full(3, scale * SPHERE_CENTRE_MM))
        volumes.append(result.sides[0].volumeMm3)
    assert np.isclose(volumes[0], volumes[1], rtol=0.005)


def editSegment(driver: ScanDriver) -> None:
    """An edit refits the surface; points, Undo and Reset go on working; the voxels are kept."""
    result = driver.addResult("A")
    automatic, side = exportMask(result, "left"), result["left"]
    edited = automatic.copy()
    edited[:, 30:] = False
    importMask(result, "left", edited)
    driver.waitUntilIdle()
    assert np.array_equal(exportMask(result, "left"), edited)
    assert side.modelNode.GetDisplayVisibility()
    assert abs(side.shape.volume / edited.sum() - 1) < 0.05
    assert slicer.util.arrayFromModelPoints(side.modelNode)[:, 1].max() < 7
    assert side.volumeIntervalMm3
    assert np.isclose(sum(side.partVolumesMm3.values()), edited.sum())
    assert driver.getCellText(0, "left") == f"{edited.sum() / 1000:.2f}"
    assert "Left bean: It was edited" in driver.getCell(0, "quality").toolTip()
    assert driver["provenance"].text == "Model bean, edited."
    _placePoint(driver, _POINT_OUTSIDE_LEFT)
    corrected = exportMask(result, "left")
    assert corrected.sum() > edited.sum()
    assert not corrected[:, 31:].any()
    for name, expected in (("undo", edited), ("undo", automatic), ("redo", edited)):
        driver.clickButton(name)
        assert np.array_equal(exportMask(result, "left"), expected), name
    driver.clickButton("reset")
    assert np.array_equal(exportMask(result, "left"), automatic)
    assert side.shape.volume == side.automaticFinding.volume_mm3
    assert driver["provenance"].text == "Model bean, automatic."


def removeSegmentAndScan(driver: ScanDriver) -> None:
    """Removing a segment removes its surface and its volume; removing the scan removes all."""
    result = driver.addResult("A")
    texts = [driver.getCellText(0, column) for column in ("left", "asymmetry")]
    result.segmentationNode.RemoveSegment(result["left"].segmentId)
    driver.waitUntilIdle()
    assert not slicer.mrmlScene.GetFirstNodeByName("A left bean")
    assert [driver.getCellText(0, column) for column in ("left", "asymmetry")] == ["-", ""]
    driver.clickButton("undo")
    assert [driver.getCellText(0, column) for column in ("left", "asymmetry")] == texts
    slicer.mrmlScene.RemoveNode(result["right"].modelNode)
    driver.waitUntilIdle()
    assert result.segmentationNode.GetSegmentation().GetNumberOfSegments() == 1
    assert driver.getCellText(0, "quality") == "Removed R"
    driver.clickButton("splitParts")
    driver.clickButton("place")
    slicer.mrmlScene.RemoveNode(result.volumeNode)
    driver.waitUntilIdle()
    assert driver["results"].isHidden()
    assert not slicer.util.getNodes("A *")
    assert not slicer.mrmlScene.GetSubjectHierarchyNode().GetItemByName("A bean")


def hideOneSide(driver: ScanDriver) -> None:
    """The eye of a segment or of its surface hides both, and one key hides all outlines."""
    result = driver.addResult("A")
    displayNode, (left, right) = result.segmentationNode.GetDisplayNode(), result.sides
    displayNode.SetSegmentVisibility(left.segmentId, False)
    driver.waitUntilIdle()
    assert [node.GetDisplayVisibility() for node in result.modelNodes] == [0, 1]
    left.modelNode.SetDisplayVisibility(True)
    right.modelNode.SetDisplayVisibility(False)
    driver.waitUntilIdle()
    assert [displayNode.GetSegmentVisibility(s.segmentId) for s in result.sides] == [True, False]
    driver.pressKey("H")
    assert not any(node.GetDisplayVisibility() for node in result.nodes)
    driver.pressKey("H")
    assert [node.GetDisplayVisibility() for node in result.nodes] == [1, 1, 0]


def correctWithParts(driver: ScanDriver) -> None:
    """The parts follow every correction, in one node, and editing them edits the result."""
    result = driver.addResult("A")
    driver.clickButton("splitParts")
    _placePoint(driver, _POINT_OUTSIDE_LEFT)
    assert driver.logic.splitParts(result) == result.partsNode
    assert len(slicer.util.getNodes("A bean parts*")) == 1
    anterior, posterior, *_ = exportParts(result)
    assert np.array_equal(anterior ^ posterior, exportMask(result, "left"))
    assert abs(float(driver.getCellText(1, "left")) - anterior.sum() / 1000) < 0.03
    anterior[:, 34:] = False
    segment = result.partsNode, "part-0-0", result.volumeNode
    slicer.util.updateSegmentBinaryLabelmapFromArray(anterior.T.astype(np.uint8), *segment)
    driver.waitUntilIdle()
    assert np.array_equal(anterior | posterior, exportMask(result, "left"))
    driver.clickButton("splitParts")
    assert not slicer.util.getNodes("A bean parts*")


def fileResultsUnderTheirPatients(driver: ScanDriver) -> None:
    """Each result is named after its scan and filed in its study, also in a saved scene."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode
    for name in "ABC":
        scan = driver.addResult("scan").volumeNode
        patientItem = hierarchy().CreateSubjectItem(hierarchy().GetSceneItemID(), name)
        hierarchy().CreateItem(hierarchy().CreateStudyItem(patientItem, f"{name} study"), scan)
        driver.panel.context.parameters.scan.SetName(f"{name} T1")
        driver.waitUntilIdle()
    driver.reloadScene()
    for name, result in zip("ABC", Result.listAll(), strict=True):
        names = [node.GetName() for node in result.nodes]
        assert names == [f"{name} T1 {text}" for text in ("bean", "left bean", "right bean")]
        for node in result.nodes:
            folderItem = hierarchy().GetItemParent(hierarchy().GetItemByDataNode(node))
            assert hierarchy().GetItemName(hierarchy().GetItemParent(folderItem)) == f"{name} study"
    hierarchy().RemoveItem(hierarchy().GetItemByName("B"))
    driver.waitUntilIdle()
    assert [result.record["scan_name"] for result in Result.listAll()] == ["A T1", "C T1"]


def correctAndReloadScene(driver: ScanDriver) -> None:
    """Points, edits and their history survive saving and reloading the scene."""
    result = driver.addResult("A")
    masks = [exportMask(result, "left")]
    _placePoint(driver, _POINT_OUTSIDE_LEFT)
    masks.append(exportMask(result, "left"))
    masks.append(masks[1].copy())
    masks[2][:, :15] = False
    importMask(result, "left", masks[2])
    driver.waitUntilIdle()
    volumeText = driver.getCellText(0, "left")
    driver.reloadScene()
    result = driver.result
    assert driver.getCellText(0, "left") == volumeText
    for expected in masks[:0:-1]:
        assert np.array_equal(exportMask(result, "left"), expected)
        driver.clickButton("undo")
    assert np.array_equal(exportMask(result, "left"), masks[0])
    driver.clickButton("redo")
    target = _POINT_OUTSIDE_LEFT - np.array([1, 0, 0])
    assert result.pointsNode
    result.pointsNode.SetNthControlPointPosition(0, *target)
    assert compute_mesh_distances(result["left"].shape.mesh, target[None]) < 0.5


def _placePoint(driver: ScanDriver, point: Array) -> None:
    """Click the world `point` (3,) in place mode, and leave that with Esc."""
    driver.clickButton("place")
    node = driver.result.pointsNode
    assert node
    assert markups.isPlacing(node)
    node.AddControlPointWorld(point.tolist())
    driver.pressKey("Esc")
    assert not markups.isPlacing(node)
