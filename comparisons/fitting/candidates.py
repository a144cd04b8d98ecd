"""A learner as it is fitted: which of its parameters are free, and the values of the rest.

>>> (candidate,) = candidates("rescorla-wagner", {"response_scale": 2}, lapse=True)
>>> candidate.names, candidate.fixed
(('rate', 'lapse'), {'response_scale': 2.0})
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cuewise.comparisons.space import Ranges, ranged
from cuewise.generative.errors import InputError, unknown
from cuewise.generative.parameters import Parameter, Values, resolve
from cuewise.generative.trials import Array, Trials, take
from cuewise.inference.learner import Learner
from cuewise.inference.registry import find_learner
from cuewise.inference.response import RESPONSE_SCALE

LAPSE = Parameter("lapse", 0.0, "the share of responses that are pure guesses", "[0, 1]", (0.001, 0.5))
MATCHING_SCALE = replace(RESPONSE_SCALE, default=1.0)
RUNS = Parameter("runs", 8, "the runs of a random learner over which its choices are averaged", "[1, 1000]")
GUESSING = "guessing"


@dataclass(frozen=True)
class Candidate:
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

    def from_unit(self, position: Array) -> Array:
        """The free parameters (..., parameter) at positions from 0 to 1 along their search ranges."""
        values = np.empty(position.shape)
        for index, each in enumerate(self.free):
            values[..., index] = each.from_unit(position[..., index])
        return values

    def check(self, trials: Trials) -> None:
        """Refuse stacked trials that the learner cannot run."""
        for person, possible in enumerate(trials.possible):
            self.learner.check(self.defaults, take(trials, (person, possible.any(-1))))  # without the padding


def candidates(
    learners: str | Learner | Sequence[str | Learner],
    parameters: Values | None = None,
    *,
    search: Ranges | None = None,
    lapse: bool = False,
    scale_responses: bool = False,
) -> list[Candidate]:
    """NAME in `parameters` fixes that parameter in each learner that has it, and LEARNER.NAME in one."""
    found = [find_learner(each) for each in ([learners] if isinstance(learners, str | Learner) else learners)]
    names = [each.name for each in found]
    if not found:
        raise InputError("name at least one learner")
    for name in names:
        if [*names, GUESSING].count(name) > 1:
            raise InputError(f"two of the learners are called {name!r}; each needs its own name")

    declared = {each.name: _declared(each) for each in found}
    fitted = {LAPSE: lapse, MATCHING_SCALE: scale_responses}
    chosen = []
    for learner, given in zip(found, share_out(parameters, declared), strict=True):
        own = declared[learner.name]
        free = [each for each in own if not each.static and each.name not in given]
        free = [each for each in free if each in learner.parameters or fitted[each]]
        values = resolve(own, given, learner.name)
        unused = {each.name for each in free} | (set() if values["lapse"] else {"lapse"})
        chosen.append(Candidate(learner, tuple(free), {k: v for k, v in values.items() if k not in unused}))
    return with_ranges(chosen, search)


def with_ranges(chosen: list[Candidate], ranges: Ranges | None) -> list[Candidate]:
    """The candidates, with these (low, high) as the search ranges of free parameters, named as for fixing them."""
    changed = []
    for each, own in zip(
        chosen, share_out(ranges, {each.name: each.free for each in chosen}, "fitted parameter"), strict=True
    ):
        new = {one.name: one for one in ranged(replace(each.learner, parameters=each.free), own, None)}
        changed.append(replace(each, free=tuple(new.get(one.name, one) for one in each.free)))
    return changed


def share_out(
    given: Values | None, declared: dict[str, Sequence[Parameter]], kind: str = "parameter"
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


def _declared(learner: Learner) -> Sequence[Parameter]:
    """The learner's own parameters, and those that fitting adds."""
    added = (MATCHING_SCALE, LAPSE, *([RUNS] if learner.random else []))
    own = {each.name for each in learner.parameters}
    return (*learner.parameters, *(each for each in added if each.name not in own))
