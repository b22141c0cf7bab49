"""Data augmentation of whole cases: deformed anatomy and degraded images."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..core.arrays import Array, compute_norms
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.springs import Springs
from ..fitting.solver import FreeParameters, SolverStage, solve_map
from ..image.volume import Volume
from ..priors.prior import Prior
from ..shape.shape import Shape
from .cases import FittedCase

_SMOOTH_FIELD_RMS_RADII = 0.12
_MAX_EXPANSION_RADII = 0.45  # the largest tissue displacement in one expansion of fluid
_MAX_EXPANSION_COUNT = 3
_FIELD_SPACING_RADII = 0.2
_CONTRAST_PROBABILITY = 0.4
_LOG_CONTRAST_STD = 0.5  # of each range of intensities
_LESION_PROBABILITY = 0.3
_NOISE_PROBABILITY = 0.15
_MAX_NOISE_STD = 0.2  # in standard deviations of the crop
_THICK_SLICE_PROBABILITY = 0.12
_MAX_SLICE_THICKNESS = 3.5  # in multiples of the resolution


def deform_case(
    case: FittedCase,
    resolution_mm: float,
    rng: np.random.Generator,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> FittedCase:
    """Warp `case` by a smooth field from `rng`, and expand its dark regions.

    The expansion simulates the ventricles and sulci of old age. Tissue moves only within slices
    that are much thicker than `resolution_mm`. `progress` serves only for cancellation.
    """
    crop, radius_mm = case.crop, case.shape.radius
    # The field is smooth, so it is composed on a coarser grid.
    grid = crop.resample_to_spacing(crop.spacing.clip(_FIELD_SPACING_RADII * radius_mm))
    is_deformable_axis = crop.spacing < 2.5 * resolution_mm
    voxels_per_mm = (is_deformable_axis / grid.spacing).astype(np.float32)[:, None, None, None]
    indices = np.indices(grid.voxels.shape, np.float32)
    backward_field = _sample_smooth_field(grid, radius_mm, rng) * voxels_per_mm
    fluid_fraction = np.zeros_like(grid.voxels)
    fluid_intensity = np.percentile(crop.voxels[crop.voxels != 0], 2)

    def warp_crop(points: Array, fluid_fraction: Array) -> Array:
        progress.update(0)
        voxels = crop.sample_linear(points)
        return voxels - fluid_fraction * (voxels - fluid_intensity).clip(0)

    # Only repeated expansions produce ventricles as large as those of old age.
    for index in range(rng.integers(1, _MAX_EXPANSION_COUNT + 1)):
        if index:
            points = grid.to_world(np.moveaxis(indices + backward_field, 0, -1))
            grid = replace(grid, voxels=warp_crop(points, fluid_fraction))
        expansion, added_fluid = _sample_expansion(grid, radius_mm, rng)
        expansion *= voxels_per_mm
        source_indices = np.moveaxis(indices + expansion, 0, -1).copy()
        *previous_field, fluid_fraction = (
            Volume(channel, np.eye(4)).sample_linear(source_indices)
            for channel in (*backward_field, fluid_fraction)
        )
        backward_field = expansion + previous_field
        fluid_fraction = 1 - (1 - fluid_fraction) * (1 - added_fluid)
    *offsets, fluid_fraction = (
        _upsample_channel(replace(grid, voxels=channel), crop)
        for channel in (*backward_field, fluid_fraction)
    )
    source_points = crop.compute_voxel_centres() + np.stack(offsets, -1) @ grid.affine[:3, :3].T
    voxels = warp_crop(source_points, fluid_fraction)
    box = crop.find_bounding_box(case.shape.vertices, radius_mm)
    labels = _resample_labels(case.subregion_labels, source_points[box])
    if not labels.any():
        return case
    components = [replace(grid, voxels=component) for component in backward_field]
    shape = _warp_shape(case.shape, components, progress.select_range(0, 0))
    subregion_labels = replace(crop.crop_to_box(box), voxels=labels)
    return FittedCase.from_fit(replace(crop, voxels=voxels), subregion_labels, shape, resolution_mm)


def augment_intensities(crop: Volume, resolution_mm: float, rng: np.random.Generator) -> Volume:
    """Return `crop`, at random by `rng` with another contrast, lesions, noise or thick slices.

    Lesions and slices are sized in multiples of `resolution_mm`.
    """
    if rng.random() < _CONTRAST_PROBABILITY:
        knots = np.percentile(crop.voxels[::2, ::2, ::2], [0, 10, 30, 50, 70, 90, 100])
        gains = rng.lognormal(0, _LOG_CONTRAST_STD, len(knots))
        mapped_knots = np.cumsum(np.diff(knots, prepend=knots[0]) * gains)
        crop = replace(crop, voxels=np.interp(crop.voxels, knots, mapped_knots).astype(np.float32))
    if rng.random() < _LESION_PROBABILITY:
        crop = _add_lesions(crop, resolution_mm, rng)
    if rng.random() < _NOISE_PROBABILITY:
        noise = rng.standard_normal(crop.voxels.shape, np.float32)
        noise_std = _MAX_NOISE_STD * rng.random() * crop.voxels.std()
        crop = replace(crop, voxels=crop.voxels + noise_std * noise)
    if rng.random() < _THICK_SLICE_PROBABILITY and crop.spacing.max() < 1.5 * resolution_mm:
        is_slice_axis = np.arange(3) == rng.integers(3)
        thickness_mm = rng.uniform(2, _MAX_SLICE_THICKNESS) * resolution_mm
        spacing_mm = np.where(is_slice_axis, thickness_mm, crop.spacing)
        crop = crop.resample_to_spacing(spacing_mm, is_slice_axis * spacing_mm / 3.5)
    return crop


def _add_lesions(crop: Volume, resolution_mm: float, rng: np.random.Generator) -> Volume:
    """Darken random regions of bright tissue to middle intensities, as in aged white matter."""
    noise = replace(crop, voxels=rng.standard_normal(crop.voxels.shape, np.float32))
    field = noise.resample_to_spacing(crop.spacing, rng.uniform(2, 4) * resolution_mm).voxels
    weights = (field / field.std() - rng.uniform(-0.3, 0.7)).clip(0, 1)
    intensity = np.percentile(crop.voxels[::2, ::2, ::2], rng.uniform(25, 50)).astype(np.float32)
    return replace(crop, voxels=crop.voxels - weights * (crop.voxels - intensity).clip(0))


def _upsample_channel(channel: Volume, crop: Volume) -> Array:
    """Interpolate `channel`, a resampling of `crop`, back onto the voxels of `crop`."""
    padded = replace(channel, voxels=np.pad(channel.voxels, (0, 1), "edge"))
    return padded.resample_to_spacing(crop.spacing).voxels[tuple(map(slice, crop.voxels.shape))]


def _sample_smooth_field(crop: Volume, radius_mm: float, rng: np.random.Generator) -> Array:
    """Return a smooth random displacement field (3, I, J, K) in mm."""
    control_values = rng.normal(0, 1.5 * _SMOOTH_FIELD_RMS_RADII * radius_mm, (3, 5, 5, 5))
    spacing = 4 / np.subtract(crop.voxels.shape, 1)
    return np.array(
        [Volume(values, np.eye(4)).resample_to_spacing(spacing).voxels for values in control_values]
    )


def _sample_expansion(
    crop: Volume, radius_mm: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return a backward field that expands dark regions, and each voxel's fraction of new fluid.

    The field (3, I, J, K) is in mm along the voxel axes.
    """
    low, high = np.percentile(crop.voxels, [3, 80])
    darkness = ((high - crop.voxels) / (high - low or 1)).clip(0, 1) ** 3
    darkness[crop.voxels == 0] = 0  # the background of a skull-stripped brain
    sigma_mm = radius_mm * np.exp(rng.uniform(np.log(0.15), np.log(0.6)))
    potential = replace(crop, voxels=darkness).resample_to_spacing(crop.spacing, sigma_mm).voxels
    field = np.array(np.gradient(potential, *crop.spacing), np.float32)
    max_displacement_mm = rng.random() * min(_MAX_EXPANSION_RADII * radius_mm, 1.2 * sigma_mm)
    magnitudes = compute_norms(np.moveaxis(field, 0, -1))
    field *= max_displacement_mm / (np.percentile(magnitudes[::2, ::2], 99) or 1)
    divergence = sum(np.gradient(field[axis], crop.spacing[axis], axis=axis) for axis in range(3))
    return field, (-divergence * np.cbrt(darkness)).clip(0, 1)


def _resample_labels(labels: Volume, points: Array) -> Array:
    """Sample `labels` at RAS `points` (..., 3), with the outer boundary interpolated linearly."""
    mask = replace(labels, voxels=(labels.voxels > 0).astype(np.float32))
    dilated = replace(labels, voxels=ndimage.maximum_filter(labels.voxels, 3))
    nearest = labels.sample_nearest(points)
    inside = mask.sample_linear(points) > 0.5
    return np.where(nearest, nearest, dilated.sample_nearest(points)) * inside


def _warp_shape(shape: Shape, backward_field: list[Volume], progress: ProgressReporter) -> Shape:
    """Warp `shape` by the inverse of `backward_field`, whose three components are in voxels."""
    points, voxel_axes = shape.vertices, backward_field[0].affine[:3, :3]
    for _ in range(6):  # damped fixed-point iteration
        offsets = np.stack([component.sample_linear(points) for component in backward_field], 1)
        points = (points + shape.vertices - offsets @ voxel_axes.T) / 2
    schedule = [
        SolverStage(0, free_parameters=FreeParameters.POSE),
        SolverStage(shape.basis.levels, free_parameters=FreeParameters.NOTHING),
    ]
    indices, stiffness = np.arange(len(points)), np.full(len(points), 1e3)
    springs = Springs.from_vertices(indices, points, shape.normals, stiffness, stiffness)
    return solve_map(
        shape, [springs], Prior.around(shape), schedule, allow_intersections=True, progress=progress
    )
