"""The comparison can fail, and says the right thing when it does."""

import gc
from dataclasses import replace
from functools import partial

import arviz_stats
import jax
import numpy as np
import pytest

import cuewise
from cuewise.inference.model import Draws
from cuewise.inference.registry import LEARNERS

pytestmark = pytest.mark.optimised(False)

RIGHT = LEARNERS["bayesian-derived-attention"]
PAVLOVIAN = cuewise.load_design("overshadowing")
CATEGORIES = cuewise.parse_design(
    '[[stage]]\nrepeat = 6\ntrials = ["A.X -> I", "B -> II"]\n[[stage]]\ntrials = ["B -> ?"]\neffects = ["B: II > I"]'
)
both_designs = pytest.mark.parametrize("design", [CATEGORIES, PAVLOVIAN], ids=["two outcomes", "one outcome"])


def altered(change):
    def step(parameters, state, trial):
        state, beliefs = RIGHT.step(parameters, state, trial)
        return state, beliefs | {"prediction": change(beliefs["prediction"])}

    return replace(RIGHT, step=step, tuned=lambda parameters, trials: None)


def one_trial_late():
    def init(parameters, sizes, key):
        return (RIGHT.init(parameters, sizes, key),) * 2

    def step(parameters, states, trial):
        stale, current = states
        return (current, RIGHT.step(parameters, current, trial)[0]), RIGHT.step(parameters, stale, trial)[1]

    return replace(RIGHT, init=init, step=step)


def with_stuck_chain():
    def sample(*problem):
        for posterior in RIGHT.model.samplers[0].sample(*problem):
            values = posterior["weight"].values.copy()
            values[0, 0, 0] = values[0, 0, 0, 0]
            yield posterior | {"weight": Draws(values)}

    return replace(RIGHT, model=replace(RIGHT.model, samplers=(RIGHT.model.samplers[0]._replace(sample=sample),)))


@both_designs
@pytest.mark.slow
@pytest.mark.optimised(True)
def test_a_biased_learner_and_a_late_one_fail_a_check_that_the_right_one_passes(design):
    compare = partial(cuewise.compare, design, runs=20)  # a check is of run 1 alone
    tolerance = compare(sampler="exact", draws=10).max_gap + 0.01  # the true gap, and the reference's accuracy
    assert compare(tolerance=tolerance).passed
    for wrong in (altered(lambda prediction: prediction.at[0].add(0.15)), one_trial_late()):
        result = compare(wrong, tolerance=tolerance)
        assert result.trusted and not result.passed and "failed" in str(result)


@both_designs
def test_a_chain_that_has_not_mixed_gives_no_verdict(design):
    with pytest.warns(cuewise.CuewiseWarning, match=r"untrusted: R-hat above 1.01 .* Try a larger max_draws"):
        result = cuewise.compare(design, with_stuck_chain(), tolerance=1, max_draws=2000, at=[3])
    assert not result.trusted and not result.passed and "no verdict" in str(result)
    assert set(result.effects["verdict"]) == {"undecided"} and not result.choices["trusted"].any()
    assert "weight" in result.plot("diagnostics").axes[0].get_xlabel()


@pytest.mark.parametrize(("factor", "expected"), [(1, "in-the-model"), (0, "only-in-model"), (-1, "reversed")])
@pytest.mark.filterwarnings("ignore:.*never learned")
def test_verdicts_follow_the_learner(factor, expected):
    result = cuewise.compare(CATEGORIES, altered(lambda prediction: factor * prediction), at=[])
    assert result.effects["verdict"].tolist() == [expected]


@pytest.mark.filterwarnings("ignore:.*(overshoot|do not identify)")
@pytest.mark.parametrize(("learner", "expected"), [("le-pelley", "only-in-approximation"), ("kalman", "in-neither")])
def test_verdicts_of_other_learners(learner, expected):
    assert cuewise.compare("value", learner, at=[]).verdicts == {"value": expected}


@pytest.mark.parametrize("learner", ["bayesian-regression", "kalman"])
def test_an_exact_learner_has_no_gap(learner):
    result = cuewise.compare("renewal", learner)
    assert result.max_gap < 1e-12 and result.beliefs["error_sds"].abs().max() < 1e-10
    np.testing.assert_allclose(result.beliefs["sd_ratio"], 1)
    assert result.posterior["posterior"]["weight"].dims == ("chain", "draw", "trial", "group", "cue", "outcome")


def test_sampling_goes_on_while_a_verdict_is_undecided():
    size = cuewise.compare(PAVLOVIAN, at=[], sampler="exact").effects["batch"].item()
    first = cuewise.compare(PAVLOVIAN, at=[], draws=1000)
    margin = size - 2 * first.effects["mcse"].item()
    result = cuewise.compare(PAVLOVIAN, at=[], margin=margin, target_mcse=1)
    assert result.choices["draws"].min() > 1000 and result.effects["verdict"].item() != "undecided"
    capped = cuewise.compare(PAVLOVIAN, at=[], margin=size, max_draws=2000, target_mcse=1)
    assert capped.trusted and capped.effects["verdict"].item() == "undecided"


def test_a_missed_target_is_reported():
    with pytest.warns(cuewise.CuewiseWarning, match="above the target of 1e-05"):
        assert not cuewise.compare(PAVLOVIAN, at=[], target_mcse=1e-5, max_draws=2000).trusted


def test_the_learner_s_side_is_run_1_and_a_seed_repeats():
    first, again, other = (cuewise.compare(CATEGORIES, seed=seed).choices for seed in (3, 3, 4))
    assert first.equals(again) and not first.equals(other)
    simulated = cuewise.simulate(CATEGORIES, seed=3, runs=2).choices.query("run == 1")
    np.testing.assert_allclose(first["streaming"], simulated["probability"], atol=1e-12)


def test_diagnostics_are_those_of_all_the_draws():
    result = cuewise.compare(PAVLOVIAN, at=[5], draws=600, keep_draws="all")
    draws = result.posterior["posterior"]["weight"]
    assert draws.sizes["draw"] == 600
    np.testing.assert_allclose(result.data["weight"].sel(statistic="ess")[0], arviz_stats.ess(draws))


def test_groups_of_different_lengths():
    design = cuewise.parse_design(
        'groups = ["long", "short"]\n[[stage]]\ntrials = ["A+"]\nrepeat.long = 6\nrepeat.short = 1\n'
        '[[stage]]\ntrials = ["A?"]\neffects = ["US: A in long > A in short"]'
    )
    result = cuewise.compare(design)
    for table in (result.choices, result.beliefs):
        assert table.groupby("group")["trial"].max().to_dict() == {"long": 7, "short": 2}
    assert result.effects["verdict"].item() == "in-the-model" and len(result.plot("gap").axes) == 2


@pytest.mark.filterwarnings("ignore:.*(unstable|untrusted)")
def test_unscaled_rewards_with_a_steep_softmax_stay_finite():
    design = cuewise.parse_design(
        cuewise.load_design("value").source.replace('-> I"', '-> I(100)"').replace("0.1", "10")
    )
    result = cuewise.compare(design, parameters={"response_scale": 10}, at=range(1, 62, 10), max_draws=2000)
    assert result.data["feedback"].max() == 100
    assert np.isfinite(result.choices[["streaming", "batch", "mcse"]]).all(axis=None)


@pytest.mark.parametrize("sampler", ["mcmc", pytest.param("nuts", marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("ignore::cuewise.CuewiseWarning")
def test_new_parameters_trials_and_draws_neither_compile_nor_leak(sampler, caplog):
    cuewise.compare(CATEGORIES, sampler=sampler, at=[2], draws=200)
    gc.collect()
    held = len(jax.live_arrays())
    with jax.log_compiles():
        cuewise.compare(CATEGORIES, sampler=sampler, at=[4, 7], draws=600, seed=1, parameters={"precision_rate": 1})
    gc.collect()
    assert "Compiling" not in caplog.text and len(jax.live_arrays()) <= held
    with jax.log_compiles():
        jax.jit(lambda value: value + 1)(1)
    assert "Compiling" in caplog.text


def test_the_last_round_uses_the_whole_cap():
    with pytest.warns(cuewise.CuewiseWarning, match="untrusted"):
        assert cuewise.compare(PAVLOVIAN, at=[], target_mcse=1e-5, max_draws=3000).choices["draws"].max() == 3000


def test_a_report_of_odd_names_and_a_trial_that_one_group_lacks(tmp_path):
    design = cuewise.parse_design(
        'cues = ["n/a", "left/right"]\ngroups = ["short", "long"]\n[[stage]]\nrepeat.short = 2\nrepeat.long = 5\n'
        """trials = ['"n/a"."left/right" -> "go/stop"']"""
    )
    report = (cuewise.compare(design, at=[4]).save(tmp_path / "out") / "report.html").read_text("utf-8")
    assert "Only 1 chosen trial(s) were compared" in report


def test_more_draws_are_not_advised_where_they_would_not_fit(monkeypatch):
    options = {"at": [], "target_mcse": 1e-6, "max_draws": 2000}
    with pytest.warns(cuewise.CuewiseWarning, match="Try a larger max_draws"):
        cuewise.compare("overshadowing", **options)
    monkeypatch.setattr("cuewise.comparisons.choices.draw_budget.MEMORY_SHARE", 8e-5)
    with pytest.warns(cuewise.CuewiseWarning, match="would not fit in memory"):
        cuewise.compare("overshadowing", **options)


def test_the_most_draws_are_not_rounded_down():
    with pytest.warns(cuewise.CuewiseWarning, match="Try a larger max_draws"):
        found = cuewise.compare("overshadowing", at="effects", target_mcse=1e-6, max_draws=1999)
    assert set(found.choices["draws"]) == {1999}


def test_a_very_long_sequence_is_thinned_unless_its_trials_are_named(monkeypatch):
    for name, count in {"MOST_TRIALS": 20, "FIRST_TRIALS": 3, "LATER_TRIALS": 3, "NOVEL_TRIALS": 2}.items():
        monkeypatch.setattr(f"cuewise.comparisons.trial_by_trial.chosen_trials.{name}", count)
    design = cuewise.parse_design('[[stage]]\nrepeat = 16\ntrials = ["A.B -> I", "B -> II"]')
    with pytest.warns(cuewise.CuewiseWarning, match="of 32 trials, only the first 3, each multiple of 10, the last"):
        thinned = cuewise.compare(design, "bayesian-regression")
    assert thinned.data["trial"].values.tolist() == [1, 2, 3, 10, 20, 30, 32]
    assert cuewise.compare(design, "bayesian-regression", at=range(1, 33)).data.sizes["trial"] == 32
