"""A learner's parameter space: which parameters are free, over what ranges, and the values of the rest.

Every search and every fit moves in the unit cube, which has an axis for each free parameter.

>>> from cuewise.inference.registry import LEARNERS
>>> space = ParameterSpace.of(LEARNERS["rescorla-wagner"], {"response_scale": 2}, vary={"rate": (0.2, 0.4)})
>>> space.names, space.fixed, float(space.at(np.array([1.0]))["rate"])
(('rate',), {'response_scale': 2.0}, 0.4)
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cuewise.generative.arguments import by_name
from cuewise.generative.errors import InputError, unknown
from cuewise.generative.parameters import Parameter, Values, own_names
from cuewise.generative.trials import Array
from cuewise.inference.learner import Learner

type Ranges = Mapping[str, Sequence[Any]]
"""By parameter name: (low, high), or (low, high, "linear" or "log")."""


@dataclass(frozen=True)
class ParameterSpace:
    """A learner, its free parameters, and the values of the others."""

    learner: Learner
    free: tuple[Parameter, ...]
    fixed: dict[str, Any]

    @classmethod
    def of(cls, learner: Learner, given: Values | None, vary: Ranges | None = None, with_model: bool = False) -> Self:
        """The space in which every parameter with a search range is free, unless it is given.

        Args:
            learner: The learner.
            given: Values to fix, by name.
            vary: Other search ranges.
            with_model: Whether `given` may name the parameters that only the learner's model has.
        """
        searched = [each for each in learner.parameters if each.search]
        searched += ranged(learner.name, learner.parameters, by_name("vary", vary), given)
        free = {each.name: each for each in searched if each.name not in own_names(given, learner.name)}
        values = learner.values(given, with_model=with_model)
        return cls(learner, tuple(free.values()), {name: value for name, value in values.items() if name not in free})

    @property
    def name(self) -> str:
        return self.learner.name

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.free)

    @property
    def defaults(self) -> dict[str, Any]:
        return self.fixed | {each.name: each.read(each.default) for each in self.free}

    @property
    def changed(self) -> dict[str, Any]:
        """The fixed values that are not the learner's defaults."""
        declared = self.learner.declared
        return {
            name: value for name, value in self.fixed.items() if name in declared and value != declared[name].default
        }

    @property
    def spans(self) -> dict[str, str]:
        """Each free parameter's range, in words."""
        suffix = {"linear": "", "log": ", on a log scale"}
        return {
            each.name: f"{each.from_unit(0):g} to {each.from_unit(1):g}{suffix[str(each.scale)]}" for each in self.free
        }

    def from_unit(self, points: Array) -> Array:
        """The free parameters (..., parameter) at points of the unit cube."""
        values = np.empty(points.shape)
        for axis, each in enumerate(self.free):
            values[..., axis] = each.from_unit(points[..., axis])
        return values

    def free_at(self, points: Array) -> dict[str, Array]:
        """The same, by name."""
        return dict(zip(self.names, np.moveaxis(self.from_unit(points), -1, 0), strict=True))

    def at(self, points: Array) -> dict[str, Any]:
        """All the learner's values, at points (..., parameter) of the unit cube."""
        return self.fixed | self.free_at(points)


def ranged(
    owner: str, declared: Iterable[Parameter], ranges: Ranges, fixed: Values | None = None, keep_scale: bool = False
) -> list[Parameter]:
    """The parameters that `ranges` names, each with that search range.

    Args:
        owner: The learner's name, for messages.
        declared: The parameters that may be named.
        ranges: What the user gave.
        fixed: The values that the user set, which cannot also vary.
        keep_scale: Whether a range above 0 that states no scale has the declared one, and not what its ends suggest.
    """
    found = []
    known = {each.name: each for each in declared}
    for name, given in ranges.items():
        if name not in known:
            raise unknown("parameter", name, known, owner)
        if known[name].static:
            raise InputError(f"{name} is static, so it can be set but not varied")
        if name in own_names(fixed, owner):
            raise InputError(f"{name} is both set and varied")
        if isinstance(given, str) or not hasattr(given, "__len__") or len(given) not in (2, 3):
            raise InputError(f"the range of {name} needs two ends, LOW:HIGH")
        low, high = (float(known[name].read(end)) for end in given[:2])
        if low >= high:
            raise InputError(f"the range of {name} runs from {low:g} to {high:g}; its low end must come first")
        usual = known[name].scale if keep_scale and low > 0 else None
        found.append(known[name].over(low, high, given[2] if len(given) == 3 else usual))
    return found


def by_learner(
    given: Values | None, declared: Mapping[str, Sequence[Parameter]], kind: str = "parameter"
) -> list[dict[str, Any]]:
    """For each learner in `declared`, what `given` says of its parameters. LEARNER.NAME outranks NAME."""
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
