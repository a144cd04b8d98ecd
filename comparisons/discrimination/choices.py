"""What an account chooses on the tests of many designs, at many sets of parameters."""

from functools import lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np

from cuewise.comparisons.discrimination.accounts import Account
from cuewise.comparisons.discrimination.sequences import NO_TEST, Sequences
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Sizes, Trials, take
from cuewise.inference import streaming
from cuewise.inference.jax_helpers import Static, float64, in_batches, one_at_a_time, split
from cuewise.inference.learner import Learner
from cuewise.inference.model import Model
from cuewise.inference.posterior_learners import for_tests, instead
from cuewise.inference.reference.evidence import cue_sites, log_likelihood
from cuewise.inference.registry import LEARNERS
from cuewise.inference.response import log_choices
from cuewise.inference.validation import checked_trace

WIDTH = 128  # sequences run at once
POSTERIOR_WIDTH = 16  # each of which holds a grid, or thousands of draws
STATE_BYTES = 2**21  # fewer, if their states would overflow the cache
PRIOR_DRAWS = 4096
LEAST_EFFECTIVE = 100  # of those draws; with fewer, a design is passed over


@float64
def choices(account: Account, sequences: Sequences, designs: Array, positions: Array) -> Array:
    """Choice probabilities (case, run, test, answer), for each case's design (case,) and position (case, parameter).

    There is one run if all would be alike. A test that a design lacks gets zeros, and a learner that blows up, NaN.
    """
    _, runs, groups, _ = sequences.test.shape
    runs = 1 if account.ignores_order and sequences.same_counts else runs
    case, run, group = (index.ravel() for index in np.indices((len(designs), runs, groups)))
    static, traced = split(account.learner.parameters, account.at(positions))
    traced = {name: np.broadcast_to(value, len(designs)) for name, value in traced.items()}
    absent = max(0, account.least_cues - sequences.trials.sizes.cues)
    tests = np.arange(sequences.test.max() + 1)[:, None]

    def batch(lanes: Array) -> Array:
        place = designs[case[lanes]], run[lanes], group[lanes]
        trials = take(sequences.trials, place)
        trials = trials._replace(cues=np.pad(trials.cues, ((0, 0), (0, 0), (0, absent))))
        test = sequences.test[place]
        asked = (test != NO_TEST)[..., None]
        if account.weighed:
            found = _by_weighing(account.learner, static, account_values, trials, sequences.keys[0, 0])
        else:
            values = {name: value[case[lanes]] for name, value in traced.items()}
            found = _by_steps(for_tests(account.learner), static, values, trials, sequences.keys[place[1:]])
        is_that_test = test[:, None] == tests
        return is_that_test / is_that_test.sum(-1, keepdims=True).clip(1) @ np.where(asked, found, 0)

    account_values = {name: value[0] for name, value in traced.items()}
    by_group = in_batches(batch, len(case), _width(account, sequences.trials))
    return by_group.reshape(len(designs), runs, groups, *by_group.shape[1:]).sum(2)  # a test is in one group


def _width(account: Account, trials: Trials) -> int:
    widest = POSTERIOR_WIDTH if account.is_posterior else WIDTH
    if account.weighed:
        return widest
    static, _ = split(account.learner.parameters, account.values)
    return int(np.clip(STATE_BYTES // (_state_bytes(account.learner, static, trials.sizes) + 1), 1, widest))


@lru_cache(maxsize=256)
def _state_bytes(learner: Learner, static: Static, sizes: Sizes) -> int:
    return streaming.state_bytes(learner, learner.values(dict(static)), sizes)


@partial(jax.jit, static_argnums=(0, 1))
def _by_steps(learner: Learner, static: Static, traced: Values, trials: Trials, keys: Array) -> Array:
    def one(values: Values, trials: Trials, key: Array) -> Array:
        parameters = {**dict(static), **values}
        prediction = streaming.scan(learner, parameters, trials, key)["prediction"]
        return jnp.exp(log_choices(learner.response, parameters, prediction, trials.possible))

    return jax.vmap(one)(traced, trials, keys)


@partial(jax.jit, static_argnums=(0, 1))
def _by_weighing(learner: Learner, static: Static, traced: Values, trials: Trials, key: Array) -> Array:
    """All the sequences share their parameters, and so their draws."""
    parameters = {**dict(static), **traced}
    model = learner.required_model
    prediction = jax.vmap(partial(_weighed_prediction, model, model.own(parameters), key))(trials)
    return jnp.exp(log_choices(learner.response, parameters, prediction, trials.possible))


@one_at_a_time
def _weighed_prediction(model: Model, parameters: Values, key: Array, trials: Trials) -> Array:
    """The posterior's prediction (trial, outcome) given all the feedback, by importance sampling from the prior."""
    if cue_sites(model, parameters, trials):  # each test's cues are then evidence, and would need weights of their own
        advice = instead(model, LEARNERS.values())
        raise InputError(f"{argument('against')}: the {model.name} posterior is too slow to search with. {advice}")

    def draw(key: Array) -> tuple[Array, Array]:
        sites = checked_trace(model, parameters, trials, key)
        return log_likelihood(sites), sites["prediction"]["value"]

    logs, predictions = jax.vmap(draw)(jax.random.split(key, PRIOR_DRAWS))
    weights = jax.nn.softmax(logs)
    return jnp.where(weights @ weights < 1 / LEAST_EFFECTIVE, jnp.tensordot(weights, predictions, 1), jnp.nan)
