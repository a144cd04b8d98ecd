"""Drawing references in the background, for as long as a page waits for them.

Compiled code cannot be stopped from another thread, so the work is done by a process that can be ended at any moment.
There is no message that cancels. A page asks about its reference several times a second, and one that nobody asks
about is dropped. That covers a moved slider, an unticked box and a closed tab alike.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from time import monotonic
from typing import Any

import jax

from cuewise.cache import use_compilation_cache
from cuewise.comparisons.parallel.worker import Worker
from cuewise.comparisons.progress import Status, in_words
from cuewise.comparisons.trial_by_trial.comparison_result import Comparison
from cuewise.explorer.settings import Settings

PATIENCE = 2.0  # seconds without a question, after which a reference is dropped
PAUSE = 0.25  # seconds that a question waits for the end
KEPT = 8  # finished references


@dataclass
class Job:
    """One reference, from the first question about it."""

    settings: Settings
    work: Callable[[], Any]
    asked: float = field(default_factory=monotonic)
    status: Status | None = None
    outcome: Future[Comparison] = field(init=False)


class Background:
    """Draws one reference at a time. Any thread may call its methods."""

    def __init__(self) -> None:
        self._jobs: dict[Settings, Job] = {}
        self._lock = Lock()
        self._queue = ThreadPoolExecutor(1)
        self._worker: Worker | None = None  # kept between jobs, with the code that it has compiled

    def ask(self, settings: Settings, compute: Callable[[Settings], Any]) -> dict[str, Any]:
        """Begin this reference unless it is begun, and say how far it has come. If it failed, raise its error."""
        with self._lock:
            if settings not in self._jobs:
                self._jobs[settings] = job = Job(settings, partial(compute, settings))
                job.outcome = self._queue.submit(self._draw, job)
            job = self._jobs[settings]
            job.asked = monotonic()
        if not wait([job.outcome], PAUSE).done:
            return {"done": False, **_described(job)}
        if error := job.outcome.exception():
            with self._lock:
                self._jobs.pop(settings, None)  # so that it can be tried again
            raise error
        return {"done": True}

    def finished(self, settings: Settings) -> Comparison | None:
        with self._lock:
            job = self._jobs.get(settings)
        return job.outcome.result() if job and job.outcome.done() else None

    def tidy(self, patience: float = PATIENCE) -> None:
        """Drop the work that nobody waits for, and all but the latest results."""
        with self._lock:
            latest_first = sorted(self._jobs.values(), key=lambda job: -job.asked)
            for job in [each for each in latest_first if each.outcome.done()][KEPT:]:
                del self._jobs[job.settings]
            for job in latest_first:
                if not job.outcome.done() and monotonic() - job.asked >= patience:
                    del self._jobs[job.settings]
                    if not job.outcome.cancel() and self._worker:
                        self._worker.end()

    def close(self) -> None:
        self.tidy(patience=0)
        with self._lock:
            if self._worker:
                self._worker.end()

    def _draw(self, job: Job) -> Comparison:
        with self._lock:
            if self._jobs.get(job.settings) is not job:
                raise ChildProcessError("the reference was dropped")
            if self._worker and not self._worker.alive:
                self._worker.end()  # which closes its pipes
                self._worker = None
            is_new = self._worker is None
            worker = self._worker = self._worker or Worker()
        if is_new and jax.config.values["jax_compilation_cache_dir"]:
            worker.call(use_compilation_cache)
        return worker.call(job.work, partial(setattr, job, "status"))


def _described(job: Job) -> dict[str, Any]:
    """Words for the page, and the share that is done if it is known."""
    if not job.outcome.running():
        return {"text": "Waiting for another reference to end", "share": None}
    if job.status is None:
        return {"text": "Preparing the reference", "share": None}
    label, done, total, seconds = job.status
    left = f", {in_words(seconds)} more" if seconds else ""
    return {"text": f"Drawing the {label}: {done:,} of {total:,} trials{left}", "share": done / total}


BACKGROUND = Background()
