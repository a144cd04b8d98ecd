"""Ratings: their likelihood against a direct calculation, and their parameters against the truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import minimize
from simulated_people import CUES, OUTCOMES, RULE, crowd, fit, log_likelihood, quietly, said

import cuewise
from cuewise import InputError, Layout
from cuewise.cli import main
from cuewise.inference.registry import LEARNERS

LAYOUT = Layout(rating="slider", rating_range=(0, 100), rated="asked")
NAMES = ["rate", "rating_intercept", "rating_slope", "rating_sd"]


def predictions(rows, rate):
    """Of the outcome that each row asks about."""
    weights = np.zeros((3, 2))
    found = []
    for cues, outcome, asked in rows[["cues", "outcome", "asked"]].to_numpy():
        found.append((CUES[cues] @ weights)[OUTCOMES.index(asked)])
        if outcome != "?":
            weights += rate * np.outer(CUES[cues], np.equal(OUTCOMES, outcome) - CUES[cues] @ weights)
    return np.array(found)


def direct(rows, rate, intercept, slope, sd):
    normal = stats.norm(intercept + slope * predictions(rows, rate), sd)
    value = rows["slider"].to_numpy()
    return np.nansum(np.select([value == 0, value == 100], [normal.logcdf(0), normal.logsf(100)], normal.logpdf(value)))


def raters(parameters, trials=40, seed=0):
    """A person for each (rate, intercept, slope, sd), who misses one rating."""
    rng = np.random.default_rng(seed)
    rows = crowd([(own[0], 3) for own in parameters], trials, seed)
    rows["asked"] = rng.choice(OUTCOMES, len(rows))
    for (_, own), (rate, intercept, slope, sd) in zip(rows.groupby("participant"), parameters, strict=True):
        rows.loc[own.index, "slider"] = rng.normal(intercept + slope * predictions(own, rate), sd).clip(0, 100)
        rows.loc[own.index[5], "slider"] = np.nan
    return rows


BOTH = raters([(0.1, 5, 100, 15), (0.2, 10, 90, 20), (0.3, -5, 110, 10)])
ROWS = BOTH.drop(columns="response")
PEOPLE = cuewise.load_people(ROWS, layout=LAYOUT)


def each_person(rows):
    return [own for _, own in rows.groupby("participant")]


@pytest.fixture(scope="module")
def fitted():
    return fit(PEOPLE, RULE)


@settings(derandomize=True, database=None, deadline=None, max_examples=6)
@given(st.floats(0, 0.9), st.floats(-50, 150), st.floats(-200, 200), st.floats(1, 100))
def test_fixed_parameters_give_the_direct_log_likelihood(rate, intercept, slope, sd):
    assert {0, 100} <= set(ROWS["slider"])
    values = [rate, intercept, slope, sd]
    people = cuewise.load_people(BOTH, layout=LAYOUT)
    fits = fit(people, RULE, parameters=dict(zip(NAMES, values, strict=True)) | {"response_scale": 2}, starts=1).fits
    expected = [direct(own, *values) + log_likelihood(own, rate, 2) for own in each_person(BOTH)]
    np.testing.assert_allclose(fits["log_likelihood"], expected, rtol=1e-8)


def test_optima_and_guessing_are_scipys(fitted):
    assert fitted.data["parameter"].values.tolist() == NAMES  # with no choices, there is no response_scale to fit
    for rows, ours in zip(each_person(ROWS), fitted.fits.itertuples(), strict=True):
        bounds = [(0.01, 1), (-50, 150), (-200, 200), (0.5, 100)]
        theirs = minimize(lambda x, rows=rows: -direct(rows, *x), [0.2, 5, 95, 15], bounds=bounds)
        assert ours.log_likelihood == pytest.approx(-theirs.fun, abs=2e-3)
        value = rows["slider"].dropna()
        censored = stats.CensoredData(
            value[(value > 0) & (value < 100)], left=value[value == 0], right=value[value == 100]
        )
        assert ours.guessing == pytest.approx(
            direct(rows, 0, (best := stats.norm.fit(censored))[0], 0, best[1]), abs=2e-3
        )
    table = fitted.comparison.set_index("learner")
    assert table["parameters"].to_dict() == {RULE: 4, "guessing": 2}
    assert table["aic"]["guessing"] == pytest.approx(12 - 2 * fitted.fits["guessing"].sum())


def test_the_expected_rating_is_the_censored_mean(fitted):
    own = fitted.fits.iloc[0]
    row = fitted.trials.iloc[20]
    assert row["prediction"] == pytest.approx(predictions(ROWS[:21], own["rate"])[-1])
    normal = stats.norm(own["rating_intercept"] + own["rating_slope"] * row["prediction"], own["rating_sd"])
    assert row["expected_rating"] == pytest.approx(normal.expect(lambda x: x, lb=0, ub=100) + 100 * normal.sf(100))
    tests = ROWS.query("outcome == '?' and cues == 'A' and asked == 'I'").groupby("participant")["slider"].mean()
    found = fitted.tests.query("cues == 'A' and response == 'rating of I'").iloc[0]
    assert (found["people"], found["n"]) == (pytest.approx(tests.mean()), len(tests))


def test_choices_and_ratings_may_share_a_column():
    rows = pd.DataFrame({"stage": list("aabb"), "cues": list("ABAB"), "outcome": list("+-??"), "key": [0, 1, 80, 1]})
    layout = Layout(response="key", rating="key", rating_stages="b", recode=["key:0=+", "key:1=-"])
    people = cuewise.load_people(rows, layout=layout)
    assert people.responses.tolist() == [[0, 1, -1, -1]]
    np.testing.assert_array_equal(people.ratings.value, [[np.nan, np.nan, 80, 1]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rated": None}, "row 1: which of I+, I+ is rated"),
        ({"rated": "III"}, "unknown rated outcome 'III'"),
        ({"rating_range": (0, 10)}, "row .*is off the scale"),
        ({"rating_range": "100:0"}, "the low one first"),
        ({"rating": "cues"}, "unknown column|each column|not a number"),
        ({"response": "slider"}, "share a column"),
        ({"rating_stages": "test"}, "unknown stage 'test'"),
    ],
)
def test_bad_ratings_name_their_cause(changes, message):
    with pytest.raises(InputError, match=message):
        cuewise.load_people(ROWS, layout=replace(LAYOUT, **changes))


def test_a_scale_without_ends_is_doubted():
    with pytest.warns(cuewise.CuewiseWarning, match="rating_range"):
        cuewise.load_people(ROWS, layout=replace(LAYOUT, rating_range=None))


def test_options_for_choices_are_refused_without_any():
    with pytest.raises(InputError, match="lapse applies to choices"):
        fit(PEOPLE, RULE, lapse=True)
    with pytest.raises(InputError, match=r"which of .* is rated"):
        cuewise.recover("value", RULE, rating_range=(0, 1))


@pytest.mark.slow
def test_parameters_are_recovered_and_covered():
    design = cuewise.parse_design(
        '[[stage]]\nrepeat = 20\ntrials = ["A -> 0.9 US | 0.1 -", "B -> 0.2 US | 0.8 -", "AB-"]'
    )
    found = quietly(
        cuewise.recover, design, RULE, people=384, vary={"rate": (0.05, 0.45)}, rating_range=(0, 100), starts=3
    )
    table = found.recovery.set_index("parameter")
    assert table.index.tolist() == NAMES
    assert (table["correlation"] > 0.7).all() and table["coverage"].between(0.90, 0.98).all()
    assert found.confusion[RULE].item() > 0.95


@pytest.mark.slow
def test_pooled_and_gradient_free_fits_find_the_same_top():
    theirs = minimize(
        lambda x: -sum(direct(own, *x) for own in each_person(ROWS)), [0.2, 5, 95, 15], method="Nelder-Mead"
    )
    assert fit(PEOPLE, RULE, method="pooled").fits["log_likelihood"].sum() == pytest.approx(-theirs.fun, abs=2e-3)
    blind = fit(PEOPLE, replace(LEARNERS[RULE], differentiable=False), method="pooled", starts=2)
    assert blind.fits["log_likelihood"].sum() == pytest.approx(-theirs.fun, abs=0.1) and "trade off" not in said(blind)


@pytest.mark.slow
def test_a_hierarchical_fit_finds_the_people():
    rng = np.random.default_rng(0)
    truth = np.c_[rng.uniform(0.05, 0.4, 30), np.full(30, 10), rng.uniform(50, 100, 30), np.full(30, 15)]
    people = cuewise.load_people(raters(truth).drop(columns="response"), layout=LAYOUT)
    result = fit(people, RULE, method="hierarchical", parameters={"rating_intercept": 10, "rating_sd": 15}, draws=400)
    found = result.estimates
    covered = pd.Series(truth[:, [0, 2]].ravel()).between(found["low"], found["high"]).mean()
    assert abs(covered - 0.95) < 3 * np.sqrt(0.95 * 0.05 / 60)
    table = result.comparison.set_index("learner")
    assert table["difference"]["guessing"] < -5 * table["difference_se"]["guessing"]
    assert table["elpd_loo"]["guessing"] < result.fits["guessing"].sum()  # it pays for its parameters too
    predicted, observed = (result.posterior[group]["response"] for group in ("posterior_predictive", "observed_data"))
    means = predicted.mean("answer")
    assert abs(means.mean() - observed.mean()) < 3 * means.std()


@pytest.mark.slow
def test_recover_takes_choices_in_training_and_ratings_at_test(tmp_path):
    flags = [
        "--rating-range",
        "-100:100",
        "--rated",
        "III",
        "--rating-stages",
        "test",
        "--people",
        "6",
        "--starts",
        "1",
    ]
    assert main(["recover", "value", "--learner", RULE, *flags, "--out", str(tmp_path / "out")]) == 0
    assert set(cuewise.load(tmp_path / "out").recovery["parameter"]) == {*NAMES, "response_scale"}
