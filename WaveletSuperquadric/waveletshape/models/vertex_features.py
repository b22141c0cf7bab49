"""Per-vertex features: intensities around the vertex, and its position on the mean shape."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import Array, compute_norms, normalize_vectors
from ..shape.shape import Shape
from .scale_space import IntensityNormalization, RoiScaleSpace

CONTEXT_FEATURE_COUNT = 12
_INTENSITY_RANGE = (-4.0, 4.0)


@dataclass(frozen=True, eq=False)
class SamplingPattern:
    """Sample `offsets` (P, 3) in mm, in an image under a Gaussian of `sigma_mm`."""

    offsets: Array
    sigma_mm: float

    @cached_property
    def radius_mm(self) -> float:
        """The length of the longest offset."""
        return float(compute_norms(self.offsets).max())

    @classmethod
    def from_box(
        cls, counts: tuple[int, int, int], spacing_mm: Array, sigma_mm: float
    ) -> SamplingPattern:
        """Return a centred lattice of `counts` samples, `spacing_mm` (3,) apart, at `sigma_mm`."""
        indices = np.indices(counts).reshape(3, -1).T
        return cls((indices - indices.mean(axis=0)) * spacing_mm, sigma_mm)

    @classmethod
    def from_ball(cls, count: int, axes: Array, sigma_mm: float) -> SamplingPattern:
        """Return about the `count` innermost samples of a lattice, at `sigma_mm`.

        The rows of `axes` (3, 3) are the lattice vectors, in mm.
        """
        offsets = (np.indices((15, 15, 15)).reshape(3, -1).T - 7) @ axes
        distances = compute_norms(offsets).round(6)
        return cls(offsets[distances <= np.sort(distances)[count - 1]], sigma_mm)


@dataclass(frozen=True, eq=False)
class PositionalEncoding:
    """Random Fourier features of positions on the `mean` shape; `wave_vectors` (3, K) in 1/mm."""

    mean: Shape
    wave_vectors: Array

    @classmethod
    def create_random(cls, mean: Shape, rng: np.random.Generator) -> PositionalEncoding:
        """Draw directions from `rng`; wavelengths span from over `mean`'s length to its width."""
        wavenumbers = np.geomspace(0.7, 3, 16) / mean.radius
        return cls(mean, normalize_vectors(rng.normal(size=(len(wavenumbers), 3))).T * wavenumbers)

    @cached_property
    def vertex_features(self) -> Array:
        """The Fourier features, position and normal (V, 2 K + 6) of each vertex of the mean."""
        points, normals = self.mean.local_vertices, self.mean.normals @ self.mean.frame
        phases = points @ self.wave_vectors
        columns = [np.cos(phases), np.sin(phases), points / self.mean.radius, normals]
        return np.hstack(columns).astype(np.float32)


@dataclass(frozen=True, eq=False)
class VertexFeatureExtractor:
    """Samples `patterns` in each vertex's frame if `follows_surface`, else in the model frame."""

    patterns: tuple[SamplingPattern, ...]
    follows_surface: bool

    def count_features(self, positional_encoding: PositionalEncoding) -> int:
        """Return the number of features per vertex, including those of `positional_encoding`."""
        encoding_count = positional_encoding.vertex_features.shape[1]
        return count_samples(self.patterns) + CONTEXT_FEATURE_COUNT + encoding_count

    def compute_frames(self, shape: Shape, indices: Array) -> Array:
        """Return the model-frame axes (n, 3, 3) of the patterns at `indices` of `shape`."""
        if self.follows_surface:
            return shape.compute_vertex_frames(indices)
        return np.broadcast_to(np.eye(3), (len(indices), 3, 3))

    def extract_features(
        self,
        scale_space: RoiScaleSpace,
        positional_encoding: PositionalEncoding,
        shape: Shape,
        indices: Array,
        positions: Array,
        frames: Array,
        extra_intensities: Sequence[Array] = (),
    ) -> Array:
        """Return the features (n, F) of the vertices `indices` of `shape`.

        The columns are the intensities in `scale_space`, any `extra_intensities` (n, P), the
        context, and the `positional_encoding`. The context is the three median intensities, the
        offset from the mean shape, and two axes. `positions` (n, 3) and `frames` (n, 3, 3) are in
        the model frame; training perturbs them.
        """
        mean = positional_encoding.mean
        normalization = scale_space.get_normalization(shape, mean.radius)
        origins, axes = positions @ shape.frame.T + shape.centre, shape.frame @ frames
        offsets_from_mean = (positions - mean.local_vertices[indices]) / mean.radius
        columns = [
            *sample_intensities(scale_space, normalization, self.patterns, origins, axes),
            *extra_intensities,
            np.broadcast_to(normalization.medians.clip(*_INTENSITY_RANGE), positions.shape),
            np.einsum("ni,nij->nj", offsets_from_mean, frames),
            frames[..., 0],
            frames[..., 2],
            positional_encoding.vertex_features[indices],
        ]
        return np.concatenate(columns, axis=1, dtype=np.float32)


def count_samples(patterns: Sequence[SamplingPattern]) -> int:
    """Return the total number of offsets in `patterns`."""
    return sum(len(pattern.offsets) for pattern in patterns)


def sample_intensities(
    scale_space: RoiScaleSpace,
    normalization: IntensityNormalization,
    patterns: Sequence[SamplingPattern],
    origins: Array,
    axes: Array,
) -> list[Array]:
    """Return the samples (n, P) of `scale_space` for each of `patterns`, under `normalization`.

    The patterns are centred on `origins` (n, 3), along `axes` (n, 3, 3) or (3, 3), both in RAS.
    """
    samples = [
        scale_space.get_smoothed(pattern.sigma_mm, origins, pattern.radius_mm).sample_patches(
            origins, axes, pattern.offsets
        )
        for pattern in patterns
    ]
    for values in samples:
        values -= normalization.offset
        values *= 1 / normalization.scale
        values.clip(*_INTENSITY_RANGE, out=values)
    return samples
