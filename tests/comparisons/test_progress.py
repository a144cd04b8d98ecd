"""Long work says how long it will take, and how to shorten it, even where there is no terminal."""

from dataclasses import replace
from functools import partial
from itertools import count

import jax
import numpy as np
import pytest
from simulated_people import RULE, crowd

import cuewise
from cuewise.comparisons import progress
from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.inference import runner
from cuewise.inference.jax_helpers import ANY_KEY
from cuewise.inference.registry import LEARNERS

LONG = cuewise.parse_design('[[stage]]\nrepeat = 1250\ntrials = ["A.B -> I", "B -> II"]')


@pytest.fixture
def no_notes_of_time():
    """Here alone, there are."""


@pytest.fixture
def clock(monkeypatch):
    """A list that holds the time."""
    now = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    return now


def notes(seconds, clock, capsys):
    def work(taken):
        clock[0] += taken

    run_tasks(work, seconds, label="map", advice="give fewer steps")
    return capsys.readouterr().err.splitlines()


def test_long_work_is_announced_once_after_its_first_steps(clock, capsys):
    assert notes([60] * 152, clock, capsys) == [
        "note: map: 2 of 152 tasks are done, and at this pace the rest will take about 2.5 hours. "
        "To shorten it, give fewer steps, or use a cluster (scheduler)"
    ]


def test_compiling_is_not_taken_for_the_pace(clock, capsys):
    assert notes([60] + [0.5] * 100, clock, capsys) == []
    assert notes([3, 6, 6] + [0.1] * 100, clock, capsys) == []


def test_work_that_slows_down_is_announced_again(clock, capsys):
    assert len(notes([3] * 50 + [30] * 50, clock, capsys)) > 1


@pytest.mark.filterwarnings("ignore::cuewise.CuewiseWarning")
@pytest.mark.parametrize(
    ("label", "command"),
    [
        ("rescorla-wagner", lambda: cuewise.simulate(LONG, RULE)),
        ("rescorla-wagner", lambda: cuewise.simulate("extinction", RULE, runs=600)),
        ("check", lambda: cuewise.check(replace(LEARNERS[RULE], model=None))),
        ("fitting rescorla-wagner", lambda: cuewise.fit(crowd([(0.3, 3)] * 2), RULE, method="pooled")),
    ],
    ids=["one long run", "many runs", "check", "a pooled fit"],
)
def test_work_that_is_one_task_is_announced_too(label, command, monkeypatch, capsys):
    monkeypatch.setattr(progress, "monotonic", partial(next, count(step=1000)))
    command()
    assert f"note: {label}: " in capsys.readouterr().err


def test_a_long_run_in_stretches_equals_one_scan():
    learner = LEARNERS[RULE]
    with jax.enable_x64(True):
        _, whole = runner.scan(learner, learner.values(), LONG.schedules()[0].trials, ANY_KEY)
    np.testing.assert_allclose(cuewise.simulate(LONG, RULE).data["prediction"][0, 0], whole["prediction"], atol=1e-12)
