import csv
import logging
import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import qt
import slicer

import waveletshape
from host.helpers import get_segment_voxels, make_linear_transform
from phantoms import make_paired_phantom
from WaveletSuperquadricLib.logic.moduleLogic import WaveletSuperquadricLogic
from WaveletSuperquadricLib.mrml import markups, segments, views
from WaveletSuperquadricLib.mrml.volumes import addVolumeNode
from WaveletSuperquadricLib.panels.section import readModelSetting
from WaveletSuperquadricLib.selftest.checks import importMask
from WaveletSuperquadricLib.selftest.scenarios import SCENARIOS


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_self_test_scenario(driver, scenario):
    """The assertions are in the scenarios, which the real application also runs."""
    scenario(driver)


@pytest.fixture
def result(driver):
    return driver.addResult("<b>scan</b>")


def test_two_clicks_put_a_scans_volumes_on_the_clipboard(driver, held_out_scan, phantom_model_file):
    driver.clickButton("loadModel", phantom_model_file)
    addVolumeNode(held_out_scan[0], "=scan")
    driver.waitUntilIdle()
    for name in ("segment", "copyTable"):
        driver.clickButton(name)
    rows = list(csv.DictReader(qt.QApplication.clipboard().text().splitlines(), delimiter="\t"))
    for value, row in enumerate(rows, start=1):
        expected = (held_out_scan[1].voxels == value).sum()
        assert float(row["volume_mm3"]) == pytest.approx(expected, rel=0.08)
    assert [(row["scan"], row["side"]) for row in rows] == [("'=scan", "left"), ("'=scan", "right")]


def test_the_title_has_the_words_that_the_module_finder_must_match(driver, monkeypatch):
    monkeypatch.setattr(slicer.app, "connect", lambda *_: None, raising=False)
    sys.modules["WaveletSuperquadric"].WaveletSuperquadric(parent := SimpleNamespace())
    assert {"hippocampus", "brain"} <= set(re.findall(r"\w+", parent.title))
    url = qt.QUrl(re.search(r'href="(.*?)"', parent.helpText)[1])
    assert "Load sample" in Path(url.toLocalFile()).read_text(encoding="utf-8")


def test_the_brain_model_is_the_default_until_another_is_chosen(driver):
    qt.QSettings().clear()
    assert readModelSetting() == "brain"
    driver.clickButton("changeLibrary", driver.directory)
    for name in ("brain", "hippocampus"):
        driver.selectItem("model", name)
    assert readModelSetting() == "hippocampus"
    qt.QSettings().clear()


def test_module_exports_the_logic_class(driver):
    assert sys.modules["WaveletSuperquadric"].WaveletSuperquadricLogic is WaveletSuperquadricLogic


def test_result_is_hidden_while_another_scan_is_selected(driver, result, held_out_scan):
    addVolumeNode(held_out_scan[0], "other patient")
    driver.waitUntilIdle()
    assert driver["results"].isHidden()
    assert not driver["accept"].enabled
    assert not result["left"].modelNode.GetDisplayVisibility()
    driver["scan"].setCurrentNode(result.volumeNode)
    driver.waitUntilIdle()
    assert not driver["results"].isHidden()
    assert result["left"].modelNode.GetDisplayVisibility()


def test_a_result_stays_on_a_scan_that_is_registered_to_its_own(driver, result, held_out_scan):
    other = addVolumeNode(held_out_scan[0], "FLAIR")
    driver.waitUntilIdle()
    transform = make_linear_transform()
    other.SetAndObserveTransformNodeID(transform.GetID())
    transform.SetNodeReferenceID(transform.GetMovingNodeReferenceRole(), other.GetID())
    transform.SetNodeReferenceID(transform.GetFixedNodeReferenceRole(), result.volumeNode.GetID())
    driver["scan"].setCurrentNode(result.volumeNode)
    driver.waitUntilIdle()
    views.showVolume(other)
    driver.waitUntilIdle()
    assert (driver.result, result.visible) == (result, True)


def test_an_edit_is_refitted_while_another_module_is_active(driver, result):
    driver.panel.exit()
    mask = get_segment_voxels(result, "left")
    mask[:, 30:] = False
    importMask(result, "left", mask)
    driver.waitUntilIdle()
    driver.panel.enter()
    assert slicer.util.arrayFromModelPoints(result["left"].modelNode)[:, 1].max() < 7


@pytest.mark.parametrize("change", ["another scan", "segment again"])
def test_place_mode_ends_when_the_result_is_hidden(driver, result, held_out_scan, change):
    driver.clickButton("place")
    if change == "another scan":
        addVolumeNode(held_out_scan[0], "other patient")
        driver.waitUntilIdle()
    else:
        driver.logic.segment(result.volumeNode, None, at=(-15, 0, 0))
        driver.waitUntilIdle()
    assert not markups.isPlacing(result.pointsNode)


def test_manual_segment_is_accepted_with_its_reference_volume(driver, held_out_scan):
    node = segments.addSegmentationNode(addVolumeNode(held_out_scan[0], "first"), "manual")
    mask = replace(held_out_scan[1], voxels=held_out_scan[1].voxels == 1)
    segments.setSegmentVoxels(node, segments.addSegment(node, "bean", "left"), mask)
    addVolumeNode(make_paired_phantom(1)[0], "second")
    driver["caseSet"].setEditText("bean")
    driver.waitUntilIdle()
    driver.clickButton("acceptSegment")
    assert [(case.name, case.side) for case in driver.logic.cases("bean")] == [("first", "left")]


def test_exiting_the_module_ends_place_mode(driver, result):
    driver.clickButton("place")
    driver.panel.exit()
    assert not markups.isPlacing(result.pointsNode)
    driver.panel.enter()
    assert not driver["place"].checked


def test_closing_the_scene_cancels_the_task(driver, result, scene):
    driver.clickButton("segment", wait=False)
    scene.Clear(0)
    driver.waitUntilIdle()
    assert not driver.logic.results()
    assert not driver["segmentMessage"].text


def test_invalid_model_file_gives_one_error_message(driver):
    (driver.directory / "bad.wsm").write_text("not a model")
    driver.clickButton("loadModel", driver.directory / "bad.wsm")
    assert "bad.wsm is not a usable model file" in driver["modelsMessage"].text
    assert driver.logic.models() == ["hippocampus", "brain"]


def test_fit_message_reports_interpolated_slices_once(driver, held_out_scan, monkeypatch):
    monkeypatch.setattr(logging.getLogger("waveletshape"), "propagate", False)  # a note is expected
    image, labels = held_out_scan
    node = segments.addSegmentationNode(addVolumeNode(image, "scan"), "manual")
    segmentId = segments.addSegment(node, "bean", "unpaired")
    voxels = labels.voxels == 1
    voxels[:, ::2] = False
    segments.setSegmentVoxels(node, segmentId, replace(labels, voxels=voxels))
    driver.selectItem("fitDetail", "Coarse")
    driver.clickButton("fit")
    assert driver["fitMessage"].text.count("which were not traced") == 1
    segments.setSegmentVoxels(node, segmentId, replace(labels, voxels=labels.voxels == 1))
    driver.clickButton("fit")
    driver.selectItem("fitDetail", "Full")
    assert driver["fitMessage"].text.endswith("on average.")


def test_missing_pywavelets_prompts_for_installation(driver, result, monkeypatch):
    monkeypatch.setitem(sys.modules, "pywt", None)
    driver.selectItem("fitWavelet", "coif3")
    driver.clickButton("fit", False)
    driver.selectItem("fitWavelet", "Standard")
    assert not driver.dialogs.responses
    assert "needs PyWavelets" in driver["fitMessage"].text


def test_library_directory_is_saved_in_the_settings(driver):
    driver.clickButton("changeLibrary", driver.directory / "other_library")
    assert WaveletSuperquadricLogic().library.directory == driver.directory / "other_library"
    assert driver["libraryFolder"].text.endswith("other_library")


@pytest.fixture
def data_directory(driver):
    for seed in range(3):
        for name, volume in zip(("images", "labels"), make_paired_phantom(seed), strict=True):
            waveletshape.save(volume, driver.directory / f"data/{name}/{seed}.nrrd")
    return driver.directory / "data"


def test_cross_validation_reports_the_dice_coefficient(driver, data_directory, monkeypatch):
    driver.logic.removeCase(driver.logic.importCases(data_directory, "bean", [1])[0])
    fast_task = SimpleNamespace(steps=partial(driver.logic.crossValidate.steps, effort=0.05))
    monkeypatch.setattr(driver.logic, "crossValidate", fast_task)
    driver["caseSet"].setEditText("bean")
    driver.waitUntilIdle()
    driver.clickButton("crossValidate")
    assert float(re.search(r"Dice: (\d\.\d+)", driver["trainMessage"].text)[1]) > 0.8


def test_external_label_maps_are_compared(driver, data_directory, monkeypatch):
    steps = partial(driver.logic.compare.steps, workers=1)
    monkeypatch.setattr(driver.logic, "compare", SimpleNamespace(steps=steps))
    driver.clickButton("CohortOutFolder", driver.directory / "out")
    driver.clickButton("CompareLabelsFolder", data_directory / "labels")
    driver["compareLabel"].text = "1"
    driver.selectItem("compareSide", "Left")
    driver.selectItem("compareFigures", "None")
    driver.clickButton("compare")
    driver["compareLabel"].text = ""
    assert "These modes hold" in driver["compareLegend"].text, driver["compareMessage"].text
    extents_mm = np.ptp(
        slicer.util.arrayFromModelPoints(slicer.util.getNode("Cohort shape")), axis=0
    )
    assert extents_mm.max() == pytest.approx(34, abs=4)


def test_cancelled_cohort_resumes_and_its_review_page_opens(
    driver, data_directory, phantom_model_file, monkeypatch
):
    driver.clickButton("loadModel", phantom_model_file)
    driver.clickButton("CohortScansFolder", data_directory / "images")
    driver.clickButton("CohortOutFolder", driver.directory / "out")
    driver.clickButton("segmentCohort", wait=False)
    while not list(driver.directory.glob("out/*/run.json")):
        slicer.app.processEvents()
    driver.clickButton("cohortCancel")
    assert driver["cohortMessage"].text == "Cancelled."
    driver.clickButton("segmentCohort")
    assert "Clear: 3" in driver["cohortSummary"].text
    opened_urls = []
    desktop_services = SimpleNamespace(openUrl=lambda url: opened_urls.append(url) or True)
    monkeypatch.setattr(qt, "QDesktopServices", desktop_services)
    driver.clickButton("reviewPage")
    assert [Path(url.toLocalFile()) for url in opened_urls] == [
        driver.directory / "out/review.html"
    ]
