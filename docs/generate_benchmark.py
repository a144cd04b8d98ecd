"""Write the benchmark page's tables and figure: `python docs/generate_benchmark.py BENCHMARK_FOLDER`."""

import sys

import pandas as pd
from marked_tables import DOCS, fill, markdown

import cuewise
from cuewise.generative.designs.phenomena import PHENOMENA

PAGE = DOCS / "findings" / "benchmark.md"


def write_controls() -> None:
    rows = [{"phenomenon": name} | each._asdict() for name in PHENOMENA for each in cuewise.load_design(name).controls]
    controls = pd.DataFrame(rows).set_index("phenomenon")
    has_finding = controls["finding"] != ""
    controls["named"] = controls["learner"].where(~has_finding, controls["learner"] + " (fails)")
    named = controls.pivot_table("named", "phenomenon", "shows", aggfunc=", ".join, sort=False)
    fill(PAGE, "controls", markdown(named.rename(columns={True: "should show it", False: "cannot"}).reset_index()))
    fill(PAGE, "findings", markdown(controls.loc[has_finding, ["learner", "finding"]].reset_index()))


def main(folder: str) -> None:
    result = cuewise.load(folder)
    counts = result.scoreboard.set_index("learner").drop(columns=["parameters", "cautions", "runs", "samples"])
    fill(PAGE, "effects", markdown(counts.astype("string").reset_index()))
    result.plot().savefig(PAGE.with_suffix(".png"), dpi=100)
    write_controls()


if __name__ == "__main__":
    main(sys.argv[1])
