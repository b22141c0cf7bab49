"""Progress reporting and cancellation for long functions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple


class Progress(NamedTuple):
    """The completed `fraction` (0 to 1), a status `message`, and the current `Shape`, if any."""

    fraction: float
    message: str = ""
    shape: Any = None


type ProgressCallback = Callable[[Progress], object]


@dataclass(frozen=True)
class ProgressReporter:
    """Maps a function's own progress to the range `start` to `end` of a job, for `callback`.

    The callback cancels the job by raising. A `message` overrides those of nested functions.
    """

    callback: ProgressCallback | None = None
    start: float = 0.0
    end: float = 1.0
    message: str = ""

    def update(self, fraction: float, message: str = "", shape: Any = None) -> None:
        """Report the completed `fraction` of this range, with a `message` and the current `shape`.

        Raises whatever the callback raises.
        """
        if self.callback:
            self.callback(Progress(self._to_job_fraction(fraction), self.message or message, shape))

    def select_range(self, start: float, end: float, message: str = "") -> ProgressReporter:
        """Return the reporter for the fractions `start` to `end` of this range, with a `message`.

        An empty range keeps a nested function cancellable without advancing the fraction.
        """
        start, end = self._to_job_fraction(start), self._to_job_fraction(end)
        return ProgressReporter(self.callback, start, end, self.message or message)

    def split_over[T](
        self, items: Collection[T], message: str = ""
    ) -> Iterator[tuple[T, ProgressReporter]]:
        """Yield each of `items` with the reporter, under `message`, for its equal subrange."""
        for index, item in enumerate(items):
            yield item, self.select_range(index / len(items), (index + 1) / len(items), message)

    def add_shape_callback(self, on_shape: Callable[[Any], object]) -> ProgressReporter:
        """Return a reporter that also passes every reported `Shape` to `on_shape`."""

        def forward_progress(progress: Progress) -> None:
            if progress.shape is not None:
                on_shape(progress.shape)
            if self.callback:
                self.callback(progress)

        return replace(self, callback=forward_progress)

    def map_shapes(self, convert: Callable[[Any], Any]) -> ProgressReporter:
        """Return a reporter that reports `convert(shape)` in place of every `Shape`."""

        def forward_progress(progress: Progress) -> None:
            if self.callback:
                shape = None if progress.shape is None else convert(progress.shape)
                self.callback(progress._replace(shape=shape))

        return replace(self, callback=forward_progress)

    def _to_job_fraction(self, fraction: float) -> float:
        return self.start + (self.end - self.start) * fraction


NO_PROGRESS = ProgressReporter()
