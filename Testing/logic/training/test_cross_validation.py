import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import waveletshape
from phantoms import make_paired_phantom
from waveletshape import InputError
from waveletshape.cli.main import main
from waveletshape.training.cases import extract_training_cases
from waveletshape.training.cross_validation import assign_folds


def test_cases_of_one_subject_get_the_same_fold(held_out_scan):
    (case,) = extract_training_cases(*held_out_scan, [1], None, None)
    cases = [replace(case, subject_id=subject_id) for subject_id in "abcabcdd"]
    folds = assign_folds(cases, 2, seed=0)
    assert len({(case.subject_id, fold) for case, fold in zip(cases, folds, strict=True)}) == 4
    assert sorted(folds) == 4 * [1] + 4 * [2]
    with pytest.raises(InputError, match="from 2 to 4"):
        assign_folds(cases, 5, seed=0)


def test_cross_validation_reports_mislabeled_case(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed in range(8):
        image, labels = make_paired_phantom(seed)
        waveletshape.save(image, f"set/images/{seed}.nrrd")
        shifted = np.roll(labels.voxels, 4 * (seed == 5), axis=2)
        waveletshape.save(replace(labels, voxels=shifted), f"set/labels/{seed}.nrrd")
    command = "train set --label 1 --folds 2 --grid 16 --effort 0.15 --out m.wsm"
    assert main(command.split()) == 0
    rows = list(csv.DictReader(Path("m.folds.csv").read_text().splitlines()))
    assert [row["id"] for row in rows if row["doubt"]] == ["5"]
    assert np.median([float(row["dice"]) for row in rows]) > 0.85
    assert "5 unpaired: Dice" in capsys.readouterr().out
