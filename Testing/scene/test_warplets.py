import ctypes.util
import os
from pathlib import Path

import numpy as np
import pytest
import slicer
from scipy.spatial import KDTree

import warplets
from host.helpers import (
    get_world_points,
    make_linear_transform,
    make_warp_transform,
    save_and_close,
    to_world,
)
from outlines import LEFT_WHITE_MATTER, RIGHT_WHITE_MATTER
from WarpletContourLib.logic.analysisState import CurveAnalysisState
from WarpletContourLib.logic.curveDisplay import getOverlayNode, observeCurves, updateDisplay
from WarpletContourLib.logic.curves import addCurve
from WarpletContourLib.logic.moduleLogic import WarpletContourLogic
from warplets import InputError
from WaveletSuperquadricLib.mrml import markups, views

QUERY_POINT = (*LEFT_WHITE_MATTER[500], 0)


@pytest.fixture
def contour_logic():
    return WarpletContourLogic()


def add_curve(outline, closed=True, name="curve"):
    node = addCurve(name, closed)
    markups.setPoints(node, np.pad(outline[::12], ((0, 0), (0, 1))))
    return node


@pytest.fixture
def curve():
    return add_curve(LEFT_WHITE_MATTER)


def get_overlay_centreline(curve):
    return get_world_points(getOverlayNode(curve)).reshape(-1, 2, 3).mean(axis=1)


@pytest.mark.parametrize("closed", [True, False])
def test_curve_node_and_its_saved_file_give_the_same_result(contour_logic, tmp_path, closed):
    node = add_curve(LEFT_WHITE_MATTER[: None if closed else 800], closed)
    storage_node = slicer.vtkMRMLMarkupsJsonStorageNode()
    storage_node.SetFileName(str(tmp_path / "curve.mrk.json"))
    assert storage_node.WriteData(node)
    actual = contour_logic.analyze(node)
    expected = warplets.analyze(tmp_path / "curve.mrk.json", modes=2)
    assert actual.contour.closed == expected.contour.closed == closed
    np.testing.assert_allclose(actual.reconstruction, expected.reconstruction, atol=1e-3)


def test_overlay_is_rendered_on_its_slice_and_colored_by_error(
    contour_logic, curve, scan, monkeypatch
):
    if not ctypes.util.find_library("OSMesa") and not os.environ.get("CI"):
        pytest.skip("OSMesa is not installed, so slice rendering is not tested")
    from host.rendering import render_slice

    monkeypatch.setenv("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")
    analysis = contour_logic.analyze(curve)
    views.showVolume(scan)
    views.fitViewsTo([analysis.points])
    pixels, pixel_to_ras = render_slice("Red")
    red, green, _ = np.moveaxis(pixels.astype(int), -1, 0)
    y, x = np.nonzero(red > green + 100)
    red_points = (pixel_to_ras @ [x, y, 0 * x, 0 * x + 1]).T[:, :3]
    distances, nearest_indices = KDTree(analysis.reconstruction).query(red_points)
    assert len(distances) > 30
    assert distances.max() < 2.5
    assert np.median(analysis.errors[nearest_indices]) > 0.6  # mm; the scale is red at 1


@pytest.mark.parametrize("make_transform", [make_linear_transform, make_warp_transform])
def test_overlay_and_picked_point_use_the_parent_transform(contour_logic, curve, make_transform):
    untransformed = contour_logic.analyze(curve)
    expected_distance = contour_logic.findSimilar(curve, QUERY_POINT).hits[0].distance
    curve.SetAndObserveTransformNodeID(make_transform().GetID())
    assert contour_logic.analyze(curve).rms_mm == pytest.approx(untransformed.rms_mm)
    expected_points = to_world(curve, untransformed.reconstruction)
    np.testing.assert_allclose(get_overlay_centreline(curve), expected_points, atol=0.02)
    (world_point,) = to_world(curve, [QUERY_POINT])
    hit = contour_logic.findSimilar(curve, world_point).hits[0]
    assert hit.distance == pytest.approx(expected_distance)


def test_owned_nodes_are_updated_when_the_curve_is_moved_hardened_hidden_or_deleted(
    contour_logic, curve, scene
):
    expected_distance = contour_logic.findSimilar(curve, QUERY_POINT).hits[0].distance
    observer = observeCurves(print)
    contour_logic.plot(curve, "errors")
    local_points = get_overlay_centreline(curve)
    curve.SetAndObserveTransformNodeID(make_linear_transform((0, 0, 50)).GetID())
    expected_points = to_world(curve, local_points)
    for modify_curve in (lambda: None, curve.HardenTransform):
        modify_curve()
        contour_logic.followScene()
        np.testing.assert_allclose(get_overlay_centreline(curve), expected_points, atol=1e-3)
        hit = updateDisplay(CurveAnalysisState(curve)).viewResult.hits[0]
        assert hit.distance == pytest.approx(expected_distance, abs=1e-4)
    observer.removeObservers()
    curve.SetDisplayVisibility(False)
    contour_logic.followScene()
    assert not getOverlayNode(curve).GetDisplayVisibility()
    scene.RemoveNode(curve)
    contour_logic.followScene()
    assert not [node for node in slicer.util.getNodes("curve *").values() if node.GetScene()]


def test_picked_prototype_is_used_and_editing_a_reference_updates_the_overlay(contour_logic, curve):
    reference, errors = add_curve(LEFT_WHITE_MATTER, name="reference"), []
    observer = observeCurves(errors.append)
    contour_logic.pick(curve, contour_logic.analyze(curve).points[16 * 8])
    assert contour_logic.analyze(curve, prototype="picked").prototype_index == 7
    assert contour_logic.compare(curve, [reference]).values.max() < 1e-3
    reference.SetNthControlPointPosition(40, *LEFT_WHITE_MATTER[480] + 4, 0)
    observer.removeObservers()
    assert slicer.util.arrayFromModelPointData(getOverlayNode(curve), "value").max() > 0.3
    assert set(errors) == {None}


def test_failed_call_is_rolled_back(contour_logic, curve):
    expected_points = contour_logic.analyze(curve, terms=5).reconstruction
    for call in (
        lambda: contour_logic.analyze(curve, terms=99),
        lambda: contour_logic.analyze(curve, unknown=1),
        lambda: contour_logic.compare(curve, []),
        lambda: contour_logic.codebook(curve, words=0),
    ):
        with pytest.raises(InputError):
            call()
        np.testing.assert_allclose(get_overlay_centreline(curve), expected_points, atol=1e-6)
    assert contour_logic.analyze(curve).settings.terms == 5


def test_comparison_in_a_trained_space_is_restored_from_a_saved_scene(
    contour_logic, curve, scene, tmp_path
):
    other_curve = add_curve(RIGHT_WHITE_MATTER, name="other")
    analysis = contour_logic.useSpace(curve, contour_logic.trainSpace(curve, [other_curve]))
    distance_map = contour_logic.compare(curve, [other_curve])
    save_and_close(tmp_path / "scene.mrb")
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    (state,) = CurveAnalysisState.findAll()
    restored = updateDisplay(state)
    assert restored.analysis.uses_trained_space
    assert restored.analysis.rms_mm == pytest.approx(analysis.rms_mm)
    np.testing.assert_allclose(restored.viewResult.values, distance_map.values, atol=1e-4)
    assert len(slicer.util.getNodes("* warplets")) == 1


def test_format_1_scene_loads(scene):
    assert scene.ReadFromMRB(str(Path(__file__).parents[1] / "stored/study-v1.mrb"), True)
    (state,) = CurveAnalysisState.findAll()
    restored = updateDisplay(state)
    assert (restored.analysis.settings.terms, len(restored.viewResult.hits)) == (5, 3)


def test_outline_of_a_transformed_model_is_in_world_coordinates(contour_logic, result):
    model_node = result["left"].modelNode
    result.volumeNode.SetAndObserveTransformNodeID(make_linear_transform().GetID())
    with pytest.raises(InputError, match="does not intersect the slice"):
        contour_logic.outline(model_node, view="Green")
    result.showInViews()
    (outline,) = contour_logic.outline(model_node, view="Green")
    distances, _ = KDTree(get_world_points(model_node)).query(markups.getDefinedPoints(outline))
    assert distances.max() < 2
