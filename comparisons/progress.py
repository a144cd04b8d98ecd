"""Telling the user how long work will take: a bar on a terminal, and a note anywhere once the work looks long."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from time import monotonic
from typing import NamedTuple

from tqdm.auto import tqdm

LONG = 120  # seconds still to come that deserve a note
DELAY = 0.5  # seconds before a bar appears, so that quick work shows none
SETTLING = 5  # seconds of steps, before which their pace means little
BEFORE_A_NOTE = 30  # likewise. A note stays in the log, and several of the first steps may compile
WITHOUT_ESTIMATE = "{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}]"


class Status(NamedTuple):
    """How far some work has come."""

    label: str
    done: int
    total: int
    seconds_left: float | None  # None until the pace is known


_watcher: ContextVar[Callable[[Status], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Callable[[Status], None]) -> Iterator[None]:
    """Within this block, progress goes to `watcher` and not to standard error."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def progress(
    label: str, total: int, unit: str, advice: str, shown: bool = True, even: bool = True
) -> Iterator[Callable[..., None]]:
    """Follow work of `total` steps.

    Args:
        label: What is being done.
        total: The number of steps.
        unit: What a step is.
        advice: How to shorten the work, as it would follow "To shorten it,".
        shown: False for work that is only a step of something larger.
        even: False if the steps are unlike one another, as in a search. The time left is then never guessed, and a
            note gives the time taken so far.

    Yields:
        A function to call after each step, or with the number of steps after several.
    """
    watcher = _watcher.get()
    marks: list[tuple[float, int]] = []  # the time of each call, and the steps done by then
    began = monotonic()
    announced = 0.0  # seconds in all
    turn = Lock()  # steps may end in several threads

    def step(count: int = 1) -> None:
        with turn:
            advance(count)

    def advance(count: int) -> None:
        nonlocal announced
        done = count + (marks[-1][1] if marks else 0)
        marks.append((monotonic(), done))
        bar.update(count)
        elapsed = marks[-1][0] - marks[0][0]  # the first step's time went mostly on compiling
        left = _pace(marks) * (total - done) if even and elapsed >= SETTLING else None
        if shown and watcher:
            watcher(Status(label, done, total, left))
        elif shown and left and elapsed >= BEFORE_A_NOTE and left > LONG and elapsed + left > 2 * announced:
            announced = elapsed + left
            pace = f"{done:,} of {total:,} {unit}s are done, and at this pace the rest will take {in_words(left)}"
            tqdm.write(f"note: {label}: {pace}. To shorten it, {advice}", file=sys.stderr)
        elif shown and not even and done < total and (taken := marks[-1][0] - began) > max(LONG, 4 * announced):
            announced = taken
            so_far = (
                f"{done:,} of {total:,} {unit}s are done after {in_words(taken)}, and the rest may be quicker or slower"
            )
            tqdm.write(f"note: {label}: {so_far}. To shorten it, {advice}", file=sys.stderr)

    hidden = None if shown and not watcher else True  # None hides it where there is no terminal
    form = None if even else WITHOUT_ESTIMATE
    with tqdm(desc=label, total=total, unit=unit, disable=hidden, leave=False, delay=DELAY, bar_format=form) as bar:
        yield step


def _pace(marks: list[tuple[float, int]]) -> float:
    """Seconds a step: over all of them, or over the latest quarter if those are slower, as later trials often are."""
    now, done = marks[-1]
    starts = marks[0], marks[-1 - max(1, len(marks) // 4)]
    return max((now - then) / max(done - earlier, 1) for then, earlier in starts)


def in_words(seconds: float) -> str:
    """A rough length of time.

    >>> [in_words(seconds) for seconds in (20, 200, 9000)]
    ['about 20 seconds', 'about 3 minutes', 'about 2.5 hours']
    """
    if seconds < 90:
        return f"about {max(seconds, 2):.0f} seconds"
    if seconds < 90 * 60:
        return f"about {seconds / 60:.0f} minutes"
    return f"about {seconds / 3600:.1f} hours"
