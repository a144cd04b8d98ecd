"""Changing a draft: at random, for the search; and in every way that makes it simpler, for the winner."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cuewise.comparisons.workbench.discrimination.drafts import DesignSpace, Draft, complexity, pick
from cuewise.generative.designs.notation import TrialType, unique
from cuewise.generative.designs.stages import Stage

ANOTHER = 0.4  # the chance of one more change, after each


def changed(draft: Draft, space: DesignSpace, rng: np.random.Generator) -> Draft:
    """The draft after one random change, or a few."""
    for _ in range(rng.geometric(1 - ANOTHER)):
        change = pick((_change_a_trial, _change_a_trial, _change_a_stage, _change_the_stages, _change_the_tests), rng)
        draft = space.fitted(change(draft, space, rng), rng)
    return draft


def _change_a_trial(draft: Draft, space: DesignSpace, rng: np.random.Generator) -> Draft:
    number = int(rng.integers(len(draft) - 1))
    stage = draft[number]
    place = int(rng.integers(len(stage.trials)))
    trial = stage.trials[place]
    match pick(("cue", "cues", "outcome", "count", "more", "fewer"), rng):
        case "cue":
            trial = _with_a_cue_switched(trial, stage, space, rng)
        case "cues":
            trial = replace(trial, cues=space.compound_for(stage, rng))
        case "outcome":
            trial = replace(trial, results=(space.ending_for(stage, rng),))
        case "count":
            trial = replace(trial, count=space.count(rng))
        case "more":
            trial = replace(trial, count=trial.count + int(rng.geometric(0.5)))
        case "fewer":
            trial = replace(trial, count=max(1, trial.count - int(rng.geometric(0.5))))
    return _with_trials(draft, number, _put(stage.trials, place, trial))


def _change_a_stage(draft: Draft, space: DesignSpace, rng: np.random.Generator) -> Draft:
    number = int(rng.integers(len(draft) - 1))
    stage = draft[number]
    place = int(rng.integers(len(stage.trials)))
    trials = stage.trials
    match pick(("add", "drop", "borrow", "repeat"), rng):
        case "add":
            trials = _put_anywhere(trials, space.trial_for(stage, rng), rng)
        case "drop":
            trials = _put(trials, place)
        case "borrow":
            other = pick([each for each in draft[:-1] if _alike(each, stage)], rng)
            trials = _put_anywhere(trials, replace(pick(other.trials, rng), count=space.count(rng)), rng)
        case "repeat":
            return _put(draft, number, replace(stage, repeat=max(1, stage.repeat + pick((-2, -1, 1, 2), rng))))
    return _with_trials(draft, number, trials)


def _change_the_stages(draft: Draft, space: DesignSpace, rng: np.random.Generator) -> Draft:
    training = draft[:-1]
    number = int(rng.integers(len(training)))
    stage = training[number]
    match pick(("add", "drop", "move", "split"), rng):
        case "add":
            training = _put_anywhere(training, replace(stage, trials=(space.trial_for(stage, rng),), repeat=1), rng)
        case "drop":
            training = _put(training, number)
        case "move":
            training = _put_anywhere(_put(training, number), stage, rng)
        case "split":
            place = int(rng.integers(len(stage.trials)))
            rest = _put(training, number, replace(stage, trials=_put(stage.trials, place)))
            training = _put_anywhere(rest, replace(stage, trials=(stage.trials[place],)), rng)
    return *training, draft[-1]


def _change_the_tests(draft: Draft, space: DesignSpace, rng: np.random.Generator) -> Draft:
    stage = draft[-1]
    place = int(rng.integers(len(stage.trials)))
    tests = stage.trials
    match pick(("cue", "add", "drop", "first"), rng):
        case "cue":
            tests = _put(tests, place, _with_a_cue_switched(tests[place], stage, space, rng))
        case "add":
            tests = _put_anywhere(tests, TrialType(space.compound_for(stage, rng), ()), rng)
        case "drop":
            tests = _put(tests, place)
        case "first":  # a learner may go on changing without feedback, so the order of tests can matter
            tests = (tests[place], *tests)
    return _with_trials(draft, len(draft) - 1, tests)


def simpler(draft: Draft, space: DesignSpace, rng: np.random.Generator) -> list[Draft]:
    """Every draft that is one cut simpler."""
    cut = unique(space.fitted(each, rng) for each in _cuts(draft))
    return [each for each in cut if complexity(each) < complexity(draft)]


def _cuts(draft: Draft) -> Iterator[Draft]:
    for test in draft[-1].trials:
        yield _with_trials(draft, len(draft) - 1, (test,))
    for number, stage in enumerate(draft):
        for place, trial in enumerate(stage.trials):
            yield _with_trials(draft, number, _put(stage.trials, place))
            lesser = [replace(trial, count=count) for count in _fewer(trial.count)]
            lesser += [replace(trial, cues=_put(trial.cues, cue)) for cue in range(len(trial.cues))]
            yield from (_with_trials(draft, number, _put(stage.trials, place, each)) for each in lesser if each.cues)
    for number, stage in enumerate(draft[:-1]):
        yield _put(draft, number)
        yield from (_put(draft, number, replace(stage, repeat=repeat)) for repeat in _fewer(stage.repeat))
        if number and _alike(earlier := draft[number - 1], stage) and earlier.repeat == stage.repeat:
            yield _put(_with_trials(draft, number - 1, earlier.trials + stage.trials), number)


def _fewer(count: int) -> list[int]:
    return [each for each in (count // 2, count - 1) if each]


def _with_a_cue_switched(trial: TrialType, stage: Stage, space: DesignSpace, rng: np.random.Generator) -> TrialType:
    cue = pick(space.cues, rng)
    cues = tuple(each for each in trial.cues if each[0] != cue)
    if cues == trial.cues and cue in space.free_cues(stage):
        cues = (*cues, (cue, 1.0))
    return replace(trial, cues=cues) if 0 < len(cues) <= space.compound else trial


def _alike(one: Stage, other: Stage) -> bool:
    """Whether a trial of one stage could be a trial of the other."""
    return one.possible == other.possible and one.context == other.context


def _with_trials(draft: Draft, number: int, trials: tuple[TrialType, ...]) -> Draft:
    return _put(draft, number, replace(draft[number], trials=trials))


def _put[T](items: tuple[T, ...], place: int, *new: T) -> tuple[T, ...]:
    """The items with this one replaced; by nothing, if nothing is given."""
    return *items[:place], *new, *items[place + 1 :]


def _put_anywhere[T](items: tuple[T, ...], new: T, rng: np.random.Generator) -> tuple[T, ...]:
    place = rng.integers(len(items) + 1)
    return *items[:place], new, *items[place:]
