"""A pyramid of segment lengths, which separates a contour's scales."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from waveletshape.core.arrays import Array

from ..contour import Contour
from ..settings import Settings
from .analysis import compute_rms
from .layout import get_layout


class PyramidLevel(NamedTuple):
    """The fit with segments of `step_count` steps, or `length_mm`.

    `detail` (N,) is this level's contribution, and `reconstructed_samples` (N,) the cumulative
    sum, both in complex mm. `rms_mm` is the remaining error.
    """

    step_count: int
    length_mm: float
    detail: Array
    reconstructed_samples: Array
    rms_mm: float


def build_pyramid(contour: Contour, settings: Settings) -> list[PyramidLevel]:
    """Fit `contour` with segments from 4 times to 1/4 of the size in `settings`.

    Each level fits the residual of the previous levels.
    """
    contour_step_count = settings.count_steps(contour.length)
    samples = contour.sample_uniformly(contour_step_count)
    reconstructed, levels = np.zeros_like(samples), []
    for step_count in (settings.segment * 4 >> level_index for level_index in range(5)):
        if step_count % 2 == 0 and max(settings.terms, 3) < step_count <= contour_step_count:
            layout = get_layout(
                len(samples), contour.closed, step_count, settings.terms, settings.weighted
            )
            coefficients = layout.fit_segments((samples - reconstructed)[layout.indices])
            detail = layout.blend_segments(coefficients @ layout.basis.design_matrix.T)
            reconstructed = reconstructed + detail
            length_mm = step_count * contour.length / contour_step_count
            rms_mm = compute_rms(reconstructed - samples)
            levels.append(PyramidLevel(step_count, length_mm, detail, reconstructed, rms_mm))
    return levels
