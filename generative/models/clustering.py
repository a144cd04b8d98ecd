"""The Dirichlet process mixture behind Anderson's (1991) rational model, as Kruschke (2006) applies it.

Trials fall into clusters by a Chinese restaurant process with concentration a = (1 − c)/c, for coupling c: a trial
joins each earlier trial with weight 1, or founds a cluster with weight a. A cluster has a rate for every cue and
for the outcome, each with a uniform prior, and an absent cue is an observed 0. Only trials with feedback are kept.

The model generates cues as well as outcomes:

>>> from numpyro.infer import Predictive
>>> asked = np.ones((4, 2), bool)
>>> trials = Trials(cues=None, outcomes=None, possible=asked, feedback=asked)
>>> Predictive(clustering, num_samples=5)(jax.random.key(0), trials, cue_count=3)["cue"].shape
(5, 4, 3)

Its rates integrate out, leaving counts: `Tallies` holds those, for the learners and samplers too.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.distributions import Bernoulli, Categorical, Dirichlet, Uniform

from cuewise.generative.models.outcome_coding import OUTCOME_CODING, observe
from cuewise.generative.parameters import Parameter
from cuewise.generative.trials import Array, Trials

COUPLING = Parameter(
    "coupling",
    0.3,
    "c, the prior probability that two trials share a cluster",
    "[1e-6, 0.999999]",
    (0.05, 0.95),
    scale="linear",
)


def clustering(
    trials: Trials,
    coupling: Array = COUPLING.default,
    outcome_coding: str = str(OUTCOME_CODING.default),
    cue_count: int | None = None,  # needed only where `trials.cues` is None
) -> None:
    length, outcomes = trials.possible.shape
    exclusive = is_exclusive(outcomes, outcome_coding)
    kept = trials.feedback.any(-1)

    with numpyro.plate("possible clusters", length):
        # θ ~ Uniform for each cue; π ~ Dirichlet over outcomes, or Uniform for each if they come separately.
        cue_rate = numpyro.sample("cue_rate", Uniform().expand([cue_count or trials.sizes.cues]).to_event())
        uniform = Dirichlet(jnp.ones(outcomes)) if exclusive else Uniform().expand([outcomes]).to_event()
        outcome_rate = numpyro.sample("outcome_rate", uniform)

    with numpyro.plate("trials", length):
        # z ~ Chinese restaurant process; x ~ Bernoulli(θ_z); y ~ Categorical(π_z).
        cluster = numpyro.deterministic("cluster", chinese_restaurant(kept, concentration(coupling)))
        cue = Bernoulli(jnp.take(cue_rate, cluster, axis=0)).to_event(1)
        cues = numpyro.sample("cue", cue.mask(kept), obs=trials.cues)
        came = observe(trials, jnp.take(outcome_rate, cluster, axis=0), exclusive)

    record_quantities(trials._replace(cues=cues, outcomes=came), cluster, coupling, exclusive)


def chinese_restaurant(kept: Array, concentration: Array) -> Array:
    """Each trial's cluster. It joins each earlier kept trial with weight 1, or itself with weight `concentration`."""
    weight = np.tri(len(kept), k=-1) * kept + concentration * np.eye(len(kept))
    cluster = numpyro.sample("joins", Categorical(weight / weight.sum(1, keepdims=True)))
    for _ in range(len(kept).bit_length()):  # follow the joins back: a cluster is named after its founder
        cluster = jnp.take(cluster, cluster)
    return cluster


def record_quantities(trials: Trials, cluster: Array, coupling: Array, exclusive: bool) -> None:
    """Record what a comparison needs at each trial, from the clusters of the earlier ones."""
    earlier = np.tri(len(cluster), k=-1) * trials.feedback.any(-1)  # (trial, trial)
    member = jax.nn.one_hot(cluster, len(cluster))  # (trial, cluster)
    by_trial = Tallies.of(trials)
    before = jax.vmap(lambda counted: by_trial.grouped(counted * member.T))(earlier)
    joint, cue_probability = jax.vmap(lambda tallies, x: tallies.forecast(x, coupling, exclusive))(before, trials.cues)
    # P(outcome | cues, earlier trials) is the mean of "prediction" weighted by "cue_probability".
    numpyro.deterministic("prediction", joint / cue_probability[:, None])
    numpyro.deterministic("cue_probability", cue_probability)
    numpyro.deterministic("clusters", 1.0 * (before.size > 0).sum(-1))
    together = jnp.einsum("ts,si,sj->tij", earlier, by_trial.cues, by_trial.cues)
    numpyro.deterministic("co_assignment", jax.vmap(Tallies.co_assignment)(before, together))


def concentration(coupling: Array) -> Array:
    return (1 - coupling) / coupling


def is_exclusive(outcomes: int, outcome_coding: str) -> bool:
    """Whether the outcomes are the values of one feature, rather than a yes-or-no feature each."""
    return outcomes > 1 and outcome_coding == "joint"


class Tallies(NamedTuple):
    """The counts in each cluster. Empty clusters fill the spare places."""

    size: Array  # (cluster,) trials
    cues: Array  # (cluster, cue) trials with this cue
    outcomes: Array  # (cluster, outcome) trials on which it came
    asked: Array  # (cluster, outcome) trials on which it got feedback

    @classmethod
    def empty(cls, clusters: int, cues: int, outcomes: int) -> "Tallies":
        return cls(jnp.zeros(clusters), *(jnp.zeros((clusters, width)) for width in (cues, outcomes, outcomes)))

    @classmethod
    def of(cls, trials: Trials) -> "Tallies":
        """What each trial adds to its cluster: nothing, unless it has feedback."""
        kept = 1.0 * trials.feedback.any(-1)
        asked = 1.0 * trials.feedback
        return cls(kept, trials.cues * kept[..., None], trials.outcomes * asked, asked)

    def grouped(self, members: Array) -> "Tallies":
        """The tallies of clusters made of these, as `members` (cluster, trial) counts them."""
        return Tallies(*(members @ part for part in self))

    def plus(self, trial: "Tallies", cluster: Array, times: int = 1) -> "Tallies":
        """With one trial's tallies added to this cluster; `times=-1` takes them out."""
        here = times * (jnp.arange(len(self.size)) == cluster)
        return Tallies(*(part + jnp.tensordot(here, new, 0) for part, new in zip(self, trial, strict=True)))

    def cue_weights(self, cues: Array, coupling: Array) -> Array:
        """P(cluster, cues) (cluster,), up to a constant. The first empty place stands for a new cluster."""
        new = jnp.arange(len(self.size)) == jnp.argmin(self.size)
        prior = jnp.where(new & (self.size == 0), concentration(coupling), self.size)
        size = self.size[:, None]
        return prior * ((jnp.where(cues == 1, self.cues, size - self.cues) + 1) / (size + 2)).prod(-1)

    def outcome_rates(self, exclusive: bool) -> Array:
        """P(outcome | cluster) (cluster, outcome)."""
        return (self.outcomes + 1) / (self.size[:, None] + self.outcomes.shape[-1] if exclusive else self.asked + 2)

    def weights(self, trial: "Tallies", coupling: Array, exclusive: bool) -> Array:
        """P(cluster, cues, outcomes) (cluster,), up to a constant."""
        rate = self.outcome_rates(exclusive)
        missed = 1 if exclusive else jnp.where(trial.asked == 1, 1 - rate, 1)
        return self.cue_weights(trial.cues, coupling) * jnp.where(trial.outcomes == 1, rate, missed).prod(-1)

    def forecast(self, cues: Array, coupling: Array, exclusive: bool) -> tuple[Array, Array]:
        """P(cues, outcome) (outcome,) and P(cues) for the next trial, given these clusters."""
        weights = self.cue_weights(cues, coupling) / (self.size.sum() + concentration(coupling))
        return (weights[:, None] * self.outcome_rates(exclusive)).sum(0), weights.sum()

    def co_assignment(self, together: Array) -> Array:
        """Of the pairs of trials with cue i in one and cue j in the other, the share (cue, cue) in one cluster.

        `together` counts the trials that had both cues, since a trial makes no pair with itself.
        """
        return (self.cues.T @ self.cues - together) / jnp.maximum(cue_pairs(together), 1)


def cue_pairs(together: Array) -> Array:
    """How many pairs (cue, cue) of different trials have cue i in one and cue j in the other."""
    return together.diagonal()[:, None] * together.diagonal() - together
