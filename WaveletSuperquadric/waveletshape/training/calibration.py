"""Calibrating the boundary's standard deviation: the 90% band holds 90% of the true boundary."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from ..core.arrays import compute_norms
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.boundary import Boundary
from ..geometry.closest_points import find_closest_points
from ..models.cascade_stage import CascadeStage, RegressionTerm
from ..models.scale_space import RoiScaleSpace
from ..models.vertex_features import PositionalEncoding
from ..models.voxel_stage import VoxelStage
from ..shape.shape import Shape
from .cases import TrainingCase

_BOUNDARY_POINT_COUNT = 400
# Errors on new subjects exceed those on the training cases by this over the square root of the
# subject count. It was measured on held-out cases of six structures, with 10 to 129 subjects.
GENERALIZATION_GAP = 0.7
# Fewer than ten subjects also bias every result towards their size, by this much per missing one.
# It was measured on six training sets each of 1, 3 and 5 hippocampi.
_MIN_UNBIASED_SUBJECT_COUNT, _BIAS_PER_MISSING_SUBJECT = 10, 0.03


def calibrate_boundary_std(
    voxel_stage: VoxelStage,
    last_stage: CascadeStage,
    positional_encoding: PositionalEncoding,
    cascade_results: Sequence[tuple[TrainingCase, Shape]],
    subject_count: int,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> VoxelStage:
    """Return `voxel_stage` with its `std_scale` estimated from training cases, with `progress`.

    `cascade_results` pairs cases with the shapes that `last_stage` output on them, under the
    model's `positional_encoding`. The scale is larger for a small training `subject_count`.
    """
    error_percentiles = []
    for (case, coarse_shape), case_progress in progress.split_over(cascade_results):
        scale_space = RoiScaleSpace(case.crop, voxel_stage.resolution_mm)
        data_term = RegressionTerm(last_stage, positional_encoding, scale_space)
        laplace_scales, _ = data_term.predict_residuals(coarse_shape)
        shape, boundary_std_mm = voxel_stage.refit_surface(
            scale_space, positional_encoding, coarse_shape, laplace_scales, progress=case_progress
        )
        points = Boundary.from_mask(case.mask).subsample_points(_BOUNDARY_POINT_COUNT).points
        vertex_indices, weights = find_closest_points(shape.mesh, points)
        errors = compute_norms(shape.mesh.interpolate_points(vertex_indices, weights) - points)
        error_percentiles.append(np.percentile(errors / boundary_std_mm[vertex_indices[:, 0]], 90))
    # The median keeps one mislabelled case from widening every band.
    scale = np.median(error_percentiles) / NormalDist().inv_cdf(0.95)
    generalization_factor = 1 + GENERALIZATION_GAP / np.sqrt(subject_count)
    missing_count = max(_MIN_UNBIASED_SUBJECT_COUNT - subject_count, 0)
    scale *= generalization_factor * (1 + _BIAS_PER_MISSING_SUBJECT * missing_count)
    return replace(voxel_stage, std_scale=float(scale))
