"""Accepting cases, training on them, and fitting nodes."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
import vtk

from host.helpers import (
    get_point_outside,
    get_segment_voxels,
    get_world_points,
    make_linear_transform,
    make_warp_transform,
)
from waveletshape import InputError
from waveletshape.training.subregion_names import name_subregions
from WaveletSuperquadricLib.mrml import segments
from WaveletSuperquadricLib.mrml.tasks import runToCompletion
from WaveletSuperquadricLib.mrml.volumes import addVolumeNode, loadSampleHead


@pytest.fixture
def manual_segmentation(scan, held_out_scan, scene):
    """Both phantom structures as segments in one shared layer, as Slicer imports a label map."""
    labels = slicer.util.addVolumeFromArray(
        held_out_scan[1].voxels.T,
        held_out_scan[1].affine,
        nodeClassName="vtkMRMLLabelMapVolumeNode",
    )
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "drawing")
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(labels, node)
    for index, name in enumerate(("bean_left", "other")):
        node.GetSegmentation().GetNthSegment(index).SetName(name)
    return node


def test_accepting_a_corrected_result_replaces_the_earlier_case(logic, result):
    assert logic.shapePrior("beans") is None
    logic.accept(result, "beans")
    before = logic.shapePrior("beans").mean.volume
    logic.correct(result, get_point_outside(result["left"], distance=3))
    logic.accept(result, "Beans", side="left")
    assert logic.caseSets() == ["beans"]
    expected = [get_segment_voxels(result, side).sum() for side in ("left", "right")]
    assert [case.volume_mm3 for case in logic.cases("beans")] == expected
    assert logic.shapePrior("beans").mean.volume > before


def test_a_manual_segment_of_a_shared_layer_becomes_a_case(
    logic, scan, manual_segmentation, held_out_scan
):
    case = logic.acceptSegment(scan, manual_segmentation, "bean_left", "bean", "left")
    mask, labels = case.load_training_case().mask, held_out_scan[1]
    values = labels.sample_nearest(mask.to_world(np.argwhere(mask.voxels)))
    assert values.tolist() == [1] * (labels.voxels == 1).sum()


@pytest.mark.parametrize("transform", [make_linear_transform, make_warp_transform])
def test_a_segment_under_another_transform_is_accepted_at_its_world_position(
    logic, scan, manual_segmentation, transform
):
    node = transform()
    scan.SetAndObserveTransformNodeID(node.GetID())
    manual_segmentation.SetAndObserveTransformNodeID(node.GetID())
    manual_segmentation.HardenTransform()
    case = logic.acceptSegment(
        scan, manual_segmentation, "other", "bean", "right"
    ).load_training_case()
    intensities = case.crop.sample_nearest(case.mask.to_world(np.argwhere(case.mask.voxels)))
    assert np.mean(np.abs(intensities - 60) < 20) > 0.93


def test_a_result_is_accepted_only_if_it_is_aligned_with_its_scan(
    logic, result, scan, held_out_scan
):
    other = addVolumeNode(held_out_scan[0], "other")
    with pytest.raises(InputError, match="not a result of other"):
        logic.acceptSegment(other, result.segmentationNode, "Left bean", "beans", "left")
    scan.SetAndObserveTransformNodeID(make_linear_transform(scale=1.2).GetID())
    result.segmentationNode.HardenTransform()
    for case in logic.accept(result, "beans"):
        assert case.volume_mm3 == pytest.approx(get_segment_voxels(result, case.side).sum())
    slicer.util.updateVolumeFromArray(scan, slicer.util.arrayFromVolume(scan)[5:].copy())
    with pytest.raises(InputError, match="resampled or replaced"):
        logic.accept(result, "beans")


def test_review_shows_one_case_at_a_time_and_keeps_an_edited_one(logic, result, scene):
    first, second = logic.accept(result, "beans")
    first_node = logic.reviewCase(first)
    (segment,) = segments.getSegmentNames(first_node)
    assert segments.measureSegment(first_node, segment).volumeMm3 == first.volume_mm3
    with pytest.raises(InputError, match="crop of a stored case"):
        logic.acceptSegment(
            slicer.util.getNode("scan (accepted case)"), first_node, None, "beans", "left"
        )
    second_node = logic.reviewCase(second)
    assert not scene.IsNodePresent(first_node)
    mask = second.load_training_case().mask
    (segment,) = segments.getSegmentNames(second_node)
    segments.setSegmentVoxels(second_node, segment, replace(mask, voxels=~mask.voxels))
    logic.show(result)
    assert scene.IsNodePresent(second_node)


def test_a_segments_side_is_read_from_its_name_or_terminology(manual_segmentation, result):
    assert [
        segments.getStatedSide(manual_segmentation, key)
        for key in segments.getSegmentNames(manual_segmentation)
    ] == [
        "left",
        None,
    ]
    assert segments.getStatedSide(result.segmentationNode, result["right"].segmentId) == "right"


def test_errors_name_a_missing_or_empty_segment(logic, scan, manual_segmentation):
    with pytest.raises(InputError, match="choose one of bean_left, other"):
        logic.fit(manual_segmentation)
    manual_segmentation.GetSegmentation().AddEmptySegment("", "nothing")
    with pytest.raises(InputError, match="'nothing' is empty"):
        logic.acceptSegment(scan, manual_segmentation, "nothing", "bean")
    assert not logic.caseSets()


def test_a_segment_is_fitted_in_the_world(logic, manual_segmentation, held_out_scan):
    transform = make_linear_transform(scale=1.5)
    manual_segmentation.SetAndObserveTransformNodeID(transform.GetID())
    node, expected_mask = (
        logic.fit(manual_segmentation, "other", levels=3),
        held_out_scan[1].voxels == 2,
    )
    assert logic.shape(node).volume == pytest.approx(1.5**3 * expected_mask.sum(), rel=0.03)
    np.testing.assert_allclose(get_world_points(node), logic.shape(node).vertices, atol=1e-6)
    assert logic.misfit(node) < 0.5


def test_a_model_node_is_fitted(logic):
    box = vtk.vtkCubeSource()
    box.SetBounds(0, 10, 20, 40, -15, 15)
    box.Update()
    node = logic.fit(slicer.modules.models.logic().AddModel(box.GetOutput()), levels=0)
    superquadric = logic.shape(node).superquadric
    np.testing.assert_allclose(sorted(superquadric.axes), [5, 10, 15], rtol=0.03)
    assert max(superquadric.exponents) < 0.15


def test_a_node_that_is_deleted_during_a_fit_gives_one_error_and_no_surface(
    logic, manual_segmentation, scene
):
    steps = logic.fit.steps(manual_segmentation, "other", levels=2)
    next(steps)
    scene.RemoveNode(manual_segmentation)
    with pytest.raises(InputError, match="not in the scene"):
        runToCompletion(steps)
    assert not scene.GetFirstNodeByName("other fit")


def test_a_scan_that_is_deleted_during_tracking_leaves_no_result(
    logic, scan, held_out_scan, phantom_model, scene
):
    later = addVolumeNode(held_out_scan[0], "later")
    steps = logic.track.steps([scan, later], phantom_model, side="left")
    next(steps)
    scene.RemoveNode(later)
    with pytest.raises(InputError, match="not in the scene"):
        runToCompletion(steps)
    assert not logic.results()


def test_accepting_keeps_the_sides_that_were_read_before_the_result_was_deleted(
    logic, result, scene
):
    expected, steps = get_segment_voxels(result, "left").sum(), logic.accept.steps(result, "beans")
    next(steps)
    scene.RemoveNode(result.segmentationNode)
    with pytest.raises(InputError, match="segmentation"):
        runToCompletion(steps)
    assert [case.volume_mm3 for case in logic.cases("beans")] == [expected]


@pytest.mark.parametrize("transform", [make_linear_transform, make_warp_transform])
def test_an_accepted_result_keeps_its_subregions(logic, transform):
    scan = loadSampleHead()
    scan.SetAndObserveTransformNodeID(transform().GetID())
    result = logic.segment(scan, side="right")
    cases = [case.load_training_case() for case in logic.accept(result, "mine")]
    names = name_subregions(cases, None, None)
    assert list(names.values()) == ["anterior", "posterior"]
    for value, name in names.items():
        volume = (cases[0].labels.voxels == value).sum() * cases[0].labels.spacing.prod()
        assert volume == pytest.approx(result["right"].partVolumesMm3[name], rel=0.03)
