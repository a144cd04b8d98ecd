"""The data frames in R's and SPSS's files. Nothing else in such a file, nor an odd column, stops them being read."""

import json
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.readers.cells import labelled

R = (".rds", ".rda", ".rdata")
SPSS = (".sav", ".zsav")
UNREADABLE = "#UNREADABLE!"  # like a spreadsheet's error, it matters only in a column that is used

type Convert = Callable[[Any], Any]  # from one of R's objects to Python's


def stored_frames(content: bytes, suffix: str, place: str) -> dict[str, Any]:
    """The data frames in a file, by name."""
    program, library = ("R", "rdata") if suffix in R else ("SPSS", "pyreadstat")
    try:
        reader = import_module(library)
    except ImportError:
        raise InputError(f"{place}: to read {program}'s files, pip install 'cuewise[formats]'") from None
    try:
        with warnings.catch_warnings(action="ignore"):  # about classes that have no counterpart in Python
            frames = _r_frames(reader, content, suffix) if suffix in R else _spss_frames(reader, content)
    except Exception as error:  # a damaged file fails in whichever layer meets the damage
        raise InputError(f"{place}: this is not a readable {program} file ({error})") from None
    if not frames:
        raise InputError(f"{place}: this file holds no data frame")
    return frames


def _with_labels(values: Any, labels: Mapping[Any, Any]) -> np.ndarray:
    cells = {value: labelled(value, label) for value, label in labels.items()}
    return np.array([cells.get(value, value) for value in values.tolist()], object)


def _frame(columns: Mapping[str, Any]) -> Any:
    import pandas as pd

    return pd.DataFrame(columns, dtype=object)


def _spss_frames(pyreadstat: Any, content: bytes) -> dict[str, Any]:
    frame, about = pyreadstat.read_sav(BytesIO(content))
    labels = about.variable_value_labels
    return {"data": _frame({name: _with_labels(frame[name], labels.get(name, {})) for name in frame})}


def _r_frames(rdata: Any, content: bytes, suffix: str) -> dict[str, Any]:
    parsed = rdata.parser.parse_data(content, extension=suffix)
    classes = {"factor": _factor, "haven_labelled": _haven_labelled}
    convert = partial(rdata.conversion.convert, constructor_dict=classes, default_encoding=parsed.extra.encoding)

    def is_frame(item: Any) -> bool:
        return item.info.type.name == "VEC" and "data.frame" in _attribute(item, "class", convert)

    items = {"data": parsed.object} if is_frame(parsed.object) else dict(_items(parsed.object, convert))
    return {name: _r_frame(item, convert) for name, item in items.items() if is_frame(item)}


def _items(holder: Any, convert: Convert) -> Iterator[tuple[str, Any]]:
    """The names and unconverted members of a list, or of a chain of pairs such as a workspace."""
    if holder is not None and holder.info.type.name == "VEC":
        yield from zip(map(str, _attribute(holder, "names", convert)), holder.value, strict=False)
    while holder is not None and holder.info.type.name == "LIST":
        item, rest = holder.value
        yield str(convert(holder.tag)), item
        holder = rest


def _attribute(item: Any, name: str, convert: Convert) -> Any:
    attributes = dict(_items(item.attributes, convert))
    return convert(attributes[name]) if name in attributes else ()


def _r_frame(item: Any, convert: Convert) -> Any:
    rows = _attribute(item, "row.names", convert)
    length = abs(rows[1]) if np.ma.is_masked(rows) else len(rows)  # R writes the rows 1 to n as (NA, -n)
    return _frame({name: _r_column(column, length, convert) for name, column in _items(item, convert)})


def _r_column(column: Any, length: int, convert: Convert) -> list[Any]:
    try:
        values = convert(column)
        if isinstance(values, list):  # each cell is a vector, such as the cues of a trial
            values = [json.dumps(np.ravel(each).tolist(), ensure_ascii=False) for each in values]
        return np.ma.asarray(values).reshape(length).tolist()  # `scale` leaves a matrix of one column
    except Exception:  # a column may hold anything that R can
        return [UNREADABLE] * length


def _factor(codes: Any, attributes: Mapping[str, Any]) -> np.ndarray:
    levels = dict(enumerate(attributes["levels"].tolist(), 1))
    return np.array([levels.get(code) for code in np.ma.asarray(codes).tolist()], object)


def _haven_labelled(values: Any, attributes: Mapping[str, Any]) -> np.ndarray:
    """Values that were declared missing are empty, as they are in a file of SPSS's own."""
    labels = {}
    if (codes := attributes.get("labels")) is not None:
        labels = dict(zip(codes.values.tolist(), codes["dim_0"].values.tolist(), strict=True))
    missing = np.isin(values, attributes.get("na_values", []))
    if "na_range" in attributes:
        low, high = attributes["na_range"]
        missing |= (low <= values) & (values <= high)
    return _with_labels(np.ma.masked_where(missing, values), labels)
