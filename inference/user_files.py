"""Loading a learner or a model from a user's own file, named as `my_file.py:name`. Python runs the file."""

import runpy
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import Any

from cuewise.generative.errors import InputError, unknown
from cuewise.generative.provenance import note_file
from cuewise.inference.jax_helpers import float64
from cuewise.inference.learner import Learner
from cuewise.inference.model import Model
from cuewise.inference.validation import plain_errors


def names_file(text: str) -> bool:
    return text.endswith(".py") or ".py:" in text


def has_run_a_file() -> bool:
    return _run.cache_info().misses > 0


def load_learner(text: str, built_in: Collection[Learner]) -> Learner | Model:
    """The learner that `file.py:name` means; or the model, if that is what is named or all that the file makes."""
    file, name, variables = _read(text)
    learners = [each for each in variables.values() if isinstance(each, Learner)]
    models = [each for each in variables.values() if isinstance(each, Model)]
    if name:
        is_model = name not in _by_name(variables, Learner) and name in _by_name(variables, Model)
    else:
        built_in_models = {each.model for each in built_in}
        is_model = set(learners) <= set(built_in) and not set(models) <= built_in_models
    return load_model(text, built_in) if is_model else _chosen(Learner, file, name, variables, built_in)


def load_model(text: str, built_in: Collection[Learner]) -> Model:
    """The model that `file.py:name` means. A learner stands for its model."""
    file, name, variables = _read(text)
    of_learners = {
        name: each.model for name, each in _by_name(variables, Learner).items() if each.model and each not in built_in
    }
    return _chosen(Model, file, name, variables | of_learners, {each.model for each in built_in})


def _read(text: str) -> tuple[str, str, dict[str, Any]]:
    """The file, the name after it if there is one, and the file's variables."""
    file, _, name = (text, "", "") if text.endswith(".py") else text.rpartition(":")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"{file}: no such file")
    note_file(file, path.read_bytes())
    return file, name, _run(path, path.stat().st_mtime_ns, path.stat().st_size)


def _by_name[T: (Learner, Model)](variables: dict[str, Any], kind: type[T]) -> dict[str, T]:
    found = {variable: each for variable, each in variables.items() if isinstance(each, kind)}
    return {each.name: each for each in found.values()} | found


def _chosen[T: (Learner, Model)](kind: type[T], file: str, name: str, variables: dict, built_in: Collection) -> T:
    """The one with this variable or name; or without a name, the file's only one that is not `built_in`."""
    word = kind.__name__.lower()
    by_name = _by_name(variables, kind)
    every: dict[str, T] = {variable: each for variable, each in variables.items() if isinstance(each, kind)}
    namesakes = {variable: each for variable, each in every.items() if each.name == name}
    if name not in every and len(set(namesakes.values())) > 1:
        raise InputError(f"{file} has several {word}s named {name!r}; give a variable: {', '.join(namesakes)}")
    if name in by_name:
        return by_name[name]
    if name in variables:
        raise InputError(f"{file}: {name} is a {type(variables[name]).__name__}, not a {kind.__name__}")
    if not by_name:
        raise InputError(f"{file} makes no {kind.__name__}; it needs a line such as `{word} = {kind.__name__}(...)`")
    if name:
        raise unknown(word, name, by_name, file)
    found: dict[str, T] = {variable: each for variable, each in every.items() if each not in built_in} or every
    if len(set(found.values())) > 1:
        raise InputError(f"{file} has several {word}s ({', '.join(found)}); name one, as in {file}:{[*found][-1]}")
    return next(iter(found.values()))


@lru_cache(maxsize=32)
@float64
def _run(path: Path, *version: int) -> dict[str, Any]:
    """The file's variables. An unchanged file gives the same objects, so nothing is compiled twice."""
    with plain_errors("the learner's file failed"):
        return runpy.run_path(str(path), run_name=f"cuewise_user_{path.stem}")
