"""Shared variance for category outcomes, by probit regression (Paskewitz & Jones, 2023, footnote 2).

    w_ij ~ Normal(0, τ_i²),   z_j ~ Normal(x·w_j, 1),   y_j = 1 if z_j > 0, and otherwise 0

The noise is fixed at 1, since changing it would be the same as changing β. The prediction is P(y_j = 1).

The learner takes the mean field of the latent z: it replaces y by E[z | y] at its present mean weights, and runs
Algorithm 5 on that. It never returns to an earlier trial's z. With `latent=matched` it matches the posterior's
mean and variance instead, so that an expected outcome counts for less than a surprise.
"""

from dataclasses import replace
from functools import partial

import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy.stats import norm
from numpyro.distributions import Bernoulli, Normal
from scipy.special import log_ndtr, ndtr, ndtri_exp

from cuewise.inference import extending as cw
from cuewise.inference.extending import Array, Attention, Statistics, Trials, Values
from cuewise.inference.extensions.base import RATE, SHAPE, SHARED_VARIANCE, learner_of, variances
from cuewise.inference.extensions.samplers.numpy_chains import Record, Sweeps, walking
from cuewise.inference.extensions.samplers.variance_moves import Jumps, Regressions, Swept
from cuewise.inference.regression import assumptions

LATENT = cw.Parameter(
    "latent",
    "mean-field",
    "how an outcome becomes a number to learn from: as the paper describes, or more exactly",
    choices=("mean-field", "matched"),
)
ANGLES = (1.5, 0.5, 0.15)  # of the reference's turns towards a fresh draw from the prior


def probit_shared_variance(
    trials: Trials, precision_shape: Array = SHAPE.default, precision_rate: Array = RATE.default
) -> None:
    variance = variances(trials, precision_shape, precision_rate)
    numpyro.deterministic("attention", variance[:, 0])
    with numpyro.plate("outcomes", trials.sizes.outcomes, dim=-1):
        with numpyro.plate("cues", trials.sizes.cues, dim=-2):
            strength = trials.cues @ numpyro.sample("weight", Normal(0, jnp.sqrt(variance)))
        numpyro.deterministic("prediction", norm.cdf(strength))
        odds = norm.logcdf(strength) - norm.logcdf(-strength)  # exact where the probability would round to 1
        with numpyro.plate("trials", trials.sizes.trials, dim=-2), numpyro.handlers.mask(mask=trials.feedback):
            numpyro.sample("outcome", Bernoulli(logits=odds), obs=trials.outcomes)


type State = tuple[Attention, Statistics]


def init(parameters: Values, sizes: cw.Sizes, key: Array) -> State:
    return Attention.prior(parameters, sizes), Statistics.empty(sizes)


def lift(mean: Array) -> Array:
    """How far a normal's mean rises when it is cut off below 0. Far out, it is 0/0 unless taken in logarithms."""
    return jnp.exp(norm.logpdf(mean) - norm.logcdf(mean))


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, cw.Beliefs]:
    attention, statistics = state
    attention = attention.update(parameters, trial, attention.posterior(statistics))
    strength, doubt = attention.weights.mean @ trial.cues, attention.weights.covariance @ trial.cues @ trial.cues
    beliefs = attention.beliefs(trial) | {"prediction": norm.cdf(strength / jnp.sqrt(1 + doubt))}
    side = 2 * trial.outcomes - 1
    if parameters["latent"] == "mean-field":
        latent, worth = strength + side * lift(side * strength), 1.0
    else:  # the normal observation that would move the mean and variance of x·w just as this outcome does
        spread = jnp.sqrt(1 + doubt)
        margin = side * strength / spread
        narrowing = lift(margin) * (lift(margin) + margin)
        latent, worth = strength + side * spread / (lift(margin) + margin), narrowing / (1 + doubt * (1 - narrowing))
    return (attention, statistics.learn(trial._replace(outcomes=latent, feedback=worth * trial.feedback), 1.0)), beliefs


def walk(parameters: Values, trials: Trials, rng: np.random.Generator) -> Sweeps:
    """The reference. Given z the model is linear. Those steps crawl once weights are large, so two more ignore z."""
    taught = trials.feedback.any(1)
    kinds, kind = np.unique(trials.cues[taught], axis=0, return_inverse=True)
    counts = np.zeros((2, len(kinds), trials.sizes.outcomes), int)  # of each kind of trial, by y
    trial, outcome = np.nonzero(trials.feedback[taught])
    happened = trials.outcomes[taught][trial, outcome].astype(int)
    np.add.at(counts, (happened, kind[trial], outcome), 1)
    cell_y, cell_kind, cell_outcome = np.nonzero(counts)  # trials in one cell have the same likelihood
    repeats, side = counts[counts > 0], 2.0 * cell_y[:, None] - 1
    by_outcome = np.arange(trials.sizes.outcomes)[:, None] == cell_outcome
    cell = np.repeat(np.arange(len(repeats)), repeats)
    jumps = Jumps(parameters, trials._replace(outcomes=np.ones_like(trials.outcomes)), rng, size=3.0)
    leader = jumps.same.argmax(1)  # cues that have met accept a move together, as the first of them does
    place = np.tril(jumps.same, -1).sum(1, keepdims=True)  # of each cue in its group
    bearing = (jumps.same @ (kinds[cell_kind] != 0).T)[:, None] * by_outcome * repeats  # (cue, outcome, cell)

    def margin(weight: Array) -> Array:
        return side * np.tensordot(kinds, weight, 1)[cell_kind, cell_outcome]

    def fit(weight: Array) -> Array:
        """The log likelihood (cue, outcome, walker) of the trials of each cue's group."""
        return np.tensordot(bearing, log_ndtr(margin(weight)), 1)

    def read(swept: Swept, index: int) -> Record:
        cues = trials.cues[index]
        linear, doubt = swept.record(cues), np.tensordot(np.outer(cues, cues), swept.covariance)
        mean = ndtr(linear["prediction.mean"] / np.sqrt(1 + doubt))
        return linear | {"prediction": ndtr(linear["prediction"]), "prediction.mean": mean}

    data = Regressions.shared(kinds.T @ counts.sum(0), np.einsum("ki,kl,kj->ilj", kinds, kinds, counts.sum(0)))
    variance = jumps.start()
    weight = np.sqrt(variance)[:, None] * rng.standard_normal(data.xy.shape)
    while True:
        current = fit(weight)
        for angle in ANGLES:  # these leave the prior as it is, so the likelihood alone decides
            fresh = np.sqrt(variance)[:, None] * rng.standard_normal(weight.shape)
            turned = np.cos(angle) * weight + np.sin(angle) * fresh
            accepted = jumps.accept((proposed := fit(turned)) - current)[leader]
            weight, current = np.where(accepted, turned, weight), np.where(accepted, proposed, current)
        for turn in range(place.max() + 2):  # a new τ² takes its weights with it: whole groups, then one cue of each
            if turn == 0:
                proposal = variance * np.exp(rng.normal(0, 0.7, variance.shape))[leader]
                odds = jumps.log_prior(proposal) - jumps.log_prior(variance)
                offers = jumps.propose()
            else:
                proposal = np.where(place == turn - 1, offers, variance)
                odds = jumps.importance(proposal) - jumps.importance(variance)
            scaled = weight * np.sqrt(proposal / variance)[:, None]
            accepted = jumps.accept(((proposed := fit(scaled)) - current).sum(1) + jumps.same @ odds)[leader]
            weight, current = np.where(accepted[:, None], (scaled, proposed), (weight, current))
            variance = np.where(accepted, proposal, variance)

        margins = margin(weight)
        tail = log_ndtr(margins)[cell] - rng.standard_exponential((len(cell), weight.shape[-1]))
        latent = side * np.add.reduceat(margins[cell] - ndtri_exp(tail), repeats.cumsum() - repeats)  # Σ z, by cell
        swept = jumps.sweep(data._replace(xy=(kinds[cell_kind].T[:, None] * by_outcome) @ latent), variance)
        weight, variance = swept.weight, swept.following
        # The Gibbs step integrated out the weights that have no data, so they must follow their new τ².
        unmet = np.einsum("iijw->ijw", data.xx) == 0
        weight = np.where(unmet, weight * np.sqrt(variance / swept.variance)[:, None], weight)
        yield partial(read, swept)


def check(parameters: Values, trials: Trials) -> None:
    sized = ~np.isin(trials.outcomes, (0, 1)) & trials.feedback
    if sized.any():
        raise cw.InputError(
            f"probit is for categories, which happen or do not, but trial {sized.any(1).argmax() + 1} has an outcome "
            f"of size {trials.outcomes[sized][0]:g}. Use bayesian-derived-attention for outcomes with sizes"
        )
    SHARED_VARIANCE.check({**parameters, "noise_variance": 1.0}, trials)


def moments(parameters: Values, trials: Trials) -> dict[str, Array]:
    """Consistent feedback does not bound a weight, so only the prior's moments are sure to exist."""
    return {"attention": parameters["precision_shape"], "weight": 2 * parameters["precision_shape"]}


MODEL = cw.Model(
    name="probit-shared-variance",
    summary="Shared variance for category outcomes, by probit regression",
    declaration=probit_shared_variance,
    # Under a smaller α, consistent feedback would leave τ² too large to compute with.
    parameters=(replace(SHAPE, valid="[0.5, 1e6]"), RATE),
    quantities=SHARED_VARIANCE.quantities,
    samplers=(
        walking(
            "Gibbs sampling on latent outcomes, with jumps",
            walk,
            max_trials=3000,
            target_mcse=0.005,
            assumes=assumptions.probit_shared_variance,
            ignores_order=True,
        ),
    ),
    check=check,
    moments=moments,
)

PROBIT_ATTENTION = learner_of(
    MODEL,
    LATENT,
    name="probit-attention",
    summary="Algorithm 5 on the expected latent outcome of a probit",
    init=init,
    step=step,
    response="matching",
)
