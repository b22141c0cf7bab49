"""Reading DICOM, choosing a series, and finding the studies in a directory tree."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import waveletshape
from dicom_files import list_slices, write_enhanced, write_series
from waveletshape import InputError
from waveletshape.cli.main import main
from waveletshape.image.volume import Volume
from waveletshape.io.discovery import discover_cases
from waveletshape.io.tables import read_table
from waveletshape.io.volumes import from_sitk, read_volume
from waveletshape.serialization.run_records import hash_arrays
from waveletshape.workflows.stored_case import StoredCase


def make_volume(seed=0, slice_spacing_mm=2):
    rng, affine = np.random.default_rng(seed), np.eye(4)
    rotation_matrix = Rotation.from_quat(rng.normal(size=4)).as_matrix()
    affine[:3] = np.c_[rotation_matrix * (0.8, 1.1, slice_spacing_mm), (30, -41, 7)]
    return Volume(rng.integers(0, 999, (6, 7, 8), np.int16), affine)


def assert_same_image(actual, expected):
    actual, expected = actual.to_canonical(), expected.to_canonical()
    np.testing.assert_allclose(actual.voxels, expected.voxels, atol=1e-3)
    np.testing.assert_allclose(actual.affine, expected.affine, atol=1e-4)


@pytest.mark.parametrize("slice_spacing_mm", [2, -2])
def test_geometry_comes_from_the_slice_positions(tmp_path, slice_spacing_mm):
    volume = make_volume(slice_spacing_mm=slice_spacing_mm)
    directory = write_series(volume, tmp_path / "é 1", SpacingBetweenSlices=-5)
    assert_same_image(read_volume(directory), volume)


@pytest.mark.parametrize("seed", range(5))
def test_classic_series_has_the_digest_of_itks_reading(tmp_path, seed):
    """Results of version 0.3.0 identify their scan by that digest."""
    write_series(make_volume(seed), tmp_path, RescaleSlope=1.2345, RescaleIntercept=-3.5)
    paths = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path))
    actual, expected = read_volume(tmp_path), from_sitk(sitk.ReadImage(paths, sitk.sitkFloat32))
    assert hash_arrays(actual.voxels, actual.affine) == hash_arrays(
        expected.voxels, expected.affine
    )


@pytest.mark.parametrize(
    ("indices", "message"),
    [([0, 1, 2, 4, 5], "from 2 to 4 mm apart"), ([0, 1, 2] * 2, "repeated"), ([3], "one slice")],
)
def test_irregular_series_is_rejected_in_either_encoding(tmp_path, indices, message):
    slices = list_slices(volume := make_volume())
    write_enhanced(tmp_path / "enhanced/a", [(*slices[index], 1, 5) for index in indices])
    for directory in (write_series(volume, tmp_path / "a", indices=indices), tmp_path / "enhanced"):
        with pytest.raises(InputError, match=message):
            read_volume(directory)


def test_sheared_or_unoriented_series_is_rejected(tmp_path):
    volume = make_volume()
    sheared = replace(volume, affine=volume.affine @ (np.eye(4) + np.diag([0, 0.4, 0], 1)))
    with pytest.raises(InputError, match="tilted"):
        read_volume(write_series(sheared, tmp_path / "a"))
    with pytest.raises(InputError, match="no orientation"):
        read_volume(write_series(volume, tmp_path / "b", ImageOrientationPatient=None))


@pytest.mark.parametrize("compress", [False, True])
def test_first_echo_is_read_with_each_frames_slope(tmp_path, compress):
    volume = make_volume()
    frames = [
        (pixels * factor, geometry, 1 / 2 ** (index % 4), echo_time)
        for factor, echo_time in ((0, 9.0), (1, 3.0))
        for index, (pixels, geometry) in enumerate(list_slices(volume))
    ]
    order = np.random.default_rng(0).permutation(len(frames))
    path = write_enhanced(tmp_path / "a.dcm", [frames[index] for index in order], compress)
    assert_same_image(actual := read_volume(path), volume)
    assert "echo 3" in actual.note.partition("Not read")[0]


def test_classic_echoes_phase_images_and_copies_are_not_slices(tmp_path):
    volume = make_volume()
    write_series(volume, tmp_path / "a", EchoTime=3)
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    other = replace(volume, voxels=volume.voxels // 2)
    write_series(other, tmp_path / "a", EchoTime=9)
    write_series(other, tmp_path / "b", EchoTime=3, ImageType=["ORIGINAL", "PRIMARY", "P"])
    assert_same_image(read_volume(tmp_path), volume)


def test_pixel_padding_value_is_background(tmp_path):
    expected, padded = make_volume(), make_volume()
    expected.voxels[0], padded.voxels[0] = 0, 4095
    assert_same_image(read_volume(write_series(padded, tmp_path, PixelPaddingValue=4095)), expected)


@pytest.mark.parametrize("fraction", [0.2, 0.5, 0.8, 0.95])
def test_truncated_end_slice_is_an_error(tmp_path, fraction):
    path = write_series(make_volume(), tmp_path) / "1-0-00"
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        read_volume(tmp_path)


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ({"description": "t1_mprage_sag"}, {"description": "AAHead_Scout_t1"}),
        ({"description": "T1 SE", "spacing": 5}, {"description": "3D FLAIR"}),
        ({"description": "Sag BRAVO"}, {"description": "Ax T1", "spacing": 5}),
        (
            {"description": "sT1W_3D_TFE"},
            {"description": "sT1W_3D_TFE", "ContrastBolusAgent": "Gd"},
        ),
        ({"description": "MPRAGE"}, {"description": "MPRAGE +C"}),
        ({"description": "MPRAGE"}, {"description": "MPRAGE", "ImageType": ["DERIVED", "MPR"]}),
        ({"description": "mp2rage_UNI", "ImageType": "DERIVED"}, {"description": "mp2rage_INV2"}),
        ({"description": "T1W3D", "spacing": 4}, {"description": "B0", "RepetitionTime": 9}),
        ({"description": "T1 head", "spacing": 10}, {"description": "T1 pituitary"}),
        ({"description": "t2_tse"}, {"description": "ep2d", "ScanningSequence": "EP"}),
        (
            {"description": "", "RepetitionTime": 2300, "InversionTime": 900, "EchoTime": 3},
            {"description": "", "RepetitionTime": 3200, "EchoTime": 400},
        ),
    ],
)
def test_best_anatomical_series_is_chosen(tmp_path, better, worse):
    for number, attributes in enumerate((dict(better), dict(worse)), start=1):
        volume = make_volume(number, attributes.pop("spacing", 1))
        write_series(volume, tmp_path, number, **attributes)
    assert read_volume(tmp_path).note.startswith("Read series 1 ")


@pytest.mark.parametrize("series", [3, "3.0", "t2_TSE", "tse", "1.2.3"])
def test_series_is_selected_in_a_zip(tmp_path, series):
    write_series(make_volume(0), tmp_path / "export/a", 2, "t1_mprage 3")
    write_series(expected := make_volume(1), tmp_path / "export/b", 3, "t2_tse")
    path = shutil.make_archive(tmp_path / "export", "zip", tmp_path / "export")
    assert_same_image(read_volume(path, series), expected)
    with pytest.raises(InputError, match=r"no series '4': choose from 2 't1_mprage 3' \(8 images"):
        read_volume(path, 4)


def test_damaged_best_series_or_second_patient_is_not_resolved_by_guessing(tmp_path):
    write_series(make_volume(), tmp_path, 1, "T2")
    volume = make_volume().pad_edges(np.array([0, 0, 1]), "edge")
    write_series(volume, tmp_path, 2, "T1", indices=[0, 1, 2, 3, 5, 6, 7, 8, 9])
    with pytest.raises(InputError, match=r"Series 2 'T1'.*missing slices"):
        read_volume(tmp_path)
    with pytest.raises(InputError, match="2 DICOM studies"):
        read_volume(write_series(volume, tmp_path, 3, "T1", PatientID="B"))


@pytest.mark.parametrize("patient_ids", ["AB", "AA"], ids=["distinct", "anonymised"])
def test_each_study_is_one_case(tmp_path, patient_ids):
    for name, patient_id in zip(("1.2.840.7", "1.2.840.8"), patient_ids, strict=True):
        for number, description in enumerate(("localizer", "T1"), start=1):
            directory = tmp_path / name / f"1.2.{number}"
            write_series(make_volume(), directory, number, description, PatientID=patient_id)
    shutil.make_archive(tmp_path / "zipped", "zip", tmp_path / "1.2.840.7")
    cases = discover_cases([tmp_path], "image")
    assert [case.id for case in cases] == ["1.2.840.7", "1.2.840.8", "zipped"]


def test_series_directories_of_several_studies_may_be_siblings(tmp_path):
    for number, description in enumerate(("T1", "T2", "localizer", "T1")):
        directory, patient_id = tmp_path / f"s{number}", "AB"[number // 2]
        write_series(make_volume(), directory, number, description, PatientID=patient_id)
    cases = discover_cases([tmp_path], "image")
    assert [case.id for case in cases] == ["s0", "s3"]
    assert "Not read: 1 'T2'" in dict(cases[0].columns)["input_note"]


def test_command_table_and_api_select_and_name_the_series(tmp_path, caplog):
    head = read_volume(waveletshape.sample_head())
    crop = head.crop_to_box(head.find_bounding_box(np.array([[-27, -22, -12]]), 32))
    write_series(crop, tmp_path / "study", 2, "other")
    write_series(make_volume(), tmp_path / "study", 3, "T1")
    (tmp_path / "cases.csv").write_text("id,image,series\nlisted,study,other\n")
    result = waveletshape.segment(tmp_path / "study", series=2, side="left")
    assert result.image.note.startswith("Read series 2 'other'")
    assert result.image.note in caplog.text
    for name, options in (("study", ["--series", "2"]), ("cases.csv", [])):
        output_directory = tmp_path / f"out-{name}"
        options += ["--side", "left", "--workers", "1", "--out", str(output_directory)]
        assert main(["segment", str(tmp_path / name), *options]) == 0
        (row,) = read_table(output_directory / "results.csv", ["id"])
        assert row["input_note"] == result.image.note
        assert row.get_number("volume_mm3") == pytest.approx(result["left"].volume_mm3, abs=0.1)
        assert_same_image(
            StoredCase.from_directory(output_directory, row["id"]).automatic.image, crop
        )
    with pytest.raises(InputError, match="No image is DICOM"):
        waveletshape.segment(waveletshape.sample_head(), series=2)
