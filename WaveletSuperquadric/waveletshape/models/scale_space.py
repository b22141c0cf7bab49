"""The region of interest (ROI) around one structure: its Gaussian scales and intensity range."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..image.intensity_repair import replace_invalid_voxels
from ..image.volume import Volume
from ..shape.shape import Shape

ROI_MARGIN_RADII = 2.0  # the margin around a structure, in its radii
_SHELL_OFFSETS_RADII = np.array([-0.15, 0.1, 0.35])  # along the normals
_SHELL_VERTEX_COUNT = 300
_THICK_SLICE_RATIO = 3.6  # slice thickness over pixel spacing
_SLACK_RESOLUTIONS = 2  # lets the surface move before a scale is computed again


class IntensityNormalization(NamedTuple):
    """The intensity `offset` and `scale` around a surface, and three normalised `medians`.

    They map the 20th and 90th percentiles of a shell about the surface to -1 and 1, and so are
    the same in a tight crop and a whole head. The medians are just inside, just outside and
    further outside the surface.
    """

    offset: float
    scale: float
    medians: Array


def crop_around(image: Volume, points: Array, margin_mm: float) -> Volume:
    """Crop `image` to `margin_mm` around the box of RAS `points` (n, 3), as finite float32."""
    crop = image.crop_to_box(image.find_bounding_box(points, margin_mm))
    return replace_invalid_voxels(replace(crop, voxels=crop.voxels.astype(np.float32)))


class RoiScaleSpace:
    """A `crop` of an image, with its Gaussian scales cached. `resolution_mm` is the model's."""

    def __init__(self, crop: Volume, resolution_mm: float) -> None:
        self.crop, self._resolution_mm = crop, resolution_mm
        self._smoothed_by_sigma: dict[float, tuple[Array, Volume]] = {}
        self._cached_normalization: tuple[Shape, IntensityNormalization] | None = None

    def get_smoothed(self, sigma_mm: float, points: Array, reach_mm: float) -> Volume:
        """Return the crop under a Gaussian of `sigma_mm`, fine enough to sample nearest voxels.

        It covers at least `reach_mm` around RAS `points` (n, 3).
        """
        source = self._padded_crop
        box = source.find_bounding_box(points, reach_mm)
        region = np.array([(extent.start, extent.stop - 1) for extent in box]).T
        if sigma_mm in self._smoothed_by_sigma:
            covered, smoothed = self._smoothed_by_sigma[sigma_mm]
            if (covered[0] <= region[0]).all() and (region[1] <= covered[1]).all():
                return smoothed
            region = np.array([np.minimum(region, covered)[0], np.maximum(region, covered)[1]])
        region = region + _SLACK_RESOLUTIONS * self._resolution_mm / source.spacing * [[-1], [1]]
        # A scan that is finer than the model's resolution is smoothed to match it.
        extra_variance = max(self._resolution_mm**2 - self.crop.spacing.min() ** 2, 0) / 8
        smoothed = source.resample_to_spacing(
            max(self._resolution_mm, 1.2 * sigma_mm) / 2,
            math.sqrt(sigma_mm**2 + extra_variance),
            region,
        )
        self._smoothed_by_sigma[sigma_mm] = region, smoothed
        return smoothed

    @cached_property
    def _padded_crop(self) -> Volume:
        """A stack of thick slices often ends where its structure does, so dark slices are added."""
        padding = (self.crop.spacing > _THICK_SLICE_RATIO * self.crop.spacing.min()).astype(int)
        return self.crop.pad_edges(padding, "minimum") if padding.any() else self.crop

    @cached_property
    def roi_normalization(self) -> IntensityNormalization:
        """The normalisation by the whole crop, which is independent of any error in the surface."""
        low, high = np.percentile(self.crop.voxels[::3, ::3, ::3], [2, 90]).tolist()
        return IntensityNormalization((low + 2 * high) / 3, ((high - low) or 1) / 3, np.empty(0))

    def get_normalization(self, shape: Shape, radius_mm: float) -> IntensityNormalization:
        """Return the normalisation by a shell about `shape`, for a structure of `radius_mm`."""
        if self._cached_normalization is None or self._cached_normalization[0] is not shape:
            self._cached_normalization = shape, self._compute_normalization(shape, radius_mm)
        return self._cached_normalization[1]

    def _compute_normalization(self, shape: Shape, radius_mm: float) -> IntensityNormalization:
        subset = slice(None, None, len(shape.vertices) // _SHELL_VERTEX_COUNT | 1)
        offsets = radius_mm * _SHELL_OFFSETS_RADII[:, None, None] * shape.normals[subset]
        shells = np.sort(self.crop.sample_nearest(shape.vertices[subset] + offsets), axis=1)
        intensities = np.sort(shells, axis=None)
        low, high = intensities[[len(intensities) // 5, len(intensities) * 9 // 10]].tolist()
        offset = (low + high) / 2
        scale = ((high - low) or float(intensities[-1] - intensities[0]) or 1) / 2
        medians = shells[:, shells.shape[1] // 2]
        return IntensityNormalization(offset, scale, (medians - offset) / scale)
