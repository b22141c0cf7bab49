"""Locating a structure by normalised cross-correlation with its mean intensity template."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, compute_norms, find_nearest_indices
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..image.volume import Volume
from ..shape.shape import Shape
from .correlation import SearchImage, compute_correlation
from .scale_space import crop_around

MIN_TEMPLATE_SPACING_MM = 2.0  # a shared model must not show any subject's anatomy in detail
TEMPLATE_MARGIN_RADII = 1.0  # the template's extent beyond the mean surface
_MAX_SEED_DISTANCE_RADII = 0.7  # how far outside the structure a seed point may be
_SAMPLED_VERTEX_COUNT = 300
# Rotation vectors in RAS: (pitch, roll, yaw). Head poses differ most in pitch.
UPRIGHT_ROTATIONS = np.radians([(0, 0, 0), (-18, 0, 0), (18, 0, 0)])
TILTED_ROTATIONS = np.radians(
    [
        *((36 * sign, 0, 0) for sign in (-1, 1)),
        *(
            (pitch_angle, roll_angle, yaw_angle)
            for pitch_angle in (-11, 11)
            for roll_angle, yaw_angle in ((-23, 0), (23, 0), (0, -23), (0, 23))
        ),
        *((0, roll_angle, yaw_angle) for roll_angle in (-18, 18) for yaw_angle in (-18, 18)),
    ]
)


class Candidate(NamedTuple):
    """The mean `shape`, posed at a peak of the `correlation`."""

    shape: Shape
    correlation: float


@dataclass(frozen=True, eq=False)
class TemplateMatcher:
    """Matches `intensity_template`, the mean aligned image around the `mean` shape at the origin.

    NaN marks template voxels without data.
    """

    mean: Shape
    intensity_template: Volume

    def compare_with_template(self, crop: Volume, shape: Shape) -> tuple[float, float]:
        """Compare `crop`, in the pose of `shape`, with the template.

        Returns their correlation, and how much brighter the interior of `shape` is than that of
        the mean, in standard deviations of the surrounding intensities.
        """
        template = self.intensity_template
        template_points, expected = self._valid_samples
        points = transform_between_poses(template_points, self.mean, shape)
        smoothed = smooth_to_template_resolution(crop, template.spacing[0])
        values, in_crop = smoothed.sample_nearest(points), crop.contains_points(points)
        if in_crop.sum() < len(in_crop) / 4:
            return 0.0, 0.0
        values, expected = values[in_crop], expected[in_crop]
        interior = smoothed.sample_nearest(_sample_interior_points(shape))
        contrast = (np.median(interior) - values.mean()) / (values.std() or 1)
        expected_interior = template.sample_nearest(_sample_interior_points(self.mean))
        expected_contrast = np.median(np.nan_to_num(expected_interior)) - expected.mean()
        return compute_correlation(values, expected), float(contrast - expected_contrast)

    def prepare_search_image(self, image: Volume, seed_point: Array | None) -> SearchImage:
        """Prepare `image` for `find_candidates`: all of it, or the region around `seed_point`."""
        spacing_mm = max(self.mean.radius / 3, image.spacing.min())
        image = image.decimate_voxels(spacing_mm / 2.5)
        if seed_point is not None:
            margin_mm = np.ptp(self.mean.vertices, axis=0).max() + 2 * self.mean.radius
            image = crop_around(image, seed_point[None], margin_mm)
        return SearchImage(image, spacing_mm, TEMPLATE_MARGIN_RADII * self.mean.radius)

    def find_candidates(
        self,
        search_image: SearchImage,
        mirrored: bool,
        seed_point: Array | None,
        count: int,
        rotation_vectors: Array = UPRIGHT_ROTATIONS,
        *,
        progress: ProgressReporter = NO_PROGRESS,
    ) -> list[Candidate]:
        """Return up to `count` separate correlation peaks in `search_image`, the highest first.

        The template, `mirrored` for a right side, is correlated under each of `rotation_vectors`
        (n, 3), with `progress`. A RAS `seed_point` excludes positions that are far from it.
        """
        upright = self.mean.mirror() if mirrored else self.mean
        poses = [upright.moved(turn=rotation_vector) for rotation_vector in rotation_vectors]
        score_maps = []
        for pose in poses:
            score_maps.append(self._correlate_pose(search_image, pose, seed_point))
            progress.update(len(score_maps) / len(poses))
        best_scores, candidates = np.max(score_maps, axis=0), []
        for _ in range(count):
            peak = np.unravel_index(best_scores.argmax(), best_scores.shape)
            pose = poses[np.argmax([scores[peak] for scores in score_maps])]
            if best_scores[peak] > -1:
                shape = pose.moved(search_image.voxel_centres[peak])
                candidates.append(Candidate(shape, float(best_scores[peak])))
            # Non-maximum suppression.
            best_scores[tuple(slice(max(index - 3, 0), index + 4) for index in peak)] = -1
        return candidates

    def _correlate_pose(
        self, search_image: SearchImage, pose: Shape, seed_point: Array | None
    ) -> Array:
        """Return the correlation map of the template in `pose`; -1 where `seed_point` is far."""
        points = transform_between_poses(self._valid_samples[0], self.mean, pose)
        offsets = search_image.compute_block_offsets(points)
        template = self._sample_template(transform_between_poses(offsets, pose, self.mean))
        scores = search_image.correlate_template(template)
        if seed_point is not None:
            seed_offsets = seed_point - search_image.voxel_centres
            seed_points = transform_between_poses(seed_offsets, pose, self.mean)
            scores[~self._seed_region.sample_nearest(seed_points)] = -1
        return scores

    def _sample_template(self, points: Array) -> Array:
        """Interpolate the template at `points` (..., 3); NaN where it has no data."""
        values, weights = (volume.sample_nearest(points) for volume in self._upsampled_template)
        return np.where(weights > 0.5, values / weights.clip(0.5), np.nan)

    @cached_property
    def _upsampled_template(self) -> tuple[Volume, ...]:
        """The zero-filled template and its validity mask, at half the spacing."""
        template = self.intensity_template
        return tuple(
            replace(template, voxels=voxels).resample_to_spacing(template.spacing[0] / 2)
            for voxels in (np.nan_to_num(template.voxels), np.isfinite(template.voxels))
        )

    @cached_property
    def _valid_samples(self) -> tuple[Array, Array]:
        """The RAS centres (n, 3) and values (n,) of the template voxels with data."""
        template = self.intensity_template
        valid_mask = np.isfinite(template.voxels)
        return template.to_world(np.argwhere(valid_mask)), template.voxels[valid_mask]

    @cached_property
    def _seed_region(self) -> Volume:
        """The template voxels in which a seed point may lie."""
        points = self.intensity_template.compute_voxel_centres()
        mask = is_near_shape(self.mean, points, _MAX_SEED_DISTANCE_RADII * self.mean.radius)
        return replace(self.intensity_template, voxels=mask)


def transform_between_poses(points: Array, source: Shape, target: Shape) -> Array:
    """Map RAS `points` (..., 3) rigidly from the pose of `source` to that of `target`."""
    return (points - source.centre) @ (source.frame @ target.frame.T) + target.centre


def smooth_to_template_resolution(crop: Volume, template_spacing_mm: float) -> Volume:
    """Smooth and resample `crop` for comparison with a template of `template_spacing_mm`."""
    return crop.resample_to_spacing(template_spacing_mm / 2, template_spacing_mm / 2)


def is_near_shape(shape: Shape, points: Array, margin_mm: float) -> Array:
    """Return whether RAS `points` (..., 3) are inside `shape` or within `margin_mm` of it."""
    vertices, normals = _subsample_vertices(shape)
    nearest = find_nearest_indices(points.reshape(-1, 3), vertices).reshape(points.shape[:-1])
    offsets = points - vertices[nearest]
    distances = compute_norms(offsets)
    inside = (offsets * normals[nearest]).sum(axis=-1) < -0.7 * distances
    return inside | (distances < margin_mm)


def _sample_interior_points(shape: Shape) -> Array:
    """Return RAS points (n, 3) just inside the surface of `shape`."""
    vertices, normals = _subsample_vertices(shape)
    return vertices - 0.2 * shape.radius * normals


def _subsample_vertices(shape: Shape) -> tuple[Array, Array]:
    """Return evenly spaced vertices (n, 3) of `shape`, and their normals."""
    stride = len(shape.vertices) // _SAMPLED_VERTEX_COUNT | 1
    return shape.vertices[::stride], shape.normals[::stride]
