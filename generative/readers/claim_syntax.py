"""Taking a claim's text apart, before any name in it is looked up.

    claim  =  [HEAD :] sum > sum
    sum    =  part + part - part ...
    part   =  (sum)  |  mean(sum, sum, ...)  |  term,     and then any number of `in PLACE`

>>> parse("US: (A - B) in late > mean(C, D)").terms[1:3]
[(-1.0, Phrase(text='B', places=('late',))), (-0.5, Phrase(text='C', places=()))]
"""

import re
from typing import NamedTuple

from cuewise.generative.designs import notation
from cuewise.generative.designs.notation import NUMBER, QUOTED
from cuewise.generative.errors import InputError

FORMS = (
    "write a claim as CUES: OUTCOME > OUTCOME (A.C: I > II) or as OUTCOME: CUES > CUES (US: A > B); "
    "without the colon, each term is P(OUTCOME | CUES) or accuracy"
)
SIGN = r"(?<=\s)[-+−–](?=\s)"
MAX_DEPTH = 8  # of parentheses
MAX_TERMS = 200


class Phrase(NamedTuple):
    """Cues, an outcome or a whole term, and the groups or stages named after `in`."""

    text: str
    places: tuple[str, ...]


class Written(NamedTuple):
    """A claim's head, if it has one, and the weighted terms whose sum it says is positive."""

    head: Phrase | None
    terms: list[tuple[float, Phrase]]
    greater: int  # how many of them, from the first, are on the greater side


def parse(text: str, arithmetic: bool = True) -> Written:
    """The parts of a claim. Without `arithmetic`, each side is one term, whatever signs it holds."""
    *head, comparison = split(text, ":")
    sides = split(comparison, "[<>]")
    if len(head) > 1 or len(sides) != 2 or not all([*head, *sides]):
        raise InputError(FORMS)
    greater, lesser = sides if ">" in _masked(comparison) else reversed(sides)
    read = _sum if arithmetic else lambda side, weight: [(weight, phrase(side))]
    first = read(greater, 1.0)
    terms = first + read(lesser, -1.0)
    if any(not term.text or term.text[0].isdigit() for _, term in terms):
        raise InputError(FORMS)
    if len(terms) > MAX_TERMS:
        raise InputError(f"it has {len(terms):,} terms; the limit is {MAX_TERMS}")
    return Written(phrase(head[0]) if head else None, terms, len(first))


def phrase(text: str) -> Phrase:
    subject, *places = split(text, r"\s+in\s+")
    return Phrase(subject, tuple(place.strip('"') for place in places))


def inside(text: str, function: str) -> str | None:
    """What the parentheses hold, if `text` is `function(...)` and nothing more."""
    is_call = re.fullmatch(rf"{function}\s*\(_*\)", _masked(text))
    return text[text.index("(") + 1 : -1].strip() if is_call else None


def split(text: str, separator: str) -> list[str]:
    """Split at a regular expression, but not inside quotes or parentheses, which may be nested."""
    return notation.split(text, separator, _masked)


def _sum(text: str, weight: float) -> list[tuple[float, Phrase]]:
    signs = ["+", *re.findall(SIGN, _masked(text))]
    parts = zip(signs, split(text, SIGN), strict=True)
    return [term for sign, part in parts for term in _part(part, weight if sign == "+" else -weight)]


def _part(text: str, weight: float) -> list[tuple[float, Phrase]]:
    whole = phrase(text)
    averaged = inside(whole.text, "mean")
    if averaged is not None and not re.fullmatch(NUMBER, averaged):  # mean(2) is a cue with its value
        sums = split(averaged, ",")
    elif (bracketed := inside(whole.text, "")) is not None:
        sums = [bracketed]
    else:
        return [(weight, whole)]
    terms = [term for each in sums for term in _sum(each, weight / len(sums))]
    return [(share, Phrase(term.text, term.places + whole.places)) for share, term in terms]


def _masked(text: str) -> str:
    """The text with quotes, and whatever the outermost parentheses hold, blanked out."""
    unquoted = re.sub(QUOTED, lambda match: "_" * len(match[0]), text)
    mask = []
    depth = 0
    for letter in unquoted:
        depth -= letter == ")"
        mask.append("_" if depth else letter)
        if depth < 0 or letter == '"':
            break
        depth += letter == "("
        if depth > MAX_DEPTH:
            raise InputError(f"its parentheses are nested more than {MAX_DEPTH} deep")
    if depth or '"' in unquoted:
        raise InputError("a quote or parenthesis has no partner")
    return "".join(mask)
