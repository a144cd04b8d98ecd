"""Gaze as evidence about attention: in simulation, and in Rehder and Hoffman's (2005) people.

python benchmarks/gaze.py ml|hierarchical          whether simulated gaze tells two learners apart
python benchmarks/gaze.py rehder05tld.rda [L ...]  the file is in github.com/ajwills72/sixproblems
"""

import sys
import warnings

import pandas as pd

import cuewise
from cuewise.generative.readers.table_file import read_sheet

LEARNERS = ["alcove", "rescorla-wagner"]
DIMENSIONS = ["d1", "d2", "d3"]
GAZE = ["gaze_1", "gaze_2", "gaze_3"]
SHARES = f"{','.join(GAZE)}=attention-share:{','.join(DIMENSIONS)}"
TRIAL = ["s", "type", "block", "trial"]
FIXED = {"rate": 0.2, "inhibitory_rate": 0.2, "attention_rate": 0.2, "first_attention": 0.5}
# Two cues foretell the outcome and two do not. Both learners come to choose by the first two.
DESIGN = """
[[stage]]
name = "training"
repeat = 16
trials = ["A.X -> I", "A.Y -> I", "B.X -> II", "B.Y -> II"]
"""


def simulated(method: str) -> None:
    design = cuewise.parse_design(DESIGN, "relevance")
    learners = ["mackintosh", "pearce-hall"]
    options = {"people": 100, "parameters": FIXED, "vary": {"response_scale": (1, 3)}}
    if method == "hierarchical":  # which is slower
        learners = learners[:1]
        fixed = {name: value for name, value in FIXED.items() if name != "inhibitory_rate"}
        options |= {"people": 40, "parameters": fixed | {"gaze_intercept": 0}}
    else:
        options["starts"] = 8
        print(cuewise.recover(design, learners, **options))
    print(cuewise.recover(design, learners, method=method, measure="gaze_A,gaze_B=attention-share:A,B", **options))


def rehder_and_hoffman(path: str) -> pd.DataFrame:
    """A row for each trial, with each dimension's share of the time that was spent looking before the response."""
    sheet = read_sheet(path, TRIAL)
    long = pd.DataFrame([list(map(str, row.cells)) for row in sheet.rows], columns=list(sheet.header))
    trials = long[long["DV"] == "resp_key"].set_index(TRIAL)[["logstim", "logcat", "correct"]]
    for place, name in enumerate(DIMENSIONS):
        trials[name] = trials["logstim"].str[place]
    looks = long[(long["DV"] == "eye_rt") & (long["period"] == "before")]
    dwell = looks.pivot(index=TRIAL, columns="L_aoi", values="value").astype(float).set_axis(GAZE, axis=1)
    return trials.join(dwell.div(dwell.sum(axis=1), axis=0)).drop(columns="logstim").reset_index()


def real(path: str, learners: list[str]) -> None:
    columns = {"participant": "s", "features": DIMENSIONS, "outcome": "logcat", "correct": "correct"}
    rows = rehder_and_hoffman(path).rename(columns={"trial": "in_block"})
    people = cuewise.load_people(rows, layout=columns | {"measure": SHARES})
    learners = learners or LEARNERS
    print(cuewise.fit(people, learners, method="pooled", starts=8))
    if "alcove" in learners:  # as if its attention said nothing of gaze
        print(cuewise.fit(people, "alcove", method="pooled", starts=8, parameters={"gaze_slope": 0}))


if __name__ == "__main__":
    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}")
    if sys.argv[1] in ("ml", "hierarchical"):
        simulated(sys.argv[1])
    else:
        real(sys.argv[1], sys.argv[2:])
