"""`replicate` and `benchmark`, against release 58f8650: `benchmarks/tables.py PYTHON_OF_THAT_RELEASE [ROW...]`.

Each time is the processor time of a whole process, with nothing cached. The rows are `papers`, `table` and `benchmark`,
and the last two take hours. The benchmark has every learner, with references, on a few evenly spaced phenomena. Its
time for all is extrapolated from theirs, which overstates it, since designs of one shape share compiled code.
"""

import sys

from timing import process, processor_seconds, report

from cuewise.generative.designs.phenomena import PHENOMENA

STEP = 12  # between the phenomena that are timed
LIMIT = 45  # minutes on two cores


def timed(*arguments: str, python: str = sys.executable) -> float:
    before = processor_seconds()
    process(*arguments, python=python)
    return processor_seconds() - before


def papers(release: str) -> None:
    command = ("replicate", "--no-table")
    report("replicate --no-table", timed(*command), timed(*command, python=release), 3)


def table(release: str) -> None:
    report("replicate", timed("replicate"), timed("replicate", python=release), 4)


def benchmark(release: str) -> None:
    sample = list(PHENOMENA)[STEP // 2 :: STEP]
    command = ["benchmark", *(f"--phenomenon={name}" for name in sample)]
    ours, theirs = timed(*command), timed(*command, python=release)
    minutes = ours * len(PHENOMENA) / len(sample) / 60
    verdict = "met" if minutes / 2 <= LIMIT else "MISSED"
    print(f"benchmark on {', '.join(sample)}: {ours:.0f} s against {theirs:.0f} s, each with its own learners")
    print(f"on all phenomena: about {minutes:.0f} processor minutes (under {LIMIT} on each of two cores: {verdict})")


if __name__ == "__main__":
    ROWS = {row.__name__: row for row in (papers, table, benchmark)}
    for name in sys.argv[2:] or ROWS:
        ROWS[name](sys.argv[1])
