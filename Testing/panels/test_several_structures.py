"""The panel with a model of three structures."""

from dataclasses import replace

import numpy as np
import pytest

import waveletshape
from WaveletSuperquadricLib.mrml.volumes import addVolumeNode
from WaveletSuperquadricLib.selftest.checks import listSliceMatrices


@pytest.fixture
def model(driver, three_structure_model):
    waveletshape.save(three_structure_model, path := driver.directory / "three structures.wsm")
    driver.clickButton("loadModel", path)
    return three_structure_model


@pytest.fixture
def result(driver, model, three_structure_scan):
    addVolumeNode(three_structure_scan[0], "scan")
    driver.waitUntilIdle()
    driver.clickButton("segment")
    return driver.result


def test_model_description_lists_every_structure(driver, model):
    assert f"Finds: {', '.join(model.label_table.names)}." in driver["aboutModel"].text


def test_every_structure_has_a_row_that_leads_to_it(driver, model, result):
    assert driver["results"].rowCount == len(model.label_table.names) == 3
    for side in result.sides:
        index = model.label_table.names.index(side.structure)
        column = "right" if side.side == "right" else "left"
        assert driver.getCellText(index, "structure") == side.structure.capitalize()
        assert driver.getCellText(index, column) == f"{side.volumeMm3 / 1000:.2f}"
        assert bool(driver.getCellText(index, "asymmetry")) == (side.side != "unpaired")
        driver.clickCell(index, column)
        centre = side.shape.vertices.mean(axis=0)
        for slice_to_ras in listSliceMatrices().values():
            assert abs((centre - slice_to_ras[:3, 3]) @ slice_to_ras[:3, 2]) < 1


def test_cohort_table_groups_volumes_by_structure(driver, model, three_structure_scan):
    waveletshape.save(three_structure_scan[0], driver.directory / "scans/case.nrrd")
    driver.clickButton("CohortScansFolder", driver.directory / "scans")
    driver.clickButton("CohortOutFolder", driver.directory / "out")
    driver.clickButton("segmentCohort")
    table = driver["cohortCases"]
    assert table.rowCount == 1, driver["cohortMessage"].text
    table.selectRow(0)
    driver.waitUntilIdle()
    sides = driver.result.sides
    assert table.item(0, 2).text().split("; ") == [
        f"{name} "
        + ", ".join(f"{side.volumeMm3 / 1000:.2f}" for side in sides if side.structure == name)
        for name in model.label_table.names
    ]


def test_a_failed_hippocampus_offers_the_brain_model(driver, sample_result):
    head = sample_result.image
    inverted = np.where(head.voxels > 12, 150 - head.voxels.clip(0, 140), 0)
    addVolumeNode(replace(head, voxels=inverted), "T2")
    driver.waitUntilIdle()
    assert driver["tryBrain"].isHidden()
    driver.clickButton("segment")
    driver.clickButton("tryBrain")
    assert len(driver.result.segmentedSides) == 15
    assert driver["provenance"].text.startswith("Model brain, automatic. ICV ")
    assert driver["model"].currentText == "hippocampus"
    assert driver["tryBrain"].isHidden()
