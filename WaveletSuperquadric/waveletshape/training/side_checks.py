"""Detecting a training label whose declared side is wrong.

The world's origin is arbitrary, so only the head's symmetry and the label's shape are used.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.boundary import Boundary
from ..fitting.solver import FreeParameters, SolverStage, solve_map
from ..image.intensity_repair import replace_invalid_voxels
from ..image.volume import Volume
from ..priors.prior import Prior
from ..shape.shape import Shape
from ..structures import Side

_SPACING_MM = 4
_MIN_HEAD_WIDTH_MM = 100
_MIDLINE_TOLERANCE_MM, _HEAD_ROTATION_TOLERANCE_RADIANS = 4, 0.2
_MIN_SYMMETRY_CORRELATION = 0.35
_MIN_CASE_COUNT = 4
_MAX_MIRRORED_ENERGY_RATIO = 0.7


def check_midline(image: Volume, mask: Volume, side: Side) -> None:
    """Raise `InputError` if `mask` lies well across the midline from its declared `side`.

    The check applies only if `image` shows both halves of a symmetric head.
    """
    coarse = replace_invalid_voxels(image.decimate_voxels(0.75 * _SPACING_MM))
    low, high = np.percentile(coarse.voxels[::2, ::2, ::2].astype(float), [1, 99])
    tissue_points = coarse.to_world(np.argwhere(coarse.voxels > low + 0.15 * (high - low))[::7])
    if not len(tissue_points) or np.ptp(tissue_points[:, 0]) < _MIN_HEAD_WIDTH_MM:
        return
    head_centre = tissue_points.mean(axis=0)
    offset = mask.to_world(np.argwhere(mask.voxels).mean(axis=0)) - head_centre
    distance_mm = offset[0] * (1 if side == "left" else -1)
    rotation_tolerance_mm = _HEAD_ROTATION_TOLERANCE_RADIANS * np.hypot(*offset[1:])
    if distance_mm < _MIDLINE_TOLERANCE_MM + rotation_tolerance_mm:
        return
    fine, smooth = (
        coarse.resample_to_spacing(_SPACING_MM, sigma_mm)
        for sigma_mm in (_SPACING_MM, 3 * _SPACING_MM)
    )
    band_pass = replace(fine, voxels=fine.voxels - smooth.voxels)
    mirrored_points = (tissue_points - head_centre) * (-1, 1, 1) + head_centre
    symmetry = np.corrcoef(
        band_pass.sample_linear(tissue_points), band_pass.sample_linear(mirrored_points)
    )[0, 1]
    if symmetry > _MIN_SYMMETRY_CORRELATION:
        raise InputError(
            f"{mask.name} is declared {side}, but lies {distance_mm:.0f} mm to the other side of "
            "the midline: correct the side or the label values. Sides are the patient's."
        )


def find_mirrored_case(
    boundaries: Sequence[Boundary],
    shapes: Sequence[Shape],
    mean: Shape,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> int | None:
    """Return the index of one of `boundaries` that the mirror image of `mean` fits clearly better.

    The fitted `shapes` give the declared sides. `progress` serves only for cancellation.
    """
    if len(shapes) < _MIN_CASE_COUNT:
        return None
    progress = progress.select_range(0, 0)
    for index, (boundary, shape) in enumerate(zip(boundaries, shapes, strict=True)):
        declared_mean = mean.mirror() if shape.mirrored else mean
        sparse_boundary = boundary.subsample_points(200)
        declared_energy = _compute_rigid_fit_energy(sparse_boundary, declared_mean, progress)
        mirrored_energy = _compute_rigid_fit_energy(
            sparse_boundary, declared_mean.mirror(), progress
        )
        if mirrored_energy < _MAX_MIRRORED_ENERGY_RATIO * declared_energy:
            return index
    return None


def _compute_rigid_fit_energy(boundary: Boundary, mean: Shape, progress: ProgressReporter) -> float:
    """Return the data term's energy after `mean` is scaled to `boundary` and fitted rigidly."""
    shape = mean.scaled(boundary.extent / Boundary.from_shape(mean).extent)
    shape = shape.moved(boundary.centre - shape.centroid)
    schedule = [SolverStage(0, 2, free_parameters=FreeParameters.POSE)]
    shape = solve_map(
        shape,
        [boundary],
        Prior.around(shape),
        schedule,
        allow_intersections=True,
        progress=progress,
    )
    return boundary.compute_springs(shape).compute_energy(shape)
