"""The frames of DICOM files. A classic file has one, and an enhanced file several."""

from __future__ import annotations

import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pydicom
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue

from ...core.errors import InputError
from .files import DicomFile, is_dicom_file

_FUNCTIONAL_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "EffectiveEchoTime": "MREchoSequence",
    "RepetitionTime": "MRTimingAndRelatedParametersSequence",
    "FrameType": "MRImageFrameTypeSequence",
    "ComplexImageComponent": "MRImageFrameTypeSequence",
}
_NON_MAGNITUDE_TYPES = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY"}
_MAX_FRAME_COUNT = 2**17  # in one file
_PARSING_ERRORS = (
    *(InvalidDicomError, BytesLengthException, struct.error, EOFError, OSError, ValueError),
    *(AttributeError, IndexError, KeyError, TypeError, RuntimeError),
)


@dataclass(frozen=True, eq=False)
class Frame:
    """Frame `index` of `file`, whose attributes without the pixel data are in `header`."""

    file: DicomFile
    header: pydicom.Dataset
    index: int = 0

    def get_values(self, keyword: str) -> tuple[Any, ...]:
        """Return the attribute `keyword` of the frame, the shared groups, or else the file."""
        datasets = [self.header]
        if group_keyword := _FUNCTIONAL_GROUPS.get(keyword):
            per_frame = self.header.get("PerFrameFunctionalGroupsSequence") or []
            shared = self.header.get("SharedFunctionalGroupsSequence") or []
            groups = [*per_frame[self.index : self.index + 1], *shared]
            datasets[:0] = [item for group in groups for item in group.get(group_keyword) or []]
        for dataset in datasets:
            if (value := dataset.get(keyword)) not in (None, ""):
                return tuple(value) if isinstance(value, MultiValue | list) else (value,)
        return ()

    def get_text(self, *keywords: str) -> str:
        """Return the values of the attributes `keywords`, joined by spaces."""
        return " ".join(str(value) for keyword in keywords for value in self.get_values(keyword))

    def get_number(self, *keywords: str, default: float = 0.0) -> float:
        """Return the first value among the attributes `keywords`, or `default`."""
        values = (value for keyword in keywords for value in self.get_values(keyword))
        return float(next(values, default))

    @property
    def study_key(self) -> str:
        """Equal for the frames of one visit of one patient."""
        return self.get_text("PatientID", "StudyInstanceUID")

    @property
    def image_types(self) -> set[str]:
        """The terms of the image type, such as DERIVED or PHASE."""
        keywords = ("ImageType", "FrameType", "ComplexImageComponent")
        return set(self.get_text(*keywords).upper().split())

    @property
    def is_magnitude(self) -> bool:
        """Whether this is not a phase, real or imaginary image."""
        return not self.image_types & _NON_MAGNITUDE_TYPES


def read_frames(files: Iterable[DicomFile]) -> Iterator[Frame]:
    """Yield the image frames of those `files` that are DICOM. Only their headers are read."""
    for file in filter(is_dicom_file, files):
        with translate_dicom_errors(file), file.open("rb") as stream:
            header = pydicom.dcmread(stream, stop_before_pixels=True)
            frame_count = int(header.get("NumberOfFrames") or 1)
            storage_class = header.file_meta.get("MediaStorageSOPClassUID")
            is_image = not storage_class or "Image Storage" in storage_class.name
            # pydicom returns what precedes the end of a truncated header.
            if (is_image and not header.get("Columns")) or frame_count > _MAX_FRAME_COUNT:
                raise EOFError
        if header.get("Columns"):
            yield from (Frame(file, header, index) for index in range(frame_count))


@contextmanager
def translate_dicom_errors(source_name: object) -> Iterator[None]:
    """Silence pydicom's warnings, and translate its errors to an `InputError` on `source_name`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except _PARSING_ERRORS as error:
        raise InputError(
            f"{source_name} is truncated or damaged DICOM: export it again."
        ) from error
