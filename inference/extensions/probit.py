"""The learner for shared variance for category outcomes, by probit regression (Paskewitz & Jones, 2023, footnote 2).

The model is declared in `generative/models/probit.py`.

The learner takes the mean field of the latent z: it replaces y by E[z | y] at its present mean weights, which the
inverse Mills ratio gives, and runs Algorithm 5 on that. It never returns to an earlier trial's z. `latent=matched` is
assumed-density filtering: it matches the posterior's mean and variance, so an expected outcome counts for less.
"""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm

from cuewise.generative.models.probit import probit_shared_variance
from cuewise.generative.models.shared_variance import PRECISION_RATE, PRECISION_SHAPE
from cuewise.inference import extending as cw
from cuewise.inference.extending import Array, Attention, Statistics, Trials, Values
from cuewise.inference.extensions.base import SHARED_VARIANCE, learner_of
from cuewise.inference.extensions.posterior.probit import LATENT_GIBBS

LATENT = cw.Parameter(
    "latent",
    "mean-field",
    "how an outcome becomes a number to learn from: as the paper describes, or more exactly",
    choices=("mean-field", "matched"),
)


type State = tuple[Attention, Statistics]


def init(parameters: Values, sizes: cw.Sizes, key: Array) -> State:
    return Attention.prior(parameters, sizes), Statistics.empty(sizes)


def inverse_mills_ratio(mean: Array) -> Array:
    """φ/Φ: how far a unit normal's mean rises when it is cut off below 0. Far out, only logarithms avoid 0/0."""
    return jnp.exp(norm.logpdf(mean) - norm.logcdf(mean))


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, cw.Beliefs]:
    attention, statistics = state
    attention = attention.update(parameters, trial, attention.posterior(statistics))
    strength = attention.weights.mean @ trial.cues
    variance = attention.weights.covariance @ trial.cues @ trial.cues
    beliefs = attention.beliefs(trial) | {"prediction": norm.cdf(strength / jnp.sqrt(1 + variance))}
    sign = 2 * trial.outcomes - 1
    if parameters["latent"] == "mean-field":
        latent = strength + sign * inverse_mills_ratio(sign * strength)
        worth = 1.0
    else:  # the normal observation that would move the mean and variance of x·w just as this outcome does
        sd = jnp.sqrt(1 + variance)
        margin = sign * strength / sd
        ratio = inverse_mills_ratio(margin)
        narrowing = ratio * (ratio + margin)
        latent = strength + sign * sd / (ratio + margin)
        worth = narrowing / (1 + variance * (1 - narrowing))
    return (attention, statistics.learn(trial._replace(outcomes=latent, feedback=worth * trial.feedback), 1.0)), beliefs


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
    citation="after Paskewitz & Jones, 2023",
    declaration=probit_shared_variance,
    # Under a smaller α, consistent feedback would leave τ² too large to compute with.
    parameters=(replace(PRECISION_SHAPE, valid="[0.5, 1e6]"), PRECISION_RATE),
    quantities=SHARED_VARIANCE.quantities,
    samplers=(LATENT_GIBBS,),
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
