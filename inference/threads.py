"""Sharing work among the cores. Compiled code and the compiler both leave Python free, so threads are enough.

>>> on_all_cores(abs, [-1, 2, -3])
[1, 2, 3]
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from functools import cache, wraps
from threading import Event, RLock

MOST = 8  # threads, since each has a batch of its own in memory

_NUMPYRO = RLock()
_has_the_turn = ContextVar("has_the_turn", default=False)
_ends: ContextVar[tuple[Event, ...]] = ContextVar("ends", default=())  # of the calls that a job is a part of


@cache
def cores() -> int:
    """Those that this process may use. Whoever keeps JAX to one thread wants no more."""
    if os.environ.get("PJRT_NPROC") == "1":
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def one_at_a_time[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """For work that runs NumPyro models. NumPyro has one stack of handlers for all threads, so threads take turns."""

    @wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        before = _has_the_turn.set(True)
        try:
            with _NUMPYRO:
                return function(*args, **kwargs)
        finally:
            _has_the_turn.reset(before)

    return wrapped


def on_all_cores[Job, Done](function: Callable[[Job], Done], jobs: Sequence[Job]) -> list[Done]:
    """`function` applied to each job. The caller does any job that no thread has begun, so jobs may call this too.

    Nothing outlives the call. After an error or Ctrl-C, each thread stops before its next job, at whatever depth.
    """
    outer, end = _ends.get(), Event()

    def do(job: Job) -> Done:
        if any(each.is_set() for each in (*outer, end)):
            raise CancelledError
        return function(job)

    def in_a_thread(job: Job) -> Done:
        _ends.set((*outer, end))
        return do(job)

    if cores() == 1 or len(jobs) < 2 or _has_the_turn.get():  # other threads might wait for that turn forever
        return [do(job) for job in jobs]
    sent = {place: _pool().submit(copy_context().run, in_a_thread, jobs[place]) for place in range(1, len(jobs))}
    try:
        done = {place: do(job) for place, job in enumerate(jobs) if place not in sent or sent[place].cancel()}
        return [done[place] if place in done else sent[place].result() for place in range(len(jobs))]
    finally:
        end.set()
        wait([future for future in sent.values() if not future.cancel()])


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(cores(), MOST) - 1)
