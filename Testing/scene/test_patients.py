from dataclasses import replace

import numpy as np
import pytest
import slicer
from scipy.spatial.transform import Rotation

import waveletshape
from patients import make_reference, make_scan_of_person, read_pdf_pages
from waveletshape import InputError
from waveletshape.clinical.scan_type import ScanType
from WaveletSuperquadricLib.logic.registration import areRegistered
from WaveletSuperquadricLib.mrml.nodes import addNode
from WaveletSuperquadricLib.mrml.volumes import addVolumeNode, getVolumeAffine

IMAGE, EARLIER_IMAGE = make_scan_of_person(100, 1, 0.9), make_scan_of_person(100, 0)


@pytest.fixture
def result(logic, phantom_model_file):
    model_name = logic.library.add_model(phantom_model_file)
    return logic.segment(addVolumeNode(IMAGE, "Doe 2022"), model_name)


def move_node(node, rotation_vector, shift):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(rotation_vector).as_matrix(), shift
    transform_node = addNode("vtkMRMLLinearTransformNode", "motion")
    transform_node.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    node.SetAndObserveTransformNodeID(transform_node.GetID())


def file_under_dicom_patient(scan, study_date):
    hierarchy = slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(slicer.mrmlScene)
    patient = hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "patient")
    study = hierarchy.CreateStudyItem(patient, "study")
    hierarchy.CreateItem(study, scan)
    hierarchy.SetItemAttribute(study, "DICOM.StudyDate", study_date)
    for keyword, text in (("Sex", "F"), ("BirthDate", "19600101"), ("Name", "Doe^Jane")):
        hierarchy.SetItemAttribute(patient, f"DICOM.Patient{keyword}", text)


def test_percentiles_are_the_librarys_with_dicom_or_typed_details(
    logic, result, phantom_model_file
):
    visit = waveletshape.segment_visit(IMAGE, phantom_model_file, age=62, sex="F")
    options = {"scan_type": ScanType("unknown", (1, 1, 1)), "digest": visit.model_digest}
    reference = make_reference(shapes=visit.result.shapes_by_structure, **options)
    assert "age is not known" in logic.computePercentiles(result, reference).note
    file_under_dicom_patient(result.volumeNode, "20220102")
    percentiles = logic.computePercentiles(result, reference)
    expected = waveletshape.compute_percentiles(visit, reference)
    assert percentiles["left"].z_score == pytest.approx(expected["left"].z_score, abs=1e-3)
    assert len(logic.showPercentileMap(result, percentiles)) == 2
    logic.setPatient(result.volumeNode, age="30 years")
    assert (
        str(logic.computePercentiles(result, reference).subject.demographics) == "30 years, female"
    )
    with pytest.raises(InputError, match="'thirty'"):
        logic.setPatient(result.volumeNode, age="thirty")
    logic.setPatient(result.volumeNode, age="")
    assert logic.computePercentiles(result, reference).subject == percentiles.subject


def test_change_segments_the_earlier_scan_once_and_ignores_transforms(logic, result, tmp_path):
    earlier = addVolumeNode(EARLIER_IMAGE, "Doe 2020")
    file_under_dicom_patient(result.volumeNode, "20220101")
    logic.setPatient(earlier, date="2020-01-01")
    change = logic.measureChange(result, [earlier])
    assert change["left"].annual_rate[0] == pytest.approx(-5.26, abs=0.6)
    assert round(change.visits[0].demographics.age) == 60
    (map_node, _) = logic.showChangeMap(result, change)
    assert slicer.util.arrayFromModelPointData(map_node, "value").mean() < -0.05
    move_node(result.volumeNode, (0.1, 0.2, 0), (5, 0, -20))
    assert logic.measureChange(result, [earlier])["left"].percent == pytest.approx(
        change["left"].percent, abs=0.2
    )
    (text,) = read_pdf_pages(logic.writeReport(result, tmp_path / "report.pdf", [earlier]))
    assert ("Left bean: smaller by" in text, "Doe" in text) == (True, False)
    assert (len(logic.results()), result.visible) == (2, True)
    with pytest.raises(InputError, match="is this scan"):
        logic.measureChange(result, [result])


def test_the_other_contrast_is_moved_onto_the_scan_and_follows_it(logic, result):
    other_image = make_scan_of_person(100, 2, 0.9)
    other = addVolumeNode(replace(other_image, voxels=300 - other_image.voxels), "T2")
    move_node(result.volumeNode, (0, 0, 0.05), (2, 0, 0))
    move_node(other, (0.04, 0, 0), (0, -3, 1))
    signals = [logic.measureSignal(result, other) for _ in range(2)]
    assert signals[1].left_right_ratios == pytest.approx(signals[0].left_right_ratios, abs=0.005)
    assert areRegistered(other, result.volumeNode)
    assert len(slicer.util.getNodes("T2 registration*")) == 1
    parent = result.volumeNode.GetParentTransformNode()
    parent.SetMatrixTransformToParent(
        slicer.util.vtkMatrixFromArray(np.eye(4) + 9 * np.eye(4, k=3))
    )
    assert getVolumeAffine(other) == pytest.approx(getVolumeAffine(result.volumeNode), abs=0.5)


def test_a_cohorts_change_is_measured_with_a_model_of_the_library(
    logic, phantom_model_file, tmp_path
):
    for name, image in (("a", EARLIER_IMAGE), ("b", IMAGE)):
        waveletshape.save(image, tmp_path / f"{name}.nii")
    table = tmp_path / "visits.csv"
    table.write_text("id,image,person,date\nb,b.nii,P,2022-01-01\na,a.nii,P,2020-01-01\n")
    model_name = logic.loadModel(phantom_model_file)
    rows = logic.measureCohortChange(table, tmp_path / "out", model_name, workers=1)
    assert [float(row["change_percent"]) for row in rows] == pytest.approx([-10.53] * 2, abs=1.2)
    assert (tmp_path / "out/change.csv").is_file()
