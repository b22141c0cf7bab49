"""Reading and writing image and label files, in any supported format."""

import gzip
import math
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import SimpleITK as sitk

from ..core.arrays import Array
from ..core.errors import InputError
from ..image.volume import FileHeader, Volume, validate_voxel_count
from .atomic import PathLike, write_atomically
from .dicom.files import is_dicom_source
from .headers import TEXT_HEADER_SUFFIXES, create_orientation_error, read_text_header_image
from .itk_files import create_itk_directory, override_itk_settings
from .nifti import is_nifti_file, read_nifti, write_nifti

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_MAX_AXIS_COSINE = 0.01  # label files cannot represent more shear
_WRITABLE_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")
_MGH_RAS_FLAG = slice(28, 30)
_FORMATS = "NIfTI, NRRD, MetaImage or MGZ file, or DICOM as a directory or a zip"
_DECODING_ERRORS = (
    *(RuntimeError, OSError, EOFError, ValueError, TypeError, KeyError, OverflowError),
    *(zlib.error, BadZipFile),
)


class _ImageBuffer:
    """A writable view of `image` for numpy. Unlike SimpleITK's own, it keeps the image alive."""

    def __init__(self, image: sitk.Image) -> None:
        interface = sitk.GetArrayViewFromImage(image).__array_interface__
        self._image = image
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}


def read_volume(path: PathLike, series: str | int | None = None) -> Volume:
    """Read one 3D scalar image from `path`: a file, or DICOM in a directory or a zip.

    `series` is the number, description or UID of a DICOM series. By default, the best anatomical
    series is read. Other formats hold one image, and do not use it.
    """
    path = Path(path)
    with translate_read_errors(path):
        if is_dicom_source(path):
            from .dicom.reader import read_dicom  # importing pydicom is slow

            return read_dicom(path, "" if series is None else str(series))
        if is_nifti_file(path):
            image, header = read_nifti(path)
            volume = from_sitk(image, str(path), copy=False)
            return replace(volume, file_header=FileHeader(header, volume.affine))
        if path.suffix.lower() in (".mgz", ".mgh"):
            volume = read_mgh(path)
            _validate_mgh_orientation(path)
            return volume
        if path.suffix.lower() in TEXT_HEADER_SUFFIXES:
            return from_sitk(read_text_header_image(path), str(path), copy=False)
    raise InputError(
        f"{path} is not in an image format that states orientation: give a {_FORMATS}."
    )


def read_nrrd(path: PathLike) -> sitk.Image:
    """Read the NRRD file `path` with all its layers and header fields."""
    with translate_read_errors(Path(path)):
        return read_text_header_image(Path(path))


def write_volume(volume: Volume, path: PathLike) -> None:
    """Write `volume` to `path` atomically, compressed, in the format of the extension."""
    name = Path(path).name.lower()
    if not (suffix := next(filter(name.endswith, _WRITABLE_SUFFIXES), None)):
        raise InputError(
            f"Cannot save an image as {path}: use one of {', '.join(_WRITABLE_SUFFIXES)}."
        )
    volume = replace(volume, voxels=_to_storable(volume.voxels))
    if not is_nifti_file(Path(path)):
        write_text_header_image(to_sitk(volume), path, suffix)
        return
    header = volume.file_header
    fields = header.fields if header and np.array_equal(header.affine, volume.affine) else None
    template = to_sitk(replace(volume, voxels=volume.voxels[:2, :2, :2]))
    with write_atomically(path) as temporary_path:
        write_nifti(temporary_path, volume.voxels, template, fields)


def write_text_header_image(image: sitk.Image, path: PathLike, suffix: str) -> None:
    """Write `image` to `path` atomically, in the format of `suffix`: ".nrrd" or ".mha"."""
    with write_atomically(path) as temporary_path, create_itk_directory() as directory:
        itk_path = directory / f"image{suffix}"
        try:
            with override_itk_settings():
                sitk.WriteImage(image, str(itk_path), useCompression=True)
                read_text_header_image(itk_path)  # ITK reports no error when the disk is full
        except _DECODING_ERRORS as error:
            raise OSError("the image could not be written completely") from error
        shutil.copyfile(itk_path, temporary_path)


def from_sitk(image: sitk.Image, name: str = "the image", *, copy: bool = True) -> Volume:
    """Convert the SimpleITK `image` to a validated volume in RAS. `name` identifies it in errors.

    Without `copy`, the volume shares the image's memory.
    """
    if (component_count := image.GetNumberOfComponentsPerPixel()) > 1:
        raise InputError(
            f"{name} has {component_count} values in each voxel (colours, times or layers): "
            "give one greyscale volume."
        )
    voxels = np.array(_ImageBuffer(image), copy=copy).T
    affine, dimension = np.eye(4), image.GetDimension()
    if dimension >= 3:
        axes = np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing()
        affine[:3, :3], affine[:3, 3] = axes[:3, :3], image.GetOrigin()[:3]
    volume = Volume(voxels, _LPS_TO_RAS @ affine, name).to_validated()
    _validate_orthogonal(affine[:3, :3], name)
    return volume


def to_sitk(volume: Volume) -> sitk.Image:
    """Copy `volume` to a SimpleITK image in LPS."""
    image, affine = sitk.GetImageFromArray(volume.voxels.T), _LPS_TO_RAS @ volume.affine
    image.SetSpacing(volume.spacing.tolist())
    image.SetDirection((affine[:3, :3] / volume.spacing).ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    return image


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Raise `InputError` if `path` is missing, or if decoding it fails in this block."""
    if not path.exists():
        raise InputError(f"{path} does not exist: give the path of an image file.")
    try:
        with override_itk_settings():
            yield
    except InputError:
        raise
    except _DECODING_ERRORS as error:
        raise InputError(
            f"{path} cannot be read as an image: give a complete, undamaged {_FORMATS}."
        ) from error


def _to_storable(voxels: Array) -> Array:
    """Return `voxels` in a type that ITK has: native byte order, and neither bool nor float16."""
    dtype = np.promote_types(voxels.dtype, np.float32) if voxels.dtype.kind == "f" else voxels.dtype
    return voxels.astype(np.uint8 if dtype.kind == "b" else dtype.newbyteorder("="), copy=False)


def read_mgh(path: Path) -> Volume:
    """Read the MGH or MGZ file `path`. If it states no orientation, nibabel assumes one."""
    try:
        from nibabel.filebasedimages import ImageFileError
        from nibabel.freesurfer.mghformat import MGHError, MGHImage
    except ImportError as error:
        raise InputError(f"{path} needs nibabel: install it, or convert to NIfTI.") from error
    try:
        image = MGHImage.from_filename(path)
    except (MGHError, ImageFileError) as error:
        raise ValueError from error
    validate_voxel_count(math.prod(map(int, image.shape)), str(path))
    voxels = np.asarray(image.dataobj)
    voxels = voxels.astype(voxels.dtype.newbyteorder("="), copy=False)
    return Volume(voxels, np.array(image.affine, float), str(path)).to_validated()


def _validate_mgh_orientation(path: Path) -> None:
    # nibabel replaces an unset goodRASFlag in the header that it returns.
    with gzip.open(path) if path.suffix.lower() == ".mgz" else path.open("rb") as file:
        if int.from_bytes(file.read(_MGH_RAS_FLAG.stop)[_MGH_RAS_FLAG], signed=True) <= 0:
            raise create_orientation_error(path)


def _validate_orthogonal(axes: Array, name: str) -> None:
    gram_matrix = axes.T @ axes
    lengths = np.sqrt(gram_matrix.diagonal())
    if (np.abs(np.triu(gram_matrix, 1)) > _MAX_AXIS_COSINE * np.outer(lengths, lengths)).any():
        raise InputError(
            f"{name} has sheared axes, as from a tilted gantry: resample it to an orthogonal grid."
        )
