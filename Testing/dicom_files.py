"""Writing volumes as classic and enhanced DICOM, independently of the product's reader."""

import numpy as np
import pydicom
from pydicom import uid


def make_dataset(**attributes):
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return dataset


def list_slices(volume):
    """Return the pixels (rows, columns) and the geometry attributes of each slice of `volume`."""
    lps_affine = np.diag([-1, -1, 1, 1]) @ volume.affine
    directions = (lps_affine[:3, :2] / volume.spacing[:2]).T.ravel()
    return [
        (
            volume.voxels[:, :, index].T,
            {
                "ImagePositionPatient": (lps_affine @ [0, 0, index, 1])[:3].round(6).tolist(),
                "ImageOrientationPatient": directions.round(6).tolist(),
                "PixelSpacing": volume.spacing[[1, 0]].round(6).tolist(),
            },
        )
        for index in range(volume.voxels.shape[2])
    ]


def write_instance(path, pixels, compress=False, **attributes):
    storage_class = uid.EnhancedMRImageStorage if pixels.ndim == 3 else uid.MRImageStorage
    dataset = make_dataset(SOPClassUID=storage_class, Modality="MR", PatientID="A")
    dataset.update({"StudyInstanceUID": "1.2", "SeriesInstanceUID": "1.2.3"})
    dataset.set_pixel_data(np.ascontiguousarray(pixels, np.int16), "MONOCHROME2", 16)
    dataset.update(attributes)
    if compress:
        dataset.compress(uid.RLELossless)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_series(volume, directory, number=1, description="T1", indices=None, **attributes):
    """Write one file for each slice, under names that do not sort in slice order."""
    slices, prefix = list_slices(volume), f"{number}-{attributes.get('EchoTime', 0)}"
    series = {"SeriesNumber": number, "SeriesDescription": description}
    series["SeriesInstanceUID"] = f"1.2.{number}"
    for count, index in enumerate(indices or range(len(slices))):
        path = directory / f"{prefix}-{count * 7 % 10}{count}"
        write_instance(path, slices[index][0], **slices[index][1] | series | attributes)
    return directory


def write_enhanced(path, frames, compress=False):
    """Write `frames`: (pixels, geometry as from `list_slices`, slope, echo time)."""
    geometry = frames[0][1]
    shared = make_dataset(
        PixelMeasuresSequence=[make_dataset(PixelSpacing=geometry["PixelSpacing"])],
        PlaneOrientationSequence=[
            make_dataset(ImageOrientationPatient=geometry["ImageOrientationPatient"])
        ],
    )
    groups = [
        make_dataset(
            PlanePositionSequence=[
                make_dataset(ImagePositionPatient=geometry["ImagePositionPatient"])
            ],
            PixelValueTransformationSequence=[make_dataset(RescaleSlope=slope)],
            MREchoSequence=[make_dataset(EffectiveEchoTime=echo_time)],
        )
        for _, geometry, slope, echo_time in frames
    ]
    return write_instance(
        path,
        np.array([np.rint(pixels / slope) for pixels, _, slope, _ in frames]),
        compress,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=groups,
    )
