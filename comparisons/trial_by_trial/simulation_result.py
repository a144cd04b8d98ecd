"""The result of `simulate`, in tables, words and figures."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from cuewise.comparisons.datasets import belief_table, choice_table
from cuewise.comparisons.plots import figures
from cuewise.comparisons.reports import sections
from cuewise.comparisons.reports.page import Page
from cuewise.comparisons.reports.result import Result, printed


class Simulation(Result):
    """What a learner believed and chose, before the feedback of each trial."""

    command = "simulate"

    @property
    def choices(self) -> pd.DataFrame:
        return choice_table(self.data, ["prediction", "probability"])

    @property
    def beliefs(self) -> pd.DataFrame:
        return belief_table(self.data)

    @property
    def effects(self) -> pd.DataFrame:
        """Each claim's size, P(left) − P(right), as its mean and standard deviation over runs."""
        return pd.DataFrame(self.summary["results"]["effects"], columns=["effect", "claim", "size", "sd"])

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"choices": self.choices, "beliefs": self.beliefs, "effects": self.effects}

    def plot(
        self, what: str = "choices", *, cues: Sequence[str] | None = None, outcomes: Sequence[str] | None = None
    ) -> Figure:
        """Draw one figure, averaged over runs.

        Args:
            what: "choices", "tests", or a quantity such as "weight".
            cues: The cues to draw; by default, the first twenty.
            outcomes: The outcomes, likewise.

        Returns:
            A matplotlib figure, to restyle or save.
        """
        return figures.plot(self.data, what, cues, outcomes)

    def _title(self) -> str:
        inputs = self.summary["inputs"]
        runs = "1 run" if inputs["runs"] == 1 else f"the mean of {inputs['runs']:,} runs"
        return f"{inputs['learner']} on {inputs['design']}: {self.data.sizes['trial']:,} trials, {runs}"

    def _printed(self) -> list[str]:
        tested = figures.tested(self.data).drop(columns=["group"] * (self.data.sizes["group"] == 1))
        return [printed(table.dropna(axis=1, how="all"), max_rows=40) for table in (tested, self.effects)]

    def _main_table(self, page: Page) -> None:
        if self.effects.empty:
            sections.without_effects(page, self.data)
        else:
            page.text(
                "A claim's size is P(left) − P(right). If the learner has a model, cuewise compare says whether "
                "that shares it."
            )
            page.table(self.effects.dropna(axis=1, how="all"))

    def _sections(self, page: Page) -> None:
        sections.choices(page, self.data)
        sections.beliefs(page, self.data, self.summary["inputs"]["plot_cues"])
