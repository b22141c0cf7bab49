"""The average surroundings of a folded structure, whose registration follows the scan's sulci."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..image.demons import register_coarsely, register_images, warp_channels
from ..image.volume import Volume
from .brain_template import fit_similarity

_ITERATION_COUNT = 20
_RIGID_ROUND_COUNT, _RIGID_ITERATION_COUNT = 2, 12
_MAX_INTENSITY = 1.15  # vessels and fat must not dominate the registration


@dataclass(frozen=True, eq=False)
class TemplateWarp:
    """A `DeformableTemplate` registered to one scan, on a grid in its RAS frame.

    `model_to_ras` (4, 4) is the template's rigid pose. `displacements` are the three components, in
    mm, from a point's position in that pose to its match. `proximity` is the template's.
    """

    model_to_ras: Array
    displacements: tuple[Volume, ...]
    proximity: Volume

    def sample_displacements(self, points: Array) -> Array:
        """Return the displacements (n, 3) at RAS `points` (n, 3)."""
        return np.column_stack([axis.sample_linear(points) for axis in self.displacements])


@dataclass(frozen=True, eq=False)
class DeformableTemplate:
    """Mean `intensities`, on a grid of odd size in the model frame about the centroid.

    `proximity` (I, J, K) is the blurred probability of the structure, with a maximum of 1.
    """

    intensities: Volume
    proximity: Array

    def register_crop(
        self, crop: Volume, model_to_ras: Array, *, progress: ProgressReporter = NO_PROGRESS
    ) -> TemplateWarp:
        """Register this to `crop`, from the rigid pose `model_to_ras` (4, 4), with `progress`."""
        smoothed = smooth_for_grid(crop, self.intensities)
        for _ in range(_RIGID_ROUND_COUNT):
            model_to_ras = model_to_ras @ self._estimate_pose_error(smoothed, model_to_ras)
            progress.update(0)
        grid = replace(self.intensities, affine=model_to_ras @ self.intensities.affine)
        fixed = sample_normalized(smoothed, grid)
        field = register_images(fixed[None], grid.voxels[None], _ITERATION_COUNT, progress=progress)
        return TemplateWarp(
            model_to_ras,
            tuple(replace(grid, voxels=float(grid.spacing[0]) * axis) for axis in field),
            replace(grid, voxels=warp_channels(self.proximity[None], field)[0]),
        )

    def _estimate_pose_error(self, smoothed: Volume, model_to_ras: Array) -> Array:
        """Return the rigid part (4, 4) of a coarse warp from this to the `smoothed` crop."""
        template = self.intensities
        image = sample_normalized(
            smoothed, replace(template, affine=model_to_ras @ template.affine)
        )
        field = register_coarsely(template.voxels[None], image[None], _RIGID_ITERATION_COUNT)
        points = template.compute_voxel_centres().reshape(-1, 3)
        matches = points + template.spacing[0] * field.reshape(3, -1).T
        error = fit_similarity(points, matches, np.sqrt(self.proximity.clip(0)).ravel())
        error[:3, :3] /= np.cbrt(np.linalg.det(error[:3, :3]))
        return error


def smooth_for_grid(image: Volume, grid: Volume) -> Volume:
    """Return `image` smoothed for sampling on the coarser, isotropic `grid`."""
    return image.resample_to_spacing(image.spacing, 0.4 * grid.spacing[0])


def sample_normalized(image: Volume, grid: Volume) -> Array:
    """Return `image` on `grid` (I, J, K), with its 2nd and 90th percentiles at 0 and 1."""
    values = image.sample_linear(grid.compute_voxel_centres())
    low, high = np.percentile(values, [2, 90]).tolist()
    return ((values - low) / ((high - low) or 1)).clip(0, _MAX_INTENSITY)
