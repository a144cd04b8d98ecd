"""Long work says how long it will take, and how to shorten it, even where there is no terminal."""

import pytest

from cuewise.comparisons import progress
from cuewise.comparisons.parallel.tasks import spread


@pytest.fixture
def clock(monkeypatch):
    """A list that holds the time."""
    now = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    return now


def notes(seconds, clock, capsys):
    def work(taken):
        clock[0] += taken

    spread(work, seconds, label="map", advice="give fewer steps")
    return capsys.readouterr().err.splitlines()


def test_long_work_is_announced_once_after_its_first_steps(clock, capsys):
    assert notes([60] * 152, clock, capsys) == [
        "note: map: 2 of 152 tasks are done, and at this pace the rest will take about 2.5 hours. "
        "To shorten it, give fewer steps, or use a cluster (scheduler)"
    ]


def test_compiling_is_not_taken_for_the_pace(clock, capsys):
    assert notes([60] + [0.5] * 100, clock, capsys) == []


def test_work_that_slows_down_is_announced_again(clock, capsys):
    assert len(notes([3] * 50 + [30] * 50, clock, capsys)) > 1
