"""Confirming the winner: its own design file, on orders that the search never met, and a posterior by its reference.

None of the search's short cuts is used here, so a gap that came of luck or of a surrogate's error does not survive.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cuewise.comparisons.choices.draw_budget import Sampling
from cuewise.comparisons.choices.of_learner import about_learner, learner_beliefs
from cuewise.comparisons.choices.of_posterior import UNIDENTIFIED, References
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.notices import Notice
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import standard_error
from cuewise.comparisons.workbench.discrimination.accounts import Account, Pair
from cuewise.generative.designs.design import EVERYONE
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array

RUNS = 400
REFERENCE_RUNS = 32  # where each order needs a reference of its own


class Tested(NamedTuple):
    """What one account chooses on the tests."""

    probability: Array  # (run, test, outcome)
    notices: list[Notice]
    mcse: float = 0.0  # the largest, of a reference
    trusted: bool = True
    reference: str | None = None  # how it was computed


@dataclass(frozen=True)
class Confirmed:
    """Both accounts on the same runs."""

    learner: Tested
    rival: Tested

    @property
    def runs(self) -> int:
        return len(self.learner.probability)

    @property
    def trusted(self) -> bool:
        return self.learner.trusted and self.rival.trusted

    @property
    def difference(self) -> Array:
        """The learner's mean probability less the rival's (test, outcome)."""
        return (self.learner.probability - self.rival.probability).mean(0)

    @property
    def error(self) -> Array:
        """Its standard error, from the orders and from any sampler."""
        between = standard_error(self.learner.probability - self.rival.probability, 0)
        return np.hypot(between, self.learner.mcse + self.rival.mcse)

    @property
    def widest(self) -> tuple[int, int]:
        """The test and the outcome of the gap; of two that are equal, the outcome that the learner favours."""
        sizes = abs(self.difference) + 1e-9 * self.learner.probability.mean(0)
        test, outcome = np.unravel_index(sizes.argmax(), sizes.shape)
        return int(test), int(outcome)

    @property
    def gap(self) -> rules.ClaimSize:
        return rules.ClaimSize(abs(self.difference[self.widest]), self.error[self.widest])

    @property
    def differs(self) -> bool:
        return self.trusted and rules.presence(self.gap) == "present"


def confirm(runs: Runs, pair: Pair, values: list[dict[str, Any]]) -> Confirmed:
    """Each account at its `values`, on the runs of the winning design."""
    accounts = (pair.learner, pair.rival)
    if runs.differ and any(each.is_posterior and not each.ignores_order for each in accounts):
        count = REFERENCE_RUNS
    else:
        count = RUNS if runs.differ or any(each.learner.random for each in accounts) else 1
    length = len(runs[1][0])
    tests = np.arange(length - runs.design.stages[EVERYONE][-1].length, length)
    tested = [
        (_of_posterior if account.is_posterior else _of_learner)(account, at, runs, count, tests)
        for account, at in zip(accounts, values, strict=True)
    ]
    return Confirmed(*tested)


def _of_learner(account: Account, values: Values, runs: Runs, count: int, tests: Array) -> Tested:
    choices = learner_beliefs(account.learner, values, runs, count)
    return Tested(choices[0]["probability"][:, tests], list(about_learner(account.learner, choices)))


def _of_posterior(account: Account, values: Values, runs: Runs, count: int, tests: Array) -> Tested:
    references = References(account.learner, values, runs, lambda run: [tests], Sampling())
    references.include(count)
    references.draw()
    summaries = [summary for _, summary in references.summaries()]
    notices = list(references.notices(with_advice=False))
    if not all(each.estimates["prediction"].identified.all() for each in summaries):
        notices.append(UNIDENTIFIED._replace(where=f"on a test of {account.name}"))
    return Tested(
        probability=references.choices()[0]["probability"][:, tests],
        notices=notices,
        mcse=max(float(each.mcse.max()) for each in summaries),
        trusted=not references.faults(),
        reference=references.chosen.sampler.summary,
    )
