"""Training examples for the voxel stage: whether a voxel is inside, or which subregion it is in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from ..core.arrays import Array
from ..models.deformable_template import TemplateWarp
from ..models.scale_space import RoiScaleSpace
from ..models.vertex_features import PositionalEncoding
from ..models.voxel_features import (
    CentroidRelativeFeatures,
    SurfaceRelativeFeatures,
    VoxelFeatureExtractor,
    find_anchor_vertices,
)
from ..shape.shape import Shape
from .augmentation import augment_intensities
from .cases import FittedCase
from .config import VoxelConfig
from .perturbation import (
    VERTEX_FRAME_SHEAR_STD,
    add_surface_noise,
    add_uniform_noise,
    augment_features,
    jitter_positional_encoding,
)

_CHUNK_SIZE = 1200
_NEAR_STD_VOXELS, _FAR_STD_VOXELS = 0.8, 3.0  # of a sample's offset from the surface
# For surface-relative features.
_FAR_PROBABILITY = 0.25
_SURFACE_NOISE_VOXELS = 0.6
_MODEL_FRAME_SHEAR_STD = 0.15
# For centroid-relative features.
_CENTROID_FRAME_SHEAR_STD = 0.12
_MIN_PROXIMITY = 0.02  # a little beyond where the network is evaluated
_INTENSITY_NOISE_STD = 0.2


@dataclass(frozen=True, eq=False)
class VoxelExampleSource:
    """Samples the examples of one `case`, on which the cascade outputs `surfaces`."""

    config: VoxelConfig
    positional_encoding: PositionalEncoding
    case: FittedCase
    surfaces: list[Shape]
    resolution_mm: float
    rng: np.random.Generator

    def __call__(self, count: int) -> Iterator[tuple[Array, Array]]:
        """Yield `count` examples, in batches of features (n, F) and binary targets (n, D)."""
        extractor, subregion_count = self._extractor, self.config.subregion_count
        crop = self.case.crop
        if isinstance(extractor, SurfaceRelativeFeatures):  # on a gyrus this costs 0.005 Dice
            crop = augment_intensities(crop, self.resolution_mm, self.rng)
        scale_space = RoiScaleSpace(crop, self.resolution_mm)
        for batch in np.array_split(np.arange(count), -(-count // _CHUNK_SIZE)):
            if isinstance(extractor, SurfaceRelativeFeatures):
                points, features = self._sample_surface_relative(extractor, scale_space, len(batch))
            else:
                points, features = self._sample_centroid_relative(
                    extractor, scale_space, len(batch)
                )
            labels = self.case.subregion_labels.sample_nearest(points)[:, None]
            targets = labels == np.arange(1, subregion_count + 1) if subregion_count else labels > 0
            yield features, targets

    @cached_property
    def _extractor(self) -> VoxelFeatureExtractor:
        extractor, case = self.config.extractor, self.case
        if isinstance(extractor, SurfaceRelativeFeatures):
            return extractor
        return extractor.register_template(case.crop, self.positional_encoding.mean, case.shape)

    def _sample_surface_relative(
        self, extractor: SurfaceRelativeFeatures, scale_space: RoiScaleSpace, count: int
    ) -> tuple[Array, Array]:
        """Return RAS points (`count`, 3) around a perturbed surface, and their features."""
        rng, encoding = self.rng, self.positional_encoding
        surface = self.surfaces[rng.integers(len(self.surfaces))]
        shape = add_surface_noise(surface, _SURFACE_NOISE_VOXELS * self.resolution_mm, rng)
        if self.config.subregion_count:
            points = self._sample_interior_voxels(count)
        else:
            is_far = rng.random(count) < _FAR_PROBABILITY
            std_voxels = np.where(is_far, _FAR_STD_VOXELS, _NEAR_STD_VOXELS)[:, None]
            vertices = rng.choice(shape.vertices, count, p=shape.area_weights)
            points = self._sample_nearby_voxels(vertices, std_voxels)
        positions, indices = find_anchor_vertices(shape, points)
        noise = rng.standard_normal((2, count, 3, 3))
        vertex_shears = np.eye(3) + VERTEX_FRAME_SHEAR_STD * noise[0]
        model_shears = np.eye(3) + _MODEL_FRAME_SHEAR_STD * self.config.shear_scaling @ noise[1]
        frames = extractor.vertex_extractor.compute_frames(shape, indices) @ vertex_shears
        intensities = extractor.sample_in_model_frame(
            scale_space, encoding, shape, points, shape.frame @ model_shears
        )
        features = extractor.vertex_extractor.extract_features(
            scale_space, encoding, shape, indices, positions, frames, intensities
        )
        augment_features(features, extractor.sample_count, rng)
        jitter_positional_encoding(features, encoding, indices, rng)
        return points, features

    def _sample_centroid_relative(
        self, extractor: CentroidRelativeFeatures, scale_space: RoiScaleSpace, count: int
    ) -> tuple[Array, Array]:
        """Return RAS points (`count`, 3) around the registered template, and their features.

        The points are independent of the label's shape, so that the network learns the prior
        probability of each position. That gains 0.02 Dice.
        """
        rng, encoding, shape = self.rng, self.positional_encoding, self.case.shape
        if self.config.subregion_count:
            points = self._sample_interior_voxels(count)
        else:
            proximity = cast(TemplateWarp, extractor.warp).proximity
            is_near = proximity.voxels > _MIN_PROXIMITY
            weights = np.sqrt(proximity.voxels[is_near], dtype=float)
            indices = rng.choice(np.argwhere(is_near), count, p=weights / weights.sum())
            points = self._sample_nearby_voxels(proximity.to_world(indices), _NEAR_STD_VOXELS)
        shifts = rng.normal(0, self.config.position_error_mm, (count, 3))
        shear_noise = rng.standard_normal((count, 3, 3))
        shears = np.eye(3) + _CENTROID_FRAME_SHEAR_STD * self.config.shear_scaling @ shear_noise
        features = extractor.extract_features(scale_space, encoding, shape, points, shears, shifts)
        augment_features(features, extractor.sample_count, rng, context_count=0)
        add_uniform_noise(features[:, : extractor.sample_count], _INTENSITY_NOISE_STD, rng)
        return points, features

    def _sample_interior_voxels(self, count: int) -> Array:
        """Return the RAS centres of `count` random voxels of the structure."""
        labels = self.case.subregion_labels
        return labels.to_world(self.rng.choice(np.argwhere(labels.voxels), count))

    def _sample_nearby_voxels(self, points: Array, std_voxels: Array | float) -> Array:
        """Return voxel centres (n, 3) at Gaussian offsets of `std_voxels` from RAS `points`."""
        crop = self.case.crop
        strides = crop.spacing.clip(self.resolution_mm) / crop.spacing
        indices = crop.to_index(points) + self.rng.normal(0, std_voxels, points.shape) * strides
        return crop.to_world(np.rint(indices).clip(0, np.subtract(crop.voxels.shape, 1)))
