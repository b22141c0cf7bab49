"""Decoding a scan as versions up to 0.3.0 did, in order to open the results that they stored.

They left enhanced DICOM, padding values, units and a missing orientation to ITK and nibabel. The
volume may therefore be wrong as a scan: use it only if it has the digest in a run record.
"""

import math
from pathlib import Path

import SimpleITK as sitk

from ..image.volume import Volume, validate_voxel_count
from .volumes import from_sitk, read_mgh, translate_read_errors


def read_legacy_volume(path: Path) -> Volume:
    """Read `path`, an image file or the directory of one DICOM series."""
    with translate_read_errors(path):
        if path.suffix.lower() in (".mgz", ".mgh"):
            return read_mgh(path)
        names = [str(path)]
        if path.is_dir():
            names = list(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path))) or names
        reader = sitk.ImageFileReader()
        reader.SetFileName(names[0])
        reader.ReadImageInformation()
        value_count = len(names) * math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
        validate_voxel_count(value_count, str(path))
        image = sitk.ReadImage(names, sitk.sitkFloat32) if len(names) > 1 else reader.Execute()
        return from_sitk(image, str(path))
