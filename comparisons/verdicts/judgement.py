"""The third step to a verdict: judge each claim by its sizes in the learner and in the posterior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cuewise.comparisons.choices.of_posterior import UNIDENTIFIED
from cuewise.comparisons.notices import Notice
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import ENOUGH_RUNS, FEWEST_RUNS, Measured, Measures, claims_of_effects
from cuewise.comparisons.verdicts.columns import NO_POSTERIOR, JudgedClaim, Showing, columns_over
from cuewise.comparisons.verdicts.learner_runs import LearnerRuns
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import InputError, argument
from cuewise.generative.trials import take

FAIR_SHARE = 0.1  # of other orders, on which a verdict may differ before that is worth a warning


@dataclass(frozen=True)
class Judgement:
    """The verdicts on a design's effects. Without a posterior there are none, and the rows have only the learner."""

    design: Design
    learner: Measured
    posterior: Measured | None = None
    margin: float = rules.MARGIN

    def verdict(self, claims: slice) -> str:
        """The verdict on some claims together."""
        if self.posterior is None:
            return ""
        if not self.posterior.trusted:
            return "undecided"
        return rules.effect_verdict(self.learner.sizes[claims], self.posterior.sizes[claims], self.margin)

    def claims(self, effect: str | None = None) -> Iterator[JudgedClaim]:
        """Each claim of one effect, or of all."""
        for name, span in claims_of_effects(self.design).items():
            texts = [claim.text for each in self.design.effects if each.name == name for claim in each.claims]
            for number, text in enumerate(texts, span.start) if effect in (None, name) else ():
                yield JudgedClaim(
                    effect=name,
                    text=text,
                    learner=Showing.of(self.learner, number, self.margin),
                    posterior=Showing.of(self.posterior, number, self.margin) if self.posterior else NO_POSTERIOR,
                    verdict=self.verdict(slice(number, number + 1)),
                    effect_verdict=self.verdict(span),
                )

    def rows(self) -> list[dict[str, Any]]:
        """The rows of `effects.csv`, whose columns are in `columns.py`."""
        columns = columns_over(self.learner.runs)
        return [{column.name: column.value(claim) for column in columns} for claim in self.claims()]

    def notices(self, effect: str | None = None) -> list[Notice]:
        """What should be known before the verdict on one effect is used, or those on all."""
        if self.posterior is None:
            return list(self.learner.notices)
        claims = list(self.claims(effect))
        limited = [_about_limit(claim) for claim in claims if claim.limit != "none" and claim.verdict != "in-the-model"]
        doubtful = [f"for “{claim.text}”" for claim in claims if not claim.posterior.identified]
        unidentified = [UNIDENTIFIED._replace(where=where) for where in doubtful]
        return [*self.posterior.notices, *self.learner.notices, *limited, *unidentified]


def _about_limit(claim: JudgedClaim) -> Notice:
    return Notice(
        f"both choice probabilities of “{claim.text}” are at a {claim.limit}, which leaves no room for a difference, "
        f"so the predictions decide. There its size is {claim.learner.prediction:z.3f} in the learner, and "
        f"{claim.posterior.prediction:z.3f} in the posterior",
        claim.limit,
    )


def about_order(judgement: Judgement, learner: LearnerRuns) -> Iterator[Notice]:
    """Try the verdicts of a single sequence on other orders, which costs little since only the learner is run.

    A verdict should hold for their mean, and in nearly all of them.
    """
    runs = learner.claims.runs
    if learner.count > 1 or not runs.design.effects:
        return
    is_listed = runs.order == "listed"
    order = f"the listed order, with seed {runs.seed}" if is_listed else f"the shuffled order of seed {runs.seed}"
    try:
        further = learner.in_other_orders()
    except InputError as error:
        yield Notice(f"the verdicts hold only for {order}; in another, {error}", "other orders are refused")
        return
    on_average = replace(judgement, learner=Measured(Measures(*np.mean(further, -1, keepdims=True))))
    by_run = [
        replace(judgement, learner=Measured(take(further, np.s_[:, [run]]))) for run in range(further.size.shape[1])
    ]
    for name, claims in claims_of_effects(runs.design).items():
        verdict = judgement.verdict(claims)
        share = np.mean([run.verdict(claims) != verdict for run in by_run])
        if verdict != "undecided" and (share >= FAIR_SHARE or on_average.verdict(claims) != verdict):
            others = further.size[claims].mean(0)
            yield Notice(
                f"the verdict on “{name}” depends on the order of trials, or on chance. The learner's size is "
                f"{learner.measures.size[claims].mean():+z.3f} in {order}, but {others.mean():+z.3f} "
                f"(sd {others.std(ddof=1):.3f}) over {len(others)} other orders, of which {share:.0%} would change the "
                f"verdict. To judge the mean over orders, leave out {argument('order' if is_listed else 'runs')}",
                f"{name} depends on the order",
            )


def more_runs(runs: int) -> str:
    """What to say of an effect that this many runs left undecided."""
    if runs < FEWEST_RUNS:
        return f"Fewer than {FEWEST_RUNS} runs decide nothing."
    widened = (
        f"Under {ENOUGH_RUNS} runs, a standard error counts for more than it shows. " if runs < ENOUGH_RUNS else ""
    )
    return f"{widened}More runs may decide it ({argument('runs')})."
