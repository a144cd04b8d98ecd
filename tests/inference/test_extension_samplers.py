"""The extensions' samplers, against brute force on small designs. Each oracle follows the model's equations."""

import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import cuewise
from cuewise.generative.trials import Trials
from cuewise.inference.reference.summaries import Reference
from cuewise.inference.registry import LEARNERS

pytestmark = pytest.mark.optimised(False)

# A reversal, a trial without feedback in the middle, an outcome that comes late, and two tests.
POSSIBLE = np.array([[1, 0]] * 2 + [[1, 1]] * 6, bool)
TRIALS = Trials(
    cues=np.array([[1, 1], [1, 1], [1, 0], [1, 0], [1, 1], [0.5, 1], [1, 0], [1, 1]]),
    outcomes=np.array([[1.0, 0], [1, 0], [0, 0], [1, 0], [0, 1], [0, 1], [0, 0], [0, 0]]),
    possible=POSSIBLE,
    feedback=POSSIBLE & np.array([1, 1, 0, 1, 1, 1, 0, 0], bool)[:, None],
)
SCEPTICAL = {"precision_shape": 6, "precision_rate": 0.03, "noise_variance": 0.03}
LIMITS = {
    "drifting-attention": {"drift_variance": 0},
    "change-point-attention": {"change_probability": 0},
    "sparse-attention": {"slab_probability": 1},
}


def reference(name, parameters, trials, at, draws=4000, sampler=0):
    learner = LEARNERS[name]
    values, model = learner.values(parameters), learner.model
    found = Reference(model, model.samplers[sampler], learner.response, values, trials, np.random.default_rng(0), int)
    found.draw(dict.fromkeys(at, draws))
    return found.summaries


def assert_agrees(row, exact):
    unseen = 1 / (4 * row.draws)  # the error from a possibility too rare to have been drawn, which no MCSE shows
    for name, mean in exact.items():
        if name != "weight.sd":
            found = row.estimates[name]
            assert np.all(abs(found.mean - mean) <= 4.5 * (found.mcse + unseen)), (name, found.mean, mean, found.mcse)
    # An sd has a relative error of about 1 / sqrt(ESS), for tails as heavy as these.
    np.testing.assert_allclose(row.estimates["weight"].sd, exact["weight.sd"], rtol=4.5 / np.sqrt(row.ess))


def variance_grid(values, points):
    """τ², evenly spaced in its logarithm, and the prior mass of each."""
    variance = np.geomspace(values["precision_rate"] / values["precision_shape"] / 12, 60, points)
    return variance, variance * stats.invgamma.pdf(variance, values["precision_shape"], scale=values["precision_rate"])


def structures(name, values, length):
    """Each discrete possibility: its prior, which cues are attended, and Cov(w(t), w(s)) as a·τ² + b."""
    step = np.arange(1, length + 1)
    if name == "drifting-attention":
        yield 1, np.ones(2), np.ones((length, length)), values["drift_variance"] * np.minimum.outer(step, step)
    elif name == "sparse-attention":
        for attended in product([0, 1], repeat=2):
            prior = stats.bernoulli.pmf(attended, values["slab_probability"]).prod()
            yield prior, np.array(attended), np.ones((length, length)), 0
    else:
        for changes in product([0, 1], repeat=length - 1):
            segment = np.cumsum([0, *changes])
            prior = stats.bernoulli.pmf(changes, values["change_probability"]).prod()
            yield prior, np.ones(2), segment[:, None] == segment, 0


def normal_oracle(name, values, index):
    grid, mass = variance_grid(values, 26)
    pairs, mass = np.array(list(product(grid, grid))), np.outer(mass, mass).ravel()
    trials, parts = Trials(*(part[: index + 1] for part in TRIALS.before(index))), []
    for prior, attended, a, b in structures(name, values, index + 1):
        over_time = (attended * pairs)[..., None, None] * a + b  # (grid, cue, trial, trial)
        weight, mean, second = prior * mass, [], []
        for seen, outcomes in zip(trials.feedback.T, trials.outcomes.T, strict=True):
            x, y = trials.cues[seen].T, outcomes[seen]
            noise = (over_time[..., seen, :][..., seen] * x[:, None] * x[..., None]).sum(1)
            inverse = np.linalg.inv(noise + values["noise_variance"] * np.eye(len(y)))
            weight = weight * np.exp(-inverse @ y @ y / 2) * np.sqrt(np.linalg.det(inverse))
            link = over_time[..., index, seen] * x
            mean.append(link @ inverse @ y)
            second.append(mean[-1] ** 2 + over_time[..., index, index] - (link @ inverse * link).sum(-1))
        parts.append((weight, np.stack(mean, -1), np.stack(second, -1), attended * pairs, attended + 0 * pairs))
    weight, *rest = map(np.concatenate, zip(*parts, strict=True))
    mean, second, attention, attended = (np.average(each, 0, weight) for each in rest)
    exact = {"prediction": trials.cues[index] @ mean, "weight": mean, "attention": attention}
    return exact | {"weight.sd": np.sqrt(second - mean**2)} | ({"attended": attended} if "sparse" in name else {})


@pytest.mark.parametrize("prior", [{"noise_variance": 0.2}, SCEPTICAL], ids=["mild", "sceptical"])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("drifting-attention", {"drift_variance": 0.02}),
        ("change-point-attention", {"change_probability": 0.1}),
        ("sparse-attention", {"slab_probability": 0.3}),
    ],
)
@pytest.mark.slow
def test_each_sampler_matches_brute_force(name, parameters, prior):
    for index, row in reference(name, parameters | prior, TRIALS, [0, 4, 7]).items():
        assert_agrees(row, normal_oracle(name, LEARNERS[name].values(parameters | prior), index))


@pytest.mark.parametrize(("shape", "rate", "repeats"), [(3, 0.4, 1), (4, 6, 6), (8, 0.05, 12)])
def test_probit_matches_quadrature(shape, rate, repeats):
    values = {"precision_shape": shape, "precision_rate": rate}
    trials = Trials(*(np.concatenate([np.repeat(part[:6], repeats, 0), part[6:]]) for part in TRIALS))
    grid, mass = variance_grid(values, 60)
    w = 0.05 * np.sinh(np.linspace(-6.8, 6.8, 301))  # fine near 0, for a narrow prior
    prior = stats.norm.pdf(w, 0, np.sqrt(grid)[:, None]) * np.gradient(w)
    prior /= prior.sum(1, keepdims=True)
    weights = np.stack(np.meshgrid(w, w, indexing="ij"))

    for index, row in reference("probit-attention", values, trials, [2 * repeats, 6 * repeats]).items():
        wanted = np.array(
            [np.ones_like(weights[0]), *weights, *weights**2, stats.norm.cdf(weights.T @ trials.cues[index]).T]
        )
        sums = []
        for seen, outcomes in zip(trials.before(index).feedback.T, trials.outcomes.T, strict=True):
            signed, counts = np.unique(trials.cues[seen] * (2 * outcomes[seen, None] - 1), axis=0, return_counts=True)
            likelihood = np.exp(np.tensordot(counts, stats.norm.logcdf(np.tensordot(signed, weights, 1)), 1))
            sums.append(prior @ (likelihood * wanted) @ prior.T)  # (wanted, τ², τ²)
        posterior = np.outer(mass, mass) * sums[0][0] * sums[1][0]
        posterior /= posterior.sum()
        means = np.stack([(each / each[0] * posterior).sum((1, 2)) for each in sums], -1)
        exact = {"weight": means[1:3], "weight.sd": np.sqrt(means[3:5] - means[1:3] ** 2), "prediction": means[5]}
        assert_agrees(row, exact | {"attention": grid @ np.stack([posterior.sum(1), posterior.sum(0)], -1)})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "prior"),
    [
        ("value", (9, 0.015, 0.25)),
        ("backward-blocking", (4.5, 0.01, 0.01)),
        ("learned-predictiveness", (10, 0.015, 0.005)),
    ],
)
def test_at_its_limit_each_sampler_finds_every_mode_of_shared_variance(design, prior):
    """On these, Gibbs sampling without jumps is wrong by as much as .38."""
    prior, trials = dict(zip(SCEPTICAL, prior, strict=True)), cuewise.load_design(design).schedules("listed")[0].trials
    at = [6, len(trials.cues) - 2]
    exact = reference("bayesian-derived-attention", prior, trials, at, 10, sampler=1)
    for name, limit in LIMITS.items():
        for index, row in reference(name, prior | limit, trials, at).items():
            wanted = exact[index].estimates
            assert_agrees(row, {each: wanted[each].mean for each in wanted} | {"weight.sd": wanted["weight"].sd})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("drifting-attention", {"drift_variance": 0.05, "noise_variance": 0.1}),
        ("change-point-attention", {"change_probability": 0.2, "noise_variance": 0.05}),
        ("sparse-attention", {"slab_probability": 0.3, "noise_variance": 0.05}),
        ("probit-attention", {"precision_rate": 4}),
    ],
)
def test_each_reference_is_calibrated_where_its_extension_matters(name, parameters):
    design = cuewise.parse_design('[[stage]]\nrepeat = 4\ntrials = ["A.X -> I", "A -> ?", "B -> II", "A -> I"]')
    found = cuewise.calibrate(design, name, parameters=parameters, simulations=100)
    assert found.passed, found


def test_if_every_trial_brings_a_change_nothing_carries_over():
    design = cuewise.parse_design('[[stage]]\nrepeat = 3\ntrials = ["A+"]')
    result = cuewise.compare(design, "change-point-attention", parameters={"change_probability": 1})
    np.testing.assert_allclose(result.choices[["streaming", "batch"]], 1 / (1 + np.exp(5)))


def test_a_design_too_long_for_the_change_point_sampler_is_refused():
    design = cuewise.parse_design('[[stage]]\nrepeat = 1001\ntrials = ["A+"]')
    with pytest.raises(cuewise.InputError, match="up to 1,000 trials"):
        cuewise.compare(design, "change-point-attention")


@pytest.mark.slow
@pytest.mark.parametrize(("point", "rare_wins"), [((3, 0.4, 1, 0.5, 5), False), ((3, 9, 0.5, 0.6, 10), True)])
def test_the_manual_s_quadrature_of_the_sparse_model_agrees_with_its_sampler(point, rare_wins):
    sizes = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "examples" / "sparse_quadrature.py"))["sizes"]
    values = dict(zip([*SCEPTICAL, "slab_probability", "response_scale"], point, strict=True))
    found = cuewise.compare("inverse-base-rate", "sparse-attention", parameters=values, at=[], draws=16_000).effects
    exact = np.repeat(sizes(*point), 2)
    assert (abs(found["batch"] - exact) < 4 * found["mcse"]).all()
    assert (exact[0] > 0.02) == rare_wins and found["streaming"][0] < -0.02
