"""Run every benchmark, each in its own process: `uv run --group benchmarks benchmarks/run.py`."""

import os
import platform
import subprocess
import sys
from pathlib import Path

print(f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in sys.argv[1:] or (
    "learner",
    "reference",
    "general",
    "default_compare",
    "whole_process",
    "verdicts",
    "phenomena",
    "fitting",
    "scaling",
    "reading",
):
    print(f"\n{name}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
