"""A name for a piece of work that is the same in every process, and changes with its content or its code.

The name is a digest of a pickle. An ordinary pickle names a function without saying what the function does, so a
study that was resumed after its learner had been edited would mix old results with new. cloudpickle is therefore
made to write out the user's functions, with the helpers and constants that they use.
"""

import io
import pickle
import secrets
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

OUR_PACKAGES = ("cuewise", "cuewise.generative", "cuewise.inference", "cuewise.comparisons")
LIBRARY_FOLDERS = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))


def fingerprint(value: Any) -> str:
    """32 hexadecimal digits that stand for `value`, the user's code in it, and this installation."""
    pickled = io.BytesIO()
    try:
        _StablePickler(pickled).dump((installation(), version("jax"), value))
    except (pickle.PicklingError, TypeError, AttributeError):
        return secrets.token_hex(16)  # what cannot be recognised is never taken for finished
    return sha256(pickled.getvalue()).hexdigest()[:32]


@cache
def installation() -> str:
    """cuewise's version, and a digest of its source, which an editable install can change."""
    files = [file for name in OUR_PACKAGES for file in sorted(Path(import_module(name).__path__[0]).rglob("*.py"))]
    source = "".join(file.read_text("utf-8") for file in files)
    return f"{version('cuewise')}+{sha256(source.encode()).hexdigest()[:8]}"


@contextmanager
def pickling_by_value(module_names: Iterable[str]) -> Iterator[None]:
    """Within this block, cloudpickle writes out the code of those of these modules that are the user's own."""
    names = set(module_names) - cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in names if name in sys.modules]
    own = [each for each in modules if not _is_installed(each.__name__, getattr(each, "__file__", None))]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


class _StablePickler(cloudpickle.Pickler):
    """Leaves out whatever differs from one process to the next. Its pickles are only compared, never loaded."""

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, str):  # or two equal texts would be told from one text used twice
            return value.encode(errors="surrogatepass")
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        return None

    def reducer_override(self, value: Any) -> Any:
        if parts := _stable_parts(value):
            return id, (), parts  # a callable, its arguments and a state; only the state matters here
        with pickling_by_value([value.__module__] if isinstance(value, FunctionType) else []):
            return super().reducer_override(value)


def _stable_parts(value: Any) -> list | None:
    """What stands in for a value whose own pickle would hold too much or too little."""
    if isinstance(value, FunctionType):
        if _is_installed(value.__module__, value.__code__.co_filename):
            enclosed = value.__closure__ if _is_ours(value.__module__) else None
            wrapped = getattr(value, "__wrapped__", None)  # jax.vmap, say, may hold a function of the user's
            return [value.__module__, value.__qualname__, enclosed, wrapped]
        return None
    if isinstance(value, CodeType):  # without its file's name, which a notebook changes with every kernel
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, ModuleType):
        return [value.__name__, _members(value) if _is_users(value.__name__) else None]
    if isinstance(value, type):  # cloudpickle would give the user's class a random id
        own = [value.__bases__, _members(value)] if _is_users(value.__module__) else value.__module__
        return [value.__qualname__, own]
    if is_dataclass(value):  # without its cached properties
        return [type(value), *(getattr(value, each.name) for each in fields(value))]
    if hasattr(value, "__wrapped__"):  # as jax.jit leaves a function
        return [value.__wrapped__]
    return None


def _members(owner: type | ModuleType) -> dict[str, Any]:
    """What was written in a class or a module, without what Python keeps there for itself."""
    return {
        name: each
        for name, each in vars(owner).items()
        if isinstance(each, FunctionType) or not name.startswith(("__", "_abc_"))
    }


def _is_users(module: str) -> bool:
    """Whether a module is the user's own. A notebook is, though it has no file."""
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not (_is_ours(package) or package in sys.builtin_module_names or file.startswith(LIBRARY_FOLDERS))


def _is_installed(module: str | None, file: str | None) -> bool:
    """Whether code belongs to cuewise or a library, rather than to the user."""
    return _is_ours(module) or file is None or file.startswith(LIBRARY_FOLDERS)


def _is_ours(module: str | None) -> bool:
    return (module or "").partition(".")[0] == "cuewise"
