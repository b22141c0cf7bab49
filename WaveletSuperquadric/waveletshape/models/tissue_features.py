"""The segmenter's inputs, which are nearly the same in every contrast.

The atlas gives each tissue's intensity histogram in this scan, and so each intensity's tissue
probabilities. The network then does not have to infer the contrast, which shortens its training.
"""

import numpy as np

from ..core.arrays import Array
from ..image.volume import Volume
from ..networks.convolution import fold_blocks, unfold_blocks
from .brain_template import (
    BLOCK_SIZE,
    INTENSITY_LIMITS,
    INTENSITY_PERCENTILES,
    STRUCTURES,
    TemplateGrid,
)

_BIN_CENTERS = np.linspace(*INTENSITY_LIMITS, 254)
_BANDWIDTH = 0.035
_FLUID_SIGMA_VOXELS = 0.6
# Heavy tails give an intensity that no tissue has to the nearest one.
_KERNEL = (1 + ((_BIN_CENTERS[:, None] - _BIN_CENTERS) / _BANDWIDTH) ** 2) ** -2.0
# Skull stripping leaves exactly the lowest intensity, which says nothing about any tissue's.
STRIPPED_BIN, OUTSIDE_FOV_BIN = len(_BIN_CENTERS), len(_BIN_CENTERS) + 1
BIN_WIDTH = float(_BIN_CENTERS[1] - _BIN_CENTERS[0])


def sample_network_input(
    image: Volume, grid: TemplateGrid, template_to_ras: Array
) -> tuple[Array, Array]:
    """Sample `image` on `grid`, placed by `template_to_ras` (4, 4), and normalise it.

    Returns the float32 intensities, which are 0 outside the field of view, and the mask of that
    field of view. Both have the grid's shape.
    """
    points = Volume(
        np.empty(grid.shape, bool), template_to_ras @ grid.affine
    ).compute_voxel_centres()
    in_view, values = image.contains_points(points), image.sample_linear(points)
    samples = values[::3, ::3, ::3][in_view[::3, ::3, ::3]]
    low, high = np.percentile(samples, INTENSITY_PERCENTILES) if samples.size else (0, 0)
    if high <= low:
        return np.zeros_like(values), in_view
    normalized = ((values - low) / (high - low)).clip(*INTENSITY_LIMITS) * in_view
    return normalized.astype(np.float32), in_view


def compute_tissue_features(intensities: Array, in_view: Array, atlas: Array) -> Array:
    """Return the float32 inputs (X / 2, Y / 2, Z / 2, 32) for normalised `intensities` (X, Y, Z).

    `in_view` masks the field of view, and `atlas` (X / 2, Y / 2, Z / 2, 11) has each cell's prior
    probabilities. A voxel's features are its intensity on the scale from grey to white matter, its
    probability of fluid, and that of white minus that of grey matter. All are 0 out of view, and
    those of fluid where the scan is skull-stripped.
    """
    bins = ((intensities - INTENSITY_LIMITS[0]) / BIN_WIDTH).round().astype(np.uint8)
    bins[intensities == 0], bins[~in_view] = STRIPPED_BIN, OUTSIDE_FOV_BIN
    bins = fold_blocks(bins[..., None], BLOCK_SIZE)
    counts = [
        np.bincount(bins[..., 0].ravel(), weights, OUTSIDE_FOV_BIN + 1)
        for weights in compute_histogram_weights(atlas)
    ]
    features = tabulate_features(np.array(counts)).take(bins, axis=0).reshape(*bins.shape[:3], -1)
    return np.concatenate([features, compute_prior_features(atlas)], 3, dtype="f4")


def extract_fluid_probabilities(features: Array) -> Array:
    """Return the probability (X, Y, Z) of fluid in `features`, smoothed against noise."""
    doubled = unfold_blocks(features[..., 1 : -len(STRUCTURES) : 3], BLOCK_SIZE)[..., 0]
    return Volume(doubled / 2, np.eye(4)).resample_to_spacing(1, _FLUID_SIGMA_VOXELS).voxels


def compute_histogram_weights(atlas: Array) -> Array:
    """Return each cell's weight (3, cells) for fluid, grey and white matter, by `atlas`."""
    priors = atlas.reshape(-1, atlas.shape[3]).T
    # The hippocampus and the amygdala are cortex, and their priors are sharper than the rest's.
    return np.square(np.square([priors[-3], priors[-2] + priors[0] + priors[1], priors[-1]]))


def compute_prior_features(atlas: Array) -> Array:
    """Return the inputs (X / 2, Y / 2, Z / 2, 8) that depend on `atlas` alone."""
    return 2 * np.sqrt(atlas[..., : len(STRUCTURES)])


def tabulate_features(counts: Array) -> Array:
    """Return the features (256, 3) of each bin from the tissues' histograms, `counts` (3, 256)."""
    counts = counts[:, :STRIPPED_BIN] + 1e-9
    # Where the anatomy differs from the atlas, a histogram holds other tissues too.
    counts = counts * _compute_posteriors(counts) ** 2
    fluid, grey, white = _compute_posteriors(counts)
    totals = counts.cumsum(axis=1)
    medians = (totals < totals[:, -1:] / 2).sum(axis=1)
    _, grey_median, white_median = _BIN_CENTERS[medians]
    contrast = white_median - grey_median
    scaled = (_BIN_CENTERS - grey_median) / np.copysign(abs(contrast) + 0.1, contrast)
    features = np.column_stack([3 * np.tanh(scaled / 3), 2 * fluid, 1.5 * (white - grey)])
    return np.vstack([features, [features[medians[0], 0], 2, 0], np.zeros(3)], dtype=np.float32)


def _compute_posteriors(counts: Array) -> Array:
    """Return each tissue's probability (3, bins) by the histograms `counts`, with equal priors."""
    densities = counts / counts.sum(axis=1, keepdims=True) @ _KERNEL
    return densities / densities.sum(axis=0)
