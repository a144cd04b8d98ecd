"""Sharing short jobs, such as a report's figures, with a process on a second core.

It takes the jobs from the first onwards. Whoever needs the results does the rest, from the last backwards, until the
two meet. So nothing waits in a queue, and a job that the process fails at is simply done here.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

from cuewise.comparisons.parallel.worker import Worker

_send: ContextVar[Callable[[Callable], Future] | None] = ContextVar("send", default=None)


@contextmanager
def second_core(*modules: str) -> Iterator[None]:
    """Within this, `begin` shares its jobs with a process that has imported these modules."""
    worker, queue = Worker(*modules), ThreadPoolExecutor(1)
    previous = _send.set(lambda job: queue.submit(lambda: worker.call(job)))
    try:
        yield
    finally:
        _send.reset(previous)
        queue.shutdown(wait=False, cancel_futures=True)
        worker.end()


def begin[T](job: Callable[[], T]) -> Callable[[], T]:
    """Begin a job, and give a function that returns its result. Ask for the latest job's first.

    Without a second core, the job is done at once.
    """
    if (send := _send.get()) is None:
        result = job()
        return lambda: result
    sent = send(job)
    return lambda: job() if sent.cancel() or sent.exception() else sent.result()
