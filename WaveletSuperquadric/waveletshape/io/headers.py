"""NRRD and MetaImage files, whose units and missing orientation ITK ignores."""

import math
import re
import shutil
from pathlib import Path

import SimpleITK as sitk

from ..core.errors import InputError
from ..image.volume import validate_voxel_count
from .itk_files import create_itk_directory, is_itk_path

TEXT_HEADER_SUFFIXES = (".nrrd", ".nhdr", ".mha", ".mhd")
_MAX_HEADER_BYTES = 2**20
_HEADER_END_PATTERN = re.compile(rb"\n\r?\n|\nElementDataFile")
_ORIENTATION_PATTERN = re.compile(
    r"^(space: *(RAS|LAS|LPS|right.anterior|left.(ant|post)erior)"
    r"|(TransformMatrix|Orientation|Rotation) *=)",
    re.IGNORECASE | re.MULTILINE,
)
_UNITS_PATTERN = re.compile(r"^(?:space ?units:|DistanceUnits *=)(.*)", re.MULTILINE)
_DATA_FILE_PATTERN = re.compile(rb"^(data ?file: *|ElementDataFile *= *)([^\r\n]+)", re.MULTILINE)
_MM_PER_UNIT = {
    **dict.fromkeys(("mm", "millimeter", "millimetre", "pixel", "?"), 1.0),
    **dict.fromkeys(("um", "µm", "μm", "micron", "micrometer", "micrometre"), 1e-3),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1e3),
}


def create_orientation_error(source_name: object) -> InputError:
    """Return the error for the image `source_name`, whose header has no anatomical axes."""
    return InputError(
        f"{source_name} states no orientation, so left and right are unknown: "
        "convert it again from the original, to NIfTI or NRRD."
    )


def read_text_header_image(path: Path) -> sitk.Image:
    """Read the NRRD or MetaImage file `path`, with its geometry converted to mm."""
    if is_itk_path(path):
        image = _read_within_limit(path, path)
    else:
        with create_itk_directory() as directory:
            image = _read_within_limit(_copy_image_files(path, directory), path)
    with path.open("rb") as file:
        header_bytes = _HEADER_END_PATTERN.split(file.read(_MAX_HEADER_BYTES), maxsplit=1)[0]
    header = header_bytes.decode(errors="replace")
    if image.GetDimension() == 3 and not _ORIENTATION_PATTERN.search(header):
        raise create_orientation_error(path)
    scale = _parse_unit_scale(header, path)
    image.SetSpacing([scale * length for length in image.GetSpacing()])
    image.SetOrigin([scale * coordinate for coordinate in image.GetOrigin()])
    return image


def _read_within_limit(path: Path, source_path: Path) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if path.suffix.lower().startswith(".n") else "MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    value_count = math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
    validate_voxel_count(value_count, str(source_path))
    return reader.Execute()


def _copy_image_files(path: Path, directory: Path) -> Path:
    """Copy `path`, and the data file of a detached header, to ASCII names in `directory`."""
    copy_path = directory / f"image{path.suffix.lower()}"
    if copy_path.suffix in (".nrrd", ".mha"):
        return shutil.copyfile(path, copy_path)

    def copy_data_file(match: re.Match[bytes]) -> bytes:
        shutil.copyfile(path.parent / match[2].decode().strip(), directory / "voxels")
        return match[1] + b"voxels"

    copy_path.write_bytes(_DATA_FILE_PATTERN.sub(copy_data_file, path.read_bytes()))
    return copy_path


def _parse_unit_scale(header: str, path: Path) -> float:
    """Return the length in mm of the unit that `header` states; 1 if it states none."""
    units = (
        match[1].replace('"', " ").split()[:3] if (match := _UNITS_PATTERN.search(header)) else []
    )
    scales = {_MM_PER_UNIT.get(unit.lower().removesuffix("s"), 0.0) for unit in units} or {1.0}
    if len(scales) > 1 or 0 in scales:
        raise InputError(
            f"{path} has the units {' '.join(units)}: give one of um, mm, cm and m for all axes."
        )
    return scales.pop()
