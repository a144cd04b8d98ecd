"""Drawing the reference for a design until its errors are small and its verdicts are decided."""

from dataclasses import dataclass, replace
from math import ceil, log2
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from cuewise.comparisons import verdicts
from cuewise.generative.design import Design
from cuewise.generative.effects import claim_size
from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array, Schedule
from cuewise.inference.learner import Learner
from cuewise.inference.model import CHAINS
from cuewise.inference.quantities import PREDICTION, size_of
from cuewise.inference.reference import FIRST_DRAWS, Reference, choose_sampler

HELD_DRAWS = 2.5e7  # numbers in one trial's draws: several arrays of this size must fit in memory
ALL_DRAWS = 2.5e8  # numbers in an unthinned posterior, 2 GB

DRAWS = Parameter("draws", FIRST_DRAWS, "draws a chain", "[10, 1e6]")
MARGIN = Parameter("margin", verdicts.MARGIN, "the least size of an effect", "[0, 1)")
TARGET = Parameter("target_mcse", 0.003, "the largest Monte Carlo error of a choice probability", "(0, 1]")


@dataclass(frozen=True)
class Sampling:
    """How to draw a reference. None stands for the sampler's own setting."""

    sampler: str = "auto"
    draws: int | None = None  # turns adaptive sampling off
    margin: float = verdicts.MARGIN
    target_mcse: float | None = None
    max_draws: int | None = None

    def __post_init__(self) -> None:
        declared = {"draws": DRAWS, "margin": MARGIN, "target_mcse": TARGET, "max_draws": DRAWS}
        for name, parameter in declared.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, replace(parameter, name=name).read(getattr(self, name)))


class References:
    """A design's references, one for each group, and what they say about its claims.

    `at` holds each group's trial indices; the trials that claims rest on are added. `keep` is about how many
    numbers to keep from the draws, or None for all.
    """

    def __init__(
        self,
        design: Design,
        schedules: list[Schedule],
        learner: Learner,
        parameters: Values,
        sampling: Sampling,
        seed: int,
        at: list[Array] | None = None,
        keep: float | None = 0,
    ) -> None:
        model = learner.model
        self.sampling = sampling
        self.sampler = choose_sampler(model, sampling.sampler, parameters, [each.trials for each in schedules])
        self.claims = [
            (effect, claim, claim.contrast(schedules)) for effect in design.effects for claim in effect.claims
        ]
        self.at = [np.arange(len(each)) for each in schedules] if at is None else at
        for _, _, contrast in self.claims:
            self.at = [np.union1d(own, weights.nonzero()[0]) for own, weights in zip(self.at, contrast, strict=True)]

        width = CHAINS * size_of((PREDICTION, *model.quantities), schedules[0])
        most = int(HELD_DRAWS / width)
        self.first = sampling.draws or min(FIRST_DRAWS, sampling.max_draws or FIRST_DRAWS, most)
        self.cap = sampling.draws or min(sampling.max_draws or self.sampler.max_draws, most)
        self.target = sampling.target_mcse or (np.inf if sampling.draws else self.sampler.target_mcse)
        numbers = self.first * width * len(schedules) * len(np.unique(np.concatenate(self.at)))
        if self.first > most or most < 10:
            raise InputError(f"{self.first:,} draws a chain do not fit in memory; this design allows {most:,}")
        if keep is None and numbers > ALL_DRAWS:
            raise InputError("all the draws would take over 2 GB; keep fewer trials with --at, or let them be thinned")
        if keep is None:  # all trials are padded to the longest
            self.cap = min(self.cap, self.first * int(ALL_DRAWS / numbers))
        self.cramped = self.cap < (sampling.max_draws or self.sampler.max_draws)  # memory set the cap
        self.cap -= self.cap % self.first

        # Every trial keeps the same number of draws, however many it comes to need.
        step = min(ceil(numbers / max(keep or 0, 1)), self.first)
        self.thinning = lambda draws: 1 if keep is None else step * draws // self.first
        self.groups = [
            Reference(model, self.sampler, learner.response, parameters, each.trials, rng, self.thinning)
            for group, each in enumerate(schedules)
            for rng in [stream(seed, "sampler", group)]
        ]

    def draw(self, progress: bool = True) -> "References":
        wanted = [dict.fromkeys(own.tolist(), self.first) for own in self.at]
        with tqdm(total=0, desc="reference", unit="trial", disable=None if progress else True, leave=False) as bar:
            while any(wanted):
                bar.total += sum(map(len, wanted))
                for reference, rows in zip(self.groups, wanted, strict=True):
                    reference.draw(rows, bar.update)
                wanted = self._more()
        return self

    def faults(self) -> dict[str, list[tuple[int, int]]]:
        """Each reason not to trust the reference, with the (group, index) of the rows that have it."""
        found: dict[str, list[tuple[int, int]]] = {}
        for group, reference in enumerate(self.groups):
            for index, row in sorted(reference.rows.items()):
                for fault in row.faults(self.target):
                    found.setdefault(fault, []).append((group, index))
        return found

    def caveats(self) -> list[str]:
        """What the diagnostics cannot see."""
        model = self.groups[0].model
        if self.sampler.name != "nuts" or all(each.name != "mcmc" for each in model.samplers):
            return []
        return [
            f"NUTS can miss a mode of the {model.name} posterior and still pass its diagnostics; "
            "confirm the result with --sampler mcmc"
        ]

    def max_gap(self, streaming: list[Array]) -> float:
        """The largest difference from the learner's choice probabilities (trial, outcome), one for each group."""
        pairs = zip(self.groups, streaming, strict=True)
        return float(
            np.max([abs(own[index] - row.probability) for each, own in pairs for index, row in each.rows.items()])
        )

    def effects(self, streaming: list[Array]) -> list[dict[str, Any]]:
        """The rows of `effects.csv`."""
        trusted, margin = not self.faults(), self.sampling.margin
        rows: list[dict[str, Any]] = []
        sides: dict[str, list[tuple[verdicts.Side, verdicts.Side]]] = {}
        for effect, claim, contrast in self.claims:
            size, (batch, mcse) = claim_size(contrast, streaming), self._batch_size(contrast)
            both = verdicts.side(size, 0, margin), verdicts.side(batch, mcse, margin)
            sides[effect.name] = [*sides.get(effect.name, []), both]
            identified = all(
                self.groups[group].rows[index].estimates["prediction"].identified[outcome]
                for group, weights in enumerate(contrast)
                for index, outcome in np.argwhere(weights)
            )
            rows.append(
                {"effect": effect.name, "claim": claim.text, "streaming": size, "batch": batch, "mcse": mcse}
                | {"verdict": verdicts.verdict(*both, trusted), "identified": identified}
            )
        for row in rows:
            whole = [verdicts.together(each) for each in zip(*sides[row["effect"]], strict=True)]
            row["effect_verdict"] = verdicts.verdict(whole[0], whole[1], trusted)
        return rows

    def _batch_size(self, contrast: list[Array]) -> tuple[float, float]:
        """A claim's size and its error. Trials of one group may share draws, so their errors add in full."""
        sizes, errors = np.zeros((2, len(contrast)))
        for group, weights in enumerate(contrast):
            for index in np.flatnonzero(weights.any(1)).tolist():
                row = self.groups[group].rows[index]
                sizes[group] += weights[index] @ row.probability
                errors[group] += abs(weights[index]) @ row.mcse
        return float(sizes.sum()), float(np.linalg.norm(errors))

    def _more(self) -> list[dict[int, int]]:
        """The rows to draw again, with more draws."""
        undecided = [
            contrast
            for _, _, contrast in self.claims
            if verdicts.side(*self._batch_size(contrast), self.sampling.margin) == "undecided"
        ]
        wanted: list[dict[int, int]] = [{} for _ in self.groups]
        for group, reference in enumerate(self.groups):
            for index, row in reference.rows.items():
                factor = max(row.shortfall(self.target), 4 * any(each[group][index].any() for each in undecided))
                if factor > 1 and row.draws < self.cap:
                    wanted[group][index] = min(row.draws * 2 ** ceil(log2(min(1.1 * factor, self.cap))), self.cap)
        return wanted
