"""Scenarios of the Patient tab's percentiles, change, other contrast and report."""

from dataclasses import replace

import numpy as np
import slicer

from waveletshape.io.tables import write_table

from ..mrml.tasks import runToCompletion
from ..mrml.volumes import addVolumeNode, copyVolumeFromNode
from .scanDriver import ScanDriver


def assessOnePatient(driver: ScanDriver) -> None:
    """Compare the sample head with controls, an earlier scan and a T2, and write its report."""
    driver.clickButton("sample")
    driver.clickButton("segment")
    result, scan = driver.result, driver.result.volumeNode
    driver.clickButton("percentiles")
    assert "age is not known" in driver["percentileMessage"].text
    driver["age"].text = "35"
    driver.selectItem("sex", "Male")
    driver.clickButton("percentiles")
    assert "controls, 20 to" in driver["percentileMessage"].text, driver["percentileMessage"].text

    assert " P" in driver.getCellText(0, "left")

    image = runToCompletion(copyVolumeFromNode(scan))
    addVolumeNode(replace(image, affine=np.diag([1.025] * 3 + [1]) @ image.affine), "earlier")
    levels = np.interp(image.voxels, (0, 18, 28, 78, 110), (0, 10, 300, 140, 100))
    other = addVolumeNode(replace(image, voxels=levels.astype(np.float32)), "T2")
    driver.waitUntilIdle()
    driver["scan"].setCurrentNode(scan)
    driver.waitUntilIdle()
    driver.selectItem("earlierScan", "earlier")
    driver["earlierDate"].text, driver["date"].text = "2020-01-01", "01/02/2021"
    driver.clickButton("measureChange")
    assert "may be" in driver["changeMessage"].text
    driver["date"].text = "2021-02-01"
    driver.clickButton("measureChange")
    assert driver["changeMessage"].text.count("smaller by") == 2, driver["changeMessage"].text
    assert driver.result == result
    assert driver.getCellText(0, "left").endswith("%")

    driver.selectItem("otherScan", "T2")
    driver.clickButton("measureSignal")
    assert "hippocampus in T2" in driver["contrastMessage"].text, driver["contrastMessage"].text
    assert driver.result == result
    assert result.visible
    compositeNodes = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    assert all(node.GetBackgroundVolumeID() == other.GetID() for node in compositeNodes)

    driver.clickButton("writeReport", driver.directory / "report")
    assert driver["reportMessage"].text.startswith("Wrote"), driver["reportMessage"].text
    assert (driver.directory / "report.pdf").read_bytes().startswith(b"%PDF")


def fitAndLoadReference(driver: ScanDriver) -> None:
    """A reference that is fitted to a site's controls, or loaded, gives the percentiles."""
    result = driver.addResult("A")
    result.updateRecord(model_digest="0123")
    driver.logic.setPatient(result.volumeNode, age=50, sex="female")
    # The left bean has the controls' typical volume, and the right is a third larger.
    volumesMm3 = (result["left"].volumeMm3 or 0) * np.exp(0.05 * np.resize([1, -1, -1, 1], 12))
    cells = {"structure": "bean", "verdict": "pass", "model": "bean 0123", "sex": "F"}
    cells |= {"reason": "", "scan_contrast": "unknown", "voxel_size_mm": "1 x 1 x 1"}
    rows = [
        cells | {"id": f"c{index}", "side": side, "age": 39 + 2 * index, "volume_mm3": volumeMm3}
        for index, volumeMm3 in enumerate(volumesMm3)
        for side in ("left", "right")
    ]
    write_table(driver.directory / "controls/results.csv", list(rows[0]), rows)
    path = driver.directory / "site.json"
    driver.clickButton("fitNorms", driver.directory / "controls", path)
    message = driver["percentileMessage"]
    assert message.text.startswith("site: 12 female controls, 39 to"), message.text
    assert driver["reference"].currentText == "site"

    driver.selectItem("reference", "Built-in controls")
    driver.clickButton("loadNorms", driver.directory / "controls/results.csv")
    assert "results.csv is not a usable" in message.text, message.text
    driver.clickButton("loadNorms", path)
    driver.clickButton("percentiles")
    assert driver.getCellText(0, "left").endswith(" P50"), message.text
    assert driver.getCellText(0, "right").endswith(" P>99"), driver.getCellText(0, "right")
