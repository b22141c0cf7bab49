import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import warplets
import waveletshape
from outlines import CONTOUR_DIRECTORY, GRAY_MATTER, LEFT_WHITE_MATTER
from phantoms import make_random_shape
from warplets.cli.main import main
from waveletshape.geometry.closest_points import compute_mesh_distances

STORED_SPACE_PATH = Path(__file__).parents[2] / "stored/space-v1.json"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in CONTOUR_DIRECTORY.glob("*.csv"):
        shutil.copy(path, tmp_path)


def run_command(command):
    return main(command.split())


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def test_oblique_slice_of_a_mesh_lies_on_the_mesh_and_in_the_plane():
    shape = make_random_shape()
    waveletshape.save(shape, "shape.vtp")
    assert run_command("analyze shape.vtp --slice=3,-20,11,1,2,2 --out out") == 0
    points = np.array(
        [[float(row[axis]) for axis in "ras"] for row in read_rows("out/shape/points.csv")]
    )
    assert compute_mesh_distances(shape.mesh, points[::8]).max() < 1e-4
    np.testing.assert_allclose((points - (3, -20, 11)) @ (1, 2, 2), 0, atol=1e-2)


def test_analyze_writes_a_summary_tables_and_figures():
    command = "analyze grey.csv --points 512 --segment 32 --terms 4 --modes 2 --out out"
    assert run_command(command) == 0
    rms_mm = json.loads(Path("out/grey/summary.json").read_text())["rms_mm"]
    assert rms_mm == pytest.approx(warplets.analyze(GRAY_MATTER, modes=2).rms_mm)
    table = np.genfromtxt("out/grey/points.csv", delimiter=",", names=True)
    assert np.abs(GRAY_MATTER - (table["x"][0], table["y"][0])).sum(axis=1).min() < 1e-6
    squared_errors = (table["x"] - table["rebuilt_x"]) ** 2 + (table["y"] - table["rebuilt_y"]) ** 2
    assert np.sqrt(squared_errors.mean()) == pytest.approx(rms_mm)
    assert len(read_rows("out/grey/segments.csv")) == 32
    assert float(read_rows("out/grey/spectrum.csv")[2]["rms_mm"]) == pytest.approx(rms_mm)
    images = [np.asarray(Image.open(path)) for path in Path("out/grey").glob("*.png")]
    assert len(images) == 5
    assert all(0.005 < np.mean(image < 200) < 0.3 for image in images)


def test_invalid_contour_gets_an_error_row_and_does_not_stop_the_run(capfd):
    curves = {"a": GRAY_MATTER, "../b": LEFT_WHITE_MATTER[:2]}
    lines = [f"{name},{x},{y}" for name, curve in curves.items() for x, y in curve]
    Path("many.csv").write_text("\n".join(["id,x,y", *lines]))
    assert run_command("analyze many.csv missing.csv --out out") == 1
    failures = [(row["id"], bool(row["error"])) for row in read_rows("out/contours.csv")]
    assert failures == [("many-a", False), ("many-../b", True), ("missing", True)]
    first_line, second_line = capfd.readouterr().err.splitlines()
    assert "too few distinct points" in first_line
    assert "Cannot read missing.csv" in second_line


def test_analyze_applies_a_trained_space():
    assert run_command("train grey.csv white_left.csv --length 40 --slide --out space.json") == 0
    assert run_command("analyze white_right.csv --space space.json --modes 1 --out out") == 0
    summary = json.loads(Path("out/white_right/summary.json").read_text())
    assert (summary["own_space"], summary["settings"]["sliding"]) == (False, True)
    expected = warplets.analyze("white_right.csv", space="space.json", modes=1)
    assert summary["rms_mm"] == expected.rms_mm


def test_search_writes_the_hits_of_the_api():
    command = "search white_left.csv white_right.csv --at=-40,-20 --count 3 --out out"
    assert run_command(command) == 0
    expected = warplets.search(LEFT_WHITE_MATTER, (-40, -20), "white_right.csv").hits[0].distance
    assert float(read_rows("out/hits.csv")[0]["unlikeness_mm"]) == pytest.approx(expected)


def test_compare_writes_the_distances_of_the_api():
    command = "compare white_left.csv --reference white_left.csv white_right.csv --out out"
    assert run_command(command) == 0
    expected = warplets.compare(LEFT_WHITE_MATTER, "white_right.csv").values.max()
    assert float(read_rows("out/departures.csv")[0]["max_mm"]) == pytest.approx(expected)


def test_codebook_numbers_words_from_1():
    assert run_command("codebook white_left.csv grey.csv --words 3 --out out") == 0
    assert {row["word"] for row in read_rows("out/white_left/folds.csv")} == {"1", "2", "3"}


def test_surface_writes_the_errors_of_the_api():
    waveletshape.save(make_random_shape(), "case/shape.json")
    assert run_command("surface case/shape.json --modes 2 --out out") == 0
    errors = [float(row["error_mm"]) for row in read_rows("out/case-shape/vertices.csv")]
    expected = warplets.analyze_surface(make_random_shape(), modes=2).errors
    np.testing.assert_allclose(errors, expected)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("analyze grey.csv --out out --segment 7", "even"),
        ("analyze grey.csv --out out --slice up", "is not a slice"),
        ("analyze grey.csv --out out --space grey.csv", "not a usable shape space"),
        (f"analyze grey.csv --out out --space {STORED_SPACE_PATH} --terms 5", "omit terms"),
        ("analyze grey.csv grey.csv --out out", "same output directory"),
        ("analyze points/points.csv --out .", "would replace the input"),
        ("search out/hits.csv --at=0,0 --out out", "would replace the input"),
        ("train curve.mrk.json --out curve.mrk.json", "would replace the input"),
        ("compare grey.csv --reference missing.csv --out out", "missing.csv"),
    ],
)
def test_invalid_command_prints_one_line_and_exits_with_status_2(capfd, command, message):
    assert run_command(command) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line
    assert not Path("out").exists()
