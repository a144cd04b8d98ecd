"""Reading a folder of raw files with 100 columns each: the time should grow in step with its size."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import seconds

import cuewise

TRIALS = 120
LAYOUT = cuewise.Layout(cue_names="picture", recode=["response:f=rash", "response:j=fine"])


def write(folder: Path, files: int, rng: np.random.Generator) -> None:
    for person in range(files):
        rows = pd.DataFrame(rng.random((TRIALS, 96)).round(4)).add_prefix("routine.started_")
        rows["participant"] = person
        rows["picture"] = rng.choice(["pear.png", "plum.png"], TRIALS)
        rows["outcome"] = rng.choice(["rash", "fine"], TRIALS)
        rows["response"] = rng.choice(["f", "j"], TRIALS)
        rows.to_csv(folder / f"{person}.csv", index=False)


def time_for(files: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), files, np.random.default_rng(0))
        return seconds(partial(cuewise.load_people, folder, layout=LAYOUT), repeats=1)


if __name__ == "__main__":
    few = time_for(50)
    many = time_for(200)
    verdict = "met" if many / few <= 5 else "MISSED"
    print(f"200 files against 50: {many:.3g} s against {few:.3g} s, {many / few:.1f} times (at most 5: {verdict})")
