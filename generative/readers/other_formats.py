"""Tables in files that are neither delimited text nor workbooks: JSON, and those of R and SPSS."""

import json
import warnings
from collections.abc import Iterator
from importlib import import_module
from io import BytesIO
from typing import Any

from cuewise.generative import limits
from cuewise.generative.errors import InputError

JSON = (".json", ".jsonl", ".ndjson")
R = (".rds", ".rda", ".rdata")
SPSS = (".sav", ".zsav")


def json_frame(text: str, place: str) -> Any:
    """A row for each object in a JSON list, or in JSON Lines. A nested key becomes a column such as `response.Q0`."""
    import pandas as pd

    try:
        records = [dict(_flat(each)) for document in _documents(text) for each in _objects(document, place)]
    except json.JSONDecodeError as error:
        raise InputError(f"{place}, line {error.lineno}: this is not valid JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"{place}: this JSON is nested too deeply to be a table") from None
    limits.check(len(records) * len(set().union(*records)), limits.CELLS, "cells", place)
    return pd.DataFrame(records, dtype=object)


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


def _objects(document: Any, place: str) -> list[dict[str, Any]]:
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


def stored_frames(content: bytes, suffix: str, place: str) -> dict[str, Any]:
    """The data frames in a file of R's or SPSS's, by name. Factors and labelled values are given by their labels."""
    program, library = ("R", "rdata") if suffix in R else ("SPSS", "pyreadstat")
    try:
        reader = import_module(library)
    except ImportError:
        raise InputError(f"{place}: to read {program}'s files, pip install 'cuewise[formats]'") from None
    try:
        with warnings.catch_warnings(action="ignore"):  # about attributes that have no counterpart in pandas
            if program == "SPSS":
                found = reader.read_sav(BytesIO(content), apply_value_formats=True)[0]
            else:
                found = reader.conversion.convert(reader.parser.parse_data(content, extension=suffix))
    except Exception as error:  # a damaged file fails in whichever layer meets the damage
        raise InputError(f"{place}: this is not a readable {program} file ({error})") from None
    named = found if isinstance(found, dict) else {"data": found}
    if not (frames := {str(name): each for name, each in named.items() if hasattr(each, "columns")}):
        raise InputError(f"{place}: this file holds no data frame")
    return frames
