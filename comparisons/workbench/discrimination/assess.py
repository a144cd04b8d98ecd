"""The one measure by which both the winner and the design to start from are reported."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.notices import folded
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.workbench.discrimination import gaps
from cuewise.comparisons.workbench.discrimination.accounts import Pair
from cuewise.comparisons.workbench.discrimination.confirm import Confirmed, confirm
from cuewise.comparisons.workbench.discrimination.design_text import as_design, labels_of_tests
from cuewise.comparisons.workbench.discrimination.drafts import DesignSpace, Draft, training_trials
from cuewise.comparisons.workbench.discrimination.known_designs import NOT_MEASURED
from cuewise.comparisons.workbench.discrimination.sequences import Shuffles, of_drafts
from cuewise.generative.designs.stages import total_length
from cuewise.generative.errors import InputError
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array

BEST_FIT_RUNS = 48  # orders on which the rival picks its parameters
CHANGES = {"present": "better", "opposite": "worse", "absent": "no better", "undecided": "not clearly better"}


class Assessed(NamedTuple):
    measured: gaps.Gaps  # as the search measures it, with the utmost effort
    values: list[dict[str, Any]]  # of the learner at its hardest point, and of the rival at its best fit
    confirmed: Confirmed  # at those values

    @property
    def point(self) -> Array:
        return self.measured.point[0]

    @property
    def best_fit(self) -> Array:
        return self.measured.best_fit[0]


def assess(draft: Draft, space: DesignSpace, pair: Pair, warm_starts: Array, seed: int) -> Assessed:
    """The draft's confirmed gap, whatever the accounts warn of."""
    orders = Shuffles.draw(space, BEST_FIT_RUNS if pair.vary else 8, stream(seed, "checks"))
    points = gaps.spanning_points(pair, seed)
    measured = gaps.thorough_gaps(pair.tolerant(), of_drafts([draft], space, orders), points, gaps.UTMOST, warm_starts)
    values = [pair.learner.at(measured.point[0]), pair.rival.at(measured.best_fit[0])]
    return Assessed(measured, values, confirm(Runs(as_design(draft, space), "shuffled", seed), pair, values))


def against_start(space: DesignSpace, pair: Pair, winner: Assessed, warm_starts: Array, seed: int) -> dict[str, Any]:
    """The gap of the start's best group on its final tests, or why it has none; and how the winner compares.

    The start is measured as it was written, though it may lie outside the limits of the search.
    """
    roomy = replace(space, trials=max(space.trials, *map(training_trials, space.starts)))
    row = {"trials": max(map(total_length, space.starts))} | NOT_MEASURED
    try:
        groups = [(draft, assess(draft, roomy, pair, warm_starts, seed).confirmed) for draft in space.starts]
    except InputError as refusal:
        return row | {"left_out": str(refusal).partition(". ")[0]}
    if not all(confirmed.trusted for _, confirmed in groups):
        return row | {"left_out": "its reference is untrusted"}
    draft, confirmed = max(groups, key=lambda group: group[1].gap.mean)
    ours, theirs = winner.confirmed.gap, confirmed.gap
    change = rules.ClaimSize(ours.mean - theirs.mean, np.hypot(ours.error, theirs.error))
    return row | {
        "gap": theirs.mean,
        "se": theirs.error,
        "test": labels_of_tests(draft)[confirmed.widest[0]],
        "warnings": folded([*confirmed.learner.notices, *confirmed.rival.notices]),
        "winner_is": CHANGES[rules.presence(change)],
    }
