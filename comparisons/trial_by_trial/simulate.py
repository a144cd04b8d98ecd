"""`simulate`: run a learner through a design."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from cuewise.comparisons import reserved_names
from cuewise.comparisons.datasets import belief_array, belief_table, choice_table, describe, join_groups, moments
from cuewise.comparisons.plots import figures
from cuewise.comparisons.reports import sections
from cuewise.comparisons.reports.page import Page
from cuewise.comparisons.reports.result import Result, design_inputs, printed
from cuewise.comparisons.runs import check_request, run_groups
from cuewise.comparisons.verdicts.verdict_cautions import about_learning
from cuewise.generative.designs.effects import claim_size
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.inference import streaming
from cuewise.inference.learner import Learner
from cuewise.inference.quantities import PREDICTION
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner

RUNS = Parameter("runs", 1, "how many orders to run", "[1, 100000]")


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
        """Each claim's size, P(left) − P(right): its mean and standard deviation over runs."""
        return pd.DataFrame(self.summary["results"]["effects"], columns=["effect", "claim", "size", "sd"])

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"choices": self.choices, "beliefs": self.beliefs, "effects": self.effects}

    def plot(
        self, what: str = "choices", *, cues: Sequence[str] | None = None, outcomes: Sequence[str] | None = None
    ) -> Figure:
        """A matplotlib figure of "choices", "tests", or a quantity such as "weight", averaged over runs."""
        return figures.plot(self.data, what, cues, outcomes)

    def _title(self) -> str:
        inputs = self.summary["inputs"]
        runs = "1 run" if inputs["runs"] == 1 else f"the mean of {inputs['runs']:,} runs"
        return f"{inputs['learner']} on {inputs['design']}: {self.data.sizes['trial']:,} trials, {runs}"

    def _printed(self) -> list[str]:
        tested = figures.tested(self.data).drop(columns=["group"] * (self.data.sizes["group"] == 1))
        return [printed(table.dropna(axis=1, how="all"), max_rows=40) for table in (tested, self.effects)]

    def _main_table(self, page: Page) -> None:
        if not self.effects.empty:
            page.text(
                "A claim's size is P(left) − P(right). To learn whether the model shares it, run cuewise compare."
            )
            page.table(self.effects.dropna(axis=1, how="all"))

    def _sections(self, page: Page) -> None:
        sections.choices(page, self.data)
        sections.beliefs(page, self.data, self.summary["inputs"]["plot_cues"])


def simulate(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    parameters: Values | None = None,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
    runs: int = 1,
    plot_cues: Sequence[str] | None = None,
) -> Simulation:
    """Run `learner` through `design`, in `runs` orders.

    `design` is a built-in name, a file, a DataFrame of trials or a Design. `learner` is a built-in name,
    "my_file.py:name" or a Learner. `parameters` overrides defaults by name. `order` is "shuffled" or "listed".
    `plot_cues` picks the cues that the report draws.

    >>> simulate("value", order="listed").effects["size"].round(2).tolist()
    [0.33, 0.33]
    """
    design, learner, runs = load_design(design), find_learner(learner), int(RUNS.read(runs))
    values = learner.values(parameters)
    schedules = design.schedules(order, seed)
    check_request(design, schedules, learner, values, learner.quantities, reserved_names.SIMULATE, plot_cues, runs)
    orders = [design.schedules(order, seed, run) for run in range(1, runs + 1)]
    beliefs = run_groups(learner, values, orders, seed)

    groups = {}
    for own, found in zip(zip(*orders, strict=True), beliefs, strict=True):
        first, leading = own[0], ("run", "trial")
        data = xr.concat([describe(each) for each in own], pd.RangeIndex(1, runs + 1, name="run"))
        for name in (PREDICTION.name, "probability"):
            data[name] = xr.DataArray(found[name], dims=(*leading, "outcome")).where(data["possible"])
        for each in learner.quantities:
            data[each.name] = belief_array(each, first, leading, **moments(found[each.name])._asdict())
        groups[first.group] = data

    effects = []
    for effect in design.effects:
        for claim in effect.claims:
            contrasts = [np.stack(each) for each in zip(*map(claim.contrast, orders), strict=True)]
            sizes = claim_size(contrasts, [found["probability"] for found in beliefs])
            spread = sizes.std(ddof=1) if runs > 1 else None
            effects.append({"effect": effect.name, "claim": claim.text, "size": sizes.mean(), "sd": spread})

    inputs = design_inputs(design) | {"learner": learner.name, "parameters": values, "order": order, "runs": runs}
    cautions = [*about_learning(learner.name, schedules, [each["prediction"][0] for each in beliefs])]
    cautions += streaming.cautions(learner, beliefs)
    return Simulation.build(
        inputs | {"plot_cues": plot_cues}, seed, join_groups(groups), {"effects": effects}, cautions
    )
