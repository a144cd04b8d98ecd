"""The result of `explain`: each claim's size on each rung, and what that says of each effect."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cuewise.comparisons.ladder import ladder_figure, reading
from cuewise.comparisons.ladder.rungs import GIVEN, POSTERIOR
from cuewise.comparisons.reports import methods, terms
from cuewise.comparisons.reports.page import Page
from cuewise.comparisons.reports.result import Result, as_table
from cuewise.comparisons.reports.sections import rule_for_claims
from cuewise.comparisons.verdicts import rules
from cuewise.generative.errors import listed

AS_NEAR = 0.002  # in root mean square: rungs that are nearer to each other than this are not told apart
FAR = 0.05


class Explanation(Result):
    """A design's effects on a ladder of approximations to one model."""

    command = "explain"

    @property
    def ladder(self) -> pd.DataFrame:
        """One row for each claim on each rung that applies."""
        return as_table(self.data)

    @property
    def presences(self) -> pd.DataFrame:
        """Whether each rung shows each effect: a row for each rung that applies, and a column for each effect."""
        together = self.ladder.groupby(["rung", "effect"], sort=False)["presence"].agg(rules.together)
        return together.unstack(sort=False).rename_axis(columns=None)

    @property
    def gaps(self) -> pd.DataFrame:
        """If a learner was given: its largest difference from each rung's choice probabilities, on each trial."""
        if "gaps" not in self.companions:
            return pd.DataFrame(columns=["group", "trial", "cues", "rung", "gap"])
        return as_table(self.companions["gaps"])

    @property
    def rungs(self) -> pd.DataFrame:
        """One row for each rung, with its learner and assumptions, and why it cannot apply if it cannot."""
        table = pd.DataFrame(self._rungs).drop(columns="verdicts")
        table["assumptions"] = table["assumptions"].str.join("; ")
        return table.assign(distance=table["rung"].map(self._distances))

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"ladder": self.ladder, "rungs": self.rungs} | ({"gaps": self.gaps} if len(self.gaps) else {})

    def plot(self) -> Figure:
        """Draw the ladder: each claim's size on each rung.

        Returns:
            A matplotlib figure, to restyle or save.
        """
        return ladder_figure.ladder(self.ladder, self.summary["inputs"]["margin"], self._people)

    @property
    def _rungs(self) -> list[dict[str, Any]]:
        return self.summary["results"]["rungs"]

    @property
    def _people(self) -> str:
        results = self.summary["results"]
        return results["people"] and f"{results['citation'] or 'Published'}: {results['people']}"

    @property
    def _distances(self) -> pd.Series:
        """The root mean square gap from each rung. One that is unknown on any trial has none."""
        squares = self.gaps.assign(gap=self.gaps["gap"].astype(float) ** 2)
        return np.sqrt(squares.groupby("rung", sort=False)["gap"].agg(lambda each: each.mean(skipna=False)))

    def _title(self) -> str:
        return "A ladder of approximations to {model}, on {design}".format_map(self.summary["inputs"])

    def _answer(self) -> list[str]:
        inputs = self.summary["inputs"]
        lines = []
        for effect, by_rung in self.presences.items():
            steps = [
                reading.Step(row["rung"], tuple(row["assumptions"]), row["verdicts"][effect])
                for row in self._rungs
                if row["rung"] not in (POSTERIOR, GIVEN)
            ]
            sentences = reading.in_words(str(effect), inputs["model"], by_rung[POSTERIOR], steps)
            if GIVEN in by_rung:
                sentences.append(f"In {inputs['learner']} it is {by_rung[GIVEN]}.")
            lines.append(" ".join(sentences))
        return [*lines, *self._nearest()]

    def _nearest(self) -> list[str]:
        distances = self._distances.dropna().sort_values(kind="stable")
        if distances.empty:
            return []
        nearest = distances[distances <= distances.iloc[0] + AS_NEAR]
        name = self.summary["inputs"]["learner"]
        near = "is near no rung, though it is nearest" if nearest.iloc[0] > FAR else "is nearest"
        sentence = (
            f"Trial by trial, {name} {near} to {listed(nearest.index)}: in run 1, its choice probabilities differ by "
            f"{nearest.iloc[0]:.3f} (root mean square)"
        )
        if len(further := distances.drop(nearest.index)):
            sentence += f", and by {further.iloc[0]:.3f} from those of {further.index[0]}, the next"
        return [f"{sentence}."]

    def _main_tables(self, page: Page) -> None:
        page.table(self.presences.reset_index())
        by_reason: dict[str, list[str]] = {}
        for row in (row for row in self._rungs if row["refusal"]):
            by_reason.setdefault(row["refusal"].partition(". Use ")[0], []).append(row["rung"])
        for reason, names in by_reason.items():
            page.text(f"Left out: {listed(names)}, since {reason}.")

    def _sections(self, page: Page) -> None:
        caption = (
            f"Each claim's size on each rung, as a mean over runs, with {rules.ERRORS} standard errors either way. "
            "The grey band is the margin."
        )
        page.figure("ladder", self.plot(), caption)
        page.heading("Claims")
        page.table(self.ladder.drop(columns="learner"), 4)
        page.heading("Rungs")
        page.table(self.rungs.drop(columns="refusal").dropna(axis=1, how="all"), 4)

    def _methods(self) -> list[str]:
        inputs = self.summary["inputs"]
        used = [row for row in self._rungs if row["runs"] and row["rung"] not in (POSTERIOR, GIVEN)]
        rungs = [f"{row['rung']} was {row['learner']}, in {methods.counted(row['runs'], 'run')}" for row in used]
        return [
            f"Each was compared with the model's posterior on {methods.design(inputs)}.",
            *([f"Of the rungs, {'; '.join(rungs)}."] if rungs else []),
            *methods.values("The parameters were", inputs["parameters"]),
            f"The posterior was computed by {self.summary['results']['reference']}.",
            rule_for_claims(inputs["margin"]),
        ]

    def _terms(self) -> dict[str, str]:
        return terms.OF_CLAIMS | {
            "rung, rungs": "A learner of the model that makes one more assumption than another rung does.",
            "gaussian": "The belief is one Gaussian, fitted to the posterior given all the earlier trials.",
            "factorised, factorises": "The belief's parts are independent. A learner that remembers drops the "
            "precisions between them, which leaves a linear model's means exact. One that forgets drops covariances.",
            "forgetful, forgets": "Each trial is used once, and only the belief that it leads to is kept.",
            "borderline": "One of the rung and the posterior passes the margin, but their sizes are alike.",
            "distance": "The root mean square, over the trials of run 1, of the largest difference between the given "
            "learner's choice probabilities and the rung's.",
        }
