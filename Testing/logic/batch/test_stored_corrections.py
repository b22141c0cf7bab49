"""Corrections that are stored in an output directory."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import waveletshape
from batch_runs import SEGMENT, read_rows, run_command, write_scans
from phantoms import make_paired_phantom
from waveletshape.io.volumes import read_volume
from waveletshape.workflows.correct import BoundaryPoints
from waveletshape.workflows.stored_case import StoredCase


def test_a_correction_reaches_the_table_and_survives_later_runs(capfd):
    write_scans(1)
    run_command(SEGMENT)
    automatic, case = read_rows(), StoredCase.from_directory(Path("out"), "0")
    shape = case.automatic["left"].shape
    points = BoundaryPoints.from_lists((shape.vertices + 3 * shape.normals)[[700]])
    replace(case, points=points).write_correction()
    corrected = read_rows()
    assert float(corrected[0]["volume_mm3"]) > float(automatic[0]["volume_mm3"]) + 10
    assert corrected[1]["volume_mm3"] == automatic[1]["volume_mm3"]
    again = StoredCase.from_directory(Path("out"), "0")
    np.testing.assert_array_equal(again.automatic["left"].shape.vertices, shape.vertices)
    assert run_command(f"{SEGMENT} --side left") == 0
    assert read_rows() == corrected
    waveletshape.save(make_paired_phantom(9)[0], "scans/0.nii")
    assert run_command(SEGMENT) == 1
    assert "corrected by hand" in capfd.readouterr().err
    assert json.loads(Path("out/0/run.json").read_text())["points"]
    assert run_command(f"{SEGMENT} --overwrite") == 0
    assert not read_rows()[0]["corrected"]


def test_labels_that_were_edited_elsewhere_are_kept_and_can_be_measured():
    write_scans(1)
    run_command(SEGMENT)
    labels = read_volume("out/0/labels.nii.gz")
    labels.voxels[:52, 36:] = 0
    waveletshape.save(labels, "out/0/labels.nii.gz")
    run_command(f"{SEGMENT} --side left")
    assert run_command("compare out --patient 0 --against other-side --out study") == 0
    fitted = waveletshape.load_shape("study/shapes/left/0/shape.json")
    assert fitted.volume == pytest.approx((labels.voxels == 1).sum(), rel=0.04)
    StoredCase.from_directory(Path("out"), "0").write_correction()
    np.testing.assert_array_equal(read_volume("out/0/labels.nii.gz").voxels, labels.voxels)
    assert float(read_rows()[0]["volume_mm3"]) == pytest.approx(
        (labels.voxels == 1).sum(), rel=0.03
    )
