"""Reading and writing mesh files with VTK. As in Slicer, a file is LPS unless it declares RAS."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkObject, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from ..core.arrays import Array
from ..core.errors import InputError
from ..geometry.mesh import Mesh
from ..geometry.polydata import from_polydata, to_polydata
from .atomic import PathLike, write_atomically
from .brain_surfaces import is_brain_surface_file, read_brain_surface, write_gifti_surface
from .mesh_integrity import is_complete_mesh_file

_LPS_RAS_SIGNS = (-1, -1, 1)
_READERS_BY_SUFFIX = {
    ".vtp": ("vtkIOXML", "vtkXMLPolyDataReader"),
    ".vtk": ("vtkIOLegacy", "vtkPolyDataReader"),
    ".stl": ("vtkIOGeometry", "vtkSTLReader"),
    ".obj": ("vtkIOGeometry", "vtkOBJReader"),
    ".ply": ("vtkIOPLY", "vtkPLYReader"),
}
WRITABLE_MESH_SUFFIXES = (*_READERS_BY_SUFFIX, ".gii")
_LPS_HEADER = "WaveletShape output. SPACE=LPS"


def is_mesh_file(path: PathLike) -> bool:
    """Return whether `path` is in a supported mesh format."""
    return Path(path).suffix.lower() in _READERS_BY_SUFFIX or is_brain_surface_file(Path(path))


def read_mesh(path: PathLike) -> Mesh:
    """Read the mesh file at `path`, and return it in RAS."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} does not exist: give the path of a mesh file.")
    if path.suffix.lower() not in _READERS_BY_SUFFIX:
        if surface := read_brain_surface(path):
            return from_polydata(to_polydata(surface), str(path))
    elif polydata := _read_polydata(path):
        mesh = from_polydata(polydata, str(path))
        return mesh if _is_declared_ras(polydata, path) else _flip_lps_ras(mesh)
    raise InputError(f"{path} is truncated, or cannot be read as a mesh: export it again.")


def read_mesh_with_data(path: Path) -> tuple[Mesh, dict[str, Array]]:
    """Read the .vtp `path` from `write_mesh`: its RAS mesh, in its order, and its point data."""
    if not (path.is_file() and (polydata := _read_polydata(path))):
        raise InputError(f"{path} is missing or truncated: run the command that wrote it again.")
    triangles = vtk_to_numpy(polydata.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    mesh = Mesh(
        vtk_to_numpy(polydata.GetPoints().GetData()).astype(float), triangles.astype(np.int64)
    )
    point_data = polydata.GetPointData()
    arrays = map(point_data.GetArray, range(point_data.GetNumberOfArrays()))
    return _flip_lps_ras(mesh), {item.GetName(): vtk_to_numpy(item).copy() for item in arrays}


def write_mesh(mesh: Mesh, path: PathLike, point_data: Mapping[str, Array] | None = None) -> None:
    """Write the RAS `mesh` to `path`, which has one of `WRITABLE_MESH_SUFFIXES`.

    GIFTI is in scanner RAS. The others are in LPS, and say so. A .vtp or .vtk also gets the named
    arrays `point_data` (V,).
    """
    if (suffix := Path(path).suffix.lower()) == ".gii":
        write_gifti_surface(mesh, Path(path))
        return
    polydata = to_polydata(_flip_lps_ras(mesh))
    for name, values in (point_data or {}).items():
        vtk_array = numpy_to_vtk(values, deep=True)
        vtk_array.SetName(name)
        polydata.GetPointData().AddArray(vtk_array)
    with write_atomically(path) as temporary_path:
        if suffix == ".obj":  # VTK's writer has no comments
            _write_obj(_flip_lps_ras(mesh), temporary_path)
        elif suffix == ".vtp":
            _write_vtp(polydata, temporary_path)
        else:
            _write_with_header(polydata, temporary_path, suffix)


def _write_vtp(polydata: vtkPolyData, path: Path) -> None:
    space_array, writer = vtkStringArray(), vtkXMLPolyDataWriter()
    space_array.SetName("SPACE")
    space_array.InsertNextValue("LPS")
    polydata.GetFieldData().AddArray(space_array)
    polydata.GetPolys().ConvertTo32BitStorage()  # halves the time of compression
    writer.SetInputData(polydata)
    writer.WriteToOutputStringOn()
    writer.SetDataModeToBinary()
    writer.SetCompressionLevel(1)
    writer.Write()
    path.write_text(writer.GetOutputString(), encoding="ascii")


def _write_obj(mesh: Mesh, path: Path) -> None:
    with path.open("w", encoding="ascii") as file:
        np.savetxt(file, mesh.vertices, "v %.5f %.5f %.5f", header=_LPS_HEADER)
        np.savetxt(file, mesh.triangles + 1, "f %d %d %d")


def _write_with_header(polydata: vtkPolyData, path: Path, suffix: str) -> None:
    module_name, class_name = _READERS_BY_SUFFIX[suffix]
    writer = getattr(
        import_module(f"vtkmodules.{module_name}"), class_name.replace("Reader", "Writer")
    )()
    (writer.AddComment if suffix == ".ply" else writer.SetHeader)(_LPS_HEADER)
    if suffix == ".vtk":
        # Other programs read no newer version.
        writer.SetFileVersion(writer.VTK_LEGACY_READER_VERSION_4_2)
    writer.SetFileTypeToBinary()
    writer.SetInputData(polydata)
    writer.SetFileName(str(path))
    if not writer.Write() or writer.GetErrorCode() or not is_complete_mesh_file(path):
        raise OSError("the mesh could not be written completely")


def _read_polydata(path: Path) -> vtkPolyData | None:
    """Return the content of `path`, or None if it is truncated, unreadable or empty."""
    if not is_complete_mesh_file(path):
        return None
    module_name, class_name = _READERS_BY_SUFFIX[path.suffix.lower()]
    reader = getattr(import_module(f"vtkmodules.{module_name}"), class_name)()
    reader.SetFileName(str(path))
    # The caller's one-line error replaces VTK's multi-line warnings.
    previous_display = vtkObject.GetGlobalWarningDisplay()
    vtkObject.GlobalWarningDisplayOff()
    try:
        reader.Update()
    finally:
        vtkObject.SetGlobalWarningDisplay(previous_display)
    return reader.GetOutput() if reader.GetOutput().GetNumberOfPoints() else None


def _flip_lps_ras(mesh: Mesh) -> Mesh:
    return replace(mesh, vertices=mesh.vertices * _LPS_RAS_SIGNS)


def _is_declared_ras(polydata: vtkPolyData, path: PathLike) -> bool:
    """Slicer declares the frame in a field array of a .vtp, and in the other formats' headers."""
    if space_array := polydata.GetFieldData().GetAbstractArray("SPACE"):
        return bool(space_array.GetVariantValue(0).ToString() == "RAS")
    with Path(path).open("rb") as file:
        return b"SPACE=RAS" in file.read(1024)
