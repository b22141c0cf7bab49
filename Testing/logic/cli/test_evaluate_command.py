import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import waveletshape
from phantoms import compute_dice, make_paired_phantom
from waveletshape.cli.main import main


def test_evaluate_scores_each_side_and_counts_missing_result(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    labels = make_paired_phantom(0)[1]
    shifted = np.roll(labels.voxels, 1, 2)
    waveletshape.save(replace(labels, voxels=labels.voxels * 10), "truth.nrrd")
    waveletshape.save(replace(labels, voxels=shifted), "out/a/labels.nii.gz")
    Path("t.csv").write_text("id,label\na,truth.nrrd\nb,truth.nrrd\n")
    assert main(["evaluate", "out", "t.csv", "--label=10", "--side=left", "--mirror-label=20"]) == 0
    rows = list(csv.DictReader(Path("out/evaluation.csv").read_text().splitlines()))
    expected = [compute_dice(shifted == value, labels.voxels == value) for value in (1, 2)]
    assert [float(row["dice"]) for row in rows] == pytest.approx([*expected, 0, 0], abs=1e-4)
    assert f"Dice {sum(expected) / 4:.4f}" in capsys.readouterr().out


def test_parts_are_matched_by_value_or_name(tmp_path, monkeypatch, sample_result):
    monkeypatch.chdir(tmp_path)
    crop = sample_result.image.crop_to_box((slice(35, 145), slice(65, 150), slice(30, 100)))
    waveletshape.save(result := replace(sample_result, image=crop), "out/a")
    parts = result.part_labels
    waveletshape.save(replace(parts, voxels=np.uint8([0, 5, 6, 8, 7])[parts.voxels]), "a.nrrd")
    Path("t.csv").write_text("id,label\na,a.nrrd\n")

    def evaluate_parts(options):
        assert main(["evaluate", "out", "t.csv", *options.split()]) == 0
        rows = csv.DictReader(Path("out/evaluation.csv").read_text().splitlines())
        return {row["part"]: float(row["dice"]) for row in rows if row["part"]}

    assert evaluate_parts("--label=6,5 --side=left") == {"5": 1, "6": 1}
    assert evaluate_parts("--label=7,8 --side=right --parts=posterior,anterior") == {"7": 1, "8": 1}
    assert evaluate_parts("--label=5,8") == {}
    assert main(["evaluate", "out", "t.csv", "--label=5,6", "--parts=head,tail"]) == 2
