"""`replicate` and `benchmark`, against release 58f8650: `benchmarks/tables.py PYTHON_OF_THAT_RELEASE [ROW...]`.

The rows `papers`, `table` and `benchmark` time whole commands, with nothing cached. The table takes over an hour.
The whole benchmark takes far longer, so its row has that release's learners on two phenomena, with references.

The row `networks` shows what stops the whole. It times Kruschke's two learners on every phenomenon that they accept, at
one set of parameters in the orders that guide a search. A search begins with COSTLY_SAMPLES such sets.
"""

import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

from timing import process, report, timed

import cuewise
from cuewise.comparisons.choices.of_learner import learner_choices, refuse_trials
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.workbench.benchmark.benchmark import COSTLY_SAMPLES
from cuewise.comparisons.workbench.benchmark.parameter_search import GUIDING
from cuewise.generative.designs.phenomena import PHENOMENA
from cuewise.inference.registry import LEARNERS

SAMPLE = ("renewal", "highlighting")
LIST_LEARNERS = "from cuewise.inference.registry import LEARNERS; print(*LEARNERS)"


def against(release: str, target: float, *command: str) -> None:
    both = (timed(partial(process, *command, python=python)) for python in (sys.executable, release))
    for kind, ours, theirs in zip(("on the clock", "in processor time"), *both, strict=True):
        report(f"{' '.join(command[:3])}, {kind}", ours, theirs, target)


def papers(release: str) -> None:
    against(release, 3, "replicate", "--no-table")


def table(release: str) -> None:
    against(release, 4, "replicate")


def benchmark(release: str) -> None:
    learners = subprocess.check_output([release, "-c", LIST_LEARNERS], text=True).split()
    chosen = [*(f"--phenomenon={name}" for name in SAMPLE), *(f"--learner={name}" for name in learners)]
    against(release, 1, "benchmark", *chosen)


def networks(_: str) -> None:
    for learner in (LEARNERS["locally-bayesian"], LEARNERS["globally-bayesian"]):
        taken = {}
        for name in PHENOMENA:
            work = learner, learner.values(), Runs(cuewise.load_design(name), "shuffled", 0), GUIDING
            with suppress(cuewise.InputError):
                refuse_trials(*work)
                learner_choices(*work[:3], GUIDING[:1], "padded")  # to compile
                start = time.process_time()
                learner_choices(*work, "padded")
                taken[name] = time.process_time() - start
        total = sum(taken.values())
        slowest = ", ".join(f"{name} {taken[name]:.0f} s" for name in sorted(taken, key=taken.get)[:-4:-1])
        print(f"{learner.name}, on {len(taken)} phenomena: {total:.0f} s of processor time for a set ({slowest})")
        print(f"the start of its search: {COSTLY_SAMPLES * total / 60:.0f} minutes; the whole benchmark's target is 90")


if __name__ == "__main__":
    ROWS = {row.__name__: row for row in (papers, table, benchmark, networks)}
    for name in sys.argv[2:] or ROWS:
        ROWS[name](sys.argv[1])
