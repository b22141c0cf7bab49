"""Detection of two acquisition artefacts in a region of a scan: a double image, a blank slice."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from .volume import Volume

_MAX_WINDOW_VOXELS, _MIN_WINDOW_VOXELS = 48, 8
_GHOST_SHIFT_RANGE_MM, _MIN_GHOST_SHIFT_VOXELS = (3.5, 14.0), 2.0
_MAX_BLUR_MM = 3.2
# A displacement by a fraction of a voxel spreads its peak over the neighbouring lags.
_NEIGHBOR_WEIGHT, _MAX_SMOOTHED_SPACING_MM = 0.5, 1.5
_BLANK_NEIGHBOR_COUNT = 3


def measure_ghost(region: Volume) -> tuple[float, float]:
    """Return the evidence for a displaced copy of `region` within it, and that displacement in mm.

    A copy of relative weight w ripples the log spectrum, and so adds a peak of about w / 2 to the
    cepstrum at its displacement. The evidence is the highest peak.
    """
    shape = np.array(region.voxels.shape)
    sizes = shape.clip(max=_MAX_WINDOW_VOXELS)
    if sizes.min() < _MIN_WINDOW_VOXELS:
        return 0.0, 0.0
    starts = (shape - sizes) // 2
    voxels = region.voxels[tuple(map(slice, starts, starts + sizes))].astype(np.float32)
    voxels -= voxels.mean()
    for taper in np.ix_(*(np.sqrt(np.hanning(size + 2)[1:-1]) for size in sizes)):
        voxels *= taper
    magnitudes = np.abs(np.fft.rfftn(voxels))
    log_spectrum = np.log(magnitudes + 0.3 * np.median(magnitudes) + 1e-20)
    cepstrum = np.fft.irfftn(log_spectrum, voxels.shape, range(3))
    lags: Sequence[Array] = [np.fft.fftfreq(size, 1 / size) for size in sizes]
    # Only the lags up to the longest shift, and their neighbours, are needed.
    is_needed = [
        np.abs(lag) <= _GHOST_SHIFT_RANGE_MM[1] / spacing + 1
        for lag, spacing in zip(lags, region.spacing, strict=True)
    ]
    cepstrum, lags = cepstrum[np.ix_(*is_needed)], np.ix_(*map(np.compress, is_needed, lags))
    lengths = np.sqrt(sum(map(np.square, lags)))
    lengths_mm = np.sqrt(sum(map(np.square, map(np.multiply, lags, region.spacing))))
    # The shortest lags describe the scan's sharpness.
    cepstrum[(lengths < _MIN_GHOST_SHIFT_VOXELS) | (lengths_mm < _MAX_BLUR_MM)] = 0
    for axis in np.flatnonzero(region.spacing < _MAX_SMOOTHED_SPACING_MM):
        cepstrum += _NEIGHBOR_WEIGHT * (np.roll(cepstrum, 1, axis) + np.roll(cepstrum, -1, axis))
    is_candidate = (lengths_mm >= _GHOST_SHIFT_RANGE_MM[0]) & (
        lengths_mm <= _GHOST_SHIFT_RANGE_MM[1]
    )
    peaks = cepstrum * is_candidate
    return float(peaks.max()), float(lengths_mm.flat[peaks.argmax()])


def measure_slice_dropout(region: Volume, points: Array) -> float:
    """Return the largest fraction of its signal that a slice of `region` lacks.

    Only slices through the box of RAS `points` (n, 3) count. A slice's mean is compared with the
    brightest of its neighbours on the darker side, so the edge of the head does not count.
    """
    voxels, dropout = region.voxels - np.percentile(region.voxels[::2, ::2], 0.5), 0.0
    for axis, extent in enumerate(region.find_bounding_box(points, 0)):
        means = voxels.mean(axis=tuple({0, 1, 2} - {axis}))
        for index in range(max(extent.start, 1), min(extent.stop, len(means) - 1)):
            before = means[max(index - _BLANK_NEIGHBOR_COUNT, 0) : index].max()
            after = means[index + 1 : index + 1 + _BLANK_NEIGHBOR_COUNT].max()
            if (expected := min(before, after)) > 0:
                dropout = max(dropout, float(1 - means[index] / expected))
    return min(dropout, 1)
