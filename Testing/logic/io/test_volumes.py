"""Reading and writing image files."""

import gzip
import itertools
import os
import struct
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import waveletshape
from phantoms import make_phantom_label, reorient_volume
from waveletshape import InputError
from waveletshape.image.volume import Volume
from waveletshape.io import itk_files
from waveletshape.io.volumes import read_volume, to_sitk

ORIENTATIONS = list(itertools.product(itertools.permutations(range(3)), np.ndindex(2, 2, 2)))


@pytest.fixture(scope="module")
def volume():
    affine = np.eye(4)
    rotation_matrix = Rotation.from_euler("xyz", [12, -7, 9], degrees=True).as_matrix()
    affine[:3] = np.c_[rotation_matrix * (0.8, 1.1, 2), (30, -41, 7)]
    return Volume(np.random.default_rng(0).integers(0, 999, (6, 7, 8), np.int16), affine)


def assert_same_image(actual, expected, atol=1e-3):
    actual, expected = actual.to_canonical(), expected.to_canonical()
    np.testing.assert_allclose(actual.voxels, expected.voxels, atol=0.02)
    np.testing.assert_allclose(actual.affine, expected.affine, atol=atol)


def write_nifti(volume, path, sform_code=1, qform_code=1, qform=None):
    image = nibabel.Nifti1Image(volume.voxels, None)
    image.set_qform(volume.affine if qform is None else qform, qform_code)
    image.set_sform(volume.affine, sform_code)
    image.to_filename(path)
    return path


@pytest.mark.parametrize("file_name", ["a.nii.gz", "b.nrrd", "c.mha", "dé jà.nii", "E.NII.GZ"])
def test_volume_round_trips(tmp_path, file_name):
    label = make_phantom_label(0, spacing=(1, 2, 0.5), centre=(4, 5, 6))
    expected = reorient_volume(label, (1, 2, 0), (1, 0, 0))
    waveletshape.save(expected, tmp_path / file_name)
    actual = read_volume(tmp_path / file_name)
    np.testing.assert_array_equal(actual.voxels, expected.voxels)
    np.testing.assert_allclose(actual.affine, expected.affine, atol=1e-5)


@pytest.mark.parametrize("file_name", ["a.nii.gz", "a.nrrd"])
@pytest.mark.parametrize("dtype", [bool, ">i2", "f2", "f8"])
def test_any_real_voxel_type_is_written(tmp_path, volume, file_name, dtype):
    voxels = volume.voxels.astype(dtype)
    waveletshape.save(replace(volume, voxels=voxels), tmp_path / file_name)
    np.testing.assert_array_equal(read_volume(tmp_path / file_name).voxels, voxels)


def test_lps_file_is_read_as_ras(tmp_path):
    image = sitk.Image(4, 4, 4, sitk.sitkUInt8)
    image.SetOrigin((-32, -30, -48))
    sitk.WriteImage(image, tmp_path / "image.nrrd")
    np.testing.assert_array_equal(read_volume(tmp_path / "image.nrrd").affine[:3, 3], (32, 30, -48))


@pytest.mark.parametrize("file_name", ["a.nii.gz", "a.nii", "a.nrrd", "a.mha"])
def test_truncated_file_is_rejected(tmp_path, held_out_scan, file_name):
    path = tmp_path / file_name
    waveletshape.save(held_out_scan[0], path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=file_name):
        read_volume(path)


@pytest.mark.parametrize("suffix", [".nii.gz", ".mgz", ".nrrd", ".mha"])
def test_all_48_orientations_give_same_image(tmp_path, volume, suffix):
    for axis_order, flips in ORIENTATIONS:
        reoriented, path = reorient_volume(volume, axis_order, flips), tmp_path / f"a{suffix}"
        if suffix == ".mgz":
            nibabel.MGHImage(reoriented.voxels, reoriented.affine).to_filename(path)
        elif suffix == ".nii.gz":
            write_nifti(reoriented, path)
        else:
            sitk.WriteImage(to_sitk(reoriented), path)
        assert_same_image(read_volume(path), volume)


def test_sform_takes_precedence_over_qform(tmp_path, volume):
    path, mirrored_qform = tmp_path / "a.nii", np.diag([-1, 1, 1, 1]) @ volume.affine
    for codes in ((1, 1), (4, 0)):
        assert_same_image(read_volume(write_nifti(volume, path, *codes, mirrored_qform)), volume)
    assert_same_image(read_volume(write_nifti(volume, path, sform_code=0)), volume)
    with pytest.raises(InputError, match="disagree on left and right"):
        read_volume(write_nifti(volume, path, 2, 1, mirrored_qform))


def test_scaled_integers_singleton_axis_and_rounded_directions_are_accepted(tmp_path, volume):
    float_volume = replace(volume, voxels=volume.voxels / 7 - 20)
    rounded_affine = volume.affine.round(3)
    image = nibabel.Nifti1Image(float_volume.voxels[..., None], rounded_affine, dtype=np.int16)
    image.to_filename(tmp_path / "a.nii")
    assert_same_image(read_volume(tmp_path / "a.nii"), float_volume, atol=5e-3)
    for codes in ((1, 1), (2, 1), (1, 0)):
        path = write_nifti(replace(volume, affine=rounded_affine), tmp_path / "c.nii", *codes)
        assert_same_image(read_volume(path), volume, atol=5e-3)
    waveletshape.save(read_volume(tmp_path / "a.nii"), tmp_path / "b.nii.gz")
    assert_same_image(read_volume(tmp_path / "b.nii.gz"), float_volume, atol=5e-3)


@pytest.mark.parametrize(
    ("changes", "codes", "message"),
    [
        ({"voxels": np.ones((6, 7, 8, 3), np.int16)}, {}, "a series of volumes"),
        ({"voxels": np.ones((6, 7), np.int16)}, {}, "a flat image"),
        ({"voxels": np.zeros((4, 4, 4), [(channel, "u1") for channel in "RGB"])}, {}, "colours"),
        ({"affine": np.diag([1e-3, 1e-3, 1e-3, 1])}, {}, "spacing in mm"),
        ({"affine": np.eye(4) + 0.3 * np.eye(4, k=1)}, {"qform_code": 0}, "sheared"),
        ({}, {"sform_code": 0, "qform_code": 0}, "left and right are unknown"),
    ],
)
def test_invalid_volume_is_rejected_without_warnings(
    tmp_path, volume, capfd, changes, codes, message
):
    with pytest.raises(InputError, match=message):
        read_volume(write_nifti(replace(volume, **changes), tmp_path / "a.nii", **codes))
    assert not capfd.readouterr().err


def test_oversized_image_is_rejected_from_header(tmp_path, volume):
    content = bytearray(write_nifti(volume, tmp_path / "a.nii").read_bytes())
    content[42:48] = struct.pack("<3h", 9000, 9000, 9000)
    (tmp_path / "a.nii").write_bytes(content)
    with pytest.raises(InputError, match=r"729,000,000,000 voxels.*: crop"):
        read_volume(tmp_path / "a.nii")


@pytest.mark.parametrize("codes", [(2, 1), (1, 1), (4, 0), (0, 1)])
@pytest.mark.parametrize("unit", ["mm", "meter"])
def test_labels_overlay_their_scan_in_nibabel_and_itk(tmp_path, volume, codes, unit):
    scale = np.diag([1e-3 if unit == "meter" else 1] * 3 + [1])
    image = nibabel.Nifti1Image(volume.voxels, None)
    image.set_sform(scale @ (volume.affine + 9 * np.eye(4, k=3)), codes[0])
    image.set_qform(scale @ volume.affine, codes[1])
    image.header.set_xyzt_units(unit)
    image.to_filename(scan_path := tmp_path / "scan.nii")
    scan, labels_path = read_volume(scan_path), tmp_path / "labels.nii.gz"
    expected_shift = 9 * np.eye(4, k=3) * (codes[0] == 1 or not codes[1])
    np.testing.assert_allclose(scan.affine, volume.affine + expected_shift, atol=1e-3)
    waveletshape.save(replace(scan, voxels=(scan.voxels > 500).astype("u1")), labels_path)
    np.testing.assert_array_equal(nibabel.load(labels_path).affine, nibabel.load(scan_path).affine)
    assert sitk.ReadImage(labels_path).GetOrigin() == sitk.ReadImage(scan_path).GetOrigin()
    cropped = scan.crop_to_box((slice(1, 5),) * 3)
    waveletshape.save(cropped, labels_path)
    assert_same_image(read_volume(labels_path), cropped)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize(
    ("image_class", "file_name"),
    [("Nifti2Image", "a.nii.gz"), ("Nifti2Pair", "a.hdr"), ("Nifti1Pair", "a.img.gz")],
)
def test_nifti_variants_are_read_without_nibabel(
    tmp_path, monkeypatch, volume, image_class, file_name, byte_order
):
    image_type = getattr(nibabel, image_class)
    header, expected = image_type.header_class(endianness=byte_order), volume.voxels / 7 - 20
    image_type(expected, volume.affine, header, dtype=np.int16).to_filename(tmp_path / file_name)
    monkeypatch.setitem(sys.modules, "nibabel", None)
    assert_same_image(read_volume(tmp_path / file_name), replace(volume, voxels=expected))


def test_uncompressed_namesake_does_not_replace_the_voxels(tmp_path, volume):
    other = replace(volume, voxels=volume.voxels + 1)
    paths = write_nifti(volume, tmp_path / "a.nii.gz"), write_nifti(other, tmp_path / "a.nii")
    assert_same_image(read_volume(paths[0]), volume)
    assert_same_image(read_volume(paths[1]), other)


def write_text_header(path, fields):
    if path.suffix == ".nrrd":
        text = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nencoding: raw\n{fields}\n\n"
    else:
        text = f"NDims = 3\nDimSize = 2 2 2\nElementType = MET_UCHAR\n{fields}\n"
        text += "ElementDataFile = LOCAL\n"
    path.write_bytes(text.encode() + bytes(8))
    return path


NRRD_GRID = "space directions: (.1,0,0) (0,.2,0) (0,0,.3)\nspace origin: (1,2,3)"
META_GRID = "ElementSpacing = .1 .2 .3\nOffset = 1 2 3"


@pytest.mark.parametrize(
    ("file_name", "fields"),
    [
        ("a.nrrd", f'space: LPS\n{NRRD_GRID}\nspace units: "cm" "cm" "cm"'),
        ("a.mha", f"{META_GRID}\nTransformMatrix = 1 0 0 0 1 0 0 0 1\nDistanceUnits = cm"),
    ],
)
def test_stated_units_are_converted(tmp_path, file_name, fields):
    affine = read_volume(write_text_header(tmp_path / file_name, fields)).affine
    np.testing.assert_allclose(affine[:3], [[-1, 0, 0, -10], [0, -2, 0, -20], [0, 0, 3, 30]])


def test_unknown_unit_is_rejected(tmp_path):
    fields = f'space: LPS\n{NRRD_GRID}\nspace units: "in" "in" "in"'
    with pytest.raises(InputError, match="the units in in in"):
        read_volume(write_text_header(tmp_path / "a.nrrd", fields))


def test_image_without_orientation_is_rejected_in_every_format(tmp_path, volume):
    write_text_header(tmp_path / "a.nrrd", "spacings: 1 2 3")
    write_text_header(tmp_path / "b.nrrd", f"space dimension: 3\n{NRRD_GRID}")
    write_text_header(tmp_path / "a.mha", META_GRID)
    nibabel.AnalyzeImage(volume.voxels, volume.affine).to_filename(tmp_path / "a.hdr")
    content = nibabel.MGHImage(volume.voxels, volume.affine).to_bytes()
    (tmp_path / "a.mgz").write_bytes(gzip.compress(content[:28] + bytes(2) + content[30:]))
    for name in ("a.tif", "a.vtk"):
        sitk.WriteImage(sitk.GetImageFromArray(volume.voxels), tmp_path / name)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=r"states (no )?orientation"):
            read_volume(path)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".nhdr", ".mhd"])
def test_itk_gets_only_ascii_paths_on_windows(tmp_path, monkeypatch, volume, suffix):
    (directory := tmp_path / "Łukasz").mkdir()
    sitk.WriteImage(to_sitk(volume), directory / f"głowa{suffix}", useCompression=True)
    itk_paths = []

    def record_path(owner, name, index):
        function = getattr(owner, name)

        def call_function(*arguments, **options):
            itk_paths.append(arguments[index])
            return function(*arguments, **options)

        monkeypatch.setattr(owner, name, call_function)

    monkeypatch.setattr(itk_files, "_REQUIRES_ASCII_PATHS", True)
    record_path(sitk, "ReadImage", 0)
    record_path(sitk, "WriteImage", 1)
    record_path(sitk.ImageFileReader, "SetFileName", 1)
    waveletshape.save(read_volume(directory / f"głowa{suffix}"), directory / "żółw.nii.gz")
    assert_same_image(read_volume(directory / "żółw.nii.gz"), volume)
    assert itk_paths
    assert all(str(path).isascii() for path in itk_paths)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems reject such file names.")
def test_file_name_that_is_not_utf_8_round_trips(tmp_path, volume):
    waveletshape.save(volume, path := tmp_path / os.fsdecode(b"caf\xe9.nii.gz"))
    assert_same_image(read_volume(path), volume)


@pytest.mark.parametrize("file_name", ["a.mgz", "a.nhdr", "a.png"])
def test_unwritable_format_error_lists_the_formats(tmp_path, volume, file_name):
    with pytest.raises(InputError, match=r"\.nii\.gz, \.nii, \.nrrd, \.mha"):
        waveletshape.save(volume, tmp_path / file_name)
