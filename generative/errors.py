"""What cuewise says when the input is at fault, or a result needs care.

A message that points to an option names it with `argument`, so that Python callers read of arguments, and users of
the command line read of flags.
"""

import json
import shlex
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields
from difflib import get_close_matches

RENAMED_FLAGS = {"parameters": "set"}

_naming_flags = ContextVar("naming_flags", default=False)


class InputError(ValueError):
    """Bad input. The message names the cause and the place; the command line exits with status 2."""


class CuewiseWarning(UserWarning):
    """The result was computed, but read this before you use it."""


def warn_about(place: str, doubts: Iterable[str]) -> tuple[str, ...]:
    """Raise a warning for each doubt about the input at `place`, and return their texts, for results to keep."""
    texts = tuple(f"{place}: {doubt}" for doubt in dict.fromkeys(doubts))
    for text in texts:
        warnings.warn(text, CuewiseWarning, stacklevel=1)
    return texts


def argument(name: str, value: object = ..., *, in_layout: bool = True, repeated: bool = False) -> str:
    """An option as the caller would write it: an argument in Python, and a flag on the command line.

    >>> print(argument("max_draws"), argument("sampler", "mcmc"), argument("letters", True))
    max_draws sampler="mcmc" Layout(letters=True)
    >>> with naming_flags():
    ...     print(argument("max_draws"), argument("sampler", "mcmc"), argument("letters", True))
    --max-draws --sampler mcmc --letters

    Call it when the message is made, not when a module is imported.

    Args:
        name: The argument's name in Python.
        value: Its value, if the message suggests one.
        in_layout: False for a function's own argument that has the name of a field of `Layout`.
        repeated: True if the value is a list, and the flag is given once for each of its items.
    """
    if is_naming_flags() and repeated and isinstance(value, list):
        return " ".join(_as_flag(name, each) for each in value)
    if is_naming_flags():
        return _as_flag(name, value)
    return _as_python(name, value, in_layout and name in layout_fields())


@contextmanager
def naming_flags(enabled: bool = True) -> Iterator[None]:
    """Within this block, `argument` gives flags. The command line runs inside one."""
    token = _naming_flags.set(enabled)
    try:
        yield
    finally:
        _naming_flags.reset(token)


def is_naming_flags() -> bool:
    """Whether messages are being written for a user of the command line."""
    return _naming_flags.get()


def layout_fields() -> list[str]:
    """The options that in Python go inside a `Layout`. On the command line they are flags like any other."""
    from cuewise.generative.readers.layout import Layout  # which itself imports this module

    return [each.name for each in fields(Layout)]


def _as_python(name: str, value: object, is_field: bool) -> str:
    if value is ...:
        return f"Layout({name}=...)" if is_field else name
    written = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
    return f"Layout({name}={written})" if is_field else f"{name}={written}"


def _as_flag(name: str, value: object) -> str:
    word = RENAMED_FLAGS.get(name, name).replace("_", "-")
    if value is ... or value is True:
        return f"--{word}"
    if value is False:
        return f"--no-{word}"
    if isinstance(value, Mapping):
        return " ".join(f"--{word} {key}={_as_flag_value(each)}" for key, each in value.items())
    return f"--{word} {_as_flag_value(value)}"


def _as_flag_value(value: object) -> str:
    """A range, which is a tuple in Python, is LOW:HIGH. A list is joined by commas."""
    if isinstance(value, list):
        value = ",".join(map(str, value))
    return shlex.quote(":".join(map(str, value)) if isinstance(value, tuple) else str(value))


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put `place` in front of any complaint about the input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def listed(names: Iterable[str]) -> str:
    """Names in a sentence.

    >>> listed(["a", "b", "c"])
    'a, b and c'
    """
    *most, last = map(str, names)
    return f"{', '.join(most)} and {last}" if most else last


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
