"""Building a folded structure's template, by registering the cases to their evolving average."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..image.demons import register_images, warp_channels
from ..image.volume import Volume
from ..models.deformable_template import DeformableTemplate, sample_normalized, smooth_for_grid
from ..models.voxel_features import compute_centroid_pose
from ..shape.shape import Shape
from .cases import FittedCase

_MAX_CASE_COUNT = 40
_ITERATION_COUNTS = (8, 14)  # of each round
_LABEL_WEIGHT = 0.7  # the labels guide the registration, which makes the average sharper
_SPACING_RESOLUTIONS = 2  # a finer registration gained nothing
_PROXIMITY_SIGMA_VOXELS = 1.5
_MARGIN_RADII = 1.2


def build_deformable_template(
    cases: Sequence[FittedCase],
    mean: Shape,
    resolution_mm: float,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> DeformableTemplate:
    """Average `cases`, whose shapes have the `mean`, for a model of `resolution_mm`.

    Reports to `progress`.
    """
    cases = cases[:: -(-len(cases) // _MAX_CASE_COUNT)]
    poses = [compute_centroid_pose(mean, case.shape) for case in cases]
    positions = [
        (case.shape.vertices - pose[:3, 3]) @ pose[:3, :3]
        for case, pose in zip(cases, poses, strict=True)
    ]
    grid = _create_grid(
        np.vstack(positions), _MARGIN_RADII * mean.radius, _SPACING_RESOLUTIONS * resolution_mm
    )
    images = []
    for case, pose in zip(cases, poses, strict=True):
        posed = replace(grid, affine=pose @ grid.affine)
        mask = replace(case.subregion_labels, voxels=case.subregion_labels.voxels > 0)
        mask = smooth_for_grid(mask.pad_edges(np.full(3, 4), "constant"), grid)
        fractions = mask.sample_linear(posed.compute_voxel_centres())
        intensities = sample_normalized(smooth_for_grid(case.crop, grid), posed)
        images.append(np.array([intensities, _LABEL_WEIGHT * fractions]))
        progress.update(0)
    average = np.mean(images, axis=0)
    for iteration_count, round_progress in progress.split_over(_ITERATION_COUNTS):
        fields = np.array(
            [
                register_images(average, image, iteration_count, progress=case_progress)
                for image, case_progress in round_progress.split_over(images)
            ]
        )
        fields -= fields.mean(axis=0)  # keeps the template at the cases' mean shape
        average = np.mean(list(map(warp_channels, images, fields)), axis=0)
    proximity = Volume(average[1], np.eye(4)).resample_to_spacing(1, _PROXIMITY_SIGMA_VOXELS).voxels
    return DeformableTemplate(replace(grid, voxels=average[0]), proximity / proximity.max())


def _create_grid(positions: Array, margin_mm: float, spacing_mm: float) -> Volume:
    """Return a grid of odd size that covers all but the outliers of `positions` (n, 3)."""
    low, high = np.percentile(positions, [0.3, 99.7], axis=0) + np.c_[[-margin_mm, margin_mm]]
    affine = np.diag([spacing_mm] * 3 + [1.0])
    affine[:3, 3] = low
    size = 2 * np.ceil((high - low) / spacing_mm / 2).astype(int) + 1
    return Volume(np.zeros(size, np.float32), affine)
