"""GIFTI and FreeSurfer surfaces, through nibabel. A mesh in memory is in scanner RAS."""

import warnings
import zlib
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from xml.parsers.expat import ExpatError

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..geometry.mesh import Mesh
from .atomic import write_atomically

_FREESURFER_SIGNATURE = b"\xff\xff\xfe"
_GIFTI_DATA_SUFFIXES = (".func.gii", ".shape.gii", ".label.gii", ".time.gii")
_TKREGISTER_AXES = np.array([[-1, 0, 0], [0, 0, -1], [0, 1, 0]])  # one row for each voxel axis
_UNKNOWN_SPACE, _SCANNER_SPACE = 0, 1


def is_brain_surface_file(path: Path) -> bool:
    """Return whether `path` has the extension of a GIFTI surface, or FreeSurfer's signature."""
    if path.suffix.lower() == ".gii":
        return not path.name.lower().endswith(_GIFTI_DATA_SUFFIXES)
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_FREESURFER_SIGNATURE)) == _FREESURFER_SIGNATURE
    return False


def read_brain_surface(path: Path) -> Mesh | None:
    """Read the GIFTI or FreeSurfer surface `path`. Returns None if it is truncated or has none."""
    require_nibabel(path)
    from nibabel.filebasedimages import ImageFileError

    read_arrays = _read_gifti if path.suffix.lower() == ".gii" else _read_freesurfer_surface
    decoding_errors = (OSError, ValueError, IndexError, KeyError, ExpatError, zlib.error)
    with suppress(ImageFileError, *decoding_errors), warnings.catch_warnings(action="ignore"):
        vertices, triangles = read_arrays(path)
        if triangles.shape[1] == 3 and triangles.min() >= 0 and triangles.max() < len(vertices):
            return Mesh(vertices.reshape(len(vertices), 3).astype(float), triangles, str(path))
    return None


def write_gifti_surface(mesh: Mesh, path: Path) -> None:
    """Write `mesh` to the GIFTI file `path`, in scanner RAS."""
    require_nibabel(path)
    from nibabel.gifti import GiftiCoordSystem, GiftiDataArray, GiftiImage

    frame = GiftiCoordSystem(_SCANNER_SPACE, _SCANNER_SPACE, np.eye(4))
    metadata = {"GeometricType": "Anatomical"}
    points = GiftiDataArray(
        mesh.vertices.astype(np.float32), "pointset", coordsys=frame, meta=metadata
    )
    faces = GiftiDataArray(mesh.triangles.astype(np.int32), "triangle")
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(GiftiImage(darrays=[points, faces]).to_xml())


def write_gifti_data(arrays: Mapping[str, Array], path: Path) -> None:
    """Write the named per-vertex `arrays` (V,) to the GIFTI file `path`."""
    require_nibabel(path)
    from nibabel.gifti import GiftiDataArray, GiftiImage

    items = [
        GiftiDataArray(values.astype(np.float32), "shape", meta={"Name": name})
        for name, values in arrays.items()
    ]
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(GiftiImage(darrays=items).to_xml())


def write_freesurfer_surface(mesh: Mesh, path: Path, centre: Array) -> None:
    """Write `mesh` to the FreeSurfer surface `path`, for a scan with the RAS `centre` (3,).

    As in `recon-all`, its coordinates are those of the scan's conformed volume, which the footer
    describes: scanner RAS less `centre`.
    """
    require_nibabel(path)
    from nibabel.freesurfer import write_geometry

    footer = {"head": [2, 0, 20], "valid": "1  # volume info valid", "filename": "orig.mgz"}
    footer |= {"volume": [256] * 3, "voxelsize": [1] * 3, "cras": centre.tolist()}
    footer |= dict(zip(("xras", "yras", "zras"), _TKREGISTER_AXES.tolist(), strict=True))
    with write_atomically(path) as temporary_path:
        write_geometry(
            temporary_path, mesh.vertices - centre, mesh.triangles, "WaveletShape", footer
        )


def write_freesurfer_data(values: Array, path: Path) -> None:
    """Write the per-vertex `values` (V,) to `path`, in FreeSurfer's "curv" format."""
    require_nibabel(path)
    from nibabel.freesurfer import write_morph_data

    with write_atomically(path) as temporary_path:
        write_morph_data(temporary_path, values)


def require_nibabel(name: object) -> None:
    """Raise `InputError` if nibabel, which the file or format `name` needs, is not installed."""
    if not find_spec("nibabel"):
        raise InputError(f"{name} needs nibabel: install it, or use the format .vtp or .vtk.")


def _read_gifti(path: Path) -> tuple[Array, Array]:
    from nibabel.gifti import GiftiImage

    image = GiftiImage.from_filename(path)
    points, faces = (image.get_arrays_from_intent(name)[0] for name in ("pointset", "triangle"))
    frame, vertices = points.coordsys, points.data
    if frame.xformspace == _SCANNER_SPACE:
        vertices = vertices @ frame.xform[:3, :3].T + frame.xform[:3, 3]
    elif frame.dataspace == _UNKNOWN_SPACE:  # mris_convert keeps FreeSurfer's surface coordinates
        vertices = vertices + [float(points.meta.get(f"VolGeomC_{axis}", 0)) for axis in "RAS"]
    return vertices, faces.data


def _read_freesurfer_surface(path: Path) -> tuple[Array, Array]:
    from nibabel.freesurfer import read_geometry

    vertices, triangles, volume = read_geometry(path, read_metadata=True)
    # The footer describes the scan, whose centre is the origin of the surface's coordinates.
    if volume.get("valid", "").startswith("1") and list(volume["head"]) != [2, 1, 20]:
        axes = np.array([volume[f"{axis}ras"] for axis in "xyz"])
        vertices = vertices @ _TKREGISTER_AXES.T @ axes + volume["cras"]
    return vertices, triangles
