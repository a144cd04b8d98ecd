"""The default `compare`, against importing its libraries: `benchmarks/default_compare.py [PYTHON_OF_58f8650]`.

Each time is that of a whole process, and the median of some rounds in which the releases take turns. A round's first
run has nothing cached, and leaves the cache of compiled code for its second. Processor time counts child processes.
"""

import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial

import numpy as np
from timing import at_most, process, timed

IMPORTS = "import jax, numpyro, xarray, pandas, matplotlib.pyplot, arviz_stats"
TARGETS = {"with nothing cached": 3, "from the cache": 2}
ROUNDS = 3


def main(release: str | None = None) -> None:
    pythons = {"compare": sys.executable} | ({"58f8650": release} if release else {})
    importing = partial(subprocess.run, [sys.executable, "-c", IMPORTS], check=True)
    importing()  # so that the libraries' files have been read
    imports, times = [], defaultdict(list)
    for _ in range(ROUNDS):
        for name, python in pythons.items():
            imports.append(timed(importing))
            with tempfile.TemporaryDirectory() as cache:
                compare = partial(process, "compare", "blocking-inattention", cache=cache, python=python)
                for state in TARGETS:
                    times[name, state].append(timed(compare))
    baseline, used = np.median(imports, 0)
    print(f"the imports: {baseline:.3g} s ({used:.3g} s of processor time)")
    for (name, state), rounds in times.items():
        taken, used = np.median(rounds, 0)
        at_most(f"{name}, {state} ({used:.3g} s of processor time)", taken, baseline, TARGETS[state])


if __name__ == "__main__":
    main(*sys.argv[1:])
