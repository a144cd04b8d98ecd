"""The result of a map: the largest gap, and each effect's verdict, in every cell of a grid of parameters."""

from collections import Counter
from typing import Self

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from cuewise.comparisons.plots import parameter_heatmaps, run_sizes
from cuewise.comparisons.reports.page import Page
from cuewise.comparisons.reports.result import Result
from cuewise.comparisons.reports.sections import AGAINST_THE_POSTERIOR
from cuewise.comparisons.verdicts.columns import SOURCES, column_names
from cuewise.generative.errors import unknown

CELL_COLUMNS = ["max_gap", "trusted", "max_mcse"]


class Sweep(Result):
    """The largest gap, and each effect's verdict, in every cell of a grid of parameters."""

    command = "sweep"

    @property
    def _varied(self) -> list[str]:
        return list(self.summary["inputs"]["varied"])

    @property
    def cells(self) -> pd.DataFrame:
        """One row a cell, with its parameters, `max_gap`, `trusted`, `max_mcse`, and each effect's verdict."""
        table = self.data[CELL_COLUMNS].to_dataframe(self._varied)
        for name, verdicts in self._verdicts().items():
            table[f"verdict:{name}"] = verdicts.to_series()
        return table.reset_index()

    @property
    def effects(self) -> pd.DataFrame:
        """One row for each claim in each cell."""
        columns = [name for name in column_names() if name in self.data.data_vars]
        table = self.data[columns].to_dataframe([*self._varied, "row"])
        return table.reset_index().drop(columns="row")

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"map": self.cells, "effects": self.effects}

    def plot(self, effect: str | None = None) -> Figure:
        """Draw heat maps over the grid.

        Args:
            effect: The effect whose verdict to draw; by default, the largest gap is drawn.

        Returns:
            A matplotlib figure, to restyle or save.
        """
        if effect is None:
            return parameter_heatmaps.gaps(self.data["max_gap"], self.data["trusted"])
        if effect not in self._verdicts():
            raise unknown("effect", effect, self._verdicts())
        return parameter_heatmaps.verdicts(self._verdicts()[effect], self.data["trusted"])

    def _from_format_1(self) -> Self:
        if (runs := self.summary["inputs"].setdefault("runs", 1)) > 1:
            self.data["streaming_runs"] = self.data["batch_runs"] = xr.full_like(self.data["streaming"], runs, int)
        for side in SOURCES:
            if f"{side}_side" not in self.data:
                self.data[f"{side}_side"] = xr.full_like(self.data["verdict"], "")
        return self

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
        over = ""
        if (most := self.summary["inputs"]["runs"]) > 1:
            fewest = int(self.data["streaming_runs"].min())
            over = f" over {most:,} runs" if fewest == most else f" over {fewest:,} to {most:,} runs"
        for name, verdicts in self._verdicts().items():
            counts = ", ".join(
                f"{verdict} in {count}" for verdict, count in Counter(verdicts.values.flat).most_common()
            )
            lines.append(f"The effect “{name}”{over}, by cells: {counts}.{self._opposites(name)}")
        return lines

    def _opposites(self, effect: str) -> str:
        claims = self.data.isel(row=self.data["effect"] == effect)
        counts = {who: int((claims[f"{side}_side"] == "opposite").any("row").sum()) for side, who in SOURCES.items()}
        return "".join(
            f" The {who} shows the opposite of a claim in {count}." for who, count in counts.items() if count
        )

    def _title(self) -> str:
        return f"{AGAINST_THE_POSTERIOR.format_map(self.summary['inputs'])}, across {', '.join(self._varied)}"

    def _main_tables(self, page: Page) -> None:
        page.table(self.cells, 4)

    def _sections(self, page: Page) -> None:
        rest = " Each panel has the worst case over the other parameters." if len(self._varied) > 2 else ""
        page.figure(
            "gap",
            self.plot(),
            f"The largest gap in choice probability on any trial.{rest} Hatched cells are untrusted.",
        )
        for number, name in enumerate(self._verdicts(), 1):
            page.figure(f"verdict-{number}", self.plot(name), f"The verdict on {name}.")
        if "runs" in self.companions:
            figure = run_sizes.intervals(self.companions["runs"], self._varied, self.summary["inputs"]["margin"])
            page.figure("runs", figure, "Each claim's size over runs: the median, and the central 50% and 90%.")
