"""Fitting a cohort in correspondence, whatever its cases' poses and sides.

The solver's closest-point search depends slightly on the coordinate axes, so every fit runs in a
frame that is fixed to the shapes, with right sides mirrored to the left.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.boundary import Boundary
from ..geometry import quaternions
from ..geometry.procrustes import find_nearest_rotations
from ..shape.shape import Shape
from ..shape.wavelets import WaveletBasis
from .boundaries import TEMPLATE_CASE_COUNT, FitOptions, estimate_mean_shape, fit_from_mean
from .rigid_alignment import (
    average_boundaries,
    compare_with_mirror_image,
    compute_principal_frame,
    find_rotation,
    rotate_boundary,
    sort_points,
)

_MAX_POINT_COUNT = 4000  # more would only slow a cohort down
_MIN_MIRROR_CHECK_COUNT = 4
# Limits on the mirror image's cost over the case's own. A symmetric structure reaches about 0.7.
_CLEARLY_MIRRORED_RATIO, _PROBABLY_MIRRORED_RATIO = 0.6, 0.9


def estimate_aligned_mean(
    boundaries: Sequence[Boundary],
    mirrored: Sequence[bool],
    basis: WaveletBasis,
    options: FitOptions,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Shape:
    """Estimate the mean shape of `boundaries` in `basis`, in their mean orientation.

    `mirrored` marks the right sides. `options` and `progress` are as in `fit_from_mean`.
    """
    boundaries = [_prepare_boundary(*case) for case in zip(boundaries, mirrored, strict=True)]
    reference = _select_median(boundaries)
    frame = compute_principal_frame(reference)
    reference = rotate_boundary(reference, frame)
    rotations = [find_rotation(boundary, reference, frame) for boundary in boundaries]
    aligned = list(map(rotate_boundary, boundaries, rotations))
    mean = estimate_mean_shape(
        aligned, basis, options, [False] * len(aligned), any_pose=False, progress=progress
    )
    return _rotate_shape(mean, find_nearest_rotations(np.mean(rotations, axis=0)).T)


def fit_aligned_case(
    boundary: Boundary,
    is_mirrored: bool,
    mean_shape: Shape,
    options: FitOptions,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Shape:
    """Fit `mean_shape`, or if `is_mirrored` its mirror image, to `boundary` in any pose.

    `options` limit the degrees of freedom. The shapes that `progress` receives are in the mean's
    model frame.
    """
    boundary = _prepare_boundary(boundary, is_mirrored)
    local_mean = replace(mean_shape, centre=np.zeros(3), rotation=quaternions.IDENTITY)
    rotation = find_rotation(boundary, Boundary.from_shape(local_mean), mean_shape.frame.T)
    fit = fit_from_mean(rotate_boundary(boundary, rotation), local_mean, options, progress=progress)
    shape = _rotate_shape(fit, rotation.T).moved(boundary.centre)
    return shape.mirror() if is_mirrored else shape


def fit_aligned_cases(
    boundaries: Sequence[Boundary],
    basis: WaveletBasis,
    options: FitOptions,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[Shape]:
    """Fit `boundaries` of one side, in any poses, from their mean shape in `basis`.

    `options` and `progress` are as in `fit_aligned_case`.
    """
    if not boundaries:
        raise InputError("There is nothing to fit: give at least one label map or mesh.")
    stride = -(-len(boundaries) // TEMPLATE_CASE_COUNT)
    sample = sorted(boundaries, key=lambda boundary: boundary.extent)[::stride]
    mean_progress = progress.select_range(0, 0.3)
    mean = estimate_aligned_mean(
        sample, [False] * len(sample), basis, options, progress=mean_progress
    )
    return [
        fit_aligned_case(boundary, False, mean, options, progress=case_progress)
        for boundary, case_progress in progress.select_range(0.3, 1).split_over(boundaries)
    ]


def find_mirrored_shapes(
    shapes: Sequence[Shape], *, progress: ProgressReporter = NO_PROGRESS
) -> list[int]:
    """Return the indices of the `shapes` that look like mirror images of the majority.

    A right side counts as mirrored to the left. Reports to `progress`.
    """
    if len(shapes) < _MIN_MIRROR_CHECK_COUNT:
        return []
    boundaries = [Boundary.from_shape(s.mirror() if s.mirrored else s) for s in shapes]
    # The cohort's own mean is no reference: mirror images among the cases make it symmetric.
    sample = boundaries[:: -(-len(boundaries) // TEMPLATE_CASE_COUNT)]
    reference, log_ratios = (
        average_boundaries(sample, _select_median(sample)),
        np.zeros(len(shapes)),
    )
    for index, boundary in enumerate(boundaries):
        log_ratios[index] = np.log(compare_with_mirror_image(boundary, reference)[0])
        progress.update(index / len(shapes))
    ratios = np.exp(log_ratios if np.median(log_ratios) >= 0 else -log_ratios)
    if ratios.min() > _CLEARLY_MIRRORED_RATIO:
        return []
    return np.flatnonzero(ratios < _PROBABLY_MIRRORED_RATIO).tolist()


def _prepare_boundary(boundary: Boundary, is_mirrored: bool) -> Boundary:
    boundary = boundary.to_mirrored() if is_mirrored else boundary
    return sort_points(boundary).subsample_points(_MAX_POINT_COUNT)


def _select_median(boundaries: Sequence[Boundary]) -> Boundary:
    return sorted(boundaries, key=lambda boundary: boundary.extent)[len(boundaries) // 2]


def _rotate_shape(shape: Shape, matrix: Array) -> Shape:
    """Rotate `shape` about the origin by `matrix` (3, 3)."""
    rotation = quaternions.compose_rotations(quaternions.from_matrix(matrix), shape.rotation)
    return replace(shape, centre=matrix @ shape.centre, rotation=rotation)
