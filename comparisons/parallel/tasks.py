"""Work that splits into tasks: run here or on a dask cluster, and resumed after an interruption.

>>> spread(abs, [-1, 2, -3])
[1, 2, 3]

A task must carry its own seed. Its result then depends neither on where it ran nor on how often it was begun.
"""

import os
import pickle
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from pathlib import Path

from tqdm import tqdm

from cuewise.comparisons.parallel.resume_key import fingerprint
from cuewise.comparisons.reports.output_folder import make_private
from cuewise.generative.errors import InputError, argument


def spread[Task, Done](
    function: Callable[[Task], Done],
    tasks: Iterable[Task],
    *,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
    label: str = "working",
) -> list[Done]:
    """`function` applied to each task, in order.

    `scheduler` is the address of a dask scheduler. `resume` is a folder of your own that keeps each finished
    task, under a name that changes whenever the task or the code does. Tasks may hold learners. Warnings
    neither come back from a worker nor are kept, so `function` should return what it has to say.
    """
    listed = list(tasks)
    files = [] if resume is None else _files(Path(resume).expanduser(), function, listed)
    done: dict[int, Done] = {}
    for index, file in enumerate(files):
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # a missing or damaged one is computed again
            done[index] = pickle.loads(file.read_bytes())
    waiting = {index: task for index, task in enumerate(listed) if index not in done}

    finished = ((index, function(task)) for index, task in waiting.items())
    if scheduler is not None:
        finished = _on_cluster(scheduler, function, waiting)
    bar = tqdm(desc=label, total=len(listed), initial=len(done), unit="task", disable=None, leave=False)
    with bar, closing(finished):
        for index, result in finished:
            done[index] = result
            if files:
                _keep(files[index], result)
            bar.update()
    return [done[index] for index in range(len(listed))]


def _on_cluster[Task, Done](address: str, function: Callable[[Task], Done], tasks: dict[int, Task]) -> Generator:
    try:
        from cuewise.comparisons.parallel import dask_cluster
    except ImportError as error:
        raise InputError(
            f"{argument('scheduler')} needs dask.distributed: in a clone, pip install '.[cluster]' ({error})"
        ) from None
    yield from dask_cluster.run(address, function, tasks)


def _files(folder: Path, function: Callable, tasks: list) -> list[Path]:
    try:
        make_private(folder)
    except OSError as error:
        raise InputError(f"cannot keep finished tasks in {folder} ({error})") from None
    return [folder / f"{fingerprint((function, task))}.pickle" for task in tasks]


def _keep(file: Path, result: object) -> None:
    """Write the file whole or not at all."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # a twin of this run may have finished and tidied up
    partial = file.with_suffix(f".{os.getpid()}.partial")
    partial.write_bytes(pickle.dumps(result))
    partial.replace(file)
