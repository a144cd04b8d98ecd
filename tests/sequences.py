"""Running a learner on trials that a test writes out, in the order written."""

import json
from functools import partial

import jax
import numpy as np

import cuewise
from cuewise.generative.trials import stack
from cuewise.inference import runner
from cuewise.inference.jax_helpers import ANY_KEY, float64
from cuewise.inference.registry import LEARNERS


def written(trials, **keys):
    """The trials of a one-stage design; `keys` are the design's own, such as its cues."""
    lines = [f"{name} = {json.dumps(list(value))}" for name, value in keys.items()]
    return listed(cuewise.parse_design("\n".join([*lines, "[[stage]]", f"trials = {json.dumps(list(trials))}"])))


def listed(design):
    return cuewise.load_design(design).schedules("listed")[0].trials


def run(name, trials, **parameters):
    """The beliefs on each trial."""
    return jax.tree.map(lambda each: each[0], run_orders(name, [trials], **parameters))


def run_orders(name, orders, **parameters):
    learner = LEARNERS[name]
    return runner.run(learner, learner.values(parameters), stack(orders), np.tile(ANY_KEY, (len(orders), 1)))


@float64
def resume(name, trials, state=None, **parameters):
    """The last state and the beliefs, from a state of the test's own making."""
    learner = LEARNERS[name]
    values = learner.values(parameters)
    state = learner.init(values, trials.sizes, ANY_KEY) if state is None else state
    return jax.device_get(jax.lax.scan(partial(learner.step, values), state, trials))
