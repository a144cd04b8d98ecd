"""Local MAP (Sanborn, Griffiths & Navarro, 2010): a belief that is one best guess, with no uncertainty.

After each trial's feedback, that trial's own sites are set to their most probable values, for good; on a tie, a
discrete site takes the lowest. The sites that are drawn once then move to their most probable values given all that
is remembered. On the clustering model this is Anderson's rule. A continuous site is most probable on its unconstrained
scale, so the guess depends on how the model is written.

A prediction is made before the guess. It averages over the trial's discrete sites, given its cues.
"""

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp

from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.sites import Positions
from cuewise.inference.declared.steps import Stepped, Steps, discrete
from cuewise.inference.derived.parts.memory import Memory, no_history
from cuewise.inference.derived.parts.method import Method, example_steps
from cuewise.inference.derived.parts.newton import NO_MODE, mode
from cuewise.inference.derived.parts.weighted import mean_of, possible
from cuewise.inference.jax_helpers import float64
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.model import Model

TIE = 1e-12  # in log probability
MAX_COORDINATES = 1000


class State(NamedTuple):
    once: Positions
    state: Any
    memory: Memory | None  # needed only if something is drawn once
    history: Positions  # (trial, ...) the guesses at each trial's own sites


def init(steps: Steps, key: Array) -> State:
    zeros = steps.example[0].once
    if not zeros:
        return State({}, steps.start({}).state, None, {})
    once, _ = mode(lambda once: steps.start(once).log_density, zeros)
    return State(once, steps.start(once).state, Memory.empty(steps), no_history(steps))


def step(steps: Steps, guess: State, trial: Trials) -> tuple[State, Beliefs]:
    once, state, memory, history = guess
    continuous = {name: each for name, each in steps.example[1].now.items() if name not in steps.options}

    def best_given(evidence: str, option: Positions) -> tuple[Array, Stepped, Array]:
        """For one value of the discrete sites: the log probability at the best continuous ones, and that step."""

        def log(now: Positions) -> Array:
            stepped = steps.step(once, state, trial, option | now)
            return stepped.log_prior + getattr(stepped, evidence)

        now, is_found = mode(log, continuous)
        return possible(log(now)), steps.step(once, state, trial, option | now), is_found

    # Predict.
    logs, foreseen, _ = steps.for_each_option(partial(best_given, "log_cues"))
    beliefs: Beliefs = {name: mean_of(each, logs) for name, each in foreseen.records.items()}

    # Commit to the most probable account of this trial.
    logs, accounts, are_found = steps.for_each_option(partial(best_given, "log_likelihood"))
    best = jnp.argmax(logs >= logs.max() - TIE)
    stepped = steps.step(once, state, trial, {name: each[best] for name, each in accounts.now.items()})
    if memory is None:
        return State(once, stepped.state, None, {}), beliefs | {"no mode": ~are_found[best]}

    # Revise what was drawn once.
    history = memory.write(history, stepped.now)
    memory = memory.plus(trial)
    once, is_found = mode(lambda once: memory.replay(steps, once, history)[0], once)
    state = memory.replay(steps, once, history)[1]
    return State(once, state, memory, history), beliefs | {"no mode": ~is_found | ~are_found[best]}


def obstacle(steps: Steps) -> tuple[str, str] | None:
    start, stepped = steps.example
    if names := discrete(start.once):
        return (
            f"it draws the discrete site {names[0]!r} once, so there is no trial on which to commit to it",
            "particles",
        )
    if (names := discrete(stepped.now)) and set(names) != steps.options.keys():
        return f"{names[0]!r} has too many values to try them all", "particles"
    if sum(each.size for each in (start.once | stepped.now).values()) > MAX_COORDINATES:
        return f"on this many cues and outcomes it has over {MAX_COORDINATES:,} values to guess", "particles"
    return None


METHOD = Method("local-map", "Commits to the most probable value as it goes", init, step, obstacle)


def local_map(model: Model) -> Learner:
    """The local MAP learner of a model, which the command line calls `local-map:MODEL`.

    Args:
        model: One in which any discrete sites belong to trials.

    Returns:
        A learner with the model's parameters. If it chooses among discrete values, it is fitted without gradients.
    """
    steps = example_steps(model)
    return METHOD.learner(model, cautions=NO_MODE, differentiable=not float64(lambda: steps.options)())
