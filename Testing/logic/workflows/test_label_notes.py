"""Every job reads labels the same way, and reports how it reinterpreted them."""

from dataclasses import replace

import numpy as np
import pytest

import waveletshape
from phantoms import make_paired_phantom, make_phantom_label
from warplets.cli.main import main as run_warplets
from waveletshape import InputError
from waveletshape.cli.main import main
from waveletshape.io.tables import read_table
from waveletshape.training.cases import extract_training_cases
from waveletshape.training.subregion_names import name_subregions
from waveletshape.workflows.case_sets import CaseSet
from waveletshape.workflows.train import LabelSelection, import_cases

LABEL = make_phantom_label(0)


def to_soft_bytes(labels):
    mask = labels.voxels == 1
    soft = 0.7 * mask + 0.3 * np.roll(mask, 1, axis=0)
    return replace(labels, voxels=np.rint(255 * soft).astype("u1"))


def read_row(path):
    return read_table(path, ["id"])[0].cells


@pytest.fixture(autouse=True)
def soft_mask_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    waveletshape.save(to_soft_bytes(LABEL), "soft.nii.gz")


def test_fit_command_reports_threshold_in_log_and_row(caplog):
    assert main(["fit", "soft.nii.gz", "--grid=24x16", "--workers=1", "--out=out"]) == 0
    row = read_row("out/fits.csv")
    assert float(row["volume_mm3"]) == pytest.approx(LABEL.voxels.sum(), rel=0.03)
    assert "thresholded at 127.5" in row["input_note"]
    assert caplog.text.count(row["input_note"]) == 1


def test_warplets_command_reports_threshold_in_log_and_row(caplog):
    assert run_warplets(["analyze", "soft.nii.gz", "--out=out"]) == 0
    assert "thresholded at 127.5" in read_row("out/contours.csv")["input_note"]
    assert "thresholded at 127.5" in caplog.text


def test_evaluate_thresholds_reference(caplog):
    assert waveletshape.evaluate(LABEL, "soft.nii.gz").dice == 1
    assert "soft.nii.gz: Its values are continuous" in caplog.text


def test_soft_training_label_equals_binary_one():
    image, labels = make_paired_phantom(0)
    (expected,) = extract_training_cases(image, labels, [1], None, None)
    (actual,) = extract_training_cases(image, to_soft_bytes(labels), None, None, None)
    np.testing.assert_array_equal(actual.labels.voxels, expected.labels.voxels)
    assert name_subregions([actual], None, None) == {}


def test_training_scan_may_lack_a_value_that_another_has(tmp_path, caplog):
    image, labels = make_paired_phantom(0)
    split_labels = labels.voxels.copy()
    split_labels[:, 32:][split_labels[:, 32:] == 1] = 3
    waveletshape.save(image, "scan.nii")
    waveletshape.save(labels, "whole.nii")
    waveletshape.save(replace(labels, voxels=split_labels), "split.nii")
    table = tmp_path / "cases.csv"
    table.write_text("id,image,label\na,scan.nii,whole.nii\nb,scan.nii,split.nii\n")
    case_set = CaseSet(tmp_path / "set")
    with pytest.raises(InputError, match="No label map has the value 7"):
        import_cases(case_set, table, LabelSelection([1, 7]))
    assert not case_set.list_cases()
    accepted = import_cases(case_set, table, LabelSelection([1, 3]))
    assert [case.volume_mm3 for case in accepted] == [(labels.voxels == 1).sum()] * 2
    assert "whole.nii: It has no label 3." in caplog.text


def test_scan_is_rejected_as_training_label():
    image, _ = make_paired_phantom(0)
    with pytest.raises(InputError, match="is a scan"):
        waveletshape.train([(image, image)])
