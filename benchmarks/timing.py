"""What the benchmarks share. Speeds are ratios within one run, since times depend on the machine and its load."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from statistics import median


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median time of `work`, after one call to warm it up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def process(*arguments: str, cache: str | None = None, python: str = sys.executable) -> tuple[float, float]:
    """The seconds and peak gigabytes of one whole cuewise command, with an empty cache unless one is given."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"XDG_CACHE_HOME": cache or scratch}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        command = [python, "-m", "cuewise", *arguments, "--out", f"{scratch}/out"]
        start = time.perf_counter()
        child = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def processor_seconds() -> float:
    """Those of all the processes that have finished so far."""
    times = os.times()
    return times.children_user + times.children_system


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """The seconds on the clock, and those of the processor in the processes that `work` runs."""
    start, before = time.perf_counter(), processor_seconds()
    work()
    return time.perf_counter() - start, processor_seconds() - before


def report(name: str, ours: float, baseline: float, target: float) -> None:
    verdict = "met" if baseline / ours >= target else "MISSED"
    print(f"{name}: {ours:.3g} s against {baseline:.3g} s, {baseline / ours:,.1f} times (target {target}: {verdict})")


def at_most(name: str, ours: float, baseline: float, target: float) -> None:
    verdict = "met" if ours / baseline <= target else "MISSED"
    print(f"{name}: {ours:.3g} s against {baseline:.3g} s, {ours / baseline:.2f} times (at most {target}: {verdict})")
