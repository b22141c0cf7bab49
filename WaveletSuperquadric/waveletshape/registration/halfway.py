"""The halfway space of two scans, in which both are interpolated alike."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy  # which imports ndimage on first use, so not for a report

from ..core.arrays import Array, compute_dot_products
from ..geometry import quaternions
from ..image.intensity_repair import replace_invalid_voxels
from ..image.volume import Volume

_CAUCHY_SCALE = 3.0  # in robust SDs of the residual
_CROP_MARGIN_VOXELS = 4  # for the spline's and the Gaussian's support
_VARIANCE_PER_SQUARED_SPACING = 1 / 12  # of a uniform voxel


@dataclass(frozen=True, eq=False)
class HalfwayPair:
    """Two scans on one halfway grid, each standardised to a mean of 0 and a variance of 1.

    `valid_mask` (I, J, K) marks the voxels that both scans have measured. `means` (2,) and
    `stds` (2,) are those of the two scans' own intensities there.
    """

    first: Volume
    second: Volume
    valid_mask: Array
    means: Array
    stds: Array

    @classmethod
    def from_images(
        cls, first: Volume, second: Volume, transform: Array, grid: Volume, sigma_mm: float
    ) -> HalfwayPair:
        """Resample `first` and `second` to the halfway `grid`, at one resolution.

        `transform` (4, 4) is rigid, from the first's RAS mm to the second's. Both are smoothed by
        a Gaussian of at least `sigma_mm`.
        """
        matrices = split_transform(transform)
        images = [
            replace(image, affine=matrix @ image.affine)
            for image, matrix in zip((first, second), matrices, strict=True)
        ]
        (first_values, first_mask), (second_values, second_mask) = (
            _resample_image(image, grid, _compute_sigmas(image, other, sigma_mm))
            for image, other in (images, images[::-1])
        )
        valid_mask = first_mask & second_mask
        values = np.array([first_values, second_values], np.float32)
        samples = values[:, valid_mask] if valid_mask.any() else values.reshape(2, -1)
        means, stds = samples.mean(axis=1), samples.std(axis=1).clip(1e-20)
        first, second = (replace(grid, voxels=(values[i] - means[i]) / stds[i]) for i in (0, 1))
        return cls(first, second, valid_mask, means, stds)

    def compute_edge_agreement(self) -> float:
        """Return how parallel the scans' edges are, in any contrast: 0 by chance, 1 at most."""
        first, second = (np.array(np.gradient(x.voxels)) for x in (self.first, self.second))
        is_valid = scipy.ndimage.binary_erosion(self.valid_mask)
        first, second = first[:, is_valid].T, second[:, is_valid].T
        if not len(first):
            return 0.0
        first, second = _whiten_gradients(first), _whiten_gradients(second)
        weights = compute_dot_products(first, first) * compute_dot_products(second, second)
        squared_cosine = np.square(compute_dot_products(first, second)).sum() / (weights.sum() or 1)
        return float(1.5 * squared_cosine - 0.5)


def split_transform(transform: Array) -> tuple[Array, Array]:
    """Return the maps (4, 4) to the halfway space from each end of the rigid `transform` (4, 4)."""
    quaternion = quaternions.from_matrix(transform[:3, :3])
    vector = quaternions.compute_relative_rotation(quaternions.IDENTITY, quaternion)
    half = np.eye(4)
    half[:3, :3] = quaternions.to_matrix(quaternions.from_rotation_vector(vector / 2))
    half[:3, 3] = np.linalg.solve(np.eye(3) + half[:3, :3], transform[:3, 3])
    return half, np.linalg.inv(half)


def create_grid(points: Array, margin_mm: float, spacing_mm: float) -> Volume:
    """Return an empty grid of `spacing_mm` that holds `points` (n, 3) and `margin_mm` around."""
    low, high = points.min(axis=0) - margin_mm, points.max(axis=0) + margin_mm
    shape = np.ceil((high - low) / spacing_mm).astype(int) + 1
    affine = np.diag([spacing_mm] * 3 + [1.0])
    affine[:3, 3] = (low + high - spacing_mm * (shape - 1)) / 2
    return Volume(np.zeros(shape, np.float32), affine)


def smooth_values(values: Array, sigma_voxels: float) -> Array:
    """Return `values` (I, J, K) after a Gaussian filter of `sigma_voxels`, in float32."""
    return Volume(values, np.eye(4)).resample_to_spacing(1, sigma_voxels).voxels


def compute_robust_weights(residuals: Array, valid_mask: Array) -> Array:
    """Return Cauchy's weights for `residuals`, which are 0 outside `valid_mask`."""
    scale = _CAUCHY_SCALE * estimate_robust_std(residuals[valid_mask]) + 1e-3
    return valid_mask / (1 + (residuals / scale) ** 2)


def estimate_robust_std(residuals: Array) -> float:
    """Estimate the SD of `residuals` (n,) about 0 from their median absolute value."""
    return 1.48 * float(np.median(np.abs(residuals))) if len(residuals) else 0.0


def _compute_sigmas(image: Volume, other: Volume, sigma_mm: float) -> Array:
    """Return the Gaussian (3,), in mm along the axes of `image`, that makes it as coarse."""
    axes = image.affine[:3, :3] / image.spacing
    other_widths = np.square(axes.T @ other.affine[:3, :3]).sum(axis=1)
    excess = np.maximum(other_widths - image.spacing**2, 0) * _VARIANCE_PER_SQUARED_SPACING
    return np.sqrt(sigma_mm**2 + excess)


def _resample_image(image: Volume, grid: Volume, sigmas_mm: Array) -> tuple[Array, Array]:
    points = grid.compute_voxel_centres()
    corners = points[:: len(points) - 1, :: points.shape[1] - 1, :: points.shape[2] - 1]
    margin_mm = _CROP_MARGIN_VOXELS * image.spacing.max()
    crop = image.crop_to_box(image.find_bounding_box(corners.reshape(-1, 3), margin_mm))
    if min(crop.voxels.shape) < 2:
        return grid.voxels, np.zeros(grid.voxels.shape, bool)
    crop = replace_invalid_voxels(replace(crop, voxels=crop.voxels.astype(np.float32)))
    # Skull stripping leaves zeros, whose edge is not anatomy and differs between the scans.
    is_measured = replace(crop, voxels=(crop.voxels != 0).astype(np.float32))
    valid_mask = (is_measured.sample_linear(points) > 0.99) & image.contains_points(points, -0.5)
    smoothed = crop.resample_to_spacing(crop.spacing, sigmas_mm)
    if (sigmas_mm > crop.spacing).all():  # then the interpolation's own blur is negligible
        return smoothed.sample_linear(points), valid_mask
    # Linear interpolation would blur by an amount that depends on the pose, which shifts edges.
    matrix = smoothed.inverse_affine @ grid.affine
    values = scipy.ndimage.affine_transform(
        smoothed.voxels, matrix, output_shape=grid.voxels.shape, order=3, mode="nearest"
    )
    return values, valid_mask


def _whiten_gradients(gradients: Array) -> Array:
    """Limit the length of `gradients` (n, 3), so that the skull's edges do not dominate."""
    squared_norms = compute_dot_products(gradients, gradients)[:, None]
    return gradients / np.sqrt(squared_norms + np.median(squared_norms) + 1e-12)
