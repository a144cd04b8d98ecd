"""What a replication collects: published statements beside our values, and the panels of redrawn figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

REPRODUCED = "reproduced"
EXPLAINED = "differs, as explained"
FAILED = "NOT REPRODUCED"


@dataclass
class Findings:
    """One part of one paper. Published values are only ever compared with; `ours` comes from a run."""

    paper: str
    claims: list[dict[str, str]] = field(default_factory=list)
    panels: list[dict[str, Any]] = field(default_factory=list)

    def claim(
        self, place: str, published: str, ours: str, holds: object, note: str = "", *, known: bool = False
    ) -> None:
        """Record a statement. One that is `known` to differ needs a note, and does not fail the replication."""
        status = REPRODUCED if holds else EXPLAINED if known else FAILED
        row = {
            "paper": self.paper,
            "place": place,
            "published": published,
            "ours": ours,
            "status": status,
            "note": note,
        }
        self.claims.append(row)

    def number(
        self,
        place: str,
        name: str,
        published: float,
        ours: float,
        within: float,
        note: str = "",
        *,
        known: bool = False,
    ) -> None:
        self.claim(
            place,
            f"{name} = {published:g}",
            f"{ours:.4f}".replace("-", "−"),
            abs(ours - published) <= within,
            note,
            known=known,
        )

    def panel(self, figure: str, title: str, kind: Literal["lines", "bars"], table: pd.DataFrame, label: str) -> None:
        """A panel with a series for each column of `table`, whose index is the horizontal axis."""
        self.panels.append(
            {"paper": self.paper, "figure": figure, "title": title, "kind": kind, "label": label}
            | {"axis": table.index.name, "x": table.index.tolist()}
            | {"series": {str(name): column.tolist() for name, column in table.items()}}
        )


def listed(values: Mapping[str, float] | pd.Series, digits: int = 3) -> str:
    return ", ".join(f"{name} {value:z.{digits}f}" for name, value in values.items())
