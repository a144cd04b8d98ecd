"""An evolutionary search of drafts, under successive halving (Jamieson & Talwalkar, 2016, AISTATS).

A population changes its drafts at random, and keeps the best of parents and children. Eight populations start apart,
since one alone settles on the first good idea that it meets. After each round the better half go on, with twice the
evaluations each, and on new orders, so that no draft lives long on luck. Each population's round is one task.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, compress
from typing import NamedTuple

import numpy as np

from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.comparisons.workbench.discrimination import confirm, gaps
from cuewise.comparisons.workbench.discrimination.accounts import Pair
from cuewise.comparisons.workbench.discrimination.changes import changed, simpler
from cuewise.comparisons.workbench.discrimination.choices import choices
from cuewise.comparisons.workbench.discrimination.design_text import as_design
from cuewise.comparisons.workbench.discrimination.drafts import DesignSpace, Draft, complexity, pick
from cuewise.comparisons.workbench.discrimination.requirements import meets, mended
from cuewise.comparisons.workbench.discrimination.sequences import Sequences, Shuffles, of_design, of_drafts
from cuewise.generative.designs.notation import unique
from cuewise.generative.designs.stages import total_length
from cuewise.generative.errors import InputError, argument
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array, take

POPULATIONS = (8, 4, 2, 1)  # in each round
KEPT = 8  # drafts in a population
CHILDREN = 16  # in a generation
FRESH = 0.25  # the share of a population's first round that goes on random drafts
NEAR_START = 0.5  # the share of those that are changes of the start, which may itself have to be passed over
RUNS = 8  # orders behind each score
FINAL_RUNS = 96
SCREENING_RUNS = 256  # orders on which to look for a warning that only some orders raise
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
        return replace(self, orders=Shuffles.draw(self.space, runs if self.runs_differ else 1, rng))

    @property
    def runs_differ(self) -> bool:
        return self.pair.is_random or not self.space.fixed_order

    def sequences(self, drafts: Sequence[Draft]) -> Sequences:
        return of_drafts(drafts, self.space, self.orders)

    def measure(self, drafts: Sequence[Draft]) -> gaps.Gaps:
        return gaps.rough_gaps(self.pair, self.sequences(drafts), self.points, self.warm_starts)

    def scores(self, drafts: Sequence[Draft]) -> Array:
        """Each gap less its standard error, so that a steady gap beats a lucky one."""
        measured = self.measure(drafts)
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

    def warns(self, draft: Draft, sequences: Sequences) -> bool:
        """Whether an account raises a caution in these runs of the draft, at the parameters that it is scored at."""
        learner, rival, _ = self.pair
        best_fit = self.measure([draft]).best_fit if rival.heeded and rival.free else np.zeros((1, 0))
        return any(
            choices(account, sequences, np.zeros(len(points), int), points).warned.any()
            for account, points in ((learner, self.points), (rival, best_fit))
            if account.heeded
        )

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
    # No choice of tests can avoid what kept training raises. The confirmation then reports it.
    objective = Objective.first(pair.tolerant() if space.keeps_training else pair, space, rng)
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
            raise objective.refusal(space.random(rng)) or _none_found(pair)
        scores, objective = objective.afresh(rng, final=True).scrutinise([each[0] for each in populations], seed)
        populations = [populations[place] for place in np.argsort(-scores, kind="stable")]
        leaders += [each[0] for each in populations[:2]]
        objective = objective.afresh(rng)
    finalists = unique([*starts, *populations[0], *leaders])
    return [each for each in finalists if meets(each, space)], objective


def _none_found(pair: Pair) -> InputError:
    return InputError(
        f"no design was found within these limits on which {pair.learner.name} and {pair.rival.name} both give finite "
        f"predictions and raise no warning; try other {argument('parameters')}, another number of "
        f"{argument('trials')}, or more {argument('evaluations')}"
    )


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
            draft = changed(population[int(len(population) * rng.random() ** 2)].draft, space, rng)  # the best oftener
        elif starts and (space.keeps_training or rng.random() < NEAR_START):
            draft = changed(pick(starts, rng), space, rng)
        else:
            draft = space.random(rng)
        return mended(draft, space, rng)

    def admits(draft: Draft) -> bool:
        """A search is drawn to the edge of a warning, where only a few orders raise it. There it looks harder."""
        if objective.refusal(draft):
            return False
        return not (is_near_edge and objective.warns(draft, of_drafts([draft], space, screening)))

    screening = Shuffles.draw(space, SCREENING_RUNS if objective.runs_differ else 1, rng)
    is_near_edge = False
    starts = _starts(space, rng)
    drafts = list(parents) or [each for each in starts if meets(each, space)]
    wanted = 0 if parents else int(FRESH * evaluations)
    while drafts := (drafts + _new(child, wanted - len(drafts), seen | set(drafts), space))[: evaluations - len(seen)]:
        seen.update(drafts)
        scores = objective.scores(drafts)
        is_near_edge |= not np.isfinite(scores).all()
        population = _survivors(population, map(Scored, scores.tolist(), drafts), admits)
        drafts = []
        wanted = CHILDREN
    return tuple(each.draft for each in population)


def _starts(space: DesignSpace, rng: np.random.Generator) -> list[Draft]:
    return list(unique(mended(space.fitted(each, rng), space, rng) for each in space.starts))


def _new(make: Callable[[], Draft], count: int, seen: set[Draft], space: DesignSpace) -> list[Draft]:
    """This many unseen drafts that meet the requirements; fewer, if a small space has run out of them."""
    drafts: dict[Draft, None] = {}
    for _ in range(10 * count):
        if len(drafts) < count and (draft := make()) not in seen and meets(draft, space):
            drafts[draft] = None
    return list(drafts)


def _survivors(population: list[Scored], new: Iterable[Scored], admits: Callable[[Draft], bool]) -> list[Scored]:
    """The best drafts that are admitted. Those with one score are nearly always one idea, and count once."""
    known = {each.draft for each in population}
    kept: dict[float, Scored] = {}
    for entry in sorted([*new, *population], key=lambda entry: -round(entry.score, 9)):
        score = round(entry.score, 9)
        if len(kept) == KEPT or not np.isfinite(score):
            break
        if score not in kept and (entry.draft in known or admits(entry.draft)):
            kept[score] = entry
    return list(kept.values())


def winner(drafts: list[Draft], objective: Objective, seed: int) -> Draft:
    """The best of the drafts on new orders, cut down for as long as it does equally well."""
    rng = stream(seed, "search", len(POPULATIONS) + 1)
    objective = objective.afresh(rng, final=True)
    scores, objective = objective.scrutinise(drafts, seed)
    is_quiet = partial(_is_quiet_when_confirmed, objective, seed)
    ranked = sorted(map(Scored, scores.tolist(), drafts), key=lambda entry: -entry.score)
    best = next((each.score for each in ranked if np.isfinite(each.score) and is_quiet(each.draft)), None)
    if best is None:
        raise _none_found(objective.pair)
    enough = best - max(EQUAL * best, LEAST_GAP)
    path: list[Draft] = []
    as_good = iter(sorted((each.draft for each in ranked if each.score >= enough), key=complexity))
    while simplest := next(filter(is_quiet, as_good), None):
        path.append(simplest)
        as_good = _harmless_cuts(simplest, objective, enough, rng)
    # A cut may have looked harmless only because the rival was not trying hard.
    return next((each for each in path[:0:-1] if objective.scrutinise([each], seed)[0][0] >= enough), path[0])


def _harmless_cuts(draft: Draft, objective: Objective, enough: float, rng: np.random.Generator) -> Iterator[Draft]:
    """The simpler drafts that still score `enough`, simplest first. They are scored only as they are asked for."""
    cut = [each for each in simpler(draft, objective.space, rng) if not objective.refusal(each)]
    for some in batched(sorted(cut, key=complexity), KEPT):
        yield from compress(some, objective.scores(some) >= enough)


def _is_quiet_when_confirmed(objective: Objective, seed: int, draft: Draft) -> bool:
    """On the very orders of the confirmation, and in the listed one. Its gaps on them play no part in the choice."""
    if not objective.pair.learner.heeded and not objective.pair.rival.heeded:
        return True
    design = as_design(draft, objective.space)
    length = objective.orders.ranks.shape[1]
    counts = {"shuffled": confirm.RUNS if objective.runs_differ else 1, "listed": 1}
    return not any(
        objective.warns(draft, of_design(design, runs, seed, length, order)[0]) for order, runs in counts.items()
    )


def _distinct(points: Array) -> Array:
    return np.unique(points, axis=0) if points.shape[1] else points[:1]
