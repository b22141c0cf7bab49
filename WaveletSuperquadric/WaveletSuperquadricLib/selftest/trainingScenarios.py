"""Scenarios of accepting cases, and of training on them."""

import time
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import slicer

import waveletshape

from ..panels.section import findSection
from ..panels.trainSection import TrainSection
from .checks import computeDice, exportMask
from .phantoms import createSpherePhantom
from .scanDriver import ScanDriver

_TRAINING_EFFORT = 0.05


def trainAndExportModel(driver: ScanDriver) -> None:
    """Cases are deduplicated, reviewed and removed; a trained model is used only when chosen."""
    result = driver.addResult("A")
    assert not driver.logic.caseSets()
    driver["caseSet"].setEditText("my bean")
    driver.clickButton("accept")
    driver.clickButton("accept")
    assert driver["cases"].count == 2
    assert "2 replaced" in driver["trainMessage"].text
    driver["cases"].currentRow = 0
    driver.waitUntilIdle()
    driver.clickButton("review")
    assert slicer.util.getNode("A (accepted case) label")
    assert not result.visible
    driver.clickButton("remove", False)
    assert driver["cases"].count == 2
    driver.clickButton("remove", True)
    assert [case.side for case in driver.logic.cases("my bean")] == ["right"]
    _trainWithoutRepainting(driver)
    assert driver.logic.models() == ["hippocampus", "brain", "my bean (1 case)"]
    assert driver["model"].currentText == "hippocampus"
    driver.clickButton("useTrainedModel")
    driver.clickButton("segment")
    assert driver["result"].count == 2
    assert driver["provenance"].text == "Model my bean (1 case), automatic."
    assert driver.result["right"].segmentId, driver.result["right"].reason
    assert computeDice(exportMask(driver.result, "right"), exportMask(result, "right")) > 0.8
    driver.clearScene()
    assert driver["model"].currentText == "my bean (1 case)"
    driver.selectItem("libraryModel", "my bean (1 case)")
    driver.clickButton("saveModel", driver.directory / "shared.wsm")
    driver.clickButton("loadModel", driver.directory / "shared.wsm")
    assert driver["model"].currentText == "shared"
    assert "cases: 1" in driver["aboutModel"].text


def importCasesFromFiles(driver: ScanDriver) -> None:
    """Labelled scans are imported from a directory or a table; invalid input gives one message."""
    (image, mask), directory = createSpherePhantom(), driver.directory / "data"
    waveletshape.save(image, directory / "images/a.nrrd")
    waveletshape.save(mask, directory / "labels/a.nrrd")
    (directory / "cases.csv").write_text("id,image,label\nb,images/a.nrrd,labels/a.nrrd\n")
    driver["caseSet"].setEditText("sphere")
    driver.selectItem("fileSide", "Left")
    driver["fileLabel"].text = "7"
    driver.clickButton("addFolder", directory)
    assert "has no label 7: choose from 1" in driver["trainMessage"].text
    driver["fileLabel"].text = ""
    driver.clickButton("addFolder", directory)
    driver.clickButton("addTable", directory / "cases.csv")
    assert [(case.name, case.side) for case in driver.logic.cases("sphere")] == [("b", "left")]
    driver.selectItem("fileSide", "Choose...")


def _trainWithoutRepainting(driver: ScanDriver) -> None:
    """Press Train, and check that the window seldom repaints meanwhile.

    A repaint holds the GIL, and so stops the training thread; without a GPU it is slow.
    """
    section = findSection(driver.panel.sections, TrainSection)
    fastTask = SimpleNamespace(steps=partial(driver.logic.train.steps, effort=_TRAINING_EFFORT))
    with (
        patch.object(driver.logic, "train", fastTask),
        patch.object(section, "updateWidgets", wraps=section.updateWidgets) as refresh,
        patch.object(section.statusBar, "setProgress", wraps=section.statusBar.setProgress) as bar,
    ):
        start = time.monotonic()
        driver.clickButton("train")
        elapsedSeconds = time.monotonic() - start
    assert refresh.call_count <= 3  # on revealing the tab, at the start and at the end
    # The interval between updates grows to 2 s, while a time slice takes 25 ms.
    assert 1 <= bar.call_count <= 10 + elapsedSeconds / 2
