"""Files that earlier releases wrote."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import waveletshape
from batch_runs import read_files, read_rows, write_rows
from dicom_files import list_slices, write_enhanced
from phantoms import compute_dice, make_ribbon_phantom
from waveletshape import InputError
from waveletshape.cli.main import main
from waveletshape.io.volumes import from_sitk, read_volume, to_sitk
from waveletshape.serialization.findings import read_findings
from waveletshape.serialization.run_records import hash_arrays, read_run_record
from waveletshape.workflows.stored_case import StoredCase

STORED_DIRECTORY = Path(__file__).parents[2] / "stored"


def test_version_1_shape_loads():
    shape = waveletshape.load_shape(STORED_DIRECTORY / "shape-v1.json")
    expected = np.load(STORED_DIRECTORY / "shape-v1-vertices.npy")
    np.testing.assert_allclose(shape.vertices, expected, atol=1e-4)


def test_version_1_model_segments(held_out_scan):
    image, truth = held_out_scan
    result = waveletshape.segment(image, STORED_DIRECTORY / "model-v1.wsm", side="left")
    assert compute_dice(result.labels.voxels == 1, truth.voxels == 1) > 0.9


def test_version_2_model_segments_with_subregions(held_out_scan):
    image, truth = held_out_scan
    result = waveletshape.segment(image, STORED_DIRECTORY / "model-v2.wsm", side="left")["left"]
    assert waveletshape.evaluate(result.shape, truth, label=1).dice > 0.85
    assert list(result.part_volumes_mm3) == ["front", "back"]


def test_version_3_model_segments():
    image, truth = make_ribbon_phantom(7)
    result = waveletshape.segment(image, STORED_DIRECTORY / "model-v3.wsm")
    assert compute_dice(result.labels.voxels > 0, truth.voxels > 0) > 0.9


def test_version_4_model_segments_each_structure(three_structure_scan):
    image, truth = three_structure_scan
    result = waveletshape.segment(image, STORED_DIRECTORY / "model-v4.wsm")
    assert [finding.structure for finding in result] == ["ball", "cap"]
    for actual_value, expected_value in ((1, 3), (3, 5)):
        actual, expected = result.labels.voxels == actual_value, truth.voxels == expected_value
        assert compute_dice(actual, expected) > 0.9


def test_version_1_run_loads():
    (result,), _ = read_findings(STORED_DIRECTORY / "run-v1/automatic.wsr")
    (row,) = read_run_record(STORED_DIRECTORY / "run-v1").rows
    assert result.volume_mm3 == pytest.approx(row["volume_mm3"], abs=0.1)
    assert result.part_volumes_mm3["back"] == pytest.approx(row["part_back_mm3"], abs=0.1)


def test_version_2_run_loads():
    findings, _ = read_findings(STORED_DIRECTORY / "run-v2/automatic.wsr")
    record = read_run_record(STORED_DIRECTORY / "run-v2")
    assert (record.case_id, len(record.points), record.shape_indices) == ("a", 1, [0])
    assert [row["corrected"] for row in record.rows] == ["yes", ""]
    assert [request.settings["side"] for request in record.requests] == ["right"]
    assert findings[1].volume_mm3 == pytest.approx(record.rows[1]["volume_mm3"], abs=0.1)


def test_version_1_output_directory_is_resumed_and_opened_with_its_correction(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(STORED_DIRECTORY / "output-v1.zip")
    files, rows = read_files("out/a"), read_rows()
    model = STORED_DIRECTORY / "model-v2.wsm"
    assert main(["segment", "scans", f"--model={model}", "--out=out", "--workers=1"]) == 0
    assert {path.name for path, _ in files.items() ^ read_files("out/a").items()} == {"run.json"}
    for row, previous, corrected in zip(read_rows(), rows, ("yes", ""), strict=True):
        assert row.items() >= (previous | {"corrected": corrected, "source": row["source"]}).items()
    case = StoredCase.from_directory(Path("out"), "a")
    assert (len(case.points), [key.side for key in case.corrected_ids]) == (1, ["left"])


def write_enhanced_scan(scan, path):
    write_enhanced(path, [(*frame, 1, 3) for frame in list_slices(scan)])


def write_unoriented_scan(scan, path):
    sitk.WriteImage(sitk.DICOMOrient(to_sitk(scan), "LPS"), str(path))
    path.write_bytes(re.sub(rb"TransformMatrix.*\n", b"", path.read_bytes(), count=1))


@pytest.mark.parametrize(
    ("name", "write_scan", "cause"),
    [
        ("a.dcm", write_enhanced_scan, "version 0.3.0 decoded its scan differently"),
        ("a.mha", write_unoriented_scan, "no orientation"),
    ],
)
def test_version_1_result_opens_if_its_scan_is_now_decoded_differently_or_refused(
    tmp_path, monkeypatch, capfd, name, write_scan, cause
):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(STORED_DIRECTORY / "output-v1.zip")
    scan, path, record_path = read_volume("scans/a.nii.gz"), tmp_path / name, Path("out/a/run.json")
    write_scan(scan, path)
    expected = from_sitk(sitk.ReadImage(str(path)))  # as version 0.3.0 read it
    changes = {"source": str(path), "content": hash_arrays(expected.voxels, expected.affine)}
    record_path.write_text(json.dumps(json.loads(record_path.read_text()) | changes))
    write_rows([row | {"source": str(path)} for row in read_rows()])
    for _ in range(2):  # storing it migrates the record
        case = StoredCase.from_directory(Path("out"), "a")
        np.testing.assert_array_equal(case.automatic.image.voxels, expected.voxels)
        assert (len(case.points), len(case.automatic.shapes_by_structure)) == (1, 2)
        case.write_correction()
    files, model = read_files("out/a"), STORED_DIRECTORY / "model-v2.wsm"
    assert main(["segment", name, f"--model={model}", "--out=out", "--workers=1"]) == 1
    assert cause in capfd.readouterr().err
    assert read_files("out/a") == files
    write_scan(replace(scan, voxels=scan.voxels[::-1]), path)
    with pytest.raises(InputError, match=r"has changed since|no orientation"):
        StoredCase.from_directory(Path("out"), "a")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 9}, "update"),
        ({"rows": []}, "incomplete"),
        ({"files": {"../x": ""}}, "outside"),
    ],
)
def test_invalid_version_1_run_record_is_rejected(tmp_path, changes, message):
    record = json.loads((STORED_DIRECTORY / "run-v1/run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(record | changes))
    with pytest.raises(InputError, match=message):
        read_run_record(tmp_path)
