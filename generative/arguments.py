"""Reading a Python caller's arguments: take what is plainly meant, and name the rest."""

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from cuewise.generative.errors import InputError, argument


def several(name: str, given: Any) -> Iterator[Any]:
    """The items of an argument that takes several. One alone is one item, and None is none.

    >>> [list(several("cues", given)) for given in ("US", {"B", "A"}, range(2), None)]
    [['US'], ['A', 'B'], [0, 1], []]
    """
    if given is None:
        return iter(())
    if isinstance(given, Mapping):
        raise InputError(f"{argument(name)} must be a list, not {given!r}")
    if isinstance(given, Set):
        return iter(sorted(given, key=str))
    if hasattr(given, "tolist"):  # an array or a Series, whose items become Python's own
        given = given.tolist()
    return iter(given if isinstance(given, Iterable) and not isinstance(given, str) else [given])


def names(name: str, given: Any) -> list[str] | None:
    """The names in an argument that takes several; None if it has none."""
    return [str(each) for each in several(name, given)] or None


def by_name(name: str, given: Any) -> dict[str, Any]:
    """An argument that gives values by name: a dict, a Series, or None."""
    if given is None:
        return {}
    if not hasattr(given, "items") or not all(isinstance(key, str) for key, _ in given.items()):
        raise InputError(f"{argument(name)} must be a dict from names to values, not {given!r}")
    return dict(given.items())
