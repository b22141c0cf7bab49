"""The data term for a voxel classifier's logits."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array, compute_norms
from ..geometry.rasterization import compute_winding_numbers
from ..image.volume import Volume
from ..shape.shape import Shape
from .springs import EFFECTIVE_SAMPLE_COUNT, Springs

_SEARCH_OFFSETS = np.linspace(-1, 1, 5, dtype=np.float32)  # in voxels along the normal
_INVERSE_TEMPERATURE = 6  # of the softmax over the offsets
# Dice is highest at a threshold slightly below probability 0.5. The bias also compensates for
# the shrinkage that smoothing causes.
_LOGIT_BIAS = 0.2
_TANGENTIAL_STIFFNESS_RATIO = 0.1
_SPRING_STD_VOXELS = 0.3


@dataclass(frozen=True, eq=False)
class VoxelLogitTerm:
    """`logits` holds each voxel's log odds of being inside the structure; `bias` is added."""

    logits: Volume
    bias: float = _LOGIT_BIAS

    def compute_springs(self, shape: Shape) -> Springs:
        """Return springs that move each vertex of `shape` by up to one voxel along its normal.

        The target maximises the enclosed sum of 2p - 1, where p is a voxel's probability.
        Entering another fold, or crossing the far side of a sheet, does not increase that sum.
        """
        voxel_steps = self._compute_voxel_steps(shape)
        profiles = self._sample_profiles(shape, voxel_steps, _SEARCH_OFFSETS)
        scores = np.tanh((profiles + self.bias) / 2)
        winding_numbers = replace(
            self.logits, voxels=compute_winding_numbers(shape.mesh, self.logits)
        )
        for sign, expected_winding in ((1, 0), (-1, 1)):
            test_points = shape.vertices + 1.2 * sign * voxel_steps
            excess = winding_numbers.sample_nearest(test_points) - expected_winding
            is_on_side = sign * _SEARCH_OFFSETS > 0
            scores[is_on_side] = np.where(excess, -np.sign(excess), scores[is_on_side])
        enclosed_scores = np.cumsum(scores, axis=0) - scores / 2
        weights = np.exp(_INVERSE_TEMPERATURE * (enclosed_scores - enclosed_scores.max(axis=0)))
        displacements = (_SEARCH_OFFSETS @ weights / weights.sum(axis=0))[:, None] * voxel_steps
        std_mm = _SPRING_STD_VOXELS * self.logits.spacing.min()
        stiffness = EFFECTIVE_SAMPLE_COUNT * shape.area_weights / std_mm**2
        return Springs.from_vertices(
            np.arange(len(stiffness)),
            shape.vertices + displacements,
            shape.normals,
            stiffness,
            _TANGENTIAL_STIFFNESS_RATIO * stiffness,
        )

    def compute_transition_widths(self, shape: Shape) -> Array:
        """Return the logistic scale (V,) of the probability along each normal of `shape`, in mm."""
        voxel_steps, offsets = self._compute_voxel_steps(shape), np.arange(-2, 3, dtype=np.float32)
        profiles = self._sample_profiles(shape, voxel_steps, offsets)
        variances = (1 - np.tanh(profiles / 2) ** 2) / 4  # p (1 - p)
        return variances.sum(axis=0) * compute_norms(voxel_steps)

    def _compute_voxel_steps(self, shape: Shape) -> Array:
        """Return the normals (V, 3) scaled to cross one voxel; longer across thick slices."""
        voxels_per_mm = compute_norms(shape.normals @ self.logits.inverse_affine[:3, :3].T)
        return shape.normals / voxels_per_mm[:, None]

    def _sample_profiles(self, shape: Shape, voxel_steps: Array, offsets: Array) -> Array:
        return self.logits.sample_linear(shape.vertices + offsets[:, None, None] * voxel_steps)
