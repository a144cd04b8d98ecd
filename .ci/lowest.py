"""A short use of every required package, which CI runs at the lowest versions that pyproject.toml allows."""

import arviz
import pandas as pd

import cuewise

RULE = "rescorla-wagner"

compared = cuewise.compare("overshadowing", at=[], draws=500)
opened = cuewise.load(compared.save("lowest"))
assert opened.verdicts == {"overshadowing": "in-the-model"}
assert len(arviz.summary(opened.posterior, var_names="weight")) > 0

pd.DataFrame({"cues": ["A", "A"], "outcome": ["I", "II"]}).to_excel("trials.xlsx", index=False)
assert cuewise.load_design("trials.xlsx").outcomes == ("I", "II")

assert len(cuewise.adequacy("overshadowing", RULE, samples=16, orders=2).effects) == 1
