"""The local distance of a contour from reference contours.

There is no map of a contour against itself: on a brain outline, that detects anomalies at about
chance level.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from waveletshape.core.errors import InputError
from waveletshape.core.progress import NO_PROGRESS, ProgressReporter

from ..contour import Contour
from ..settings import validate_segment
from .segment_windows import (
    WINDOW_STEPS,
    ContourMap,
    SegmentWindows,
    compute_nearest_distances,
    create_symmetric_copies,
    fit_shapes,
    resolve_segment_length,
)

_PAIR_CHUNK_SIZE = 500_000


def map_reference_distance(
    contour: Contour,
    references: Sequence[Contour],
    length: float | None,
    term_count: int,
    mirrored: bool,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> ContourMap:
    """Map the RMS distance in mm from each segment of `contour` to the nearest of `references`.

    Segments are `length` mm long and have `term_count` terms. If `mirrored`, reflections also
    match. `progress` is updated after each chunk of segments.
    """
    validate_segment(WINDOW_STEPS, term_count)
    if not references:
        raise InputError(f"{contour.name} has no other contour to compare with: give a reference.")
    length = resolve_segment_length([contour], length)
    windows = SegmentWindows.from_contour(contour, length)
    distances = np.full(len(windows.segments), np.inf)
    for reference, reference_progress in progress.split_over(references, "Comparing"):
        targets = fit_shapes(SegmentWindows.from_contour(reference, length).segments, term_count)
        two_sided = not (contour.closed and reference.closed)
        chunk_size = max(_PAIR_CHUNK_SIZE // len(targets), 1)
        for start in range(0, len(distances), chunk_size):
            chunk = slice(start, start + chunk_size)
            copies = create_symmetric_copies(
                windows.segments[chunk], mirrored=mirrored, two_sided=two_sided
            )
            copy_distances = compute_nearest_distances(fit_shapes(copies, term_count), targets)
            distances[chunk] = np.minimum(distances[chunk], copy_distances.min(axis=0))
            reference_progress.update(start / len(distances))
    return windows.to_contour_map(distances)
