"""The one kind of notice: what a reader should know before using a number. It is worded once, where it is found."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from cuewise.inference.fast_paths import was_set_aside
from cuewise.inference.learner import Learner


class Notice(NamedTuple):
    text: str
    code: str = ""  # a word or two for a table, which stay the same where the text has other numbers
    where: str = ""  # the trials, or people, that it is about

    def __str__(self) -> str:
        return f"{self.where}: {self.text}" if self.where else self.text


def folded(notices: Iterable[Notice]) -> list[str]:
    """One warning for each text.

    >>> folded([Notice("it is slow", where="a"), Notice("it is wrong"), Notice("it is slow", where="c")])
    ['a; c: it is slow', 'it is wrong']
    """
    places = defaultdict(list)
    for notice in dict.fromkeys(notices):
        places[notice.text].append(notice.where)
    return [str(Notice(text, where="; ".join(filter(None, where)))) for text, where in places.items()]


def counted(by_place: Mapping[str, Iterable[Notice]], places: str) -> Iterator[Notice]:
    """One notice for each code, in the words of the first of the `places` that has it.

    >>> slow = Notice("it took 3 days", "slow")
    >>> print(*counted({"x = 1": [], "x = 2": [slow], "x = 3": [slow._replace(text="it took 4 days")]}, "cells"))
    in 2 of 3 cells, first at x = 2: it took 3 days
    """
    by_code: dict[str, dict[str, Notice]] = defaultdict(dict)
    for place, notices in by_place.items():
        for notice in notices:
            by_code[notice.code or notice.text].setdefault(place, notice)
    for code, having in by_code.items():
        place, first = next(iter(having.items()))
        yield Notice(str(first), code, f"in {len(having)} of {len(by_place)} {places}, first at {place}")


def as_note(notices: Iterable[Notice]) -> str:
    """Their codes, for the column `note` of a table."""
    return "; ".join(dict.fromkeys(notice.code or notice.text for notice in notices))


def about_fast_paths(*learners: Learner) -> list[Notice]:
    """A notice for each of these learners whose fast path was found to differ from it."""
    text = (
        "its fast path (`tuned`) no longer gives what its own step does. So the step was used, which is "
        "slower. If you have edited the step, these results are the edited learner's"
    )
    return [Notice(text, "fast path set aside", learner.name) for learner in learners if was_set_aside(learner)]
