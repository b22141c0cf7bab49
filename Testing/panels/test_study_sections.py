"""The panels' way from a cohort to a report, an export and a map of contours."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import qt
import slicer

import waveletshape
from batch_runs import read_rows
from contour_cohorts import BUMP_ANGLE_RAD, make_contour_cohort, write_group_table
from host import application
from populations import make_subject_shape
from WarpletContourLib.logic.curves import addCurve
from WaveletSuperquadricLib.mrml import markups
from WaveletSuperquadricLib.selftest.driver import Driver, drivePanel


@pytest.fixture
def contour_driver():
    with drivePanel(application.open_module("WarpletContour"), Driver) as driver:
        yield driver


def test_study_is_run_shown_opened_and_exported(driver, monkeypatch):
    directory, urls = driver.directory, []
    lines = [f"{n},{n}.vtp,{'ab'[n % 2]},{1_400_000 + 9_000 * n**2}" for n in range(6)]
    (directory / "t.csv").write_text("\n".join(["id,label,group,icv_mm3", *lines]))
    for index in range(6):
        waveletshape.save(make_subject_shape(index, 3 * (index % 2)), directory / f"{index}.vtp")
    steps = partial(driver.logic.compare.steps, permutations=100, workers=1)
    monkeypatch.setattr(driver.logic, "compare", SimpleNamespace(steps=steps))
    driver.clickButton("CohortOutFolder", directory / "out")
    driver.clickButton("CompareLabelsTable", directory / "t.csv")
    driver.selectItem("compareSide", "Left")
    assert not driver["compareReport"].enabled
    driver["compare_test"].text, driver["compareHeadSize"].checked = "group", True
    driver.selectItem("compareFigures", "None")
    driver.clickButton("compare")
    driver["compare_test"].text, driver["compareHeadSize"].checked = "", False
    assert "icv_mm3: numeric" in driver["compareMessage"].text
    (row,) = read_rows(directory / "out/study/volumes.csv")
    assert f"Volume: {float(row['estimate']):+.4g} mm3" in driver["compareLegend"].text
    driver.selectItem("compareKind", "Family-wise p value by TFCE")
    p = [
        float(row["p_tfce"])
        for row in read_rows(directory / "out/study/group b minus a/vertices.csv")
    ]
    shown = slicer.util.arrayFromModelPointData(
        slicer.util.getNode("Cohort shape"), "minus_log10_p_tfce"
    )
    np.testing.assert_allclose(10**-shown, p, rtol=1e-4)
    services = SimpleNamespace(openUrl=lambda url: urls.append(url) or True)
    monkeypatch.setattr(qt, "QDesktopServices", services, raising=False)
    driver.clickButton("compareReport")
    assert [url.toLocalFile() for url in urls] == [(directory / "out/study/report.html").as_posix()]
    driver.selectItem("cohortExportSource", "The study's maps")
    driver.clickButton("cohortExport", directory / "maps")
    assert (directory / "maps/group b minus a/map.shape.gii").is_file()


def test_scenes_curves_are_compared_on_the_mean_outline(contour_driver):
    driver, directory = contour_driver, contour_driver.directory
    for case_id, points in make_contour_cohort().items():
        markups.setPoints(addCurve(case_id, True), np.c_[points[::2], np.full(120, 10)])
    driver.clickButton("GroupTableTable", write_group_table(directory / "people.csv"))
    driver["groups_test"].text = "group"
    driver.clickButton("groups")
    assert "control (8), patient (8)" in driver["groupsMessage"].text
    driver["groupsSignificant"].checked = True
    node = slicer.util.getNode("Mean outline")
    x, y, z = slicer.util.arrayFromModelPoints(node)[
        slicer.util.arrayFromModelPointData(node, "value") != 0
    ].T
    assert np.median(np.arctan2(y, x)) == pytest.approx(BUMP_ANGLE_RAD, abs=0.2)
    assert z.mean() == pytest.approx(10)
    driver.clickButton("exportGroups", directory / "groups")
    assert (directory / "groups/group patient minus control/map.csv").is_file()
