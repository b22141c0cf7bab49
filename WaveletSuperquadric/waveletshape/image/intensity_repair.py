"""Replacement of padding, outlier and non-finite voxels."""

from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from .volume import Volume

_SAMPLE_COUNT = 10_000
_OUTLIER_MARGIN = 2  # beyond the 0.5th and 99.5th percentiles, in multiples of their difference
_NEIGHBOR_OFFSETS = np.r_[np.eye(3, dtype=int), -np.eye(3, dtype=int)]
_MIN_VALID_NEIGHBORS = 4
_MIN_PADDING_GAP = 0.25  # between a padding value and all others, in multiples of their range
_INTEGER_MAXIMA = (2**15 - 1, 2**16 - 1)
_MIN_LARGE_PADDING_VALUE = 2**31 - 1


def replace_invalid_voxels(image: Volume) -> Volume:
    """Replace the isolated outlier, infinite and NaN voxels of `image` by their neighbours' mean.

    Padding becomes background, and any other non-finite voxel 0. Returns `image` itself if all
    voxels are valid.
    """
    image, limits = _remove_padding(image)
    if limits is None:
        return image
    voxels, (low, high) = image.voxels, limits
    valid = (low <= voxels) & (voxels <= high)
    voxels = np.nan_to_num(voxels.astype(np.float32), copy=False, posinf=0, neginf=0)
    padded = np.pad(valid, 1)
    neighbor_counts = np.asarray(
        sum(np.roll(padded, offset, (0, 1, 2)).view(np.uint8) for offset in _NEIGHBOR_OFFSETS)
    )[1:-1, 1:-1, 1:-1]
    isolated = np.argwhere(~valid & (neighbor_counts >= _MIN_VALID_NEIGHBORS))
    max_indices = np.subtract(voxels.shape, 1)
    neighbors = tuple((isolated[:, None] + _NEIGHBOR_OFFSETS).clip(0, max_indices).T)
    voxels[tuple(isolated.T)] = np.mean(voxels[neighbors], axis=0, where=valid[neighbors])
    return replace(image, voxels=voxels)


def clip_invalid_voxels(image: Volume) -> Volume:
    """As `replace_invalid_voxels`, but faster: all outliers are clipped, isolated or not.

    That suits a subject which fills much of `image`, such as a head.
    """
    image, limits = _remove_padding(image)
    if limits is None:
        return image
    voxels = image.voxels.astype(np.float32)
    voxels[np.isnan(voxels)] = 0
    return replace(image, voxels=voxels.clip(*limits, out=voxels))


def _remove_padding(image: Volume) -> tuple[Volume, tuple[float, float] | None]:
    """Return `image` without padding, and the range of valid values if any voxel is outside it."""
    voxels, stride = image.voxels, max(round(np.cbrt(image.voxels.size / _SAMPLE_COUNT)), 1)
    sample = np.nan_to_num(voxels[::stride, ::stride, ::stride].astype(float), posinf=0, neginf=0)
    extremes = voxels.min(), voxels.max()
    if padding := _find_padding(voxels, sample, extremes):
        padding_value, background = padding
        voxels = np.where(voxels == padding_value, np.float32(background), voxels)
        return _remove_padding(replace(image, voxels=voxels))
    low, high = np.percentile(sample, [0.5, 99.5]).tolist()
    margin = _OUTLIER_MARGIN * (high - low)
    low, high = low - margin, high + margin
    return image, None if low <= extremes[0] and extremes[1] <= high else (low, high)


def _find_padding(
    voxels: Array, sample: Array, extremes: tuple[float, float]
) -> tuple[float, float] | None:
    """Return the padding value of `voxels`, if any, and the background value to replace it.

    Padding is one of the `extremes`, negative or an integer type's maximum. It reaches the border
    of the image, and a gap separates it from all other values in `sample`.
    """
    if not np.isfinite(extremes).all():
        extremes = sample.min(), sample.max()
    minimum, maximum = map(float, extremes)
    is_type_maximum = maximum in _INTEGER_MAXIMA or maximum >= _MIN_LARGE_PADDING_VALUE
    for value in [minimum] * (minimum < 0) + [maximum] * is_type_maximum:
        if (others := sample[sample != value]).size:
            value_range = np.ptp(np.percentile(others, [0.5, 99.5]))
            background = min(float(others.min()), 0.0)
            gap = background - value if value < 0 else value - others.max()
            borders = (np.moveaxis(voxels, axis, 0)[[0, -1]] for axis in range(3))
            is_separate = gap > _MIN_PADDING_GAP * value_range > 0
            if is_separate and any(np.count_nonzero(border == value) > 1 for border in borders):
                return value, background
    return None
