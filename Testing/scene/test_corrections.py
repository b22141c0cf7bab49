"""Correcting a result with boundary points, and their history."""

import numpy as np
import pytest
import slicer

from host.helpers import (
    compute_surface_distance,
    get_point_outside,
    get_segment_voxels,
    get_world_points,
    make_linear_transform,
    save_and_close,
)
from phantoms import compute_dice
from waveletshape import InputError
from waveletshape.geometry.rasterization import rasterize_meshes
from WaveletSuperquadricLib.logic.corrections import Corrections, observeCorrections
from WaveletSuperquadricLib.mrml.surfaces import Surface
from WaveletSuperquadricLib.selftest.checks import importMask


@pytest.fixture
def update_outcomes():
    """The outcome of each update while the points are observed: None, or its error."""
    outcomes = []
    observer = observeCorrections(outcomes.append)
    yield outcomes
    observer.removeObservers()


def test_a_point_corrects_only_the_nearest_side(logic, result):
    left, before = (
        get_world_points(result["left"].modelNode),
        get_segment_voxels(result, "right").sum(),
    )
    target = get_point_outside(result["right"])
    logic.correct(result, target)
    assert compute_surface_distance(result["right"], target) < 0.3
    assert get_segment_voxels(result, "right").sum() > before
    np.testing.assert_array_equal(get_world_points(result["left"].modelNode), left)


def test_a_written_shape_is_read_back_without_decoding(result):
    surface = Surface(result["left"].modelNode)
    expected = surface.shape.scaled(1.01)
    surface.setShape(expected)
    assert surface.shape is expected


def test_undo_redo_and_reset_use_one_history(logic, result):
    volumes = [result["left"].volumeMm3]
    for vertex in (100, 250):
        logic.correct(result, get_point_outside(result["left"], vertex))
        volumes.append(result["left"].volumeMm3)
    undo, redo = logic.undo, logic.redo
    for action, index in [(undo, 1), (undo, 0), (undo, 0), (redo, 1), (logic.reset, 0), (redo, 0)]:
        action(result)
        assert result["left"].volumeMm3 == pytest.approx(volumes[index])
    logic.undo(result)
    assert result["left"].volumeMm3 == pytest.approx(volumes[1])


def test_a_drag_moves_the_surface_live_and_is_one_step(logic, result, update_outcomes):
    targets = [get_point_outside(result["left"], distance=distance) for distance in (1, 2, 3)]
    points = Corrections(result).ensurePointsNode()
    points.AddControlPoint(targets[0].tolist())
    voxel_count = get_segment_voxels(result, "left").sum()
    points.InvokeEvent(points.PointStartInteractionEvent)
    for target in targets[1:]:
        points.SetNthControlPointPosition(0, *target)
        assert compute_surface_distance(result["left"], target) < 0.4
    points.InvokeEvent(points.PointEndInteractionEvent)
    assert get_segment_voxels(result, "left").sum() > voxel_count
    logic.undo(result)
    assert get_segment_voxels(result, "left").sum() == voxel_count
    assert Corrections(result).canRedo
    assert set(update_outcomes) == {None}


def test_preview_points_and_deleted_points_have_no_effect(result, update_outcomes):
    before, points = result["left"].volumeMm3, Corrections(result).ensurePointsNode()
    points.AddControlPoint(get_point_outside(result["left"]).tolist())
    points.RemoveNthControlPoint(0)
    assert result["left"].volumeMm3 == before
    points.AddNControlPoints(1, "", [0, 0, 0])
    points.UnsetNthControlPointPosition(0)
    points.SetNthControlPointPosition(0, *get_point_outside(result["left"]), points.PositionPreview)
    assert result["left"].volumeMm3 == before


def erase_voxels(result, box):
    """Erase the index `box` from the left segment, and return what remains."""
    edited = get_segment_voxels(result, "left")
    edited[box] = False
    importMask(result, "left", edited)
    return edited


def test_a_point_after_an_edit_changes_only_voxels_near_it(logic, result):
    edited = erase_voxels(result, np.s_[:, 40:])
    target = get_point_outside(result["left"], result["left"].shape.vertices[:, 1].argmin())
    logic.correct(result, [target, get_point_outside(result["right"])])
    changed = result.grid.to_world(np.argwhere(get_segment_voxels(result, "left") ^ edited))
    assert len(changed)
    assert np.linalg.norm(changed - target, axis=1).max() < 12
    assert compute_surface_distance(result["left"], target) < 0.3
    assert [result_side.edited for result_side in result.sides] == [True, False]
    assert result["left"].volumeMm3 == pytest.approx(get_segment_voxels(result, "left").sum())


def test_the_refitted_surface_describes_the_edited_voxels(logic, result):
    edited = erase_voxels(result, np.s_[:, 38:])
    logic.synchronize()
    inside = rasterize_meshes({1: result["left"].shape.mesh}, result.grid).voxels > 0
    assert compute_dice(inside, edited) > 0.97
    assert not result["left"].hasPoorFit


def test_a_segment_in_two_pieces_keeps_its_voxels_and_shows_them(logic, result):
    edited = erase_voxels(result, np.s_[:, 32:38])
    logic.synchronize()
    np.testing.assert_array_equal(get_segment_voxels(result, "left"), edited)
    left, display = result["left"], result.segmentationNode.GetDisplayNode()
    assert (left.hasPoorFit, left.volumeIntervalMm3, left.volumeMm3) == (True, None, edited.sum())
    assert display.GetSegmentVisibility2DOutline(left.segmentId)


def test_segment_editors_undo_returns_to_the_earlier_state(logic, result):
    history = slicer.vtkSegmentationHistory()
    history.SetSegmentation(result.segmentationNode.GetSegmentation())
    history.SaveState()
    erase_voxels(result, np.s_[:, 40:])
    assert [item.status for item in logic.results()] == ["edited"]
    history.RestorePreviousState()
    assert [item.status for item in logic.results()] == ["automatic"]
    assert result["left"].shape.volume == result["left"].automaticFinding.volume_mm3


def test_corrections_continue_after_a_transform_is_hardened(logic, result, scan, update_outcomes):
    logic.correct(result, get_point_outside(result["left"], 100))
    corrected, transform = get_segment_voxels(result, "left"), make_linear_transform()
    models = [result_side.modelNode for result_side in result.sides]
    for node in (scan, result.segmentationNode, result.pointsNode, *models):
        node.SetAndObserveTransformNodeID(transform.GetID())
    for node in (result.pointsNode, scan, result.segmentationNode, *models):
        node.HardenTransform()
        assert result.record["step"] == 1
    target = get_point_outside(result["left"], 250)
    logic.correct(result, target)
    assert compute_surface_distance(result["left"], target) < 0.3
    assert get_segment_voxels(result, "left").sum() > corrected.sum()
    logic.undo(result)
    np.testing.assert_array_equal(get_segment_voxels(result, "left"), corrected)


def test_a_scene_imported_twice_contains_two_separate_results(
    logic, result, scene, tmp_path, update_outcomes
):
    automatic = result["left"].volumeMm3
    logic.correct(result, get_point_outside(result["left"]))
    corrected, labels = result["left"].volumeMm3, get_segment_voxels(result, "left")
    save_and_close(tmp_path / "scene.mrb")
    for _ in range(2):
        assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), False)
    first, second = logic.results()
    second.pointsNode.RemoveNthControlPoint(0)
    assert (first["left"].volumeMm3, second["left"].volumeMm3) == (corrected, automatic)
    np.testing.assert_array_equal(get_segment_voxels(first, "left"), labels)
    assert first.volumeNode != second.volumeNode


def test_deleting_the_points_or_a_surface_preserves_the_rest_of_the_result(logic, result, scene):
    first, second = (get_point_outside(result["right"], vertex) for vertex in (100, 250))
    logic.correct(result, first)
    for node in (result.pointsNode, result["left"].modelNode):
        scene.RemoveNode(node)
    logic.correct(result, second)
    assert max(compute_surface_distance(result["right"], point) for point in (first, second)) < 0.4
    assert (result["left"].volumeMm3, result["left"].segmentId) == (None, None)
    scene.RemoveNode(result["right"].modelNode)
    with pytest.raises(InputError, match="has no surface"):
        logic.correct(result, first)


def test_a_deleted_sides_points_do_not_move_the_other(logic, result, scene):
    logic.correct(result, get_point_outside(result["left"]))
    before = result["right"].volumeMm3
    scene.RemoveNode(result["left"].modelNode)
    logic.synchronize()
    assert result["right"].volumeMm3 == before
    with pytest.raises(InputError, match="mm from the surface"):
        logic.correct(result, (300, 0, 0))


def test_reshaping_a_surface_in_another_module_edits_its_segment(logic, result):
    before, points = (
        result["left"].volumeMm3,
        slicer.util.arrayFromModelPoints(result.modelNodes[0]),
    )
    points[:, 1] = points[:, 1].clip(max=5)
    logic.synchronize()
    assert result["left"].edited
    assert result.grid.to_world(np.argwhere(get_segment_voxels(result, "left")))[:, 1].max() < 5
    logic.undo(result)
    assert result["left"].volumeMm3 == before
