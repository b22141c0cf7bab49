"""Images that nibabel holds in memory. This module does not import nibabel."""

import math
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..core.errors import InputError
from ..image.volume import Volume, validate_voxel_count

_MM_PER_UNIT = {"meter": 1000, "micron": 0.001}


@runtime_checkable
class NibabelImage(Protocol):
    """What is used of nibabel's `SpatialImage`."""

    @property
    def dataobj(self) -> Any: ...

    @property
    def affine(self) -> Any: ...

    @property
    def header(self) -> Any: ...


def from_nibabel(image: NibabelImage, name: str) -> Volume:
    """Convert `image` to a volume in RAS mm, by nibabel's affine. Errors call it `name`."""
    header, is_nifti = image.header, hasattr(image.header, "get_xyzt_units")
    # nibabel invents an affine for a NIfTI file with no transform, and for every Analyze file.
    has_transform = is_nifti and (header["sform_code"] or header["qform_code"])
    if image.affine is None or not (has_transform or hasattr(header, "get_vox2ras")):
        raise InputError(
            f"The header of {name} states no orientation: give a NIfTI or MGH image that has an "
            "affine, or the pair (array, affine)."
        )
    validate_voxel_count(math.prod(map(int, image.dataobj.shape)), name)
    voxels, affine = np.asarray(image.dataobj), np.array(image.affine, float)
    affine[:3] *= _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1) if is_nifti else 1
    return Volume(
        voxels.astype(voxels.dtype.newbyteorder("="), copy=False), affine, name
    ).to_validated()
