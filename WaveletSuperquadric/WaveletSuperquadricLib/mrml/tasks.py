"""Long tasks as progress generators, whose computation runs in a worker thread.

Slicer's idle event loop holds the GIL, so an unattended thread starves. Here every step of the
generator waits for the thread, which releases the GIL. Closing a generator cancels its task.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from contextvars import copy_context
from functools import partial, update_wrapper
from typing import Any, Concatenate

from waveletshape.core.blas import limit_blas_threads
from waveletshape.core.progress import Progress, ProgressReporter

type ProgressGenerator[T] = Generator[Progress, None, T]

_WAIT_SECONDS = 0.01


class _TaskCancelled(BaseException):
    """Raised in the worker thread. It is no `Exception`, so that error handlers let it pass."""


def runToCompletion[T](generator: ProgressGenerator[T]) -> T:
    """Run the remaining steps of `generator`, and return its result."""
    with limit_blas_threads(), closing(generator):
        while True:
            try:
                next(generator)
            except StopIteration as stop:
                result: T = stop.value
                return result


def runInThread[T](
    function: Callable[[ProgressReporter], T],
    start: float = 0,
    end: float = 1,
    message: str = "",
    onShape: Callable[[Any], object] | None = None,
) -> ProgressGenerator[T]:
    """Call `function(progress)` in a worker thread, and return its result or raise its error.

    `function` must not access MRML or Qt. Each step waits up to 10 ms for it, and yields its latest
    progress, mapped to the fractions `start` to `end`; a `message` overrides its messages.
    `onShape` is called on the caller's thread with every reported `Shape`, at most one in a step.
    Closing the generator cancels `function` at its next update, and joins the thread.
    """
    cancelled, updates, future = threading.Event(), deque[Progress](), Future[T]()

    def enqueueUpdate(progress: Progress) -> None:
        if cancelled.is_set():
            raise _TaskCancelled
        updates.append(progress)

    def runFunction() -> None:
        try:
            with limit_blas_threads():
                future.set_result(function(ProgressReporter(enqueueUpdate, start, end, message)))
        except BaseException as error:
            future.set_exception(error)

    # A daemon thread, so that a generator that was never closed cannot delay Slicer's exit.
    thread = threading.Thread(
        target=copy_context().run, args=[runFunction], name="WaveletShape task", daemon=True
    )
    latest = Progress(start, message)
    thread.start()
    try:
        while True:
            thread.join(_WAIT_SECONDS)
            while updates:
                latest = updates.popleft()
                if onShape and latest.shape is not None:
                    onShape(latest.shape)
                    break
            yield latest
            if not thread.is_alive() and not updates:
                return future.result()
    finally:
        cancelled.set()
        thread.join()


def scaleProgress[T](
    generator: ProgressGenerator[T], start: float, end: float
) -> ProgressGenerator[T]:
    """Run `generator` as the part of a larger task between the fractions `start` and `end`."""
    with closing(generator):
        while True:
            try:
                progress = next(generator)
            except StopIteration as stop:
                result: T = stop.value
                return result
            yield progress._replace(fraction=start + (end - start) * progress.fraction)


class cancellableTask[**P, T]:
    """Decorates a generator method: `method(...)` blocks, `method.steps(...)` is the generator."""

    def __init__(self, method: Callable[Concatenate[Any, P], ProgressGenerator[T]]) -> None:
        self._method = method

    def __get__(self, instance: object, owner: type | None = None) -> _BoundTask[P, T]:
        task: _BoundTask[P, T] = _BoundTask(partial(self._method, instance))
        update_wrapper(task, self._method)
        return task


class _BoundTask[**P, T]:
    def __init__(self, steps: Callable[P, ProgressGenerator[T]]) -> None:
        self.steps = steps

    def __call__(self, *arguments: P.args, **options: P.kwargs) -> T:
        return runToCompletion(self.steps(*arguments, **options))
