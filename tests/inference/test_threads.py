"""Work is shared among the cores, and comes out as it would on one. All other tests keep to one core."""

import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from simulated_people import RULE, crowd, fit

import cuewise
from cuewise.inference import threads
from cuewise.inference.threads import on_all_cores, one_at_a_time


@pytest.fixture
def three_cores(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 3)


def test_jobs_run_side_by_side_and_come_back_in_order(three_cores):
    meeting = threading.Barrier(3, timeout=60)
    assert on_all_cores(lambda job: (meeting.wait(), job)[1], range(9)) == list(range(9))


def test_jobs_may_share_out_jobs_of_their_own(three_cores):
    table = on_all_cores(lambda row: on_all_cores(lambda column: 10 * row + column, range(10)), range(10))
    assert np.ravel(table).tolist() == list(range(100))


def test_an_error_in_any_job_is_raised(three_cores):
    for wrong in range(4):
        with pytest.raises(ZeroDivisionError):
            on_all_cores(lambda job, wrong=wrong: 1 / (job - wrong), range(4))


def test_no_work_goes_on_after_an_error(three_cores):
    begun, steps = threading.Event(), []

    def step(number):
        begun.set()
        threading.Event().wait(0.01)
        steps.append(number)

    def job(fails):
        if fails and begun.wait(60):
            raise KeyboardInterrupt
        on_all_cores(step, range(5000))

    with pytest.raises(KeyboardInterrupt):
        on_all_cores(job, [True, False])
    made = len(steps)
    threading.Event().wait(0.05)
    assert len(steps) == made < 5000


def test_whoever_has_the_turn_with_numpyro_does_every_job(three_cores):
    def slowly(job):
        threading.Event().wait(0.01)  # time enough for another thread to take the next
        return threading.get_ident()

    assert set(one_at_a_time(on_all_cores)(slowly, range(4))) == {threading.get_ident()}


@pytest.mark.slow
@pytest.mark.optimised(False)
@pytest.mark.parametrize(
    "table",
    [
        lambda: cuewise.compare("overshadowing", sampler="general", runs=20).choices,
        lambda: cuewise.compare("overshadowing", "local-map:latent-cause", runs=1, at="effects", draws=500).choices,
        lambda: cuewise.explain("highlighting", "conjugate-regression", runs=20).ladder,
        lambda: fit(crowd([(0.2, 3)] * 12), RULE, starts=8).estimates,
    ],
    ids=["compare", "filters", "explain", "fit"],
)
def test_a_result_does_not_depend_on_the_cores(table, monkeypatch):
    with warnings.catch_warnings(action="ignore", category=cuewise.CuewiseWarning):
        with monkeypatch.context() as patched:
            patched.setattr(threads, "cores", lambda: 3)
            shared = table()
        pd.testing.assert_frame_equal(shared, table(), check_exact=True)
