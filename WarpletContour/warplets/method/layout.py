"""Half-overlapping segments, their cos^2 windows (eq. 1) and their Legendre fits (eq. 6)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from waveletshape.core.arrays import Array

from .polynomials import LegendreBasis, get_basis


@dataclass(frozen=True)
class SegmentLayout:
    """n segments over a curve of `sample_count` samples, about half a segment apart.

    Each has B + 1 samples, where B is the step count of `basis`.
    """

    sample_count: int
    closed: bool
    basis: LegendreBasis

    @cached_property
    def indices(self) -> Array:
        """The sample indices (n, B + 1) of the segments."""
        step_count = self.basis.step_count
        span = self.sample_count if self.closed else self.sample_count - 1 - step_count
        stride_count = -(-2 * span // step_count)
        starts = np.linspace(0, span, stride_count + 1).round().astype(int)
        starts = starts[:-1] if self.closed else starts
        return (starts[:, None] + np.arange(step_count + 1)) % self.sample_count

    @property
    def centre_indices(self) -> Array:
        """The index (n,) of each segment's central sample."""
        return self.indices[:, self.indices.shape[1] // 2]

    def fit_segments(self, segments: Array) -> Array:
        """Fit coefficients (..., n, M) to `segments` (..., n, B + 1), such as `curve[indices]`."""
        coefficients = segments @ self.basis.fit_matrix
        for index, fit_matrix in self._end_fit_matrices.items():
            coefficients[..., index, :] = segments[..., index, :] @ fit_matrix
        return coefficients

    def blend_segments(self, segments: Array) -> Array:
        """Overlap-add `segments` (..., n, B + 1) into a curve (..., sample_count), by eq. 1."""
        windowed = (segments * self._blend_weights).reshape(*segments.shape[:-2], -1)
        order, starts = self._sample_groups
        return np.add.reduceat(windowed.take(order, axis=-1), starts, axis=-1)

    @cached_property
    def _windows(self) -> Array:
        """No other segment overlaps the ends of an open curve, so the windows are 1 there."""
        windows = np.tile(self.basis.window, (len(self.indices), 1))
        if not self.closed:
            positions = self.basis.positions
            windows[0, positions < 0] = windows[-1, positions > 0] = 1
        return windows

    @cached_property
    def _blend_weights(self) -> Array:
        window_sums = np.bincount(self.indices.ravel(), self._windows.ravel())
        return self._windows / window_sums[self.indices]

    @cached_property
    def _sample_groups(self) -> tuple[Array, Array]:
        """The order that sorts the flattened `indices`, and each sample's start in that order."""
        order = np.argsort(self.indices, axis=None, kind="stable")
        return order, np.searchsorted(self.indices.ravel()[order], np.arange(self.sample_count))

    @cached_property
    def _end_fit_matrices(self) -> dict[int, Array]:
        weights = self._windows if self.basis.weighted else np.ones_like(self._windows)
        end_indices = () if self.closed else (0, -1)
        return {index: self.basis.compute_fit_matrix(weights[index]) for index in end_indices}


@lru_cache(maxsize=16)
def get_layout(
    sample_count: int, closed: bool, step_count: int, term_count: int, weighted: bool = True
) -> SegmentLayout:
    """Return the cached layout of an open or `closed` curve of `sample_count` samples.

    `step_count`, `term_count` and `weighted` define its `LegendreBasis`.
    """
    return SegmentLayout(sample_count, closed, get_basis(step_count, term_count, weighted))
