"""The controls of a fit: it ignores who else is in the file, finds the best peak, and no false difference."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated_people import RULE, crowd, fit, quietly, said

import cuewise
from cuewise import Layout
from cuewise.comparisons.workbench.fitting.candidates import candidates
from cuewise.inference.registry import LEARNERS

TABLES = Path(__file__).parents[2] / "inputs" / "tables"
RATES = Path(__file__).parents[4] / "shared" / "data" / "inverse-base-rate.csv"
ROWS = crowd([(0.1, 4), (0.2, 2), (0.3, 3), (0.2, 6), (0.3, 5)])


def defaults(learner):
    return {each.name: each.default for each in candidates(learner)[0].free}


def real_people(count, groups=None, after=0):
    """Some people of the inverse base rate study; with `groups`, each one's condition."""
    if not RATES.exists():
        pytest.skip("the human data are not distributed with cuewise")
    rows = pd.read_csv(RATES, dtype=str)
    ids = rows["ppt"].unique()[after : after + count]
    rows = rows[rows["ppt"].isin(ids)]
    columns = {"participant": "ppt", "cues": "abstim", "letters": True, "stage": "phase", "response": "abresp"}
    if groups is not None:
        rows = rows.assign(group=rows["ppt"].map(dict(zip(ids, groups, strict=True))))
        columns["condition"] = "group"
    return cuewise.load_people(rows, layout=Layout(**columns), missing="none", design="inverse-base-rate-3")


@pytest.mark.parametrize(("learner", "expected"), [("compact", -102.7901), ("alcove", -82.3394)])
def test_each_person_may_have_their_own_pictures(learner, expected):
    for name in ("own-names.csv", "own-names-clean.csv"):
        found = fit(TABLES / name, learner, parameters=defaults(learner))
        assert found.fits["log_likelihood"].sum() == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
@pytest.mark.optimised(False)
@pytest.mark.parametrize("learner", LEARNERS)
@settings(derandomize=True, database=None, deadline=None, max_examples=3)
@given(st.permutations("ABCPQR"), st.permutations(["I", "II", "III", "IV"]), st.booleans())
def test_a_person_has_the_same_likelihood_alone_and_in_a_crowd(learner, cues, outcomes, comes_first):
    """The other person has cues and outcomes of their own, which may share names with this one's."""
    person = crowd([(0.2, 3)], 12)
    renamed = dict(zip(("I", "II"), outcomes, strict=False))
    other = crowd([(0.3, 3)], 12, seed=1).replace({"outcome": renamed, "response": renamed})
    other = other.assign(participant="other", cues=other["cues"].str.translate(dict(zip(b"ABC", cues, strict=False))))
    together = pd.concat([person, other] if comes_first else [other, person])
    values = defaults(learner) | ({"particles": 10} if LEARNERS[learner].random else {})
    found = [
        fit(quietly(cuewise.load_people, rows, layout=Layout(options_by="participant")), learner, parameters=values)
        for rows in (person, together)
    ]
    alone, in_crowd = (each.fits.set_index("participant")["log_likelihood"]["000"] for each in found)
    assert in_crowd == pytest.approx(alone, abs=1e-9)


def test_a_fit_that_diverged_is_not_ranked_and_its_advice_works():
    people = quietly(cuewise.load_people, TABLES / "large-values-short.csv", layout=Layout(cues=("width", "tilt")))
    found = fit(people, [RULE, "kalman"])
    assert set(found.comparison["learner"]) == {"kalman", "guessing"}
    own = found.fits.set_index("learner").loc[RULE]
    assert np.isnan(own["log_likelihood"]) and not own["converged"]
    assert f"{RULE} diverged, and cannot be ranked" in str(found) and "Lower the range of rate" in said(found)
    assert fit(people, RULE, search={"rate": (1e-6, 1e-4)}).fits["converged"].all()


def test_the_headline_gives_the_lead_with_its_error_over_people():
    found = fit(ROWS, RULE)
    ahead = -2 * found.fits["guessing"] - found.fits["bic"]
    error = ahead.std() * np.sqrt(5)
    assert f"{RULE} leads guessing by {ahead.sum():.1f} in BIC, with a standard error of {error:.1f} over 5" in str(
        found
    )
    assert "disagrees" not in str(found)


def test_the_headline_says_when_the_criteria_disagree():
    found = fit(crowd([(0.2, 1.5)] * 5), RULE)
    totals = found.comparison.set_index("learner")
    assert (totals["bic"].idxmin(), totals["aic"].idxmin()) == ("guessing", RULE)
    assert f"AIC disagrees: it favours {RULE}" in str(found)


def test_a_table_on_which_only_the_people_beat_guessing_is_doubted_first():
    rng = np.random.default_rng(0)
    outcomes = rng.choice(["I", "II"], 200)
    rows = pd.DataFrame({"cues": rng.choice(["A", "B"], 200), "outcome": outcomes})
    found = fit(rows.assign(response=outcomes), RULE)
    assert "probably misread" in found.summary["warnings"][0]
    assert str(found).index("probably misread") < str(found).index(" leads ")
    assert "misread" not in said(fit(rows.assign(response=rng.permutation(outcomes)), RULE))


@pytest.mark.slow
def test_the_people_show_an_effect_that_the_delta_rule_misses():
    found = fit(real_people(40), RULE)
    own = found.effects.query("effect == 'inverse-base-rate'").set_index("source")
    assert own["shown"].to_dict() == {"people": True, RULE: False}
    pair = found.tests.query("cues == 'B.C'").set_index("response")["people"]
    assert own["size"]["people"] == pytest.approx(pair["rare"] - pair["common"])
    assert "The people show the effect inverse-base-rate" in str(found)


@pytest.mark.slow
def test_identical_groups_have_a_hierarchical_contrast_as_wide_as_two_independent_ones_or_none_if_unconverged():
    twins = ROWS.assign(participant="twin " + ROWS["participant"], group="b")
    people = cuewise.load_people(pd.concat([ROWS.assign(group="a"), twins]), layout=Layout(condition="group"))
    options = {"method": "hierarchical", "parameters": {"response_scale": 3}}
    contrast, alone = fit(people, RULE, **options).contrasts.iloc[0], fit(ROWS, RULE, **options).group.iloc[0]
    assert contrast["high"] - contrast["low"] == pytest.approx(np.sqrt(2) * (alone["high"] - alone["low"]), rel=0.15)
    hasty = fit(people, RULE, **options, draws=50).contrasts.iloc[0]
    assert hasty[["value", "difference", "low", "high"]].isna().all() and "not converged" in hasty["withheld"]


@pytest.mark.slow
def test_random_halves_of_real_people_do_not_differ_on_a_likelihood_with_many_peaks():
    rng = np.random.default_rng(0)
    splits = [real_people(20, rng.permutation(["a", "b"] * 10)) for _ in range(5)]
    found = pd.concat(fit(each, "le-pelley", method="pooled").contrasts for each in splits)
    rates = found.query("parameter == 'min_rate'").dropna(subset="low")
    assert len(rates) >= 3 and ((rates["low"] > 0) | (rates["high"] < 0)).sum() <= 1


@pytest.mark.slow
def test_the_default_search_finds_a_narrow_peak():
    """Eight plain starts leave this person at −49.9. Two narrow peaks are higher, at −42.5 and −39.8."""
    (found,) = fit(real_people(1, after=9), "exit").fits.itertuples()
    assert found.participant == "p010" and found.log_likelihood > -43
