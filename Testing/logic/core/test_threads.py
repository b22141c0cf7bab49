import threading

import pytest

from waveletshape.core import threads
from waveletshape.core.progress import ProgressReporter


@pytest.fixture(autouse=True)
def _use_two_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "count_cores", lambda: 2)


def test_items_run_at_once_and_only_the_calling_thread_reports():
    barrier, reporting_threads = threading.Barrier(2, timeout=30), set()

    def square(item, progress):
        progress.update(0.5)
        barrier.wait()
        return item**2

    progress = ProgressReporter(lambda _: reporting_threads.add(threading.current_thread()))
    assert threads.map_in_threads(square, range(4), progress) == [0, 1, 4, 9]
    assert reporting_threads == {threading.current_thread()}


def test_every_shape_is_reported_in_order_with_a_rising_fraction():
    def report_shapes(item, progress):
        for step in range(3):
            progress.update(step / 3, shape=(item, step))

    reports = []
    threads.map_in_threads(report_shapes, range(5), ProgressReporter(reports.append))
    assert [r.shape for r in reports if r.shape] == [(i, j) for i in range(5) for j in range(3)]
    fractions = [report.fraction for report in reports]
    assert fractions == sorted(fractions)


def test_cancelling_leaves_the_queued_items():
    started, is_cancelled = [], threading.Event()

    def record_item(item, _):
        started.append(item)
        is_cancelled.wait(30)
        threading.Event().wait(0.01)

    def cancel(_):
        is_cancelled.set()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        threads.map_in_threads(record_item, range(1000), ProgressReporter(cancel))
    assert len(started) < 1000


def test_one_openmp_thread_keeps_the_work_in_the_calling_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    used = threads.map_in_threads(lambda *_: threading.current_thread(), range(3))
    assert set(used) == {threading.current_thread()}
