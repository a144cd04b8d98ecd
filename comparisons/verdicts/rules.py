"""From a claim's sizes in the learner and the posterior to a verdict: is it in the model, or in the approximation?

>>> verdict(ClaimSize(0.30), ClaimSize(0.001, error=0.002))
'only-in-approximation'
>>> verdict(ClaimSize(0.024), ClaimSize(0.016, error=0.001))
'borderline'

A claim must hold in the predictions as well as in the choices, so that the response rule's curve cannot make an effect.
Nor can its floor or ceiling hide one, since there the predictions decide.

>>> presence(ClaimSize(0.30, prediction=ClaimSize(0.0)))
'absent'
>>> presence(ClaimSize(0.007, prediction=ClaimSize(0.77), limit="floor"))
'present'
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

type Presence = Literal["present", "opposite", "absent", "undecided"]
type Limit = Literal["floor", "ceiling", "none"]

MARGIN = 0.02
ROUNDING = 1e-5  # the least margin: quadrature and the wide prior are no more exact than this
PREDICTION_SHARE = 0.1  # of the margin, by which predictions must agree with choices, whose rule magnifies them
ERRORS = 4  # standard errors that a size must clear
CANNOT_RUN = "cannot-run"  # in a table, in place of a verdict

IN_WORDS = {
    "in-the-model": "is in the model: the learner and the posterior both show it",
    "only-in-approximation": "is only in the approximation: the learner shows it, and the posterior does not",
    "only-in-model": "is only in the model: the posterior shows it, and the learner does not",
    "borderline": "is borderline: one passes the margin and the other does not, but their sizes are alike",
    "reversed": "is reversed: the learner and the posterior go opposite ways",
    "in-neither": "is in neither: the learner does not show it, and nor does the posterior",
    "undecided": "is undecided: the sizes are not precise or reliable enough to say",
}


class ClaimSize(NamedTuple):
    """P(left) − P(right) in a learner or a posterior, and its standard error."""

    mean: float
    error: float = 0.0
    prediction: "ClaimSize | None" = None  # the same, before the response rule
    limit: Limit = "none"  # whether the probabilities are so extreme that a difference has no room to show

    @property
    def low(self) -> float:
        return self.mean - ERRORS * self.error

    @property
    def high(self) -> float:
        return self.mean + ERRORS * self.error


def presence(size: ClaimSize, margin: float = MARGIN) -> Presence:
    """Whether a learner, or a posterior, shows a claim. Every command asks this function.

    If the choices pass the margin, the predictions must agree, by PREDICTION_SHARE of it. If the choices do not, and
    are at a floor or ceiling, the predictions decide by the whole margin.
    """
    in_choices = _against(size, margin)
    if size.prediction is None:
        return in_choices
    in_predictions = _against(size.prediction, margin)
    agreement = _against(size.prediction, PREDICTION_SHARE * margin)
    if in_choices in ("present", "opposite"):
        if agreement == in_choices:
            return in_choices
        may_yet_agree = agreement == "undecided" and _against(size.prediction, 0) == in_choices
        return "undecided" if may_yet_agree or in_predictions == "undecided" else "absent"
    if size.limit != "none" and in_predictions != "absent":
        return in_predictions
    return "absent" if agreement == "absent" else in_choices


def _against(size: ClaimSize, margin: float) -> Presence:
    margin = max(margin, ROUNDING)
    if size.low > margin:
        return "present"
    if size.high < -margin:
        return "opposite"
    return "absent" if -margin <= size.low and size.high <= margin else "undecided"


def together(claims: Iterable[Presence]) -> Presence:
    """An effect is present when all its claims are, opposite when all are, and otherwise absent."""
    found = set(claims)
    decided = found - {"undecided"}
    if len(decided) > 1 or decided == {"absent"}:
        return "absent"
    return "undecided" if "undecided" in found else decided.pop()


def verdict(streaming: ClaimSize, batch: ClaimSize, margin: float = MARGIN) -> str:
    """The verdict on one claim."""
    return effect_verdict([streaming], [batch], margin)


def effect_verdict(streaming: Sequence[ClaimSize], batch: Sequence[ClaimSize], margin: float = MARGIN) -> str:
    """The verdict on an effect, from the sizes of its claims in the learner and in the posterior."""
    in_learner = together(presence(size, margin) for size in streaming)
    in_posterior = together(presence(size, margin) for size in batch)
    match in_learner, in_posterior:
        case ("undecided", _) | (_, "undecided"):
            return "undecided"
        case "present", "present":
            return "in-the-model"
        case ("present", "opposite") | ("opposite", "present"):
            return "reversed"
        case "present", "absent":
            return "only-in-approximation" if _clearly_lacks(batch, streaming, margin) else "borderline"
        case "absent", "present":
            return "only-in-model" if _clearly_lacks(streaming, batch, margin) else "borderline"
    return "in-neither"


def _clearly_lacks(lacking: Sequence[ClaimSize], showing: Sequence[ClaimSize], margin: float) -> bool:
    """Whether some claim that one lacks is also under half its size in the other, beyond both errors."""
    return any(
        presence(small, margin) in ("absent", "opposite") and _is_under_half(small, large, margin)
        for small, large in zip(lacking, showing, strict=True)
    )


def _is_under_half(small: ClaimSize, large: ClaimSize, margin: float) -> bool:
    """In the choices; or in the predictions, if it was they that decided either."""
    by_predictions = any(presence(size, margin) != _against(size, margin) for size in (small, large))
    if by_predictions and small.prediction and large.prediction:
        return small.prediction.high < large.prediction.low / 2
    return small.high < large.low / 2
