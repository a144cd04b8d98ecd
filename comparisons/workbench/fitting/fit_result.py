"""The result of a fit, in tables, words and figures."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cuewise.comparisons.reports.page import Page
from cuewise.comparisons.reports.result import Result
from cuewise.comparisons.verdicts.rules import MARGIN
from cuewise.comparisons.workbench.fitting import (
    averages,
    fit_plots,
    fitted_trials,
    headline,
    in_words,
    model_comparison,
)
from cuewise.comparisons.workbench.fitting.candidates import GUESSING
from cuewise.comparisons.workbench.fitting.hierarchical.loo import MAX_K
from cuewise.generative.errors import unknown

COLUMNS = ("learner", "participant", "log_likelihood", "responses", *headline.NAMES, GUESSING, "converged", "on_bound")
TABLES = ("fits", "estimates", "comparison", "selection", "group", "contrasts", "effects", "tests", "curves")
HOW = {"ml": "fitted to each person", "pooled": "one set of parameters for all", "hierarchical": "hierarchical fit"}
CRITERIA = (
    "AIC and BIC charge for each parameter that the trials can tell apart; lower is better. "
    "Guessing picks among the possible outcomes at random, and gives ratings and measures that ignore the cues."
)
SELECTION = (
    "If people follow different learners, frequency is each one's estimated share of the population, and "
    "protected_exceedance the probability that it is the commonest. omnibus_risk is the probability that all are "
    "equally common."
)
CONTRASTS = (
    "Each is one condition's value less the other's, and test says how its 95% interval was made. The intervals are "
    "not corrected for their number."
)
EFFECTS = (
    "Each size is the left side of a claim less the right, averaged over people. A claim is shown if it passes "
    f"{MARGIN}, and its 95% interval over people lies above 0. An effect is shown if all of its claims are."
)
LOO = (
    "elpd_loo is how well each response is predicted from all the others; higher is better. Its standard errors "
    "are taken across people. high_k counts the responses for which it is unreliable, by Pareto k."
)


class Fit(Result):
    """Learners fitted to people, as `fit` returns them.

    After a hierarchical fit, `posterior` is an ArviZ tree; with several learners, it has one under each one's name.
    """

    command = "fit"

    @property
    def _method(self) -> str:
        return self.summary["inputs"]["method"]

    @property
    def _block_size(self) -> int | None:
        return self.summary["inputs"].get("block_size")

    @property
    def fits(self) -> pd.DataFrame:
        """A row for each learner and person, with the parameters, whether fitted or fixed, and the scores."""
        criteria = model_comparison.criteria(self.data, self._method)
        tables = [self._fits_of(str(learner), criteria) for learner in self.data["learner"].values]
        table = pd.concat(tables, ignore_index=True)
        last = [*criteria, GUESSING, "converged", "on_bound"]
        return table[[*table.columns.drop(last), *last]]

    def _fits_of(self, learner: str, criteria: dict[str, pd.DataFrame]) -> pd.DataFrame:
        scores = self.data.sel(learner=learner)
        scores = scores.isel(parameter=scores["fitted"].values)
        names = scores["parameter"].values
        fixed = [(*key.rsplit(".", 1), value) for key, value in self.summary["inputs"]["fixed"].items()]
        return pd.DataFrame(
            {
                "learner": learner,
                "participant": scores["participant"].values,
                "log_likelihood": scores["log_likelihood"].values,
                "responses": scores["responses"].values,
                **dict(zip(names, scores["estimate"].values.T, strict=True)),
                **{name: value for owner, name, value in fixed if owner == learner},
                **{name: table[learner].to_numpy() for name, table in criteria.items()},
                GUESSING: scores[GUESSING].values,
                "converged": scores["converged"].values,
                "on_bound": [" ".join(names[on_bound]) for on_bound in scores["on_bound"].values],
            }
        )

    @property
    def estimates(self) -> pd.DataFrame:
        """A row for each learner, person and fitted parameter, with its 95% interval."""
        return model_comparison.estimate_table(self.data, ["estimate", "low", "high"])

    @property
    def comparison(self) -> pd.DataFrame:
        """The learners and guessing, best first."""
        return model_comparison.ranking(self.data, self._method)

    @property
    def group(self) -> pd.DataFrame:
        """Each fitted parameter's typical value, as the median over people, the pooled one, or the group's centre."""
        return pd.DataFrame(self.summary["results"]["group"])

    @property
    def tests(self) -> pd.DataFrame:
        """On trials without feedback, the share of each choice and the mean rating, for people and each learner."""
        return averages.as_table(averages.over_people(averages.at_tests(self.data)), self.data)

    @property
    def curves(self) -> pd.DataFrame:
        """Each point of the learning curves, for people (with their number) and for each learner."""
        return averages.as_table(averages.curves(self.data, self._block_size), self.data)

    @property
    def trials(self) -> pd.DataFrame:
        """For each learner, each row of the data with all its columns, and the prediction, error and attention."""
        return fitted_trials.as_table(self.data, self.companions["rows"]) if self.companions else pd.DataFrame()

    @property
    def selection(self) -> pd.DataFrame:
        """Each learner's frequency and protected exceedance probability, by random-effects model selection."""
        return model_comparison.selection(self.data, self._method)

    @property
    def contrasts(self) -> pd.DataFrame:
        """The difference in each fitted parameter between each two conditions, with its 95% interval and test."""
        table = pd.DataFrame(self.summary["results"]["contrasts"])
        return table.astype(dict.fromkeys(table.columns[6:11], float))

    @property
    def effects(self) -> pd.DataFrame:
        """With a design: the size of each of its claims in the people and in each learner, and whether it is shown."""
        columns = ["effect", "claim", "source", "size", "se", "n", "shown"]
        table = pd.DataFrame(self.summary["results"]["effects"], columns=columns)
        return table.astype({"size": float, "se": float, "shown": bool})

    def _from_format_1(self) -> Self:
        """The first fits had no scored stages or contrasts, and judged LOO by Pareto k alone."""
        data = self.data
        if "elpd" in data and "unreliable" not in data:
            data = data.assign(unreliable=data["pareto_k"] > MAX_K)
        results = self.summary["results"]
        contrasts = [row | {"test": "not recorded", "withheld": ""} for row in results.get("contrasts", [])]
        added = {
            "inputs": {"score": [], "paired": None, "configural_cues": []} | self.summary["inputs"],
            "results": results | {"contrasts": contrasts, "effects": []},
        }
        return replace(self, summary={"converged": True} | self.summary | added, data=data)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that `save` writes as CSV files.

        Returns:
            By name, those of the tables above, and "loo", that have rows.
        """
        tables = {name: getattr(self, name) for name in TABLES}
        if self.companions:
            tables["trials"] = fitted_trials.as_table(self.data, self.companions["rows"], numbers=False)
        if "elpd" in self.data:
            columns = ["elpd", "pareto_k", "unreliable"]
            tables["loo"] = self.data[columns].to_dataframe().dropna(subset="elpd").reset_index()
        return {name: table for name, table in tables.items() if not table.empty}

    def plot(self, what: str = "learning", block_size: int | None = None) -> Figure:
        """Draw people against each learner.

        Args:
            what: "learning" curves, responses on "tests", the "spread" between people, their "parameters", or the
                "contrasts" in those between conditions.
            block_size: The trials in each point of the learning curves, if not as in the fit.

        Returns:
            A matplotlib figure.

        Raises:
            InputError: If these data do not allow that figure.
        """
        figures = fit_plots.available(
            self.data, self.contrasts, averages.read_block_size(block_size) or self._block_size
        )
        if what not in figures:
            raise unknown("figure", what, figures)
        draw, _ = figures[what]
        return draw()

    def _title(self) -> str:
        people = self.data.sizes["participant"]
        responses = int(self.data["responses"].sum())
        how = HOW[self._method] if self.data.sizes["parameter"] else "all parameters fixed"
        who = "1 person" if people == 1 else f"{people:,} people"
        scored = f" in {', '.join(stages)}" if (stages := self.summary["inputs"]["score"]) else ""
        return f"{self.summary['inputs']['data']}: {who}, {responses:,} responses{scored}; {how}"

    def _answer(self) -> list[str]:
        effects = list(headline.of_effects(self.effects))
        otherwise = "The best of these may still miss what people do: see the figures."
        return [*headline.of_ranking(self.data, self._method), *(effects or [otherwise])]

    def _methods(self) -> list[str]:
        return list(in_words.of_fit(self.summary, self.data.sizes["participant"], int(self.data["responses"].sum())))

    def _terms(self) -> dict[str, str]:
        return in_words.TERMS

    def _sampling(self) -> list[str]:
        return [
            f"{name}: R-hat up to {mixing['max_rhat'] or np.inf:.3f}, ESS from {mixing['min_ess']:,.0f}, "
            f"{mixing['divergences']} divergences, integration error {mixing['integration_error']:.2f} "
            f"with up to {mixing['nodes']:,} nodes a person"
            for name, mixing in self.summary["results"]["sampling"].items()
        ]

    def _main_tables(self, page: Page) -> None:
        page.table(self.comparison)
        page.key(LOO if "elpd" in self.data else CRITERIA)
        if not (selection := self.selection).empty:
            page.heading("Which learner is the commonest?")
            page.table(selection)
            page.key(SELECTION)
        if not self.group.empty:
            page.heading("Parameters")
            page.table(_readable(self.group))
        for line in self._sampling():
            page.text(line)
        if not self.contrasts.empty:
            page.heading("Differences between conditions")
            page.table(_readable(self.contrasts))
            page.key(CONTRASTS)

    def _sections(self, page: Page) -> None:
        if not self.effects.empty:
            page.heading("The design's effects")
            page.table(self.effects)
            page.text(EFFECTS)
        page.heading("What was read")
        page.code(self.summary["results"]["understood"])
        page.heading("People against the learners")
        for name, (draw, caption) in fit_plots.available(self.data, self.contrasts, self._block_size).items():
            page.figure(name, draw(), caption)


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    table = table.drop(columns="withheld", errors="ignore")  # the warnings give the reasons
    return table.map(lambda value: f"{value:.4g}".replace("nan", "") if isinstance(value, float) else value)
