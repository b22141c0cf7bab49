"""Running one function on many items: in this process, on this computer's cores, or on Dask."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..core.arrays import raise_mmap_threshold
from ..core.blas import limit_blas_threads
from ..core.errors import InputError, OutputError, WaveletShapeError
from ..core.progress import NO_PROGRESS, Progress, ProgressReporter
from ..core.threads import count_cores

type Task[T, R] = Callable[[T, ProgressReporter], R]

_POLL_SECONDS = 0.05
_CLUSTER_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 60  # a killed worker may be restarting on a busy node
_MAX_WINDOWS_PROCESS_COUNT = 61


@dataclass(frozen=True)
class Workers:
    """`count` processes (default: one for each core), or the Dask cluster at `scheduler`."""

    count: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise InputError(f"{self.count} workers cannot be used: choose 1 or more.")

    def run_tasks[T, R](
        self,
        task: Task[T, R],
        items: Mapping[str, T],
        on_outcome: Callable[[str, R | Exception], object],
        *,
        progress: ProgressReporter = NO_PROGRESS,
    ) -> None:
        """Run `task` on each of `items`; pass its key and its result or exception to `on_outcome`.

        Only an `OutputError`, or cancellation through `progress`, stops the run. With several
        workers, `task` and the items must be picklable.
        """
        process_count = min(self.count or _count_cores(), len(items))
        if process_count <= 1 and not self.scheduler:
            for key, item_progress in progress.split_over(items):
                item_progress = item_progress.select_range(0, 1, key)
                on_outcome(key, _run_in_process(task, items[key], item_progress))
            return
        pending, finished_count = deque(items), 0
        # When one process dies, the whole pool does. Its items are retried alone, to isolate it.
        retries: deque[str] = deque()
        while pending or retries:
            queue = retries or pending
            with self._open_executor(1 if retries else process_count) as (executor, count_slots):
                max_running = 1 if retries else 2 * count_slots()
                for outcomes in _poll_outcomes(executor, task, items, queue, max_running):
                    for key, outcome in outcomes.items():
                        if isinstance(outcome, futures.BrokenExecutor) and queue is pending:
                            retries.append(key)
                        else:
                            on_outcome(key, outcome)
                            finished_count += 1
                    if not outcomes:
                        count_slots()  # fails if a cluster has lost all its workers
                    message = f"{finished_count} of {len(items)} cases"
                    progress.update(finished_count / len(items), message)

    @contextmanager
    def _open_executor(
        self, process_count: int
    ) -> Iterator[tuple[futures.Executor, Callable[[], int]]]:
        """Provide an executor, and a function that counts the tasks that it can run at once."""
        if self.scheduler:
            with _connect_to_dask(self.scheduler) as client:
                yield client.get_executor(pure=False), partial(_count_cluster_threads, client)
            return
        context = multiprocessing.get_context("spawn")
        pool = futures.ProcessPoolExecutor(process_count, context, _initialize_worker)
        try:
            yield pool, lambda: process_count
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            raise
        pool.shutdown()


IN_PROCESS = Workers(1)


def _poll_outcomes[T](
    executor: futures.Executor,
    task: Task[T, Any],
    items: Mapping[str, T],
    queue: deque[str],
    max_running: int,
) -> Iterator[dict[str, Any]]:
    """Submit the keys in `queue` until it is empty or the executor breaks.

    Yields the newly finished outcomes at every poll, even none, so that the caller can cancel.
    """
    running: dict[futures.Future[Any], str] = {}
    is_broken = False
    while running or (queue and not is_broken):
        try:
            while queue and len(running) < max_running and not is_broken:
                future = executor.submit(_run_in_worker, task, items[queue[0]])
                running[future] = queue.popleft()
        except futures.BrokenExecutor:
            is_broken = True
        outcomes = {}
        for future in futures.wait(running, _POLL_SECONDS, futures.FIRST_COMPLETED).done:
            if isinstance(error := future.exception(), OutputError | futures.CancelledError):
                raise error
            if type(error).__name__ == "KilledWorker":  # Dask's, which is an optional import
                error = futures.BrokenExecutor()
            is_broken |= isinstance(error, futures.BrokenExecutor)
            outcomes[running.pop(future)] = error or future.result()
        yield outcomes


def _run_in_process[T, R](task: Task[T, R], item: T, progress: ProgressReporter) -> R | Exception:
    callback_errors: list[Exception] = []

    def forward_progress(current: Progress) -> None:
        try:
            progress.update(*current)
        except Exception as error:
            callback_errors.append(error)
            raise

    progress.update(0)
    try:
        return task(item, ProgressReporter(forward_progress))
    except Exception as error:
        # An exception from the callback is a cancellation, not this item's failure.
        if isinstance(error, OutputError) or callback_errors:
            raise
        return error


@limit_blas_threads()
def _run_in_worker[T, R](task: Task[T, R], item: T) -> R:
    return task(item, NO_PROGRESS)


def _count_cores() -> int:
    return min(count_cores(), _MAX_WINDOWS_PROCESS_COUNT) if os.name == "nt" else count_cores()


def _initialize_worker() -> None:
    """Limit a worker to one core, leave Ctrl+C to its parent, and end it with its parent."""
    import SimpleITK as sitk  # slow, and unused by a run in this process

    raise_mmap_threshold()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def _count_cluster_threads(client: Any) -> int:
    """Return the number of threads of the Dask `client`, once its cluster has a worker."""
    if not (thread_count := sum(client.nthreads().values())):
        client.wait_for_workers(1, _WORKER_TIMEOUT_SECONDS)
    return max(thread_count, 1)


@contextmanager
def _connect_to_dask(address: str) -> Iterator[Any]:
    """Provide a client of the scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A cluster needs Dask: install the extra 'cluster'.") from error
    try:
        client = Client(address, timeout=_CLUSTER_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: check the address.") from error
    with client:
        try:
            yield client
        except WaveletShapeError:
            raise
        except TimeoutError as error:
            raise InputError(f"The cluster at {address} has no workers: start some.") from error
        except Exception as error:
            if client.status == "running" and not isinstance(error, futures.CancelledError):
                raise
            raise WaveletShapeError(
                f"The connection to the Dask scheduler at {address} is lost. The finished cases "
                "are kept: run the command again."
            ) from error
