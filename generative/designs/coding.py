"""From the stimulus that a trial shows to the cues that a learner gets: dimensions, and configural cues.

A position on a dimension becomes a cue for each of its levels. Without a width, only the level at that position is
present. With one, each level is a receptor, of value exp(−(position − level)² / 2 width²).

A configural cue belongs to a pair of cues, and its value is the product of theirs.

>>> coding = Coding({"size": Dimension((1, 2))}, pairs=(("A", "size=2"),))
>>> coding.encode((("A", 0.5), ("size", 2)))
(('A', 0.5), ('size=2', 1.0), ('A:size=2', 0.5))
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import NamedTuple

from cuewise.generative import limits
from cuewise.generative.designs.notation import Amounts, Position, refuse_repeats
from cuewise.generative.errors import InputError


class Dimension(NamedTuple):
    """The levels of a dimension, and how far a stimulus spreads to those around it."""

    levels: tuple[float, ...]
    width: float | None = None

    def cues(self, name: str) -> list[str]:
        return [f"{name}={level:.12g}" for level in self.levels]

    def values(self, position: float) -> list[float]:
        if self.width is None:
            return [float(level == position) for level in self.levels]
        return [math.exp(-(((position - level) / self.width) ** 2) / 2) for level in self.levels]

    def check(self, name: str, position: float) -> None:
        if self.width is None and position not in self.levels:
            listed = ", ".join(f"{level:g}" for level in self.levels)
            raise InputError(f"{name} has no level {position:g} (it has {listed}); for positions between, give a width")
        if not min(self.levels) <= position <= max(self.levels):
            raise InputError(f"{name} runs from {min(self.levels):g} to {max(self.levels):g}, not to {position:g}")
        if not any(self.values(position)):
            raise InputError(f"no level of {name} responds to {position:g}; give it a larger width")


@dataclass(frozen=True)
class Coding:
    """A design's dimensions, by name, and the pairs of cues that have a configural cue."""

    dimensions: Mapping[str, Dimension] = field(default_factory=dict)
    pairs: tuple[tuple[str, str], ...] = ()

    @property
    def configural_cues(self) -> tuple[str, ...]:
        return tuple(":".join(pair) for pair in self.pairs)

    def cues(self, written: Iterable[str]) -> tuple[str, ...]:
        """The names of a learner's cues, from those in which the trials are written."""
        names = []
        for name in written:
            names += self.dimensions[name].cues(name) if name in self.dimensions else [name]
        refuse_repeats(names, "the cue")
        return tuple(names)

    def placed(self, shown: Amounts) -> Amounts:
        """The same stimulus, with each position checked, and marked as one."""
        for name, value in shown:
            if name in self.dimensions:
                self.dimensions[name].check(name, value)
        return tuple((name, Position(value) if name in self.dimensions else value) for name, value in shown)

    def canonical(self, shown: Amounts) -> Amounts:
        """`A.X` is `X.A`, and a cue of value 0 is absent, though 0 may be a position."""
        return tuple(sorted((name, value) for name, value in shown if value or name in self.dimensions))

    def encode(self, shown: Amounts) -> Amounts:
        """The cues that are present for a learner, with their values."""
        if not self.dimensions and not self.pairs:
            return shown
        values: dict[str, float] = {}
        for name, value in shown:
            dimension = self.dimensions.get(name)
            values.update(
                zip(dimension.cues(name), dimension.values(value), strict=True) if dimension else {name: value}
            )
        for one, other in self.pairs:
            if one in values and other in values:
                values[f"{one}:{other}"] = values[one] * values[other]
        return tuple((name, value) for name, value in values.items() if value)

    def with_pairs(self, stimuli: Iterable[Amounts], cues: tuple[str, ...], place: str) -> "Coding":
        """This coding, with a configural cue for each pair of `cues` that are present together in some stimulus."""
        position = {name: index for index, name in enumerate(cues)}
        pairs: set[tuple[int, int]] = set()
        for shown in set(stimuli):
            values = dict(self.encode(shown))
            present = sorted(position[name] for name, value in values.items() if value)
            pairs.update(combinations(present, 2))
            limits.check(len(cues) + len(pairs), limits.CUES, "cues or more, with the configural ones", place)
            if math.prod(sorted(map(abs, values.values()))[-2:]) > limits.MAGNITUDE:
                raise InputError(f"{place}: a configural cue's value is too large; the limit is {limits.MAGNITUDE:g}")
        coding = replace(self, pairs=tuple((cues[one], cues[other]) for one, other in sorted(pairs)))
        refuse_repeats([*cues, *coding.configural_cues], f"{place}: with configural cues, the name")
        return coding

    def note(self) -> str:
        """What `with_pairs` added, for the user to check."""
        if not self.pairs:
            return "No two cues appear together, so there are no configural cues."
        return f"Configural cues: {', '.join(self.configural_cues)}."


PLAIN = Coding()
