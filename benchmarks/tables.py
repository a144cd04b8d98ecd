"""`replicate` and `benchmark`, against release 58f8650: `benchmarks/tables.py PYTHON_OF_THAT_RELEASE [ROW...]`.

Each time is that of a whole command, with nothing cached. The rows are `papers`, `table` and `benchmark`,
and the last two take hours. The benchmark has every learner, with references, on a few evenly spaced phenomena. Its
time for all is extrapolated from theirs, which overstates it, since designs of one shape share compiled code.
"""

import sys

from timing import process, processor_seconds, report

from cuewise.generative.designs.phenomena import PHENOMENA

STEP = 12  # between the phenomena that are timed
LIMIT = 45  # minutes on two cores


def timed(*arguments: str, python: str = sys.executable) -> tuple[float, float]:
    """The seconds on the clock, and those of the processor."""
    before = processor_seconds()
    return process(*arguments, python=python)[0], processor_seconds() - before


def against(release: str, target: float, *command: str) -> None:
    times = zip(("on the clock", "in processor time"), timed(*command), timed(*command, python=release), strict=True)
    for kind, ours, theirs in times:
        report(f"{' '.join(command)}, {kind}", ours, theirs, target)


def papers(release: str) -> None:
    against(release, 3, "replicate", "--no-table")


def table(release: str) -> None:
    against(release, 4, "replicate")


def benchmark(release: str) -> None:
    sample = list(PHENOMENA)[STEP // 2 :: STEP]
    command = ["benchmark", *(f"--phenomenon={name}" for name in sample)]
    (ours, _), (theirs, _) = timed(*command), timed(*command, python=release)
    minutes = ours * len(PHENOMENA) / len(sample) / 60
    verdict = "met" if minutes <= LIMIT else "MISSED"
    print(f"benchmark on {', '.join(sample)}: {ours:.0f} s against {theirs:.0f} s, each with its own learners")
    print(f"on all phenomena: about {minutes:.0f} minutes on the clock (under {LIMIT}: {verdict})")


if __name__ == "__main__":
    ROWS = {row.__name__: row for row in (papers, table, benchmark)}
    for name in sys.argv[2:] or ROWS:
        ROWS[name](sys.argv[1])
