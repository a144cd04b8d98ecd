"""`replicate`: every figure and claim of both papers, and the table of effects that neither has."""

import os
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import pandas as pd
from matplotlib.figure import Figure

from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.comparisons.plots.model_graph import diagram
from cuewise.comparisons.replication import adequacy_claims, effect_table, kruschke, paper_figures, paskewitz_jones
from cuewise.comparisons.replication.findings import EXPLAINED, FAILED, REPRODUCED
from cuewise.comparisons.reports import terms
from cuewise.comparisons.reports.page import Page
from cuewise.comparisons.reports.result import Result, as_dataset
from cuewise.generative.errors import CuewiseWarning, unknown
from cuewise.generative.provenance import records_call
from cuewise.generative.seeds import DEFAULT_SEED, stream
from cuewise.inference.registry import LEARNERS, MODELS
from cuewise.inference.threads import one_at_a_time

# By the prefix of their figures' names: each paper's module, and the models in its diagram.
PAPERS = {
    "paskewitz-jones": (paskewitz_jones, "Figure 1", ["linear-regression", "conjugate-regression", "shared-variance"]),
    "kruschke": (kruschke, "Figure 3", ["attention-network"]),
}
# The table of effects has the designs that the two papers run or discuss. The other built-in ones are `benchmark`'s.
TABLE_DESIGNS = [
    *paskewitz_jones.SIMULATIONS,
    "inverse-base-rate",
    "inverse-base-rate-3",
    "highlighting",
    "backward-conditioned-inhibition",
    "conditioned-inhibition",
    "extinction",
    "latent-inhibition",
    "learned-helplessness",
    "overshadowing",
    "renewal",
    "spontaneous-recovery",
    "two-cue-backward-blocking",
    "two-cue-forward-blocking",
    "unovershadowing",
]


class Replication(Result):
    """Each published claim beside our value, the redrawn figures, and the table of effects."""

    command = "replicate"

    @property
    def claims(self) -> pd.DataFrame:
        return pd.DataFrame(self.summary["results"]["claims"])

    @property
    def effects(self) -> pd.DataFrame:
        """Each learner whose model has its own sampler, against the papers' effects; empty without the table."""
        return self.data.to_dataframe().reindex(columns=effect_table.COLUMNS).reset_index(drop=True)

    @property
    def passed(self) -> bool:
        return FAILED not in self.claims["status"].to_numpy()

    def tables(self) -> dict[str, pd.DataFrame]:
        points = [
            {key: part[key] for key in ("paper", "figure", "title")} | {"series": name, "x": x, "value": value}
            for part in self.summary["results"]["panels"]
            for name, values in part["series"].items()
            for x, value in zip(part["x"], values, strict=True)
        ]
        return {"claims": self.claims, "effects": self.effects, "figures": pd.DataFrame(points)}

    def plot(self, name: str = "effects") -> Figure:
        """The table of "effects", or a paper's figure, such as "paskewitz-jones-figure-2" or "kruschke-figure-4"."""
        drawers = {name: draw for prefix in PAPERS for name, (_, draw) in self._figures(prefix).items()}
        if not self.effects.empty:
            drawers["effects"] = partial(paper_figures.verdict_grid, self.effects)
        if name not in drawers:
            raise unknown("figure", name, drawers)
        return drawers[name]()

    def _from_format_1(self) -> Self:
        self.summary["inputs"].setdefault("runs", 1)  # the first tables were of the listed order
        return self

    def _figures(self, prefix: str) -> dict[str, tuple[str, Callable[[], Figure]]]:
        module, first, models = PAPERS[prefix]
        caption = f"{first}, drawn from the NumPyro declaration. Boxes are fixed, and shaded nodes are observed."
        found = {first: (caption, partial(diagram, [MODELS[name] for name in models]))}
        parts = [part for part in self.summary["results"]["panels"] if part["paper"] == module.PAPER]
        for name in dict.fromkeys(part["figure"] for part in parts):
            own = [part for part in parts if part["figure"] == name]
            found[name] = f"{name}, from our own runs.", partial(paper_figures.figure_of, own)
        return {f"{prefix}-{name.lower().replace(' ', '-')}": each for name, each in found.items()}

    def _answer(self) -> list[str]:
        claims = self.claims
        count = claims["status"].value_counts().reindex([REPRODUCED, EXPLAINED, FAILED], fill_value=0)
        return [
            f"Of {len(claims)} published numbers and claims, {count[REPRODUCED]} are reproduced, {count[EXPLAINED]} "
            f"differ for a reason that the report gives, and {count[FAILED]} fail.",
            *(
                f"Not reproduced: {row.paper}, {row.place}: {row.published}. Ours: {row.ours}. {row.note}"
                for row in claims[claims["status"] == FAILED].itertuples()
            ),
        ]

    def _title(self) -> str:
        return "Paskewitz & Jones (2023) and Kruschke (2006), recomputed"

    def _methods(self) -> list[str]:
        sentences = [
            f"The figures and {len(self.claims)} published numbers and claims of two papers (Kruschke, 2006; "
            "Paskewitz & Jones, 2023) were recomputed with the learners, designs and parameters that they describe."
        ]
        if not (effects := self.effects).empty:
            sentences.append(
                f"Also, {effects['learner'].nunique()} learners were compared with their models' posteriors on "
                f"{effects['design'].nunique()} designs, at their default parameters, over "
                f"{effects['streaming_runs'].min():,.0f} to {effects['streaming_runs'].max():,.0f} shuffled orders."
            )
        return sentences

    def _terms(self) -> dict[str, str]:
        return terms.OF_VERDICTS

    def _sections(self, page: Page) -> None:
        effects = self.effects
        if not effects.empty:
            page.heading("Which effects belong to which model")
            orders = "over shuffled orders" if self.summary["inputs"]["runs"] > 1 else "in the listed order"
            page.figure("effects", self.plot(), f"At default parameters, {orders}. {effect_table.KEY}")
        for prefix, (module, *_) in PAPERS.items():
            claims = self.claims.query("paper == @module.PAPER").drop(columns="paper")
            page.heading(module.PAPER)
            for name, (caption, draw) in self._figures(prefix).items():
                page.figure(name, draw(), caption)
            page.heading(f"{module.PAPER}: where the paper is silent, or we differ")
            for note in module.NOTES:
                page.text(note)
            page.table(claims[claims["status"] != REPRODUCED])
            page.heading(f"{module.PAPER}: what is reproduced")
            page.table(claims[claims["status"] == REPRODUCED].drop(columns="status"))
        for name, rows in effects.groupby(effect_table.effect_names(effects), sort=False) if len(effects) else ():
            page.heading(f"Sizes: {name}")
            if people := rows["people"].iloc[0]:
                page.text(f"People: {people}.")
            page.table(rows[effect_table.SHOWN])


@one_at_a_time
def _quietly(task: Callable[[], Any]) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CuewiseWarning)  # overshoot is expected here, and the tables note it
        return task()


@records_call
def replicate(
    *,
    table: bool = True,
    seed: int = DEFAULT_SEED,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
) -> Replication:
    """Recompute every figure and claim of both papers, and the table of effects.

    Args:
        table: Whether to compute the table of effects, which is most of the work.
        seed: Fixes all randomness.
        scheduler: The address of a dask cluster, over which to spread the work.
        resume: A folder that keeps finished work, so that an interrupted run can go on.

    Returns:
        Each published claim beside our value. It has `passed` unless something that should reproduce does not.
    """
    stream(seed, "order")  # a bad seed is refused before any work

    def work(label: str, tasks: list[partial]) -> list:
        print(f"{label}: {len(tasks)} tasks", file=sys.stderr)
        return run_tasks(_quietly, tasks, scheduler=scheduler, resume=resume, label=label, shared=True)

    papers = [partial(paskewitz_jones.simulation, design, seed) for design in paskewitz_jones.SIMULATIONS]
    papers += [partial(paskewitz_jones.full_design, design, seed) for design in paskewitz_jones.FULL_DESIGNS]
    papers += [partial(paskewitz_jones.other_statements, seed)]
    papers += [partial(adequacy_claims.test, claim, seed) for claim in adequacy_claims.CLAIMS]
    # The longest comes last, since that is where a second process begins.
    papers += [partial(kruschke.statements, seed), partial(kruschke.belief_network, seed)]
    found = work("figures and claims", papers)
    rows = []
    if table:
        parts = work("table of effects", [partial(effect_table.rows, design, seed) for design in TABLE_DESIGNS])
        rows = [row for part in parts for row in part]

    data = as_dataset(pd.DataFrame(rows, columns=effect_table.COLUMNS))
    results = {name: [each for part in found for each in getattr(part, name)] for name in ("claims", "panels")}
    learners = [LEARNERS[name] for name in dict.fromkeys(row["learner"] for row in rows)]
    return Replication.build({"table": table, "runs": effect_table.RUNS.first}, seed, data, results, learners=learners)
