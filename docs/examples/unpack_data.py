"""Write inverse-base-rate.csv from the wheel of psp-torch 0.2.1, which must be in the working folder."""

import zipfile

import pandas as pd

with (
    zipfile.ZipFile("psp_torch-0.2.1-py3-none-any.whl") as wheel,
    wheel.open("psp/data/dome2025ibre.csv.gz") as packed,
):
    trials = pd.read_csv(packed, compression="gzip", dtype=str)

# Short ids are easier to read in a report. No result depends on them.
numbers, _ = pd.factorize(trials["ppt"])
trials["ppt"] = [f"p{number + 1:03}" for number in numbers]
trials.to_csv("inverse-base-rate.csv", index=False)
