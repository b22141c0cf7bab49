"""Each export, read back by its own readers, lies on the scan."""

import json
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from vtkmodules import vtkIOGeometry, vtkIOLegacy, vtkIOPLY
from vtkmodules.util.numpy_support import vtk_to_numpy

import waveletshape
from batch_runs import erase_top_slices, read_rows, run_command
from export_cases import CASE_ID, write_bids_results
from waveletshape import InputError
from waveletshape.cli.main import main
from waveletshape.io.export_names import EXPORT_FORMATS, ExportNames
from waveletshape.io.meshes import read_mesh
from waveletshape.structures import StructureId
from waveletshape.workflows.inputs import as_volume

PREFIX = f"export/sub-01/ses-2/anat/{CASE_ID}"
LEFT_SURFACE = f"{PREFIX}_hemi-L_label-bean_surface"
VTK_READERS = {
    ".vtk": vtkIOLegacy.vtkPolyDataReader,
    ".stl": vtkIOGeometry.vtkSTLReader,
    ".obj": vtkIOGeometry.vtkOBJReader,
    ".ply": vtkIOPLY.vtkPLYReader,
}


@pytest.fixture(scope="module")
def exported_directory(tmp_path_factory, phantom_model_file):
    directory = tmp_path_factory.mktemp("exports")
    results, _ = write_bids_results(directory, phantom_model_file)
    waveletshape.export(results, directory / "export", EXPORT_FORMATS)
    return directory


@pytest.fixture(autouse=True)
def working_directory(exported_directory, tmp_path, monkeypatch):
    shutil.copytree(exported_directory, tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy")


def read_scanner_points(path):
    """Read `path` by its own library, and convert from the frame that the format has."""
    if path.suffix == ".gii":
        return nib.load(path).agg_data("pointset")
    if path.suffix == ".surf":
        points, _, footer = nib.freesurfer.read_geometry(path, read_metadata=True)
        header = nib.freesurfer.mghformat.MGHHeader()
        header.set_data_shape(footer["volume"])
        header["Mdc"], header["Pxyz_c"] = [footer[f"{a}ras"] for a in "xyz"], footer["cras"]
        return nib.affines.apply_affine(
            header.get_vox2ras() @ np.linalg.inv(header.get_vox2ras_tkr()), points
        )
    reader = VTK_READERS[path.suffix]()
    reader.SetFileName(str(path))
    reader.Update()
    return vtk_to_numpy(reader.GetOutput().GetPoints().GetData()) * (-1, -1, 1)


def assert_on_left_label(points):
    labels = nib.load(f"{PREFIX}_desc-waveletshape_dseg.nii.gz")
    np.testing.assert_allclose(labels.affine, nib.load(next(Path("bids").rglob("*.gz"))).affine)
    inside = np.asarray(labels.dataobj) == 1
    distances = ndimage.distance_transform_edt(inside) + ndimage.distance_transform_edt(~inside)
    indices = nib.affines.apply_affine(np.linalg.inv(labels.affine), points)
    assert ndimage.map_coordinates(distances, indices.T, order=0, cval=99).max() < 2.1


@pytest.mark.parametrize("suffix", [".surf.gii", ".surf", *VTK_READERS])
def test_surface_lies_on_the_label_and_faces_outward(suffix):
    assert_on_left_label(read_scanner_points(Path(LEFT_SURFACE + suffix)))
    expected_volume = float(read_rows()[0]["volume_mm3"])
    assert read_mesh(LEFT_SURFACE + suffix).volume == pytest.approx(expected_volume, rel=1e-3)


def test_segmentation_has_the_labels_grid_names_and_colours():
    prefix = f"{PREFIX}_desc-waveletshape_dseg"
    image, expected = sitk.ReadImage(f"{prefix}.seg.nrrd"), sitk.ReadImage(f"{prefix}.nii.gz")
    assert not sitk.GetArrayFromImage(image != expected).any()  # ITK refuses different grids
    assert image.GetMetaData("Segment1_Name") == "Right bean"
    assert Path(f"{prefix}.txt").read_text().splitlines()[1] == "1 Left-bean 255 194 10 0"
    assert Path(f"{prefix}.tsv").read_text().splitlines()[1] == "1\tLeft-bean\t#ffc20a"
    description = json.loads(Path("export/dataset_description.json").read_text())
    assert description["DatasetType"] == "derivative"


def test_edits_and_decisions_are_exported_and_other_formats_stay():
    voxel_count = erase_top_slices(f"out/{CASE_ID}/labels.nii.gz", 1)
    waveletshape.accept("out", CASE_ID, side="right", reject=True)
    assert main(["export", "out", "--out", "export", "--format", "STL, nifti"]) == 0
    assert_on_left_label(read_scanner_points(Path(f"{LEFT_SURFACE}.stl")))
    voxel_mm3 = np.prod(nib.load(f"out/{CASE_ID}/labels.nii.gz").header.get_zooms())
    assert read_mesh(f"{LEFT_SURFACE}.stl").volume == pytest.approx(
        voxel_count * voxel_mm3, rel=0.08
    )
    assert [row["state"] for row in read_rows("export/exports.csv")] == ["corrected", "rejected"]
    assert Path(f"{LEFT_SURFACE}.ply").is_file()


def test_damaged_case_is_named(capfd):
    Path(f"out/{CASE_ID}/surface-left.vtp").write_text("corrupt")
    assert main(["export", "out", "--out", "new", "--format", "obj"]) == 1
    assert "surface-left.vtp is missing or truncated" in capfd.readouterr().err


def test_study_map_keeps_its_vertex_order():
    waveletshape.accept("out", CASE_ID)
    options = f"--patient {CASE_ID} --against other-side --figures none"
    assert run_command(f"compare out {options} --out study") == 0
    waveletshape.export("study", "maps", "gifti,freesurfer")
    rows = read_rows("study/right minus left/vertices.csv")
    expected = np.array([[float(row[name]) for name in (*"ras", "effect_mm")] for row in rows])
    prefix = "maps/right minus left/map"
    for suffix, values in (
        (".surf.gii", nib.load(f"{prefix}.shape.gii").agg_data()),
        (".surf", nib.freesurfer.read_morph_data(f"{prefix}.effect_mm.curv")),
    ):
        actual = np.c_[read_scanner_points(Path(prefix + suffix)), values]
        np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("out", "new", "dxf"), "among gifti"),
        (("out", "out", "stl"), "mix"),
        (("bids", "new", "stl"), "no directory from"),
    ],
)
def test_impossible_export_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        waveletshape.export(*arguments)


def test_other_input_gets_plain_names():
    names = ExportNames.from_case("sub-01", "/scans/sub-01.nii")
    path = names.get_surface_path(StructureId("brain stem", "unpaired"), ".stl")
    assert path == Path("sub-01/brain-stem.stl")


def test_nibabel_image_is_read_as_its_file_is():
    path = next(Path("bids").rglob("*.gz"))
    expected, image = as_volume(path), nib.load(path)
    in_microns = nib.Nifti1Image(image.dataobj, np.diag([1e3, 1e3, 1e3, 1]) @ image.affine)
    in_microns.header.set_xyzt_units("micron")
    for source in (image, in_microns, nib.MGHImage(image.get_fdata(dtype="f4"), image.affine)):
        np.testing.assert_allclose(as_volume(source).affine, expected.affine, atol=1e-4)
        np.testing.assert_allclose(as_volume(source).voxels, expected.voxels, rtol=1e-6)
    with pytest.raises(InputError, match="states no orientation"):
        as_volume(nib.Nifti1Image(image.dataobj, None))


def test_save_writes_a_shape_and_a_result_by_extension(phantom_model):
    result = waveletshape.segment(nib.load(next(Path("bids").rglob("*.gz"))), phantom_model)
    waveletshape.save(result["left"].shape, "left.surf.gii")
    assert_on_left_label(read_scanner_points(Path("left.surf.gii")))
    waveletshape.save(result, "result.seg.nrrd")
    voxels = sitk.GetArrayFromImage(sitk.ReadImage("result.seg.nrrd")).T
    np.testing.assert_array_equal(voxels, result.labels.voxels)
