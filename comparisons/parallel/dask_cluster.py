"""Running tasks on a dask.distributed cluster. Only `tasks.py` imports this, since dask is an extra.

JAX knows a learner by its identity, so a fresh copy in every task would be compiled for every task. A built-in
learner therefore travels as its name, and any other as a parcel that each worker opens only once.
"""

import io
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from importlib.metadata import version
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError

from cuewise.comparisons.parallel.user_source import is_library, is_ours
from cuewise.generative.errors import CuewiseWarning, InputError, argument, is_naming_flags, naming_flags
from cuewise.inference.learner import Learner
from cuewise.inference.registry import LEARNERS, find_learner

PATIENCE = 10  # seconds


def run(address: str, function: Callable, tasks: dict[int, Any]) -> Iterator[tuple[int, Any]]:
    """Each task's number and result, as they finish. The scheduler gives a dead worker's tasks to another."""
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{argument('scheduler', address)}: no dask scheduler answers there ({error}). "
            "Start one with `dask scheduler`, and give its address, such as tcp://127.0.0.1:8786"
        ) from None
    with client:
        parcels: dict[Learner, bytes] = {}
        numbers = {}
        for number, task in tasks.items():
            packed = _pack((function, task), parcels)
            future = client.submit(_work, version("cuewise"), packed, is_naming_flags(), pure=False)
            numbers[future] = number
        try:
            for future in _as_completed(list(numbers), client, address):
                yield numbers[future], future.result()
        except (KilledWorker, FutureCancelledError) as error:
            raise ConnectionError(f"the cluster at {address} could not finish the work: {error}") from None


def _as_completed(futures: list[Future], client: Client, address: str) -> Iterator[Future]:
    """Each future as it ends. Whenever the scheduler is left without workers, the user is told."""
    ended: SimpleQueue[Future] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    left = len(futures)
    had_workers = True
    while left:
        try:
            yield ended.get(timeout=PATIENCE)
            left -= 1
            had_workers = True
        except Empty:
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                waiting = f"the scheduler has no workers; {left} task(s) wait for one (`dask worker {address}`)"
                warnings.warn(waiting, CuewiseWarning, stacklevel=2)
            had_workers = has_workers


def _pack(work: Any, parcels: dict[Learner, bytes]) -> bytes:
    class Packer(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if not isinstance(value, Learner):
                return super().reducer_override(value)
            if LEARNERS.get(value.name) is value:
                return find_learner, (value.name,)
            if value not in parcels:
                parcels[value] = _parcel(value)
            return _open, (parcels[value],)

    packed = io.BytesIO()
    Packer(packed).dump(work)
    return packed.getvalue()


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


def _work(wanted: str, packed: bytes, names_flags: bool) -> Any:
    """One task, on a worker. Its messages are written for whoever sent it."""
    if version("cuewise") != wanted:
        raise InputError(f"a worker has cuewise {version('cuewise')}, and this is {wanted}; install the same on both")
    function, task = pickle.loads(packed)
    with naming_flags(names_flags):
        return function(task)
