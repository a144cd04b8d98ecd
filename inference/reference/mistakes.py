"""The mistakes in a declaration that would give a wrong posterior, found by what it does.

It is run on the trials, and on trials that are changed a little, always with the same random numbers. Then:

1. each outcome with feedback must count once, and one without feedback not at all;
2. nothing that is said of a trial may move with that trial's outcome;
3. nor with any later trial.

A latent site of a later trial may move, since it integrates out. So may the weight of an earlier outcome as feedback
accumulates, as in a model that forgets.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.jax_helpers import float64
from cuewise.inference.model import Assumption, Model, at_trial
from cuewise.inference.reference.evidence import CueSite, cue_sites
from cuewise.inference.reference.probing import Run, run_declaration
from cuewise.inference.threads import one_at_a_time
from cuewise.inference.validation import UNMASKED, plain_errors

PROBED = 4  # trials, evenly spaced
SEEDS = 3  # draws from the prior; one alone may switch off the part that is wrong, or overflow

type Probe = Callable[[Trials], Run]


@float64
def refuse_mistakes(model: Model, parameters: Values, trials: Trials, assumes: Assumption | None = None) -> None:
    """Raise InputError for the first mistake. What a sampler `assumes` saves compiling draws from the prior."""
    point = assumes(parameters, trials, np.random.default_rng(0)) if assumes else None
    given = point.sites if point else {}
    trials = (point and point.trials) or trials
    runs = [
        partial(run_declaration, model, parameters, given=given, seed=seed) for seed in range(1 if point else SEEDS)
    ]
    observes_only_outcomes = point and len(runs[0](trials).logs) == 1  # which saves tracing it again
    cues = {} if observes_only_outcomes else cue_sites(model, model.own(parameters), trials)
    with plain_errors(f"{model.name}: the declaration"), np.errstate(all="ignore"):
        for run in runs:
            for mistake in _mistakes(model, run, trials, cues):
                raise InputError(f"{model.name}: the declaration {mistake}")


@float64
@one_at_a_time
def refuse_miscounted(model: Model, parameters: Values, trials: Trials) -> None:
    """The quick part of `refuse_mistakes`, for further sequences: these mistakes show on some trials and not others."""
    for mistake in _miscounted(run_declaration(model, parameters, trials, {}), trials, {}):
        raise InputError(f"{model.name}: the declaration {mistake}")


@float64
def about_unmasked_cues(model: Model, parameters: Values, trials: Trials) -> list[str]:
    """The caution for a declaration that would learn from the cues of a test, which no reference does."""
    tests = np.flatnonzero(~trials.feedback.any(1)[:-1])
    logs = run_declaration(model, parameters, trials, {}).logs
    return [
        f"the {model.name} model observes {name!r} on trials without feedback too, but no later trial learns from those"
        for name, site in cue_sites(model, model.own(parameters), trials).items()
        if site.trial_axis is not None and logs[name].take(tests, site.trial_axis).any()
    ][:1]


def reversed_from(index: int, trials: Trials) -> Trials:
    """From this trial on, the outcomes that came do not, and the others do."""
    later = np.arange(trials.sizes.trials)[:, None] >= index
    return trials._replace(outcomes=np.where(later, trials.feedback * (trials.outcomes == 0), trials.outcomes))


def _mistakes(model: Model, run: Probe, trials: Trials, cues: dict[str, CueSite]) -> Iterator[str]:
    for index in (trials.sizes.trials, *_spaced(np.arange(trials.sizes.trials))):
        yield from _miscounted(run(trials.before(index)), trials.before(index), cues)
    for index in _spaced(np.flatnonzero(trials.feedback.any(1))):
        known = trials.before(index + 1)
        usual = run(known)
        changed = [run(each) for each in _other_outcomes(known, index)]
        for other in changed:
            yield from _uses_own_outcome(model, usual, other, index, cues)
        # A trial without cues has nothing to teach, and the first has no earlier one to be regressed on.
        if index > 0 and known.cues[index].any():
            yield from _not_counted_once(usual, changed, known.feedback, index, cues)
    for index in _spaced(np.arange(trials.sizes.trials - 1)):
        known = trials.before(index)
        usual = run(known)
        for future in _other_futures(known, index):
            yield from _uses_later_trials(model, usual, run(future), index, cues)


def _miscounted(run: Run, trials: Trials, cues: dict[str, CueSite]) -> Iterator[str]:
    for name in ("outcome", *cues):
        value = run.values[name]
        if value.size and run.logs[name].size > value.size:
            yield (
                f"counts each observation in {name!r} more than once: its distribution, mask and plates have shape "
                f"{run.logs[name].shape}, but what it observes has shape {value.shape}. Give them the same shape"
            )
    counted = _by_trial(run.logs["outcome"]) != 0
    taught = trials.feedback.any(1, keepdims=True)
    if (counted & ~taught).any():
        yield UNMASKED.format("outcome")
    if not run.exclusive and (untold := (counted & ~trials.feedback).any(1)).any():
        yield (
            f"takes an outcome that gets no feedback on trial {untold.argmax() + 1} for one that did not come. "
            "Mask each outcome by its own column of trials.feedback"
        )
    if run.exclusive:
        unclear = counted.any(1) & (np.count_nonzero(trials.outcomes, axis=1) != 1)
        if unclear.any():
            yield (
                f"takes the outcomes to exclude each other, but trial {unclear.argmax() + 1} does not have exactly "
                "one. Give such trials an outcome of their own, or observe each outcome separately"
            )


def _uses_own_outcome(model: Model, usual: Run, other: Run, index: int, cues: dict[str, CueSite]) -> Iterator[str]:
    advice = "Compute what is expected on a trial from earlier outcomes alone"
    one, two = (at_trial(model, each.values, index) for each in (usual, other))
    if _moved(one["prediction"], two["prediction"]):
        yield f"uses the future: its prediction for trial {index + 1} depends on that trial's own outcome. {advice}"
    if _moved(usual.fixed_logs, other.fixed_logs) or _moved(
        *(each.values["outcome"][:index] for each in (usual, other))
    ):
        yield (
            f"uses the outcome of trial {index + 1} twice: it is observed, and it also changes how outcomes are "
            f"distributed, masked or coded. {advice}"
        )
    for name, site in cues.items():
        if site.summed_over is None and _moved(
            _up_to(index, usual.logs[name], site), _up_to(index, other.logs[name], site)
        ):
            yield (
                f"draws {name!r} given the same trial's outcome, which cannot be summed out here. Draw the outcome "
                "given the cues, or both given a latent site"
            )


def _not_counted_once(
    usual: Run, changed: list[Run], feedback: Array, index: int, cues: dict[str, CueSite]
) -> Iterator[str]:
    counted = np.any([_by_trial(each.logs["outcome"])[index] != 0 for each in (usual, *changed)], 0)
    others = [
        name
        for name in sorted(usual.logs.keys() - {"outcome", *cues})
        if any(_moved(usual.logs[name], each.logs[name]) for each in changed)
    ]
    if others and counted.any():
        yield (
            f"counts the outcome of trial {index + 1} twice, in 'outcome' and in {others[0]!r}. "
            "To give it more weight or less, use numpyro.handlers.scale"
        )
    if not others and (feedback[index] & ~counted).any():
        yield f"leaves out feedback on trial {index + 1}. Mask 'outcome' by trials.feedback, and by nothing else"
    if not others and not any(
        _moved(usual.values["outcome"][index], each.values["outcome"][index]) for each in changed
    ):
        yield f"does not observe the outcome of trial {index + 1}. Give the site 'outcome' obs=trials.outcomes"


def _uses_later_trials(model: Model, usual: Run, other: Run, index: int, cues: dict[str, CueSite]) -> Iterator[str]:
    def said(run: Run) -> dict[str, Array]:
        logs = {name: _up_to(index, log, cues.get(name)) for name, log in run.logs.items()}
        return at_trial(model, run.values, index) | logs

    one, two = said(usual), said(other)
    for name in (name for name in one if _moved(one[name], two[name])):
        yield (
            f"uses the future: before trial {index + 1}, {name!r} depends on later trials. Mask all that is observed "
            "by trials.feedback, and take no mean, sum or scale over all the trials"
        )


def _other_outcomes(trials: Trials, index: int) -> Iterator[Trials]:
    """The same trials with another outcome on the last that has feedback, in two ways, for any coding to notice."""
    yield reversed_from(index, trials)
    told = np.flatnonzero(trials.feedback[index])
    outcomes = trials.outcomes.copy()
    outcomes[index, told] = np.roll(outcomes[index, told], 1)
    yield trials._replace(outcomes=outcomes)


def _other_futures(trials: Trials, index: int) -> Iterator[Trials]:
    """The same trials up to `index`, followed by the opposite cues, or by padding."""
    later = np.arange(trials.sizes.trials)[:, None] > index
    yield trials._replace(cues=np.where(later, trials.cues == 0, trials.cues))
    yield trials._replace(cues=trials.cues * ~later, possible=trials.possible & ~later)


def _up_to(index: int, log: Array, site: CueSite | None) -> Array:
    """A site's log density without the later trials' cues, which `conditioned` keeps out however they are masked."""
    return log if site is None or site.trial_axis is None else log.take(range(index + 1), site.trial_axis)


def _by_trial(logs: Array) -> Array:
    return logs.reshape(len(logs), -1)


def _spaced(indices: Array) -> list[int]:
    return np.unique(np.quantile(indices, np.linspace(0, 1, PROBED), method="nearest")).tolist() if len(indices) else []


def _moved(one: Array, other: Array) -> bool:
    """By more than rounding. What is not finite shows nothing, since the changed trials may be ones that cannot be."""
    one, other = np.asarray(one, float), np.asarray(other, float)
    return bool((np.isfinite(one) & np.isfinite(other) & ~np.isclose(one, other, rtol=1e-7, atol=1e-10)).any())
