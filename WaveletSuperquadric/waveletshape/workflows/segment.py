"""Segmenting one image, or tracking structures through several, in memory."""

from collections.abc import Collection

from numpy.typing import ArrayLike

from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..io.atomic import PathLike
from ..models.model import Model
from ..segmentation.result import Segmentation
from ..segmentation.segmenter import Segmenter, Tracker
from .inputs import ImageLike, as_model, as_volume, is_dicom_input


def segment_images(
    images: Collection[ImageLike],
    model: Model | PathLike | None,
    *,
    seed_point: ArrayLike | None = None,
    side: str | None = None,
    box: ArrayLike | None = None,
    edges: bool = False,
    series: str | int | None = None,
    require_shape: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[Segmentation]:
    """Segment the first of `images`, and start each later one from the latest shapes.

    `model`, `seed_point`, `side`, `box` and `edges` are as for `Segmenter`. With `require_shape`,
    it is an error if every structure fails in the first image. `series` selects a DICOM series of
    each image. Reports to `progress`.
    """
    if series is not None and not any(is_dicom_input(image) for image in images):
        raise InputError(f"No image is DICOM, so there is no series '{series}': leave it out.")
    segmenter = Segmenter(None if model is None else as_model(model), edges)
    tracker, results = Tracker(segmenter, seed_point, side, box), list[Segmentation]()
    for image, image_progress in progress.split_over(images):
        message = f"Frame {len(results) + 1}" if len(images) > 1 else ""
        frame_progress = image_progress.select_range(0, 1, message)
        volume = as_volume(image, series=series)
        results.append(tracker.segment_frame(volume, progress=frame_progress))
        if require_shape and not results[0].shapes_by_structure:
            raise InputError(results[0].findings[0].reason)
    return results
