"""A study of segmentation results: its volumes, questions, report and figures."""

import re
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from PIL import Image

import waveletshape
from batch_runs import read_files, read_rows, run_command, write_rows
from three_structures import make_three_structure_phantom
from waveletshape.batch.runner import Batch
from waveletshape.batch.workers import IN_PROCESS
from waveletshape.statistics.options import AnalysisOptions
from waveletshape.workflows import compare
from waveletshape.workflows.compare_inputs import Cohort

COMPARE = "compare out --out study --permutations 100"
GROUP_NAMES = ("<b>$a$", "=b")


@pytest.fixture(scope="module")
def cohort_directory(tmp_path_factory, three_structure_model):
    """Results of three structures in `out`, and a ninth case's in `patient`; all are accepted."""
    directory, rows = tmp_path_factory.mktemp("cohort"), []
    waveletshape.save(three_structure_model, directory / "model.wsm")
    for index in range(9):
        waveletshape.save(make_three_structure_phantom(index)[0], directory / f"{index}.nii")
        cells = {"group": GROUP_NAMES[index % 2], "age": 40 + index**2 / 2}
        rows.append({"id": f"s{index}", "image": f"{index}.nii"} | cells)
    for name, cases in (("out", rows[:8]), ("patient", rows[8:])):
        write_rows(cases, directory / "cases.csv")
        options = f"--model {directory}/model.wsm --out {directory / name}"
        run_command(f"segment {directory}/cases.csv {options}")
        waveletshape.accept(directory / name, [case["id"] for case in cases])
    return directory


@pytest.fixture(autouse=True)
def working_directory(cohort_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(cohort_directory / "out", "out")


def run_study(options, structure=None):
    batch, cohort = Batch(Path("study"), IN_PROCESS), Cohort([Path("out")], structure=structure)
    return compare.compare_cases(cohort, options, batch, figure_format="none")


def test_every_structure_is_tested_on_the_results_own_volumes():
    Path("out/review.csv").write_text("id,structure,decision\ns0,cap,rejected")
    study = run_study(AnalysisOptions("age", "group", permutations=100))
    assert list(study.sides) == ["left bean", "right bean", "ball", "cap"]
    assert study.left_out["s0 unpaired cap"] == "It was rejected in review."
    assert "s0" in study.sides["ball"].population.ids
    assert len(repr(study) + repr(study.sides) + repr(study.maps)) < 2000
    results = pd.read_csv("out/results.csv").query("structure == 'cap' and id != 's0'")
    fit = smf.ols("volume_mm3 ~ age + group", results).fit()
    row = pd.read_csv("study/volumes.csv").set_index("structure").loc["cap"]
    expected = [7, fit.params["age"], *fit.conf_int().loc["age"], fit.pvalues["age"]]
    assert row[["n", "estimate", "ci_low", "ci_high", "p"]].tolist() == pytest.approx(
        expected, rel=1e-5
    )
    assert row["unit"] == "mm3 per year"
    # A user can repeat the vertex-wise model from the exported tables alone.
    table = pd.read_csv("study/bean/left/displacements.csv").merge(
        pd.read_csv("study/bean/left/scores.csv")
    )
    expected_t = smf.ols("vertex_100 ~ age + group", table).fit().tvalues["age"]
    assert study.maps["left bean, age"].vertices.t[100] == pytest.approx(expected_t, abs=0.02)
    assert not Path("study/shapes").exists()


def test_structures_are_placed_as_in_the_scans():
    study, stored = run_study(AnalysisOptions()), Path("out/s1")
    keys = "bean-left", "bean-right", "ball-unpaired", "cap-unpaired"
    centroids = np.array(
        [waveletshape.load_shape(stored / f"shape-{key}.json").centroid for key in keys]
    )
    np.testing.assert_allclose(
        study.compute_positions(), centroids - centroids.mean(axis=0), atol=4
    )


def test_report_is_self_contained_and_says_what_was_run():
    Path("out/review.csv").write_text("id,decision\ns0,rejected")
    assert (
        run_command(f"{COMPARE} --test group:age --structure ball,cap --figures svg --seed 7") == 1
    )
    page = Path("study/report.html").read_text(encoding="utf-8")
    assert GROUP_NAMES[0] not in page
    assert {source[:22] for source in re.findall(r'(?:src|href)="([^"]*)"', page)} == {
        "data:image/png;base64,"
    }
    text = unescape(re.sub(r"(<[^>]*>)+", "|", page))
    for expected in (
        "|Given|8|",
        "|Left out: It was rejected in review|1|0|",
        "|Subjects|7|3|4|",
        "100 Freedman-Lane permutations of the residuals between subjects (seed 7)",
        f"WaveletShape {waveletshape.__version__}",
        "Vemuri and A. Radisavljevic",
        "Bhalerao and R. Wilson",
    ):
        assert expected in text
    (directory,) = Path("study/questions").glob("*/figures")
    assert (
        len(list(directory.glob("*.png")))
        == len(list(directory.glob("*.svg")))
        == page.count("<img")
        == 4
    )
    (path,) = directory.glob("map*all structures.png")
    with Image.open(path) as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1)
    figure_text = unescape(path.with_suffix(".svg").read_text(encoding="utf-8"))
    for expected in (GROUP_NAMES[0], "mm per year", "n = 7; adjusted for group and age", ">A<"):
        assert expected in figure_text


def test_new_question_keeps_the_earlier_one_and_a_repeat_changes_nothing():
    assert run_command(command := f"{COMPARE} --structure ball --test age") == 0
    first_files = read_files("study")
    assert run_command(command) == 0
    assert read_files("study") == first_files
    assert run_command(f"{command} --covariates group --figures none") == 0
    question_files = read_files("study/questions/age in ball")
    assert len(question_files) > 8
    assert question_files.items() <= first_files.items()
    assert 'href="questions/age%20in%20ball/report.html"' in Path("study/report.html").read_text()


@pytest.mark.parametrize("subdirectory", ["", "s8"])
def test_patient_may_lie_outside_the_controls_directory(cohort_directory, subdirectory):
    options = AnalysisOptions(
        patient=cohort_directory / "patient" / subdirectory, covariates="age", permutations=100
    )
    study = run_study(options, "ball")
    assert list(study.maps) == ["s8 minus controls"]
    assert study.volumes[0].df == 6
    assert cohort_directory.name.encode() not in b"".join(read_files("study").values())


def test_two_visits_get_a_paired_test():
    write_rows(
        [{"id": f"s{n}", "Subject": n // 2, "visit": "ab"[n % 2]} for n in range(8)], "t.csv"
    )
    assert run_command(f"{COMPARE} --table t.csv --test visit --structure ball --figures none") == 0
    volumes = pd.read_csv("study/case-volumes.csv")
    changes = volumes.pivot(index="subject", columns="visit", values="ball_volume_mm3").eval(
        "b - a"
    )
    (row,) = read_rows("study/volumes.csv")
    assert float(row["t"]) == pytest.approx(changes.mean() / changes.sem(), rel=1e-3)
    assert "tested within subjects" in Path("study/report.html").read_text(encoding="utf-8")


def test_without_matplotlib_the_report_has_the_plain_maps(monkeypatch, capfd):
    monkeypatch.setattr(compare, "find_spec", lambda _name: None)
    assert run_command(f"{COMPARE} --test age --structure ball,cap") == 0
    assert "install matplotlib" in capfd.readouterr().out
    assert Path("study/report.html").read_text(encoding="utf-8").count("<img") == 2
