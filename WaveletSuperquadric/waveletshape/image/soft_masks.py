"""Telling label maps from continuous images, and thresholding those that are soft masks.

A soft mask is a probability map, or a mask that was resampled by interpolation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from .volume import Volume

_INTEGER_TOLERANCE = 0.05
_MAX_RAMP_FRACTION = 0.45  # of a label map's steps; traced brains and hearts reach 0.3
_MAX_BORDER_LEVEL = 0.1
_MAX_SAMPLE_COUNT = 100_000
_MAX_OVERSHOOT = 0.3  # of cubic and sinc interpolation, relative to the maximum
_FOREGROUND_VALUES = (1, 255)


def is_continuous(voxels: Array) -> bool:
    """Return whether `voxels` (I, J, K) hold intensities or probabilities rather than labels.

    A label map changes from one value to another in a single step. A continuous image changes in
    ramps: consecutive steps of one sign.
    """
    if voxels.dtype == bool:
        return False
    if voxels.dtype.kind == "f":
        rounded = np.rint(voxels)
        if np.abs(voxels - rounded).max() > _INTEGER_TOLERANCE:
            return True
        voxels = rounded
    # Steps are counted, and also weighted by their square, which background noise cannot dilute.
    totals, ramp_totals = np.zeros(2), np.zeros(2)
    for axis in range(3):
        steps = np.diff(np.moveaxis(voxels, axis, 0).astype(np.float32), axis=0)
        is_ramp_voxel = steps[1:] * steps[:-1] > 0
        is_ramp_step = np.zeros(steps.shape, bool)
        is_ramp_step[1:] |= is_ramp_voxel
        is_ramp_step[:-1] |= is_ramp_voxel
        for sums, selected in ((totals, steps[steps != 0]), (ramp_totals, steps[is_ramp_step])):
            sums += len(selected), np.square(selected, dtype=float).sum()
    return bool((ramp_totals > _MAX_RAMP_FRACTION * totals).any())


def threshold_soft_mask(image: Volume, values: Sequence[int] | None) -> tuple[Volume, float]:
    """Return the mask where the continuous `image` exceeds half of its range, and that threshold.

    Raises `InputError` unless `image` is a soft mask of one structure, and `values` are None or
    its foreground value, 1 or 255.
    """
    voxels = image.voxels.astype(np.float32)
    minimum, maximum = float(voxels.min()), float(voxels.max())
    low, high = max(minimum, 0), maximum + min(minimum, 0)  # interpolation overshoots both ways
    is_valid_range = abs(minimum) < _MAX_OVERSHOOT * maximum
    if not is_valid_range or not _is_soft_mask((voxels - low) / (high - low), high < 1.5):
        raise InputError(
            f"{image.name} is a scan or an interpolated label map, with continuous "
            f"values from {minimum:.4g} to {maximum:.4g}: give the label map, "
            "resampled by nearest neighbour."
        )
    if high < 0.5:
        raise InputError(
            f"{image.name} is a probability map whose maximum is {high:.2g}, below 0.5: "
            "threshold it, if it does mark a structure."
        )
    foreground = _FOREGROUND_VALUES[high > 2]
    if values and (list(values) != [foreground] or not 0.5 <= high / foreground < 1.5):
        raise InputError(
            f"{image.name} is interpolated or a probability map, so it has no label "
            f"{', '.join(map(str, values))}: give no label values, to threshold it, or resample "
            "the label map by nearest neighbour."
        )
    # A shift by half a voxel leaves whole faces at the threshold, up to quantisation. Keeping
    # those on one side of the structure preserves its volume.
    threshold, tolerance = (low + high) / 2, 0.5 if image.voxels.dtype.kind in "ui" else 1e-6 * high
    inside = voxels > threshold
    ties = np.argwhere(np.abs(voxels - threshold) <= tolerance)
    slopes = sum(backward + forward for backward, forward in _iter_differences(voxels, ties))
    inside[tuple(ties.T)] = np.greater(slopes, 0)
    return replace(image, voxels=inside), threshold


def _is_soft_mask(levels: Array, is_probability: bool) -> bool:
    """Return whether `levels` are 0 at the border, and ramp from there to 1 without a plateau.

    A plateau is a tissue of a scan, or a second label. If the map `is_probability`, constant
    regions are allowed, as in the mean of several masks.
    """
    faces = [np.take(levels, [0, -1], axis).ravel() for axis in range(3)]
    if np.median(np.concatenate(faces)) > _MAX_BORDER_LEVEL:
        return False
    flat_indices = np.flatnonzero((levels > 0.02) & (levels < 0.97))
    stride = len(flat_indices) // _MAX_SAMPLE_COUNT + 1
    indices = np.stack(np.unravel_index(flat_indices[::stride], levels.shape), axis=1)
    slopes = np.abs(np.concatenate(list(_iter_differences(levels, indices)))).max(axis=0)
    is_constant = slopes < 1e-4
    middle_slopes = slopes[(np.abs(levels[tuple(indices.T)] - 0.5) < 0.35) & ~is_constant]
    steep_slope = np.percentile(middle_slopes, 99) if len(middle_slopes) else 0
    inside_count = np.count_nonzero(levels > 0.5) / stride
    has_tissue = (middle_slopes < 0.2 * steep_slope).sum() > 0.05 * inside_count
    has_label = not is_probability and is_constant.sum() > 0.005 * inside_count
    return not (has_tissue or has_label)


def _iter_differences(voxels: Array, indices: Array) -> Iterator[Array]:
    """Yield for each axis the backward and forward differences (2, n) at `indices` (n, 3)."""
    max_indices = np.subtract(voxels.shape, 1)
    for offset in np.eye(3, dtype=int):
        neighbors = [(indices + step * offset).clip(0, max_indices) for step in (-1, 0, 1)]
        yield np.diff([voxels[tuple(neighbor.T)] for neighbor in neighbors], axis=0)
