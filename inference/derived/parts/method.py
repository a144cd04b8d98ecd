"""How a method becomes a Learner: read the model, choose a response rule, and refuse what it cannot take."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from typing import Any

import jax
import numpy as np

from cuewise.generative.designs.notation import quoted
from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Parameter, Values, resolve
from cuewise.generative.stepwise import Task, beginning_of
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.declared.independence import has_independent_trials
from cuewise.inference.declared.steps import Steps, blank
from cuewise.inference.jax_helpers import ANY_KEY, float64, power_of_two_above
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.model import Model
from cuewise.inference.quantities import Quantity
from cuewise.inference.reference.mistakes import refuse_miscounted, refuse_mistakes
from cuewise.inference.reference.probing import run_declaration
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.rewriting import ADDED
from cuewise.inference.threads import one_at_a_time
from cuewise.inference.validation import TASK, checked_trace

SIZES = [Sizes(cues, outcomes, 4) for cues, outcomes in product((3, 1, 2, *range(4, 17)), (2, 1, 3, 4))]
DRAWS = 16  # from the prior, in which a prediction must be a probability if it is to be matched


@dataclass(frozen=True)
class Method:
    """A way to approximate any model. Its functions are a learner's, with the model's `Steps` for the parameters."""

    name: str
    summary: str
    init: Callable[[Steps, Array], Any]
    step: Callable[[Steps, Any, Trials], tuple[Any, Beliefs]]
    # Why it cannot take a model, and the name of a method that can; or None.
    obstacle: Callable[[Steps], tuple[str, str] | None]
    parameters: tuple[Parameter, ...] = ()
    trial_by_trial: bool = True  # whether it reads the model so, and not as a whole
    check: Callable[[Steps, Trials], None] = lambda steps, trials: None  # for what only running the model shows

    def learner(self, model: Model, further: tuple[Quantity, ...] = (), **fields: Any) -> Learner:
        """This method on `model`, with any `further` quantities, and any other `fields` of a Learner."""
        name = f"{self.name}:{model.name}"
        steps = example_steps(model, self.parameters)
        matches = float64(lambda: steps.has_discrete_outcomes)()
        has_scale = any(each.name == RESPONSE_SCALE.name for each in model.parameters)
        if shared := [each.name for each in self.parameters if each.name in model.own(steps.parameters)]:
            raise InputError(f"{name}: the model has a parameter {shared[0]!r}, as the method does; rename the model's")
        return Learner(
            name=name,
            summary=self.summary,
            model=model,
            parameters=(*model.parameters, *([] if matches or has_scale else [RESPONSE_SCALE]), *self.parameters),
            init=partial(_init, self, model),
            step=partial(_step, self, model),
            response="matching" if matches else "softmax",
            check=partial(_check, self, model),
            quantities=(*model.quantities, *further),
            costly=True,
            **fields,
        )


@float64
@one_at_a_time
def example_steps(model: Model, further: tuple[Parameter, ...] = ()) -> Steps:
    """The model at its defaults, for the first numbers of cues and outcomes that it takes."""
    if not isinstance(model, Model):
        raise InputError(f"a learner is derived from a Model, as in Model(name=..., ...), not from {model!r}")
    values = resolve((*further, *model.parameters), None, model.name)
    for sizes in SIZES:
        with suppress(InputError):
            return _checked_steps(model, values, Task.unnamed(sizes))
    return _checked_steps(model, values, Task.unnamed(SIZES[0]))


def _checked_steps(model: Model, values: Values, task: Task) -> Steps:
    jax.eval_shape(lambda: checked_trace(model, model.own(values), blank(task, task.sizes.trials), ANY_KEY) and None)
    return Steps(model, values, task)


def _init(method: Method, model: Model, parameters: Values, sizes: Sizes, key: Array) -> tuple[Task, Any]:
    steps = Steps(model, parameters, parameters.get(TASK, Task.unnamed(sizes)))
    _refuse_obstacle(method, steps)
    return steps.task, method.init(steps, key)


def _step(
    method: Method, model: Model, parameters: Values, state: tuple[Task, Any], trial: Trials
) -> tuple[Any, Beliefs]:
    task, belief = state
    belief, beliefs = method.step(Steps(model, parameters, task), belief, trial)
    return (task, belief), beliefs


def _check(method: Method, model: Model, parameters: Values, trials: Trials) -> None:
    model.check(parameters, trials)
    # The check of independence moves each parameter that has a search range, so it holds for any value of those.
    declared = (*model.parameters, *method.parameters)
    fixed = tuple(parameters[each.name] for each in declared if each.static or not each.search)
    length = power_of_two_above(trials.sizes.trials)
    passed = _passed(method, model, fixed)
    if (sizes := trials.sizes._replace(trials=length)) in passed:
        is_compiled = passed[sizes] == trials.sizes
        refuse_miscounted(model, parameters, trials if is_compiled else trials.padded(length))
    else:
        _check_declaration(method, model, parameters, trials, length)
        passed[sizes] = trials.sizes


@lru_cache(maxsize=64)
def _passed(*what: object) -> dict[Sizes, Sizes]:
    """From padded sizes to those on which a declaration was checked. That compiles it, and a design has many runs."""
    return {}


@float64
@one_at_a_time
def _check_declaration(method: Method, model: Model, parameters: Values, trials: Trials, length: int) -> None:
    steps = _checked_steps(model, parameters, Task.of(trials))
    refuse_mistakes(model, parameters, trials)
    if steps.has_discrete_outcomes != example_steps(model, method.parameters).has_discrete_outcomes:
        why = "its defaults give it another kind of outcome, and so of response. Make these values its defaults"
        raise _refusal(method, model, why, "")
    if steps.has_discrete_outcomes:
        _refuse_improbable(model, parameters, trials)
    is_whole = method.trial_by_trial and not beginning_of(model.declaration)
    if is_whole and not has_independent_trials(model, parameters, trials.padded(length)):
        why = "its trials depend on each other, and it is not declared one trial at a time, with `stepwise`"
        raise _refusal(method, model, why, "posterior")
    method.check(steps, trials)
    _refuse_obstacle(method, steps)


def _refuse_improbable(model: Model, parameters: Values, trials: Trials) -> None:
    runs = (run_declaration(model, parameters, trials, {}, seed) for seed in range(DRAWS))
    drawn = np.concatenate([run.values["prediction"][trials.possible] for run in runs])
    if len(outside := drawn[abs(drawn - 0.5) > 0.5 + 1e-6]):
        raise InputError(
            f"{model.name}: its outcome is discrete, so its prediction must be a probability, but it can be "
            f"{outside[0]:.3g}. If that is a logit, record its sigmoid or softmax"
        )


def _refuse_obstacle(method: Method, steps: Steps) -> None:
    if method.trial_by_trial and steps.unmasked:
        why = f"it would count {quoted(steps.unmasked)} on trials without feedback. Mask that by trial.feedback"
        raise _refusal(method, steps.model, why, "")
    if method.trial_by_trial and (given := [name for name, is_given in steps.cue_sites.items() if is_given]):
        raise _refusal(method, steps.model, f"it draws {quoted(given)} given the same trial's outcome", "posterior")
    if obstacle := method.obstacle(steps):
        raise _refusal(method, steps.model, *obstacle)


def _refusal(method: Method, model: Model, why: str, other: str) -> InputError:
    advice = f". Use {other}: in place of {method.name}:" if other and other != method.name else ""
    return InputError(f"{method.name} cannot take the {model.name} model: {why.replace(ADDED, '')}{advice}")
