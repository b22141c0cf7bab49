"""Sliding windows: a segment at every sample of a contour, and distances between segments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError

from ..contour import Contour
from ..method.polynomials import get_basis
from ..settings import validate_length

WINDOW_STEPS = 48
_MAX_SAMPLE_COUNT = 50_000
_DEFAULT_LENGTH_FRACTION = 1 / 16  # of the contour's length, as in the paper


@dataclass(frozen=True, eq=False)
class ContourMap:
    """Scalar `values` (N,) at the complex `samples` (N,) of `contour`."""

    contour: Contour
    samples: Array
    values: Array

    @property
    def points(self) -> Array:
        """The samples (N, 3) in RAS mm."""
        return self.contour.to_world(self.samples)

    @property
    def peak(self) -> Array:
        """The RAS point (3,) of the maximum value."""
        return self.points[self.values.argmax()]


@dataclass(frozen=True, eq=False)
class SegmentWindows:
    """The complex `samples` (N,) of `contour`, and `segments` (n, WINDOW_STEPS + 1) about them.

    The samples do not depend on a closed contour's start point. The ends of an open contour have
    no complete segment, so there n is N - WINDOW_STEPS.
    """

    contour: Contour
    samples: Array
    segments: Array

    @classmethod
    def from_contour(cls, contour: Contour, length: float) -> SegmentWindows:
        """Resample `contour` so that a segment is `length` mm long."""
        if contour.length < length:
            raise InputError(
                f"{contour.name} is only {contour.length:.3g} mm long: "
                f"use a segment length below the current {length:.3g} mm."
            )
        if (step_count := round(WINDOW_STEPS * contour.length / length)) > _MAX_SAMPLE_COUNT:
            min_length = WINDOW_STEPS * contour.length / _MAX_SAMPLE_COUNT
            raise InputError(
                f"{contour.name} is too long for segments of {length:.3g} mm: "
                f"use a length over {min_length:.3g} mm."
            )
        samples = contour.sample_uniformly(step_count)
        path = np.pad(samples, WINDOW_STEPS // 2, "wrap") if contour.closed else samples
        return cls(contour, samples, sliding_window_view(path, WINDOW_STEPS + 1))

    @property
    def centres(self) -> Array:
        """The complex central sample (n,) of each segment."""
        return self.segments[:, WINDOW_STEPS // 2]

    def to_contour_map(self, values: Array) -> ContourMap:
        """Extend the segments' `values` (n,) to every sample, repeating them at open ends."""
        padding = (len(self.samples) - len(values)) // 2
        return ContourMap(self.contour, self.samples, np.pad(values, padding, "edge"))

    def count_steps_from(self, index: int) -> Array:
        """Return each segment's distance (n,) in samples along the curve from segment `index`."""
        steps = np.abs(np.arange(len(self.segments)) - index)
        return np.minimum(steps, len(self.segments) - steps) if self.contour.closed else steps


def resolve_segment_length(contours: Sequence[Contour], length: float | None) -> float:
    """Return `length` in mm or, if it is None, 1/16 of the median length of `contours`."""
    validate_length(length)
    if length:
        return length
    return _DEFAULT_LENGTH_FRACTION * float(np.median([contour.length for contour in contours]))


def create_symmetric_copies(segments: Array, *, mirrored: bool, two_sided: bool) -> Array:
    """Return the equivalent copies (G, ..., S) of complex `segments` (..., S).

    `mirrored` adds the reflection, reversed so that it keeps its interior side: a gyrus remains a
    gyrus. `two_sided` adds the reverse of every copy, for an open curve, which has no interior.
    """
    copies = [segments, segments[..., ::-1].conj()] if mirrored else [segments]
    return np.array(copies + [copy[..., ::-1] for copy in copies if two_sided])


def fit_shapes(segments: Array, term_count: int) -> Array:
    """Fit `term_count` polynomials to complex `segments` (..., S), and drop the translation.

    Returns coefficients (..., term_count - 1) in mm.
    """
    return segments @ get_basis(segments.shape[-1] - 1, term_count).fit_matrix[:, 1:]


def compute_shape_distances(queries: Array, targets: Array) -> Array:
    """Return the RMS distances (..., q, n) in mm from `queries` (..., q, K) to `targets` (n, K).

    Both come from `fit_shapes`. Each pair is optimally rotated, but not scaled: segments have equal
    arc length, and a narrow fold must differ from a wide one.
    """
    query_squares, target_squares = (
        (np.abs(shapes) ** 2).sum(axis=-1) for shapes in (queries, targets)
    )
    products = np.abs(queries @ targets.conj().T)
    return np.sqrt(np.maximum(query_squares[..., None] + target_squares - 2 * products, 0))


def compute_nearest_distances(queries: Array, targets: Array) -> Array:
    """Return `compute_shape_distances(queries, targets).min(axis=-1)`, searching in float32."""
    scores = np.abs(queries.astype(np.complex64) @ targets.conj().T.astype(np.complex64))
    scores -= (np.abs(targets) ** 2).sum(axis=1).astype(np.float32) / 2
    nearest = targets[scores.argmax(axis=-1)]
    rotations = np.exp(1j * np.angle((queries * nearest.conj()).sum(axis=-1, keepdims=True)))
    return np.linalg.norm(queries - rotations * nearest, axis=-1)
