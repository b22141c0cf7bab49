"""The paper's image potential (eq. 18), in which edges attract the surface.

With the sign as printed, edges repel. Here every vertex is attracted to the strongest edge along
its normal, which minimises the negative magnitude of the smoothed gradient.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..image.volume import Volume
from ..shape.shape import Shape
from .springs import EFFECTIVE_SAMPLE_COUNT, Springs

_PROFILE_SAMPLE_COUNT = 25
_TANGENTIAL_STIFFNESS_RATIO = 0.2


@dataclass(frozen=True, eq=False)
class EdgeTerm:
    """Edges of a smoothed, finely resampled `image` within `search_radius_mm` of the surface."""

    image: Volume
    search_radius_mm: float

    def compute_springs(self, shape: Shape) -> Springs:
        """Return a spring from each vertex of `shape` to an edge, stiffer for a stronger edge."""
        radius_mm = self.search_radius_mm
        offsets = np.linspace(-radius_mm, radius_mm, _PROFILE_SAMPLE_COUNT)
        profiles = self.image.sample_nearest(
            shape.vertices[:, None] + offsets[:, None] * shape.normals[:, None]
        )
        gradients, offsets = _compute_gradient_magnitudes(profiles), offsets[2:-2]
        # The Gaussian window prefers the nearer of two similar edges.
        weights = (gradients * np.exp(-((offsets / radius_mm) ** 2))) ** 4 + 1e-30
        displacements, strengths = weights @ offsets / weights.sum(axis=1), gradients.max(axis=1)
        confidence = np.minimum(strengths / (np.median(strengths) + 1e-30), 1.5) ** 2 + 1e-3
        stiffness = EFFECTIVE_SAMPLE_COUNT * shape.area_weights * confidence / (radius_mm / 4) ** 2
        return Springs.from_vertices(
            np.arange(len(stiffness)),
            shape.vertices + displacements[:, None] * shape.normals,
            shape.normals,
            stiffness,
            _TANGENTIAL_STIFFNESS_RATIO * stiffness,
        )


def find_first_edges(
    image: Volume, origin: Array, directions: Array, max_distance_mm: float
) -> Array:
    """Return the RAS points (m, 3) where rays first cross a strong edge of `image`.

    The rays start at `origin` (3,) and follow the unit `directions` (n, 3). A ray with no edge
    within `max_distance_mm` is omitted.
    """
    distances = np.arange(0, max_distance_mm, image.spacing.min())
    rays = origin + distances[:, None] * directions[:, None]
    gradients = _compute_gradient_magnitudes(image.sample_nearest(rays))
    is_strong = gradients > 0.4 * np.median(gradients.max(axis=1))
    is_peak = is_strong[:, :-1] & (gradients[:, :-1] >= gradients[:, 1:])
    return rays[np.arange(len(rays)), is_peak.argmax(axis=1) + 2][is_peak.any(axis=1)]


def _compute_gradient_magnitudes(profiles: Array) -> Array:
    """Return absolute central differences (n, k - 4) of `profiles` (n, k), from sample 2 on."""
    return np.abs(profiles[:, 4:] - profiles[:, :-4])
