"""Each regression reference against the NumPyro declaration, an independent implementation, and each other."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import arviz_stats
import jax
import jax.flatten_util
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from scipy import special, stats

import cuewise
from cuewise.generative.trials import Trials
from cuewise.inference.jax_helpers import float64
from cuewise.inference.model import Draws
from cuewise.inference.quantities import WEIGHT
from cuewise.inference.reference import diagnostics
from cuewise.inference.reference.estimates import Estimator
from cuewise.inference.reference.summaries import Reference
from cuewise.inference.registry import LEARNERS, MODELS
from cuewise.inference.shared_variance.posterior import gibbs, large_groups
from cuewise.inference.shared_variance.posterior.cue_groups import groups_at
from cuewise.inference.shared_variance.posterior.gibbs import JUMPING_GIBBS
from cuewise.inference.shared_variance.posterior.marginal_likelihood import condition

pytestmark = [
    pytest.mark.optimised(True),
    pytest.mark.filterwarnings("ignore:.*(unstable|do not identify|NUTS can miss|never learned)"),
]

SMALL = cuewise.parse_design(
    """
    [[stage]]
    repeat = 2
    trials = ["A.X -> I", "A(0.5) -> II(2)", "X -> -"]
    [[stage]]
    trials = ["X -> ?"]
    """
)
TRIALS = SMALL.schedules("listed")[0].trials
TWINS = cuewise.parse_design('[[stage]]\nrepeat = 10\ntrials = ["A.X -> I", "B -> II"]\n[[stage]]\ntrials = ["A -> ?"]')
HARD = {
    "value": ("value", (9, 0.015, 0.25), 0.7090),
    "backward-blocking": ("backward-blocking", (4.5, 0.01, 0.01), 0.9170),
    "twins": (TWINS, (10, 0.015, 0.005), 0.9222),
}


def named(values):
    return dict(zip(("precision_shape", "precision_rate", "noise_variance"), values, strict=True))


def defaults(model):
    return {each.name: each.default for each in model.parameters}


def agree(sampled, exact):
    """Within five Monte Carlo errors, on choices and on every belief; the floor is quadrature's own error."""
    assert sampled.trusted
    assert (abs(sampled.choices["batch"] - exact.choices["batch"]) <= 5 * sampled.choices["mcse"] + 2e-5).all()
    ours, theirs = sampled.beliefs, exact.beliefs
    assert (abs(ours["batch_mean"] - theirs["batch_mean"]) <= 5 * ours["mcse"] + 2e-5).all()
    assert (ours["batch_sd"] / theirs["batch_sd"]).median() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    "name", ["linear-regression", "conjugate-regression", "drifting-regression", "shared-variance"]
)
@pytest.mark.optimised(False)
def test_a_model_generates_data_with_its_noise(name):
    model = MODELS[name]
    drawn = Predictive(model.declaration, num_samples=400)(jax.random.key(0), TRIALS._replace(outcomes=None))
    noise = np.ravel(drawn["outcome"] - drawn["prediction"])
    assert noise.var() == pytest.approx(defaults(model)["noise_variance"], rel=4 * np.sqrt(2 / len(noise)))


@pytest.mark.parametrize("name", ["linear-regression", "conjugate-regression", "drifting-regression"])
@pytest.mark.optimised(False)
def test_a_closed_form_is_the_posterior_of_its_declaration(name):
    """The declared log density is quadratic, so its gradient and Hessian give the exact posterior."""
    model, index = MODELS[name], 5
    parameters = {key: 1.3 * value for key, value in defaults(model).items()}
    with jax.enable_x64(True):
        sites = Predictive(model.declaration, num_samples=1)(jax.random.key(0), TRIALS)
        latent = {key: 0 * sites[key][0] for key in (["start", "step"] if "step" in sites else ["weight"])}
        zero, unflatten = jax.flatten_util.ravel_pytree(latent)

        def declared(flat):
            density, trace = log_density(model.declaration, (TRIALS.before(index),), parameters, unflatten(flat))
            return density, jnp.broadcast_to(trace["weight"]["value"], (7, 2, 2))[index].ravel()

        slope, to_weight = jax.device_get(jax.jit(jax.jacfwd(declared))(zero))
        covariance = np.linalg.inv(-np.asarray(jax.jit(jax.hessian(lambda flat: declared(flat)[0]))(zero)))
    (found,) = model.samplers[0].sample(model, parameters, TRIALS, [index], 2000, np.random.default_rng(0))
    np.testing.assert_allclose(found["weight"].mean.ravel(), to_weight @ covariance @ slope, atol=1e-9)
    np.testing.assert_allclose(found["weight"].variance.ravel(), np.diag(to_weight @ covariance @ to_weight.T))
    np.testing.assert_allclose(found["weight"].values.var((2, 3)), found["weight"].variance, rtol=5 * np.sqrt(2 / 8000))


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.lists(st.floats(0.05, 50), min_size=2, max_size=2), st.lists(st.floats(-2, 2), min_size=4, max_size=4))
@pytest.mark.optimised(False)
def test_the_collapsed_likelihood_factorises_the_declared_density(precision, weight):
    """p(λ, w, y) = p(λ) · exp ℓ(λ) · p(w | λ, y) · p(y | w = 0), which both own samplers rest on."""
    precision, weight, model = np.array(precision)[:, None], np.reshape(weight, (2, 2)), MODELS["shared-variance"]
    ((group,),) = groups_at(TRIALS, 0.7, [6])
    with jax.enable_x64(True):
        sites = {"precision": precision, "weight": weight}
        declared = float(log_density(model.declaration, (TRIALS,), named((2.5, 0.6, 0.7)), sites)[0])
        belief, evidence = jax.device_get(condition(group.xy[..., None], group.xx[..., None], jnp.asarray(precision)))
    ours = stats.gamma.logpdf(precision, 2.5, scale=1 / 0.6).sum() + evidence[0]
    ours += sum(
        stats.multivariate_normal.logpdf(weight[:, j], belief.mean[:, j, 0], belief.covariance[:, :, j, 0])
        for j in (0, 1)
    )
    assert ours + stats.norm.logpdf(TRIALS.outcomes[:6], 0, np.sqrt(0.7)).sum() == pytest.approx(declared)


@pytest.mark.parametrize("sampler", ["mcmc", "exact"])
@pytest.mark.parametrize(
    "design",
    [
        "backward-blocking",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("learned-predictiveness", "blocking-inattention")),
    ],
)
def test_the_reference_matches_the_independent_exact_values(design, sampler):
    expected = pd.read_csv(Path(__file__).parents[1] / "expected" / f"{design}.csv")["exact"]  # rounded to .0001
    result = cuewise.compare(design, order="listed", sampler=sampler, draws=10 if sampler == "exact" else None)
    assert result.trusted and result.verdicts == {design: "in-the-model"}
    assert (abs(result.choices["batch"] - expected) <= 5 * result.choices["mcse"] + 1e-4).all()
    assert sampler == "exact" or result.choices["ess"].min() >= 1000
    if design == "learned-predictiveness":
        attention = result.data["attention"].sel(trial=61, cue=["A", "X"], statistic="batch_mean").values[0]
        assert attention == pytest.approx([0.2261, 0.1673], abs=1e-4 + 5 * result.beliefs["mcse"].iloc[-4:].max())


@pytest.mark.parametrize(
    ("learner", "sampler"),
    [
        ("bayesian-derived-attention", "mcmc"),
        pytest.param("bayesian-derived-attention", "nuts", marks=pytest.mark.slow),
        pytest.param("kalman", "nuts", marks=pytest.mark.slow),
    ],
)
@pytest.mark.optimised(False)
def test_mcmc_agrees_with_the_exact_method(learner, sampler):
    agree(*(cuewise.compare(SMALL, learner, sampler=each, at=[4, 7]) for each in (sampler, "exact")))


@pytest.mark.slow
def test_large_groups_and_padded_ones_agree_with_small_ones():
    """A cue of value 1e-9 joins groups without informing them, so the answer must not change."""
    text = '[[stage]]\nrepeat = 4\ntrials = ["A.X.Y{0} -> I", "B.C -> II", "A -> I"]\n[[stage]]\ntrials = ["X.B -> ?"]'
    joined, apart = (
        cuewise.parse_design('cues = ["A", "B", "C", "X", "Y"]\n' + text.format(link)) for link in (".B(1e-9)", "")
    )
    agree(
        cuewise.compare(joined, order="listed", at=[13]),
        cuewise.compare(apart, order="listed", at=[13], sampler="exact"),
    )
    with pytest.raises(cuewise.InputError, match="up to 4 connected cues"):
        cuewise.compare(joined, sampler="exact")


def test_linear_regression_is_least_squares_and_marks_what_is_unidentified():
    with pytest.warns(cuewise.CuewiseWarning, match="do not identify"):
        result = cuewise.compare(TWINS, "rescorla-wagner", order="listed")
    last = result.beliefs.query("trial == 21 and outcome == 'I'").set_index("cue")
    assert last["identified"].to_dict() == {"A": False, "X": False, "B": True}
    assert last["batch_mean"].tolist() == pytest.approx([0.5, 0.5, 0], abs=1e-6)
    assert result.choices.groupby("trial")["identified"].all()[[1, 3, 21]].tolist() == [False, True, False]


def test_moments_that_do_not_exist_are_empty():
    beliefs = (
        cuewise.compare(SMALL, parameters={"precision_shape": 1}, at=[1, 7])
        .beliefs.set_index(["trial", "quantity"])
        .sort_index()
    )
    assert beliefs.loc[(1, "attention"), ["batch_mean", "batch_sd"]].isna().all(axis=None)  # shape 1
    assert beliefs.loc[(1, "weight"), "batch_sd"].isna().all()
    assert beliefs.loc[(7, "attention"), "batch_sd"].isna().all()  # shape 2
    assert beliefs.loc[(7, "attention"), ["batch_mean", "rhat"]].notna().all(axis=None)


@pytest.mark.parametrize("draws", [10, 13, 400, 401])
def test_diagnostics_equal_those_of_arviz(draws):
    rng = np.random.default_rng(0)
    walk = rng.standard_normal((4, draws)).cumsum(1)
    alternating = np.diff(rng.standard_normal((4, draws + 1)))
    rare = rng.random((4, draws)) < 0.1
    series = np.array([walk, walk.round(), alternating, rare, *rng.standard_normal((60, 4, draws))])
    tail_ess = partial(arviz_stats.ess, method="tail", prob=0.05)
    found = [*diagnostics.mixing(series), diagnostics.mcse(series)]
    for ours, theirs in zip(found, (arviz_stats.rhat, arviz_stats.ess, tail_ess, arviz_stats.mcse), strict=True):
        np.testing.assert_allclose(ours, theirs(series, chain_axis=1, draw_axis=2))


@pytest.mark.parametrize("draws", [10, 13, 400])
def test_indicators_are_diagnosed_as_any_series_of_two_values(draws):
    chance = np.linspace(0.005, 0.995, 200)[:, None, None]
    indicators = np.random.default_rng(0).random((200, 4, draws // 2 + 1)).repeat(2, 2)[..., :draws] < chance
    np.testing.assert_allclose(diagnostics.mixing(indicators), diagnostics.mixing(2 + indicators))


def test_chains_that_stick_in_a_tail_are_not_trusted():
    def sample(model, parameters, trials, at, draws, rng):
        values = rng.standard_normal((1, 4, draws))
        for chain in values[0]:  # each half of each chain makes all its lowest draws in one visit
            for half in np.split(chain, 2):
                half[:] = half[np.argsort(half > -1.65, kind="stable")]
        yield {"prediction": Draws(values)}

    trials = cuewise.load_design("extinction").schedules()[0].trials
    bare = replace(MODELS["conjugate-regression"], quantities=())
    sampler = JUMPING_GIBBS._replace(sample=sample)
    reference = Reference(bare, sampler, "softmax", {"response_scale": 1}, trials, np.random.default_rng(0), int)
    reference.draw({0: 2000})
    assert "an effective sample size in the tails under 400" in reference.summaries[0].faults(1)


def test_estimates_follow_the_series_that_change():
    rng = np.random.default_rng(0)
    first = rng.standard_normal((3, 2, 4, 100))
    second = first.copy()
    second[1, 0, 3, 99] = 9
    estimator = Estimator(WEIGHT)
    for draws in (Draws(first), Draws(second), Draws(second, first), Draws(second, first, 1.0), Draws(first[..., :50])):
        np.testing.assert_array_equal(estimator.estimate(draws, 3, True), Estimator(WEIGHT).estimate(draws, 3, True))


@pytest.mark.parametrize("case", HARD)
@pytest.mark.slow
def test_the_hard_cases_at_their_first_test(case):
    design, values, expected = HARD[case]
    first = len(cuewise.load_design(design).schedules()[0]) - (case != "twins")
    options = {"parameters": named(values), "order": "listed", "at": [first]}
    exact = cuewise.compare(design, sampler="exact", **options)
    assert exact.choices["batch"].iloc[0] == pytest.approx(expected, abs=5e-4)
    agree(cuewise.compare(design, **options), exact)


@pytest.mark.slow
@pytest.mark.parametrize("case", HARD)
def test_the_hard_cases_at_every_trial_over_twenty_seeds(case):
    options = {"design": HARD[case][0], "parameters": named(HARD[case][1]), "order": "listed"}
    exact = cuewise.compare(sampler="exact", draws=10, **options).choices["batch"]
    results = (cuewise.compare(seed=seed, **options) for seed in range(20))
    errors = [abs(each.choices["batch"] - exact).max() for each in results if each.trusted]
    print(f"{case}: {len(errors)} trusted, largest error {max(errors):.4f}")
    assert len(errors) >= 19 and max(errors) < 0.01


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the reference is untrusted")
def test_random_designs_are_right_or_untrusted():
    errors, learner = [], LEARNERS["bayesian-derived-attention"]
    kinds = st.tuples(st.sets(st.sampled_from("ABC"), min_size=1), st.sampled_from(["I", "II", "I(2)", "II(0.1)", "-"]))

    @settings(derandomize=True, deadline=None, max_examples=40)
    @given(st.lists(kinds, min_size=1, max_size=3), st.integers(1, 5), st.integers(0, 10**6))
    def right_or_untrusted(trials, repeat, seed):
        written = [f"{'.'.join(sorted(cues))} -> {outcome}" for cues, outcome in trials]
        design = cuewise.parse_design(
            f'outcomes = ["I", "II"]\n[[stage]]\nrepeat = {repeat}\ntrials = {written}\n'
            '[[stage]]\ntrials = ["A -> ?", "B.C -> ?"]'
        )
        rng = np.random.default_rng(seed)
        options = {
            "seed": seed,
            "parameters": {each.name: each.from_unit(rng.random()) for each in learner.parameters if not each.static},
        }
        sampled, exact = (
            cuewise.compare(design, **options),
            cuewise.compare(design, sampler="exact", draws=10, **options),
        )
        errors.append(abs(sampled.choices["batch"] - exact.choices["batch"]).max() if sampled.trusted else np.nan)
        assert not errors[-1] > 0.01

    right_or_untrusted()
    print(f"{np.isfinite(errors).sum()} of {len(errors)} trusted, largest error {np.nanmax(errors):.4f}")
    assert np.isfinite(errors).mean() > 0.75  # or a reference that never trusted itself would pass


def test_a_steep_rule_does_not_hide_monte_carlo_error():
    """The slope of the response is 0 at this mean, though the mean is within its error of a tie."""

    def noisy(model, parameters, trials, at, draws, rng):
        values = rng.standard_normal((2, 4, draws))
        yield {"prediction": Draws(values - values.mean((1, 2), keepdims=True) + np.array([0.03, 0])[:, None, None])}

    bare = replace(MODELS["conjugate-regression"], quantities=())
    reference = Reference(
        bare,
        JUMPING_GIBBS._replace(sample=noisy),
        "softmax",
        {"response_scale": 1000},
        TRIALS,
        np.random.default_rng(0),
        lambda draws: 1,
    )
    reference.draw({0: 1000})
    assert reference.summaries[0].mcse.min() > 0.2


def test_groups_are_split_where_cues_have_not_met():
    cues = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 1, 0], [0, 1, 1, 0.0]])
    feedback = np.array([[True], [True], [False], [True]])
    found = groups_at(Trials(cues, 1.0 * feedback, feedback | True, feedback), 1, [0, 3, 4])
    assert [[group.cues for group in each] for each in found] == [
        [(0,), (1,), (2,), (3,)],
        [(0, 1), (2, 3)],
        [(0, 1, 2, 3)],
    ]


def brute_force(trials, shape, rate, noise):
    """The last prediction on one outcome, from the outcomes' own covariance on a very wide grid."""
    (cues, outcomes), axis = (part[:-1] for part in trials[:2]), np.arange(-12, 11, 0.15)
    logs = np.stack(np.meshgrid(*[axis] * cues.shape[1]), -1).reshape(-1, cues.shape[1])
    weighted = cues * np.exp(-logs)[:, None]
    covariance = weighted @ cues.T + noise * np.eye(len(cues))
    solved = np.linalg.solve(covariance, outcomes)
    fit = -((solved * outcomes).sum((1, 2)) + np.linalg.slogdet(covariance)[1]) / 2
    return (
        special.softmax(fit + (shape * logs - rate * np.exp(logs)).sum(1))
        @ (weighted * solved).sum(1)
        @ trials.cues[-1]
    )


@pytest.mark.parametrize(
    ("training", "repeat", "test"),
    [
        ('"A(0.05) -> US"', 4, "A"),
        ('"A.B(0.9) -> US", "A.B -> -"', 9, "A.B(0.9)"),
        ('"A.B(0.9) -> US", "A.B -> -"', 15, "A.B(0.9)"),
    ],
    ids=["a faint cue", "cues that must grow together", "the same, for longer"],
)
@pytest.mark.slow
def test_a_far_mode_of_large_weights_is_found(training, repeat, test):
    design = cuewise.parse_design(
        f'[[stage]]\nrepeat = {repeat}\ntrials = [{training}]\n[[stage]]\ntrials = ["{test} -> ?"]'
    )
    trials = design.schedules("listed")[0].trials
    expected = special.expit(5 * (2 * brute_force(trials, 12, 0.01, 0.01) - 1))
    options = {"parameters": named((12, 0.01, 0.01)), "order": "listed", "at": [len(trials.cues)]}
    assert cuewise.compare(design, sampler="exact", **options).choices["batch"].item() == pytest.approx(
        expected, abs=1e-4
    )
    for seed in range(4):
        result = cuewise.compare(design, seed=seed, **options)
        assert result.trusted and result.choices["batch"].item() == pytest.approx(expected, abs=0.01)


def test_a_cue_too_faint_for_the_wide_prior_is_unidentified():
    design = cuewise.parse_design('[[stage]]\nrepeat = 3\ntrials = ["A(0.001) -> US"]')
    assert not cuewise.compare(design, "rescorla-wagner").choices["identified"].any()


@pytest.mark.parametrize(
    ("learner", "limit"),
    [
        ("drifting-attention", "drift_variance=0"),
        ("change-point-attention", "change_probability=0"),
        ("sparse-attention", "slab_probability=1"),
    ],
)
@pytest.mark.slow
def test_the_extensions_find_that_mode_too(learner, limit):
    design = cuewise.parse_design(
        '[[stage]]\nrepeat = 9\ntrials = ["A.B(0.9) -> US", "A.B -> -"]\n[[stage]]\ntrials = ["A.B(0.9) -> ?"]'
    )
    expected = special.expit(5 * (2 * brute_force(design.schedules("listed")[0].trials, 12, 0.01, 0.01) - 1))
    result = cuewise.compare(
        design, learner, parameters=named((12, 0.01, 0.01)) | dict([limit.split("=")]), order="listed", at=[19]
    )
    assert result.trusted and result.choices["batch"].item() == pytest.approx(expected, abs=0.01)


@pytest.mark.slow
def test_the_sweep_for_large_groups_finds_the_modes_that_quadrature_does(monkeypatch):
    """Three cues count as large here. They have a mode each, and the outcomes have feedback on different trials."""
    monkeypatch.setattr(large_groups, "FEW", 2)
    monkeypatch.setattr(gibbs, "WIDTHS", {})
    monkeypatch.setattr(gibbs, "_block", None)
    design = cuewise.parse_design(
        '[[stage]]\nrepeat = 10\ntrials = ["A.B.C -> I"]\noutcomes = ["I"]\n'
        '[[stage]]\ntrials = ["A.B -> II", "B.C -> III", "A -> ?"]\noutcomes = ["II", "III"]'
    )
    options = {"parameters": named(HARD["twins"][1]), "order": "listed", "at": [11, 12, 13]}
    agree(cuewise.compare(design, **options), cuewise.compare(design, sampler="exact", **options))


@float64
@pytest.mark.parametrize("cues", [9, 16])
@pytest.mark.optimised(False)
def test_a_large_group_s_sweep_records_the_moments_that_follow_from_its_precisions(cues):
    rng = np.random.default_rng(0)
    shown = rng.normal(size=(30, cues))
    seen = (rng.random((30, 2)) < 0.7)[:, [0, 1, 0]]  # three outcomes of two kinds
    xy, xx = shown.T @ (seen * rng.normal(size=seen.shape)), np.einsum("ti,tk,tj->ikj", shown, shown, seen)
    prior = jax.device_get(gibbs.Prior.of({"precision_shape": 2.0, "precision_rate": 0.1}, np.full(4, 5.0)))
    lanes = (np.repeat(each[..., None], 4, -1) for each in (xy, xx, np.ones(cues, bool)))
    precision, drawn, mean, variance = jax.device_get(gibbs._sweeper(prior, *lanes, rng)(np.ones((cues, 4)))[1])

    matrices = xx.T + precision.mT[:, :, None, None] * np.eye(cues)  # (sweep, chain, outcome, cue, cue)
    covariance = np.linalg.inv(matrices)
    np.testing.assert_allclose(mean, np.einsum("scjik,kj->sijc", covariance, xy), atol=1e-10)
    np.testing.assert_allclose(variance, np.einsum("scjii->sijc", covariance), rtol=1e-9)
    standard = np.einsum("scjik,sijc->kscj", np.linalg.cholesky(matrices), drawn - mean).reshape(cues, -1)
    np.testing.assert_allclose(np.cov(standard), np.eye(cues), atol=5 * np.sqrt(2 / standard.shape[1]))
