"""Per-voxel features, relative to the nearest vertex or to the centroid.

From the few cases of a compact structure, a network learns most with the nearest vertex's
features. On a gyrus they cause overfitting: the cascade's surface is nearly right on every training
case, and far off on new ones. Features that are independent of the surface gain 0.03 Dice there.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array, compute_norms, find_nearest_indices, normalize_vectors
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..geometry import quaternions
from ..image.volume import Volume
from ..shape.shape import Shape
from .deformable_template import DeformableTemplate, TemplateWarp
from .scale_space import RoiScaleSpace
from .vertex_features import (
    PositionalEncoding,
    SamplingPattern,
    VertexFeatureExtractor,
    count_samples,
    sample_intensities,
)

type VoxelFeatureExtractor = SurfaceRelativeFeatures | CentroidRelativeFeatures

# This much of a fit's rotation is attributed to anatomy, not to the pose of the head.
_ROTATION_DEADBAND = np.radians(12)
# A position relative to the centroid is less precise than a vertex's, so wavelengths are longer.
_WAVENUMBER_FACTOR = 0.75


@dataclass(frozen=True, eq=False)
class SurfaceRelativeFeatures:
    """The nearest vertex's `vertex_extractor` centred on the voxel, and `model_frame_patterns`."""

    vertex_extractor: VertexFeatureExtractor
    model_frame_patterns: tuple[SamplingPattern, ...]

    @property
    def sample_count(self) -> int:
        """The number of leading features that are intensities."""
        return count_samples(self.vertex_extractor.patterns + self.model_frame_patterns)

    def count_features(self, positional_encoding: PositionalEncoding) -> int:
        """Return the number of features per voxel, including those of `positional_encoding`."""
        vertex_feature_count = self.vertex_extractor.count_features(positional_encoding)
        return vertex_feature_count + count_samples(self.model_frame_patterns)

    def extract_features(
        self,
        scale_space: RoiScaleSpace,
        positional_encoding: PositionalEncoding,
        shape: Shape,
        points: Array,
    ) -> Array:
        """Return the features (n, F) of RAS `points` (n, 3) in `scale_space`.

        Each has the frame and the `positional_encoding` of the nearest vertex of `shape`.
        """
        positions, indices = find_anchor_vertices(shape, points)
        frames = self.vertex_extractor.compute_frames(shape, indices)
        intensities = self.sample_in_model_frame(
            scale_space, positional_encoding, shape, points, shape.frame
        )
        return self.vertex_extractor.extract_features(
            scale_space, positional_encoding, shape, indices, positions, frames, intensities
        )

    def sample_in_model_frame(
        self,
        scale_space: RoiScaleSpace,
        positional_encoding: PositionalEncoding,
        shape: Shape,
        points: Array,
        axes: Array,
    ) -> list[Array]:
        """Sample `scale_space` with `model_frame_patterns` at RAS `points` (n, 3), along `axes`.

        Intensities are normalised by a shell about `shape`, sized by the mean shape of
        `positional_encoding`.
        """
        normalization = scale_space.get_normalization(shape, positional_encoding.mean.radius)
        return sample_intensities(
            scale_space, normalization, self.model_frame_patterns, points, axes
        )


@dataclass(frozen=True, eq=False)
class CentroidRelativeFeatures:
    """Sampling `patterns` that depend only on the surface's centroid and rotation.

    Intensities are normalised by the whole crop if `normalizes_by_roi`, and else by a shell.
    Positions are those in the `template`, by its `warp` to the scan. Model formats before 4 have
    no template.
    """

    patterns: tuple[SamplingPattern, ...]
    normalizes_by_roi: bool
    template: DeformableTemplate | None = None
    warp: TemplateWarp | None = None

    @property
    def sample_count(self) -> int:
        """The number of leading features that are intensities."""
        return count_samples(self.patterns)

    def count_features(self, positional_encoding: PositionalEncoding) -> int:
        """Return the number of features per voxel, including those of `positional_encoding`."""
        return self.sample_count + 2 * positional_encoding.wave_vectors.shape[1] + 3

    def register_template(
        self, crop: Volume, mean: Shape, shape: Shape, *, progress: ProgressReporter = NO_PROGRESS
    ) -> CentroidRelativeFeatures:
        """Return this with the warp to `crop`, from the pose of `shape` relative to `mean`.

        Reports to `progress`.
        """
        if self.template is None:
            return self
        pose = compute_centroid_pose(mean, shape)
        return replace(self, warp=self.template.register_crop(crop, pose, progress=progress))

    def extract_features(
        self,
        scale_space: RoiScaleSpace,
        positional_encoding: PositionalEncoding,
        shape: Shape,
        points: Array,
        shears: Array | None = None,
        shifts: Array | float = 0.0,
    ) -> Array:
        """Return the features (n, F) of RAS `points` (n, 3).

        The columns are the intensities in `scale_space`, and the `positional_encoding` of the
        position relative to the centroid of `shape`. Training applies `shears` (n, 3, 3) to the
        patterns, and moves the encoded positions by `shifts` (n, 3) in RAS mm.
        """
        radius_mm = positional_encoding.mean.radius
        warp = self.warp
        pose = warp.model_to_ras if warp else compute_centroid_pose(positional_encoding.mean, shape)
        frame = pose[:3, :3]
        axes = frame if shears is None else frame @ shears
        shifted = points + shifts
        positions = ((shifted - pose[:3, 3]) @ frame).astype(np.float32)
        if warp:
            positions += warp.sample_displacements(shifted)
        wave_vectors = (_WAVENUMBER_FACTOR * positional_encoding.wave_vectors).astype(np.float32)
        phases = positions @ wave_vectors
        normalization = (
            scale_space.roi_normalization
            if self.normalizes_by_roi
            else scale_space.get_normalization(shape, radius_mm)
        )
        intensities = sample_intensities(scale_space, normalization, self.patterns, points, axes)
        columns = [*intensities, np.cos(phases), np.sin(phases), positions / radius_mm]
        return np.hstack(columns, dtype=np.float32)


def compute_centroid_pose(mean: Shape, shape: Shape) -> Array:
    """Return the rigid map (4, 4) from the model frame, about the centroid of `shape`, to RAS.

    It follows the rotation of `shape` from `mean`, less 12 degrees.
    """
    upright = mean.mirror() if shape.mirrored else mean
    rotation_vector = quaternions.compute_relative_rotation(upright.rotation, shape.rotation)
    angle = max(float(compute_norms(rotation_vector)) - _ROTATION_DEADBAND, 0)
    frame = upright.moved(turn=normalize_vectors(rotation_vector) * angle).frame
    return np.vstack([np.column_stack([frame, shape.centroid]), [0, 0, 0, 1]])


def find_anchor_vertices(shape: Shape, points: Array) -> tuple[Array, Array]:
    """Return RAS `points` (n, 3) in the model frame of `shape`, and their nearest vertices (n,)."""
    positions = (points - shape.centre) @ shape.frame
    return positions, find_nearest_indices(positions, shape.local_vertices)
