"""Sharing tasks and figures with a second process changes none of them."""

import os
import pickle
import time
from functools import partial
from pathlib import Path
from threading import Event

import matplotlib.pyplot as plt
import pytest
import xarray as xr

from cuewise.comparisons.parallel import tasks
from cuewise.comparisons.parallel.second_core import begin, second_core
from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.comparisons.parallel.worker import Worker
from cuewise.comparisons.plots import formats
from cuewise.comparisons.plots.stage_marks import mark_trials
from cuewise.comparisons.plots.style import panels
from cuewise.inference import user_files
from cuewise.inference.registry import find_learner


class Job:
    """It does one thing here and another there, and tells when the other process has taken it."""

    def __init__(self, here, there):
        self.here, self.there, self.taken = here, there, Event()

    def __call__(self):
        return self.here()

    def __reduce__(self):
        self.taken.set()
        return partial, (self.there,)


def taken(job):
    result = begin(job)
    assert job.taken.wait(60)
    return result


def figure():
    drawn, (axes,) = panels(1)
    axes.plot([1, 2], [0, 1])
    mark_trials(axes, xr.Dataset({"stage": ("trial", ["training", "test"])}, {"trial": [1, 2]}))
    return drawn


@pytest.mark.printed
def test_a_figure_has_the_same_files_wherever_it_is_drawn(monkeypatch):
    with plt.rc_context({"savefig.facecolor": "ivory"}):  # which takes effect only as it is saved
        here = formats.in_every_format(figure())
        monkeypatch.setattr(formats, "begin", lambda job: taken(Job(None, job)))
        with second_core():
            assert formats.begin_every_format(figure())() == here


def test_what_the_other_process_cannot_do_is_done_here():
    with second_core():
        assert taken(Job(None, os.getpid))() != os.getpid()
        for failing in (lambda: "it does not pickle", partial(int, "it raises"), partial(os._exit, 1), os.getpid):
            assert taken(Job(os.getpid, failing))() == os.getpid()


@pytest.fixture
def no_file_has_run():
    user_files._run.cache_clear()


def test_tasks_are_shared_and_each_is_kept_as_soon_as_it_is_done(tmp_path, no_file_has_run):
    def where(task):
        deadline = time.monotonic() + 60
        while task == 0 and not (kept := list(tmp_path.glob("*.pickle"))):
            assert time.monotonic() < deadline, kept
            time.sleep(0.01)
        return task, os.getpid(), os.environ.get("PREPARED")

    with second_core(before_tasks=partial(exec, "import os; os.environ['PREPARED'] = 'yes'")):
        found = run_tasks(where, range(4), resume=tmp_path, shared=True)
    assert [task for task, *_ in found] == [0, 1, 2, 3]
    assert found[0][1:] == (os.getpid(), None) and found[3][1] != os.getpid() and found[3][2] == "yes"


def test_no_task_is_shared_once_a_users_file_has_run(monkeypatch, no_file_has_run):
    """The file may have changed a setting, which the other process would lack."""
    shared = []
    monkeypatch.setattr(tasks, "share", lambda jobs, pack, finish: shared.append(finish(0, jobs[0]())))
    assert run_tasks(abs, [-1], shared=True) == [1] and len(shared) == 1
    find_learner(str(Path(__file__).parents[2] / "docs/examples/my_learner.py"))
    assert run_tasks(abs, [-1], shared=True) == [1] and len(shared) == 1


def test_a_worker_ends_when_its_caller_has_gone_even_in_the_middle_of_a_job():
    worker = Worker()
    pickle.dump(pickle.dumps(partial(time.sleep, 1e6)), worker._process.stdin)
    worker._process.stdin.close()
    assert worker._process.wait(60) == 0
    worker.end()
