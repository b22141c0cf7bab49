"""Reading a DICOM series as a volume, with the geometry and scaling of each frame."""

from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

from ...core.arrays import Array
from ...core.errors import InputError
from ...image.volume import Volume, validate_voxel_count
from ..headers import create_orientation_error
from ..itk_files import create_itk_directory
from ..notes import log_note
from .files import DicomFile, open_source
from .frames import Frame, read_frames, translate_dicom_errors
from .patients import DicomVolume, read_header_cells
from .series import Stack, select_stack

_SLICE_POSITION_TOLERANCE = 0.05  # relative to the slice spacing
_MAX_TILT = 0.005  # in radians
_DECODER_KEYWORDS = (
    *("SamplesPerPixel", "NumberOfFrames", "Rows", "Columns", "BitsAllocated", "BitsStored"),
    *("HighBit", "PixelRepresentation", "PixelData"),
)


def read_dicom(source: Path, series: str = "") -> Volume:
    """Read one series of `source`, a directory, a zip or a multi-frame file, as float32.

    `series` is as for `select_stack`. The volume's note says which series was read.
    """
    with open_source(source) as files, translate_dicom_errors(source):
        stack, note = select_stack(read_frames(files), series, source)
        name, first = f"Series {stack} of {source}" if note else str(source), stack.frames[0]
        _validate_stack(stack, name)
        order = np.argsort(stack.positions @ stack.axes[2])
        affine = _compute_affine(stack, stack.positions[order], name)
        shape = len(order), first.header.Rows, first.header.Columns
        validate_voxel_count(shape[0] * shape[1] * shape[2], name)
        voxels = _read_slices([stack.frames[index] for index in order], shape)
    if note:
        log_note(source, note)
    cells = read_header_cells(first.get_text)
    return DicomVolume(voxels.T, affine, str(source), note=note, cells=cells).to_validated()


def _validate_stack(stack: Stack, name: str) -> None:
    first = stack.frames[0]
    if "MOSAIC" in first.image_types:
        raise InputError(f"{name} is a Siemens mosaic: convert it to NIfTI with dcm2niix.")
    if len(stack.frames) == 1:
        raise InputError(f"{name} is one slice: give the directory of its whole series.")
    if first.get_number("SamplesPerPixel") > 1:
        raise InputError(f"{name} has colours: give a greyscale series.")
    geometry = (stack.axes, stack.positions, stack.pixel_spacing_mm)
    if not all(np.isfinite(values).all() for values in geometry):
        raise create_orientation_error(name)
    if stack.has_repeated_slices:
        raise InputError(
            f"{name} has repeated images of one slice (times or echoes): keep one volume."
        )
    min_gap_mm, max_gap_mm = stack.slice_gaps_mm.min(), stack.slice_gaps_mm.max()
    if max_gap_mm - min_gap_mm > 2 * _SLICE_POSITION_TOLERANCE * min_gap_mm:
        raise InputError(
            f"{name} has slices from {min_gap_mm:.3g} to {max_gap_mm:.3g} mm apart: "
            "add any missing slices, or regularise the series in Slicer's DICOM module."
        )


def _compute_affine(stack: Stack, positions: Array, name: str) -> Array:
    """Return the affine (4, 4) to RAS of `stack`, given its `positions` (n, 3) in slice order."""
    offsets = positions - positions[0]
    extent_mm = np.sqrt(np.square(offsets[-1]).sum())
    if np.linalg.norm(offsets @ stack.axes[:2].T, axis=1).max() > _MAX_TILT * extent_mm:
        raise InputError(
            f"{name} has tilted slices: regularise the series in Slicer's DICOM module."
        )
    affine = np.eye(4)
    affine[:3, :3] = stack.axes.T * [*stack.pixel_spacing_mm, extent_mm / (len(positions) - 1)]
    affine[:3, 3] = positions[0]
    return np.diag([-1.0, -1.0, 1.0, 1.0]) @ affine


def _read_slices(frames: list[Frame], shape: tuple[int, int, int]) -> Array:
    """Return the rescaled pixels of `frames` as `shape`, decoding each file once."""
    indices_by_file: dict[int, list[int]] = {}
    for index, frame in enumerate(frames):
        indices_by_file.setdefault(id(frame.header), []).append(index)
    voxels = np.empty(shape, np.float32)
    for indices in indices_by_file.values():
        pixels = _decode_pixels(frames[indices[0]].file).reshape(-1, *shape[1:])
        for index in indices:
            voxels[index] = _rescale_pixels(pixels[frames[index].index], frames[index])
    if frames[0].get_text("PhotometricInterpretation") == "MONOCHROME1":
        voxels = np.nanmax(voxels) - voxels
    if (is_padding := np.isnan(voxels)).any():
        voxels[is_padding] = np.nanmin(voxels, initial=0)
    return voxels


def _rescale_pixels(pixels: Array, frame: Frame) -> Array:
    """Apply the slope and intercept of `frame` to its stored `pixels`. Padding becomes NaN."""
    slope = frame.get_number("RescaleSlope") or 1.0
    values = pixels * slope + frame.get_number("RescaleIntercept")
    if limits := frame.get_values("PixelPaddingValue") + frame.get_values("PixelPaddingRangeLimit"):
        limit_values = np.array(limits).astype(pixels.dtype)  # often stored with the wrong sign
        values[(limit_values.min() <= pixels) & (pixels <= limit_values.max())] = np.nan
    return values


def _decode_pixels(file: DicomFile) -> Array:
    with translate_dicom_errors(file), file.open("rb") as stream:
        dataset = pydicom.dcmread(stream)
        if not dataset.file_meta.TransferSyntaxUID.is_compressed:
            return dataset.pixel_array
        # pydicom needs plugins for lossless JPEG, and SimpleITK includes GDCM's decoders. The copy
        # holds no patient data, and no scaling for GDCM to apply.
        bare_dataset = pydicom.Dataset()
        for keyword in filter(dataset.__contains__, _DECODER_KEYWORDS):
            bare_dataset.add(dataset[keyword])
        bare_dataset.PhotometricInterpretation = "MONOCHROME2"
        bare_dataset.SOPClassUID = pydicom.uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
        bare_dataset.SOPInstanceUID = "1"
        bare_dataset.ensure_file_meta()
        bare_dataset.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
        with create_itk_directory() as directory:
            bare_dataset.save_as(directory / "pixels.dcm", enforce_file_format=True)
            image = sitk.ReadImage(str(directory / "pixels.dcm"), imageIO="GDCMImageIO")
        return sitk.GetArrayFromImage(image)
