"""Filling the slices that a tracing skips, by shape-based interpolation."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core.arrays import Array
from ..core.errors import InputError
from .label_maps import append_note
from .volume import Volume

_MAX_TRACED_THICKNESS = 3  # in slices; a tracing that was upsampled has more than one
_MAX_GAP_RATIO = 3  # of a sparse tracing's gap, to its median gap
# A gap in a dense tracing is skipped slices if it is narrow, between large and similar sections.
_MAX_DENSE_GAP = 2
_MIN_AREA_FRACTION = 0.25
_MIN_SECTION_DICE = 0.4
_MAX_EXTRAPOLATED_FRACTION = 0.06  # of the volume, beyond the outermost traced slices


class _Gaps(NamedTuple):
    """The indices of the traced slices around each gap, and a sparse tracing's `step` (else 0)."""

    bounds: list[tuple[int, int]]
    step: int


def fill_skipped_slices(mask: Volume) -> Volume:
    """Return `mask` with the slices that its tracing skips interpolated, and a `note` if any are.

    The slices may be along any one axis. Where the tracing is sparse, it also tapers to nothing
    over one more step at each end, so that its volume is Cavalieri's unbiased estimate. Raises
    `InputError` if those ends are a large part of it. `mask` needs an empty margin.
    """
    gaps_by_axis = [_find_gaps(np.moveaxis(mask.voxels, axis, 0)) for axis in range(3)]
    axis = max(range(3), key=lambda axis: len(gaps_by_axis[axis].bounds))
    bounds, step = gaps_by_axis[axis]
    if not bounds:
        return mask
    mask = mask.pad_edges(step * np.eye(3, dtype=int)[axis], "constant")
    slices, pixel_mm = np.moveaxis(mask.voxels, axis, 0), np.delete(mask.spacing, axis)
    for before, after in bounds:
        _interpolate_sections(slices[before + step : after + step + 1], pixel_mm)
    interpolated_count = slices.sum()
    first, last = np.flatnonzero(slices.any(axis=(1, 2)))[[0, -1]]
    _interpolate_sections(slices[first - step : first + 1], pixel_mm)
    _interpolate_sections(slices[last : last + step + 1], pixel_mm)
    if interpolated_count < (1 - _MAX_EXTRAPOLATED_FRACTION) * slices.sum():
        raise InputError(
            f"{mask.name} is traced on one slice in {step}, too few to determine its volume: trace "
            "its first and last slice, and fill between slices, as Slicer's Segment Editor does."
        )
    filled_count = sum(after - before - 1 for before, after in bounds)
    note = f"Interpolated {filled_count} of its slices, which were not traced."
    return append_note(mask, note)


def _interpolate_sections(slices: Array, pixel_mm: Array) -> None:
    """Fill `slices` (n, J, K) in place, between the first and the last; one may be empty."""
    if len(slices) < 3:
        return
    ends = slices[[0, -1]]
    distances = np.stack([_compute_section_distance(section, pixel_mm) for section in ends])
    for index in range(1, len(slices) - 1):
        weights = np.array([len(slices) - 1 - index, index]) / (len(slices) - 1)
        # The level set with the interpolated area: the zero level set shrinks where the sections
        # are offset.
        area = round(weights @ ends.sum(axis=(1, 2)))
        order = np.argsort(-np.tensordot(weights, distances, 1), axis=None, kind="stable")
        slices[index][np.unravel_index(order[:area], ends.shape[1:])] = True


def _find_gaps(slices: Array) -> _Gaps:
    """Return the runs of empty `slices` (n, J, K) that the tracing skips."""
    areas = slices.sum(axis=(1, 2))
    starts, stops = np.flatnonzero(np.diff(np.r_[False, areas > 0, False])).reshape(-1, 2).T
    if len(starts) < 2:
        return _Gaps([], 0)
    median_gap = np.median(starts[1:] - stops[:-1])
    is_thin = stops - starts <= min(median_gap, _MAX_TRACED_THICKNESS)
    thin_count = np.add.reduceat(areas, starts)[is_thin].sum()
    is_sparse = len(starts) > 2 and thin_count > areas.sum() / 2
    gaps = []
    for before, after in zip((stops[:-1] - 1).tolist(), starts[1:].tolist(), strict=True):
        width, end_areas = after - before - 1, areas[[before, after]]
        dice = (slices[before] & slices[after]).sum() / end_areas.mean()
        if is_sparse:
            is_skipped = width <= _MAX_GAP_RATIO * median_gap and dice > 0
        else:
            is_large = end_areas.min() >= _MIN_AREA_FRACTION * areas.max()
            is_skipped = width <= _MAX_DENSE_GAP and is_large and dice >= _MIN_SECTION_DICE
        if is_skipped:
            gaps.append((before, after))
    return _Gaps(gaps, round(median_gap) + 1 if is_sparse else 0)


def _compute_section_distance(section: Array, pixel_mm: Array) -> Array:
    """Return the distance in mm to the outline of `section` (J, K), positive inside; 0 if empty."""
    if not section.any():
        return np.zeros(section.shape)
    inward, outward = (ndimage.distance_transform_edt(s, pixel_mm) for s in (section, ~section))
    return np.asarray(inward - outward)
