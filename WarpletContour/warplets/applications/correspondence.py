"""Corresponding samples on a cohort's contours, in one pose."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from waveletshape.core.arrays import Array

from ..contour import Contour

_RIGID_ITERATION_COUNT, _SLIDING_ITERATION_COUNT = 3, 8
_MAX_UPRIGHT_RAD = np.pi / 4
# Multiplies the cost of a larger rotation: a nearly symmetric outline keeps the pose that it has.
_ROTATED_PENALTY = 3


def align_contours(
    contours: Sequence[Contour], step_count: int, sigma_steps: float, *, keep_size: bool
) -> Array:
    """Return corresponding complex samples (n, N) in mm of `contours`, all open or all closed.

    They start at `step_count` equal steps of arc length, are aligned by Procrustes analysis, and
    slide along their contours towards the mean, smoothly over `sigma_steps`. They lie about the
    origin in the contours' mean orientation. Without `keep_size`, all get the mean RMS radius.
    """
    closed = contours[0].closed
    samples = np.array([contour.sample_uniformly(step_count) for contour in contours])
    median_index = np.argsort([contour.length for contour in contours])[len(contours) // 2]
    mean = _normalize_shapes(samples[median_index])
    for _ in range(_RIGID_ITERATION_COUNT):
        indices = _find_sample_orders(_normalize_shapes(samples), mean, closed)
        mean = _rotate_onto(_normalize_shapes(np.take_along_axis(samples, indices, 1)), mean)
        mean = _normalize_shapes(mean.mean(axis=0))
    directions = np.where(closed | (indices[:, :1] == 0), 1, -1)
    positions = indices[:, :1] + directions * np.arange(samples.shape[1], dtype=float)
    mode = "wrap" if closed else "nearest"
    for _ in range(_SLIDING_ITERATION_COUNT):
        shapes = _rotate_onto(
            _normalize_shapes(_sample_contours(contours, positions, step_count)), mean
        )
        mean = shapes.mean(axis=0)
        tangents = compute_tangents(mean, closed)
        steps = ((mean - shapes) * tangents.conj()).real / np.square(np.abs(tangents)).mean()
        steps = ndimage.gaussian_filter1d(steps, sigma_steps, mode=mode)
        if not closed:  # the ends are landmarks
            steps -= np.linspace(steps[:, 0], steps[:, -1], steps.shape[1], axis=1)
        positions = directions * np.maximum.accumulate(directions * positions + steps, axis=1)
    samples = _sample_contours(contours, positions, step_count)
    samples -= samples.mean(axis=1, keepdims=True)
    if not keep_size:
        sizes = np.linalg.norm(samples, axis=1, keepdims=True)
        samples *= sizes.mean() / sizes
    return _rotate_onto(samples, mean)


def compute_tangents(samples: Array, closed: bool) -> Array:
    """Return the complex central differences (N,) of the open or `closed` curve `samples` (N,)."""
    return (np.roll(samples, -1) - np.roll(samples, 1)) / 2 if closed else np.gradient(samples)


def _normalize_shapes(samples: Array) -> Array:
    centred = samples - samples.mean(axis=-1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=-1, keepdims=True)


def _rotate_onto(shapes: Array, mean: Array) -> Array:
    """Rotate each of `shapes` (n, N) onto `mean` (N,), and then all back by the mean rotation."""
    rotations = np.exp(1j * np.angle(shapes.conj() @ mean))
    return shapes * rotations[:, None] * np.exp(-1j * np.angle(rotations.sum()))


def _find_sample_orders(shapes: Array, mean: Array, closed: bool) -> Array:
    """Return the indices (n, N) that give unit `shapes` the start, or direction, of `mean`."""
    indices = np.arange(len(mean))
    if closed:
        correlations = np.fft.ifft(np.fft.fft(shapes) * np.fft.fft(mean).conj())
    else:
        correlations = shapes @ np.column_stack([mean, mean[::-1]]).conj()
    costs = 1 + 1e-12 - np.abs(correlations) ** 2
    costs *= np.where(np.abs(np.angle(correlations)) > _MAX_UPRIGHT_RAD, _ROTATED_PENALTY, 1)
    choices = costs.argmin(axis=1)[:, None]
    return (indices + choices) % len(mean) if closed else np.where(choices, indices[::-1], indices)


def _sample_contours(contours: Sequence[Contour], positions: Array, step_count: int) -> Array:
    pairs = zip(contours, positions / step_count, strict=True)
    return np.array([contour.sample_at(fractions) for contour, fractions in pairs])
