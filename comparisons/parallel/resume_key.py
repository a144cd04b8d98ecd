"""A name for a piece of work that is the same in every process, and changes with its arguments or its source.

The name is a digest of a pickle. An ordinary pickle names a function without saying what it does, so here each of the
user's functions comes with its source.
"""

import io
import pickle
from dataclasses import fields, is_dataclass
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

from cuewise.comparisons.parallel.user_source import is_library, is_ours, source_of

OUR_PACKAGES = ("cuewise", "cuewise.generative", "cuewise.inference", "cuewise.comparisons")
LIBRARIES = ("cuewise", "jax", "numpy", "numpyro", "scipy")


def fingerprint(value: Any) -> str | None:
    """32 hexadecimal digits that stand for `value` and its source; None if it has none, as in a notebook."""
    pickled = io.BytesIO()
    pickler = _Describer(pickled)
    pickler.fast = True  # or an object that is used twice would be told from two equal ones
    try:
        pickler.dump((our_source(), _versions(), value))
    except (pickle.PicklingError, OSError, TypeError, AttributeError, ValueError, SyntaxError, RecursionError):
        return None
    return sha256(pickled.getvalue()).hexdigest()[:32]


@cache
def our_source() -> str:
    """A digest of cuewise's source, which a user can edit. A clone and its wheel have the same."""
    files = (file for name in OUR_PACKAGES for file in Path(import_module(name).__path__[0]).rglob("*.py"))
    return sha256("".join(sorted({file.read_text("utf-8") for file in files})).encode()).hexdigest()


@cache
def _versions() -> list[str]:
    return [version(name) for name in LIBRARIES]


class _Describer(pickle.Pickler):
    """Leaves out whatever differs from one process to the next. Its pickles are only compared, never loaded."""

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, FunctionType):
            return _function(value)
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, type):
            call = value.__call__
            return [value.__module__, value.__qualname__, call if isinstance(call, FunctionType) else None]
        if is_dataclass(value):  # without its cached properties
            return [type(value), *(getattr(value, each.name) for each in fields(value))]
        if hasattr(value, "__wrapped__"):  # as jax.jit leaves a function
            return [value.__wrapped__]
        return None


def _function(function: FunctionType) -> list:
    module = function.__globals__.get("__name__", "")
    name = [module, function.__qualname__, function.__code__.co_firstlineno]
    if is_library(module):
        return [*name, getattr(function, "__wrapped__", None)]  # jax.vmap, say, may hold a function of the user's
    enclosed = [cell.cell_contents for cell in function.__closure__ or () if cell.cell_contents is not function]
    made_with = [function.__defaults__, function.__kwdefaults__, enclosed]
    return [*name, made_with, None if is_ours(module) else source_of(function)]
