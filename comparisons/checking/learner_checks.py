"""The usual mistakes in a new learner or model, each found by running it on trials that are changed a little."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from cuewise.comparisons import result_checks
from cuewise.comparisons.progress import progress
from cuewise.generative.designs.notation import refuse_repeats
from cuewise.generative.errors import argument, at
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Schedule, Trials, stack, take
from cuewise.inference import runner
from cuewise.inference.jax_helpers import ANY_KEY, split
from cuewise.inference.learner import Belief, Learner
from cuewise.inference.model import Model
from cuewise.inference.quantities import PREDICTION, size_of
from cuewise.inference.reference.mistakes import refuse_mistakes, reversed_from
from cuewise.inference.reference.probing import run_declaration
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.validation import RAISED, plain_errors


def owners(learner: Learner) -> tuple[Learner | Model, ...]:
    """The learner, and its model if it has one."""
    return (learner, learner.model) if learner.model else (learner,)


def surprises(learner: Learner) -> Iterator[str]:
    """What is allowed, but seldom meant."""
    if learner.response == "softmax" and RESPONSE_SCALE.name not in learner.declared:
        yield "it has no response_scale, so its softmax has a sharpness of 1; add RESPONSE_SCALE to its parameters"
    if learner.model is None:
        yield "it has no model, so compare, map and calibrate will refuse it"
        return
    for each in learner.model.parameters:
        if (used := learner.declared[each.name].default) != each.default:
            yield f"{each.name} is {each.default} in the model, but both sides will use the learner's default, {used}"


def check_declarations(learner: Learner, schedule: Schedule) -> None:
    for owner in owners(learner):
        with at(owner.name):
            refuse_repeats((each.name for each in owner.parameters), "the parameter")
    for each in learner.declared.values():
        for position in (1e-9, 1 - 1e-9) if each.search else ():
            with at(f"the search range of {each.name} goes beyond its valid values"):
                each.read(f"{each.from_unit(position):.12g}")
    quantities = [each for owner in owners(learner) for each in owner.quantities]
    result_checks.check_quantities(
        learner.name, quantities, schedule, (*result_checks.SIMULATE, *result_checks.COMPARE)
    )


def learner_problems(learner: Learner, values: Values, schedule: Schedule) -> Iterator[str]:
    trials = schedule.trials
    own = {each.name: values[each.name] for each in learner.parameters}
    static, traced = split(learner.parameters, own)
    run = jax.jit(lambda traced, trials, key=ANY_KEY: runner.scan(learner, dict(static) | traced, trials, key)[1])
    # A caution may rightly be about the update that follows the beliefs.
    flags = (RAISED, *learner.cautions)
    usual = {name: each for name, each in jax.device_get(run(traced, trials)).items() if name not in flags}
    if not np.isfinite(usual["prediction"]).all():
        yield f"the prediction is not finite on trial {(~np.isfinite(usual['prediction'])).any(1).argmax() + 1}"
        return
    if learner.response == "matching" and (abs(usual["prediction"] - 0.5) > 0.5 + 1e-9).any():
        yield 'the response rule is "matching", so predictions must be probabilities, but some are outside 0 to 1'
    for quantity in learner.quantities:
        size = size_of([quantity], schedule)
        if any(part[0].size != size for part in jax.tree.leaves(usual[quantity.name])):
            yield f"the belief {quantity.name!r} does not have one value for each label of its axes"
    if learner.tuned(own, stack([trials])) not in (None, runner.fastest(learner, own, stack([trials]))):
        yield "its fast path (`tuned`), which runs in large batches, gives other beliefs or choices than it does"

    def peeking(index: int) -> list[str]:
        others = reversed_from(index, trials), trials.before(index)
        return [name for each in others for name in _differing(usual, run(traced, each), index + 1)]

    with progress("check", len(schedule), "trial", f"give a shorter {argument('design')}") as step:
        for index in range(len(schedule)):
            if peeked := peeking(index):
                yield (
                    f"it uses the future: the belief {peeked[0]!r} on trial {index + 1} depends on that trial's own "
                    "feedback. Return the beliefs from before the update"
                )
                break
            step()
    if learning := _learning_on_tests(learner, partial(run, traced), trials):
        yield (
            f"it takes a trial without feedback for one where nothing happened: the belief {learning[0]!r} goes on "
            "learning there. Multiply every update by trial.feedback"
        )
    if not learner.random and _differing(usual, run(traced, trials, ANY_KEY + 1)):
        yield "its beliefs depend on the random key, so it must be declared with random=True"

    padded = trials.padded(len(schedule) + 3)
    longer = run(traced, padded)
    if not learner.random and (moved := _differing(usual, longer, len(schedule))):
        yield f"it uses the future: the belief {moved[0]!r} depends on sizes.trials, which is only for sizing a memory"
    if not np.isfinite(longer["prediction"]).all():
        yield "the prediction is not finite after a padding trial, which has no cue and no possible outcome"
    elif learner.differentiable and traced:
        score = jax.jit(jax.jacfwd(lambda traced: (run(traced, padded)["probability"] ** 2).sum()))
        with plain_errors("its gradient cannot be taken; mend that, or declare differentiable=False"):
            broken = [name for name, slope in score(traced).items() if not np.isfinite(slope)]
        if broken:
            yield (
                f"the gradient is not finite for {', '.join(broken)}. Look for a square root, logarithm or division "
                "at 0, even in the unused branch of a jnp.where; or declare differentiable=False"
            )
    # Some parameters act only when an expected outcome fails, or when it then comes back.
    reversal = reversed_from(len(schedule) // 2, trials)
    sequences = trials, reversal, reversed_from(3 * len(schedule) // 4, reversal)
    for name in _idle(learner.parameters, traced, lambda new: {"runs": [run(new, each) for each in sequences]}):
        yield f"the parameter {name} changes no belief or choice anywhere in its search range"


def model_problems(learner: Learner, values: Values, schedule: Schedule) -> Iterator[str]:
    model = learner.model
    if model is None:
        return
    trials = schedule.trials
    _, traced = split(model.parameters, model.own(values))
    refuse_mistakes(model, values, trials)

    def run(traced: Values) -> dict[str, Any]:
        return run_declaration(model, {**values, **traced}, trials, {})._asdict()

    for name in _idle(model.parameters, traced, run):
        yield f"the model's parameter {name} changes nothing in its declaration"


def _learning_on_tests(learner: Learner, run: Callable[[Trials], dict[str, Any]], trials: Trials) -> list[str]:
    """The beliefs that learn on a trial without feedback.

    A belief may change there, by drifting or decaying, or with the cues alone. So the last trial that taught something
    is put to the learner again in several ways, and then once more, to see what it believes.
    """
    taught = np.flatnonzero(trials.outcomes[:-2].any(1))
    if not len(taught):
        return []
    rows = np.minimum(np.arange(trials.sizes.trials), taught[-1])
    repeated = take(trials, rows)._replace(time=trials.time)
    again = (np.arange(len(rows)) == taught[-1] + 1)[:, None]

    def after(feedback: bool, came: bool, cues: bool = True) -> dict[tuple[str, str], Array]:
        changed = repeated._replace(
            cues=repeated.cues * (cues | ~again),
            outcomes=repeated.outcomes * (came | ~again),
            feedback=repeated.feedback & (feedback | ~again),
        )
        beliefs = run(changed)
        found: dict[tuple[str, str], Array] = {}
        for name in (each.name for each in (PREDICTION, *learner.quantities)):
            parts = beliefs[name] if isinstance(beliefs[name], Belief) else [beliefs[name]]
            found |= {(name, part): each[taught[-1] + 2] for part, each in zip(Belief._fields, parts, strict=False)}
        return found

    test = after(feedback=False, came=False)
    omission = after(feedback=True, came=False)
    moved_by_the_test = _differing(test, after(feedback=False, came=False, cues=False))
    unlike_an_omission = _differing(test, omission)
    moved_by_outcomes = _differing(omission, after(feedback=True, came=True))
    moved_by_untold_outcomes = _differing(test, after(feedback=False, came=True))
    return [
        name
        for name, part in moved_by_the_test
        if (name, part) in moved_by_untold_outcomes
        or ((name, part) not in unlike_an_omission and (part == "sd" or (name, part) in moved_by_outcomes))
    ]


def _differing[K](one: dict[K, Any], other: dict[K, Any], rows: int | None = None) -> list[K]:
    """The names whose arrays differ in their first `rows`."""

    def same(a: Array, b: Array) -> bool:
        a, b = (np.atleast_1d(np.asarray(each, float))[:rows] for each in (a, b))
        return a.shape == b.shape and np.allclose(a, b, rtol=1e-9, atol=1e-12, equal_nan=True)

    return [name for name in one if not jax.tree.all(jax.tree.map(same, one[name], other[name]))]


def _idle(declared: tuple[Parameter, ...], traced: Values, run: Callable[[Values], dict[str, Any]]) -> Iterator[str]:
    """The parameters that change nothing. Static ones are spared: they may choose between equivalent forms."""
    usual = run(traced)
    for each in declared:
        tried = [np.asarray(each.from_unit(position), float) for position in (0, 0.5, 1)] if each.search else []
        if tried and not any(_differing(usual, run({**traced, each.name: value})) for value in tried):
            yield each.name
