"""NIfTI files. ITK decodes them, as in Slicer; this module adds what ITK lacks or does not check.

The qform applies if it is set, unless the sform's code is 1 (scanner). Otherwise the sform applies.
nibabel always prefers the sform, so an image on the grid of a scan is written with both of the
scan's transforms, and overlays it in either reader.
"""

import gzip
import math
import os
import re
import shutil
import zlib
from io import BufferedIOBase
from itertools import chain
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..core.arrays import Array
from ..core.errors import InputError
from ..image.volume import validate_voxel_count
from .headers import create_orientation_error
from .itk_files import create_itk_directory, is_itk_path, override_itk_settings

_SUFFIX_PATTERN = re.compile(r"\.(nii|hdr|img)(\.gz)?$", re.IGNORECASE)
_NIFTI1_SIZE, _NIFTI2_SIZE = 348, 540
_DATA_OFFSET = 352
_MAX_AXIS_LENGTH = 2**15 - 1
_GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS
# The format and byte offset of each field that is used, in NIfTI-1 and in NIfTI-2.
_FIELDS = {
    "sizeof_hdr": (("i4", 0), ("i4", 0)),
    "dim": (("8i2", 40), ("8i8", 16)),
    "intent_code": (("i2", 68), ("i4", 504)),
    "datatype": (("i2", 70), ("i2", 12)),
    "bitpix": (("i2", 72), ("i2", 14)),
    "pixdim": (("8f4", 76), ("8f8", 104)),
    "vox_offset": (("f4", 108), ("i8", 168)),
    "scl": (("2f4", 112), ("2f8", 176)),
    "xyzt_units": (("u1", 123), ("i4", 500)),
    "xform_codes": (("2i2", 252), ("2i4", 344)),
    "qform": (("6f4", 256), ("6f8", 352)),
    "sform": (("(3,4)f4", 280), ("(3,4)f8", 400)),
    "magic": (("S4", 344), ("S4", 4)),
}
_NIFTI1_HEADER, _NIFTI2_HEADER = (
    np.dtype({name: layouts[index] for name, layouts in _FIELDS.items()})  # type: ignore[call-overload]
    for index in range(2)
)
_GEOMETRY_FIELDS = ("pixdim", "xyzt_units", "xform_codes", "qform", "sform")


def is_nifti_file(path: Path) -> bool:
    """Return whether `path` has the extension of a NIfTI or Analyze file."""
    return bool(_SUFFIX_PATTERN.search(path.name))


def read_nifti(path: Path) -> tuple[sitk.Image, Array]:
    """Return the image at `path`, NIfTI-1 or NIfTI-2, and its header for `write_nifti`."""
    header_path, data_path = _find_pair_member(path, "hdr"), _find_pair_member(path, "img")
    header = _read_header(header_path)
    voxel_count = math.prod(header["dim"][1 : header["dim"][0] + 1].tolist())
    validate_voxel_count(voxel_count, str(path))
    if not header["magic"].item().startswith((b"n+", b"ni")) or not header["xform_codes"].any():
        raise create_orientation_error(path)
    # ITK fills a truncated file with zeros.
    data_offset = max(int(header["vox_offset"]), _DATA_OFFSET if header_path == data_path else 0)
    if not _has_min_size(data_path, data_offset + voxel_count * int(header["bitpix"]) // 8):
        raise EOFError
    # Given x.nii.gz, ITK reads the voxels of an x.nii beside it.
    is_shadowed = path.suffix == ".gz" and path.with_suffix("").exists()
    is_plain = header["sizeof_hdr"] == _NIFTI1_SIZE and path.name.endswith((".nii", ".nii.gz"))
    if is_plain and not is_shadowed and is_itk_path(path):
        return _decode_image(path, header, path), header
    with create_itk_directory() as directory:
        _write_nifti1(directory / "image.nii", header, data_path, data_offset)
        return _decode_image(directory / "image.nii", header, path), header


def write_nifti(path: Path, voxels: Array, template: sitk.Image, source: Array | None) -> None:
    """Write `voxels` [i, j, k] to `path`, with the type and geometry of the small image `template`.

    The transforms and units of the header `source` take precedence. ITK only encodes the header:
    its writer copies the voxels twice, and reports no error when the disk is full.
    """
    with create_itk_directory() as directory, override_itk_settings():
        sitk.WriteImage(template, str(directory / "header.nii"))
        content = bytearray((directory / "header.nii").read_bytes()[:_DATA_OFFSET])
    if max(voxels.shape) > _MAX_AXIS_LENGTH:
        raise InputError(f"NIfTI cannot hold an axis of {max(voxels.shape):,} voxels: use .nrrd.")
    header = np.frombuffer(content, _NIFTI1_HEADER, count=1)
    header["dim"][0, 1:4] = voxels.shape
    if source is not None:
        for name in _GEOMETRY_FIELDS:
            header[name] = source[name]
    chunks = chain([memoryview(content)], (np.ascontiguousarray(plane).data for plane in voxels.T))
    with path.open("wb") as file:
        if path.suffix.lower() == ".gz":
            # Run-length coding is the fastest strategy, and halves the size of a label map.
            compressor = zlib.compressobj(1, wbits=_GZIP_WINDOW_BITS, strategy=zlib.Z_RLE)
            file.writelines(map(compressor.compress, chunks))
            file.write(compressor.flush())
        else:
            file.writelines(chunks)


def _find_pair_member(path: Path, extension: str) -> Path:
    """Return the `extension` file of a .hdr and .img pair, or `path` itself if it is a .nii."""
    match = _SUFFIX_PATTERN.search(path.name)
    if not match or match[1].lower() in ("nii", extension):
        return path
    name = f"{path.name[: match.start()]}.{extension.upper() if match[1].isupper() else extension}"
    return path.with_name(name if path.with_name(name).exists() else f"{name}.gz")


def _is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".gz" and file.read(2) == b"\x1f\x8b"


def _open_stream(path: Path) -> BufferedIOBase:
    return gzip.open(path) if _is_compressed(path) else path.open("rb")


def _read_header(path: Path) -> Array:
    with _open_stream(path) as file:
        content = file.read(_NIFTI2_SIZE)
    for size, layout in ((_NIFTI1_SIZE, _NIFTI1_HEADER), (_NIFTI2_SIZE, _NIFTI2_HEADER)):
        for byte_order in "<>":
            if np.frombuffer(content, f"{byte_order}i4", count=1) == size:
                return np.frombuffer(content, layout.newbyteorder(byte_order), count=1).reshape(())
    raise ValueError("not a NIfTI header")


def _has_min_size(path: Path, byte_count: int) -> bool:
    """Return whether `path` holds at least `byte_count` bytes after any decompression."""
    if _is_compressed(path):
        with path.open("rb") as file:
            file.seek(-4, os.SEEK_END)  # a complete gzip file ends with its uncompressed size
            if int.from_bytes(file.read(), "little") == byte_count:
                return True
    with _open_stream(path) as stream:
        return stream.seek(0, os.SEEK_END) >= byte_count


def _write_nifti1(path: Path, header: Array, data_path: Path, data_offset: int) -> None:
    """Write `header` as NIfTI-1 to `path`, then the bytes of `data_path` from `data_offset`."""
    if header["dim"].max() > _MAX_AXIS_LENGTH:
        raise InputError(f"{data_path} has an axis of over 32,767 voxels: crop or downsample it.")
    converted = np.zeros((), _NIFTI1_HEADER.newbyteorder(header["dim"].dtype.byteorder))
    for name in _FIELDS:
        converted[name] = header[name]
    converted["sizeof_hdr"], converted["vox_offset"] = _NIFTI1_SIZE, _DATA_OFFSET
    converted["magic"] = b"n+1"
    with path.open("wb") as target, _open_stream(data_path) as source:
        target.write(bytes(converted.data).ljust(_DATA_OFFSET, b"\0"))
        source.seek(data_offset)
        shutil.copyfileobj(source, target)


def _decode_image(path: Path, header: Array, source_path: Path) -> sitk.Image:
    """Read `path`, the NIfTI-1 form of `source_path`, and check it against its `header`."""
    has_qform, has_sform = header["xform_codes"] != 0
    with override_itk_settings(permissive=not has_qform):
        image = sitk.ReadImage(str(path), imageIO="NiftiImageIO")
    if image.GetDimension() != 3 or not has_sform:
        return image
    # Rounded to the 6 digits of ITK's metadata, on which the digests of stored results depend.
    sform = [[float(f"{value:.6g}") for value in row] for row in header["sform"][:, :3].tolist()]
    axes = np.diag([-1.0, -1.0, 1.0]) @ sform
    if not has_qform:
        # ITK's orthogonalisation of slightly sheared axes rotates them incorrectly.
        image.SetDirection((axes / np.linalg.norm(axes, axis=0)).ravel().tolist())
    elif np.linalg.det(axes @ np.reshape(image.GetDirection(), (3, 3))) < 0:
        raise InputError(
            f"The qform and sform of {source_path} disagree on left and right, and programs "
            "differ on which takes precedence: correct one of them."
        )
    return image
