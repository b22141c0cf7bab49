import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import ThreadpoolController

import waveletshape
from phantoms import make_phantom_label
from waveletshape.core.blas import limit_blas_threads
from waveletshape.core.progress import Progress, ProgressReporter


@pytest.fixture
def numpy_blas():
    pools = ThreadpoolController().select(internal_api="openblas")
    bundled = [pool for pool in pools.lib_controllers if f"{np.__name__}.libs" in pool.filepath]
    if not bundled:
        pytest.skip("this numpy does not bundle OpenBLAS")
    with pools.limit(limits=2):
        yield bundled[0]


def test_a_subrange_reports_its_fraction_of_the_job():
    reports = []
    _, reporter = list(ProgressReporter(reports.append).split_over("abcd"))[1]
    reporter.update(0.5, "inner")
    reporter.select_range(0.5, 1, "outer").update(1, "inner")
    assert reports == [Progress(0.375, "inner"), Progress(0.5, "outer")]


@given(st.lists(st.integers(1, 4), min_size=1, max_size=4))
def test_nested_subranges_rise_from_0_to_1(counts):
    def run_nested(reporter, remaining_counts):
        reporter.update(0)
        for _, child in reporter.split_over(range(remaining_counts[0] if remaining_counts else 0)):
            run_nested(child, remaining_counts[1:])
        reporter.update(1)

    reports = []
    run_nested(ProgressReporter(reports.append), counts)
    fractions = [report.fraction for report in reports]
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert np.diff(fractions).min() > -1e-12


def test_a_shape_callback_sees_only_shapes_and_leaves_the_reports_unchanged():
    reports, shapes = [], []
    reporter = ProgressReporter(reports.append).add_shape_callback(shapes.append)
    reporter.update(0.2)
    reporter.select_range(0.5, 1).update(0, shape="shape")
    assert (shapes, reports) == (["shape"], [Progress(0.2), Progress(0.5, "", "shape")])


def test_a_call_runs_on_one_blas_thread_and_restores_the_setting(numpy_blas):
    thread_counts = set()
    waveletshape.fit(
        make_phantom_label(0),
        grid=(16, 16),
        progress=lambda _: thread_counts.add(numpy_blas.num_threads),
    )
    assert (thread_counts, numpy_blas.num_threads) == ({1}, 2)


def test_the_blas_limit_lasts_until_the_last_of_two_overlapping_users_exits(numpy_blas):
    has_entered, may_exit = threading.Event(), threading.Event()

    @limit_blas_threads()
    def wait_under_limit():
        has_entered.set()
        may_exit.wait(10)

    thread = threading.Thread(target=wait_under_limit)
    with limit_blas_threads():
        thread.start()
        assert has_entered.wait(10)
    assert numpy_blas.num_threads == 1
    may_exit.set()
    thread.join()
    assert numpy_blas.num_threads == 2
