"""Data augmentation with disease: atrophy, and cavities from surgery."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.boundary import Boundary
from ..fitting.solver import FreeParameters, SolverStage, solve_map
from ..image.volume import Volume
from ..priors.prior import Prior
from .cases import FittedCase

_LOSS_RANGE = (0.1, 0.6)  # of the volume
_CAVITY_PROBABILITY = 0.15
# Fluid is dark in T1 and bright in T2, and white matter, which also fills space, the opposite.
_DARK_FILLING_PROBABILITY = 0.9
_MIN_FILLING_CONTRAST = 0.15  # of the crop's range; less would hide the new boundary
_MAX_RETREAT_RADII = 0.7
_BOUNDARY_POINT_COUNT = 800


def simulate_disease(
    case: FittedCase,
    resolution_mm: float,
    rng: np.random.Generator,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> FittedCase:
    """Return `case` with part of its structure, drawn from `rng`, painted as fluid and unlabelled.

    Distances are sampled at `resolution_mm`. `progress` serves only for cancellation.
    """
    crop, radius_mm = case.crop, case.shape.radius
    box = crop.find_bounding_box(case.shape.vertices, 0.6 * radius_mm)
    region = crop.crop_to_box(box)
    points = region.compute_voxel_centres()
    labels = case.subregion_labels.sample_nearest(points)
    labels = labels * case.subregion_labels.contains_points(points)
    mask = replace(region, voxels=labels > 0)
    draw_loss = draw_cavity if rng.random() < _CAVITY_PROBABILITY else _draw_atrophy
    replaced = draw_loss(mask, radius_mm, rng)
    components = ndimage.label(mask.voxels & ~replaced)[0]
    sizes = np.bincount(components.ravel(), minlength=2)[1:]
    filling = _draw_filling(crop, region.voxels[mask.voxels], rng)
    if filling is None or sizes.max() < 0.3 * mask.voxels.sum():
        return case
    remaining = components == sizes.argmax() + 1
    weights = _smooth_mask(
        replace(mask, voxels=replaced | mask.voxels & ~remaining), 0.5 * resolution_mm
    )
    noise = rng.normal(0, rng.uniform(0, 0.5) * region.voxels[mask.voxels].std(), weights.shape)
    voxels = crop.voxels.copy()
    voxels[box] += weights * (filling + noise - region.voxels)
    boundary = Boundary.from_mask(replace(mask, voxels=remaining))
    schedule = [
        SolverStage(2, 2, 1, FreeParameters.NOTHING, 0.1),
        SolverStage(case.shape.basis.levels, 2, 0.1, FreeParameters.NOTHING, 0.1),
    ]
    shape = solve_map(
        case.shape,
        [boundary.subsample_points(_BOUNDARY_POINT_COUNT)],
        Prior.around(case.shape),
        schedule,
        allow_intersections=True,
        progress=progress.select_range(0, 0),
    )
    new_labels = replace(region, voxels=labels * remaining)
    return FittedCase.from_fit(replace(crop, voxels=voxels), new_labels, shape, resolution_mm)


def _draw_atrophy(mask: Volume, radius_mm: float, rng: np.random.Generator) -> Array:
    """Return the voxels that fluid takes as `mask` retreats from one side, or erodes evenly."""
    depth = replace(mask, voxels=_smooth_mask(mask, rng.uniform(0.12, 0.3) * radius_mm))
    # Deep grey matter mostly borders a ventricle above it.
    direction = rng.normal(size=3) + np.array([0, 0, 2]) * (rng.random() < 0.7)
    shift = (
        direction / np.linalg.norm(direction) * rng.uniform(0.15, _MAX_RETREAT_RADII) * radius_mm
    )
    points = mask.to_world(np.argwhere(mask.voxels))
    scores = sum(depth.sample_linear(points + fraction * shift) for fraction in (0.33, 0.67, 1))
    waves = np.sin(points @ rng.normal(0, 1 / radius_mm, (3, 4)) + rng.uniform(0, 2 * np.pi, 4))
    scores = scores * np.exp(0.1 * waves.sum(axis=1))
    removed = np.zeros_like(mask.voxels)
    removed[mask.voxels] = scores < np.quantile(scores, rng.uniform(*_LOSS_RANGE))
    # Sometimes the neighbouring tissue recedes too, which hides the former outline.
    margin = _smooth_mask(replace(mask, voxels=removed), 0.13 * radius_mm) > rng.uniform(0.1, 0.6)
    return removed | margin & ~mask.voxels


def draw_cavity(mask: Volume, radius_mm: float, rng: np.random.Generator) -> Array:
    """Return an ellipsoid from `rng` around a voxel of `mask`, with radii near `radius_mm`."""
    center = mask.to_world(rng.choice(np.argwhere(mask.voxels)))
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0] / (radius_mm * rng.uniform(0.5, [1, 1, 1.8]))
    return np.square((mask.compute_voxel_centres() - center) @ axes).sum(axis=3) < 1


def _draw_filling(crop: Volume, interior: Array, rng: np.random.Generator) -> float | None:
    """Return an intensity near an extreme of `crop`, unless it is too like the `interior` ones."""
    values, median = crop.voxels[::2, ::2, ::2], np.median(interior)
    low, high = np.percentile(values[values != 0], [0.5, 97])
    extreme = low if rng.random() < _DARK_FILLING_PROBABILITY else high
    filling = extreme + rng.uniform(-0.15, 0.4) * (median - extreme)
    return float(filling) if abs(filling - median) > _MIN_FILLING_CONTRAST * (high - low) else None


def _smooth_mask(mask: Volume, sigma_mm: float) -> Array:
    return mask.resample_to_spacing(mask.spacing, sigma_mm).voxels
