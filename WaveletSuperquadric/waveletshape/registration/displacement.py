"""The symmetric displacement field between two scans in their halfway space."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy

from ..core.arrays import Array
from ..image.volume import Volume
from .halfway import HalfwayPair, compute_robust_weights, estimate_robust_std

# For each Lucas-Kanade step: the SD of its Gaussian window, in voxels.
_WINDOW_SIGMAS = (4, 3, 2, 2, 2)
_FIELD_STEP = 2  # voxels between the samples of the field
_DAMPING = 0.05  # relative to the mean squared gradient


@dataclass(frozen=True, eq=False)
class DisplacementField:
    """The `components` along R, A and S, in mm, of the displacement u from the first scan.

    The halfway point x is x - u / 2 in the first scan, and x + u / 2 in the second. `mean` is the
    mean of the scans so warped, and `residuals` the first minus the second, or 0 where either is
    not measured. `noise_mm` is the residuals' robust SD over the RMS gradient.
    """

    components: tuple[Volume, ...]
    mean: Volume
    residuals: Volume
    noise_mm: float

    def sample_vectors(self, points: Array) -> Array:
        """Return the displacements (n, 3) in mm at the halfway `points` (n, 3)."""
        return np.column_stack([component.sample_linear(points) for component in self.components])


def estimate_displacement(pair: HalfwayPair) -> DisplacementField:
    """Estimate the field that maps the two scans of `pair` to each other, by Lucas and Kanade.

    Exchanging the scans negates it. Differences of gain, contrast and sharpness are regressed out.
    """
    grid, valid_mask = pair.first, pair.valid_mask
    first, second = (_upsample_image(image.voxels) for image in (pair.first, pair.second))
    indices = np.moveaxis(np.indices(valid_mask.shape, np.float32), 0, -1)
    coarse = Volume(grid.voxels, np.eye(4)).resample_to_spacing(_FIELD_STEP)
    field = np.zeros((3, *coarse.voxels.shape), np.float32)
    warped, weights = (pair.first.voxels, pair.second.voxels), valid_mask.astype(np.float32)
    for sigma in (*_WINDOW_SIGMAS, None):
        mean = (warped[0] + warped[1]) / 2
        gradients = np.array(np.gradient(mean))
        residuals = _remove_nuisance(warped[0] - warped[1], mean, gradients, weights)
        if sigma:
            weights = compute_robust_weights(residuals, valid_mask)
            field += _solve_windows(gradients, residuals, weights, sigma)
            offsets = np.stack([_upsample_values(c / 2, mean.shape) for c in field], axis=-1)
            warped = first.sample_linear(indices - offsets), second.sample_linear(indices + offsets)
    spacing_mm = float(grid.spacing[0])
    rms_gradient = np.sqrt(np.square(gradients).sum(axis=0)[valid_mask].mean()) / spacing_mm
    return DisplacementField(
        tuple(Volume(spacing_mm * c, grid.affine @ coarse.affine) for c in field),
        replace(grid, voxels=mean),
        replace(grid, voxels=residuals * valid_mask),
        estimate_robust_std(residuals[valid_mask]) / float(rms_gradient or 1),
    )


def _remove_nuisance(differences: Array, mean: Array, gradients: Array, weights: Array) -> Array:
    """Regress `differences` on a smooth gain and offset, a contrast curve and a blur per axis."""
    positions = np.indices(mean.shape, np.float32) / max(mean.shape) - 0.5
    curvatures = [np.gradient(gradient, axis=axis) for axis, gradient in enumerate(gradients)]
    terms = [np.ones_like(mean), mean, mean**2, *positions, *(positions * mean), *curvatures]
    design = np.array(terms).reshape(len(terms), -1)
    weighted = design * weights.ravel()
    normal = (weighted @ design.T).astype(float)
    coefficients = np.linalg.lstsq(normal, weighted @ differences.ravel(), rcond=1e-7)[0]
    return differences - (coefficients.astype(np.float32) @ design).reshape(mean.shape)


def _solve_windows(gradients: Array, residuals: Array, weights: Array, sigma: float) -> Array:
    """Return the damped least-squares step (3, ...) in each window, on the coarse grid."""

    def average_window(values: Array) -> Array:
        return Volume(values, np.eye(4)).resample_to_spacing(_FIELD_STEP, sigma).voxels

    weighted = gradients * weights
    right_sides = np.stack([average_window(g * residuals) for g in weighted], axis=-1)
    tensors = np.empty((*right_sides.shape, 3), np.float32)
    for i, j in zip(*np.triu_indices(3), strict=True):
        tensors[..., i, j] = tensors[..., j, i] = average_window(weighted[i] * gradients[j])
    damping = _DAMPING * np.trace(tensors, axis1=-2, axis2=-1).mean() + 1e-9
    steps = np.linalg.solve(tensors + damping * np.eye(3, dtype="f4"), right_sides[..., None])
    return np.moveaxis(steps[..., 0], -1, 0)


def _upsample_image(voxels: Array) -> Volume:
    """Return `voxels` at twice the resolution, by cubic splines, with their indices as its frame.

    Linear interpolation of the voxels themselves flattens edges, so it overstates shifts by 10%.
    """
    for length in voxels.shape:
        zoom = (2 * length - 1) / length, 1
        matrix = scipy.ndimage.zoom(np.eye(length, dtype=np.float32), zoom, mode="nearest")
        voxels = np.tensordot(voxels, matrix, (0, 1))
    return Volume(voxels, np.diag([0.5, 0.5, 0.5, 1]))


def _upsample_values(values: Array, shape: tuple[int, ...]) -> Array:
    fine = Volume(values, np.eye(4)).resample_to_spacing(1 / _FIELD_STEP).voxels
    return np.pad(fine, [(0, 1)] * 3, "edge")[tuple(map(slice, shape))]
