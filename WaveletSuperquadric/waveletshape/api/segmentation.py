"""Segmenting, tracking and correcting in memory."""

from __future__ import annotations

from collections.abc import Iterable

from numpy.typing import ArrayLike

from ..core import defaults
from ..core.blas import limit_blas_threads
from ..core.errors import InputError
from ..core.progress import ProgressCallback, ProgressReporter
from ..io.atomic import PathLike
from ..models.model import Model
from ..segmentation.result import Segmentation
from ..shape.shape import Shape
from ..workflows.correct import correct_shape
from ..workflows.inputs import ImageLike
from ..workflows.segment import segment_images


def segment(
    image: ImageLike,
    model: Model | PathLike | None = defaults.MODEL,
    *,
    at: ArrayLike | None = None,
    side: str | None = None,
    box: ArrayLike | None = None,
    edges: bool = False,
    series: str | int | None = None,
    progress: ProgressCallback | None = None,
) -> Segmentation:
    """Segment the structures of `model` in `image`, reporting to `progress`.

    `at` is an RAS seed point in mm, in or near a structure. `side` is "left", "right" or "both".
    Without a side, a seed point gives the one structure that is there, and no point gives all.
    With `edges`, the paper's edge potential replaces the learned data term. With no model it needs
    no training, and starts from `at` or from a `box` of two opposite RAS corners.
    `series` is the number, description or UID of the DICOM series to read; by default the best
    anatomical one is read, and `result.image.note` names it.
    """
    return track(
        [image], model, at=at, side=side, box=box, edges=edges, series=series, progress=progress
    )[0]


@limit_blas_threads()
def track(
    images: Iterable[ImageLike],
    model: Model | PathLike | None = defaults.MODEL,
    *,
    at: ArrayLike | None = None,
    side: str | None = None,
    box: ArrayLike | None = None,
    edges: bool = False,
    series: str | int | None = None,
    progress: ProgressCallback | None = None,
) -> list[Segmentation]:
    """Track structures through `images`, starting each from the shapes in the one before.

    `model`, `edges`, `series` and `progress` are as for `segment`. `at`, `side` and `box` apply
    to the first image.
    """
    return segment_images(
        list(images),
        model,
        seed_point=at,
        side=side,
        box=box,
        edges=edges,
        series=series,
        progress=ProgressReporter(progress),
    )


def correct(shape: Shape, points: ArrayLike, grips: ArrayLike | None = None) -> Shape:
    """Return `shape`, deformed locally to pass through boundary `points` (M, 3) in RAS mm.

    Each point attracts the vertex whose index is in `grips` (M,), or with -1 the nearest position.
    """
    if not isinstance(shape, Shape):
        raise InputError(
            f"A {type(shape).__name__} is not a shape: give one such as result['left'].shape."
        )
    return correct_shape(shape, points, grips)
