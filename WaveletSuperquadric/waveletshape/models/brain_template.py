"""What training and inference of the `brain` network share: frame, grids, classes, architecture.

The template frame is RAS in mm for a head of average size. Its origin is midway between the
thalami's centroids, x = 0 is the midsagittal plane, and y is near the AC-PC line.
"""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..networks.unet import UNetConfig

STRUCTURES = (
    *("hippocampus", "amygdala", "thalamus", "caudate"),
    *("putamen", "pallidum", "accumbens", "brain stem"),
)
# The segmenter's outputs for each voxel. The other side's structures are "other".
CLASSES = (*STRUCTURES, "fluid", "grey matter", "white matter", "cavity", "other")
# The atlas has the prior probability of each class up to "white matter".
ATLAS_CLASS_COUNT = len(STRUCTURES) + 3
# Percentiles of the voxels in the field of view that map to 0 and 1, and the limits after that.
INTENSITY_PERCENTILES = (1.0, 99.0)
INTENSITY_LIMITS = (-0.25, 1.5)

# The network's cell is a block of 2 x 2 x 2 voxels.
BLOCK_SIZE, BLOCK_VOXEL_COUNT = 2, 8
# Inputs: three tissue features for each voxel, and each structure's prior.
SEGMENTER_CONFIG = UNetConfig(
    (32, 48, 64), 3 * BLOCK_VOXEL_COUNT + len(STRUCTURES), BLOCK_VOXEL_COUNT * len(CLASSES)
)


@dataclass(frozen=True)
class TemplateGrid:
    """`shape` cubic voxels of side `spacing_mm`, centred on `centre_mm` in the template frame."""

    shape: tuple[int, ...]
    spacing_mm: float
    centre_mm: tuple[float, float, float]

    @property
    def affine(self) -> Array:
        """The affine (4, 4) from voxel indices to template mm."""
        affine = np.diag([self.spacing_mm] * 3 + [1.0])
        affine[:3, 3] = self.centre_mm - self.spacing_mm * (np.array(self.shape) - 1) / 2
        return affine

    def rescale(self, factor: float) -> "TemplateGrid":
        """Return the grid over the same box whose voxels are `factor` times as wide."""
        shape = tuple(round(size / factor) for size in self.shape)
        return TemplateGrid(shape, self.spacing_mm * factor, self.centre_mm)


# The left deep brain. Its voxels map onto voxels when x is negated, so the sides share a lattice.
HEMISPHERE_GRID = TemplateGrid((56, 88, 112), 1.0, (-18.0, 5.0, -24.0))


def fit_similarity(source: Array, target: Array, weights: Array) -> Array:
    """Return the similarity (4, 4), without reflection, that best maps `source` to `target`.

    Both are points (n, 3), and `weights` (n,) weigh their squared distances (Umeyama 1991).
    """
    weights = weights / weights.sum()
    source_mean, target_mean = weights @ source, weights @ target
    source, target = source - source_mean, target - target_mean
    left, singular_values, right = np.linalg.svd((target.T * weights) @ source)
    signs = np.array([1, 1, np.sign(np.linalg.det(left @ right))])
    scale = singular_values @ signs / max(weights @ (source**2).sum(axis=1), 1e-12)
    similarity = np.eye(4)
    similarity[:3, :3] = scale * (left * signs) @ right
    similarity[:3, 3] = target_mean - similarity[:3, :3] @ source_mean
    return similarity


def transform_points(affine: Array, points: Array) -> Array:
    """Apply `affine` (4, 4) to `points` (..., 3)."""
    return points @ affine[:3, :3].T + affine[:3, 3]
