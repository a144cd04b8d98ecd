"""Hierarchical fits of the worked analysis, against release 58f8650, whose grid is exponential in the parameters.

`python benchmarks/hierarchical.py inverse-base-rate.csv PYTHON_OF_THAT_RELEASE`; docs/findings/worked-analysis.md
says where the data come from. Each fit is a process of its own, with an empty cache, and the times are processor times.
"""

import json
import os
import subprocess
import sys
import time
import warnings

import pandas as pd
from timing import report

import cuewise

LAYOUT = {"participant": "ppt", "cues": "abstim", "letters": True, "stage": "phase", "response": "abresp"}
SMOOTH = {"shift_rate": (0.01, 3), "attention_rate": (0.01, 1)}  # ranges within which `exit` is not chaotic


def fit(path: str, learner: str, count: str, search: str) -> None:
    """Print the time and the results of a fit to the first `count` people. `search` is JSON."""
    rows = pd.read_csv(path, keep_default_na=False)
    rows = rows[rows["ppt"].isin(rows["ppt"].unique()[: int(count)])]
    people = cuewise.load_people(rows, layout=cuewise.Layout(**LAYOUT), missing="none", design="inverse-base-rate-3")
    with warnings.catch_warnings(action="ignore", category=cuewise.CuewiseWarning):
        summary = cuewise.fit(people, learner, method="hierarchical", search=json.loads(search)).summary
    print(json.dumps([time.process_time(), summary["converged"], summary["results"]]))


def seconds(python: str, path: str, learner: str, count: int, search: dict | None = None) -> float:
    environment = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    command = [python, __file__, "--fit", path, learner, str(count), json.dumps(search)]
    taken, converged, results = json.loads(subprocess.check_output(command, env=environment))
    print(f"{learner} on {count} people, by {python}: {taken:.0f} s, {'converged' if converged else 'NOT CONVERGED'}")
    print(results["sampling"][learner], pd.DataFrame(results["group"]).to_string(), sep="\n", flush=True)
    return taken


def main(path: str, release: str) -> None:
    ours, theirs = (seconds(python, path, "bayesian-derived-attention", 354) for python in (sys.executable, release))
    report("the worked analysis's hierarchical fit", ours, theirs, 2)
    seconds(sys.executable, path, "exit", 50)
    seconds(sys.executable, path, "exit", 50, SMOOTH)


if __name__ == "__main__":
    if sys.argv[1] == "--fit":
        fit(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
