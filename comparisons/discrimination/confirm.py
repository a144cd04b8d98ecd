"""Confirming the winner: its own design file, on orders that the search never met, and a posterior by its reference.

None of the search's short cuts is used here, so a gap that came of luck or of a stand-in's error does not survive.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cuewise.comparisons.discrimination.accounts import Account, Pair
from cuewise.comparisons.runs import Orders, run_groups
from cuewise.comparisons.trial_by_trial.adaptive_sampling import References
from cuewise.comparisons.trial_by_trial.draw_budget import Sampling
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import Claims, Measures
from cuewise.generative.designs.design import EVERYONE, Design
from cuewise.generative.designs.effects import Claim, Effect, Side
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array
from cuewise.inference import streaming

RUNS = 400
REFERENCE_RUNS = 32  # where each order needs a reference of its own


class Tested(NamedTuple):
    """What one account chooses on the tests."""

    probability: Array  # (run, test, outcome)
    cautions: list[str]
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
        between = (self.learner.probability - self.rival.probability).std(0) / np.sqrt(max(self.runs - 1, 1))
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


def confirm(design: Design, pair: Pair, values: list[dict[str, Any]], order: str, seed: int) -> Confirmed:
    """Each account at its `values`, on the runs that `simulate` makes with this seed."""
    accounts = (pair.learner, pair.rival)
    is_shuffled = order == "shuffled" and any(
        stage.shuffle and len(stage.trials) > 1 for stage in design.stages[EVERYONE]
    )
    if is_shuffled and any(each.weighed or (each.is_posterior and not each.ignores_order) for each in accounts):
        runs = REFERENCE_RUNS
    else:
        runs = RUNS if is_shuffled or any(each.learner.random for each in accounts) else 1
    orders = [design.schedules(order, seed, run) for run in range(1, runs + 1)]
    tested = [
        (_by_reference if account.is_posterior else _by_steps)(design, account, own, orders, seed)
        for account, own in zip(accounts, values, strict=True)
    ]
    return Confirmed(*tested)


def _by_steps(design: Design, account: Account, values: Values, orders: Orders, seed: int) -> Tested:
    beliefs = run_groups(account.learner, values, orders, seed)
    tests = design.stages[EVERYONE][-1].length
    return Tested(beliefs[0]["probability"][:, -tests:], streaming.cautions(account.learner, beliefs))


def _by_reference(design: Design, account: Account, values: Values, orders: Orders, seed: int) -> Tested:
    """A reference is drawn where claims rest, so each probability that is wanted is made one side of a claim."""
    stage = design.stages[EVERYONE][-1]
    sides = [
        Side(EVERYONE, stage.name, trial.cues + stage.context, outcome)
        for trial in stage.trials
        for outcome in design.outcomes
    ]
    design = replace(design, effects=(Effect("tests", tuple(Claim("", side, side) for side in sides)),))
    claims = [Claims(design, each) for each in orders]
    references = References(design, claims, account.learner, values, Sampling(), seed, [np.zeros(0, int)]).draw()
    judgement = references.judge(Measures(*np.zeros((len(Measures._fields), len(sides), len(orders)))))

    cautions = list(references.chosen.cautions)
    if faults := references.faults():
        cautions.append(f"the reference of {account.name} is untrusted: {'; '.join(faults)}")
    if not all(summary.estimates["prediction"].identified.all() for _, summary in references.summaries()):
        cautions.append(
            f"the training does not identify what {account.name} predicts on a test, so that rests on its wide prior"
        )
    return Tested(
        probability=judgement.batch.left.T.reshape(len(orders), stage.length, -1),
        cautions=cautions,
        mcse=max(float(summary.mcse.max()) for _, summary in references.summaries()),
        trusted=judgement.trusted,
        reference=references.chosen.sampler.summary,
    )
