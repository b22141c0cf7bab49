"""Adding, showing and reloading results."""

import ctypes.util
import os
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
    get_world_points,
    make_linear_transform,
    make_warp_transform,
    to_world,
)
from phantoms import compute_dice, reorient_volume
from waveletshape import InputError
from waveletshape.geometry.closest_points import compute_mesh_distances
from waveletshape.image.volume import Volume
from WaveletSuperquadricLib.mrml.tasks import runToCompletion
from WaveletSuperquadricLib.mrml.volumes import addVolumeNode, copyVolumeFromNode, loadSampleHead


def test_a_file_gives_the_command_lines_labels(logic, phantom_model, held_out_scan, tmp_path):
    path = str(tmp_path / "scan.nii.gz")
    waveletshape.save(reorient_volume(held_out_scan[0], (2, 0, 1), (1, 1, 0)), path)
    node = slicer.modules.volumes.logic().AddArchetypeVolume(path, "scan", 0)
    result, expected = logic.segment(node, phantom_model), waveletshape.segment(path, phantom_model)
    for value, side in enumerate(("left", "right"), start=1):
        np.testing.assert_array_equal(
            get_segment_voxels(result, side), expected.labels.voxels == value
        )
        assert result[side].volumeMm3 == pytest.approx(expected[side].volume_mm3)
    left, right = (finding.volume_mm3 for finding in expected)
    assert result.asymmetry == pytest.approx((right - left) / np.mean([left, right]))


def test_segments_have_standard_names_and_terminology(logic):
    result, entry = logic.segment(loadSampleHead()), vtk.reference("")
    segment = result.segmentationNode.GetSegmentation().GetSegment(result["left"].segmentId)
    segment.GetTag("TerminologyEntry", entry)
    assert segment.GetName() == "Left hippocampus"
    assert "~SCT^5366008^Hippocampus~SCT^7771000^Left~" in entry


def test_the_outline_is_drawn_on_the_slice_where_the_structure_is(
    result, held_out_scan, monkeypatch
):
    if not ctypes.util.find_library("OSMesa") and not os.environ.get("CI"):
        pytest.skip("OSMesa is not installed, so slice rendering is not tested")
    from host.rendering import render_slice

    monkeypatch.setenv("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")
    pixels, to_ras = render_slice("Red")
    red, _, blue = np.moveaxis(pixels.astype(int), -1, 0)
    assert np.ptp(red[red == blue]) > 100  # the scan is rendered too
    for side, value, outline_mask in (
        ("left", 1, red > blue + 100),
        ("right", 2, blue > red + 100),
    ):
        y, x = np.nonzero(outline_mask)
        points = (to_ras @ [x, y, 0 * x, 0 * x + 1]).T[:, :3]
        assert len(points) > 200
        assert compute_mesh_distances(result[side].shape.mesh, points[::10]).max() < 0.6
        assert held_out_scan[1].sample_nearest(points.mean(axis=0)) == value


@pytest.mark.parametrize("transform", [make_linear_transform, make_warp_transform])
def test_results_lie_on_a_transformed_scan(logic, scan, phantom_model, held_out_scan, transform):
    scan.SetAndObserveTransformNodeID(transform().GetID())
    (point,) = to_world(scan, [(26, 0, 0)])
    result = logic.segment(scan, phantom_model, at=point)
    assert [result_side.side for result_side in result.sides] == ["right"]
    assert compute_dice(get_segment_voxels(result, "right"), held_out_scan[1].voxels == 2) > 0.93
    expected = to_world(
        scan, held_out_scan[1].compute_voxel_centres()[held_out_scan[1].voxels == 2]
    )
    actual = get_world_points(result["right"].modelNode)
    for reduce in (np.min, np.max):
        np.testing.assert_allclose(reduce(actual, axis=0), reduce(expected, axis=0), atol=2)
    target = get_point_outside(result["right"])
    logic.correct(result, target)
    assert compute_surface_distance(result["right"], target) < 0.3


def test_a_linear_transform_corrects_a_scans_orientation(logic, phantom_model, held_out_scan):
    transform = make_linear_transform(degrees=(0, 0, 180))
    local_affine = (
        np.linalg.inv(slicer.util.arrayFromTransformMatrix(transform)) @ held_out_scan[0].affine
    )
    node = addVolumeNode(Volume(held_out_scan[0].voxels, local_affine), "rotated")
    node.SetAndObserveTransformNodeID(transform.GetID())
    result, expected = logic.segment(node, phantom_model), held_out_scan[1].voxels == 1
    assert compute_dice(get_segment_voxels(result, "left"), expected) > 0.93
    assert result["left"].volumeMm3 == pytest.approx(expected.sum(), rel=0.08)


def test_a_missing_side_has_a_reason_and_no_nodes(logic, phantom_model, held_out_scan):
    half = held_out_scan[0].crop_to_box((slice(52, 104), slice(0, 64), slice(0, 44)))
    result = logic.segment(addVolumeNode(half, "half"), phantom_model)
    left = result["left"]
    assert (left.verdict, left.modelNode, left.segmentId, left.volumeMm3) == ("failed", *[None] * 3)
    assert left.reason
    assert result.asymmetry is None


def test_segmenting_again_hides_the_earlier_result_and_keeps_it(logic, result, scan, phantom_model):
    second = logic.segment(scan, phantom_model)
    assert logic.results() == [result, second]
    assert [item["left"].modelNode.GetDisplayVisibility() for item in logic.results()] == [0, 1]


def test_no_node_is_added_until_the_surfaces_are_fitted(logic, scan, phantom_model, scene):
    node_count = scene.GetNumberOfNodes()
    steps = logic.segment.steps(scan, phantom_model)
    assert {scene.GetNumberOfNodes() for step in steps if step.fraction <= 0.95} == {node_count}


@pytest.mark.parametrize("change", ["deleted", "moved"])
def test_a_scan_that_changes_during_the_run_gives_an_error(
    logic, scan, phantom_model, scene, change
):
    steps = logic.segment.steps(scan, phantom_model)
    next(steps)
    if change == "deleted":
        scene.RemoveNode(scan)
    else:
        scan.SetAndObserveTransformNodeID(make_linear_transform().GetID())
    with pytest.raises(InputError, match=r"not in the scene|was moved"):
        runToCompletion(steps)
    assert not logic.results()


def test_errors_name_the_invalid_input(logic, scan, scene):
    color_node = scene.AddNewNodeByClass("vtkMRMLVectorVolumeNode", "photo")
    slicer.util.updateVolumeFromArray(color_node, np.zeros((4, 4, 4, 3), np.uint8))
    for node, model, cause in (
        (None, "hippocampus", "not in the scene"),
        (scene.AddNewNodeByClass("vtkMRMLModelNode", "mesh"), "hippocampus", "mesh is not a scan"),
        (scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "new"), "hippocampus", "new is empty"),
        (color_node, "hippocampus", "photo is a colour image"),
        (scan, "liver", "no model 'liver'"),
    ):
        with pytest.raises(InputError, match=cause):
            logic.segment(node, model)


def test_a_version_1_scene_still_opens_with_its_history(logic, scene):
    assert scene.ReadFromMRB(str(Path(__file__).parents[1] / "stored/scene-v1.mrb"), True)
    (result,) = logic.results()
    corrected = get_segment_voxels(result, "left").sum()
    assert (result["left"].verdict, result["left"].edited) == ("pass", False)
    logic.undo(result)
    assert 0 < get_segment_voxels(result, "left").sum() < corrected


def test_cancelling_after_the_nodes_are_added_removes_them(logic, scan, phantom_model, scene):
    steps = logic.segment.steps(scan, phantom_model)
    while not logic.results():
        next(steps)
    steps.close()
    assert not logic.results()
    assert not scene.GetFirstNodeByName("scan left bean")


@pytest.fixture
def large_scan(scene):
    values = np.random.default_rng(0).random((150, 200, 301), np.float32)
    return values, addVolumeNode(Volume(values, np.eye(4)), "large")


def test_a_large_scan_is_copied_completely_in_several_steps(large_scan):
    values, node = large_scan
    assert len(list(copyVolumeFromNode(node))) > 1
    copy = runToCompletion(copyVolumeFromNode(node))
    slicer.util.arrayFromVolume(node)[:] = 0
    np.testing.assert_array_equal(copy.voxels, values)


def test_a_scan_that_changes_while_it_is_copied_is_rejected(large_scan):
    values, node = large_scan
    next(steps := copyVolumeFromNode(node))
    slicer.util.updateVolumeFromArray(node, 1 - values.T)
    with pytest.raises(InputError, match="large was changed"):
        runToCompletion(steps)


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_watching_shows_the_iterates_in_a_temporary_node(
    logic, scan, phantom_model, scene, is_cancelled
):
    steps = logic.segment.steps(scan, phantom_model, side="left", watch=True)
    while not scene.GetFirstNodeByName("Evolving"):
        next(steps)
    if is_cancelled:
        steps.close()
    else:
        runToCompletion(steps)
    assert not scene.GetFirstNodeByName("Evolving")
    assert len(logic.results()) == (not is_cancelled)
