"""`sweep`, which is `cuewise map`: the comparison on a grid of parameters, to find where the approximation holds."""

import os
from collections import Counter
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from cuewise.comparisons import heat_maps, space
from cuewise.comparisons.comparison_result import TITLE
from cuewise.comparisons.names import refuse_taken
from cuewise.comparisons.page import Page
from cuewise.comparisons.references import References, Sampling
from cuewise.comparisons.result import Result, design_inputs
from cuewise.comparisons.spreading import spread
from cuewise.comparisons.verdicts import MARGIN
from cuewise.generative.design import Design
from cuewise.generative.errors import InputError, unknown
from cuewise.generative.loading import DesignSource, load_design
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.generative.trials import Array
from cuewise.inference.contract import RAISED
from cuewise.inference.learner import Learner
from cuewise.inference.reference import choose_sampler
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner

POINTS = Parameter("points", 5, "values along each parameter", "[2, 1000]")
DEFAULT_POINTS = {1: 9, 2: 5}  # by the number of parameters; beyond these, 3
MAX_CELLS = 10_000
CELL_COLUMNS = ["max_gap", "trusted", "max_mcse"]
CLAIM_COLUMNS = ["streaming", "batch", "mcse", "verdict", "effect_verdict", "identified"]


class Sweep(Result):
    """The largest gap, and each effect's verdict, in every cell of a grid of parameters."""

    command = "sweep"

    @property
    def _varied(self) -> list[str]:
        return list(self.summary["inputs"]["varied"])

    @property
    def cells(self) -> pd.DataFrame:
        """One row a cell: its parameters, `max_gap`, `trusted`, `max_mcse`, and `verdict:NAME` for each effect."""
        table = self.data[CELL_COLUMNS].to_dataframe(self._varied)
        for name, verdicts in self._verdicts().items():
            table[f"verdict:{name}"] = verdicts.to_series()
        return table.reset_index()

    @property
    def effects(self) -> pd.DataFrame:
        """One row for each claim in each cell."""
        table = self.data[["effect", "claim", *CLAIM_COLUMNS]].to_dataframe([*self._varied, "row"])
        return table.reset_index().drop(columns="row")

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"map": self.cells, "effects": self.effects}

    def plot(self, effect: str | None = None) -> Figure:
        """Heat maps of the largest gap, or of the verdict on the named effect."""
        if effect is None:
            return heat_maps.gaps(self.data["max_gap"], self.data["trusted"])
        if effect not in self._verdicts():
            raise unknown("effect", effect, self._verdicts())
        return heat_maps.verdicts(self._verdicts()[effect], self.data["trusted"])

    def _verdicts(self) -> dict[str, xr.DataArray]:
        return {name: self.data["effect_verdict"].isel(row=row) for row, name in enumerate(self.data["effect"].values)}

    def _answer(self) -> list[str]:
        cells = self.cells
        trusted = cells[cells["trusted"]].dropna(subset="max_gap")
        lines = [f"The reference is trusted in {cells['trusted'].sum()} of {len(cells)} cells."]
        if not trusted.empty:
            worst = trusted.loc[trusted["max_gap"].idxmax()]
            place = ", ".join(f"{name} = {worst[name]:.3g}" for name in self._varied)
            lines.insert(
                0,
                f"The largest gap runs from {trusted['max_gap'].min():.3f} to {worst['max_gap']:.3f}; "
                f"it is widest at {place}.",
            )
        for name, verdicts in self._verdicts().items():
            counts = ", ".join(
                f"{verdict} in {count}" for verdict, count in Counter(verdicts.values.flat).most_common()
            )
            lines.append(f"The effect “{name}”, by cells: {counts}.")
        return lines

    def _title(self) -> str:
        return f"{TITLE.format_map(self.summary['inputs'])}, across {', '.join(self._varied)}"

    def _sections(self, page: Page) -> None:
        rest = " Each panel has the worst case over the other parameters." * (len(self._varied) > 2)
        page.figure(
            "gap",
            self.plot(),
            f"The largest gap in choice probability on any trial.{rest} Hatched cells are untrusted.",
        )
        for number, name in enumerate(self._verdicts(), 1):
            page.figure(f"verdict-{number}", self.plot(name), f"The verdict on {name}.")
        page.table(self.cells, 4)


class _Cell(NamedTuple):
    design: Design
    learner: Learner
    parameters: Values
    sampling: Sampling
    order: str
    seed: int
    streaming: list[Array]


def _compare(cell: _Cell) -> dict[str, Any]:
    schedules = cell.design.schedules(cell.order, cell.seed)
    references = References(cell.design, schedules, cell.learner, cell.parameters, cell.sampling, cell.seed).draw(
        progress=False
    )
    return {
        "max_gap": references.max_gap(cell.streaming),
        "trusted": not references.faults(),
        "max_mcse": max(row.mcse.max() for each in references.groups for row in each.rows.values()),
        "effects": references.effects(cell.streaming),
        "caveats": references.caveats(),
    }


def sweep(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    vary: space.Ranges,
    points: int | None = None,
    parameters: Values | None = None,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
    sampler: str = "auto",
    draws: int | None = None,
    margin: float = MARGIN,
    target_mcse: float | None = None,
    max_draws: int | None = None,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
) -> Sweep:
    """Run `compare` on a grid: `vary` is {name: (low, high)}, with `points` values along each range.

    A range whose ends differ twentyfold or more is spaced on a log scale. Every cell has the same order and seed,
    so `compare` at a cell's parameters gives that cell. `scheduler` is the address of a dask cluster, and `resume`
    a folder that keeps finished cells. The other arguments are those of `compare`.
    """
    design, learner = load_design(design), find_learner(learner)
    sampling = Sampling(sampler, draws, margin, target_mcse, max_draws)
    axes = space.ranged(learner.name, learner.declared.values(), vary, parameters)
    refuse_taken(learner.name, "parameter", vary, (*CELL_COLUMNS, "row", "effect", "claim", *CLAIM_COLUMNS))
    points = DEFAULT_POINTS.get(len(axes), 3) if points is None else int(POINTS.read(points))
    if not axes or points ** len(axes) > MAX_CELLS:
        raise InputError(f"a map needs at least one --vary NAME=LOW:HIGH, and at most {MAX_CELLS:,} cells")
    coords = {each.name: [float(f"{each.from_unit(at):.12g}") for at in np.linspace(0, 1, points)] for each in axes}
    grid = pd.MultiIndex.from_product(list(coords.values()), names=list(coords)).to_frame(index=False)
    values, schedules = learner.values(parameters, with_model=True), design.schedules(order, seed)
    settings = [values | row for row in grid.to_dict("records")]
    for setting in settings:  # so that no cell is refused after an hour's work
        choose_sampler(learner.model, sampler, setting, [each.trials for each in schedules])
        for schedule in schedules:
            learner.check(setting, schedule.trials)

    sets = values | {name: grid[name].to_numpy() for name in grid}
    streaming = space.across(learner, sets, schedules, seed)
    cells = [
        _Cell(design, learner, setting, sampling, order, seed, [each[cell] for each in streaming])
        for cell, setting in enumerate(settings)
    ]
    found = spread(_compare, cells, scheduler=scheduler, resume=resume, label="map")

    shape, claims = (points,) * len(axes), found[0]["effects"]
    data = xr.Dataset(coords=coords)
    for name in CELL_COLUMNS:
        data[name] = (list(coords), np.reshape([cell[name] for cell in found], shape))
    for name in ("effect", "claim"):
        data[name] = ("row", np.array([row[name] for row in claims], str))
    for name in CLAIM_COLUMNS:
        column = [[row[name] for row in cell["effects"]] for cell in found]
        data[name] = ([*coords, "row"], np.reshape(column, (*shape, len(claims))))

    identified = data["identified"].values.all(-1)
    counts = {
        "the reference is untrusted, so there is no verdict; try a larger --max-draws": ~data["trusted"].values,
        "the data do not identify a prediction that a verdict rests on; see the column `identified`": ~identified,
        "the learner's predictions are not finite": np.isnan(data["max_gap"].values),
    }
    raised = space.across(learner, sets, schedules, seed, name=RAISED) if learner.cautions else []
    counts |= {text: np.any([each[name].any(1) for each in raised], 0) for name, text in learner.cautions.items()}
    cautions = [f"in {on.sum()} of {len(cells)} cells, {message}" for message, on in counts.items() if on.any()]
    cautions += [caveat for cell in found for caveat in cell["caveats"]]
    inputs = design_inputs(design) | {"learner": learner.name, "model": learner.model.name, "order": order}
    inputs |= {"parameters": {name: value for name, value in values.items() if name not in coords}}
    inputs |= {"varied": space.in_words(axes), "points": points, **asdict(sampling)}
    results = {"cells": len(cells), "trusted_cells": data["trusted"].values.sum()}
    return Sweep.build(inputs, seed, data, results, cautions)
