"""Data augmentation of single examples: perturbed surfaces and noisy features."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..models.vertex_features import CONTEXT_FEATURE_COUNT, PositionalEncoding
from ..priors.fractal import sample_fractal_noise
from ..shape.shape import Shape

VERTEX_FRAME_SHEAR_STD = 0.22
_GAIN_STD, _OFFSET_STD = 0.12, 0.2
# Exact context features identify the case, and the network then memorises that case's label.
# This noise gains 0.007 Dice with ten cases.
_CONTEXT_NOISE_STD = 0.22
_POSITION_NOISE_STD = 1.5  # in grid cells


def perturb_initial_shape(mean: Shape, true_shape: Shape, rng: np.random.Generator) -> Shape:
    """Return `mean` in the pose of `true_shape`, with an error that is drawn from `rng`.

    The error is that of a seed point or of template matching, which is largest along the
    structure's long axis.
    """
    posed = replace(
        mean, centre=true_shape.centre, rotation=true_shape.rotation, mirrored=true_shape.mirrored
    )
    covariance = (0.25 * mean.radius) ** 2 * np.eye(3)
    covariance += 0.3**2 * np.cov(posed.vertices.T, aweights=posed.area_weights)
    translation = np.linalg.cholesky(covariance) @ rng.normal(size=3)
    rotation_vector = rng.normal(0, np.radians(7), 3)
    return posed.moved(translation, rotation_vector).scaled(np.exp(rng.normal(0, 0.06)))


def add_surface_noise(shape: Shape, rms_mm: float, rng: np.random.Generator) -> Shape:
    """Return `shape` with smooth noise of `rms_mm` from `rng`.

    The noise is needed because stages are more accurate on training cases than on new ones.
    """
    noise = rms_mm * sample_fractal_noise(shape.basis, 4, rng, corner=2)
    return replace(shape, coefficients=shape.coefficients + noise)


def augment_features(
    features: Array,
    sample_count: int,
    rng: np.random.Generator,
    context_count: int = CONTEXT_FEATURE_COUNT,
) -> None:
    """Perturb `features` (n, F) in place, with draws from `rng`.

    The first `sample_count` columns get a gain and an offset per row, and the `context_count`
    columns after them get independent noise.
    """
    noise = rng.standard_normal((len(features), 2 + context_count), np.float32)
    features[:, :sample_count] *= 1 + _GAIN_STD * noise[:, :1]
    features[:, :sample_count] += _OFFSET_STD * noise[:, 1:2]
    features[:, sample_count : sample_count + context_count] += _CONTEXT_NOISE_STD * noise[:, 2:]


def add_uniform_noise(values: Array, noise_std: float, rng: np.random.Generator) -> None:
    """Add noise of `noise_std` from `rng` to `values` in place. Uniform noise is the fastest."""
    values += (rng.random(values.shape, np.float32) - 0.5) * (noise_std * 12**0.5)


def jitter_positional_encoding(
    features: Array,
    positional_encoding: PositionalEncoding,
    indices: Array,
    rng: np.random.Generator,
) -> None:
    """Overwrite the `positional_encoding` in `features` (n, F) with that of nearby vertices.

    `rng` draws a neighbour of each of `indices` (n,), since correspondence is never exact.
    """
    grid, encodings = positional_encoding.mean.basis.grid, positional_encoding.vertex_features
    cells = np.divmod(np.minimum(indices, grid.size - 1), grid.columns)
    rows, columns = np.rint(rng.normal(cells, _POSITION_NOISE_STD)).astype(int)
    neighbors = rows.clip(0, grid.rows - 1) * grid.columns + columns % grid.columns
    features[:, -encodings.shape[1] :] = encodings[neighbors]
