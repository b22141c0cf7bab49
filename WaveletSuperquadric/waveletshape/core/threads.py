"""Running the independent parts of one job on several cores."""

import multiprocessing
import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from queue import SimpleQueue

from .blas import limit_blas_threads
from .progress import NO_PROGRESS, Progress, ProgressReporter


def count_cores() -> int:
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def count_threads() -> int:
    """Return the threads for one job: 1 in a worker process, or with `OMP_NUM_THREADS` of 1."""
    if multiprocessing.parent_process() or os.environ.get("OMP_NUM_THREADS") == "1":
        return 1
    return count_cores()


@limit_blas_threads()
def map_in_threads[T, R](
    function: Callable[[T, ProgressReporter], R],
    items: Collection[T],
    progress: ProgressReporter = NO_PROGRESS,
    message: str = "",
    max_thread_count: int | None = None,
) -> list[R]:
    """Return `function(item, reporter)` for each of `items`, in up to `max_thread_count` threads.

    The calling thread passes the calls' reports to `progress` in order, under `message`. When
    its callback cancels, the running calls finish and no others start.
    """
    parts, results = list(progress.split_over(items, message)), []
    if (thread_count := min(count_threads(), max_thread_count or len(parts), len(parts))) <= 1:
        return [function(item, reporter) for item, reporter in parts]
    pool = ThreadPoolExecutor(thread_count)
    try:
        queues = [SimpleQueue[Progress | None]() for _ in parts]
        futures = []
        for (item, reporter), queue in zip(parts, queues, strict=True):
            futures.append(pool.submit(function, item, replace(reporter, callback=queue.put)))
            futures[-1].add_done_callback(lambda _, queue=queue: queue.put(None))  # type: ignore[misc]
        for future, (_, reporter), queue in zip(futures, parts, queues, strict=True):
            reporter.update(0)
            while progress.callback and (update := queue.get()):
                progress.callback(update)
            results.append(future.result())
    finally:
        pool.shutdown(cancel_futures=True)
    return results
