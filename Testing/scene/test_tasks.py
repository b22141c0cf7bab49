"""The thread adapter: progress, results, errors, cancellation and shape callbacks."""

import threading
import time

import pytest

from waveletshape import InputError
from WaveletSuperquadricLib.mrml.tasks import (
    cancellableTask,
    runInThread,
    runToCompletion,
    scaleProgress,
)

TIMEOUT_SECONDS = 30


def test_the_function_runs_in_another_thread_and_its_result_is_returned():
    worker = runToCompletion(runInThread(lambda progress: threading.current_thread()))
    assert worker is not threading.current_thread()
    assert not worker.is_alive()


def test_an_error_is_raised_in_the_caller():
    def raise_error(progress):
        raise InputError("invalid scan")

    with pytest.raises(InputError, match="invalid scan"):
        runToCompletion(runInThread(raise_error))


@pytest.mark.parametrize(("message", "expected"), [("", "inner"), ("outer", "outer")])
def test_progress_is_mapped_to_the_range_and_message(message, expected):
    generator = runInThread(lambda progress: progress.update(0.5, "inner"), 0.2, 0.6, message)
    *_, (fraction, actual, shape) = scaleProgress(generator, 0.5, 1)
    assert (fraction, actual, shape) == (pytest.approx(0.7), expected, None)


def test_steps_return_while_the_function_blocks():
    released = threading.Event()
    generator = runInThread(lambda progress: released.wait(TIMEOUT_SECONDS), 0.3, 1, "Waiting")
    assert [next(generator) for _ in range(3)] == [(0.3, "Waiting", None)] * 3
    released.set()
    assert runToCompletion(generator) is True


def test_closing_cancels_at_the_next_update_and_joins_the_thread():
    events = []

    def update_until_timeout(progress):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        try:
            while time.monotonic() < deadline:
                progress.update(0)
                time.sleep(0.001)
            events.append("timeout")
        except Exception:
            events.append("handled as an error")
        finally:
            time.sleep(0.05)
            events.append("cleanup")

    generator = scaleProgress(runInThread(update_until_timeout), 0, 1)
    next(generator)
    generator.close()
    assert events == ["cleanup"]


def test_every_shape_reaches_the_callers_thread_in_order_and_one_in_a_step():
    calls = []

    def report_shapes(progress):
        for index in range(5):
            progress.update(index / 5, shape=index)
            progress.update(index / 5)

    def record_call(shape):
        calls.append((shape, threading.current_thread()))

    call_counts = [len(calls) for _ in runInThread(report_shapes, onShape=record_call)]
    assert calls == [(index, threading.current_thread()) for index in range(5)]
    assert set(call_counts) >= {1, 2, 3, 4, 5}


def test_a_task_has_a_blocking_and_a_stepwise_form():
    class Logic:
        @cancellableTask
        def add_one(self, value):
            """Return `value` + 1."""
            return (yield from runInThread(lambda progress: value + 1))

    assert Logic().add_one(1) == runToCompletion(Logic().add_one.steps(value=1)) == 2
    assert Logic().add_one.__doc__ == "Return `value` + 1."
