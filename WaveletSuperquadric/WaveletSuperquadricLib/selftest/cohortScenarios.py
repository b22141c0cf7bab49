"""The scenario of a cohort."""

import numpy as np
import slicer

import waveletshape
from waveletshape.io.tables import read_table
from waveletshape.io.volumes import read_volume

from .checks import exportMask
from .scanDriver import ScanDriver

_CORRECTED_VERTEX_INDEX = 2850


def segmentAndCompareCohort(driver: ScanDriver) -> None:
    """A subprocess segments a cohort; its cases are corrected and reviewed; shapes are compared."""
    head = read_volume(waveletshape.sample_head())
    inputDirectory, outputDirectory = driver.directory / "in", driver.directory / "results"
    for index in range(3):
        box = slice(35 + index, 145), slice(65, 150), slice(30, 100)
        image = head.crop_to_box(box).resample_to_spacing(1 + index / 10)
        waveletshape.save(image, inputDirectory / f"{index}.nrrd")
    (inputDirectory / "broken.nii").write_text("not an image")
    assert "first" in driver["segmentCohort"].toolTip
    assert not driver.panel.context.shortcuts.shortcutsByKey["R"].enabled  # the views use it
    driver.clickButton("CohortScansFolder", inputDirectory)
    driver.clickButton("CohortOutFolder", outputDirectory)
    driver.clickButton("segmentCohort")
    table = driver["cohortCases"]
    states = [table.item(rowIndex, 1).text() for rowIndex in range(table.rowCount)]
    assert states == ["Not found", "Clear", "Clear", "Clear"], driver["cohortMessage"].text
    table.selectRow(1)
    driver.waitUntilIdle()
    caseId, volumesText = table.item(1, 0).text(), table.item(1, 2).text()
    assert volumesText.startswith(driver.getCellText(0, "left")[:4])
    shape = driver.result["left"].shape
    target = (shape.vertices + 3 * shape.normals)[_CORRECTED_VERTEX_INDEX]
    driver.logic.correct(driver.result, target)
    driver.waitUntilIdle()
    assert driver["cohortCases"].item(1, 1).text() == "Edited", driver["cohortMessage"].text
    assert table.item(1, 2).text() != volumesText
    correctedMask = exportMask(driver.result, "left")
    storedLabels = read_volume(outputDirectory / caseId / "labels.nii.gz")
    assert np.array_equal(storedLabels.voxels == 1, correctedMask)
    for rowIndex in (2, 1):
        table.selectRow(rowIndex)
        driver.waitUntilIdle()
    assert [result.visible for result in driver.logic.results()].count(True) == 1
    assert len(driver.logic.results()) == 2  # with the next case
    assert np.array_equal(exportMask(driver.result, "left"), correctedMask)
    assert driver["reviewedCase"].text == f"Case 2 of 4: {caseId}. Edited."
    caseIds = [table.item(rowIndex, 0).text() for rowIndex in range(4)]
    for key, rowIndex in (("A", 2), ("R", 3), ("P", 2), ("A", 3), ("R", 3), ("P", 2), ("P", 1)):
        driver.pressKey(key)
        assert driver.result.record["scan_name"] == caseIds[rowIndex], key
    assert driver["provenance"].text.startswith("Model hippocampus, accepted.")
    rows = read_table(outputDirectory / "results.csv", ("id", "accepted"))
    decisions = {(row["id"], row["accepted"]) for row in rows}
    assert decisions == set(zip(caseIds, ("", "yes", "yes", "no"), strict=True))
    driver.logic.acceptCases(outputDirectory, caseIds[3])

    driver.selectItem("compareFigures", "None")  # Slicer bundles no matplotlib
    driver["compare_patient"].text, driver["compare_against"].text = caseId, "other side"
    driver.clickButton("compare")
    driver["compare_patient"].text = driver["compare_against"].text = ""
    assert "right minus left" in driver["compareLegend"].text, driver["compareMessage"].text
    node = slicer.util.getNode("Cohort shape")
    assert node.GetDisplayNode().GetActiveScalarName() == "effect_mm"
    driver.clickButton("compare")
    assert "broken left" in driver["compareMessage"].text
    meanVertices = slicer.util.arrayFromModelPoints(node).copy()
    driver["mode1"].value = 2
    assert np.abs(slicer.util.arrayFromModelPoints(node) - meanVertices).max() > 0.5
