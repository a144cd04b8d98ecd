"""An evolutionary search of drafts, under successive halving (Jamieson & Talwalkar, 2016, AISTATS).

A population changes its drafts at random, and keeps the best of parents and children. Eight populations start apart,
since one alone settles on the first good idea that it meets. After each round the better half go on, with twice the
evaluations each, and on new orders, so that no draft lives long on luck. Each population's round is one task.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.comparisons.workbench.discrimination import gaps
from cuewise.comparisons.workbench.discrimination.accounts import Pair
from cuewise.comparisons.workbench.discrimination.changes import changed, simpler
from cuewise.comparisons.workbench.discrimination.drafts import DesignSpace, Draft, complexity, pick
from cuewise.comparisons.workbench.discrimination.sequences import Sequences, Shuffles, of_drafts
from cuewise.generative.designs.notation import unique
from cuewise.generative.designs.stages import total_length
from cuewise.generative.errors import InputError, argument
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array, take

POPULATIONS = (8, 4, 2, 1)  # in each round
KEPT = 8  # drafts in a population
CHILDREN = 16  # in a generation
FRESH = 0.25  # the share of a population's first round that goes on random drafts
RUNS = 8  # orders behind each score
FINAL_RUNS = 96
VARIED_RUNS = (4, 12)  # the same two, where the rival picks its parameters
EQUAL = 0.01  # designs do equally well if their gaps differ by less than this share
LEAST_GAP = 1e-4  # or by less than this


class Scored(NamedTuple):
    score: float
    draft: Draft


@dataclass(frozen=True)
class Objective:
    """Scores drafts, on one set of orders and at some of the learner's points."""

    pair: Pair
    space: DesignSpace
    orders: Shuffles
    points: Array  # (point, parameter) of the learner
    warm_starts: Array  # (point, parameter) that have served the rival before

    @classmethod
    def first(cls, pair: Pair, space: DesignSpace, rng: np.random.Generator) -> "Objective":
        warm_starts = np.zeros((0, len(pair.rival.free)))
        return cls(pair, space, Shuffles.draw(space, 1, rng), gaps.middle(pair), warm_starts).afresh(rng)

    def afresh(self, rng: np.random.Generator, final: bool = False) -> "Objective":
        """The same objective on new orders; more of them, for the final choice."""
        runs = (VARIED_RUNS if self.pair.vary else (RUNS, FINAL_RUNS))[final]
        is_random = self.pair.learner.learner.random or self.pair.rival.learner.random
        runs_differ = is_random or not self.space.fixed_order
        return replace(self, orders=Shuffles.draw(self.space, runs if runs_differ else 1, rng))

    def sequences(self, drafts: Sequence[Draft]) -> Sequences:
        return of_drafts(drafts, self.space, self.orders)

    def scores(self, drafts: Sequence[Draft]) -> Array:
        """Each gap less its standard error, so that a steady gap beats a lucky one."""
        measured = gaps.rough_gaps(self.pair, self.sequences(drafts), self.points, self.warm_starts)
        return measured.gap - measured.error

    def scrutinise(self, drafts: Sequence[Draft], seed: int) -> tuple[Array, "Objective"]:
        """Scores over all the learner's ranges; and an objective that knows where the best drafts were weakest."""
        points = gaps.spanning_points(self.pair, seed)
        measured = gaps.thorough_gaps(self.pair, self.sequences(drafts), points, gaps.THOROUGH, self.warm_starts)
        best = np.argsort(-measured.gap, kind="stable")[:2]
        points = np.concatenate([self.points, measured.point[best]])
        warm_starts = np.concatenate([self.warm_starts, measured.best_fit[best]])
        informed = replace(self, points=_distinct(points), warm_starts=_distinct(warm_starts))
        return measured.gap - measured.error, informed

    def refusal(self, draft: Draft) -> InputError | None:
        """Why an account cannot take the draft, if one cannot."""
        trials = take(self.sequences([draft]).trials, (0, 0, 0, slice(total_length(draft))))  # one order, unpadded
        try:
            for account in (self.pair.learner, self.pair.rival):
                account.check(trials)
        except InputError as error:
            return error
        return None


def search(
    pair: Pair,
    space: DesignSpace,
    evaluations: int,
    seed: int,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
) -> tuple[list[Draft], Objective]:
    """The best drafts that were found in this many evaluations, and the objective of the last round."""
    rng = stream(seed, "search", 0)
    objective = Objective.first(pair, space, rng)
    starts = _starts(space, rng)
    if refusals := [error for each in starts if (error := objective.refusal(each))]:
        raise InputError(f"{argument('start')}: {refusals[0]}")
    populations: list[tuple[Draft, ...]] = [()] * POPULATIONS[0]
    leaders: list[Draft] = []
    for number, count in enumerate(POPULATIONS, 1):
        share = evaluations // (len(POPULATIONS) * count)
        evolve = partial(_evolve, objective, share, seed, number)
        tasks = enumerate(populations[:count])
        label = f"search, round {number} of {len(POPULATIONS)}"
        advice = f"give fewer {argument('evaluations')}"
        evolved = run_tasks(evolve, tasks, scheduler=scheduler, resume=resume, label=label, advice=advice)
        if not (populations := [each for each in evolved if each]):
            raise objective.refusal(space.random(rng)) or InputError(
                f"no design was found on which {pair.learner.name} and {pair.rival.name} both give finite predictions; "
                f"try other {argument('parameters')}, or fewer {argument('trials')}"
            )
        scores, objective = objective.afresh(rng, final=True).scrutinise([each[0] for each in populations], seed)
        populations = [populations[place] for place in np.argsort(-scores, kind="stable")]
        leaders += [each[0] for each in populations[:2]]
        objective = objective.afresh(rng)
    return list(unique([*starts, *populations[0], *leaders])), objective


def _evolve(
    objective: Objective, evaluations: int, seed: int, round_number: int, task: tuple[int, tuple[Draft, ...]]
) -> tuple[Draft, ...]:
    """A numbered population after its round, best first. It has no drafts before the first."""
    number, parents = task
    space = objective.space
    rng = stream(seed, "search", round_number, number)
    seen: set[Draft] = set()
    population: list[Scored] = []

    def child() -> Draft:
        if population:
            return changed(population[int(len(population) * rng.random() ** 2)].draft, space, rng)  # the best oftener
        return changed(pick(starts, rng), space, rng) if starts else space.random(rng)

    starts = _starts(space, rng)
    drafts = list(parents or starts)
    wanted = 0 if parents else int(FRESH * evaluations)
    while drafts := (drafts + _new(child, wanted - len(drafts), seen | set(drafts)))[: evaluations - len(seen)]:
        seen.update(drafts)
        scored = map(Scored, objective.scores(drafts).tolist(), drafts)
        population = _survivors(population, scored, objective)
        drafts = []
        wanted = CHILDREN
    return tuple(each.draft for each in population)


def _starts(space: DesignSpace, rng: np.random.Generator) -> list[Draft]:
    return list(unique(space.fitted(each, rng) for each in space.starts))


def _new(make: Callable[[], Draft], count: int, seen: set[Draft]) -> list[Draft]:
    """This many drafts that have not been seen; fewer, if a small space has run out of them."""
    drafts: dict[Draft, None] = {}
    for _ in range(10 * count):
        if len(drafts) < count and (draft := make()) not in seen:
            drafts[draft] = None
    return list(drafts)


def _survivors(population: list[Scored], new: Iterable[Scored], objective: Objective) -> list[Scored]:
    """The best drafts that both accounts take. Those with one score are nearly always one idea, and count once."""
    known = {each.draft for each in population}
    kept: dict[float, Scored] = {}
    for entry in sorted([*new, *population], key=lambda entry: -round(entry.score, 9)):
        score = round(entry.score, 9)
        if len(kept) == KEPT or not np.isfinite(score):
            break
        if score not in kept and (entry.draft in known or not objective.refusal(entry.draft)):
            kept[score] = entry
    return list(kept.values())


def winner(drafts: list[Draft], objective: Objective, seed: int) -> Draft:
    """The best of the drafts on new orders, cut down for as long as it does equally well."""
    rng = stream(seed, "search", len(POPULATIONS) + 1)
    objective = objective.afresh(rng, final=True)
    scores, objective = objective.scrutinise(drafts, seed)
    enough = scores.max() - max(EQUAL * scores.max(), LEAST_GAP)
    path = [min((each for each, score in zip(drafts, scores, strict=True) if score >= enough), key=complexity)]
    while cut := [each for each in simpler(path[-1], objective.space, rng) if not objective.refusal(each)]:
        if not (as_good := [each for each, score in zip(cut, objective.scores(cut), strict=True) if score >= enough]):
            break
        path.append(min(as_good, key=complexity))
    # A cut may have looked harmless only because the rival was not trying hard.
    return next((each for each in path[:0:-1] if objective.scrutinise([each], seed)[0][0] >= enough), path[0])


def _distinct(points: Array) -> Array:
    return np.unique(points, axis=0) if points.shape[1] else points[:1]
