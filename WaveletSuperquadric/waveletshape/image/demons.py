"""Deformable registration of two subjects' images, by demons (Thirion 1998; Vercauteren 2009)."""

from __future__ import annotations

import numpy as np

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from .volume import Volume

# Gaussian SDs in voxels of each level: of an update, of the field, and of the gain that is ignored.
_UPDATE_SIGMA, _FIELD_SIGMA, _GAIN_SIGMA = 1.5, 0.55, 6.0
_STEP_SIZE = 1.5
_MIN_GRADIENT = 0.02  # of intensities from 0 to 1; flatter regions follow their neighbours


def register_images(
    fixed: Array, moving: Array, iteration_count: int, *, progress: ProgressReporter = NO_PROGRESS
) -> Array:
    """Return the field u (3, I, J, K), in voxels, with which `moving` at x + u is `fixed` at x.

    Both are channels (C, I, J, K) of about 0 to 1, with odd I, J and K. There are
    `iteration_count` steps at half the resolution, and as many at the full one, with `progress`.
    """
    field = register_coarsely(fixed, moving, iteration_count)
    for iteration in range(iteration_count):
        progress.update(iteration / iteration_count)
        field = _update_field(fixed, moving, field, _GAIN_SIGMA)
    return field


def register_coarsely(fixed: Array, moving: Array, iteration_count: int) -> Array:
    """Return the field of `register_images` after its steps at half the resolution."""
    fixed, moving = (_resample_channels(image, 2, 0.7) for image in (fixed, moving))
    field = np.zeros((3, *fixed.shape[1:]), np.float32)
    for _ in range(iteration_count):
        field = _update_field(fixed, moving, field, _GAIN_SIGMA / 2)
    return 2 * _resample_channels(field, 0.5, 0)


def warp_channels(channels: Array, field: Array) -> Array:
    """Return `channels` (C, I, J, K) at each voxel plus `field` (3, I, J, K), in voxels."""
    points = np.moveaxis(np.indices(field.shape[1:], np.float32) + field, 0, -1)
    return np.array([Volume(channel, np.eye(4)).sample_linear(points) for channel in channels])


def _update_field(fixed: Array, moving: Array, field: Array, gain_sigma: float) -> Array:
    warped = warp_channels(moving, field)
    residuals = fixed - warped
    residuals -= _resample_channels(residuals, 1, gain_sigma)
    gradients = np.array(np.gradient((fixed + warped) / 2, axis=(1, 2, 3)))
    norms = np.square(gradients).sum(axis=(0, 1)) + np.square(residuals).sum(axis=0) / 2
    update = (gradients * residuals).sum(axis=1) * (_STEP_SIZE / (norms + _MIN_GRADIENT**2))
    return _resample_channels(field + _resample_channels(update, 1, _UPDATE_SIGMA), 1, _FIELD_SIGMA)


def _resample_channels(channels: Array, step: float, sigma: float) -> Array:
    return np.array(
        [Volume(channel, np.eye(4)).resample_to_spacing(step, sigma).voxels for channel in channels]
    )
