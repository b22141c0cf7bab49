import csv
from pathlib import Path

import numpy as np
import pytest

import waveletshape
from populations import BUMP_VERTEX_INDEX, make_subject_rows, make_subject_shape
from waveletshape.cli.main import main
from waveletshape.io.meshes import read_mesh


@pytest.fixture(scope="module")
def cohort_directory(tmp_path_factory):
    directory, rows = tmp_path_factory.mktemp("cohort"), make_subject_rows(16)
    for index, case_id in enumerate(rows):
        shape = make_subject_shape(index, bump_mm=2 * (index % 2))
        waveletshape.save(shape, directory / f"meshes/{case_id}.vtp")
    rows["002"]["age"], rows["099"] = "n/a", rows.pop("004")
    lines = [
        f"{int(case_id)};{row['group']};{row['age'].replace('.', ',')}"
        for case_id, row in rows.items()
    ]
    (directory / "t.csv").write_text("\n".join(["My study", "ID;Group;Age", *lines]))
    return directory


def run_compare(options):
    common_options = "--out out --permutations 500 --workers 1 --figures none"
    return main(f"compare meshes {common_options} {options}".split())


def test_bump_is_localized_and_excluded_cases_are_reported(cohort_directory, monkeypatch, capfd):
    monkeypatch.chdir(cohort_directory)
    assert run_compare("--table t.csv --test group --covariates age") == 1
    stdout, stderr = capfd.readouterr()
    assert "group: categorical, control (6), patient (8)" in stdout
    assert "Left out: 2 of 8 control, 0 of 8 patient, 1 with no group. That is uneven" in stdout
    for text in ("002 is left out. It has no age", "004 is left out. It has no row", "99 is left"):
        assert text in stderr
    lines = Path("out/group patient minus control/vertices.csv").read_text().splitlines()
    peak = max(csv.DictReader(lines), key=lambda row: float(row["t"]))
    assert float(peak["p_fwe"]) < 0.01
    assert 1 < float(peak["effect_mm"]) < 2.2
    position = waveletshape.load_shape("out/shapes/001/shape.json").vertices[int(peak["vertex"])]
    assert np.linalg.norm(position - make_subject_shape(1, 2).vertices[BUMP_VERTEX_INDEX]) < 4
    volumes = [read_mesh(f"out/modes/mode1-{sign}2sd.vtp").volume for sign in ("minus", "plus")]
    assert volumes[0] < read_mesh("out/mean.vtp").volume < volumes[1]
    fit_times = {path: path.stat().st_mtime_ns for path in Path("out/shapes").rglob("*.json")}
    assert run_compare("") == 0  # this question has two more cases
    assert {path: path.stat().st_mtime_ns for path in fit_times} == fit_times
    question = Path("out/group patient minus control/question.json").read_text()
    assert '"test": "group"' in question
    assert Path("out/group patient minus control/vertices.csv").read_text().splitlines() == lines
    assert "source" not in Path("out/shapes/fits.csv").read_text()
    assert "meshes" not in Path("out/shapes/001/run.json").read_text()


def test_patient_is_compared_with_controls_and_with_one_case(cohort_directory):
    control_options = {"table": cohort_directory / "t.csv", "test": "group", "reference": "control"}
    for options, expected_name, expected_case_count in (
        (control_options, "001 minus controls", 8),
        ({"against": "2"}, "001 minus 002", 2),
    ):
        study = waveletshape.compare(
            cohort_directory / "meshes",
            cohort_directory / "out",  # reuses the fits of the test above
            patient="1",
            workers=1,
            figures="none",
            permutations=500,
            **options,
        )
        (shape_map,) = study.maps.values()
        assert shape_map.name == expected_name
        assert 1 < shape_map.effect.max() < 2.5
        assert len(study.sides["all"].population.ids) == expected_case_count


def test_a_missing_input_is_named(tmp_path):
    with pytest.raises(waveletshape.InputError, match=r"does not exist: .*misspelled"):
        waveletshape.compare(tmp_path / "misspelled", tmp_path / "study")
