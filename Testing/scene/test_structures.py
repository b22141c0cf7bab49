"""Results with several structures, two of which touch, and every version of the scene record."""

import json
from pathlib import Path

import numpy as np
import pytest
import slicer
import vtk

import waveletshape
from host.helpers import (
    compute_surface_distance,
    get_point_outside,
    get_segment_voxels,
    save_and_close,
)
from phantoms import SMALL_BASIS, make_empty_volume
from waveletshape import InputError
from waveletshape.cli.main import main
from waveletshape.io.volumes import read_volume
from waveletshape.segmentation.result import Finding, Segmentation
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.structures import Label, LabelTable, StructureId
from WaveletSuperquadricLib.logic.corrections import Corrections, observeCorrections
from WaveletSuperquadricLib.logic.result import Result
from WaveletSuperquadricLib.mrml import segments
from WaveletSuperquadricLib.mrml.tasks import runToCompletion
from WaveletSuperquadricLib.mrml.volumes import addVolumeNode

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
LEFT_CAUDATE, RIGHT_CAUDATE = StructureId("caudate", "left"), StructureId("caudate", "right")
LEFT_PUTAMEN, RIGHT_PUTAMEN = StructureId("putamen", "left"), StructureId("putamen", "right")
# The name has the separators of MRML's node references.
VENTRICLE = StructureId("ventricle: 3rd; body", "unpaired")
LABEL_TABLE = LabelTable(
    {
        LEFT_CAUDATE: Label(11, (200, 0, 0)),
        RIGHT_CAUDATE: Label(50, (0, 200, 0)),
        RIGHT_PUTAMEN: Label(51, (9, 9, 9)),
        LEFT_PUTAMEN: Label(12, (0, 0, 200)),
        VENTRICLE: Label(14, (90, 90, 0)),
    }
)
# Inside the left caudate, and 2 mm outside the left putamen.
POINT_IN_CAUDATE = (-13, 6.5, 0)


def make_segmentation():
    """Return ellipsoids: the left caudate and putamen overlap; the right putamen failed."""
    findings = []
    centres_and_widths = [(-10, 5), (10, 6), None, (-19.2, 5), (0, 3)]
    for structure_id, geometry in zip(LABEL_TABLE, centres_and_widths, strict=True):
        if geometry is None:
            findings.append(Finding(structure_id, "failed", "It is outside the scan."))
            continue
        superquadric = Superquadric((geometry[1], 10.0, 7.0), (1.0, 1.0), (0.0, 0.0))
        shape = Shape.from_superquadric(
            SMALL_BASIS, superquadric, (geometry[0], 0, 0), np.array([1.0, 0, 0, 0])
        )
        findings.append(Finding(structure_id, "pass", "", shape, np.full(len(shape.vertices), 0.5)))
    image = make_empty_volume((60, 32, 24))
    image.voxels[:, :, 12:] = 100  # a constant image cannot be accepted for training
    return Segmentation(image, tuple(findings), LABEL_TABLE)


def add_result():
    segmentation = make_segmentation()
    scan = addVolumeNode(segmentation.image, "scan")
    return runToCompletion(Result.addToScene(segmentation, "nuclei", scan))


def merge_segments(result):
    """Return the label map of `result`, whose segments must not overlap."""
    labels = np.zeros(result.volumeNode.GetImageData().GetDimensions(), np.uint8)
    for result_side in result.segmentedSides:
        structure_id = result_side.structureId
        mask = get_segment_voxels(result, structure_id)
        assert not labels[mask].any()
        labels[mask] = result.labelTable[structure_id].value
    return labels


def get_volumes(result):
    return {result_side.structureId: result_side.volumeMm3 for result_side in result.sides}


def list_changed_structures(result, volumes):
    return [key for key, volume in get_volumes(result).items() if volume != volumes[key]]


@pytest.fixture
def nuclei():
    return add_result()


@pytest.fixture
def observer():
    errors = []
    observer = observeCorrections(errors.append)
    yield observer
    observer.removeObservers()
    assert not any(errors)


def test_every_structure_has_its_surface_segment_label_and_colour(nuclei):
    expected = make_segmentation()
    assert (nuclei.structure, nuclei.labelTable) == ("nuclei", LABEL_TABLE)
    np.testing.assert_array_equal(merge_segments(nuclei), expected.labels.voxels)
    assert get_volumes(nuclei) == {item.structure_id: item.volume_mm3 for item in expected}
    for result_side in nuclei.segmentedSides:
        structure_id = result_side.structureId
        segment = nuclei.segmentationNode.GetSegmentation().GetSegment(result_side.segmentId)
        assert segment.GetName() == structure_id.display_name
        assert result_side.modelNode.GetName() == f"scan {structure_id.display_name.lower()}"
        assert result_side.color == LABEL_TABLE[structure_id].color
        for color in (segment.GetColor(), result_side.modelNode.GetDisplayNode().GetColor()):
            np.testing.assert_allclose(np.multiply(color, 255), result_side.color)
        assert result_side.volumeIntervalMm3 == expected[structure_id].posterior.volume_interval()
    segment = nuclei.segmentationNode.GetSegmentation().GetSegment(nuclei[LEFT_PUTAMEN].segmentId)
    segment.GetTag("TerminologyEntry", entry := vtk.reference(""))
    assert "~SCT^89278009^Putamen~SCT^7771000^Left~" in entry


def test_a_key_must_match_exactly_one_structure(logic, nuclei):
    assert nuclei["caudate", "left"].structureId == LEFT_CAUDATE
    assert nuclei["unpaired"].structure == VENTRICLE.name
    with pytest.raises(KeyError, match="matches 2 structures"):
        nuclei["left"]
    with pytest.raises(InputError, match="matches 2 structures"):
        logic.show(nuclei, "left")
    with pytest.raises(InputError, match="Right putamen has no surface"):
        logic.correct(nuclei, POINT_IN_CAUDATE, RIGHT_PUTAMEN)


def test_asymmetries_pair_the_sides_by_name(nuclei):
    assert nuclei.asymmetries == {"caudate": pytest.approx(1 / 5.5, rel=0.02)}


def test_the_slices_pass_through_the_structure_that_is_shown(logic, nuclei, scene):
    logic.show(nuclei, ("putamen", "left"))
    sagittal = scene.GetSingletonNode("Yellow", "vtkMRMLSliceNode")
    assert sagittal.GetSliceToRAS().GetElement(0, 3) == pytest.approx(-19.5)  # a voxel


def test_a_point_corrects_the_named_structure_or_else_the_nearest(logic, nuclei, observer):
    volumes = get_volumes(nuclei)
    logic.correct(nuclei, POINT_IN_CAUDATE)
    assert list_changed_structures(nuclei, volumes) == [LEFT_CAUDATE]
    logic.undo(nuclei)
    logic.correct(nuclei, POINT_IN_CAUDATE, LEFT_PUTAMEN)
    assert compute_surface_distance(nuclei[LEFT_PUTAMEN], POINT_IN_CAUDATE) < 0.3
    # The point lies in the caudate, which therefore retracts.
    for action, expected in [(logic.undo, []), (logic.redo, [LEFT_CAUDATE, LEFT_PUTAMEN])]:
        action(nuclei)
        assert list_changed_structures(nuclei, volumes) == expected


def test_a_point_keeps_its_structure_while_points_are_dragged_and_placed(logic, nuclei, observer):
    volumes = get_volumes(nuclei)
    logic.correct(nuclei, POINT_IN_CAUDATE, LEFT_PUTAMEN)
    nuclei.pointsNode.SetNthControlPointPosition(0, -12.6, 6.5, 0)
    nuclei.pointsNode.AddControlPoint([17.5, 0, 0])
    assert compute_surface_distance(nuclei[LEFT_PUTAMEN], (-12.6, 6.5, 0)) < 0.3
    assert list_changed_structures(nuclei, volumes) == [LEFT_CAUDATE, RIGHT_CAUDATE, LEFT_PUTAMEN]


def test_one_position_can_correct_both_touching_structures(logic, nuclei, observer):
    for structure_id in (LEFT_CAUDATE, LEFT_PUTAMEN):
        logic.correct(nuclei, POINT_IN_CAUDATE, structure_id)
    logic.correct(nuclei, (17.5, 0, 0))
    for structure_id in (LEFT_CAUDATE, LEFT_PUTAMEN):
        assert compute_surface_distance(nuclei[structure_id], POINT_IN_CAUDATE) < 0.3


def test_overlaps_are_divided_as_in_the_label_map_after_each_correction(logic, nuclei):
    automatic = make_segmentation()
    # The putamen grows into the caudate; the caudate retracts from the putamen.
    for structure_id, neighbor_value in ((LEFT_PUTAMEN, 11), (LEFT_CAUDATE, 12)):
        logic.correct(nuclei, (-12, 0, 0), structure_id)
        findings = tuple(result_side.finding for result_side in nuclei.sides)
        expected = Segmentation(automatic.image, findings, LABEL_TABLE).labels.voxels
        assert ((expected == neighbor_value) != (automatic.labels.voxels == neighbor_value)).any()
        np.testing.assert_array_equal(merge_segments(nuclei), expected)
        assert not any(result_side.edited for result_side in nuclei.sides)
        logic.undo(nuclei)
        np.testing.assert_array_equal(merge_segments(nuclei), automatic.labels.voxels)


def test_a_point_out_of_range_of_its_structure_is_rejected(logic, nuclei):
    with pytest.raises(InputError, match="mm from the surface"):
        logic.correct(nuclei, (17.5, 0, 0), LEFT_PUTAMEN)
    assert not Corrections(nuclei).canUndo


def test_deleting_a_corrected_surface_does_not_move_its_neighbour(logic, nuclei, scene):
    logic.correct(nuclei, POINT_IN_CAUDATE, LEFT_PUTAMEN)
    volume = nuclei[LEFT_CAUDATE].volumeMm3
    scene.RemoveNode(nuclei[LEFT_PUTAMEN].modelNode)
    logic.synchronize()
    assert nuclei[LEFT_PUTAMEN].segmentId is None
    assert nuclei[LEFT_CAUDATE].volumeMm3 == volume


def test_one_structure_at_a_time_is_accepted_into_a_set(logic, nuclei):
    for key in (None, "left"):
        with pytest.raises(InputError, match="has the structures caudate, putamen"):
            logic.accept(nuclei, "mixed", key)
    assert [case.side for case in logic.accept(nuclei, "caudates", "caudate")] == ["left", "right"]
    (case,) = logic.accept(nuclei, "putamina", ("putamen", "left"))
    assert case.volume_mm3 == get_segment_voxels(nuclei, LEFT_PUTAMEN).sum()


def test_all_structures_survive_saving_and_reloading(logic, nuclei, scene, tmp_path):
    automatic_labels = merge_segments(nuclei)
    logic.correct(nuclei, POINT_IN_CAUDATE, LEFT_PUTAMEN)
    record, volumes, labels = nuclei.record, get_volumes(nuclei), merge_segments(nuclei)
    save_and_close(tmp_path / "scene.mrb")
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    (result,) = logic.results()
    assert (result.record, get_volumes(result)) == (record, volumes)
    assert len(result.modelNodes) == 4
    np.testing.assert_array_equal(merge_segments(result), labels)
    logic.undo(result)
    np.testing.assert_array_equal(merge_segments(result), automatic_labels)
    logic.redo(result)
    np.testing.assert_array_equal(merge_segments(result), labels)


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_scene_opens_with_its_history(logic, scene, version):
    """It is `add_result`, with `POINT_IN_CAUDATE` as a correction of the left putamen."""
    assert scene.ReadFromMRB(str(STORED_DIRECTORY / f"scene-v{version}.mrb"), True)
    (result,) = logic.results()
    assert (result.structure, result.labelTable) == ("nuclei", LABEL_TABLE)
    assert [side.verdict for side in result.sides] == ["pass", "pass", "failed", "pass", "pass"]
    if version == 3:  # it also has an edit: the right caudate's anterior half is erased
        assert result[RIGHT_CAUDATE].shape.vertices[:, 1].max() < 1
        logic.undo(result)
    assert not any(result_side.edited for result_side in result.sides)
    logic.undo(result)
    np.testing.assert_array_equal(merge_segments(result), make_segmentation().labels.voxels)
    logic.redo(result)
    assert compute_surface_distance(result[LEFT_PUTAMEN], POINT_IN_CAUDATE) < 0.3


def test_a_version_1_record_is_migrated_without_loss(logic, scene):
    assert scene.ReadFromMRB(str(STORED_DIRECTORY / "scene-v1.mrb"), True)
    node = scene.GetFirstNodeByClass("vtkMRMLSegmentationNode")
    stored = json.loads(node.GetAttribute("WaveletShape.Result"))
    (result,) = logic.results()
    assert (stored["version"], result.record["version"]) == (1, 3)
    assert result.structure == stored["structure"]
    assert [result_side.side for result_side in result.sides] == list(stored["sides"])
    for side, entry in stored["sides"].items():
        result_side = result[stored["structure"], side]
        actual = result_side.verdict, result_side.reason, result_side.segmentId, result_side.edited
        assert actual == (entry["verdict"], entry["reason"], entry["segment"], False)
        assert result.labelTable[result_side.structureId].value == {"left": 1, "right": 2}[side]
        color = result_side.modelNode.GetDisplayNode().GetColor()
        np.testing.assert_allclose(np.multiply(color, 255), result_side.color, atol=0.01)
    assert Corrections(result).points.positions.tolist() == stored["points"][stored["step"]]
    volumes = get_volumes(result)
    logic.correct(result, get_point_outside(result["left"], 100), "left")
    logic.undo(result)
    assert get_volumes(result) == pytest.approx(volumes, rel=0.01)


def test_a_newer_record_asks_for_an_update(nuclei):
    nuclei.updateRecord(version=4)
    with pytest.raises(InputError, match="update WaveletShape"):
        nuclei["unpaired"]


def test_a_cohort_case_keeps_the_corrections_of_every_structure(
    logic, three_structure_scan, three_structure_model, tmp_path
):
    waveletshape.save(three_structure_scan[0], tmp_path / "case.nii")
    waveletshape.save(three_structure_model, tmp_path / "model.wsm")
    output_directory, labels_path = tmp_path / "out", tmp_path / "out/case/labels.nii.gz"
    options = ["--model", str(tmp_path / "model.wsm"), "--out", str(output_directory)]
    assert main(["segment", str(tmp_path / "case.nii"), *options]) == 0
    result = logic.openCase(output_directory, "case").result
    assert result.labelTable == three_structure_model.label_table
    np.testing.assert_array_equal(merge_segments(result), read_volume(labels_path).voxels)

    # The point is on the ball, and so nearest to it, but it corrects the cap.
    ball, cap, edited = result["ball"], result["cap"], result["bean", "right"]
    distances = np.linalg.norm(ball.shape.vertices[:, None] - cap.shape.vertices, axis=2)
    point = ball.shape.vertices[np.abs(distances.min(axis=1) - 1.5).argmin()]
    volumes = get_volumes(result)
    logic.correct(result, point, "cap")
    assert list_changed_structures(result, volumes) == [cap.structureId]
    mask = segments.extractSegmentMask(result.segmentationNode, edited.segmentId, result.volumeNode)
    mask.voxels[:, : mask.voxels.shape[1] // 2] = False
    segments.setSegmentVoxels(result.segmentationNode, edited.segmentId, mask)
    volumes, labels = get_volumes(result), merge_segments(result)

    reopened = logic.openCase(output_directory, "case").result
    assert not slicer.mrmlScene.IsNodePresent(result.segmentationNode)
    np.testing.assert_array_equal(read_volume(labels_path).voxels, labels)
    np.testing.assert_array_equal(merge_segments(reopened), labels)
    assert get_volumes(reopened) == pytest.approx(volumes)
    assert [side.structureId for side in reopened.sides if side.edited] == [edited.structureId]
