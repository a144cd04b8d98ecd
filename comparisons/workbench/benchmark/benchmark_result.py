"""The result of a benchmark, in tables, words and one figure."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cuewise.comparisons.reports import methods
from cuewise.comparisons.reports.page import Page
from cuewise.comparisons.reports.result import Result, as_dataset, as_table
from cuewise.comparisons.reports.sections import rule_for_claims
from cuewise.comparisons.verdicts.rules import MARGIN
from cuewise.comparisons.workbench.benchmark import report_parts, scoreboard_figure
from cuewise.generative.designs.controls import Control
from cuewise.generative.errors import listed

COLUMNS = ["learner", "topic", "phenomenon", "defaults", "size", "anywhere", "together", "verdict"]
COLUMNS += ["posterior", "posterior_size", "note", "found_at", "found_size", "found_cautions"]
COLUMNS += ["fit_error", "fit_at", "fit_note"]
FOUND = "found"
NOT_FOUND = "not-found"
# In place of a verdict: the learner has no model, references were not asked for, or no sampler took the design.
NO_MODEL = "no-model"
NOT_DRAWN = "not-drawn"
NO_REFERENCE = "no-reference"
COUNTED_VERDICTS = {
    "in_the_model": "in-the-model",
    "only_in_approximation": "only-in-approximation",
    "only_in_model": "only-in-model",
}
KEY = (
    "Counts are of phenomena: those that the learner ran; those that it shows at its defaults, and anywhere in its "
    "ranges; and the most that one set of parameters shows together. Searches give lower bounds."
)
FITS = (
    "fit_error is the root mean squared error of the published shares of choices, at the parameters that fit that "
    "phenomenon best. The command fit, given its name, searches for longer and gives intervals."
)


class Benchmark(Result):
    """Which learners show which phenomena, as `benchmark` returns it."""

    command = "benchmark"

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each learner and phenomenon."""
        return as_table(self.data)

    @property
    def scoreboard(self) -> pd.DataFrame:
        """A row for each learner, with its counts and the parameters that show the most together."""
        rows = []
        for learner, own in self.scores.groupby("learner", sort=False):
            about = self.summary["results"]["together"][learner]
            counts = {"ran": (own["defaults"] != "cannot-run").sum(), "defaults": (own["defaults"] == "present").sum()}
            if about["samples"]:
                counts |= {"anywhere": (own["anywhere"] == FOUND).sum(), "together": own["together"].sum()}
            if (own["posterior"] != "").any():
                counts |= {name: (own["verdict"] == verdict).sum() for name, verdict in COUNTED_VERDICTS.items()}
            rows.append({"learner": learner} | counts | about)
        counted = ["ran", "defaults", "anywhere", "together", *COUNTED_VERDICTS]
        table = pd.DataFrame(rows, columns=["learner", *counted, "parameters", "cautions", "runs", "samples"])
        return table.astype(dict.fromkeys(counted, "Int64"))

    @property
    def claims(self) -> pd.DataFrame:
        """Each claim's size at the defaults, in the learner (streaming) and in the posterior (batch)."""
        return as_table(self.companions["claims"])

    @property
    def phenomena(self) -> pd.DataFrame:
        """Each phenomenon's citation, and what people or animals did."""
        return pd.DataFrame(self.summary["results"]["phenomena"]).drop(columns=["source", "words", "controls"])

    @property
    def controls(self) -> pd.DataFrame:
        """The learners that should show each phenomenon in theory, or cannot, with the reasons."""
        described = self.summary["results"]["phenomena"]
        rows = [{"phenomenon": about["phenomenon"]} | each for about in described for each in about["controls"]]
        return pd.DataFrame(rows, columns=["phenomenon", *Control._fields])

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "scoreboard": self.scoreboard,
            "scores": self.scores,
            "claims": self.claims,
            "phenomena": self.phenomena,
            "controls": self.controls,
        }

    def plot(self) -> Figure:
        """Draw every learner against every phenomenon.

        Returns:
            A matplotlib figure, to restyle or save.
        """
        return scoreboard_figure.draw(self.scores, self.scoreboard)

    def _title(self) -> str:
        learners = self.summary["inputs"]["learners"]
        who = learners[0] if len(learners) == 1 else f"{len(learners)} learners"
        count = len(self.phenomena)
        pairs = ", with configural cues" if self.summary["inputs"]["configural"] else ""
        return f"{who} on {count} {'phenomenon' if count == 1 else 'phenomena'}{pairs}"

    def _answer(self) -> list[str]:
        board = self.scoreboard
        measure = "together" if board["together"].notna().all() else "defaults"
        leaders = board[board[measure] == board[measure].max()]
        how = "with one set of parameters" if measure == "together" else "at its defaults"
        most = f"{leaders[measure].iloc[0]} of {len(self.phenomena)}"
        lines = [f"The most that a learner shows {how} is {most}: {', '.join(leaders['learner'])}."]
        if len(board) == 1:
            lines = [f"{board['learner'].iloc[0]} shows {most} {how}."]
        if changed := self.summary["inputs"]["fixed"]:
            lines.append(f"Here the defaults have {', '.join(f'{name} = {value}' for name, value in changed.items())}.")
        owed = self.scores.query("verdict == 'only-in-approximation'").groupby("learner", sort=False)["phenomenon"]
        return lines + [f"{learner} owes these to its approximation: {', '.join(names)}." for learner, names in owed]

    def _methods(self) -> list[str]:
        inputs = self.summary["inputs"]
        pairs = ", with a configural cue for each pair of cues that appear together" if inputs["configural"] else ""
        sentences = [
            f"The benchmark covered {listed(self.phenomena['phenomenon'])}{pairs}.",
            rule_for_claims(MARGIN),
            "A phenomenon was shown if all its claims were present.",
            *methods.values("The default parameters were changed to", inputs["fixed"]),
        ]
        for learner, effort in self.summary["results"]["together"].items():
            sentences.append(f"At its defaults, {learner} made at least {effort['runs']:,} runs of each design.")
            search = f"A search of its parameters began with {effort['samples']:,} sets, over"
            sentences += methods.ranges(search, inputs["searched"].get(learner, {}))
        if (self.scores["posterior"] != "").any():
            sentences.append("The posteriors of the generative models were judged by the same rule, at the defaults.")
        return sentences

    def _terms(self) -> dict[str, str]:
        """None at the foot of the report, since they stand under its grid."""
        return {}

    def _counts(self) -> pd.DataFrame:
        board = self.scoreboard.drop(columns=["parameters", "cautions", "runs", "samples"])
        return board.dropna(axis=1, how="all").astype("string").fillna("")

    def _main_tables(self, page: Page) -> None:
        page.table(self._counts())
        page.text(KEY)
        if len(self.summary["inputs"]["learners"]) == 1:
            scores = self.scores
            columns = ["phenomenon", "defaults", "size"]
            if self.scoreboard["together"].notna().all():
                scores["anywhere"] += scores["found_cautions"].map(lambda raised: raised and f" ({raised})")
                columns += ["anywhere", "together"]
            if (scores["posterior"] != "").any():
                columns.append("verdict")
            if scores["fit_error"].notna().any():
                columns.append("fit_error")
            page.table(scores[columns])

    def _sections(self, page: Page) -> None:
        searched = bool(self.scoreboard["together"].notna().any())
        page.heading("Every learner on every phenomenon")
        page.text("Choose a cell for its claims and their sizes. The terms are defined below the grid.")
        page.markup(report_parts.grid(self.scores, searched))
        page.heading("Terms", anchor="terms")
        page.definitions(report_parts.TERMS)
        if searched:
            page.heading("The parameters that show the most together")
            page.table(self.scoreboard[["learner", "together", "parameters", "cautions", "runs", "samples"]])
        if not (fits := self.scores.dropna(subset="fit_error")).empty:
            page.heading("The best fit to the published numbers")
            fits = fits.sort_values(["phenomenon", "fit_error"])
            page.table(fits[["phenomenon", "learner", "fit_error", "fit_note"]])
            page.text(FITS)
        for part in report_parts.phenomena(self.summary["results"]["phenomena"], self.scores, self.claims):
            page.markup(part)
        page.heading("The grid as a figure")
        page.figure("scoreboard", self.plot(), "Every learner on every phenomenon, with each learner's counts below.")

    def _from_format_1(self) -> Self:
        """It had no controls, best fits or sizes in predictions. Its claims stand as they were written."""
        claims = self.claims
        described = []
        for about in self.summary["results"]["phenomena"]:
            texts = claims.loc[claims["phenomenon"] == about["phenomenon"], "claim"]
            described.append(about | {"words": dict.fromkeys(texts, ""), "controls": []})
        runs = claims["learner"].map({name: each["runs"] for name, each in self.summary["results"]["together"].items()})
        claims = claims.assign(streaming_prediction=np.nan, batch_prediction=np.nan, limit="", streaming_runs=runs)
        summary = self.summary | {"results": self.summary["results"] | {"phenomena": described}}
        scores = self.scores.reindex(columns=COLUMNS)
        return replace(self, summary=summary, data=as_dataset(scores), companions={"claims": as_dataset(claims)})
