"""Studies on a real dask cluster, which these tests start on loopback; and resuming from the command line."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pytest
import xarray as xr
from platformdirs import user_cache_path
from simulated_people import RULE, crowd, fit, quietly

import cuewise
from cuewise.cli import main
from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.comparisons.workbench.fitting import tasks as study
from cuewise.inference.registry import LEARNERS

ROWS = crowd([(0.1, 4), (0.2, 2), (0.3, 3)] * 2)
LOOPBACK = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(study, "PEOPLE_PER_TASK", 2)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as running:
        yield running


@pytest.mark.slow
def test_a_fit_is_the_same_on_a_cluster_even_if_a_worker_is_killed(cluster, tmp_path):
    mine = replace(LEARNERS[RULE], name="mine", step=lambda *given: LEARNERS[RULE].step(*given))
    with ThreadPoolExecutor(1) as pool, cluster.get_client() as client:
        pids = client.run(os.getpid)
        running = pool.submit(fit, ROWS, [RULE, mine], scheduler=cluster.scheduler_address)
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            assert not running.done(), running.result()
            time.sleep(0.02)
        os.kill(pids[busy[0]], signal.SIGKILL)
        assert not running.done()
        there = running.result()
    xr.testing.assert_identical(there.data, fit(ROWS, [RULE, mine]).data)


@pytest.mark.slow
def test_recovery_is_the_same_on_a_cluster(cluster):
    here, there = (
        quietly(cuewise.recover, "value", RULE, people=4, starts=2, scheduler=scheduler)
        for scheduler in (None, cluster.scheduler_address)
    )
    xr.testing.assert_identical(here.data, there.data)


@pytest.mark.slow
def test_a_learner_is_opened_once_on_each_worker(cluster):
    mine = replace(LEARNERS[RULE], name="mine")
    assert len(set(run_tasks(id, [mine] * 12, scheduler=cluster.scheduler_address))) <= 2


@pytest.mark.slow
def test_a_scheduler_that_does_not_answer_is_bad_input(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("cuewise.comparisons.parallel.dask_cluster"), "PATIENCE", 1)
    with socket.socket() as ours:  # held, so that nothing else can be listening there
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(cuewise.InputError, match="no dask scheduler answers"):
            run_tasks(abs, [1], scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")


@pytest.mark.slow
def test_hierarchical_fits_share_a_worker_with_several_threads():
    distributed = pytest.importorskip("distributed")
    learners = [RULE, replace(LEARNERS[RULE], name="twin")]
    options = {"method": "hierarchical", "parameters": {"response_scale": 3}, "draws": 100}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, protocol="tcp", **LOOPBACK
    ) as own:
        there = fit(ROWS, learners, scheduler=own.scheduler_address, **options)
    xr.testing.assert_identical(*(there.data.sel(learner=name, drop=True) for name in (RULE, "twin")))


@pytest.mark.slow
def test_the_user_is_told_when_no_worker_is_left(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("cuewise.comparisons.parallel.dask_cluster.PATIENCE", 2)
    options = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "protocol": "tcp"}
    with distributed.LocalCluster(**options, **LOOPBACK) as own, ThreadPoolExecutor(1) as pool:
        told = []
        monkeypatch.setattr("warnings.warn", lambda message, *_, **__: told.append(str(message)))
        running = pool.submit(run_tasks, time.sleep, [0.2] * 10, scheduler=own.scheduler_address)
        while not own.scheduler.total_occupancy:
            time.sleep(0.02)
        own.scale(0)
        while not any("has no workers" in each for each in told):
            assert not running.done(), running.result()
            time.sleep(0.02)
        own.scale(1)
        assert running.result(120) == [None] * 10


def test_an_interrupted_command_resumes_and_tidies_up(tmp_path, monkeypatch, capsys):
    ROWS.to_csv(tmp_path / "mine.csv", index=False)
    command = ["fit", str(tmp_path / "mine.csv"), "--learner", RULE, "--out", str(tmp_path / "out")]
    begun, maximise = [], study.maximise

    def interrupted(*arguments):
        begun.append(arguments)
        if len(begun) == 3:
            raise KeyboardInterrupt
        return maximise(*arguments)

    monkeypatch.setattr(study, "maximise", interrupted)
    assert main(command) == 130 and not (tmp_path / "out").exists()
    assert main(command) == 0 and "going on from" in capsys.readouterr().err
    assert len(begun) == 4  # of three tasks, only the interrupted one was begun twice
    assert not list((user_cache_path("cuewise") / "unfinished").rglob("*.pickle"))
    pd.testing.assert_frame_equal(cuewise.load(tmp_path / "out").fits, fit(ROWS, RULE).fits)


@pytest.mark.slow
def test_a_benchmark_is_the_same_on_a_cluster(cluster):
    mine = replace(LEARNERS[RULE], name="mine", model=None)
    options = {"phenomenon": ["extinction", "renewal"], "runs": 5, "samples": 16}
    here, there = (
        quietly(cuewise.benchmark, [mine, "kalman"], scheduler=scheduler, **options)
        for scheduler in (None, cluster.scheduler_address)
    )
    xr.testing.assert_identical(here.data, there.data)
