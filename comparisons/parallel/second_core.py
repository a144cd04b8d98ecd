"""Sharing jobs, such as a command's tasks and a report's figures, with a process on a second core.

That process takes the jobs from one end, and whoever needs the results takes them from the other, until the two meet.
So nothing waits in a queue, and a job that the process fails at is simply done here.
"""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import NamedTuple

from cuewise.comparisons.parallel.worker import Worker

type Job[T] = Callable[[], T]


class _Core(NamedTuple):
    queue: Callable[[Callable[[Worker], object]], Future]  # takes what is to be done with the process in its turn
    prepare: Callable[[], object]


_core: ContextVar[_Core | None] = ContextVar("core", default=None)


@contextmanager
def second_core(*modules: str, before_tasks: Job[object] = object) -> Iterator[None]:
    """Within this, `begin` and `share` use a process that has imported these modules.

    `before_tasks` is called there once, ahead of the first job from `share`.
    """
    worker, thread = Worker(*modules), ThreadPoolExecutor(1)

    def queue(use: Callable[[Worker], object]) -> Future:
        return thread.submit(copy_context().run, use, worker)

    previous = _core.set(_Core(queue, cache(lambda: queue(lambda worker: worker.call(before_tasks)))))
    try:
        yield
    finally:
        _core.reset(previous)
        thread.shutdown(wait=False, cancel_futures=True)
        worker.end()


def begin[T](job: Job[T]) -> Job[T]:
    """Begin a short job, and give a function that returns its result. Ask for the latest job's first.

    Without a second core, the job is done at once.
    """
    if (core := _core.get()) is None:
        result = job()
        return lambda: result
    sent = core.queue(lambda worker: worker.call(job))
    return lambda: job() if sent.cancel() or sent.exception() else sent.result()


def share[T](jobs: Mapping[int, Job[T]], pack: Callable[[Job[T]], Job[T]], finish: Callable[[int, T], object]) -> None:
    """Do the jobs, and `finish` each as soon as it has a result, from either thread. `pack` makes one fit to send."""

    def there(number: int, worker: Worker) -> None:
        finish(number, worker.call(pack(jobs[number])))

    sent: dict[int, Future] = {}
    if (core := _core.get()) and len(jobs) > 1:
        core.prepare()
        sent = {number: core.queue(partial(there, number)) for number in list(jobs)[:0:-1]}
    try:
        for number, job in jobs.items():
            if number not in sent or sent[number].cancel() or sent[number].exception():
                finish(number, job())
    finally:
        for future in sent.values():
            future.cancel()
