"""The result of a comparison, in tables, words and figures: the verdict first, then the evidence."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from cuewise.comparisons import figures, sections, traces
from cuewise.comparisons.labelling import belief_table, choice_table, quantities
from cuewise.comparisons.page import Page
from cuewise.comparisons.result import Result, printed
from cuewise.comparisons.verdicts import ERRORS, IN_WORDS
from cuewise.generative.design import EVERYONE

TITLE = "{learner} against the {model} posterior, on {design}"
SHOWN = ["effect", "claim", "streaming", "batch", "mcse", "verdict"]


class Comparison(Result):
    """A learner and its reference. Row t of each table precedes the feedback of trial t."""

    command = "compare"

    @property
    def max_gap(self) -> float:
        """The largest difference between the two sides' choice probabilities."""
        return self.summary["max_gap"]

    @property
    def trusted(self) -> bool:
        """Whether the reference passed its diagnostics at every trial."""
        return self.summary["reference_trusted"]

    @property
    def passed(self) -> bool:
        tolerance = self.summary["inputs"]["tolerance"]
        return tolerance is None or (self.trusted and self.max_gap <= tolerance)

    @property
    def verdicts(self) -> dict[str, str]:
        """The verdict on each effect, by name."""
        return {row["effect"]: row["effect_verdict"] for row in self.summary["results"]["effects"]}

    @property
    def choices(self) -> pd.DataFrame:
        return choice_table(self.data, ["streaming", "batch", "mcse", "rhat", "ess", "trusted", "identified", "draws"])

    @property
    def beliefs(self) -> pd.DataFrame:
        table = belief_table(self.data)
        return table.assign(identified=table["identified"].map({1: True, 0: False})) if len(table) else table

    @property
    def effects(self) -> pd.DataFrame:
        return pd.DataFrame(self.summary["results"]["effects"], columns=[*SHOWN, "effect_verdict", "identified"])

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"choices": self.choices, "beliefs": self.beliefs, "effects": self.effects}

    def plot(
        self, what: str = "gap", *, cues: Sequence[str] | None = None, outcomes: Sequence[str] | None = None
    ) -> Figure:
        """A matplotlib figure of "gap", "choices", "tests", "diagnostics", or a quantity such as "weight"."""
        if what == "diagnostics":
            return traces.diagnostics(self.data, self.posterior)[0]
        return figures.plot(self.data, what, cues, outcomes)

    def _title(self) -> str:
        return TITLE.format_map(self.summary["inputs"])

    def _answer(self) -> list[str]:
        inputs, reference = self.summary["inputs"], self.summary["results"]["reference"]
        if self.trusted:
            lines = [f"The effect “{name}” {IN_WORDS[verdict]}." for name, verdict in self.verdicts.items()]
        else:
            lines = ["The reference failed its diagnostics, so there is no verdict, and its numbers may be wrong."]
        place = reference["max_gap_at"]
        group = f"group {place['group']}, " if place["group"] != EVERYONE else ""
        where = f", on trial {place['trial']} ({group}{place['cues']})" if self.max_gap >= 5e-4 else ""
        among = "" if inputs["at"] is None else f"Only {reference['trials']:,} chosen trial(s) were compared. "
        lines.append(f"{among}The largest gap in choice probability is {self.max_gap:.3f}{where}.")
        if reference["min_ess"] is None:
            lines.append(f"The reference is exact, by {reference['method']}.")
        else:
            lines.append(
                f"The reference is by {reference['method']}: R-hat at most {reference['max_rhat'] or np.inf:.3f}, "
                f"ESS at least {reference['min_ess']:,.0f}, Monte Carlo error at most {reference['max_mcse']:.4f}."
            )
        if (tolerance := inputs["tolerance"]) is not None:
            lines.append(f"The check against a tolerance of {tolerance:g} {'passed' if self.passed else 'failed'}.")
        return lines

    def _printed(self) -> list[str]:
        return [printed(self.effects[SHOWN])]

    def _main_table(self, page: Page) -> None:
        if not self.effects.empty:
            page.table(self.effects[SHOWN])
            page.text(
                "Streaming is the learner, and batch is the posterior. A claim's size is P(left) − P(right). It counts "
                f"as present when it exceeds {self.summary['inputs']['margin']:g} by {ERRORS} Monte Carlo standard "
                "errors (mcse). A verdict holds for the parameters and the order that were run."
            )

    def _sections(self, page: Page) -> None:
        sections.beliefs(page, self.data, self.summary["inputs"]["plot_cues"])
        page.table(_belief_errors(self.data), 2)
        sections.choices(page, self.data)
        page.figure("gap", figures.gap(self.data), "The largest difference in choice probability on each trial.")
        if self.data["rhat"].notnull().any():
            page.heading("Diagnostics")
            page.figure("diagnostics", *traces.diagnostics(self.data, self.posterior))


def _belief_errors(data: xr.Dataset) -> pd.DataFrame:
    rows = []
    for name in quantities(data):
        error, ratio = (pd.Series(data[name].sel(statistic=each).values.ravel()) for each in ("error_sds", "sd_ratio"))
        rows.append(
            {"quantity": name, "largest error, in posterior SDs": error.abs().max()}
            | {
                "learner's SD / posterior's: least": ratio.min(),
                "median": ratio.dropna().median(),
                "greatest": ratio.max(),
            }
        )
    return pd.DataFrame(rows).dropna(thresh=2)
