"""Work that splits into tasks: run on this machine or on a dask cluster, and resumed after an interruption.

>>> run_tasks(abs, [-1, 2, -3])
[1, 2, 3]

A task must carry its own seed. Its result then depends neither on where it ran nor on how often it was begun.
"""

import os
import pickle
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from cuewise.comparisons.parallel.parcels import packed
from cuewise.comparisons.parallel.resume_key import fingerprint
from cuewise.comparisons.parallel.second_core import share
from cuewise.comparisons.progress import progress
from cuewise.comparisons.reports.output_folder import make_private
from cuewise.generative.errors import CuewiseWarning, InputError, argument
from cuewise.inference.user_files import has_run_a_file

DIGEST = sha256().digest_size  # bytes that begin a kept task's file


def run_tasks[Task, Done](
    function: Callable[[Task], Done],
    tasks: Iterable[Task],
    *,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
    label: str = "working",
    advice: str = "",
    even: bool = True,
    shared: bool = False,
) -> list[Done]:
    """`function` applied to each task, in order.

    `scheduler` is the address of a dask scheduler. `resume` is a folder of your own that keeps each finished
    task, under a name that changes whenever the task or the code does. Tasks may hold learners. Warnings
    neither come back from a worker nor are kept, so `function` should return what it has to say. `advice` tells the
    user how to ask for less work, should it prove long. `even` says whether the tasks take about equally long.
    Tasks that would leave a core idle can be `shared` with the command line's second process.
    """
    listed = list(tasks)
    files = [] if resume is None else _files(Path(resume).expanduser(), function, listed)
    done: dict[int, Done] = {}
    for index, file in enumerate(files):
        with suppress(Exception):  # one that is missing, damaged or from other libraries is computed again
            done[index] = _read(file)
    waiting = {index: partial(function, task) for index, task in enumerate(listed) if index not in done}

    pack = partial(packed, parcels={})
    machines = f"use a cluster ({argument('scheduler')})" if scheduler is None else "add workers"
    advice = f"{advice}, or {machines}" if advice else machines
    with progress(label, len(waiting), "task", advice, even=even) as step:

        def finish(index: int, result: Done) -> None:
            done[index] = result
            if files:
                _keep(files[index], result)
            step()

        if scheduler is not None:
            with closing(_on_cluster(scheduler, waiting, pack)) as finished:
                for index, result in finished:
                    finish(index, result)
        elif shared and not has_run_a_file():  # which may have changed anything in this process, and not in that one
            share(waiting, pack, finish)
        else:
            for index, job in waiting.items():
                finish(index, job())
    return [done[index] for index in range(len(listed))]


def _on_cluster(address: str, jobs: dict[int, Any], pack: Callable) -> Generator:
    try:
        from cuewise.comparisons.parallel import dask_cluster
    except ImportError as error:
        raise InputError(
            f"{argument('scheduler')} needs dask.distributed: in a clone, pip install '.[cluster]' ({error})"
        ) from None
    yield from dask_cluster.run(address, jobs, pack)


def _files(folder: Path, function: Callable, tasks: list) -> list[Path]:
    try:
        make_private(folder)
    except OSError as error:
        raise InputError(f"cannot keep finished tasks in {folder} ({error})") from None
    names = [fingerprint((function, task)) for task in tasks]
    if None in names:
        lost = "finished tasks are not kept, since an edit to the learner could not be noticed; define it in a file"
        warnings.warn(lost, CuewiseWarning, stacklevel=3)
        return []
    return [folder / f"{name}.pickle" for name in names]


def _read(file: Path) -> Any:
    """A garbled pickle may still load, with wrong numbers in it, so the file begins with its digest."""
    stored = file.read_bytes()
    if sha256(stored[DIGEST:]).digest() != stored[:DIGEST]:
        raise ValueError(f"{file} is damaged")
    return pickle.loads(stored[DIGEST:])


def _keep(file: Path, result: object) -> None:
    """Write the file whole or not at all. The work goes on either way."""
    pickled = pickle.dumps(result)
    unfinished = file.with_suffix(f".{os.getpid()}.partial")
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # a twin of this run may have tidied up
        unfinished.write_bytes(sha256(pickled).digest() + pickled)
        unfinished.replace(file)
    except OSError as error:
        with suppress(OSError):
            unfinished.unlink()
        lost = f"finished tasks cannot be kept in {file.parent} ({error.strerror}), so an interruption would lose them"
        warnings.warn(lost, CuewiseWarning, stacklevel=2)
