"""Why a verdict may not mean what it seems to: the luck of one order, a floor or ceiling, or nothing learned."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cuewise.comparisons.verdicts.claim_sizes import FEWEST_RUNS, Judgement, Measures, claims_of_effects, mean_sizes
from cuewise.generative.designs.design import EVERYONE
from cuewise.generative.errors import argument
from cuewise.generative.trials import Array, Schedule

FAIR_SHARE = 0.1  # of other orders, on which a verdict may differ before that is worth a warning
REPEATS = 4  # of a type of trial, after which something should have been learned about it
LEARNED = 0.1  # the least share of the difference between outcomes that predictions should show


def fragile(judgement: Judgement, further: Measures) -> dict[str, float]:
    """The effects whose verdict, of one run, does not hold in `further` runs of the learner.

    It must hold for their mean, and in nearly all of them. Each effect comes with the share of those that differ.
    """
    here = judgement.effect_verdicts()
    on_average = judgement.effect_verdicts(mean_sizes(Measures(*np.mean(further, -1, keepdims=True))))
    by_run = [judgement.effect_verdicts(mean_sizes(Measures(*run[..., None]))) for run in np.moveaxis(further, -1, 0)]
    found = {}
    for name, verdict in here.items():
        share = float(np.mean([run[name] != verdict for run in by_run]))
        if verdict != "undecided" and (share >= FAIR_SHARE or on_average[name] != verdict):
            found[name] = share
    return found


def order_in_words(order: str, seed: int) -> str:
    return f"the listed order, with seed {seed}" if order == "listed" else f"the shuffled order of seed {seed}"


def how_to_judge_the_mean(order: str) -> str:
    return f"To judge the mean over orders, leave out {argument('order' if order == 'listed' else 'runs')}"


def more_runs(runs: int) -> str:
    """What to say of an effect that this many runs left undecided."""
    if runs < FEWEST_RUNS:
        return f"Fewer than {FEWEST_RUNS} runs decide nothing."
    return f"More runs may decide it ({argument('runs')})."


def about_order(judgement: Judgement, further: Measures, order: str, seed: int) -> Iterator[str]:
    for name, share in fragile(judgement, further).items():
        claims = claims_of_effects(judgement.design)[name]
        here = judgement.streaming.size[claims].mean()
        others = further.size[claims].mean(0)
        yield (
            f"the verdict on “{name}” depends on the order of trials, or on chance. The learner's size is {here:+z.3f} "
            f"in {order_in_words(order, seed)}, but {others.mean():+z.3f} "
            f"(sd {others.std(ddof=1):.3f}) over {len(others)} other orders, of which {share:.0%} would change "
            f"the verdict. {how_to_judge_the_mean(order)}"
        )


def is_limited(row: dict[str, Any]) -> bool:
    """Whether a floor or ceiling may be why a side does not show this row's claim."""
    return row["limit"] != "none" and row["verdict"] != "in-the-model"


def about_limits(rows: list[dict[str, Any]]) -> Iterator[str]:
    for row in filter(is_limited, rows):
        yield (
            f"both choice probabilities of “{row['claim']}” are at a {row['limit']}, which leaves no room for a "
            f"difference, so the predictions decide. There its size is {row['streaming_prediction']:z.3f} in the "
            f"learner, and {row['batch_prediction']:z.3f} in the posterior"
        )


def unlearned(schedule: Schedule, prediction: Array) -> dict[str, Array]:
    """For each stage that has something to learn, whether predictions (..., trial, outcome) failed to learn it.

    The test is the last showing of each type of trial that was repeated with one outcome. Predictions should then be
    higher for the outcomes that come than for those that do not.
    """
    trials = schedule.trials
    found = {}
    showings: dict[str, dict[str, list[int]]] = {}
    for index in np.flatnonzero(trials.feedback.any(1)).tolist():
        showings.setdefault(schedule.stages[index], {}).setdefault(schedule.labels[index], []).append(index)
    for stage, types in showings.items():
        last = [at[-1] for at in types.values() if len(at) >= REPEATS and not np.ptp(trials.outcomes[at], axis=0).any()]
        came = trials.outcomes[last] * trials.feedback[last]
        if came.any():
            stayed_away = trials.feedback[last] & (came == 0)
            baseline = (prediction[..., last, :] * stayed_away).sum((-2, -1)) / max(stayed_away.sum(), 1)
            above = prediction[..., last, :] - baseline[..., None, None]
            found[stage] = (above * came).sum((-2, -1)) / (came**2).sum() < LEARNED
    return found


def about_learning(learner: str, schedules: list[Schedule], predictions: list[Array]) -> Iterator[str]:
    """`predictions` are each group's (trial, outcome), in one run."""
    for schedule, prediction in zip(schedules, predictions, strict=True):
        if stages := [f"“{stage}”" for stage, failed in unlearned(schedule, prediction).items() if failed]:
            group = f" of group {schedule.group}" if schedule.group != EVERYONE else ""
            yield (
                f"{learner} never learned the training trials of stage {', '.join(stages)}{group}: at the end, it "
                "hardly predicts the outcomes that come more than those that do not. So its tests may say little"
            )
