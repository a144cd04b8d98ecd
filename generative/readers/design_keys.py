"""The keys of a design file, and the type that each must have."""

import tomllib
from typing import Any

from cuewise.generative.designs.notation import free_name, refuse_repeats, tidy
from cuewise.generative.errors import InputError, at, unknown
from cuewise.generative.readers import toml_errors

FORMAT = 1
DESIGN_KEYS = ("format", "description", "cues", "outcomes", "groups", "context", "stage", "effects")
STAGE_KEYS = ("name", "repeat", "trials", "outcomes", "context", "shuffle", "effects")
KINDS = {str: "text in quotes", int: "a whole number", bool: "true or false"}

type Keys = dict[str, Any]


def read_toml(text: str) -> Keys:
    try:
        top = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(toml_errors.explain(text, error)) from None
    if (version := value_of(top, "format", int, FORMAT)) != FORMAT:
        raise InputError(f"this cuewise reads format {FORMAT}, not format {version}")
    check_keys(top, DESIGN_KEYS)
    return top


def check_keys(keys: Keys, valid: tuple[str, ...]) -> None:
    for key in keys:
        if key not in valid and key in DESIGN_KEYS:
            raise InputError(f"unknown key {key!r} in a stage; it belongs above the first [[stage]]")
        if key not in valid and key in STAGE_KEYS:
            raise InputError(f"unknown key {key!r} outside a stage; it belongs under a [[stage]] heading")
        if key not in valid:
            raise unknown("key", key, valid)


def value_of[T](keys: Keys, key: str, kind: type[T], default: T) -> T:
    value = keys.get(key, default)
    if type(value) is not kind:  # not isinstance, to which true is a whole number
        raise InputError(f"{key} must be {KINDS[kind]}, not {value!r}")
    return value


def texts_of(keys: Keys, key: str) -> list[str]:
    value = keys.get(key, [])
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise InputError(f'{key} must be a list of texts in quotes, such as ["...", "..."], not {value!r}')
    return value


def names_of(keys: Keys, key: str) -> tuple[str, ...]:
    texts = texts_of(keys, key)
    with at(key):
        if key in keys and not texts:
            raise InputError("the list is empty")
        names = tuple(map(free_name, texts))
        refuse_repeats(names, "the name")
    return names


def for_group(keys: Keys, group: str, groups: tuple[str, ...]) -> Keys:
    """The keys as one group sees them: `trials.control` is its `trials`."""
    seen = dict(keys)
    for key in ("trials", "repeat", "context", "outcomes"):
        if not isinstance(keys.get(key), dict):
            continue
        if not groups:
            raise InputError(f"{key} is given by group, so list them above the stages: groups = [...]")
        values = {tidy(name): value for name, value in keys[key].items()}
        for name in values:
            if name not in groups:
                raise unknown("group", name, groups, key)
        if group not in values:
            raise InputError(f"{key} has no entry for group {group!r} (trials = [] skips a stage)")
        seen[key] = values[group]
    return seen
