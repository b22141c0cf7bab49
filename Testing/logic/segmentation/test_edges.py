import numpy as np
import pytest

import waveletshape
from waveletshape.cli.main import main
from waveletshape.workflows.inputs import as_volume

AXES = np.array([7, 9, 12])
VOLUME = 4 / 3 * np.pi * AXES.prod()


def make_scan(centre):
    positions = np.moveaxis(np.mgrid[:56, :56, :56], 0, -1) - centre
    inside = ((positions / AXES) ** 2).sum(axis=-1) < 1
    return 100.0 * inside + np.random.default_rng(0).normal(50, 8, inside.shape), np.eye(4)


@pytest.mark.parametrize("start", [{"at": (27, 29, 26)}, {"box": [(20, 18, 15), (36, 38, 41)]}])
def test_edges_find_a_plain_object_with_no_training(start):
    (finding,) = waveletshape.segment(make_scan(28), None, **start).findings
    assert finding.shape.volume == pytest.approx(VOLUME, rel=0.1)


def test_tracking_follows_an_object_beyond_its_first_position():
    positions = [(20 + 3 * frame, 28, 28) for frame in range(5)]
    results = waveletshape.track(map(make_scan, positions), None, at=positions[0])
    for result, position in zip(results, positions, strict=True):
        shape = result.findings[0].shape
        assert shape.area_weights @ shape.vertices == pytest.approx(position, abs=1)


def test_the_commands_track_explore_and_measure(tmp_path, capsys):
    frames = [str(tmp_path / f"frame{number}.nii.gz") for number in range(2)]
    for number, path in enumerate(frames):
        waveletshape.save(as_volume(make_scan(27 + number)), path)
    assert main(["track", *frames, "--edges", "--at=27,27,27", "--out", str(tmp_path)]) == 0
    shape = tmp_path / "frame1" / "shape.json"
    assert waveletshape.load_shape(shape).volume == pytest.approx(VOLUME, rel=0.1)
    changes = ["--levels", "0", "--roughness", "1", "--degree", "2"]
    assert main(["explore", str(shape), *changes, "--out", str(tmp_path / "rough")]) == 0
    capsys.readouterr()
    assert main(["degree", str(tmp_path / "rough" / "shape.json")]) == 0
    assert float(capsys.readouterr().out.split()[-1]) == pytest.approx(2, abs=0.2)
