"""How many draws a reference starts with, may go up to, and keeps: what was asked for, within what memory allows."""

from dataclasses import dataclass, replace
from math import ceil, inf
from typing import Self

from cuewise.comparisons.verdicts import rules
from cuewise.generative import limits
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Parameter
from cuewise.inference.model import CHAINS, Sampler
from cuewise.inference.reference.summaries import FIRST_DRAWS

MEMORY_SHARE = 0.1  # for one trial's draws, of which there are several arrays

DRAWS = Parameter("draws", FIRST_DRAWS, "draws a chain", "[10, 1e6]")
MARGIN = Parameter("margin", rules.MARGIN, "the least size of an effect", "[0, 1)")
TARGET = Parameter("target_mcse", 0.003, "the largest Monte Carlo error of a choice probability", "(0, 1]")


@dataclass(frozen=True)
class Sampling:
    """How to draw a reference. None stands for the sampler's own setting."""

    sampler: str = "auto"
    draws: int | None = None  # turns adaptive sampling off
    margin: float = rules.MARGIN
    target_mcse: float | None = None
    max_draws: int | None = None

    def __post_init__(self) -> None:
        declared = {"draws": DRAWS, "margin": MARGIN, "target_mcse": TARGET, "max_draws": DRAWS}
        for name, parameter in declared.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, replace(parameter, name=name).read(getattr(self, name)))


@dataclass(frozen=True)
class DrawBudget:
    """The draws of one chain at one trial."""

    first: int
    cap: int
    room: int  # what memory allows
    capped_by_memory: bool
    target_mcse: float
    first_thinning: int | None  # the step between the first draws that are kept; None keeps all

    @classmethod
    def plan(cls, sampling: Sampling, sampler: Sampler, values: int, trials: int, keep: float | None) -> Self:
        """For a posterior of this many `values` at each of `trials`, keeping about `keep` numbers, or all for None."""
        room = limits.room(CHAINS * values, MEMORY_SHARE)
        wanted_cap = sampling.max_draws or sampler.max_draws
        first = sampling.draws or min(FIRST_DRAWS, sampling.max_draws or FIRST_DRAWS, room)
        if first > room or room < 10:
            raise InputError(f"{first:,} draws a chain do not fit in memory; this design allows {room:,}")

        numbers = first * CHAINS * values * trials
        if keep is None:
            if not limits.room(numbers):
                raise InputError(
                    f"all the draws would take over {limits.MEMORY / 1e9:g} GB; keep fewer trials with "
                    f"{argument('at')}, or thin them"
                )
            room = min(room, first * limits.room(numbers))  # all trials are padded to the longest
        cap = sampling.draws or min(wanted_cap, room)
        thinning = None if keep is None else min(ceil(numbers / max(keep, 1)), first)
        target = sampling.target_mcse or (inf if sampling.draws else sampler.target_mcse)
        return cls(first, cap, room, cap < wanted_cap, target, thinning)

    def thinning(self, draws: int) -> int:
        """The step between kept draws. Every trial keeps the same number, however many it comes to need."""
        return 1 if self.first_thinning is None else self.first_thinning * draws // self.first
