"""What a scanner and preprocessing do to an ideal image. Images are (B, X, Y, Z)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..models.brain_template import INTENSITY_LIMITS, INTENSITY_PERCENTILES
from .operations import RandomSource, blur_images, project_voxels, shift_images

_SLICE_PROFILE = (-0.33, 0.0, 0.33)  # sample positions, in slice thicknesses


def draw_slice_normal(random: RandomSource) -> Tensor:
    """Return unit vectors (B, 3) from `random`: oblique axial, coronal or sagittal normals."""
    axis = (random.draw_index(4, ())).clamp(max=2)
    normal = torch.eye(3, device=random.device)[axis]
    return functional.normalize(normal + 0.18 * random.draw_normal((3,)), dim=1)


def add_bias_field(random: RandomSource, images: Tensor, spacing_mm: float) -> Tensor:
    """Multiply `images`, at `spacing_mm`, by smooth gains from `random`."""
    shape = images.shape[1:]
    log_gain = random.draw_uniform(0, 0.15) * random.draw_field(shape, 45 / spacing_mm)
    log_gain += random.draw_uniform(0, 0.035) * random.draw_field(shape, 15 / spacing_mm)
    return images * log_gain.exp()


def add_noise(random: RandomSource, images: Tensor, max_sigma: float) -> Tensor:
    """Add noise from `random`, of SD up to `max_sigma`, to `images`, and take the magnitude."""
    sigma = max_sigma * random.draw_uniform(0.2, 1) ** 2
    return torch.addcmul(images, sigma, random.draw_normal(images.shape[1:])).abs()


def add_ghost(random: RandomSource, images: Tensor, probability: float) -> Tensor:
    """Mix a displaced copy into `images` at 1 mm, for a fraction `probability` from `random`."""
    distances = random.draw_uniform(2.5, 9) * random.draw_flag(probability)
    ghosts = shift_images(images, random.draw_direction(), distances)
    return torch.lerp(images, ghosts, random.draw_uniform(0.2, 0.5))


def acquire_slices(
    random: RandomSource, images: Tensor, normal: Tensor, thickness: Tensor
) -> Tensor:
    """Average `images` over slices and interpolate them linearly back onto the grid.

    Slices have `normal` (B, 3), `thickness` (B, 1, 1, 1) in voxels and an offset from `random`.
    A thickness of 0 leaves the sample unchanged.
    """
    width = thickness * random.draw_uniform(0.7, 1.1)
    averaged = torch.zeros_like(images)
    for offset in _SLICE_PROFILE:
        averaged += shift_images(images, normal, offset * width)
    averaged /= len(_SLICE_PROFILE)
    position = project_voxels(images.shape[1:], normal) / thickness.clamp(min=0.1)
    phase = (position + random.draw_uniform(0, 1)) % 1
    below = shift_images(averaged, normal, -phase * thickness)
    return torch.lerp(below, shift_images(averaged, normal, (1 - phase) * thickness), phase)


def blank_slice(
    random: RandomSource, images: Tensor, normal: Tensor, thickness: Tensor, probability: float
) -> Tensor:
    """Darken one slice of `images` at 1 mm, for a fraction `probability` from `random`.

    `normal` and `thickness` are as in `acquire_slices`.
    """
    is_blanked = random.draw_flag(probability)
    distance = (project_voxels(images.shape[1:], normal) - random.draw_uniform(-25, 25)).abs()
    half_width = thickness.maximum(random.draw_uniform(1, 2))
    loss = (random.draw_uniform(1, 2) * (1 - distance / half_width)).clamp(0, 1)
    return images * (1 - loss * is_blanked * random.draw_uniform(0.6, 1.4).clamp(max=1))


def draw_brain_mask(
    random: RandomSource, brain: Tensor, spacing_mm: float, is_stripped: Tensor
) -> Tensor:
    """Return what skull stripping keeps around the `brain` fractions (B, X, Y, Z) at `spacing_mm`.

    `random` varies it from tight to loose. It is all 1 unless `is_stripped` (B, 1, 1, 1).
    """
    if not is_stripped.any():
        return torch.ones_like(brain)
    proximity = blur_images(brain, random.draw_uniform(0.8, 3.5) / spacing_mm)
    margin = (4 * (proximity - random.draw_uniform(0.05, 0.8)) + 0.5).clamp(0, 1) * (
        proximity > 0.02
    )
    return brain.maximum(margin).maximum(~is_stripped)


def draw_slab(
    random: RandomSource, shape: Sequence[int], normal: Tensor, start: Tensor, probability: float
) -> Tensor:
    """Return a field of view (B, *shape) for `shape`, cut with `probability` from `random`.

    A cut removes what lies more than `start` (B, 1, 1, 1) voxels from the centre along `normal`.
    """
    return (project_voxels(shape, normal) < start) | ~random.draw_flag(probability)


def normalize_intensities(images: Tensor, in_view: Tensor) -> Tensor:
    """Scale `images` as inference does, by their percentiles where `in_view`; 0 elsewhere."""
    visible = in_view[:, ::3, ::3, ::3].flatten(1)
    values = images[:, ::3, ::3, ::3].flatten(1).masked_fill(~visible, 1e6).sort(dim=1).values
    last = (visible.sum(dim=1, keepdim=True) - 1).clamp(min=0)
    low, high = (
        values.gather(1, (last * (percentile / 100)).round().long())[..., None, None]
        for percentile in INTENSITY_PERCENTILES
    )
    return ((images - low) / (high - low).clamp(min=1e-3)).clamp(*INTENSITY_LIMITS) * in_view
