import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import waveletshape
from phantoms import make_paired_phantom, reorient_volume
from waveletshape import InputError
from waveletshape.core.progress import ProgressReporter
from waveletshape.io.cases import read_labelled_cases
from waveletshape.training.cases import TrainingCase
from waveletshape.workflows.case_sets import CaseSet
from waveletshape.workflows.library import Library

STORED = Path(__file__).parents[2] / "stored"


@pytest.fixture
def cases(tmp_path):
    return CaseSet(tmp_path / "beans")


def accept_case(cases, scan, value, side, **options):
    return cases.add_case(
        TrainingCase.crop_to_label(*scan, [value], side), scan[0], "name", **options
    )


def test_the_prior_follows_each_acceptance_and_removal(cases, held_out_scan):
    first = accept_case(cases, held_out_scan, 2, "right")
    assert cases.build_shape_model().mean.volume == pytest.approx(first.volume_mm3, rel=0.02)
    second = accept_case(cases, make_paired_phantom(1), 1, "left")
    mean = cases.build_shape_model().mean
    assert mean.volume == pytest.approx((first.volume_mm3 + second.volume_mm3) / 2, rel=0.03)
    assert np.abs(first.shape.local_vertices - second.shape.local_vertices).mean() < 1
    first.delete_file()
    np.testing.assert_array_equal(
        cases.build_shape_model().mean.shape_parameters, second.shape.shape_parameters
    )


def test_one_structure_counts_once_however_its_scan_is_stored(cases, held_out_scan):
    half = [
        volume.crop_to_box((slice(0, 52), slice(0, 64), slice(0, 44))) for volume in held_out_scan
    ]
    accept_case(cases, half, 1, "left")
    stored_otherwise = [reorient_volume(volume, (1, 2, 0), (1, 0, 1)) for volume in half]
    accept_case(cases, stored_otherwise, 1, "left")
    accept_case(cases, half, 1, "right")  # with no midline in view, either side may be meant
    assert [(case.number, case.side) for case in cases.list_cases()] == [(1, "right")]


def test_two_unpaired_structures_of_one_scan_both_count(cases, held_out_scan):
    for value in (1, 2, 1):
        accept_case(cases, held_out_scan, value, "unpaired")
    assert len(cases.list_cases()) == 2
    with pytest.raises(InputError, match="have no side"):
        accept_case(cases, make_paired_phantom(1), 1, "left")


def test_a_cancelled_acceptance_stores_nothing(cases, held_out_scan):
    def cancel_job(_progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        accept_case(cases, held_out_scan, 1, "left", progress=ProgressReporter(cancel_job))
    assert not cases.directory.exists()


def test_a_format_1_case_still_opens_and_trains(cases):
    cases.directory.mkdir()
    shutil.copy(STORED / "case-v1.wsc", cases.directory)
    (case,) = cases.list_cases()
    assert case.load_training_case().mask.voxels.sum() == case.volume_mm3
    assert case.shape.volume == pytest.approx(case.volume_mm3, rel=0.03)
    assert waveletshape.train(cases.directory, grid=(16, 16), effort=0.02).paired


def test_a_damaged_case_is_named(cases):
    cases.directory.mkdir()
    (cases.directory / "x.wsc").write_bytes((STORED / "case-v1.wsc").read_bytes()[:999])
    with pytest.raises(InputError, match=r"x\.wsc is not a usable case file"):
        cases.list_cases()


def test_a_sets_name_cannot_leave_the_library(tmp_path):
    assert Library(tmp_path).get_case_set("../../x").directory.parent == tmp_path / "cases"
    with pytest.raises(InputError, match="a name"):
        Library(tmp_path).get_case_set("  ")


def test_a_users_model_with_the_name_of_a_shipped_one_stays_available(tmp_path, phantom_model):
    waveletshape.save(phantom_model, tmp_path / "models/brain.wsm")
    assert Library(tmp_path).load_model("brain (yours)").name == "bean"


def test_adding_a_model_never_replaces_another(tmp_path, phantom_model):
    library, names = Library(tmp_path / "library"), []
    for model in (phantom_model, phantom_model, replace(phantom_model, credit="another")):
        waveletshape.save(model, tmp_path / "Hippocampus.wsm")
        names.append(library.add_model(tmp_path / "Hippocampus.wsm"))
    assert names == ["Hippocampus 2", "Hippocampus 2", "Hippocampus 3"]
    assert [library.load_model(name).name for name in library.list_models()] == [
        "hippocampus",
        "brain",
        "bean",
        "bean",
    ]


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("images/a.1.nii.gz", "labels/a.1.nii.gz"),
        ("imagesTr/a.1.nii", "labelsTr/a.1.nrrd"),
        ("a.1.nrrd", "a.1-label.nrrd"),
        ("a.1.mha", "a.1_SEG.nii.gz"),
    ],
)
def test_a_directory_pairs_images_with_labels(tmp_path, image, label):
    for name in (image, label, "notes.txt", "._a.nii"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (case,) = read_labelled_cases(tmp_path)
    assert (case.id, case.image, case.label) == ("a.1", tmp_path / image, tmp_path / label)
    (tmp_path / "b.nii").touch()
    with pytest.raises(InputError, match="1 images and 0 label files named 'b'"):
        read_labelled_cases(tmp_path)
