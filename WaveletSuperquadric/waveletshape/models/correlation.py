"""Normalised cross-correlation of masked templates with an image, by FFT."""

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..image.intensity_repair import replace_invalid_voxels
from ..image.volume import Volume

_FFT_AXES = (0, 1, 2)
_MAX_VOXEL_COUNT = 256**3
_MIN_TEMPLATE_VOXEL_COUNT = 8
_MIN_VARIANCE = 1e-3  # keeps flat background from correlating by its rounding errors


class SearchImage:
    """A resampled `image` and its Fourier transforms, for correlating many templates.

    It has voxels of `spacing_mm`, and is padded by `margin_mm`.
    """

    def __init__(self, image: Volume, spacing_mm: float, margin_mm: float) -> None:
        if np.prod(image.spacing * image.voxels.shape / spacing_mm) > _MAX_VOXEL_COUNT:
            raise InputError(
                f"{image.name} is too wide to search at the {spacing_mm:.2g} mm spacing that so "
                "small a structure needs: give a point in the structure."
            )
        coarse = replace_invalid_voxels(image).resample_to_spacing(spacing_mm, spacing_mm / 2.5)
        margin = int(np.ceil(margin_mm / spacing_mm))
        self._unpadded_box = tuple(slice(margin, margin + size) for size in coarse.voxels.shape)
        self._voxel_axes = coarse.affine[:3, :3]
        self.voxel_centres = coarse.compute_voxel_centres()
        # The FFT is fastest for lengths with small prime factors.
        padding = [(margin, margin + -(size + 2 * margin) % 8) for size in coarse.voxels.shape]
        voxels = standardize_values(np.pad(coarse.voxels, padding, "edge"))
        self._padded_shape = voxels.shape
        self._spectrum, self._square_spectrum = np.fft.rfftn(voxels), np.fft.rfftn(voxels**2)

    def compute_block_offsets(self, points: Array) -> Array:
        """Return the RAS offsets (I, J, K, 3) of a centred block that covers `points` (n, 3)."""
        indices = points @ np.linalg.inv(self._voxel_axes).T
        half_size = np.ceil(np.abs(indices).max(axis=0)).astype(int)
        half_size = np.minimum(half_size, (np.array(self._padded_shape) - 1) // 2)
        return (np.moveaxis(np.indices(2 * half_size + 1), 0, -1) - half_size) @ self._voxel_axes.T

    def correlate_template(self, template: Array) -> Array:
        """Return the correlation with the block `template` centred on each of `voxel_centres`.

        NaN values of `template` are ignored.
        """
        valid_mask = np.isfinite(template)
        valid_count = valid_mask.sum()
        if valid_count < _MIN_TEMPLATE_VOXEL_COUNT:
            return np.zeros(self.voxel_centres.shape[:3], np.float32)
        standardized = np.zeros(template.shape, np.float32)
        standardized[valid_mask] = standardize_values(template[valid_mask])
        template_spectrum, mask_spectrum = (
            np.fft.rfftn(np.flip(kernel) / np.float32(valid_count), self._padded_shape, _FFT_AXES)
            for kernel in (standardized, valid_mask)
        )
        shift = [-(size // 2) for size in template.shape]
        covariance = self._invert_spectrum(self._spectrum * template_spectrum, shift)
        mean = self._invert_spectrum(self._spectrum * mask_spectrum, shift)
        mean_square = self._invert_spectrum(self._square_spectrum * mask_spectrum, shift)
        return covariance / np.sqrt(np.maximum(mean_square - mean**2, _MIN_VARIANCE))

    def _invert_spectrum(self, spectrum: Array, shift: list[int]) -> Array:
        voxels = np.fft.irfftn(spectrum, self._padded_shape, _FFT_AXES)
        return np.roll(voxels, shift, _FFT_AXES)[self._unpadded_box]


def standardize_values(values: Array) -> Array:
    """Scale `values` to zero mean and unit variance, after clipping 0.5% at each extreme."""
    values = values.clip(*np.percentile(values, [0.5, 99.5]).astype(values.dtype))
    values = values - values.mean()
    return values / (values.std() or 1)


def compute_correlation(first: Array, second: Array) -> float:
    """Return the Pearson correlation of `first` (n,) and `second` (n,), with extremes clipped."""
    return float(np.mean(standardize_values(first) * standardize_values(second)))
