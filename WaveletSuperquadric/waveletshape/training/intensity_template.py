"""Averaging the training images into the intensity template that locates a structure."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.progress import NO_PROGRESS, ProgressReporter
from ..image.volume import Volume
from ..models.correlation import compute_correlation, standardize_values
from ..models.template_matcher import (
    MIN_TEMPLATE_SPACING_MM,
    TEMPLATE_MARGIN_RADII,
    is_near_shape,
    smooth_to_template_resolution,
    transform_between_poses,
)
from ..shape.shape import Shape

_DEFAULT_CORRELATION = 0.7  # assumed between two cases, when there is only one
_MIN_COVERAGE = 0.7  # of the largest number of crops that cover any voxel


def build_intensity_template(
    mean: Shape,
    crops: Sequence[Volume],
    shapes: Sequence[Shape],
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> tuple[Volume, float]:
    """Average `crops` around `mean`, each in the pose of its one of `shapes`, with `progress`.

    Returns the template, which is NaN where too few crops have data, and the median correlation
    of a crop with the average of the others.
    """
    spacing_mm = max(MIN_TEMPLATE_SPACING_MM, mean.radius / 5)
    margin_mm = TEMPLATE_MARGIN_RADII * mean.radius
    template = _create_empty_template(mean, spacing_mm, margin_mm)
    voxel_centres = template.compute_voxel_centres()
    region = is_near_shape(mean, voxel_centres, margin_mm)
    values = np.zeros((len(crops), region.sum()))
    in_crop = np.zeros(values.shape, bool)
    for index, (crop, shape) in enumerate(zip(crops, shapes, strict=True)):
        points = transform_between_poses(voxel_centres[region], mean, shape)
        intensities = smooth_to_template_resolution(crop, spacing_mm).sample_nearest(points)
        in_crop[index] = crop.contains_points(points)
        values[index, in_crop[index]] = standardize_values(intensities[in_crop[index]])
        progress.update((index + 1) / len(crops))
    totals, counts = values.sum(axis=0), in_crop.sum(axis=0)
    valid_mask = counts >= _MIN_COVERAGE * counts.max()
    template.voxels[region] = np.where(valid_mask, totals / counts.clip(1), np.nan)
    if len(crops) == 1:
        return template, _DEFAULT_CORRELATION
    leave_one_out_means = (totals - values) / (counts - 1).clip(1)
    correlations = [
        compute_correlation(values[index, mask], leave_one_out_means[index, mask])
        for index, mask in enumerate(in_crop & valid_mask)
    ]
    return template, float(np.median(correlations))


def _create_empty_template(mean: Shape, spacing_mm: float, margin_mm: float) -> Volume:
    affine = np.diag([spacing_mm, spacing_mm, spacing_mm, 1])
    affine[:3, 3] = mean.vertices.min(axis=0) - margin_mm - spacing_mm
    extent_mm = mean.vertices.max(axis=0) + margin_mm - affine[:3, 3]
    size = np.ceil(extent_mm / spacing_mm).astype(int) + 2
    return Volume(np.full(size, np.nan, np.float32), affine)
