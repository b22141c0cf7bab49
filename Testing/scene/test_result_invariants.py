"""A result stays one thing, tied to its scan, under any sequence of actions on a real scene."""

import numpy as np
import pytest
import slicer

from host.helpers import (
    get_segment_voxels,
    get_world_points,
    make_linear_transform,
    make_warp_transform,
    save_and_close,
    to_world,
)
from phantoms import compute_dice
from waveletshape.geometry.mesh import Mesh
from waveletshape.geometry.rasterization import rasterize_meshes
from WaveletSuperquadricLib.logic.resultPlacement import isAligned
from WaveletSuperquadricLib.mrml import views
from WaveletSuperquadricLib.mrml.volumes import getLocalGrid
from WaveletSuperquadricLib.selftest.checks import exportParts, importMask
from WaveletSuperquadricLib.selftest.phantoms import addPairedResult

STEP_COUNT = 30


def read_labels(result):
    """Return the label map of `result`, through Slicer's own export: 1 left, and 2 right."""
    labels = np.zeros(result.volumeNode.GetImageData().GetDimensions(), np.uint8)
    for value, side in enumerate(result.sides, start=1):
        if side.segmentId:
            labels[get_segment_voxels(result, side.side)] = value
    return labels


class SceneMachine:
    """Random actions, and a model of the label maps that each scan's undo history must hold."""

    def __init__(self, logic, seed, directory):
        self.logic, self.rng, self.directory = logic, np.random.default_rng(seed), directory
        self.histories, self.steps, self.scan_count = {}, {}, 0

    def run_step(self):
        actions = [getattr(self, name) for name in dir(self) if name.startswith("do_")]
        if not (results := self.logic.results()):
            return self.do_segment(None)
        return self.choose(actions)(self.choose(results))

    def choose(self, items):
        return items[self.rng.integers(len(items))]

    def push_state(self, result, labels):
        name = result.volumeNode.GetName()
        self.histories[name][self.steps[name] + 1 :] = [labels]
        self.steps[name] += 1

    def do_segment(self, _result):
        if len(self.histories) < 3:
            self.scan_count += 1
            result = addPairedResult(name := f"scan{self.scan_count}", self.rng.uniform(0.8, 1.1))
            self.histories[name], self.steps[name] = [read_labels(result)], 0

    def do_switch_scan(self, result):
        views.showVolume(result.volumeNode)

    def do_transform(self, result):
        transform = make_linear_transform(*self.rng.normal(0, 15, (2, 3)), self.choose([1, 1.1]))
        node = self.choose([result.volumeNode] * 3 + result.nodes)
        node.SetAndObserveTransformNodeID(transform.GetID())

    def do_harden(self, result):
        self.choose([result.volumeNode] * 3 + result.nodes).HardenTransform()

    def do_hide(self, result):
        if sides := result.segmentedSides:
            side = self.choose(sides)
            side.modelNode.SetDisplayVisibility(not side.modelNode.GetDisplayVisibility())

    def do_split_parts(self, result):
        if result.segmentedSides:
            self.logic.splitParts(result)

    def do_edit(self, result):
        if sides := result.segmentedSides:
            side, labels = self.choose(sides), read_labels(result)
            mask = labels == side.index + 1
            end_index = np.flatnonzero(mask.any(axis=(0, 2)))[-1]
            labels[:, end_index - 1 :][mask[:, end_index - 1 :]] = 0
            importMask(result, side.side, labels == side.index + 1)
            self.push_state(result, labels)

    def do_correct(self, result):
        if sides := result.segmentedSides:
            points = get_world_points(self.choose(sides).modelNode)
            outward = (point := self.choose(points)) - points.mean(axis=0)
            self.logic.correct(result, point + 2 * outward / np.linalg.norm(outward))
            self.push_state(result, read_labels(result))

    def do_remove_side(self, result):
        if sides := result.segmentedSides:
            side, labels = self.choose(sides), read_labels(result)
            if self.choose([True, False]):
                slicer.mrmlScene.RemoveNode(side.modelNode)
            else:
                result.segmentationNode.RemoveSegment(side.segmentId)
            self.logic.synchronize()
            labels[labels == side.index + 1] = 0
            self.push_state(result, labels)

    def do_remove_result(self, result):
        if self.choose([True, False]):
            del self.histories[result.volumeNode.GetName()]
            slicer.mrmlScene.RemoveNode(self.choose([result.volumeNode, result.segmentationNode]))

    def do_undo(self, result):
        name = result.volumeNode.GetName()
        self.logic.undo(result)
        self.steps[name] = max(self.steps[name] - 1, 0)

    def do_redo(self, result):
        name = result.volumeNode.GetName()
        self.logic.redo(result)
        self.steps[name] = min(self.steps[name] + 1, len(self.histories[name]) - 1)

    def do_reset(self, result):
        if result.status != "automatic":
            self.logic.reset(result)
            self.push_state(result, self.histories[result.volumeNode.GetName()][0])

    def do_save_and_reload(self, _result):
        assert slicer.mrmlScene.WriteToMRB(path := str(self.directory / "scene.mrb"))
        clear_segmentations()
        assert slicer.mrmlScene.ReadFromMRB(path, True)

    def check_invariants(self):
        results = self.logic.results()
        assert [result.volumeNode.GetName() for result in results] == list(self.histories)
        owned_nodes = {node for result in results for node in result.nodes}
        for node in slicer.util.getNodes("scan* *").values():
            assert node in owned_nodes or not node.IsA("vtkMRMLDisplayableNode"), node.GetName()
        for result in results:
            scan, labels = result.volumeNode, read_labels(result)
            expected = self.histories[scan.GetName()][self.steps[scan.GetName()]]
            np.testing.assert_array_equal(labels, expected)
            assert {node.GetTransformNodeID() for node in result.nodes} == {
                scan.GetTransformNodeID()
            }
            if (displayed := views.listDisplayedVolumes()) and scan not in displayed:
                assert not any(node.GetDisplayVisibility() for node in result.nodes)
            if result.partsNode:
                np.testing.assert_array_equal(sum(exportParts(result)), labels > 0)
            for side, row in zip(result.sides, self.logic.getTable(result), strict=True):
                check_side(side, labels == side.index + 1, row)


def check_side(side, mask, row):
    """Assert that the surface of `side` and its table `row` describe the voxels `mask`."""
    if not mask.any():
        assert (side.modelNode, row["volume_mm3"], row["asymmetry_percent"]) == (None, "", "")
        return
    result, grid = side.result, getLocalGrid(side.result.volumeNode)
    mesh = Mesh(slicer.util.arrayFromModelPoints(side.modelNode), side.shape.mesh.triangles)
    inside = rasterize_meshes({1: mesh}, grid).voxels > 0
    assert compute_dice(inside, mask) > (0.95 if side.edited else 0.999)
    assert row["volume_mm3"] == pytest.approx(mask.sum() * grid.spacing.prod(), rel=0.03)
    parts_mm3 = row["part_anterior_mm3"] + row["part_posterior_mm3"]
    assert parts_mm3 == pytest.approx(row["volume_mm3"], abs=0.2)
    is_shown = result.segmentationNode.GetDisplayNode().GetSegmentVisibility(side.segmentId)
    assert side.modelNode.GetDisplayVisibility() == (is_shown and result.visible)


def clear_segmentations():
    """Slicer itself logs an error when a scene with two segmentations is closed."""
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")[1:]:
        slicer.mrmlScene.RemoveNode(node)


@pytest.mark.parametrize("seed", range(3))
def test_invariants_hold_after_any_sequence_of_actions(logic, seed, tmp_path):
    machine = SceneMachine(logic, seed, tmp_path)
    for _ in range(STEP_COUNT):
        machine.run_step()
        machine.check_invariants()
    clear_segmentations()


def test_a_warp_that_is_hardened_on_the_scan_leaves_the_result_in_place(logic):
    result = addPairedResult("scan")
    logic.synchronize()
    result.volumeNode.SetAndObserveTransformNodeID(make_warp_transform().GetID())
    expected = to_world(result.volumeNode, result["left"].shape.vertices)
    result.volumeNode.HardenTransform()
    logic.synchronize()
    np.testing.assert_allclose(get_world_points(result["left"].modelNode), expected, atol=1e-3)
    assert not isAligned(result)


def test_a_warp_that_is_hardened_on_the_segmentation_alone_changes_no_voxel(logic):
    result = addPairedResult("scan")
    logic.synchronize()
    expected = read_labels(result)
    result.volumeNode.SetAndObserveTransformNodeID(make_warp_transform().GetID())
    result.segmentationNode.HardenTransform()
    assert [item.status for item in logic.results()] == ["automatic"]
    np.testing.assert_array_equal(read_labels(result), expected)


def test_the_library_result_lies_where_the_scan_now_is(logic):
    result = addPairedResult("scan")
    logic.synchronize()
    transform = make_linear_transform()
    transform.ApplyTransformMatrix(slicer.util.vtkMatrixFromArray(np.diag([-1.0, 1, 1, 1])))
    result.volumeNode.SetAndObserveTransformNodeID(transform.GetID())
    shape = result.toSegmentation(result.grid)["left"].shape
    np.testing.assert_allclose(shape.vertices, get_world_points(result.modelNodes[0]), atol=1e-3)
    assert shape.volume == pytest.approx(result["left"].volumeMm3)


def test_deleting_a_clone_of_the_segmentation_leaves_the_result(logic, scene):
    result = addPairedResult("scan")
    clone = slicer.vtkMRMLSegmentationNode()
    clone.Copy(result.segmentationNode)
    clone.RemoveAllDisplayNodeIDs()
    scene.AddNode(clone)
    assert logic.results() == [result]
    scene.RemoveNode(clone)
    assert [len(item.modelNodes) for item in logic.results()] == [2]


def test_a_scene_that_was_saved_without_its_scan_keeps_its_result(logic, scene, tmp_path):
    result = addPairedResult("scan")
    expected = result["left"].volumeMm3
    result.volumeNode.SetSaveWithScene(False)
    save_and_close(tmp_path / "scene.mrb")
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert [item["left"].volumeMm3 for item in logic.results()] == [expected]
