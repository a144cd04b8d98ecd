"""Packing a task for another process, on this machine or a cluster.

JAX knows a learner by its identity, so a fresh copy in every task would be compiled for every task. A built-in
learner therefore travels as its name, and any other as a parcel that each worker opens only once.
"""

import io
import pickle
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import Any

import cloudpickle

from cuewise.comparisons.parallel.resume_key import our_source
from cuewise.comparisons.parallel.user_source import is_library, is_ours
from cuewise.generative.errors import InputError, is_naming_flags, naming_flags
from cuewise.inference.learner import Learner
from cuewise.inference.registry import LEARNERS, find_learner


def packed[T](job: Callable[[], T], parcels: dict[Learner, bytes]) -> Callable[[], T]:
    """The same job, in a form that an ordinary pickle can carry. `parcels` keeps the learners that were packed."""

    class Packer(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if not isinstance(value, Learner):
                return super().reducer_override(value)
            if LEARNERS.get(value.name) is value:
                return find_learner, (value.name,)
            if value not in parcels:
                parcels[value] = _parcel(value)
            return _open, (parcels[value],)

    pickled = io.BytesIO()
    Packer(pickled).dump(job)
    return partial(_work, our_source(), pickled.getvalue(), is_naming_flags())


def _parcel(learner: Learner) -> bytes:
    """The learner, with the code of the user's own files, which a worker does not have."""
    functions = (learner.init, learner.step, learner.model and learner.model.declaration)
    names = {getattr(getattr(each, "func", each), "__module__", "") for each in functions}
    names -= cloudpickle.list_registry_pickle_by_value()
    own = [sys.modules[name] for name in names & sys.modules.keys() if not (is_ours(name) or is_library(name))]
    with ExitStack() as afterwards:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
            afterwards.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(learner)


@lru_cache(maxsize=32)
def _open(parcel: bytes) -> Learner:
    return pickle.loads(parcel)


def _work(source: str, pickled: bytes, names_flags: bool) -> Any:
    """One task, on a worker. Its messages are written for whoever sent it."""
    if our_source() != source:
        raise InputError(
            "a worker has another version of cuewise, or its source differs by an edit. "
            "Install the same on every machine, and restart the workers"
        )
    with naming_flags(names_flags):
        return pickle.loads(pickled)()
