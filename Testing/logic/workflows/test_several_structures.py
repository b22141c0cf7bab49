"""A model of three structures, two of which touch, through every workflow."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import waveletshape
from batch_runs import read_rows
from phantoms import compute_dice
from three_structures import make_three_structure_phantom
from waveletshape import InputError
from waveletshape.cli.main import main
from waveletshape.io.volumes import read_volume
from waveletshape.models.model import Model
from waveletshape.structures import Label, LabelTable, StructureId
from waveletshape.workflows.correct import BoundaryPoints, correct_segmentation
from waveletshape.workflows.stored_case import StoredCase

VALUES = {
    ("bean", "left"): 1,
    ("bean", "right"): 2,
    ("ball", "unpaired"): 3,
    ("cap", "unpaired"): 5,
}


@pytest.fixture(scope="module")
def result(three_structure_model, three_structure_scan):
    return waveletshape.segment(three_structure_scan[0], three_structure_model)


@pytest.fixture
def model_file(tmp_path, monkeypatch, three_structure_model):
    """The model with label values that are not the defaults."""
    monkeypatch.chdir(tmp_path)
    labels = three_structure_model.label_table
    table = LabelTable({key: Label(20 - label.value, label.color) for key, label in labels.items()})
    waveletshape.save(replace(three_structure_model, label_table=table), "three.wsm")
    return "three.wsm"


def test_every_structure_has_its_result_label_and_color(result, three_structure_scan):
    assert [finding.structure_id for finding in result] == list(VALUES)
    for value in VALUES.values():
        expected = three_structure_scan[1].voxels == value
        assert compute_dice(result.labels.voxels == value, expected) > 0.88
    assert len({label.color for label in result.label_table.values()}) == len(VALUES)


def test_a_key_must_identify_one_structure(result):
    assert result["left"] is result["bean", "left"]
    assert result["cap"].shape is result.shapes["cap", "unpaired"]
    with pytest.raises(KeyError, match="matches 2 structures"):
        result["unpaired"]


def test_touching_structures_get_the_same_labels_in_any_order(result):
    enlarged = tuple(replace(finding, shape=finding.shape.scaled(1.2)) for finding in result)
    forward, backward = (replace(result, findings=enlarged[::step]).labels for step in (1, -1))
    ball, cap = (waveletshape.labels(item.shape, result.image).voxels for item in enlarged[2:])
    assert set(forward.voxels[(ball & cap) > 0]) == {3, 5}
    np.testing.assert_array_equal(forward.voxels, backward.voxels)


def test_a_structure_cannot_occur_twice(result, three_structure_model):
    with pytest.raises(InputError, match="Left bean occurs 2 times"):
        replace(result, findings=(result["left"], result["left"]))
    with pytest.raises(InputError, match="occurs 2 times"):
        Model.from_structures(2 * three_structure_model.structures)


def test_a_seed_point_or_a_side_selects_structures(three_structure_model, three_structure_scan):
    image = three_structure_scan[0]
    for options, expected in (({"at": (0, 10, 0)}, "cap"), ({"side": "right"}, "bean")):
        (finding,) = waveletshape.segment(image, three_structure_model, **options)
        assert finding.structure == expected


def test_a_point_on_a_shared_boundary_moves_both_structures(result):
    ball = result["ball"].shape
    point = ball.vertices[ball.vertices[:, 1].argmax()] + (0, 1.5, 0)  # inside the cap
    corrected = correct_segmentation(
        result, BoundaryPoints.from_lists([point], shape_indices=[2]), {}
    )
    assert corrected["ball"].volume_mm3 > result["ball"].volume_mm3 + 5
    assert corrected["cap"].volume_mm3 < result["cap"].volume_mm3 - 5
    assert corrected["bean", "left"].shape is result["bean", "left"].shape


def test_a_point_on_a_free_boundary_moves_only_its_structure(result):
    ball = result["ball"].shape
    point = ball.vertices[ball.vertices[:, 1].argmin()] - (0, 1.5, 0)
    corrected = correct_segmentation(result, BoundaryPoints.from_lists([point]), {})
    assert corrected["ball"].volume_mm3 > result["ball"].volume_mm3 + 5
    assert corrected["cap"].shape is result["cap"].shape


def test_a_run_keeps_structures_apart_in_rows_files_and_corrections(
    model_file, three_structure_scan, capsys
):
    waveletshape.save(three_structure_scan[0], "scan.nii")
    assert main(["segment", "scan.nii", "--model", model_file, "--out", "out"]) == 0
    assert "scan left bean:" in capsys.readouterr().out
    rows, labels = read_rows("out/results.csv"), read_volume("out/scan/labels.nii.gz")
    assert [(row["structure"], row["side"]) for row in rows] == list(VALUES)
    assert [bool(row["asymmetry_percent"]) for row in rows] == [True, True, False, False]
    for row, value in zip(rows, VALUES.values(), strict=True):
        shape = waveletshape.load_shape(f"out/scan/shape-{row['structure']}-{row['side']}.json")
        assert shape.volume == pytest.approx(float(row["volume_mm3"]), abs=0.1)
        assert (labels.voxels == 20 - value).sum() == pytest.approx(shape.volume, rel=0.06)
    mask = replace(
        labels, voxels=(labels.voxels == 17) & (labels.compute_voxel_centres()[..., 2] < 3)
    )
    masks = {StructureId("ball", "unpaired"): mask}
    replace(StoredCase.from_directory(Path("out"), "scan"), manual_masks=masks).write_correction()
    volumes = [float(row["volume_mm3"]) for row in read_rows("out/results.csv")]
    expected = [float(row["volume_mm3"]) for row in rows]
    assert volumes == [*expected[:2], mask.voxels.sum(), expected[3]]
    assert list(StoredCase.from_directory(Path("out"), "scan").manual_masks) == list(masks)


def test_evaluate_and_compare_take_the_structure_that_is_named(model_file, capsys):
    for seed in (50, 51):
        image, labels = make_three_structure_phantom(seed)
        waveletshape.save(image, f"scans/{seed}.nii")
        waveletshape.save(labels, f"references/{seed}.nii")
    assert main(["segment", "scans", "--model", model_file, "--out", "out", "--workers=1"]) == 0
    evaluate = ["evaluate", "out", "references", "--label=5"]
    compare = ["compare", "out", "--out", "study", "--workers=1"]
    for command in (evaluate, [*compare, "--structure=hat"]):
        assert main(command) == 2
        assert "bean, ball, cap" in capsys.readouterr().err
        assert main([*command, "--structure=cap"]) == 0
    assert min(float(row["dice"]) for row in read_rows("out/evaluation.csv")) > 0.88
    expected = float(read_rows("out/results.csv")[3]["volume_mm3"])
    assert read_rows("study/case-volumes.csv")[0] == {"id": "50", "cap_volume_mm3": str(expected)}
