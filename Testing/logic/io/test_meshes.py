from dataclasses import replace

import nibabel
import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersSources import vtkSphereSource
from vtkmodules.vtkIOGeometry import vtkOBJWriter, vtkSTLWriter
from vtkmodules.vtkIOLegacy import vtkPolyDataWriter
from vtkmodules.vtkIOPLY import vtkPLYWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

import waveletshape
from phantoms import make_random_shape
from waveletshape import InputError
from waveletshape.data_terms.boundary import Boundary
from waveletshape.geometry.mesh import Mesh
from waveletshape.geometry.polydata import from_polydata, to_polydata
from waveletshape.io.meshes import is_mesh_file, read_mesh


def test_surface_is_written_and_declared_as_lps(tmp_path):
    shape, reader = make_random_shape(), vtkXMLPolyDataReader()
    waveletshape.save(shape, tmp_path / "surface.vtp")
    reader.SetFileName(str(tmp_path / "surface.vtp"))
    reader.Update()
    points = vtk_to_numpy(reader.GetOutput().GetPoints().GetData())
    np.testing.assert_array_equal(points, shape.vertices * (-1, -1, 1))
    assert reader.GetOutput().GetFieldData().GetAbstractArray("SPACE").GetValue(0) == "LPS"
    assert read_mesh(tmp_path / "surface.vtp").volume == pytest.approx(shape.volume)


@pytest.mark.parametrize(("header", "signs"), [("x", (-1, -1, 1)), ("SPACE=RAS", (1, 1, 1))])
def test_mesh_is_lps_unless_declared_ras(tmp_path, header, signs):
    shape, writer = make_random_shape(), vtkPolyDataWriter()
    writer.SetInputData(to_polydata(shape.mesh))
    writer.SetHeader(header)
    writer.SetFileName(str(tmp_path / "mesh.vtk"))
    writer.Write()
    centre = read_mesh(tmp_path / "mesh.vtk").vertices.mean(axis=0)
    np.testing.assert_allclose(centre, shape.vertices.mean(axis=0) * signs, atol=1e-4)


def make_sphere(radius=10, centre=(0, 0, 0)):
    source = vtkSphereSource(radius=radius, center=centre)
    source.Update()
    return from_polydata(source.GetOutput(), "sphere")


@pytest.mark.parametrize(
    ("suffix", "writer_class", "settings"),
    [
        *((".ply", vtkPLYWriter, {"file_type": file_type}) for file_type in (1, 2)),
        *((".stl", vtkSTLWriter, {"file_type": file_type}) for file_type in (1, 2)),
        *(
            (".vtk", vtkPolyDataWriter, {"file_type": file_type, "file_version": version})
            for file_type in (1, 2)
            for version in (42, 51)
        ),
        (".vtp", vtkXMLPolyDataWriter, {}),
        (".vtp", vtkXMLPolyDataWriter, {"encode_appended_data": False, "compressor": None}),
        (".obj", vtkOBJWriter, {}),
    ],
)
def test_truncated_mesh_is_rejected(tmp_path, suffix, writer_class, settings):
    sphere, path = make_sphere(), tmp_path / f"a{suffix}"
    writer = writer_class(file_name=str(path), **settings)
    writer.SetInputData(to_polydata(sphere))
    writer.Write()
    content = path.read_bytes()
    assert abs(read_mesh(path).volume) == pytest.approx(sphere.volume, rel=1e-4)
    for length in np.linspace(0, 0.95 * len(content), 24, dtype=int):
        path.write_bytes(content[:length].rstrip())
        with pytest.raises(InputError, match="truncated"):
            read_mesh(path)


def test_gifti_and_freesurfer_surfaces_are_read_in_scanner_coordinates(tmp_path):
    sphere, centre = make_sphere(centre=(1, 2, 3)), np.array([5.0, -20, 8])
    arrays = [
        nibabel.gifti.GiftiDataArray(sphere.vertices.astype("f4"), "pointset"),
        nibabel.gifti.GiftiDataArray(sphere.triangles.astype("i4"), "triangle"),
    ]
    nibabel.GiftiImage(darrays=arrays).to_filename(tmp_path / "a.surf.gii")
    header = nibabel.MGHImage(np.zeros((4, 4, 4), "u1"), np.eye(4)).header
    header["Pxyz_c"] = centre
    to_scanner = header.get_affine() @ np.linalg.inv(header.get_vox2ras_tkr())
    volume_info = {"head": [2, 0, 20], "valid": "1", "filename": "a", "volume": [4] * 3}
    volume_info |= {"voxelsize": [1] * 3, "cras": centre}
    volume_info |= dict(zip(("xras", "yras", "zras"), np.eye(3), strict=True))
    vertices = nibabel.affines.apply_affine(np.linalg.inv(to_scanner), sphere.vertices)
    nibabel.freesurfer.write_geometry(
        tmp_path / "lh.white", vertices, sphere.triangles, volume_info=volume_info
    )
    for path in tmp_path.iterdir():
        assert is_mesh_file(path)
        np.testing.assert_allclose(read_mesh(path).vertices, sphere.vertices, atol=1e-4)
        path.write_bytes(path.read_bytes()[:900])
        with pytest.raises(InputError, match="truncated"):
            read_mesh(path)


def test_second_body_is_rejected_and_a_speck_is_dropped():
    def add_body(radius):
        first, second = make_sphere(), make_sphere(radius, (30, 0, 0))
        second = replace(second, triangles=second.triangles + len(first.vertices))
        return Mesh(
            np.r_[first.vertices, second.vertices], np.r_[first.triangles, second.triangles]
        )

    assert abs(Boundary.from_mesh(add_body(2)).points).max() < 10.01
    for radius in (4, 7, 10):
        with pytest.raises(InputError, match="2 separate pieces"):
            Boundary.from_mesh(add_body(radius))
