"""The interface of the two forms of registration, similarity and polar."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from waveletshape.core.arrays import Array

from .layout import SegmentLayout


@dataclass(frozen=True, eq=False)
class Registration:
    """Segments registered to a prototype, as real `vectors` (n, K).

    `warp_parameters` holds one array (n,) per parameter, keyed by its column in `segments.csv`.
    `invert_warps` maps vectors back to complex points (n, B + 1) on the contour (eq. 9).
    """

    vectors: Array
    warp_parameters: Mapping[str, Array]
    invert_warps: Callable[[Array], Array]


class Segments(Protocol):
    """A contour's fitted segments in one form."""

    layout: SegmentLayout
    vectors: Array
    """The segments (n, K) without translation, before registration. Any can be a prototype."""

    def __init__(self, samples: Array, layout: SegmentLayout) -> None: ...

    @property
    def max_mode_count(self) -> int:
        """The degrees of freedom of a registered segment."""

    @property
    def mean_iteration_count(self) -> int:
        """The number of register-and-average iterations that refine the mean prototype."""

    def register_to(self, prototype: Array) -> Registration:
        """Register every segment to `prototype` (K,)."""

    def compute_mean(self, vectors: Array) -> Array:
        """Return the mean (K,) of `vectors` (n, K) in this form."""

    def to_curves(self, vectors: Array) -> Array:
        """Convert `vectors` (..., K) to complex points (..., B + 1), for figures."""
