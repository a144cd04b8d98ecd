"""A particle filter over partitions (Sanborn, Griffiths & Navarro, 2010): several guesses, where Anderson keeps one.

Each particle is a partition of the trials so far. The prediction pools them, Σ P(cues, outcome) / Σ P(cues). After
feedback, every way to put the trial into a cluster of a particle is weighed by P(cluster, cues, outcome), and the
next particles are drawn from those, by stratified resampling. With more, the predictions tend to the posterior's.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from cuewise.generative.models.clustering import Tallies, cue_pairs, is_exclusive
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials, take
from cuewise.inference.clustering.posterior.model import CLUSTERING
from cuewise.inference.clustering.rational import check
from cuewise.inference.learner import Belief, Beliefs, Learner
from cuewise.inference.resampling import pick, resample
from cuewise.inference.seeding import quick_key

PARTICLES = Parameter("particles", 100, "how many partitions are kept", "[1, 100000]", static=True)


class State(NamedTuple):
    particles: Tallies  # (particle, cluster, ...), of equal weight
    together: Array  # (cue, cue) trials that had both
    key: Array


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    empty = Tallies.empty(sizes.trials, sizes.cues, sizes.outcomes)
    particles = Tallies(*(jnp.broadcast_to(part, (parameters["particles"], *part.shape)) for part in empty))
    return State(particles, jnp.zeros((sizes.cues, sizes.cues)), quick_key(key))


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    coupling = parameters["coupling"]
    exclusive = is_exclusive(len(trial.outcomes), parameters["outcome_coding"])
    joint, cue_probability = jax.vmap(lambda each: each.forecast(trial.cues, coupling, exclusive))(state.particles)
    clusters = 1.0 * (state.particles.size > 0).sum(1)
    co_assignment = jax.vmap(lambda each: each.co_assignment(state.together))(state.particles).mean(0)
    beliefs = {
        "prediction": joint.sum(0) / cue_probability.sum(),
        "clusters": Belief(clusters.mean(), clusters.std()),
        "co_assignment": jnp.where(cue_pairs(state.together) > 0, co_assignment, jnp.nan),
    }

    new = Tallies.of(trial)
    weights = jax.vmap(lambda each: each.weights(new, coupling, exclusive))(state.particles)
    # The key follows the trials with feedback, so that a test trial changes nothing that comes after it.
    key = jax.random.fold_in(state.key, state.particles.size[0].sum().astype(jnp.uint32))
    for_parent, for_cluster = jax.random.uniform(key, (2, len(weights)))
    parent = resample(weights.sum(1), for_parent)
    cluster = jax.vmap(pick)(weights[parent], for_cluster)
    parent = jnp.where(trial.feedback.any(), parent, jnp.arange(len(parent)))
    particles = jax.vmap(Tallies.plus, (0, None, 0))(take(state.particles, parent), new, cluster)
    return State(particles, state.together + jnp.outer(new.cues, new.cues), state.key), beliefs


RATIONAL_PARTICLES = Learner(
    name="rational-particles",
    summary="A particle filter over the partitions of the clustering model",
    citation="Sanborn et al., 2010",
    model=CLUSTERING,
    parameters=(*CLUSTERING.parameters, PARTICLES),
    init=init,
    step=step,
    quantities=CLUSTERING.quantities,
    response="matching",
    check=lambda parameters, trials: check(parameters, trials, parameters["particles"]),
    random=True,
    differentiable=False,
)
