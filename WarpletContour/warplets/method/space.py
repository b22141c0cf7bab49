"""A shape space: a prototype, and the PCA of the segments registered to it (eq. 10)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError
from waveletshape.geometry.pca import PrincipalComponents

from ..contour import Contour
from ..settings import Settings
from .form import Registration, Segments
from .layout import SegmentLayout, get_layout
from .polar import PolarSegments
from .similarity import SimilaritySegments, SlidingSegments

_MAX_CANDIDATE_COUNT = 64  # keeps the prototype search linear in the contour's length
_SEARCH_MODE_COUNT = 2  # with all modes, every prototype gives the same error


class FittedContour(NamedTuple):
    """A contour's complex `samples` (N,) in mm, and its fitted `segments`."""

    samples: Array
    segments: Segments

    @classmethod
    def from_contour(cls, contour: Contour, settings: Settings) -> FittedContour:
        """Resample `contour`, and fit its segments in the form that `settings` selects."""
        samples = contour.sample_uniformly(settings.count_steps(contour.length))
        layout = get_layout(
            len(samples), contour.closed, settings.segment, settings.terms, settings.weighted
        )
        form: type[Segments] = SlidingSegments if settings.sliding else SimilaritySegments
        form = PolarSegments if settings.form == "polar" else form
        return cls(samples, form(samples, layout))


@dataclass(frozen=True, eq=False)
class ShapeSpace:
    """The principal `components` of `segment_count` segments registered to `prototype` (K,).

    `prototype_index` is the prototype's index among those segments, or None if it is their mean.
    """

    settings: Settings
    prototype: Array
    components: PrincipalComponents
    segment_count: int
    prototype_index: int | None = None

    @classmethod
    def from_contours(cls, contours: Sequence[Contour], settings: Settings) -> ShapeSpace:
        """Train a space on the segments of all `contours`, with `settings`."""
        if not contours:
            raise InputError("The list of training contours is empty: give at least one.")
        fits = [FittedContour.from_contour(contour, settings) for contour in contours]
        return cls.from_fits(fits, settings)

    @classmethod
    def from_fits(cls, fits: Sequence[FittedContour], settings: Settings) -> ShapeSpace:
        """Train a space on the segments of `fits`, with the prototype that `settings` selects."""
        vectors = np.concatenate([fit.segments.vectors for fit in fits])

        def build_space(prototype: Array, prototype_index: int | None = None) -> ShapeSpace:
            components = PrincipalComponents.from_vectors(
                _register_segments(fits, prototype), fits[0].segments.max_mode_count
            )
            return cls(settings, prototype, components, len(vectors), prototype_index)

        if isinstance(settings.prototype, int):
            if not 0 <= settings.prototype < len(vectors):
                raise InputError(
                    f"prototype {settings.prototype} is not a segment index: "
                    f"choose 0 to {len(vectors) - 1}."
                )
            return build_space(vectors[settings.prototype], settings.prototype)
        if settings.prototype == "mean":
            return build_space(_compute_mean_prototype(fits, vectors))
        # Rank by error in mm: a prototype that shrinks every segment has low variance, too.
        candidate_indices = range(0, len(vectors), -(-len(vectors) // _MAX_CANDIDATE_COUNT))
        spaces = (build_space(vectors[index], index) for index in candidate_indices)
        return min(spaces, key=lambda space: space._compute_squared_error(fits))

    def reconstruct_samples(
        self, registration: Registration, layout: SegmentLayout, mode_count: int
    ) -> Array:
        """Project `registration` on `mode_count` modes, invert its warps and blend by `layout`.

        Returns complex samples (N,) in mm, by eq. 10, 9 and 1.
        """
        vectors = self.components.project_vectors(registration.vectors, mode_count)
        return layout.blend_segments(registration.invert_warps(vectors))

    def _compute_squared_error(self, fits: Sequence[FittedContour]) -> float:
        mode_count, total = self.settings.modes, 0.0
        if mode_count is None or mode_count >= len(self.components.variances):
            mode_count = _SEARCH_MODE_COUNT
        for samples, segments in fits:
            registration = segments.register_to(self.prototype)
            reconstructed = self.reconstruct_samples(registration, segments.layout, mode_count)
            total += (np.abs(reconstructed - samples) ** 2).sum()
        return total


def _register_segments(fits: Sequence[FittedContour], prototype: Array) -> Array:
    return np.concatenate([fit.segments.register_to(prototype).vectors for fit in fits])


def _compute_mean_prototype(fits: Sequence[FittedContour], vectors: Array) -> Array:
    """Register, average and restore the norm, which would otherwise shrink in each iteration."""
    segments = fits[0].segments
    prototype = segments.compute_mean(vectors)
    for _ in range(segments.mean_iteration_count):
        mean = segments.compute_mean(_register_segments(fits, prototype))
        prototype = mean * np.linalg.norm(prototype) / (np.linalg.norm(mean) or 1)
    return prototype
