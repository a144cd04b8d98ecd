"""Likelihoods, maximum likelihood, the comparison of learners, and the command."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from compiling import compilations
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize, minimize_scalar
from simulated_people import RULE, crowd, fit, log_likelihood, quietly, said

import cuewise
from cuewise import InputError, Layout
from cuewise.cli import main
from cuewise.comparisons.workbench.fitting.candidates import candidates
from cuewise.comparisons.workbench.fitting.cohorts import Crowd
from cuewise.comparisons.workbench.fitting.likelihood import Likelihood
from cuewise.generative.people import Observed
from cuewise.generative.trials import stack
from cuewise.inference.registry import DEFAULT_LEARNER, LEARNERS

ROWS = crowd([(0.1, 4), (0.2, 2), (0.3, 3)])
SHARED = Path(__file__).parents[4] / "shared" / "data"
BOUNDS = [(0.01, 1), (0.1, 10)]


@pytest.fixture(scope="module")
def fitted():
    return fit(ROWS, RULE)


def shared(name):
    if not (SHARED / f"{name}.csv").exists():
        pytest.skip("the human data are not distributed with cuewise")
    if name == "weather-prediction":
        layout = Layout(participant=("id", "occ"), cues=("c1", "c2", "c3", "c4"), outcome="y", response="r")
        return cuewise.load_people(SHARED / f"{name}.csv", layout=layout)
    layout = Layout(participant="ppt", cues="abstim", letters=True, stage="phase", response="abresp")
    return cuewise.load_people(SHARED / f"{name}.csv", layout=layout, missing="none", design="inverse-base-rate-3")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "responses", "expected"),
    [
        ("weather-prediction", 9600, [-5379.446, -18605.268, -5369.723]),
        ("inverse-base-rate", 36447, [-18300.858, -19653.940, -18570.284]),
    ],
)
def test_known_log_likelihoods(name, responses, expected):
    fixed = LEARNERS[DEFAULT_LEARNER].values() | {"rate": 0.1, "min_rate": 0.1, "response_scale": 2}
    totals = fit(shared(name), [RULE, "le-pelley", DEFAULT_LEARNER], parameters=fixed).fits.groupby(
        "learner", sort=False
    )
    assert totals["log_likelihood"].sum().tolist() == pytest.approx(expected, abs=0.01)
    assert set(totals["responses"].sum()) == {responses}


@pytest.mark.slow
def test_known_pooled_fit():
    fits = fit(shared("weather-prediction"), RULE, method="pooled").fits
    assert fits["log_likelihood"].sum() == pytest.approx(-5357.556, abs=0.01)
    assert fits[["rate", "response_scale"]].drop_duplicates().round(3).to_numpy().tolist() == [[0.101, 1.733]]


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.floats(0, 0.9), st.floats(0, 10), st.floats(0.01, 1))
def test_fixed_parameters_give_the_plain_log_likelihood(rate, scale, lapse):
    fits = fit(ROWS, RULE, parameters={"rate": rate, "response_scale": scale, "lapse": lapse}).fits
    plain = [log_likelihood(rows, rate, scale, lapse) for _, rows in ROWS.groupby("participant")]
    np.testing.assert_allclose(fits["log_likelihood"], plain, rtol=1e-10)
    assert fits["responses"].tolist() == [39, 38, 37]


@pytest.mark.parametrize("name", [RULE, DEFAULT_LEARNER])
def test_likelihood_and_gradient_are_the_same_alone_and_padded(name):
    people, (candidate,) = cuewise.load_people(ROWS), candidates(name, lapse=True)
    place, last = np.full((1, len(candidate.free)), 0.4), people.schedules[2]
    assert len(last) < people.responses.shape[1]
    everyone = Crowd.from_people(people)
    together = Likelihood(candidate, everyone, 0)
    alone = Likelihood(
        candidate, Crowd(stack([last.trials]), Observed(people.responses[2:, : len(last)]), everyone.columns[2:]), 0
    )
    found = together.local(place, np.array([2]))
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-9), found, alone.local(place, np.array([0])))
    steps = 1e-5 * np.eye(place.size)
    up, down = (together.total(candidate.from_unit(place + each), np.full(place.size, 2)) for each in (steps, -steps))
    np.testing.assert_allclose(found.gradient[0], (up - down) / 2e-5, rtol=1e-5)


def test_optima_are_no_worse_than_scipys(fitted):
    for (_, rows), ours in zip(ROWS.groupby("participant"), fitted.fits.itertuples(), strict=True):
        theirs = minimize(lambda x, rows=rows: -log_likelihood(rows, *x), [0.2, 2], bounds=BOUNDS)
        assert ours.log_likelihood >= -theirs.fun - 1e-5
        assert ours.log_likelihood == pytest.approx(log_likelihood(rows, ours.rate, ours.response_scale))
        assert ours.aic == pytest.approx(4 - 2 * ours.log_likelihood)
        assert ours.bic == pytest.approx(2 * np.log(ours.responses) - 2 * ours.log_likelihood)
        assert ours.guessing == pytest.approx(ours.responses * np.log(0.5))


def test_an_interval_ends_where_the_profile_has_fallen_by_1_92(fitted):
    rows, own = ROWS[ROWS["participant"] == "000"], fitted.estimates.iloc[0]
    assert own["parameter"] == "rate" and 0.01 < own["low"] < own["estimate"] < own["high"] < 1
    for rate in own["low"], own["high"]:
        best = minimize_scalar(lambda scale, rate=rate: -log_likelihood(rows, rate, scale), bounds=BOUNDS[1])
        assert fitted.fits["log_likelihood"][0] + best.fun == pytest.approx(1.92, abs=0.03)


def test_a_search_without_gradients_finds_the_same_top(fitted):
    blind = fit(ROWS, replace(LEARNERS[RULE], differentiable=False), starts=3)
    np.testing.assert_allclose(blind.fits["log_likelihood"], fitted.fits["log_likelihood"], atol=0.01)


def test_pooled_is_one_set_for_all(fitted):
    result = fit(ROWS, RULE, method="pooled")
    theirs = minimize(
        lambda x: -sum(log_likelihood(r, *x) for _, r in ROWS.groupby("participant")), [0.2, 2], bounds=BOUNDS
    )
    np.testing.assert_allclose(result.fits[["rate", "response_scale"]], [theirs.x] * 3, rtol=2e-3)
    assert result.comparison.set_index("learner")["bic"][RULE] == pytest.approx(2 * np.log(114) + 2 * theirs.fun)


def test_odd_people_spoil_nothing(fitted, tmp_path):
    first = ROWS[ROWS["participant"] == "000"]
    odd = [first.assign(participant="silent", response=""), first.assign(participant="stubborn", response="I")]
    result = fit(pd.concat([odd[0], ROWS, odd[1]]), RULE)
    fits = result.fits.set_index("participant")
    pd.testing.assert_frame_equal(fits.iloc[1:4], fitted.fits.set_index("participant"), rtol=1e-4)
    assert fits.loc["silent", ["log_likelihood", "responses"]].tolist() == [0, 0]
    assert fits.loc["silent", ["rate", "aic", "bic"]].isna().all() and "no responses from 1 of 5" in said(result)
    assert np.isfinite(fits.loc["stubborn", "log_likelihood"])
    assert result.comparison["best_by_bic"].sum() == 4
    assert "silent" in (result.save(tmp_path / "out") / "report.html").read_text()


def test_exact_trade_offs_are_named_and_not_counted():
    result = fit(ROWS, "bayesian-regression", starts=2)
    assert "prior_variance and noise_variance trade off exactly: only their ratio matters" in said(result)
    assert result.data["rank"].item() == 2


def test_a_parameter_without_effect_is_named():
    assert "rate changes nothing" in said(fit(ROWS, RULE, parameters={"response_scale": 0}, starts=1))


def test_bounds_and_failures_are_reported(fitted, monkeypatch):
    assert "trade off" not in said(fitted) and fitted.summary["converged"]
    narrow = fit(ROWS, RULE, search={"response_scale": (0.1, 0.5)})
    assert "response_scale is on a bound of its search range (0.1 to 0.5) for 3 of 3" in said(narrow)
    assert narrow.fits["on_bound"].str.contains("response_scale").all()
    monkeypatch.setattr(
        "cuewise.comparisons.workbench.fitting.search.FURTHER_ROUNDS", 0
    )  # so nothing confirms the one start
    hasty = fit(ROWS, RULE, starts=1)
    assert (
        "3 of 3 people (000, 001, 002): the search did not converge" in said(hasty) and not hasty.summary["converged"]
    )
    assert "ranking may be wrong" in str(hasty) and "ranking may be wrong" not in str(fitted)


def test_fitting_again_compiles_nothing(fitted):
    with compilations() as seen:
        fit(ROWS, RULE, seed=1)
    assert not seen


def test_settings_reach_each_learner_that_has_them():
    given = {"kalman.noise_variance": 2, "noise_variance": 3, "rate": 0.2}
    rule, kalman, regression = candidates([RULE, "kalman", "bayesian-regression"], given)
    assert (rule.fixed, kalman.fixed, regression.fixed["noise_variance"]) == ({"rate": 0.2}, {"noise_variance": 2}, 3)
    assert candidates("rational")[0].names == ("coupling",)
    assert candidates("rational", scale_responses=True, lapse=True)[0].names == ("coupling", "response_scale", "lapse")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": {"rat": 1}}, "did you mean 'rate'"),
        ({"parameters": {"kalman.rate": 1}}, "unknown learner 'kalman'"),
        ({"parameters": {"lapse": 2}}, "out of range"),
        ({"parameters": {"rate": 1e200, "response_scale": 1}}, "for 3 of 3 people .* has diverged"),
        ({"parameters": {"rate": 1}, "search": {"rate": (0, 1)}}, "unknown fitted parameter 'rate'"),
        ({"method": "map"}, "unknown method"),
        ({"draws": 100}, 'draws does not apply to method="ml"'),
        ({"starts": 0}, "out of range"),
        ({"learner": [RULE, RULE]}, "two of the learners"),
        ({"method": "hierarchical", "data": ROWS[:40]}, "at least two people"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(InputError, match=message):
        fit(**({"data": ROWS, "learner": RULE} | options))


def test_the_command_reports_and_reopens(fitted, tmp_path, capsys):
    ROWS.rename(columns={"response": "key"}).replace("", "late").to_csv(tmp_path / "mine.csv", index=False)
    flags = ["--response", "key", "--missing", "late", "--learner", RULE, "--out", str(tmp_path / "out")]
    assert main(["fit", str(tmp_path / "mine.csv"), *flags]) == 0
    printed = capsys.readouterr()
    assert "3 people, 117 trials" in printed.err and "guessing" in printed.out
    table = (tmp_path / "out" / "fits.csv").read_text()
    assert (
        table.startswith("learner,participant,log_likelihood,responses,rate,response_scale,aic,bic")
        and ",000," in table
    )
    files = json.loads((tmp_path / "out" / "summary.json").read_text())["files"]
    assert {"learning.svg", "tests.svg", "spread.svg", "parameters.svg"} <= set(files)
    pd.testing.assert_frame_equal(cuewise.load(tmp_path / "out").fits, fitted.fits)


def test_people_and_learners_are_averaged_over_the_same_trials(fitted):
    tests = ROWS[(ROWS["outcome"] == "?") & (ROWS["cues"] == "A")]
    row = fitted.tests.query("cues == 'A' and response == 'I'").iloc[0]
    assert row["people"] == pytest.approx((tests["response"] == "I").groupby(tests["participant"]).mean().mean())
    np.testing.assert_allclose(fitted.tests.groupby("cues")[["people", RULE]].sum(), 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.optimised(False)
def test_every_learner_can_be_fitted(name):
    """The fit is about as good as guessing, or better, and the likelihood is of the choices that `simulate` gives."""
    learner, rows = LEARNERS[name], crowd([(0.2, 3)], 12)
    rows = rows.replace(dict(zip(rows["outcome"].unique()[:2], ["first", "second"], strict=True)))  # in order of name
    cheap = {}
    if learner.random:  # these are slow, so only their first parameter is left free
        cheap = {each.name: each.default for each in candidates(learner)[0].free[1:]} | {"particles": 10}
    result = fit(rows, learner, parameters=cheap, starts=2)
    found = {each.name: result.fits[each.name].item() for each in learner.parameters}
    assert np.log(0.5) * 11 - 1 < result.fits["log_likelihood"].item() < 0
    if learner.random:
        assert "averaged over 8 runs" in said(result)
    else:
        chances = quietly(cuewise.simulate, rows, learner, parameters=found).data["probability"].squeeze()
        np.testing.assert_allclose(
            result.data["probability"].squeeze().sel(answer=chances["outcome"]), chances, atol=1e-7
        )
