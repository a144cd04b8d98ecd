"""Sharing a report's figures with a second process changes none of them."""

import os
from functools import partial
from threading import Event

import matplotlib.pyplot as plt
import pytest
import xarray as xr

from cuewise.comparisons.parallel.second_core import begin, second_core
from cuewise.comparisons.parallel.worker import Worker
from cuewise.comparisons.plots import formats
from cuewise.comparisons.plots.stage_marks import mark_trials
from cuewise.comparisons.plots.style import panels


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


def test_a_worker_ends_when_its_caller_has_gone():
    worker = Worker()
    worker._process.stdin.close()
    assert worker._process.wait(60) == 0
    worker.end()
