"""Write the benchmark page's scoreboard and figure: `python docs/generate_benchmark.py BENCHMARK_FOLDER`."""

import sys

from generate import DOCS, fill

import cuewise


def main(folder: str) -> None:
    result = cuewise.load(folder)
    counts = result.scoreboard.set_index("learner").drop(columns=["parameters", "cautions", "runs", "samples"])
    fill(DOCS / "benchmark.md", counts.astype("string").fillna(""))
    result.plot().savefig(DOCS / "benchmark.png", dpi=100)


if __name__ == "__main__":
    main(sys.argv[1])
