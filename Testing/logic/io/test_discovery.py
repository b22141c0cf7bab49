"""Finding the cases that directories stand for."""

import sys
from pathlib import Path

import pytest

from waveletshape import InputError
from waveletshape.io.discovery import discover_cases


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_files(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def list_case_ids(*inputs, column="image"):
    return [case.id for case in discover_cases(inputs, column)]


def test_a_directory_gives_its_scans_in_order_and_equal_names_their_directories():
    create_files(
        "a/s10.nii", "a/s2.nii.gz", "a/s2-label.nii", "a/._s2.nii", "a/x/T1.nii", "a/y/T1.nii"
    )
    create_files("a/notes.txt", "a/old/s2/run.json", "a/old/s2/labels.nii.gz")
    assert list_case_ids("a") == ["s2", "s10", "x_T1", "y_T1"]
    assert list_case_ids("a", column="label") == ["s2-label"]


def test_a_bids_data_set_gives_its_t1_scans_with_the_participants_columns():
    create_files("b/sub-01/ses-1/anat/sub-01_ses-1_T1w.nii.gz", "b/sub-02/anat/sub-02_T1w.nii")
    create_files("b/sub-02/anat/sub-02_T2w.nii", "b/sub-02/anat/sub-02_T1w.json")
    create_files("b/derivatives/x/sub-02/anat/sub-02_T1w.nii")
    Path("b/participants.tsv").write_text("participant_id\tage\nsub-01\t70\n")
    first, second = discover_cases(["b"], "image")
    assert (first.id, second.id) == ("sub-01_ses-1", "sub-02")
    assert dict(first.columns) == {"age": "70", "person": "sub-01"}


def test_freesurfers_subjects_are_named_by_their_directories():
    create_files("fs/bert/mri/aseg.mgz", "fs/bert/mri/orig.mgz", "fs/bert/mri/wm.mgz")
    create_files("fs/fsaverage/mri/aseg.mgz", "fs/fsaverage/mri/orig.mgz")
    assert list_case_ids("fs") == list_case_ids("fs", column="label") == ["bert"]


def get_note(case):
    return dict(case.columns).get("input_note", "")


def create_bids_files(*names):
    for name in names:
        directories = [part for part in name.split("_") if part.startswith(("sub-", "ses-"))]
        create_files(Path("b", *directories, "anat", f"{name}.nii.gz"))


def test_bids_versions_of_one_acquisition_are_one_case():
    create_bids_files("sub-1_part-mag_T1w", "sub-1_part-phase_T1w", "sub-1_space-MNI305_T1w")
    create_bids_files("sub-2_echo-10_T1w", "sub-2_echo-2_T1w", "sub-3_run-1_T1w", "sub-3_run-2_T1w")
    create_bids_files("sub-4_T1w", "sub-4_ce-gad_T1w", "sub-4_rec-norm_T1w")
    cases = discover_cases(["b"], "image")
    expected_ids = ["sub-1_part-mag", "sub-2_echo-2", "sub-3_run-1", "sub-3_run-2", "sub-4"]
    assert [case.id for case in cases] == expected_ids
    assert "sub-1_part-phase_T1w.nii.gz" in get_note(cases[0])


def test_bids_subject_without_a_scan_is_a_named_case_that_fails(caplog):
    create_bids_files("sub-1_ses-a_T1w", "sub-1_ses-b_FLAIR", "sub-2_UNIT1")
    Path("b/participants.tsv").write_text("participant_id\nsub-1\nsub-2\nsub-3\n")
    cases = discover_cases(["b"], "image")
    assert {case.id: case.image.exists() for case in cases} == {
        "sub-1_ses-a": True,
        "sub-2": False,
        "sub-3": False,
    }
    assert "ses-b has no usable T1w" in get_note(cases[0])
    assert f"sub-2: {get_note(cases[1])}" in caplog.text
    assert "UNIT1" in get_note(cases[1])


def test_each_bids_session_gives_its_most_preferred_suffix():
    create_bids_files("sub-1_ses-a_T1w", "sub-1_ses-a_T2w", "sub-1_ses-b_FLAIR", "sub-1_ses-b_T2w")
    cases = discover_cases(["b"], "image", scan_suffixes=("T1w", "T2w", "FLAIR"))
    assert [case.image.name for case in cases] == [
        "sub-1_ses-a_T1w.nii.gz",
        "sub-1_ses-b_T2w.nii.gz",
    ]


@pytest.mark.parametrize("source", [".", "b", "b/sub-1", "b/sub-1/ses-a", "b/sub-1/ses-a/anat"])
def test_any_level_of_bids_gives_the_scan_with_its_sessions_columns(source):
    create_bids_files("sub-1_ses-a_T1w", "sub-1_ses-a_T2w", "sub-1_ses-a_desc-aseg_dseg")
    Path("b/participants.tsv").write_text("participant_id\tage\tsex\nsub-1\t70\tF\n")
    Path("b/sub-1/sub-1_sessions.tsv").write_text("session_id\tage\nses-a\t72\n")
    (case,) = discover_cases([source], "image")
    assert case.id == "sub-1_ses-a"
    assert dict(case.columns) == {"age": "72", "sex": "F", "person": "sub-1"}


@pytest.mark.skipif(sys.platform == "win32", reason="Links need privileges.")
def test_linked_directories_are_followed_once():
    create_files("archive/anat/sub-1_ses-b_T1w.nii", "plain/x.nii")
    create_bids_files("sub-1_ses-a_T1w")
    for link, target in (
        ("b/sub-1/ses-b", "archive"),
        ("plain/y", "archive"),
        ("plain/z", "plain"),
    ):
        Path(link).symlink_to(Path(target).absolute())
    assert list_case_ids("b") == ["sub-1_ses-a", "sub-1_ses-b"]
    assert list_case_ids("plain") == ["x", "sub-1_ses-b_T1w"]


def test_fmriprep_gives_one_native_scan_and_label_map():
    for space in ("", "_space-MNI152NLin2009cAsym"):
        names = ("dseg", "desc-aseg_dseg", "desc-aparcaseg_dseg", "desc-brain_mask")
        create_bids_files(*(f"sub-1{space}_{name}" for name in (*names, "desc-preproc_T1w")))
    (labels,), (scan,) = discover_cases(["b"], "label"), discover_cases(["b"], "image")
    assert (labels.id, labels.label.name) == ("sub-1", "sub-1_desc-aseg_dseg.nii.gz")
    assert (scan.id, scan.image.name) == ("sub-1", "sub-1_desc-preproc_T1w.nii.gz")
    create_bids_files("sub-2_desc-brain_mask", "sub-2_desc-lesion_mask")
    with pytest.raises(InputError, match="several label maps"):
        discover_cases(["b"], "label")


def test_freesurfers_longitudinal_stream_gives_each_visit_once():
    names = ("a", "a_1", "a_2", "a_1.long.a", "a_2.long.a", "b_1.long.b")
    create_files(*(f"fs/{name}/mri/aseg.mgz" for name in names))
    Path("fs/a/base-tps").write_text("a_1\na_2\n")
    cases = discover_cases(["fs"], "label")
    assert [(case.id, case.subject_id, case.label.parts[1]) for case in cases] == [
        ("a_1", "a", "a_1"),
        ("a_2", "a", "a_2"),
        ("b_1", "b", "b_1.long.b"),
    ]
    assert get_note(cases[0]) == "Not read: the base a, a_1.long.a."


def test_fastsurfer_and_unfinished_subjects_are_cases():
    create_files("fs/a/mri/aparc.DKTatlas+aseg.deep.mgz", "fs/a/mri/mask.mgz", "fs/b/mri/orig.mgz")
    first, second = discover_cases(["fs"], "label")
    assert first.label.name == "aparc.DKTatlas+aseg.deep.mgz"
    assert (second.id, get_note(second)) == ("b", "It has no mri/aseg.mgz.")
    assert list_case_ids("fs/b") == ["b"]
