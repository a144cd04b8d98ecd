"""What an account chooses on the tests of many designs, at many sets of parameters."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cuewise.comparisons.workbench.discrimination.accounts import Account
from cuewise.comparisons.workbench.discrimination.sequences import NO_TEST, Sequences
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials, take
from cuewise.inference import response, runner
from cuewise.inference.derived.parts.exact_forms import for_tests
from cuewise.inference.jax_helpers import Static, float64, in_batches, split
from cuewise.inference.learner import Learner
from cuewise.inference.model import Model
from cuewise.inference.reference.evidence import cue_sites, log_likelihood
from cuewise.inference.resampling import effective_size
from cuewise.inference.threads import one_at_a_time
from cuewise.inference.validation import RAISED, checked_trace

WIDTH = 128  # sequences run at once
POSTERIOR_WIDTH = 16  # each of which holds a grid, or thousands of draws
HELD = 1024  # sequences whose trials are gathered at once
PRIOR_DRAWS = 4096
DRAWS_ERROR = 0.5 / PRIOR_DRAWS**0.5  # of a probability from that many, which all the orders share
LEAST_EFFECTIVE = 100  # of those draws; with fewer, a design is passed over


class Chosen(NamedTuple):
    probability: Array  # (case, run, test, answer); 0 on a test that a design lacks, and NaN if the learner blows up
    warned: Array  # (case,) whether any run raised a caution that the account heeds


@float64
def choices(
    account: Account, sequences: Sequences, designs: Array, points: Array, own_run: Array | None = None
) -> Chosen:
    """What the account chooses, for each case's design (case,) and point (case, parameter).

    There is one run if all would be alike, or if each case has its `own_run` (case,), as a person has.
    """
    _, runs, groups, _ = sequences.test.shape
    if own_run is not None or (account.ignores_order and sequences.same_counts):
        runs = 1
    case, run, group = (index.ravel() for index in np.indices((len(designs), runs, groups)))
    if own_run is not None:
        run = own_run[case]
    learner = account.learner
    static, traced = split(learner.parameters, account.at(points))
    traced = {name: np.broadcast_to(value, len(designs)) for name, value in traced.items()}
    absent = max(0, account.least_cues - sequences.trials.sizes.cues)
    tests = np.arange(sequences.test.max() + 1)[:, None]
    width = POSTERIOR_WIDTH if account.is_posterior else WIDTH

    def batch(rows: Array) -> tuple[Array, Array]:
        place = designs[case[rows]], run[rows], group[rows]
        trials = take(sequences.trials, place)
        trials = trials._replace(cues=np.pad(trials.cues, ((0, 0), (0, 0), (0, absent))))
        warned = np.zeros(len(rows), bool)
        if account.weighted:
            probability = np.zeros(trials.possible.shape)
            _, firsts, same_as = np.unique(points[case[rows]], axis=0, return_index=True, return_inverse=True)
            for number, first in enumerate(firsts):  # a call serves one set of parameters
                values = {name: value[case[rows[first]]] for name, value in traced.items()}
                sampled = _by_importance_sampling(learner, static, values, trials, sequences.keys[0, 0])
                probability[same_as == number] = np.asarray(sampled)[same_as == number]
        else:
            values = dict(static) | {name: value[case[rows]] for name, value in traced.items()}
            keys = sequences.keys[place[1:]]
            outputs = runner.run(for_tests(learner), values, trials, keys, ("probability", RAISED), width)
            probability = outputs["probability"]
            for name in account.heeded:
                warned |= (outputs[RAISED][name] & trials.possible.any(-1)).any(-1)  # padding does not count
        test = sequences.test[place]
        is_that_test = test[:, None] == tests
        on_tests = np.where((test != NO_TEST)[..., None], answers(probability), 0)
        return is_that_test / is_that_test.sum(-1, keepdims=True).clip(1) @ on_tests, warned

    by_group, warned = in_batches(batch, len(case), width if account.weighted else min(len(case), HELD))
    probability = by_group.reshape(len(designs), runs, groups, *by_group.shape[1:]).sum(2)  # a test is in one group
    return Chosen(probability, warned.reshape(len(designs), -1).any(1))


def answers(probability: Array) -> Array:
    """A single outcome has a second answer, that nothing will happen."""
    return np.concatenate([probability, 1 - probability], -1) if probability.shape[-1] == 1 else probability


@partial(jax.jit, static_argnums=(0, 1))
def _by_importance_sampling(learner: Learner, static: Static, traced: Values, trials: Trials, key: Array) -> Array:
    """All the sequences share their parameters, and so their draws."""
    parameters = {**dict(static), **traced}
    model = learner.required_model
    prediction = jax.vmap(partial(_weighted_prediction, model, model.own(parameters), key))(trials)
    return response.choices(learner.response, parameters, prediction, trials.possible)


@one_at_a_time
def _weighted_prediction(model: Model, parameters: Values, key: Array, trials: Trials) -> Array:
    """The posterior's prediction (trial, outcome) given all the feedback, by importance sampling from the prior."""
    if cue_sites(model, parameters, trials):  # each test's cues are then evidence, and would need weights of their own
        advice = f"Use particles:{model.name}, a particle filter that approaches it"
        raise InputError(f"{argument('against')}: the {model.name} posterior is too slow to search with. {advice}")

    def draw(key: Array) -> tuple[Array, Array]:
        sites = checked_trace(model, parameters, trials, key)
        return log_likelihood(sites), sites["prediction"]["value"]

    logs, predictions = jax.vmap(draw)(jax.random.split(key, PRIOR_DRAWS))
    weights = jax.nn.softmax(logs)
    return jnp.where(effective_size(weights) > LEAST_EFFECTIVE, jnp.tensordot(weights, predictions, 1), jnp.nan)
