"""A verdict is about the experiment, not one shuffle of it, and means what it says."""

import warnings
from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro.distributions import Bernoulli, Normal
from sequences import written

import cuewise
from cuewise.cli import main
from cuewise.comparisons.choices.draw_budget import Sampling
from cuewise.comparisons.choices.of_posterior import References
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.trial_by_trial import chosen_trials
from cuewise.comparisons.verdicts.claim_sizes import Claims, Measured
from cuewise.comparisons.verdicts.learner_runs import LearnerRuns
from cuewise.comparisons.verdicts.rules import ClaimSize, effect_verdict, presence, together, verdict
from cuewise.comparisons.verdicts.run_budget import RunBudget, run_budget
from cuewise.extending import Draws, observe
from cuewise.generative.trials import take
from cuewise.inference.reference.general.one_pass import GENERAL
from cuewise.inference.reference.order import ignores_order
from cuewise.inference.registry import LEARNERS

pytestmark = pytest.mark.filterwarnings("ignore:.*(overshoot|do not identify)")

SIXTEEN_CUES = Path(__file__).parents[1] / "inputs" / "sixteen-cues.toml"
TESTS = '\n[[stage]]\ntrials = ["A -> ?", "B -> ?"]\neffects.liking = ["A: I > II"]'
STEADY = cuewise.parse_design('[[stage]]\nrepeat = 3\ntrials = ["2 A -> I", "A.B -> II", "B -> II"]' + TESTS)
CHANCY = cuewise.parse_design('[[stage]]\nrepeat = 3\ntrials = ["3 A -> 0.7 I | 0.3 II", "B -> II"]' + TESTS)


def told(function, *arguments, **options):
    """A result, and its warnings as one text."""
    with warnings.catch_warnings(action="ignore", category=cuewise.CuewiseWarning):
        result = function(*arguments, **options)
    return result, "\n".join(result.summary["warnings"])


def test_the_table_of_verdicts():
    sizes = [(0.061, 0.01), (0.059, 0.01), (-0.061, 0.01), (0.01, 0.002)]
    present, undecided, opposite, absent = (ClaimSize(*each) for each in sizes)
    assert [presence(each) for each in (present, undecided, opposite, absent)] == [
        "present",
        "undecided",
        "opposite",
        "absent",
    ]
    assert verdict(opposite, present) == "reversed" and verdict(present, undecided) == "undecided"
    assert verdict(opposite, absent) == verdict(opposite, opposite) == "in-neither"
    assert {together(each) for each in (["present", "absent"], ["present", "opposite"], ["absent", "undecided"])} == {
        "absent"
    }
    assert together(["present", "undecided"]) == "undecided" and together(["opposite"] * 2) == "opposite"


def test_one_side_alone_needs_the_other_under_half_beyond_its_error():
    assert verdict(ClaimSize(0.03), ClaimSize(0.014)) == "only-in-approximation"
    assert verdict(ClaimSize(0.03), ClaimSize(0.014, 0.0005)) == "borderline"
    assert verdict(ClaimSize(0.014), ClaimSize(0.03, 0.001)) == "borderline"
    both = [ClaimSize(0.03)] * 2
    assert effect_verdict(both, [ClaimSize(0.03), ClaimSize(0.019)]) == "borderline"
    assert effect_verdict(both, [ClaimSize(0.0), ClaimSize(0.019)]) == "only-in-approximation"


def test_rounding_decides_nothing_even_without_a_margin():
    assert verdict(ClaimSize(7e-16), ClaimSize(-4e-16), margin=0) == "in-neither"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.builds(ClaimSize, st.floats(-0.1, 0.1), st.floats(0, 0.005)), min_size=4, max_size=4))
def test_swapping_the_sides_swaps_the_verdict(sizes):
    swap = {"only-in-model": "only-in-approximation", "only-in-approximation": "only-in-model"}
    forward = effect_verdict(sizes[:2], sizes[2:])
    assert effect_verdict(sizes[2:], sizes[:2]) == swap.get(forward, forward)


def test_a_lucky_order_is_named_and_the_mean_over_orders_is_opposite():
    one, warned = told(cuewise.compare, "inverse-base-rate-3", "le-pelley", seed=4, runs=1, at=[])
    assert one.verdicts["inverse-base-rate"] == "only-in-approximation"
    assert "“inverse-base-rate” depends on the order" in warned and "order of seed 4" in warned
    many, warned = told(cuewise.compare, "inverse-base-rate-3", "le-pelley", seed=4, at="effects")
    claim = many.effects.iloc[0]
    assert claim["streaming"] == pytest.approx(-0.61, abs=4 * claim["streaming_se"])
    assert (claim["verdict"], claim["streaming_side"], claim["batch_side"]) == ("in-neither", "opposite", "absent")
    assert "The learner shows the opposite" in str(many) and "depends on the order" not in warned
    assert many.summary["results"]["reference"]["runs_drawn"] == 1
    pd.testing.assert_frame_equal(many.choices, one.choices)


@pytest.mark.slow
@pytest.mark.optimised(False)
def test_a_reversal_at_one_seed_is_in_the_model_over_orders():
    options = {
        "design": "inverse-base-rate-3",
        "learner": "locally-bayesian",
        "sampler": "exact",
        "draws": 10,
        "at": [],
    }
    one, warned = told(cuewise.compare, seed=15, runs=1, **options)
    assert one.verdicts["base-rate"] == "reversed" and "“base-rate” depends on the order" in warned
    claim = cuewise.compare(seed=15, **options).effects.iloc[1]
    assert claim["verdict"] == "in-the-model" and claim["streaming"] == pytest.approx(0.21, abs=4 * 0.37 / 200**0.5)
    assert claim["streaming_sd"] == pytest.approx(0.37, abs=0.05) and claim["batch_sd"] < 1e-12
    assert claim["streaming_share"] == pytest.approx(46 / 60, abs=0.12) and claim["batch_share"] == 1


@pytest.mark.parametrize(
    ("design", "learner", "drawn"),
    [
        (STEADY, "bayesian-regression", [1]),
        (STEADY, "kalman", range(15, 21)),
        (CHANCY, "bayesian-regression", range(3, 9)),
    ],
    ids=["order is ignored", "order matters", "chance outcomes"],
)
def test_each_run_has_its_own_posterior_and_equal_ones_are_drawn_once(design, learner, drawn):
    """These learners are exact, so the two sides must be equal in every run."""
    result = cuewise.compare(design, learner, runs=20, draws=10, at=[])
    sizes = result.tables()["runs"]
    np.testing.assert_allclose(sizes["streaming"], sizes["batch"], atol=1e-10)
    simulated = cuewise.simulate(design, learner, runs=20).effects.iloc[0]
    assert result.effects.loc[0, ["batch", "batch_sd"]].tolist() == pytest.approx([simulated["size"], simulated["sd"]])
    assert result.summary["results"]["reference"]["runs_drawn"] in drawn


def in_the_gaps(trials):
    with numpyro.plate("gaps", trials.sizes.trials - 1):
        return numpyro.sample("gap", Normal()).cumsum()


@pytest.mark.parametrize(
    ("shift", "ignores"),
    [
        (lambda trials, contexts: contexts, True),
        (lambda trials, contexts: contexts.cumsum(), False),
        (lambda trials, contexts: (contexts * (abs(contexts) > 2.5)).cumsum(), False),
        (lambda trials, contexts: contexts + numpyro.sample("on", Bernoulli(0.005)) * contexts.cumsum(), False),
        (lambda trials, contexts: contexts.at[1:].add(in_the_gaps(trials)), False),
        (lambda trials, contexts: contexts * trials.time, False),
        (lambda trials, contexts: contexts * (trials.cues != trials.cues[0]).any(1), False),
    ],
    ids=[
        "independent",
        "drifting",
        "jumping",
        "seldom drifting",
        "with gaps",
        "timed",
        "hidden in run 1",
    ],
)
def test_a_site_on_each_trial_leaves_the_order_idle_only_if_trials_are_independent(shift, ignores):
    def declaration(trials):
        weight = numpyro.sample("weight", Normal().expand(trials.sizes[:2]))
        contexts = numpyro.sample("context", Normal().expand([trials.sizes.trials]))
        cuewise.extending.observe(trials, trials.cues @ weight + shift(trials, contexts)[:, None], 1.0)

    model = cuewise.extending.Model(name="mine", declaration=declaration, parameters=())
    assert ignores_order(model, GENERAL, {}, [written(["A+"] * 4, cues="AB")]) == ignores


def test_runs_share_no_reference_where_order_matters_even_if_run_1_hides_that():
    def recency(trials, prior_variance, noise_variance):
        weight = numpyro.sample("weight", Normal().expand(trials.sizes[:2]))
        age = trials.feedback.sum(0) - jnp.cumsum(trials.feedback, 0)
        observe(trials, trials.cues @ weight, noise_variance / 0.3**age)

    design = cuewise.parse_design('[[stage]]\ntrials = ["3 A -> 0.7 I | 0.3 II"]' + TESTS.replace(', "B -> ?"', ""))
    seed = next(seed for seed in range(99) if design.schedules(seed=seed)[0].trials.outcomes[:3, 0].all())
    runs = Runs(design, "shuffled", seed)
    plain = LEARNERS["bayesian-regression"]
    distinct = []
    for declaration in (plain.model.declaration, recency):
        learner = replace(plain, model=replace(plain.model, declaration=declaration, samplers=()))
        references = References(learner, learner.values(), runs, Claims(runs).tested, Sampling())
        references.include(60)
        distinct.append(len(references.sequences))
    outcomes = {tuple(runs[run][0].trials.outcomes[:3, 0]) for run in range(1, 61)}
    assert distinct == [len(set(map(sum, outcomes))), len(outcomes)] and distinct[0] < distinct[1]


@pytest.mark.parametrize("sign", [1, -1])
def test_less_precision_never_turns_a_claim_that_holds_into_an_absent_one(sign):
    errors = np.linspace(0, 0.01, 100)
    shown = {presence(ClaimSize(sign * 0.3, 0.001, ClaimSize(sign * 0.01, error))) for error in errors}
    assert shown - {"undecided"} == {"present" if sign > 0 else "opposite"}


def test_a_few_runs_that_come_out_alike_by_luck_decide_nothing():
    design = cuewise.parse_design('[[stage]]\ntrials = ["A -> 0.5 I | 0.5 II"]' + TESTS.replace(', "B -> ?"', ""))

    def lucky(seed):
        return all(design.schedules(seed=seed, run=run)[0].trials.outcomes[0, 0] for run in (1, 2, 3))

    options = {"runs": 3, "seed": next(filter(lucky, range(99))), "draws": 10, "margin": 0.2}
    result = cuewise.compare(design, "bayesian-regression", **options)
    assert result.effects.loc[0, "streaming_sd"] < 1e-12 and result.verdicts == {"liking": "undecided"}
    assert "Fewer than 20 runs decide nothing" in str(result)


def test_intervals_cover_the_mean_of_skewed_sizes_at_any_number_of_runs():
    text = '[[stage]]\nrepeat = 20\ntrials = ["A -> 0.8 I | 0.2 II", "B -> II"]' + TESTS
    design, learner = cuewise.parse_design(text), LEARNERS["diagonal-kalman"]
    claims = Claims(Runs(design, "shuffled", 0))
    measures = LearnerRuns(learner, learner.values(), claims, RunBudget(1000, 1000)).measures
    rng = np.random.default_rng(0)
    for runs in (21, 200):
        studies = take(measures, (0, rng.integers(1000, size=(5000, runs))))
        errors = abs(studies.size.mean(1) - measures.size.mean())
        assert np.mean(errors > [4 * size.error for size in Measured(studies).sizes]) < 0.003
        if runs == 21:
            assert np.mean(errors > 4 * studies.size.std(1, ddof=1) / runs**0.5) > 0.02  # what the plain error gives


def test_simulate_sizes_an_effect_over_orders_and_keeps_run_1():
    many, one = (cuewise.simulate("latent-inhibition", "exit", runs=runs) for runs in (None, 1))
    claim = many.effects.iloc[0]
    assert claim["presence"] == claim["effect_presence"] == "absent" and abs(claim["size"]) < 4 * claim["se"]
    assert abs(one.effects["size"].item()) > 4 * claim["se"]
    runs = many.summary["inputs"]["runs"]
    assert runs >= 200 and f"Over {runs} runs" in str(many)
    pd.testing.assert_frame_equal(many.choices, one.choices)
    pd.testing.assert_frame_equal(many.effects, cuewise.simulate("latent-inhibition", "exit", runs=runs).effects)


def test_runs_are_added_while_a_claim_is_undecided_and_the_budget_lasts():
    options = {"design": CHANCY, "learner": "rescorla-wagner", "draws": 10, "at": "effects"}
    first = told(cuewise.compare, **options)[0].effects.iloc[0]
    near = told(cuewise.compare, margin=first["streaming"] - 3.5 * first["streaming_se"], **options)[0].effects.iloc[0]
    assert first["streaming_runs"] == 200 < near["streaming_runs"] <= 3200


def test_the_budget_of_runs_follows_what_varies_and_what_it_costs():
    def budget(design, learner="rescorla-wagner", order="shuffled"):
        return run_budget(LEARNERS[learner], LEARNERS[learner].values(), Runs(design, order, 0), None)

    assert budget(STEADY) == budget(CHANCY, order="listed") == (200, 3200)
    assert budget(STEADY, order="listed") == budget(cuewise.parse_design('[[stage]]\ntrials = ["A+", "B-"]')) == (1, 1)
    assert 20 <= budget(STEADY, "rational-particles", "listed")[0] < 200
    assert budget(cuewise.parse_design(STEADY.source.replace("repeat = 3", "repeat = 20000"))) == (20, 24)


@pytest.mark.filterwarnings("ignore:.*(ceiling|floor)")
def test_a_posterior_that_depends_on_the_order_is_drawn_in_as_many_runs_as_are_affordable(tmp_path):
    kalman = LEARNERS["kalman"]
    costly = replace(kalman.model, samplers=(kalman.model.samplers[0]._replace(name="mcmc"),))
    result = cuewise.compare(STEADY, replace(kalman, model=costly), draws=10, at="effects")
    claim, sizes = result.effects.iloc[0], cuewise.load(result.save(tmp_path / "out")).tables()["runs"]
    assert result.summary["results"]["reference"]["runs_drawn"] == 20 <= claim["batch_runs"] < 200 == len(sizes)
    assert sizes["batch"].count() == claim["batch_runs"] and "The posterior was drawn in the first" in str(result)
    np.testing.assert_allclose(*sizes.dropna()[["streaming", "batch"]].to_numpy().T, atol=1e-10)


def test_a_later_run_that_diverges_withholds_the_size():
    rule = LEARNERS["rescorla-wagner"]

    def step(parameters, weight, trial):
        broken = (weight == 0).all() & (trial.cues[1] == 1)  # unless A comes first, and alone
        weight, beliefs = rule.step(parameters, weight, trial)
        return jnp.where(broken, jnp.nan, weight), beliefs

    seed = next(seed for seed in range(99) if STEADY.schedules(seed=seed)[0].labels[0] == "A")
    result, warned = told(cuewise.simulate, STEADY, replace(rule, step=step), seed=seed)
    assert result.effects["presence"].item() == "undecided" and result.effects["size"].isna().all()
    assert "are not finite in" in warned and "of 200 runs" in warned


def test_an_untrusted_trial_withholds_only_the_verdicts_that_rest_on_it():
    plain = LEARNERS["bayesian-regression"]
    exact = plain.model.samplers[0]

    def compared(faulty):
        def sample(model, parameters, trials, at, draws, rng):
            for index, posterior in zip(at, exact.sample(model, parameters, trials, at, draws, rng), strict=True):
                yield {**posterior, "diverging": Draws(np.full((4, draws), index == faulty))}

        learner = replace(plain, model=replace(plain.model, samplers=(exact._replace(sample=sample),)))
        return told(cuewise.compare, STEADY, learner, order="listed", draws=10, tolerance=0.5)[0]

    unused, used = compared(faulty=0), compared(faulty=12)
    assert unused.verdicts == {"liking": "in-the-model"} and used.verdicts == {"liking": "undecided"}
    assert not unused.trusted and not unused.passed and "The largest gap is not known" in str(unused)


def test_a_short_stage_in_a_long_sequence_is_compared_and_a_check_skips_nothing(monkeypatch):
    stage = '[[stage]]\nrepeat = {}\ntrials = ["{}"]\n'
    design = cuewise.parse_design(stage.format(6010, "A-") + stage.format(6, "B+") + stage.format(6000, "A-"))
    assert set(range(6010, 6016)) < set(chosen_trials.choose(None, design.schedules(), False, True).indices[0])

    for name, value in {"MOST_TRIALS": 20, "FIRST_TRIALS": 1, "NOVEL_TRIALS": 0, "LATER_TRIALS": 2}.items():
        monkeypatch.setattr(chosen_trials, name, value)
    design = cuewise.parse_design(stage.format(20, "A-") + stage.format(6, "B+") + stage.format(4, "A-"))
    assert told(cuewise.compare, design, "rescorla-wagner", draws=10)[0].max_gap < 0.05
    checked = told(cuewise.compare, design, "rescorla-wagner", draws=10, tolerance=0.05)[0]
    assert not checked.passed and checked.max_gap == pytest.approx(0.874, abs=0.001)


@pytest.mark.parametrize(("runs", "message"), [(0, "out of range"), (2.5, "whole number"), (10**6, "out of range")])
def test_a_bad_number_of_runs_is_refused(runs, message):
    with pytest.raises(cuewise.InputError, match=message):
        cuewise.compare(STEADY, runs=runs)


def test_a_map_over_runs_is_the_comparison_over_runs_in_each_cell(tmp_path):
    flags = ["--learner", "le-pelley", "--vary", "min_rate=0.1:0.3", "--points", "2", "--draws", "10"]
    (tmp_path / "steady.toml").write_text(STEADY.source)
    assert main(["map", str(tmp_path / "steady.toml"), *flags, "--out", str(tmp_path / "map")]) == 0
    single = cuewise.compare(STEADY, "le-pelley", parameters={"min_rate": 0.3}, draws=10).effects
    cell = cuewise.load(tmp_path / "map").effects.query("min_rate == 0.3").reset_index()
    pd.testing.assert_frame_equal(cell[single.columns], single, check_dtype=False, atol=1e-10)
    assert (tmp_path / "map" / "runs.svg").exists()


def test_a_map_at_one_order_warns_where_that_order_decides():
    options = {"vary": {"min_rate": (0.1, 0.11)}, "points": 2, "seed": 4, "draws": 10, "runs": 1}
    warned = told(cuewise.sweep, "inverse-base-rate-3", "le-pelley", **options)[1]
    assert "min_rate = 0.1: the verdict on “inverse-base-rate” depends on the order" in warned
    assert "in the shuffled order of seed 4" in warned


@pytest.mark.slow
def test_a_ceiling_hides_no_effect():
    result, _ = told(cuewise.compare, SIXTEEN_CUES, parameters={"response_scale": 7.75}, runs=1, at=[1])
    assert result.verdicts == {"lp": "in-the-model"}
    assert set(result.effects["limit"]) == {"ceiling"}
    assert (result.effects[["streaming_prediction", "batch_prediction"]] > 0.15 / 2).all(axis=None)  # centred on two


def test_a_floor_is_named_and_the_predictions_decide():
    design = cuewise.parse_design(
        '[[stage]]\nrepeat = 9\ntrials = ["A+", "AX-", "B-"]\n[[stage]]\ntrials = ["X?", "B?"]\neffects = ["US: B > X"]'
    )
    result, _ = told(cuewise.compare, design, "bayesian-regression", draws=10, at=[])
    claim, tests = result.effects.iloc[0], result.choices.set_index("cues")
    assert (claim["verdict"], claim["limit"]) == ("in-the-model", "floor") and claim["streaming"] < 0.02
    difference = tests.loc["B", "batch_prediction"] - tests.loc["X", "batch_prediction"]
    assert claim["batch_prediction"] == pytest.approx(difference) and difference > 0.1


def test_a_learner_that_never_learned_says_so():
    assert (
        "never learned the training trials of stage “training”" in told(cuewise.simulate, SIXTEEN_CUES, "rational")[1]
    )
    idle = {"learner": "rescorla-wagner", "parameters": {"rate": 0}}
    assert "never learned" in told(cuewise.compare, STEADY, draws=10, **idle)[1]
    assert "never learned" not in told(cuewise.simulate, STEADY, "rescorla-wagner")[1]


def test_with_chosen_trials_the_learner_is_drawn_throughout_and_the_posterior_as_marks(tmp_path):
    saved = cuewise.compare(STEADY, "bayesian-regression", at=[2], runs=3, draws=10).save(tmp_path / "out")
    result = cuewise.load(saved)
    assert result.choices["trial"].nunique() == 2 and {"runs.svg", "runs.csv"} < {each.name for each in saved.iterdir()}
    lines = [each for each in result.plot("weight").axes[0].lines if len(each.get_xdata()) > 2]
    points = {(each.get_linestyle(), int(np.isfinite(each.get_ydata()).sum())) for each in lines}
    assert points == {("-", 14), ("None", 2)}
