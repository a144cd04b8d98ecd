"""A learner as it is fitted: which of its parameters are free, and the values of the rest.

>>> (candidate,) = candidates("rescorla-wagner", {"response_scale": 2}, lapse=True)
>>> candidate.names, candidate.fixed
(('rate', 'lapse'), {'response_scale': 2.0})
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cuewise.comparisons.fitting.responses import rating_parameters
from cuewise.comparisons.ranges import Ranges, in_words, ranged
from cuewise.generative.arguments import by_name, several
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.generative.parameters import Parameter, Values, resolve
from cuewise.generative.people import MISSED, People
from cuewise.generative.trials import Array, Trials, take
from cuewise.inference.learner import Learner
from cuewise.inference.registry import find_learner
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.streaming import run_sets

LAPSE = Parameter("lapse", 0.0, "the share of responses that are pure guesses", "[0, 1]", (0.001, 0.5))
MATCHING_SCALE = replace(RESPONSE_SCALE, default=1.0)
RUNS = Parameter("runs", 8, "the runs of a random learner over which its choices are averaged", "[1, 1000]")
GUESSING = "guessing"


@dataclass(frozen=True)
class Candidate:
    """A learner, the parameters that are fitted, and the values of the others."""

    learner: Learner
    free: tuple[Parameter, ...]
    fixed: dict[str, Any]

    @property
    def name(self) -> str:
        return self.learner.name

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.free)

    @property
    def defaults(self) -> dict[str, Any]:
        return self.fixed | {each.name: each.default for each in self.free}

    @property
    def smooth(self) -> bool:
        """Whether gradients can be trusted to lead anywhere."""
        return self.learner.differentiable

    @property
    def runs(self) -> int:
        """How many runs its choices are averaged over. A learner's own `runs` serves only if it is such a count."""
        if not self.learner.random:
            return 1
        runs = self.fixed.get(RUNS.name)
        return runs if isinstance(runs, int) and runs > 0 else int(RUNS.default)

    def lapses(self, trials: Trials) -> bool:
        """Whether to mix in guesses: if there is a `lapse`, and the learner's predictions do not already reflect it."""
        if not isinstance(self.defaults.get(LAPSE.name), float):
            return False

        def predictions(person: int, lapse: float) -> Array:
            values = self.defaults | {LAPSE.name: lapse}
            key = np.zeros(2, np.uint32)
            return run_sets(self.learner, values, take(trials, person), key, "prediction")

        return LAPSE in _added_by_fitting(self.learner) or all(
            np.array_equal(predictions(person, 0.1), predictions(person, 0.2), equal_nan=True)
            for person in range(len(trials.cues))
        )

    def from_unit(self, position: Array) -> Array:
        """The free parameters (..., parameter) at positions from 0 to 1 along their search ranges."""
        values = np.empty(position.shape)
        for index, each in enumerate(self.free):
            values[..., index] = each.from_unit(position[..., index])
        return values


def candidates(
    learners: str | Learner | Sequence[str | Learner],
    parameters: Values | None = None,
    *,
    search: Ranges | None = None,
    lapse: bool = False,
    scale_responses: bool = False,
    people: People | None = None,
) -> list[Candidate]:
    """NAME in `parameters` fixes that parameter in each learner that has it, and LEARNER.NAME in one.

    The `people` decide which kinds of response need parameters; without them, it is choices.
    """
    found = [find_learner(each) for each in several("learner", learners)]
    names = [each.name for each in found]
    if not found:
        raise InputError("name at least one learner")
    for name in names:
        if [*names, GUESSING].count(name) > 1:
            raise InputError(f"two of the learners are called {name!r}; each needs its own name")

    of_ratings = rating_parameters(*people.ratings.span) if people and people.ratings else ()
    has_choices = people is None or (people.responses != MISSED).any()
    if not has_choices and (lapse or scale_responses):
        raise InputError(f"{argument('lapse' if lapse else 'scale_responses')} applies to choices, and there are none")
    idle = () if has_choices else (RESPONSE_SCALE.name,)

    declared = {each.name: (*each.parameters, *_added_by_fitting(each, of_ratings)) for each in found}
    is_asked_for = {LAPSE: lapse, MATCHING_SCALE: scale_responses} | dict.fromkeys(of_ratings, True)
    chosen = []
    for learner, given in zip(found, by_learner(by_name("parameters", parameters), declared), strict=True):
        added = (each for each in _added_by_fitting(learner, of_ratings) if is_asked_for.get(each))
        wanted = (each for each in (*learner.parameters, *added) if not each.static)
        free = {each.name: each for each in wanted if each.name not in (*given, *idle)}
        values = resolve(declared[learner.name], given, learner.name)
        fixed = {name: value for name, value in values.items() if name not in free}
        if (
            LAPSE in _added_by_fitting(learner) and fixed.get(LAPSE.name) == 0
        ):  # so that it is neither computed nor listed
            del fixed[LAPSE.name]
        chosen.append(Candidate(learner, tuple(free.values()), fixed))
    return with_ranges(chosen, search)


def with_ranges(chosen: list[Candidate], ranges: Ranges | None) -> list[Candidate]:
    """The candidates, with these (low, high) as the search ranges of free parameters, named as for fixing them."""
    shares = by_learner(by_name("search", ranges), {each.name: each.free for each in chosen}, "fitted parameter")
    changed = []
    for candidate, own_ranges in zip(chosen, shares, strict=True):
        new = {each.name: each for each in ranged(candidate.name, candidate.free, own_ranges)}
        changed.append(replace(candidate, free=tuple(new.get(each.name, each) for each in candidate.free)))
    return changed


def candidate_inputs(chosen: Sequence[Candidate]) -> dict[str, dict]:
    """What a summary records of the learners, by LEARNER.NAME."""
    return {
        "fitted": {f"{each.name}.{name}": span for each in chosen for name, span in in_words(each.free).items()},
        "fixed": {f"{each.name}.{name}": value for each in chosen for name, value in each.fixed.items()},
    }


def by_learner(
    given: Values | None, declared: Mapping[str, Sequence[Parameter]], kind: str = "parameter"
) -> list[dict[str, Any]]:
    """For each learner, what `given` says of its parameters. LEARNER.NAME outranks NAME."""
    shares: dict[str, dict[str, Any]] = {learner: {} for learner in declared}
    for key, value in sorted((given or {}).items(), key=lambda item: "." in item[0]):
        owner, _, name = key.rpartition(".")
        if owner and owner not in declared:
            raise unknown("learner", owner, declared, key)
        valid = {each: [p.name for p in declared[each]] for each in ([owner] if owner else declared)}
        if not any(name in names for names in valid.values()):
            raise unknown(kind, name, dict.fromkeys(n for names in valid.values() for n in names), ", ".join(valid))
        for learner, names in valid.items():
            if name in names:
                shares[learner][name] = value
    return list(shares.values())


def _added_by_fitting(learner: Learner, of_ratings: Sequence[Parameter] = ()) -> list[Parameter]:
    """The parameters that fitting adds to the learner's own."""
    own = {each.name for each in learner.parameters}
    added = (MATCHING_SCALE, LAPSE, RUNS) if learner.random else (MATCHING_SCALE, LAPSE)
    return [each for each in (*added, *of_ratings) if each.name not in own]
