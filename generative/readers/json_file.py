"""Tables in JSON: a list with an object for each trial, or such objects or lists one to a line."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from cuewise.generative import limits
from cuewise.generative.errors import InputError

SUFFIXES = (".json", ".jsonl", ".ndjson")
LINE = "line"  # the column that a file with a list on each line gains

type Records = list[dict[str, Any]]


def json_frame(text: str, place: str) -> tuple[Any, bool]:
    """A row for each object, and whether each line holds a person. A nested key is a column such as `response.Q0`."""
    import pandas as pd

    try:
        lines = [[dict(_flat(each)) for each in _objects(document, place)] for document in _documents(text)]
    except json.JSONDecodeError as error:
        is_cut_off = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        cause = "it is cut off" if is_cut_off else error.msg
        raise InputError(f"{place}, line {error.lineno}: this is not valid JSON ({cause})") from None
    except RecursionError:
        raise InputError(f"{place}: this JSON is nested too deeply to be a table") from None
    lists = [line for line in lines if len(line) > 1]
    is_numbered = len(lists) > 1 and not any(LINE in record for line in lines for record in line)
    if is_numbered:
        lines = [[record | {LINE: number} for record in line] for number, line in enumerate(lines, 1)]
    records = [record for line in lines for record in line]
    limits.check(len(records) * len(set().union(*records)), limits.CELLS, "cells", place)
    return pd.DataFrame(records, dtype=object), is_numbered and _are_people(lists)


def _are_people(lists: list[Records]) -> bool:
    """Lists are people, not parts of a session, if a counter or clock starts again; without any, if alike in size."""

    def rises(name: str, records: Records) -> bool:
        values = [record[name] for record in records if isinstance(record.get(name), int | float)]
        return len(values) == len(records) and all(one < other for one, other in pairwise(values))

    counters = [name for name in lists[0][0] if all(rises(name, records) for records in lists)]
    if counters:
        return any(not rises(name, [one[-1], other[0]]) for name in counters for one, other in pairwise(lists))
    return max(map(len, lists)) <= 2 * min(map(len, lists))


def _documents(text: str) -> list[Any]:
    try:
        return [json.loads(text)]
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
    documents = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            documents += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            error.lineno = number
            raise
    return documents


def _objects(document: Any, place: str) -> Records:
    """The trials in a list; in an object that wraps one such list, with its other keys; or the object itself."""
    if _is_table(document):
        return document
    if not isinstance(document, dict):
        raise InputError(f"{place}: a JSON table is a list with an object for each trial")
    inner = [name for name in ("trials", "data") if _is_table(document.get(name))]
    if len(inner) != 1:
        return [document]
    shared = {name: value for name, value in document.items() if name not in inner}
    return [shared | each for each in document[inner[0]]]


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, json.dumps(value, ensure_ascii=False) if isinstance(value, list | bool) else value
