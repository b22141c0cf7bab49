"""Opening a cohort's cases in the scene, and storing their corrections."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import slicer

import waveletshape
from batch_runs import read_rows
from export_cases import write_bids_results
from host.helpers import (
    get_point_outside,
    get_segment_voxels,
    make_linear_transform,
    make_warp_transform,
    save_and_close,
)
from phantoms import compute_dice, make_paired_phantom
from waveletshape import InputError
from waveletshape.cli.main import main
from waveletshape.io.volumes import read_volume
from waveletshape.workflows.stored_case import hash_case
from WaveletSuperquadricLib.mrml import segments
from WaveletSuperquadricLib.mrml.volumes import loadSampleHead


@pytest.fixture(scope="module")
def cohort_directory(tmp_path_factory, phantom_model_file):
    directory = tmp_path_factory.mktemp("cohort")
    for index in range(2):
        waveletshape.save(make_paired_phantom(index)[0], directory / f"scans/{index}.nii")
    options = ["--model", str(phantom_model_file), "--workers=1", "--out", str(directory / "out")]
    assert main(["segment", str(directory / "scans"), *options]) == 0
    return directory


@pytest.fixture
def output_directory(tmp_path, cohort_directory):
    return shutil.copytree(cohort_directory, tmp_path / "cohort") / "out"


@pytest.fixture
def corrected_case(logic, output_directory):
    case = logic.openCase(output_directory, "0")
    logic.correct(case.result, get_point_outside(case.result["left"], 700, 3))
    logic.storeCases()
    return case


def read_stored_labels(output_directory):
    return read_volume(output_directory / "0/labels.nii.gz").voxels


def test_a_dragged_point_and_an_edited_segment_survive_storing_and_opening(logic, output_directory):
    result = logic.openCase(output_directory, "0").result
    vertices = result["left"].shape.vertices
    tip = vertices[vertices[:, 1].argmax()]
    logic.correct(result, tip)
    result.pointsNode.SetNthControlPointPosition(0, *(tip - (0, 6, 0)))
    logic.correct(result, [])
    assert result["left"].shape.vertices[:, 1].max() < tip[1] - 3
    manual_mask = read_volume(output_directory / "0/labels.nii.gz")
    manual_mask.voxels[:, 40:] = manual_mask.voxels[:52] = 0
    segments.setSegmentVoxels(result.segmentationNode, result["right"].segmentId, manual_mask)
    expected = get_segment_voxels(result, "left") + 2 * get_segment_voxels(result, "right")
    logic.openCase(output_directory, "1")
    np.testing.assert_array_equal(read_stored_labels(output_directory), expected)
    reopened = logic.openCase(output_directory, "0").result
    np.testing.assert_array_equal(
        get_segment_voxels(reopened, "left") + 2 * get_segment_voxels(reopened, "right"), expected
    )
    assert reopened["right"].edited
    assert len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 1


@pytest.mark.parametrize("cause", ["under a transform", "replace its corrections"])
def test_a_case_is_not_stored_if_that_would_lose_data(
    logic, output_directory, corrected_case, phantom_model, cause
):
    stamp, scan = hash_case(output_directory, "0"), corrected_case.volumeNode
    if cause == "under a transform":
        scan.SetAndObserveTransformNodeID(make_linear_transform().GetID())
    logic.segment(scan, phantom_model, side="both", edges=True)
    with pytest.raises(InputError, match=cause):
        logic.storeCases()
    assert logic.openCase(output_directory, "1").result
    assert slicer.mrmlScene.IsNodePresent(scan)
    assert hash_case(output_directory, "0") == stamp
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")[1:]:
        slicer.mrmlScene.RemoveNode(node)


def test_a_moved_case_with_a_removed_side_is_stored_as_it_is_shown(logic, output_directory, scene):
    result = logic.openCase(output_directory, "0").result
    automatic = read_stored_labels(output_directory)
    result.volumeNode.SetAndObserveTransformNodeID(make_linear_transform().GetID())
    logic.correct(result, get_point_outside(result["left"], 700, 3))
    scene.RemoveNode(result["right"].modelNode)
    expected = get_segment_voxels(result, "left")
    reopened = logic.openCase(output_directory, "0").result
    np.testing.assert_array_equal(read_stored_labels(output_directory), expected)
    assert (reopened["right"].volumeMm3, reopened.record["scan_name"]) == (None, "0")
    logic.reset(reopened)
    logic.storeCases()
    np.testing.assert_array_equal(read_stored_labels(output_directory), automatic)


def test_an_older_scene_does_not_overwrite_a_newer_correction(
    logic, output_directory, corrected_case, tmp_path
):
    save_and_close(tmp_path / "old.mrb")
    newer = logic.openCase(output_directory, "0").result
    logic.correct(newer, get_point_outside(newer["right"]))
    logic.storeCases()
    labels = read_stored_labels(output_directory)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "old.mrb"), True)
    logic.reset(logic.results()[0])
    with pytest.raises(InputError, match="files have changed"):
        logic.storeCases()
    np.testing.assert_array_equal(read_stored_labels(output_directory), labels)


def test_a_second_structure_on_the_scan_is_shown_but_not_stored(
    logic, output_directory, corrected_case
):
    first, labels = corrected_case.result, read_stored_labels(output_directory)
    other = logic.segment(corrected_case.volumeNode, None, at=(-36, 0, 0))
    assert first.visible
    assert other.visible
    assert corrected_case.result == first
    logic.openCase(output_directory, "1")
    assert other in logic.results()
    np.testing.assert_array_equal(read_stored_labels(output_directory), labels)
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")[1:]:
        slicer.mrmlScene.RemoveNode(node)


@pytest.mark.parametrize("make_transform", [make_linear_transform, make_warp_transform])
def test_subregions_fill_their_side_under_a_transform(logic, make_transform):
    scan = loadSampleHead()
    scan.SetAndObserveTransformNodeID(make_transform().GetID())
    result = logic.segment(scan, side="left")
    node = logic.splitParts(result)
    anterior, posterior = (
        slicer.util.arrayFromSegmentBinaryLabelmap(node, key, scan).T > 0
        for key in segments.getSegmentNames(node)
    )
    assert compute_dice(anterior | posterior, get_segment_voxels(result, "left")) > 0.999
    assert anterior.sum() == pytest.approx(result["left"].partVolumesMm3["anterior"], rel=0.03)
    slicer.mrmlScene.RemoveNode(node)


def test_a_cancelled_store_can_be_repeated(logic, output_directory):
    result, stamp = logic.openCase(output_directory, "0").result, hash_case(output_directory, "0")
    logic.correct(result, get_point_outside(result["left"], 700, 3))
    steps = logic.storeCases.steps()
    while hash_case(output_directory, "0") == stamp:
        next(steps)
    steps.close()
    logic.correct(result, get_point_outside(result["right"], 700, 3))
    logic.storeCases()
    np.testing.assert_array_equal(
        read_stored_labels(output_directory),
        get_segment_voxels(result, "left") + 2 * get_segment_voxels(result, "right"),
    )


def test_thick_slices_widen_the_volumes_interval_in_the_api_and_the_scene(
    logic, phantom_model_file, tmp_path
):
    image = make_paired_phantom(100, size=(104, 64, 15), spacing=(1, 1, 3))[0]
    waveletshape.save(image, tmp_path / "thick.nii")
    finding = waveletshape.segment(image, phantom_model_file)["left"]
    thick_interval, thin_interval = (
        item.posterior.volume_interval() for item in (finding, replace(finding, spacing_range_mm=0))
    )
    assert np.ptp(thick_interval) > 1.5 * np.ptp(thin_interval)
    options = ["--model", str(phantom_model_file), "--out", str(tmp_path / "out")]
    assert main(["segment", str(tmp_path / "thick.nii"), *options]) == 0
    result_side = logic.openCase(tmp_path / "out", "thick").result["left"]
    assert result_side.volumeIntervalMm3 == pytest.approx(thick_interval, rel=0.005)


def test_cancelling_after_a_case_is_added_removes_its_nodes(logic, output_directory):
    steps = logic.openCase.steps(output_directory, "0")
    while not slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        next(steps)
    steps.close()
    assert not logic.results()
    assert not slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")


def test_an_oblique_case_is_shown_in_its_own_planes(logic, phantom_model_file, tmp_path, scene):
    directory, scan_path = write_bids_results(tmp_path, phantom_model_file)
    logic.openCase(directory, read_rows(directory / "results.csv")[0]["id"])
    slice_to_ras = scene.GetSingletonNode("Red", "vtkMRMLSliceNode").GetSliceToRAS()
    normal = slicer.util.arrayFromVTKMatrix(slice_to_ras)[:3, 2]
    np.testing.assert_allclose(normal, read_volume(scan_path).affine[:3, 2], atol=1e-5)
