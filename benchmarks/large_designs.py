"""Large designs, against release ed0ed4e: `benchmarks/large_designs.py PYTHON_OF_THAT_RELEASE`.

Each time is that of a whole process. The release would need hours for two of them, so it compares a few evenly spaced
trials, and its time for all is extrapolated.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import process, report

INPUTS = Path(__file__).parents[1] / "tests" / "inputs"


def extrapolated(python: str, command: list[str], trials: int, sampled: int) -> float:
    """The seconds for all trials. The code is compiled first, so that only the work on trials is multiplied."""
    step = trials // sampled
    some = f"{step // 2}:{trials}:{step}"
    with tempfile.TemporaryDirectory() as cache:
        run = partial(process, *command, cache=cache, python=python)
        run("--at", some, "--draws", "10")
        fixed, _ = run("--at", "1")
        return fixed + (run("--at", some)[0] - fixed) * step


def main(release: str) -> None:
    ring = ["compare", str(INPUTS / "ring-64.toml")]
    taken, memory = process(*ring, "--tolerance", "1")  # which fails unless the reference is trusted
    report(f"64 connected cues ({memory:.2f} GB)", taken, extrapolated(release, ring, 128, 8), 20)

    long = ["compare", str(INPUTS / "long.toml"), "--learner", "bayesian-regression"]
    report("100,000 trials, thinned", process(*long)[0], extrapolated(release, long, 100_000, 500), 50)

    adequacy = ["adequacy", str(INPUTS / "sixteen-cues.toml")]
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        for state in ("with nothing cached", "from the cache"):
            baseline, _ = process(*adequacy, "--samples", "128", cache=theirs, python=release)
            taken, _ = process(*adequacy, "--samples", "128", cache=ours)
            report(f"adequacy on 16 cues with 128 samples, {state}", taken, baseline, 10)
    print(f"with 4,096 samples and nothing cached: {process(*adequacy)[0]:.0f} s (target 300)")


if __name__ == "__main__":
    main(sys.argv[1])
