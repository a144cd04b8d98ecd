"""Hard models, written as a user would write them, each with an exact answer that shares no code with cuewise.

`python tests/battery.py` prints the table of the manual.
"""

import runpy
import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions as dist
from scipy import special, stats

import cuewise
from cuewise.extending import BAYESIAN_DERIVED_ATTENTION, RESPONSE_SCALE, WEIGHT, Learner, Model, observe

SEEDS = range(5)
NEAR_ZERO = np.geomspace(1e-9, 12, 20_000)
LINE = np.unique(np.r_[-NEAR_ZERO, NEAR_ZERO, np.linspace(-3, 3, 600_000)])  # fine enough for any peak below


def design(*trials, repeat, tests):
    return cuewise.parse_design(f"[[stage]]\nrepeat = {repeat}\ntrials = {list(trials)}\n[[stage]]\ntrials = {tests}")


APART = design("A+", "B-", repeat=20, tests=["A?", "B?"])
TOGETHER = design("A.B+", repeat=12, tests=["A?"])
TWINS = design("A.X -> I", "B -> II", repeat=10, tests=["A -> ?"])


def user_learner(name, weights, noise=lambda prediction: dist.Normal(prediction, 1.0)):
    """A learner that learns nothing, for a regression whose `weights(shape)` have a prior of their own."""

    def declaration(trials):
        prediction = numpyro.deterministic("prediction", trials.cues @ weights(trials.sizes[:2]))
        with numpyro.handlers.mask(mask=trials.feedback):
            numpyro.sample("outcome", noise(prediction), obs=trials.outcomes)

    return with_model(Model(name=name, declaration=declaration, parameters=(), quantities=(WEIGHT,)))


def with_model(model):
    return Learner(
        name="idle",
        model=model,
        parameters=(RESPONSE_SCALE,),
        init=lambda parameters, sizes, key: (),
        step=lambda parameters, state, trial: (state, {"prediction": 0 * trial.outcomes}),
    )


def independent(prior):
    return lambda shape: numpyro.sample("weight", prior().expand(shape))


def mixture(shares, means, sds):
    """Weights with a prior that is a mixture of normals, and its log density."""

    def prior():
        return dist.MixtureSameFamily(
            dist.Categorical(jnp.array(shares)), dist.Normal(jnp.array(means), jnp.array(sds))
        )

    def log_prior(w):
        return special.logsumexp(stats.norm.logpdf(w[..., None], means, sds), b=shares, axis=-1)

    return independent(prior), log_prior


def horseshoe(shape):
    local = numpyro.sample("local", dist.HalfCauchy(1.0).expand(shape))
    return numpyro.deterministic("weight", 0.01 * local * numpyro.sample("unit", dist.Normal().expand(shape)))


def log_horseshoe(w):
    half_square = np.minimum((w / 0.01) ** 2 / 2, 1e300)
    return np.log(np.where(half_square < 500, np.exp(half_square % 500) * special.exp1(half_square), 1 / half_square))


def funnel(shape):
    log_sd = numpyro.sample("log_sd", dist.Normal(-3, 1.5).expand(shape))
    return numpyro.sample("weight", dist.Normal(0, jnp.exp(log_sd)))


def log_funnel(w):
    log_sd, coarse = np.linspace(-14, 6, 400), np.geomspace(1e-9, 12, 4000)
    logs = stats.norm.logpdf(coarse[:, None], 0, np.exp(log_sd)) + stats.norm.logpdf(log_sd, -3, 1.5)
    return np.interp(np.log(abs(w)), np.log(coarse), special.logsumexp(logs, 1))


def product(shape):
    salience, strength = (numpyro.sample(name, dist.Normal(0, 0.3).expand(shape)) for name in ("salience", "strength"))
    return numpyro.deterministic("weight", salience * strength)


def notch(shape):
    """A narrow mode that is written as a factor, so that no draw from the prior hints at it."""
    weight = numpyro.sample("weight", dist.Normal(0, 0.2).expand(shape))
    numpyro.factor("notch", jnp.log1p(3000 * jnp.exp(-(((weight - 0.8) / 0.002) ** 2) / 2)).sum())
    return weight


def log_notch(w):
    return stats.norm.logpdf(w, 0, 0.2) + np.log1p(3000 * np.exp(-(((w - 0.8) / 0.002) ** 2) / 2))


def all_alike(shape):
    """Either all weights are near .3, or all are free. The choice between the two is summed out by hand."""
    weight = numpyro.sample("weight", dist.Normal().expand(shape))
    numpyro.factor(
        "alike", jnp.logaddexp(0, (dist.Normal(0.3, 0.02).log_prob(weight) - dist.Normal().log_prob(weight)).sum())
    )
    return weight


def exact_all_alike(case):
    means, variances = np.array([0, 0.3]), np.array([1, 0.02**2])
    chances = special.softmax(6 * stats.norm.logpdf(1, means, np.sqrt(variances + 1 / 3)))
    return choice(chances @ (means + variances / (variances + 1 / 3) * (1 - means)))


def choice(prediction):
    return special.expit(5 * (2 * prediction - 1))


def on_a_line(log_prior, log_noise=stats.norm.logpdf):
    """The exact choices on APART, in the listed order, where each weight has a posterior of its own."""

    def exact(case):
        logs, found = log_prior(LINE), []
        for trial in case.at:
            density = special.softmax(logs + (trial - 1) // 2 * log_noise(trial % 2 - LINE))
            found.append(choice(np.trapezoid(density * LINE, LINE) / np.trapezoid(density, LINE)))
        return found

    return exact


def by_components(shares, sds, noise_sd):
    """The exact choices on TOGETHER under a mixture prior with means of 0, by listing each cue's component."""

    def exact(case):
        first, second = np.meshgrid(np.square(sds), np.square(sds))
        found = []
        for trial in case.at:
            total = first + second + noise_sd**2 / (trial - 1)
            chance = np.outer(shares, shares) * stats.norm.pdf(1, 0, np.sqrt(total))
            found.append(choice(np.average((first + second * (trial <= 12)) / total, weights=chance)))
        return found

    return exact


def unknown_noise(trials):
    """Either the cue matters, or the outcomes are noisy."""
    weight = numpyro.sample("weight", dist.Normal(0, 0.12).expand(trials.sizes[:2]))
    observe(trials, trials.cues @ weight, 1 / numpyro.sample("precision", dist.Gamma(1.0, 0.01)))


def exact_unknown_noise(case):
    found = []
    for trial in case.at:
        logs = stats.norm.logpdf(LINE, 0, 0.12) - (1 + (trial - 1) / 2) * np.log(
            0.01 + (trial - 1) * (1 - LINE) ** 2 / 2
        )
        density = special.softmax(logs)
        found.append(choice(np.trapezoid(density * LINE, LINE) / np.trapezoid(density, LINE)))
    return found


def by_quadrature(case):
    found = cuewise.compare(case.design, parameters=case.parameters, order="listed", at=case.at, sampler="exact")
    return found.choices["batch"]


class Case(NamedTuple):
    learner: Learner
    exact: object
    at: list
    design: object = APART
    parameters: dict | None = None


def mixture_case(name, at, *components, noise_sd=1.0):
    weights, log_prior = mixture(*components)
    learner = user_learner(name, weights, lambda mean: dist.Normal(mean, noise_sd))
    return Case(learner, on_a_line(log_prior, stats.norm(0, noise_sd).logpdf), at)


def sceptical(design, at, *values):
    names = ("precision_shape", "precision_rate", "noise_variance")
    return Case(BARE, by_quadrature, at, design, dict(zip(names, values, strict=True)))


def declared(name):
    """A case of `inputs/declarations.py`, whose exact answer is for the first outcome."""
    ((declaration, trials, at, rule, scale, exact),) = [each for each in DECLARED["CASES"] if each[0].__name__ == name]
    learner = replace(with_model(Model(name=name, declaration=declaration, parameters=())), response=rule)
    return Case(learner, lambda case: [exact], [at], written(trials), {"response_scale": scale})


def written(trials):
    """The design of trials such as `AB+`, `A1` and `A?`."""
    marks = {"+": "+", "-": "-", "?": "?", "1": " -> I", "2": " -> II", "3": " -> III"}
    listed = [".".join(each[:-1]) + marks[each[-1]] for each in trials]
    return cuewise.parse_design(f"[[stage]]\ntrials = {listed}")


DECLARED = runpy.run_path(str(Path(__file__).parent / "inputs" / "declarations.py"))
BARE = with_model(replace(BAYESIAN_DERIVED_ATTENTION.model, samplers=()))
CASES = {
    "Spike and slab": mixture_case("spike", [25, 41], [0.99, 0.01], [0.0, 0.0], [0.001, 1.0]),
    "Three kinds of weight": mixture_case("three", [13, 41], [0.9, 0.099, 0.001], [0.0, 0.4, 1.0], [0.02] * 3),
    "A narrow mode, 1 in 10⁶": mixture_case("rare", [17, 41], [1 - 1e-6, 1e-6], [0.0, 0.8], [0.05, 1e-4], noise_sd=0.5),
    "A narrow mode, as a factor": Case(user_learner("notch", notch), on_a_line(log_notch), [13, 41]),
    "Six weights in one mode, as a factor": Case(
        user_learner("alike", all_alike),
        exact_all_alike,
        [19],
        design(*(f"{cue}+" for cue in "ABCDEF"), repeat=3, tests=["A?"]),
    ),
    "Horseshoe": Case(user_learner("horseshoe", horseshoe), on_a_line(log_horseshoe), [25, 41]),
    "Laplace": Case(
        user_learner("laplace", independent(lambda: dist.Laplace(0, 0.1))), on_a_line(lambda w: -10 * abs(w)), [25, 41]
    ),
    "Funnel": Case(user_learner("funnel", funnel), on_a_line(log_funnel), [17, 41]),
    "A product of two weights": Case(
        user_learner("product", product), on_a_line(lambda w: np.log(special.k0(abs(w) / 0.09))), [29, 41]
    ),
    "Heavy-tailed noise against the prior": Case(
        user_learner("conflict", independent(lambda: dist.Normal(0, 0.1)), lambda mean: dist.Cauchy(mean, 0.02)),
        on_a_line(lambda w: stats.norm.logpdf(w, 0, 0.1), lambda error: stats.cauchy.logpdf(error, 0, 0.02)),
        [13, 15],
    ),
    "Unknown noise": Case(
        with_model(Model(name="noise", declaration=unknown_noise, parameters=(), quantities=(WEIGHT,))),
        exact_unknown_noise,
        [10, 17],
        design("A+", repeat=16, tests=["A?"]),
    ),
    "Spike and slab on a compound": Case(
        user_learner(
            "compound", mixture([0.999, 0.001], [0.0, 0.0], [0.01, 1.0])[0], lambda mean: dist.Normal(mean, 0.3)
        ),
        by_components([0.999, 0.001], [0.01, 1.0], 0.3),
        [3, 13],
        TOGETHER,
    ),
    "Shared variance on `value` (9, .015, .25)": sceptical("value", [41], 9, 0.015, 0.25),
    "Shared variance on `backward-blocking` (4.5, .01, .01)": sceptical("backward-blocking", [], 4.5, 0.01, 0.01),
    "Shared variance on 10 × (A.X → I, B → II) (10, .015, .005)": sceptical(TWINS, [3, 21], 10, 0.015, 0.005),
    "A latent cause of cues and outcome": declared("latent_cause"),
    "A network of two tanh units": declared("tanh_network"),
    "A point mass": declared("point_mass"),
    "A vague hierarchy of 16 weights": declared("vague_hierarchy"),
    "A Categorical outcome": declared("categorical"),
    "`obs_mask`": declared("with_obs_mask"),
    "Ordered weights, by `ImproperUniform`": declared("ordered"),
}


def trials_of(name):
    """For each seed: whether the reference was trusted, and its largest error in a choice probability."""
    case, found = CASES[name], []
    with warnings.catch_warnings(action="ignore", category=cuewise.CuewiseWarning):
        exact = np.asarray(case.exact(case))
        for seed in SEEDS:
            options = {"parameters": case.parameters, "order": "listed", "at": case.at, "seed": seed}
            result = cuewise.compare(case.design, case.learner, **options)
            found.append((result.trusted, abs(result.choices["batch"] - exact).max()))
    return found


if __name__ == "__main__":
    for name in CASES:
        trusted, errors = np.transpose(trials_of(name))
        print(f"| {name} | {trusted.sum():.0f} | {errors[trusted == 1].max(initial=0):.3f} |", flush=True)
