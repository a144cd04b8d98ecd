"""The notation for one trial, as papers on learning write it.

    3 I.PC -> common            a frequency, two cues and an outcome
    A(0.5).B -> II(0.1)         a cue's value and an outcome's size; 1 unless given
    A -> -                      feedback that nothing happened
    A -> ?                      no feedback: a test
    A -> 0.75 I | 0.25 II       a probabilistic outcome
    - -> ?                      no cues and no feedback: a delay
    AB+   AB-   AB?             Pavlovian shorthand, in which each capital starts a cue
    20A+/20AB-                  several of those, each with its frequency

>>> print(parse_trial("2 A1B+"))
2 A1.B -> US

Errors raised here give the cause; the caller adds the place, with `errors.at`.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cuewise.generative import limits
from cuewise.generative.errors import InputError, unknown

US = "US"
NOTHING = ("-", "−", "–", "—")  # word processors turn a hyphen into any of these
UNKNOWN = "?"
ARROW = r"[-−–—]>|→|⟶"
QUOTED = r'"(?:[^"]|"")*"'
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"

type Amounts = tuple[tuple[str, float], ...]
"""Cues with their values, or outcomes with their sizes, in the order written."""


class Position(float):
    """A place on a dimension. Unlike a cue's value, it is written even when it is 1."""


class Ending(NamedTuple):
    """One way for a trial to end. With no outcomes, it is feedback that nothing happened."""

    outcomes: Amounts
    probability: float = 1.0


@dataclass(frozen=True)
class TrialType:
    """Cues and what follows them. A trial with no results gives no feedback."""

    cues: Amounts
    results: tuple[Ending, ...]
    count: int = 1
    shorthand: str = ""  # as it was written, if it was written in shorthand

    @property
    def outcomes(self) -> list[str]:
        """The outcomes that this trial names."""
        return [name for result in self.results for name, _ in result.outcomes]

    def __str__(self) -> str:
        results = [write(result.outcomes) for result in self.results]
        if len(results) > 1:
            results = [f"{r.probability:.4g} {text}" for r, text in zip(self.results, results, strict=True)]
        count = f"{self.count} " if self.count > 1 else ""
        return f"{count}{write(self.cues)} -> {' | '.join(results) or UNKNOWN}"


def unique[T](items: Iterable[T]) -> tuple[T, ...]:
    """The distinct items, in order of first appearance."""
    return tuple(dict.fromkeys(items))


def first_few(names: Sequence[str], most: int) -> str:
    """The first `most` names with commas between them, and dots if there are more."""
    return ", ".join([*names[:most], "..."] if len(names) > most else names)


def refuse_unknown(kind: str, names: Iterable[str], valid: Iterable[str], place: str = "") -> None:
    """Raise `errors.unknown` for the first of the `names` that is not `valid`."""
    known = dict.fromkeys(valid)
    for name in names:
        if name not in known:
            raise unknown(kind, name, known, place)


def refuse_repeats(names: Iterable[str], kind: str) -> None:
    """`kind` opens the message, as in "the stage name"."""
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{kind} {name!r} appears twice")
        seen.add(name)


# Names and numbers


def tidy(text: str) -> str:
    """Text without outer spaces, in which an accented letter has one spelling only."""
    return unicodedata.normalize("NFC", text).strip()


def is_bare(name: str) -> bool:
    """Is this a letter followed by letters, digits or `_`, in any script?"""
    return name.isidentifier() and name[0].isalpha()


def free_name(text: str) -> str:
    """A name that stands alone, as in a list or a cell, and so needs no quotes."""
    name = tidy(text)
    if re.fullmatch(QUOTED, name):
        name = name[1:-1].replace('""', '"').strip()
    if not name:
        raise InputError("a name is missing")
    if name in (*NOTHING, UNKNOWN):
        raise InputError(f"{name!r} cannot be used as a name")
    if any(unicodedata.category(each) == "Cc" for each in name):
        raise InputError(f"the name {name!r} holds a line break or another control character")
    return name


def parse_name(text: str) -> str:
    """A name inside the notation: bare, or in double quotes."""
    text = text.strip()
    if text and not is_bare(text) and not re.fullmatch(QUOTED, text):
        raise InputError(
            f"{text!r} is not a name. Join names with dots; put a name in double quotes "
            "unless it is a letter followed by letters, digits or _"
        )
    return free_name(text)


def parse_number(text: str) -> float:
    plain = text.strip().replace("−", "-")
    if not re.fullmatch(NUMBER, plain):
        raise InputError(f"{text!r} is not a finite number, such as 2 or 0.5")
    if abs(float(plain)) > limits.MAGNITUDE:
        raise InputError(f"{text!r} is too large; the limit is {limits.MAGNITUDE:g}")
    return float(plain)


# Reading


def masked(text: str) -> str:
    """The text with whatever is in quotes or parentheses blanked out, so that it separates nothing."""
    mask = re.sub(rf"{QUOTED}|\([^()]*\)", lambda match: "_" * len(match[0]), text)
    if re.search(r'["()]', mask):
        raise InputError("a quote or parenthesis has no partner")
    return mask


def split(text: str, separator: str, mask: Callable[[str], str] = masked) -> list[str]:
    """Split at a regular expression, but not inside the quotes or parentheses that `mask` blanks out."""
    cuts = [0, *(edge for match in re.finditer(separator, mask(text)) for edge in match.span()), len(text)]
    return [text[start:end].strip() for start, end in zip(cuts[::2], cuts[1::2], strict=True)]


def split_capitals(text: str) -> list[str]:
    """`A1BC` as `A1`, `B` and `C`."""
    starts = [index for index, letter in enumerate(masked(text)) if index == 0 or letter.isupper()]
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=False)]


def parse_amount(
    text: str, name: Callable[[str], str] = parse_name, number: Callable[[str], float] = parse_number
) -> tuple[str, float]:
    """`A` or `A(0.5)`. Tables bring their own, more lenient, readers of names and numbers."""
    if match := re.fullmatch(r"(.*)\(([^()]*)\)", text, re.DOTALL):
        return name(match[1]), number(match[2])
    return name(text), 1.0


def parse_amounts(text: str, kind: str, *, shorthand: bool = False) -> Amounts:
    """Names of this `kind` joined by dots, or `-` for none. In `shorthand`, each capital also starts a name."""
    if not text:
        raise InputError(f"the {kind}s are missing (write - for none)")
    if text in NOTHING:
        return ()
    parts = split(text, r"\.")
    if shorthand and len(parts) == 1:
        parts = split_capitals(text)
    amounts = tuple(parse_amount(part) for part in parts)
    refuse_repeats((name for name, _ in amounts), kind)
    return amounts


def parse_results(text: str) -> tuple[Ending, ...]:
    """What follows the arrow."""
    if text == UNKNOWN:
        return ()
    if not text:
        raise InputError("nothing follows the arrow; write an outcome, - (nothing happened) or ? (a test)")
    choices = split(text, r"\|")
    weighted = [re.fullmatch(rf"({NUMBER})(?:/([1-9][0-9]*))?\s+(.+)", choice) for choice in choices]
    if len(choices) == 1 and not weighted[0]:
        return (Ending(parse_amounts(text, "outcome")),)
    results = []
    for match in weighted:
        if not match:
            raise InputError("each alternative starts with its probability, as in 0.75 I | 0.25 II")
        probability = parse_number(match[1]) / parse_number(match[2] or "1")
        if not 0 <= probability <= 1:
            raise InputError(f"a probability must be from 0 to 1, not {probability:g}")
        results.append(Ending(parse_amounts(match[3], "outcome"), probability))
    total = sum(result.probability for result in results)
    if not math.isclose(total, 1, abs_tol=1e-6):
        raise InputError(f"the probabilities add up to {total:g}, not 1; write, say, 1/3 US | 2/3 -")
    return tuple(results)


def parse_trials(text: str) -> list[TrialType]:
    """One entry of a stage's `trials`: a trial type, or several in shorthand with slashes between them."""
    return [parse_trial(part) for part in split(text, rf"(?<=[{''.join(NOTHING)}+?])\s*/")]


def parse_trial(text: str) -> TrialType:
    """One trial type."""
    text = tidy(text)
    count = 1
    if counted := re.fullmatch(r"([0-9]{1,30})(?:\s+|(?=[^\W\d_][^>→⟶]*$))(.+)", text, re.DOTALL):
        count = int(counted[1])
        text = counted[2]
        if count == 0:
            raise InputError("a frequency must be 1 or more")
    match split(text, ARROW):
        case [cues, results]:
            return TrialType(parse_amounts(cues, "cue"), parse_results(results), count)
        case [_] if len(text) > 1 and text[-1] in ("+", *NOTHING, UNKNOWN):
            amounts = parse_amounts(text[:-1].strip(), "cue", shorthand=True)
            return TrialType(amounts, parse_results(US if text[-1] == "+" else text[-1]), count, text)
    raise InputError("write a trial as CUES -> OUTCOME, such as A.B -> I, or in shorthand, such as AB+")


# Writing


def quote(name: str) -> str:
    """A name as the notation needs it."""
    return name if is_bare(name) else '"' + name.replace('"', '""') + '"'


def quoted(names: Iterable[str]) -> str:
    """Several, with commas between them."""
    return ", ".join(map(quote, names))


def write(amounts: Amounts, name: Callable[[str], str] = quote) -> str:
    """The inverse of `parse_amounts`."""
    return ".".join(name(each) + _in_parentheses(value) for each, value in amounts) or NOTHING[0]


def _in_parentheses(value: float) -> str:
    return "" if value == 1 and not isinstance(value, Position) else f"({repr(value).removesuffix('.0')})"


def label(cues: Amounts) -> str:
    """Cues as result files give them, with quotes only where a table of trials would need them."""
    return write(cues, lambda name: quote(name) if re.search(r'[.()"]', name) else name)
