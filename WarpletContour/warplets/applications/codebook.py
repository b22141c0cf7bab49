"""Vector quantisation of folds. The codewords are cluster means, not anatomical classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError

from ..contour import Contour
from ..method.polynomials import get_basis
from ..method.similarity import compute_procrustes_mean, normalize_shapes
from ..settings import validate_segment
from .segment_windows import (
    WINDOW_STEPS,
    ContourMap,
    SegmentWindows,
    fit_shapes,
    resolve_segment_length,
)

MAX_WORD_COUNT = 20
_RESTART_COUNT, _MAX_ITERATION_COUNT = 8, 30
_PEAK_RADIUS = WINDOW_STEPS // 8  # the scale, in samples, at which a fold is a curvature maximum
_MIN_BEND_RAD = 0.1  # at that scale; smaller angles are noise on a straight section


@dataclass(frozen=True, eq=False)
class Folds:
    """A contour's folds: complex `centres` (f,), codeword indices `words` (f,) and `distances`.

    `distances` (f,) are Procrustes distances to the codewords. `map` gives each sample the codeword
    index of the nearest fold along the curve. The codebook has `word_count` codewords.
    """

    centres: Array
    words: Array
    distances: Array
    map: ContourMap
    word_count: int

    @property
    def counts(self) -> Array:
        """The number of folds (word_count,) of each codeword."""
        return np.bincount(self.words, minlength=self.word_count)


@dataclass(frozen=True, eq=False)
class Codebook:
    """Unit codewords `words` (W, M - 1), most frequent first, for segments of `length` mm.

    `explained_variance_ratio` is measured on the training folds.
    """

    words: Array
    length: float
    explained_variance_ratio: float

    @classmethod
    def from_contours(
        cls,
        contours: Sequence[Contour],
        word_count: int,
        length: float | None,
        term_count: int,
        seed: int,
    ) -> Codebook:
        """Cluster the folds of `contours` into `word_count` codewords by Procrustes k-means.

        A fold is a segment of `length` mm with `term_count` terms, centred on a curvature maximum.
        `seed` determines the initial codewords.
        """
        validate_segment(WINDOW_STEPS, term_count)
        if not contours:
            raise InputError("The list of contours for the codebook is empty: give at least one.")
        if not 1 <= word_count <= MAX_WORD_COUNT:
            raise InputError(f"words must be from 1 to {MAX_WORD_COUNT}; got {word_count}.")
        length, rng = resolve_segment_length(contours, length), np.random.default_rng(abs(seed))
        all_windows = (SegmentWindows.from_contour(contour, length) for contour in contours)
        folds = np.concatenate([_detect_folds(windows, term_count)[1] for windows in all_windows])
        if len(folds) < word_count:
            raise InputError(
                f"There are only {len(folds)} folds for {word_count} words: "
                "use fewer words, another segment length or more contours."
            )
        words = min(
            (_run_k_means(folds, word_count, rng) for _ in range(_RESTART_COUNT)),
            key=lambda candidate: _compute_squared_distances(folds, candidate).min(axis=1).sum(),
        )
        squared_distances = _compute_squared_distances(folds, words)
        residual = squared_distances.min(axis=1).sum()
        total = _compute_squared_distances(folds, compute_procrustes_mean(folds)[None]).sum()
        cluster_sizes = np.bincount(squared_distances.argmin(axis=1), minlength=word_count)
        order = np.argsort(-cluster_sizes, kind="stable")
        return cls(words[order], length, float(1 - residual / max(total, 1e-12)))

    def assign(self, source: Contour | ArrayLike) -> Folds:
        """Assign the nearest codeword to each fold of `source`, a contour or its points."""
        contour = source if isinstance(source, Contour) else Contour.from_points(source)
        windows = SegmentWindows.from_contour(contour, self.length)
        peak_indices, folds = _detect_folds(windows, self.words.shape[1] + 1)
        if not len(peak_indices):
            raise InputError(
                f"{contour.name} has no folds at a segment length of {self.length:.3g} mm: "
                "use longer segments."
            )
        squared_distances = _compute_squared_distances(folds, self.words)
        word_indices = squared_distances.argmin(axis=1)
        nearest_folds = _find_nearest_peaks(peak_indices, len(windows.segments), contour.closed)
        return Folds(
            windows.centres[peak_indices],
            word_indices,
            np.sqrt(squared_distances.min(axis=1)),
            windows.to_contour_map(word_indices[nearest_folds]),
            len(self.words),
        )

    @property
    def curves(self) -> Array:
        """The codewords as complex points (W, WINDOW_STEPS + 1)."""
        return self.words @ get_basis(WINDOW_STEPS, self.words.shape[1] + 1).design_matrix[:, 1:].T


def _detect_folds(windows: SegmentWindows, term_count: int) -> tuple[Array, Array]:
    """Return the indices (f,) of the segments at curvature maxima, and their unit shapes."""
    offsets = WINDOW_STEPS // 2 + _PEAK_RADIUS * np.arange(-1, 2)
    before, centres, after = windows.segments[:, offsets].T
    bend_angles = np.abs(np.angle((after - centres) * (centres - before).conj()))
    padded = np.pad(bend_angles, _PEAK_RADIUS, "wrap" if windows.contour.closed else "constant")
    neighborhoods = np.lib.stride_tricks.sliding_window_view(padded.round(9), 2 * _PEAK_RADIUS + 1)
    is_maximum = neighborhoods.argmax(axis=1) == _PEAK_RADIUS
    peak_indices = np.flatnonzero(is_maximum & (bend_angles > _MIN_BEND_RAD))
    return peak_indices, normalize_shapes(fit_shapes(windows.segments[peak_indices], term_count))[0]


def _find_nearest_peaks(peak_indices: Array, segment_count: int, closed: bool) -> Array:
    """Return for each segment the index into `peak_indices` of the nearest peak along the curve."""
    knots = peak_indices
    if closed:
        knots = np.r_[knots[-1] - segment_count, knots, knots[0] + segment_count]
    nearest = np.interp(np.arange(segment_count), knots, np.arange(len(knots)) - bool(closed))
    return np.rint(nearest).astype(int) % len(peak_indices)


def _compute_squared_distances(folds: Array, words: Array) -> Array:
    """Return the squared Procrustes distances (f, W)."""
    return np.maximum(1 - np.abs(folds @ words.conj().T) ** 2, 0)


def _run_k_means(folds: Array, word_count: int, rng: np.random.Generator) -> Array:
    """Return codewords (word_count, M - 1) from Lloyd's algorithm with k-means++ seeding."""
    words = folds[rng.integers(len(folds), size=1)]
    while len(words) < word_count:
        weights = _compute_squared_distances(folds, words).min(axis=1) + 1e-12
        words = np.vstack([words, folds[rng.choice(len(folds), p=weights / weights.sum())]])
    labels = None
    for _ in range(_MAX_ITERATION_COUNT):
        previous_labels, labels = labels, _compute_squared_distances(folds, words).argmin(axis=1)
        if previous_labels is not None and np.array_equal(previous_labels, labels):
            break
        for label in np.unique(labels):
            words[label] = compute_procrustes_mean(folds[labels == label])
    return words
