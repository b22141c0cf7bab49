"""Worker processes, Dask clusters and the subprocess runner."""

import os
import signal
from concurrent.futures import BrokenExecutor

import pytest

import waveletshape
from batch_runs import SEGMENT, get_record_times, read_rows, run_command, write_scans
from tasks import exit_on_three
from waveletshape import InputError, WaveletShapeError
from waveletshape.batch.workers import Workers


def test_an_item_that_kills_its_process_or_raises_fails_alone():
    outcomes = {}
    Workers(2).run_tasks(exit_on_three, {str(n): n for n in range(6)}, outcomes.__setitem__)
    assert [outcomes[str(number)] for number in (1, 2, 4, 5)] == [10, 5, 2, 2]
    assert isinstance(outcomes["0"], ZeroDivisionError)
    assert isinstance(outcomes["3"], Exception)


@pytest.mark.usefixtures("quick_segmenter")
def test_a_dask_cluster_finishes_although_a_worker_is_killed_half_way():
    distributed = pytest.importorskip("distributed")
    write_scans(4)
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        process_ids = [cluster.workers[0].pid]

        def stop_one_worker(progress):
            if progress.fraction > 0.2 and process_ids:
                os.kill(process_ids.pop(), signal.SIGTERM)

        address = cluster.scheduler_address
        waveletshape.segment_cohort(
            "scans", "out", "bean.wsm", scheduler=address, progress=stop_one_worker
        )
    assert not process_ids
    run_command(SEGMENT.replace("--out out", "--out local"))
    assert read_rows() == read_rows("local/results.csv")


def test_on_dask_a_fatal_item_fails_alone_and_a_lost_scheduler_is_one_error():
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    options |= {"scheduler_kwargs": {"allowed_failures": 0}}
    with distributed.LocalCluster(n_workers=1, **options) as cluster:
        workers, outcomes = Workers(scheduler=cluster.scheduler_address), {}
        workers.run_tasks(exit_on_three, {"3": 3, "5": 5}, outcomes.__setitem__)
        assert isinstance(outcomes["3"], BrokenExecutor)
        assert outcomes["5"] == 2
        items = {str(number): number for number in range(4, 12)}
        with pytest.raises(WaveletShapeError, match=r"connection to the Dask scheduler .* is lost"):
            workers.run_tasks(exit_on_three, items, lambda *_: cluster.close())


def test_a_dask_cluster_without_workers_is_one_error(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("waveletshape.batch.workers._WORKER_TIMEOUT_SECONDS", 0.2)
    options = {
        "processes": False,
        "dashboard_address": None,
        "host": "127.0.0.1",
        "protocol": "tcp",
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        workers, items = Workers(scheduler=cluster.scheduler_address), dict.fromkeys("abcdefgh", 5)

        def remove_workers(*_):
            cluster.scale(0)
            cluster.sync(cluster._correct_state)

        with pytest.raises(InputError, match="has no workers"):
            workers.run_tasks(exit_on_three, items, remove_workers)


def test_a_subprocess_run_can_be_cancelled_and_reports_errors():
    write_scans(6)

    def cancel_run(progress):
        if progress.fraction > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        waveletshape.segment_cohort("scans", "out", "bean.wsm", workers=1, progress=cancel_run)
    assert len(get_record_times()) < 6
    with pytest.raises(InputError, match="no side 'top'"):
        waveletshape.segment_cohort("scans", "out", "bean.wsm", side="top")
