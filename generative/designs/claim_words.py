"""A claim as a plain sentence, for readers who do not know the notation.

>>> from cuewise.generative.readers.load_design import load_design
>>> in_words(load_design("partial-reinforcement").effects[0].claims[0])
'The expectation of US on A is higher in group control than in group partial.'
"""

import math
from collections.abc import Sequence

from cuewise.generative.designs.design import EVERYONE
from cuewise.generative.designs.effects import Accuracy, Claim, Term, Weighted
from cuewise.generative.designs.notation import quote, write
from cuewise.generative.errors import listed

PLACES = ("stage", "group")


def in_words(claim: Claim) -> str:
    """What the claim says. The expectation of an outcome is the probability of choosing it."""
    left, right = claim.written
    terms = [term for _, term in (*left, *right)]
    varied = _varied(terms)
    shared = [place for place in PLACES if place not in varied]
    if "stage" in shared and not isinstance(terms[0], Accuracy):
        shared.remove("stage")  # that they are test trials says enough

    greater, greater_place = _side(left, varied)
    lesser, lesser_place = _side(right, varied)
    if greater == lesser:
        words = [_place(terms[0], shared), f"{greater} is higher {greater_place} than {lesser_place}"]
    else:
        if len(left) == len(right) == 1:
            lesser = _term(right[0][1], after=left[0][1])
        words = [_place(terms[0], shared), f"{greater} {greater_place} is higher than {lesser} {lesser_place}"]
    sentence = " ".join(", ".join(filter(None, words)).split()).rstrip(",")
    return f"{sentence[0].upper()}{sentence[1:]}."


def _varied(terms: Sequence[Term]) -> list[str]:
    return [place for place in PLACES if len({getattr(term, place) for term in terms}) > 1]


def _side(side: Weighted, varied: list[str]) -> tuple[str, str]:
    """What one side measures, and where. Its terms name the places in which they differ themselves."""
    first = side[0][1]
    within = _varied([term for _, term in side])
    added = [(weight, term) for weight, term in side if weight > 0]
    taken = [(-weight, term) for weight, term in side if weight < 0]
    words = _sum(added, within, after=None)
    if taken:
        words += f", minus {_sum(taken, within, after=first if len(added) == 1 else None)},"
    return words, _place(first, [place for place in varied if place not in within])


def _sum(terms: Sequence[tuple[float, Term]], places: list[str], after: Term | None) -> str:
    weights = [weight for weight, _ in terms]
    is_mean = len(terms) > 1 and all(math.isclose(weight * len(terms), 1) for weight in weights)
    parts = []
    for weight, term in terms:
        times = "" if is_mean or weight == 1 else f"{weight:.3g} times "
        parts.append(f"{times}{_term(term, after)} {_place(term, places)}".strip())
        after = term
    if len(parts) == 1:
        return parts[0]
    return f"the {'mean' if is_mean else 'sum'} of {listed(parts)}"


def _term(term: Term, after: Term | None) -> str:
    """A term, without what the one before it has just said."""
    trials = "" if term.cues is None else f"on {write(term.cues)}" if term.cues else "with no cue"
    if isinstance(term, Accuracy):
        return f"accuracy {trials}".strip()
    if after is None or isinstance(after, Accuracy):
        return f"the expectation of {quote(term.outcome)} {trials}"
    if after.outcome != term.outcome:
        return f"that of {quote(term.outcome)} {trials if after.cues != term.cues else ''}".strip()
    return f"that {trials if after.cues != term.cues else ''}".strip()


def _place(term: Term, places: Sequence[str]) -> str:
    named = [f"{place} {getattr(term, place)}" for place in places if (place, term.group) != ("group", EVERYONE)]
    return f"in {' of '.join(named)}" if named else ""
