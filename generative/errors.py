"""What cuewise says when the input is at fault, or a result needs care."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the place; the command line exits with status 2."""


class CuewiseWarning(UserWarning):
    """The result was computed, but read this before you use it."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put `place` in front of any complaint about the input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def unknown(kind: str, name: object, valid: Iterable[str], place: str = "") -> InputError:
    """The error for a name that is not among `valid`, with the nearest one that is.

    >>> print(unknown("learner", "kalmann", ["kalman", "rational"]))
    unknown learner 'kalmann'; did you mean 'kalman'? Valid: kalman, rational
    """
    names = list(map(str, valid))
    folded = {each.casefold(): each for each in names}
    nearest = get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.4)
    hint = f"; did you mean {folded[nearest[0]]!r}?" if nearest else "."
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return InputError(f"{place + ': ' if place else ''}unknown {kind} {name!r}{hint} Valid: {listed or 'none'}")
