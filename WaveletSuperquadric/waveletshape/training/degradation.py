"""Random damage to a training case, from harmless to ruinous, for calibrating quality control."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..image.volume import Volume
from .augmentation import augment_intensities
from .cases import FittedCase
from .disease import draw_cavity

type _Degradation = Callable[[FittedCase, float, np.random.Generator], tuple[Volume, Volume]]


def degrade_case(
    case: FittedCase, kind_index: int, resolution_mm: float, rng: np.random.Generator
) -> tuple[Volume, Volume]:
    """Return the crop and the mask of `case` after damage whose strength is drawn from `rng`.

    Successive values of `kind_index` cycle through the kinds. Slices are multiples of
    `resolution_mm`.
    """
    case = replace(case, subregion_labels=_get_mask(case))
    return _DEGRADATIONS[kind_index % len(_DEGRADATIONS)](case, resolution_mm, rng)


def _get_mask(case: FittedCase) -> Volume:
    return replace(case.subregion_labels, voxels=case.subregion_labels.voxels > 0)


def _vary_intensities(
    case: FittedCase, resolution_mm: float, rng: np.random.Generator
) -> tuple[Volume, Volume]:
    return augment_intensities(case.crop, resolution_mm, rng), case.subregion_labels


def _add_noise(case: FittedCase, _: float, rng: np.random.Generator) -> tuple[Volume, Volume]:
    voxels = case.crop.voxels
    noise = rng.uniform(0.2, 1.2) * voxels.std() * rng.standard_normal(voxels.shape, np.float32)
    return replace(case.crop, voxels=voxels + noise), case.subregion_labels


def _coarsen_voxels(
    case: FittedCase, resolution_mm: float, rng: np.random.Generator
) -> tuple[Volume, Volume]:
    is_isotropic = rng.random() < 0.3
    factors = (
        rng.uniform(1.5, 3) if is_isotropic else rng.uniform(3, 9) * rng.permutation([1, 0, 0])
    )
    spacing_mm = np.maximum(factors * resolution_mm, case.crop.spacing)
    sigma_mm = np.sqrt((spacing_mm**2 - case.crop.spacing**2) / 12)
    return case.crop.resample_to_spacing(spacing_mm, sigma_mm), case.subregion_labels


def _add_motion(case: FittedCase, _: float, rng: np.random.Generator) -> tuple[Volume, Volume]:
    crop, shift_mm = case.crop, rng.normal(0, 0.35 * case.shape.radius, 3)
    ghost = crop.sample_linear(crop.compute_voxel_centres() + shift_mm)
    voxels = crop.voxels + np.float32(rng.uniform(0.3, 0.5)) * (ghost - crop.voxels)
    return replace(crop, voxels=voxels), case.subregion_labels


def _change_contrast(case: FittedCase, _: float, rng: np.random.Generator) -> tuple[Volume, Volume]:
    knots = np.percentile(case.crop.voxels[::2, ::2, ::2], [1, 20, 50, 80, 99])
    levels = np.linspace(0, 1, len(knots)) + rng.normal(0, 0.35, len(knots))
    voxels = np.interp(case.crop.voxels, knots, levels).astype(np.float32)
    return replace(case.crop, voxels=voxels), case.subregion_labels


def _cut_cavity(case: FittedCase, _: float, rng: np.random.Generator) -> tuple[Volume, Volume]:
    crop, mask = case.crop, case.subregion_labels
    on_crop = replace(crop, voxels=_sample_mask(mask, crop))
    if not on_crop.voxels.any():
        return crop, mask
    cavity = draw_cavity(on_crop, rng.uniform(1, 2) * case.shape.radius, rng)
    filling = np.float32(np.percentile(crop.voxels[::2, ::2, ::2], 100 * rng.random() ** 3))
    return (
        replace(crop, voxels=np.where(cavity, filling, crop.voxels)),
        replace(mask, voxels=mask.voxels & ~_sample_mask(replace(crop, voxels=cavity), mask)),
    )


def _sample_mask(mask: Volume, grid: Volume) -> Array:
    points = grid.compute_voxel_centres()
    return mask.sample_nearest(points) & mask.contains_points(points)


_DEGRADATIONS: tuple[_Degradation, ...] = (
    *(_vary_intensities, _add_noise, _coarsen_voxels, _cut_cavity),
    *(_vary_intensities, _add_motion, _change_contrast),
)
