"""Training examples for a cascade stage: vertices of perturbed surfaces, and their targets."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..models.scale_space import RoiScaleSpace
from ..models.vertex_features import PositionalEncoding, count_samples
from ..shape.shape import Shape
from .augmentation import augment_intensities
from .cases import FittedCase
from .config import SIGNED_DISTANCE, StageConfig
from .perturbation import (
    VERTEX_FRAME_SHEAR_STD,
    add_surface_noise,
    add_uniform_noise,
    augment_features,
    jitter_positional_encoding,
)

_VERTICES_PER_SURFACE = 600
_MAX_SIGNED_DISTANCE = 4  # in output scales; beyond it, only the direction matters


@dataclass(frozen=True, eq=False)
class VertexExampleSource:
    """Samples the examples of one `case`, around the `surfaces` that the earlier stages output."""

    config: StageConfig
    positional_encoding: PositionalEncoding
    case: FittedCase
    surfaces: list[Shape]
    resolution_mm: float
    rng: np.random.Generator

    def __call__(self, count: int) -> Iterator[tuple[Array, Array]]:
        """Yield `count` examples, in batches of features (n, F) and targets (n, D)."""
        crop = augment_intensities(self.case.crop, self.resolution_mm, self.rng)
        scale_space = RoiScaleSpace(crop, self.resolution_mm)
        for batch in np.array_split(np.arange(count), -(-count // _VERTICES_PER_SURFACE)):
            yield self._sample_batch(scale_space, len(batch))

    def _sample_batch(self, scale_space: RoiScaleSpace, count: int) -> tuple[Array, Array]:
        config, extractor, rng = self.config, self.config.extractor, self.rng
        surface = self.surfaces[rng.integers(len(self.surfaces))]
        shape = add_surface_noise(surface, config.surface_noise_mm, rng)
        indices = rng.choice(len(shape.vertices), count, p=shape.area_weights)
        positions = shape.local_vertices[indices] + rng.normal(0, config.jitter_mm, (count, 3))
        frames = extractor.compute_frames(shape, indices)
        frames = frames @ (np.eye(3) + rng.normal(0, VERTEX_FRAME_SHEAR_STD, frames.shape))
        features = extractor.extract_features(
            scale_space, self.positional_encoding, shape, indices, positions, frames
        )
        sample_count = count_samples(extractor.patterns)
        augment_features(features, sample_count, rng)
        if config.intensity_noise_std:
            add_uniform_noise(features[:, :sample_count], config.intensity_noise_std, rng)
        if config.output_count == SIGNED_DISTANCE:
            jitter_positional_encoding(features, self.positional_encoding, indices, rng)
        return features, self._compute_targets(shape, indices, positions, frames)

    def _compute_targets(
        self, shape: Shape, indices: Array, positions: Array, frames: Array
    ) -> Array:
        """Return signed distances (n, 1), or offsets (n, 3) along `frames`, in output scales."""
        output_scale_mm = self.config.output_scale_mm
        if self.config.output_count == SIGNED_DISTANCE:
            points = positions @ shape.frame.T + shape.centre
            distances = self.case.signed_distance.sample_linear(points) / output_scale_mm
            return distances.clip(-_MAX_SIGNED_DISTANCE, _MAX_SIGNED_DISTANCE)[:, None]
        offsets = (self.case.shape.vertices[indices] - shape.centre) @ shape.frame - positions
        return np.linalg.solve(frames, offsets[..., None])[..., 0] / output_scale_mm
