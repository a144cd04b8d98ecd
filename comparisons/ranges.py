"""The part of parameter space that `map` and `adequacy` explore."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cuewise.generative.errors import InputError, unknown
from cuewise.generative.parameters import Parameter, Values, own_names

type Ranges = Mapping[str, Sequence[Any]]
"""By parameter name, (low, high)."""


def ranged(owner: str, parameters: Iterable[Parameter], ranges: Ranges, fixed: Values | None = None) -> list[Parameter]:
    """The named parameters, each with the given range as its search range."""
    found = []
    declared = {each.name: each for each in parameters}
    for name, ends in ranges.items():
        if name not in declared:
            raise unknown("parameter", name, declared, owner)
        if declared[name].static:
            raise InputError(f"{name} has no search range, so it can be set but not varied")
        if name in own_names(fixed, owner):
            raise InputError(f"{name} is both set and varied")
        if isinstance(ends, str) or not hasattr(ends, "__len__") or len(ends) != 2:
            raise InputError(f"the range of {name} needs two ends, LOW:HIGH")
        low, high = (float(declared[name].read(end)) for end in ends)
        if low >= high:
            raise InputError(f"the range of {name} runs from {low:g} to {high:g}; its low end must come first")
        found.append(replace(declared[name], search=(low, high)))
    return found


def in_words(axes: Sequence[Parameter]) -> dict[str, str]:
    return {
        each.name: f"{each.from_unit(0):g} to {each.from_unit(1):g}{', on a log scale' * each.logarithmic}"
        for each in axes
    }
