"""The shipped `brain` model on the sample head, which is in MNI space."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import waveletshape
from batch_runs import read_rows, run_command
from phantoms import compute_dice
from waveletshape.image.volume import Volume
from waveletshape.io.volumes import read_volume
from waveletshape.models.brain_predictor import StructurePrediction
from waveletshape.segmentation.network_quality import evaluate_surface
from waveletshape.workflows.stored_case import StoredCase

# FreeSurfer's left and right values, and the approximate right centroid in MNI mm.
STRUCTURES = {
    "hippocampus": ((17, 53), (27, -21, -14)),
    "amygdala": ((18, 54), (23, -4, -19)),
    "thalamus": ((10, 49), (11, -18, 7)),
    "caudate": ((11, 50), (13, 10, 10)),
    "putamen": ((12, 51), (25, 2, 0)),
    "pallidum": ((13, 52), (20, -4, -1)),
    "accumbens": ((26, 58), (9, 11, -7)),
    "brain stem": ((16, 16), (0, -29, -33)),
}
IN_LEFT_HIPPOCAMPUS = (-27, -20, -15)


@pytest.fixture(scope="module")
def head(brain_result):
    return brain_result.image


def rotate_header(image, axis, degrees):
    rotation = np.eye(4)
    rotation[:3, :3] = Rotation.from_euler(axis, degrees, degrees=True).as_matrix()
    return replace(image, affine=rotation @ image.affine)


def segment_left_hippocampus(image, at=IN_LEFT_HIPPOCAMPUS):
    result = waveletshape.segment(image, "brain", at=at)
    assert [finding.structure_id for finding in result] == [("hippocampus", "left")]
    return result


def test_structures_pass_at_their_mni_coordinates_with_freesurfer_values(brain_result):
    assert len(brain_result.findings) == 15
    for finding in brain_result:
        values, centroid = STRUCTURES[finding.structure]
        expected = np.multiply(centroid, [-1 if finding.side == "left" else 1, 1, 1])
        assert finding.verdict == "pass", finding.reason
        assert np.linalg.norm(finding.shape.centroid - expected) < 5, finding.structure_id
        voxel_count = np.count_nonzero(
            brain_result.labels.voxels == values[finding.side == "right"]
        )
        assert voxel_count == pytest.approx(finding.volume_mm3, rel=0.05)


def test_neighbouring_structures_barely_overlap(brain_result, head):
    masks = [waveletshape.labels(item.shape, head).voxels.ravel() for item in brain_result]
    indices = [set(np.flatnonzero(mask)) for mask in masks]
    for first, second in combinations(indices, 2):
        assert len(first & second) < 0.02 * min(len(first), len(second))


def test_both_models_give_the_intracranial_volume_of_a_whole_head(brain_result, sample_result):
    assert 1.6e6 < brain_result.icv_mm3 < 2.2e6
    assert sample_result.icv_mm3 == pytest.approx(brain_result.icv_mm3)


def test_inverted_contrast_gives_the_same_hippocampus(brain_result, head):
    inverted = np.where(head.voxels > 12, 150 - head.voxels.clip(0, 140), 0)
    labels = segment_left_hippocampus(replace(head, voxels=inverted)).labels
    assert compute_dice(labels.voxels == 17, brain_result.labels.voxels == 17) > 0.85


def test_head_tilted_by_60_degrees_gives_the_same_voxels(brain_result, head):
    tilted = rotate_header(head, "x", 60)
    point = tilted.to_world(head.to_index(np.array(IN_LEFT_HIPPOCAMPUS)))
    labels = segment_left_hippocampus(tilted, point).labels
    assert compute_dice(labels.voxels == 17, brain_result.labels.voxels == 17) > 0.93


def test_cavity_is_left_out(brain_result, head):
    is_cavity = np.linalg.norm(head.compute_voxel_centres() - (-26, -13, -20), axis=3) < 8
    result = segment_left_hippocampus(
        replace(head, voxels=np.where(is_cavity, 35, head.voxels)), (-29, -28, -9)
    )
    before, after = (
        np.count_nonzero(r.labels.voxels[is_cavity] == 17) for r in (brain_result, result)
    )
    assert after < 0.3 * before


@pytest.mark.parametrize(
    ("cavity_fraction", "fluid_fraction", "is_flagged"),
    [(0, 0.03, False), (0.05, 0, True), (0, 0.05, True), (0.025, 0.025, True)],
)
def test_cavity_beside_and_fluid_inside_add_up_to_a_warning(
    brain_result, cavity_fraction, fluid_fraction, is_flagged
):
    finding = brain_result["hippocampus", "left"]
    structure = waveletshape.load_model("brain").get_structure("hippocampus")
    volume_mm3 = finding.volume_mm3
    predicted = StructurePrediction(
        None, volume_mm3, 0.95, 0, cavity_fraction * volume_mm3, fluid_fraction
    )
    status, reason = evaluate_surface(brain_result.image, structure, predicted, finding.posterior)
    assert (status == "review") == ("cavity" in reason) == is_flagged


def test_structure_outside_the_field_of_view_has_no_volume(head):
    upper = head.crop_to_box((slice(0, None), slice(0, None), slice(62, None)))  # from z = -9 mm
    result = waveletshape.segment(upper, "brain", side="left")
    assert result["hippocampus", "left"].volume_mm3 is None
    assert "field of view" in result["hippocampus", "left"].reason
    assert result["thalamus", "left"].volume_mm3
    assert result.icv_mm3 is None


def test_a_run_names_a_wrong_orientation_and_a_missing_brain(head, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).random((50, 50, 50))
    waveletshape.save(Volume(noise, np.diag([4.0, 4, 4, 1])), "scans/noise.nii")
    waveletshape.save(rotate_header(head, "z", 180), "scans/reversed.nii")
    assert run_command("segment scans --model brain --out out") == 1
    rows = read_rows()
    assert len(rows) == 30
    for row in rows:
        assert {"noise": "No brain", "reversed": "orientation"}[row["id"]] in row["reason"]
        assert not row.get("volume_mm3")


def test_a_run_takes_flair_from_bids_and_keeps_the_intracranial_volume(head, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    waveletshape.save(head, "study/sub-01/anat/sub-01_FLAIR.nii")
    Path("study/dataset_description.json").write_text("{}")
    assert run_command("segment study --model brain --at=-27,-20,-15 --out out") == 0
    (row,) = read_rows()
    assert set(np.unique(read_volume("out/sub-01/labels.nii.gz").voxels)) == {0, 17}
    StoredCase.from_directory(Path("out"), "sub-01").write_correction()
    assert read_rows()[0]["icv_mm3"] == row["icv_mm3"]


def test_fluid_inside_a_structure_does_not_pass(brain_result):
    head, mask = brain_result.image, brain_result.labels.voxels == 17
    core = ndimage.binary_erosion(mask, iterations=2)
    result = waveletshape.segment(
        replace(head, voxels=np.where(core, 30, head.voxels)), "brain", side="left"
    )
    assert result["hippocampus", "left"].verdict == "review"
    assert "lesion" in result["hippocampus", "left"].reason
    assert result["putamen", "left"].verdict == "pass"
