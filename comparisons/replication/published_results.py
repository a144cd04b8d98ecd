"""Published group results, typed in for comparison."""

import pandas as pd

# Kruschke (1996), Experiment 1, as given in Table 1 of Paskewitz & Jones (2023): the proportions of choices.
BASE_RATES = pd.DataFrame(
    {"common": [0.746, 0.933, 0.040, 0.353], "rare": [0.174, 0.031, 0.911, 0.612]},
    index=pd.Index(["I", "PC", "PR", "PC.PR"], name="Test trial"),
)

_REVIEWED = "shown (reviewed by Paskewitz & Jones, 2023)"

# By design and effect.
RESULTS = {
    ("learned-predictiveness", "learned-predictiveness"): _REVIEWED,
    ("blocking-inattention", "blocking-inattention"): _REVIEWED,
    ("value", "value"): _REVIEWED,
    ("backward-blocking", "backward-blocking"): _REVIEWED,
    ("backward-blocking-inattention", "backward-blocking-inattention"): "untested (Paskewitz & Jones, 2023)",
    ("inverse-base-rate", "inverse-base-rate"): "{rare:.3f} against {common:.3f} (Kruschke, 1996)".format_map(
        BASE_RATES.loc["PC.PR"]
    ),
    ("inverse-base-rate", "base-rate"): "{common:.3f} against {rare:.3f} (Kruschke, 1996)".format_map(
        BASE_RATES.loc["I"]
    ),
    ("inverse-base-rate-3", "inverse-base-rate"): "P(rare) = 0.725 (Dome & Wills, 2025)",
    ("highlighting", "highlighting"): "shown (Kruschke, 2006)",
}
