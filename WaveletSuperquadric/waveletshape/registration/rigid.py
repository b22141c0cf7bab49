"""Symmetric rigid registration of two scans of one contrast."""

import numpy as np

from ..core.arrays import Array
from ..geometry import quaternions
from ..geometry.procrustes import find_nearest_rotations
from ..image.volume import Volume
from ..models.brain_template import transform_points
from .halfway import (
    HalfwayPair,
    compute_robust_weights,
    create_grid,
    smooth_values,
    split_transform,
)

# In multiples of the working resolution: the margin around the structures, and each level's
# spacing and Gaussian SD.
_MARGIN = 25
_LEVELS = ((4.0, 3.0), (2.0, 1.2))
_STEP_COUNT = 5
_NORMALIZATION_SIGMA_VOXELS = 4
_MAX_SAMPLE_COUNT = 40_000


def align_points(source: Array, target: Array) -> Array:
    """Return the rigid transform (4, 4) that best maps `source` (n, 3) to `target` (n, 3)."""
    source_mean, target_mean = source.mean(axis=0), target.mean(axis=0)
    transform = np.eye(4)
    transform[:3, :3] = find_nearest_rotations((target - target_mean).T @ (source - source_mean))
    transform[:3, 3] = target_mean - transform[:3, :3] @ source_mean
    return transform


def refine_transform(
    first: Volume, second: Volume, transform: Array, points: Array, resolution_mm: float
) -> Array:
    """Refine the rigid `transform` (4, 4) from `first` to `second` by their intensities.

    It uses the surroundings of the halfway `points` (n, 3), at multiples of `resolution_mm`.
    Exchanging the scans inverts the result.
    """
    for level in _LEVELS:
        pair = resample_surroundings(first, second, transform, points, resolution_mm, level)
        half = split_transform(transform)[0]
        transform = half @ _align_pair(pair) @ half
    return transform


def resample_surroundings(
    first: Volume,
    second: Volume,
    transform: Array,
    points: Array,
    resolution_mm: float,
    level: tuple[float, float] = _LEVELS[-1],
) -> HalfwayPair:
    """Return `first` and `second` around the halfway `points` (n, 3) of `transform` (4, 4).

    `level` is the spacing and the Gaussian's SD, in multiples of `resolution_mm`.
    """
    grid = create_grid(points, _MARGIN * resolution_mm, level[0] * resolution_mm)
    return HalfwayPair.from_images(first, second, transform, grid, level[1] * resolution_mm)


def _align_pair(pair: HalfwayPair) -> Array:
    """Return the small rigid transform (4, 4) from the first scan of `pair` to the second."""
    first, second = (_normalize_locally(x, pair.valid_mask) for x in (pair.first, pair.second))
    indices = np.argwhere(pair.valid_mask)
    indices, transform = indices[:: len(indices) // _MAX_SAMPLE_COUNT + 1], np.eye(4)
    if not len(indices):
        return transform
    points = first.to_world(indices)
    centre, is_valid = points.mean(axis=0), np.ones(len(points), bool)
    gradients = np.stack(np.gradient((first.voxels + second.voxels) / 2, *first.spacing), axis=-1)
    gradients = gradients[tuple(indices.T)]
    jacobian = np.hstack([gradients, np.cross(points - centre, gradients)])
    for _ in range(_STEP_COUNT):
        forward, backward = split_transform(transform)
        residuals = first.sample_linear(transform_points(backward, points))
        residuals -= second.sample_linear(transform_points(forward, points))
        weighted = jacobian.T * compute_robust_weights(residuals, is_valid)
        step = np.linalg.lstsq(weighted @ jacobian, weighted @ residuals)[0]
        transform = forward @ _create_increment(step, centre) @ forward
    return transform


def _create_increment(step: Array, centre: Array) -> Array:
    """Return the motion (4, 4) of `step` (6,): a shift in mm, and a rotation about `centre`."""
    increment = np.eye(4)
    increment[:3, :3] = quaternions.to_matrix(quaternions.from_rotation_vector(step[3:]))
    # Half of the shift comes before the rotation, so that the opposite step is the inverse.
    increment[:3, 3] = centre + step[:3] / 2 + increment[:3, :3] @ (step[:3] / 2 - centre)
    return increment


def _normalize_locally(image: Volume, valid_mask: Array) -> Volume:
    """Remove the local mean and contrast of `image`, and with them any bias field."""

    def average_locally(values: Array) -> Array:
        return smooth_values(values * valid_mask, _NORMALIZATION_SIGMA_VOXELS) / weights

    weights = smooth_values(valid_mask, _NORMALIZATION_SIGMA_VOXELS) + 1e-3
    deviations = image.voxels - average_locally(image.voxels)
    return Volume(deviations / np.sqrt(average_locally(deviations**2) + 0.01), image.affine)
