"""The search: populations of drafts that change at random and keep their best, in rounds.

Eight populations start apart, since one alone settles on the first good idea that it meets. After each round the
better half go on, with twice the evaluations each, and on new orders, so that no draft lives long on luck. Each
population's round is one task.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.comparisons.workbench.discrimination import gaps
from cuewise.comparisons.workbench.discrimination.accounts import Pair
from cuewise.comparisons.workbench.discrimination.changes import changed, simpler
from cuewise.comparisons.workbench.discrimination.drafts import Draft, Space, complexity, pick
from cuewise.comparisons.workbench.discrimination.sequences import Orders, Sequences, of_drafts
from cuewise.generative.designs.notation import unique
from cuewise.generative.errors import InputError, argument
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array, Trials, take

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
class Judge:
    """Scores drafts, on one set of orders and at some of the learner's settings."""

    pair: Pair
    space: Space
    orders: Orders
    settings: Array
    hints: Array

    @classmethod
    def first(cls, pair: Pair, space: Space, rng: np.random.Generator) -> "Judge":
        hints = np.zeros((0, len(pair.rival.free)))
        return cls(pair, space, Orders.draw(space, 1, rng), gaps.middle(pair), hints).afresh(rng)

    def afresh(self, rng: np.random.Generator, final: bool = False) -> "Judge":
        """The same judge with new orders; more of them, for the final choice."""
        runs = (VARIED_RUNS if self.pair.vary else (RUNS, FINAL_RUNS))[final]
        is_random = self.pair.learner.learner.random or self.pair.rival.learner.random
        return replace(
            self, orders=Orders.draw(self.space, runs if is_random or not self.space.fixed_order else 1, rng)
        )

    def sequences(self, drafts: Sequence[Draft]) -> Sequences:
        return of_drafts(drafts, self.space, self.orders)

    def scores(self, drafts: Sequence[Draft]) -> Array:
        """Each gap less its standard error, so that a steady gap beats a lucky one."""
        found = gaps.rough_gaps(self.pair, self.sequences(drafts), self.settings, self.hints)
        return found.gap - found.error

    def scrutinise(self, drafts: Sequence[Draft], seed: int) -> tuple[Array, "Judge"]:
        """Scores over all the learner's ranges; and a judge that knows where the best drafts were weakest."""
        settings = gaps.every_setting(self.pair, seed)
        found = gaps.thorough_gaps(self.pair, self.sequences(drafts), settings, gaps.THOROUGH, self.hints)
        best = np.argsort(-found.gap, kind="stable")[:2]
        settings = np.concatenate([self.settings, found.setting[best]])
        hints = np.concatenate([self.hints, found.reply[best]])
        return found.gap - found.error, replace(self, settings=_distinct(settings), hints=_distinct(hints))

    def trials(self, draft: Draft) -> Trials:
        """One order of a draft, without padding."""
        return take(self.sequences([draft]).trials, (0, 0, 0, slice(sum(stage.length for stage in draft))))

    def refusal(self, draft: Draft) -> InputError | None:
        """Why an account cannot take the draft, if one cannot."""
        trials = self.trials(draft)
        try:
            for account in (self.pair.learner, self.pair.rival):
                account.check(trials)
        except InputError as error:
            return error
        return None


class Task(NamedTuple):
    """One population's round. It has no drafts in the first."""

    judge: Judge
    drafts: tuple[Draft, ...]
    evaluations: int
    seed: int
    place: tuple[int, int]


def search(
    pair: Pair,
    space: Space,
    evaluations: int,
    seed: int,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
) -> tuple[list[Draft], Judge]:
    """The best drafts that were found in this many evaluations, and the judge of the last round."""
    rng = stream(seed, "search", 0)
    judge = Judge.first(pair, space, rng)
    starts = _starts(space, rng)
    if refusals := [error for each in starts if (error := judge.refusal(each))]:
        raise InputError(f"{argument('start')}: {refusals[0]}")
    populations: list[tuple[Draft, ...]] = [()] * POPULATIONS[0]
    leaders: list[Draft] = []
    for number, count in enumerate(POPULATIONS, 1):
        share = evaluations // (len(POPULATIONS) * count)
        tasks = [Task(judge, drafts, share, seed, (number, place)) for place, drafts in enumerate(populations[:count])]
        label = f"search, round {number} of {len(POPULATIONS)}"
        advice = f"give fewer {argument('evaluations')}"
        found = run_tasks(evolve, tasks, scheduler=scheduler, resume=resume, label=label, advice=advice)
        if not (populations := [each for each in found if each]):
            raise judge.refusal(space.random(rng)) or InputError(
                f"no design was found on which {pair.learner.name} and {pair.rival.name} both give finite predictions; "
                f"try other {argument('parameters')}, or fewer {argument('trials')}"
            )
        scores, judge = judge.afresh(rng, final=True).scrutinise([each[0] for each in populations], seed)
        populations = [populations[place] for place in np.argsort(-scores, kind="stable")]
        leaders += [each[0] for each in populations[:2]]
        judge = judge.afresh(rng)
    return list(unique([*starts, *populations[0], *leaders])), judge


def evolve(task: Task) -> tuple[Draft, ...]:
    """The population after its round, best first."""
    judge = task.judge
    space = judge.space
    rng = stream(task.seed, "search", *task.place)
    seen: set[Draft] = set()
    population: list[Scored] = []

    def child() -> Draft:
        if population:
            return changed(population[int(len(population) * rng.random() ** 2)].draft, space, rng)  # the best oftener
        return changed(pick(starts, rng), space, rng) if starts else space.random(rng)

    starts = _starts(space, rng)
    drafts = list(task.drafts or starts)
    wanted = 0 if task.drafts else int(FRESH * task.evaluations)
    while drafts := (drafts + _new(child, wanted - len(drafts), seen | set(drafts)))[: task.evaluations - len(seen)]:
        seen.update(drafts)
        scored = map(Scored, judge.scores(drafts).tolist(), drafts)
        population = _survivors(population, scored, judge)
        drafts = []
        wanted = CHILDREN
    return tuple(each.draft for each in population)


def _starts(space: Space, rng: np.random.Generator) -> list[Draft]:
    return list(unique(space.fitted(each, rng) for each in space.starts))


def _new(make: Callable[[], Draft], count: int, seen: set[Draft]) -> list[Draft]:
    """This many drafts that have not been seen; fewer, if a small space has run out of them."""
    found: dict[Draft, None] = {}
    for _ in range(10 * count):
        if len(found) < count and (draft := make()) not in seen:
            found[draft] = None
    return list(found)


def _survivors(population: list[Scored], new: Iterable[Scored], judge: Judge) -> list[Scored]:
    """The best drafts that both accounts take. Those with one score are nearly always one idea, and count once."""
    known = {each.draft for each in population}
    kept: dict[float, Scored] = {}
    for each in sorted([*new, *population], key=lambda each: -round(each.score, 9)):
        score = round(each.score, 9)
        if len(kept) == KEPT or not np.isfinite(score):
            break
        if score not in kept and (each.draft in known or not judge.refusal(each.draft)):
            kept[score] = each
    return list(kept.values())


def winner(drafts: list[Draft], judge: Judge, seed: int) -> Draft:
    """The best of the drafts on new orders, cut down for as long as it does equally well."""
    rng = stream(seed, "search", len(POPULATIONS) + 1)
    judge = judge.afresh(rng, final=True)
    scores, judge = judge.scrutinise(drafts, seed)
    enough = scores.max() - max(EQUAL * scores.max(), LEAST_GAP)
    path = [min((each for each, score in zip(drafts, scores, strict=True) if score >= enough), key=complexity)]
    while cut := [each for each in simpler(path[-1], judge.space, rng) if not judge.refusal(each)]:
        if not (as_good := [each for each, score in zip(cut, judge.scores(cut), strict=True) if score >= enough]):
            break
        path.append(min(as_good, key=complexity))
    # A cut may have looked harmless only because the rival was not trying hard.
    return next((each for each in path[:0:-1] if judge.scrutinise([each], seed)[0][0] >= enough), path[0])


def _distinct(positions: Array) -> Array:
    return np.unique(positions, axis=0) if positions.shape[1] else positions[:1]
