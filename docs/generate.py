"""Write the table of effects, its two excerpts and the README's figure: `python docs/generate.py REPLICATE_FOLDER`."""

import re
import sys
import warnings
from pathlib import Path

import pandas as pd

import cuewise
from cuewise.comparisons.replication.effect_table import KEY, SHOWN, compact, effect_names
from cuewise.comparisons.replication.paskewitz_jones import SIMULATIONS

DOCS = Path(__file__).parent
HEADLINE = ["le-pelley", "kalman", "bayesian-derived-attention", "locally-bayesian", "rational"]
EXTENSIONS = {
    "bayesian-derived-attention": "Algorithm 5",
    "drifting-attention": "Drift",
    "change-point-attention": "Change points",
    "sparse-attention": "Spike and slab",
    "probit-attention": "Probit",
}


def markdown(table: pd.DataFrame) -> str:
    cells = table.map(lambda cell: "" if pd.isna(cell) else f"{cell:z.3f}" if isinstance(cell, float) else cell)
    return "\n".join(f"| {' | '.join(row)} |" for row in [table.columns, ["---"] * table.shape[1], *cells.to_numpy()])


def fill(page: Path, table: pd.DataFrame, mark: str = "effects") -> None:
    """Replace what stands between this mark and the next end mark."""
    inside = rf"\1\n{markdown(table.reset_index())}\n\2"
    page.write_text(re.sub(rf"(?s)(<!-- {mark} -->\n).*?(\n<!-- end -->)", inside, page.read_text("utf-8")), "utf-8")


def main(folder: str) -> None:
    table = cuewise.load(folder).effects
    table.to_csv(DOCS / "effects.csv", index=False, float_format="%.6f")
    words = compact(table)
    parts = [
        "# Every learner against every effect",
        "<!-- Written by docs/generate.py. -->",
        "From `cuewise replicate`, at each learner's default parameters and over shuffled orders; "
        "[how to read it](replication.md#the-table-of-effects).",
        KEY,
        *(markdown(words.iloc[:, start : start + 5].reset_index()) for start in range(0, words.shape[1], 5)),
    ]
    for name, rows in table.groupby(effect_names(table), sort=False):
        parts += [f"## {name}", cuewise.load_design(rows["design"].iloc[0]).description + "."]
        parts += [f"People: {people}." for people in rows["people"].unique() if people]
        parts.append(markdown(rows[SHOWN]))
    (DOCS / "effects.md").write_text("\n\n".join(parts) + "\n", "utf-8")

    with_people = effect_names(table)[table["people"] != ""].unique()
    fill(DOCS.parent / "README.md", words.loc[with_people, HEADLINE])
    sizes = table.assign(sizes=[f"{row.streaming:z.2f}/{row.batch:z.2f}" for row in table.itertuples()])
    sizes = sizes[sizes["design"].isin(SIMULATIONS) & sizes["batch"].notna()]
    sizes = sizes.pivot_table("sizes", "design", "learner", aggfunc="first", sort=False)
    fill(DOCS / "extensions.md", sizes[list(EXTENSIONS)].rename(columns=EXTENSIONS).fillna("refused"))

    sceptical = {"precision_shape": 9, "precision_rate": 0.015, "noise_variance": 0.25}
    with warnings.catch_warnings(action="ignore", category=cuewise.CuewiseWarning):  # this learner learns little
        figure = cuewise.compare("value", parameters=sceptical, order="listed").plot("choices")
    figure.savefig(DOCS / "sceptical-prior.png", dpi=100)


if __name__ == "__main__":
    main(sys.argv[1])
