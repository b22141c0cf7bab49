"""Which cases a study uses, what its output discloses, and what it does not depend on."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import waveletshape
from batch_runs import read_rows, run_command
from phantoms import make_empty_volume, make_paired_phantom
from waveletshape import InputError
from waveletshape.batch.runner import Batch
from waveletshape.batch.workers import IN_PROCESS
from waveletshape.cli.main import main
from waveletshape.io.tables import write_table
from waveletshape.io.volumes import read_volume
from waveletshape.statistics.options import AnalysisOptions
from waveletshape.workflows.compare import compare_cases
from waveletshape.workflows.compare_inputs import Cohort, exclude_other_methods, list_candidates


def write_rows(path, rows):
    write_table(path, list(dict.fromkeys(name for row in rows for name in row)), rows)


@pytest.fixture(scope="module")
def results_directory(tmp_path_factory, phantom_model_file):
    directory = tmp_path_factory.mktemp("results")
    rows = [{"id": f"s{n}", "image": f"SECRET {n}/t1.nii", "name": "SECRET"} for n in range(5)]
    for seed, row in enumerate(rows[:4]):
        waveletshape.save(make_paired_phantom(seed)[0], directory / row["image"])
    write_rows(directory / "cases.csv", rows)
    options = f"--model {phantom_model_file} --side left --out {directory}/out"
    assert run_command(f"segment {directory}/cases.csv {options}") == 1
    return directory / "out"


@pytest.fixture
def results(results_directory, tmp_path, monkeypatch):
    """The rows of `out`, a copy of four passed results and a failed one."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(results_directory, "out")
    return read_rows()


def get_exclusion_reasons():
    candidates = exclude_other_methods(list_candidates(Cohort([Path("out")]), Path("study"))[0])
    return {c.case.id: c.exclusion_reason for c in candidates if c.exclusion_reason}


def change_settings(case_id, **changes):
    record = json.loads((path := Path("out", case_id, "run.json")).read_text())
    record["requests"][0]["settings"] |= changes
    path.write_text(json.dumps(record))


def mark_for_review(case_ids):
    for case_id in case_ids:
        record = json.loads((path := Path("out", case_id, "run.json")).read_text())
        record["rows"][0]["verdict"] = "review"
        path.write_text(json.dumps(record))


def test_study_names_excluded_cases_and_holds_no_path_or_unused_column(results):
    mark_for_review(["s0"])
    Path("out/s1/shape-left.json").write_text("corrupt")
    assert run_command("compare out --out study") == 1
    assert {row["id"] for row in read_rows("study/left-out.csv")} == {"s0", "s1", "s4"}
    assert [row["id"] for row in read_rows("study/scores.csv")] == ["s2", "s3"]
    content = b"".join(path.read_bytes() for path in Path("study").rglob("*") if path.is_file())
    assert b"SECRET" not in content
    assert Path.cwd().name.encode() not in content


@pytest.mark.parametrize("inputs", ["out", "labels.csv --label 1"])
def test_copy_of_an_input_enters_a_study_once(results, phantom_model_file, inputs):
    waveletshape.save(make_paired_phantom(1)[0], "twin.nii.gz")
    run_command(f"segment twin.nii.gz --model {phantom_model_file} --side left --out out")
    case_ids = ["twin", "s0", "s1"]
    write_rows("labels.csv", [{"id": i, "label": f"out/{i}/labels.nii.gz"} for i in case_ids])
    assert run_command(f"compare {inputs} --out study --figures none") == 1
    reasons = {row["id"]: row["reason"] for row in read_rows("study/left-out.csv")}
    assert reasons["twin"] == "Its input is a copy of that of s1."
    assert {row["id"] for row in read_rows("study/scores.csv")} & {"s1", "twin"} == {"s1"}


def test_review_result_needs_acceptance_or_correction(results):
    mark_for_review(["s0", "s1", "s2", "s3"])
    assert len(get_exclusion_reasons()) == 5
    assert main(["accept", "out", "s2"]) == 0
    waveletshape.save(read_volume("out/s1/labels.nii.gz"), "out/s1/labels.nii.gz")
    labels = read_volume("out/s3/labels.nii.gz")
    labels.voxels[:, 40:] = 0
    waveletshape.save(labels, "out/s3/labels.nii.gz")
    assert get_exclusion_reasons().keys() == {"s0", "s1", "s4"}


@pytest.mark.parametrize("changes", [{"model": "0123"}, {"edges": True}, {"tracked": True}])
def test_methods_are_not_mixed(results, changes):
    change_settings("s2", **changes)
    assert get_exclusion_reasons().keys() == {"s2", "s4"}
    change_settings("s3", **changes)
    with pytest.raises(InputError, match="segment all cases in one way"):
        get_exclusion_reasons()


def test_label_option_is_refused_for_results(results, capfd):
    assert run_command("compare out --label 1 --out study") == 2
    assert "--label" in capfd.readouterr().err


def make_twisted_label(seed):
    """Return a tapered piece of a helix, which no rotation takes to its mirror image."""
    volume = make_empty_volume((30, 34, 24), (1.25, 1.25, 1.25))
    scales = np.random.default_rng(seed).uniform(0.9, 1.1, 3)
    x, y, z = np.moveaxis(volume.compute_voxel_centres() / scales, -1, 0)
    radii = np.hypot((x - 4 * np.cos(y / 5)) / 7, (z - 4 * np.sin(y / 5)) / 4.5)
    inside = radii**2 < (1 + 0.025 * y) ** 2 * (1 - (y / 17) ** 2)
    return replace(volume, voxels=inside.astype(np.uint8))


def run_study(directory, labels, sides, test=""):
    rows = []
    for (index, label), side in zip(labels.items(), sides, strict=True):
        waveletshape.save(label, directory / f"{index}.nrrd")
        rows.append({"id": index, "label": f"{index}.nrrd", "side": side, "age": 50 + index**2})
    write_rows(directory / "cases.csv", rows)
    batch, options = Batch(directory / "study", IN_PROCESS), AnalysisOptions(test, permutations=100)
    return compare_cases(Cohort([directory / "cases.csv"]), options, batch, figure_format="none")


def test_results_do_not_depend_on_pose_stated_side_or_order(tmp_path):
    labels, moved = {index: make_twisted_label(index) for index in range(4)}, {}
    for index in reversed(labels):
        transform = np.diag([(-1) ** index, 1, 1, 1.0])
        transform[:3] = Rotation.random(random_state=index).as_matrix() @ transform[:3] + [
            0,
            0,
            0,
            9,
        ]
        moved[index] = replace(labels[index], affine=transform @ labels[index].affine)
    expected = run_study(tmp_path / "a", labels, ["left"] * 4, "age").sides["all"]
    study = run_study(tmp_path / "b", moved, ["right", "left"] * 2, "age")
    actual = study.sides["all"]
    assert not study.warnings
    np.testing.assert_allclose(actual.modes[0].variances, expected.modes[0].variances, rtol=0.01)
    scores = actual.modes[0].scores[np.argsort(actual.population.ids)]
    np.testing.assert_allclose(scores, expected.modes[0].scores, atol=0.02)
    assert np.corrcoef(actual.maps[0].effect, expected.maps[0].effect)[0, 1] > 0.999
    assert "mm per year" in actual.maps[0].summary


@pytest.mark.parametrize("side", ["", "left"])
def test_mirror_image_is_left_out_unless_its_side_is_stated(tmp_path, side):
    labels = {index: make_twisted_label(index) for index in range(4)}
    labels[2] = replace(labels[2], voxels=labels[2].voxels[::-1])
    study = run_study(tmp_path, labels, [side] * 4)
    (message,) = [*study.warnings, *(f"{i} {reason}" for i, reason in study.left_out.items())]
    assert message.startswith("2 ")
    assert "mirror image" in message
    assert ("2" in study.sides["all"].population.ids) == bool(side)
