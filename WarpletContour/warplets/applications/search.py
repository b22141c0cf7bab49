"""Search for the segments that are most similar to a query segment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError

from ..contour import Contour
from ..settings import validate_segment
from .segment_windows import (
    WINDOW_STEPS,
    ContourMap,
    SegmentWindows,
    compute_shape_distances,
    create_symmetric_copies,
    fit_shapes,
    resolve_segment_length,
)

_HALF_STEPS = WINDOW_STEPS // 2
# A half's distance is at least this fraction of the whole's, or any two straight halves match.
_MIN_HALF_DISTANCE_FRACTION = 0.15
# The whole segment, and its central, first and last halves.
_SUBSEGMENTS = [
    slice(None),
    *(slice(start, start + _HALF_STEPS + 1) for start in (_HALF_STEPS // 2, 0, _HALF_STEPS)),
]


@dataclass(frozen=True, eq=False)
class SegmentMatch:
    """A segment of `contour`, as complex `samples`, and its distances from the query in mm.

    Hits are ranked by `distance`, from `compute_dissimilarities`. `rms` is the RMS distance of the
    whole segment.
    """

    contour: Contour
    samples: Array
    distance: float
    rms: float

    @property
    def centre(self) -> Array:
        """The central sample (3,) in RAS mm."""
        return self.contour.to_world(self.samples[_HALF_STEPS])


@dataclass(frozen=True, eq=False)
class Matches:
    """The `query` segment of `length` mm, the best `hits`, and a dissimilarity map per contour."""

    query: SegmentMatch
    hits: list[SegmentMatch]
    maps: list[ContourMap]
    length: float


def find_similar(
    contour: Contour,
    query_point: ArrayLike,
    targets: Sequence[Contour],
    length: float | None,
    term_count: int,
    hit_count: int,
    mirrored: bool,
) -> Matches:
    """Find the `hit_count` segments of `targets` most similar to `contour` at `query_point`.

    `query_point` is in RAS mm, or x and y for a 2D contour. Segments are `length` mm long and have
    `term_count` terms. If `mirrored`, reflections also match.
    """
    validate_segment(_HALF_STEPS, term_count)
    if hit_count < 1:
        raise InputError(f"count must be 1 or more; got {hit_count}.")
    length = resolve_segment_length([contour], length)
    query_windows = SegmentWindows.from_contour(contour, length)
    query_index = _find_query_index(query_windows, query_point, length)
    query_segments = query_windows.segments[query_index : query_index + 1]
    hits, maps = [], []
    for target in targets:
        is_query_contour = target.is_identical_to(contour)
        windows = query_windows if is_query_contour else SegmentWindows.from_contour(target, length)
        two_sided = not (contour.closed and target.closed)
        copies = create_symmetric_copies(query_segments, mirrored=mirrored, two_sided=two_sided)
        (dissimilarities,) = compute_dissimilarities(copies, windows.segments, term_count)
        maps.append(windows.to_contour_map(dissimilarities))
        remaining = dissimilarities.copy()
        if is_query_contour:  # exclude the trivial matches that overlap the query
            remaining[windows.count_steps_from(query_index) < WINDOW_STEPS] = np.inf
        for _ in range(hit_count):
            if np.isinf(remaining[best_index := int(remaining.argmin())]):
                break
            segment = windows.segments[best_index]
            rms = compute_shape_distances(
                fit_shapes(copies, term_count), fit_shapes(segment[None], term_count)
            ).min()
            hits.append(SegmentMatch(target, segment, float(remaining[best_index]), float(rms)))
            remaining[windows.count_steps_from(best_index) < _HALF_STEPS] = np.inf
    hits.sort(key=lambda hit: hit.distance)
    query = SegmentMatch(contour, query_segments[0], 0.0, 0.0)
    return Matches(query, hits[:hit_count], maps, length)


def compute_dissimilarities(query_copies: Array, segments: Array, term_count: int) -> Array:
    """Return the dissimilarities (q, n) in mm of `query_copies` (G, q, S) to `segments` (n, S).

    Each is the minimum, over the G symmetric copies, of a geometric mean of RMS distances with
    `term_count` terms: those of the whole segment, its central half and, counted twice, the closer
    outer half. A change at one end therefore does not prevent a match.
    """
    whole, central, first, last = (
        compute_shape_distances(
            fit_shapes(query_copies[..., subsegment], term_count),
            fit_shapes(segments[:, subsegment], term_count),
        )
        for subsegment in _SUBSEGMENTS
    )
    min_distances = _MIN_HALF_DISTANCE_FRACTION * whole
    central = np.maximum(central, min_distances)
    outer = np.maximum(np.minimum(first, last), min_distances)
    return (whole * central * outer**2).min(axis=0) ** 0.25


def _find_query_index(windows: SegmentWindows, point: ArrayLike, max_distance: float) -> int:
    contour = windows.contour
    distances = np.abs(windows.centres - contour.to_plane(point))
    if distances[index := int(distances.argmin())] > max_distance:
        raise InputError(
            f"The query point is {distances[index]:.0f} mm from {contour.name}: give a point on "
            f"it, as {'x and y' if contour.is_2d else 'R, A and S'}."
        )
    return index
