"""Parameters, declared once. Flags, validation, help, sweeps, fitting and the docs all read the declaration.

>>> rate = Parameter("rate", 0.3, "learning rate", valid="(0, 1]", search=(0.01, 1))
>>> rate.read("0.5")
0.5
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cuewise.generative.arguments import by_name
from cuewise.generative.errors import InputError, unknown
from cuewise.generative.trials import Array

type Values = Mapping[str, Any]
"""Parameter values by name."""

SCALES = ("linear", "log")


@dataclass(frozen=True)
class Parameter:
    """One parameter of a model or a learner.

    Args:
        name: What callers call it.
        default: Its value unless one is given.
        meaning: A few words, for help and the manual.
        valid: The interval of valid values, such as "(0, 1]". A square bracket includes its end.
        search: The (low, high) range over which it is searched and fitted. Without one, it is varied only on request.
        choices: For a branch: the valid words.
        scale: "linear" or "log": how values are spread along its range, and so the family of its prior in a
            hierarchical fit. If this is left out, it is "log" where the ends of `search` differ twentyfold or more.
        static: Whether it is an ordinary Python value, which can set a shape (its default is an int) or a branch (it
            has `choices`). It then cannot vary, and changing it compiles the code again. If this is left out, a
            parameter is static when it has no `search` range.
    """

    name: str
    default: float | int | str
    meaning: str
    valid: str = "(0, inf)"
    search: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    scale: str | None = None
    static: bool | None = None

    def __post_init__(self) -> None:
        if self.static is None:
            object.__setattr__(self, "static", self.search is None)
        if self.scale is None and self.search is not None:
            low, high = self.search
            object.__setattr__(self, "scale", "log" if 0 < 20 * low <= high else "linear")
        if self.scale not in (None, *SCALES):
            raise unknown("scale", self.scale, SCALES, self.name)
        if self.search is not None and self.static:
            raise InputError(f"{self.name} is static, so it can be set but not varied")
        if self.search is not None and self.logarithmic and self.search[0] <= 0:
            raise InputError(f"{self.name}: a range on a log scale must lie above 0")

    def over(self, low: float, high: float, scale: str | None = None) -> "Parameter":
        """The same parameter with another search range, on this `scale`; by default, the one that its ends suggest."""
        return replace(self, search=(float(low), float(high)), scale=scale)

    @property
    def _interval(self) -> tuple[str, float, float, str]:
        try:
            ((opening, low, high, closing),) = re.findall(r"^([][(])(.*),(.*)([][)])$", self.valid)
            return opening, float(low), float(high), closing
        except (TypeError, ValueError):
            raise InputError(f'{self.name}: write valid as text such as "(0, 1]", not {self.valid!r}') from None

    @property
    def logarithmic(self) -> bool:
        return self.scale == "log"

    def from_unit(self, position: Array) -> Array:
        """The value at `position`, from 0 to 1, along the search range."""
        low, high = self._range()
        return low * (high / low) ** position if self.logarithmic else low + (high - low) * position

    def to_unit(self, value: Array) -> Array:
        """The inverse of `from_unit`."""
        low, high = self._range()
        return np.log(value / low) / np.log(high / low) if self.logarithmic else (value - low) / (high - low)

    def read(self, given: Any) -> float | int | str:
        """The value that `given`, a number or its text, stands for; an error unless it is valid."""
        if self.choices:
            for choice in self.choices:
                if np.ndim(given) == 0 and given in (choice, str(choice)):
                    return choice
            raise unknown(f"value of {self.name}", given, self.choices)
        try:
            number = float(given)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{self.name} must be a number such as {self.default}, not {given!r}") from None
        opening, low, high, closing = self._interval
        above = number >= low if opening == "[" else number > low
        below = number <= high if closing == "]" else number < high
        if not (above and below and math.isfinite(number)):
            raise InputError(f"{self.name} = {given} is out of range: it must lie in {self.valid}")
        if not (self.static and isinstance(self.default, int)):
            return number
        if not number.is_integer():
            raise InputError(f"{self.name} must be a whole number, not {given}")
        return int(number)

    def _range(self) -> tuple[float, float]:
        if self.search is None:
            raise InputError(f"{self.name} has no search range")
        return self.search


def own_names(given: Values | None, owner: str) -> dict[str, Any]:
    """The values by their bare names, since each may be given as NAME or as OWNER.NAME."""
    return {name.removeprefix(f"{owner}."): value for name, value in by_name("parameters", given).items()}


def resolve(declared: Iterable[Parameter], given: Values | None, owner: str) -> dict[str, Any]:
    """Every declared parameter's value: the one given, checked, or else its default."""
    known = {parameter.name: parameter for parameter in declared}
    chosen = own_names(given, owner)
    for name in chosen:
        if name not in known:
            raise unknown("parameter", name, known, place=owner)
    return {name: each.read(chosen[name]) if name in chosen else _default(each) for name, each in known.items()}


def _default(parameter: Parameter) -> Any:
    try:
        return parameter.read(parameter.default)
    except InputError as error:
        raise InputError(
            f"{error}. That is in its declaration, whose valid or choices must admit its default"
        ) from None
