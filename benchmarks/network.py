"""The network's reference, against release ed0ed4e: `benchmarks/network.py PYTHON_OF_THAT_RELEASE [DESIGN...]`.

Each time is that of one call of `compare`, with diagnostics and compilation and without the report. The release draws
every training trial by itself, so it is timed on every twelfth, and extrapolated; its tests are timed in full.
"""

import json
import subprocess
import sys
import tempfile
import time

import numpy as np
from timing import report

import cuewise

EIGHT_CUES = ("backward-blocking", "blocking-inattention", "backward-blocking-inattention")
STEP = 12
LIMIT = 300  # seconds, for a design of eight cues


def timed(design: object, **options: object) -> list[float]:
    """The seconds on the clock and on the processors."""
    start = np.array([time.perf_counter(), time.process_time()])
    result = cuewise.compare(design, "locally-bayesian", runs=1, **options)
    if not result.trusted:
        sys.exit("the reference is not trusted")
    return ([time.perf_counter(), time.process_time()] - start).tolist()


def extrapolate() -> None:
    """Run by the release. Its training trials are timed without the effects, which would bring the tests back."""
    trials = ["3 I1.PC1 -> C1", "I1.PR1 -> R1", "3 I2.PC2 -> C2", "I2.PR2 -> R2"]
    training = cuewise.parse_design(f"[[stage]]\nrepeat = 15\ntrials = {trials!r}")
    timed(training, at=[60])  # so that compilation is not multiplied
    some = timed(training, at=list(range(STEP // 2, 121, STEP)))
    tests = timed("inverse-base-rate", at=list(range(121, 139)))
    print(json.dumps((STEP * np.array(some) + tests).tolist()))


def main(release: str, *designs: str) -> None:
    with tempfile.TemporaryDirectory() as elsewhere:
        theirs = json.loads(subprocess.check_output([release, __file__, "--extrapolate"], cwd=elsewhere))
    for clock, ours, baseline in zip(("clock", "processor"), timed("inverse-base-rate"), theirs, strict=True):
        report(f"all 138 trials of inverse-base-rate, {clock} time", ours, baseline, 10)
    for design in designs or EIGHT_CUES:
        clock, processor = timed(design)
        verdict = "met" if clock <= LIMIT else "MISSED"
        print(f"every trial of {design}: {clock:.0f} s, {processor:.0f} s of processor (at most {LIMIT} s: {verdict})")


if __name__ == "__main__":
    extrapolate() if sys.argv[1] == "--extrapolate" else main(*sys.argv[1:])
