"""Write the table of effects, its two excerpts and the README's figure: `python docs/generate.py REPLICATE_FOLDER`."""

import sys
import warnings

import pandas as pd
from marked_tables import DOCS, fill, markdown

import cuewise
from cuewise.comparisons.replication.effect_table import KEY, compact, effect_names
from cuewise.comparisons.replication.paskewitz_jones import SIMULATIONS

HEADLINE = ["le-pelley", "kalman", "bayesian-derived-attention", "locally-bayesian", "rational"]
EXTENSIONS = {
    "bayesian-derived-attention": "Algorithm 5",
    "drifting-attention": "Drift",
    "change-point-attention": "Change points",
    "sparse-attention": "Spike and slab",
    "probit-attention": "Probit",
}
WIDTH = 5  # learners in one part of the grid


def write_pages(table: pd.DataFrame) -> None:
    grid = compact(table)
    parts = [markdown(grid.iloc[:, start : start + WIDTH].reset_index()) for start in range(0, grid.shape[1], WIDTH)]
    fill(DOCS / "findings" / "effects.md", "effects", "\n\n".join([KEY, *parts]))

    with_people = effect_names(table)[table["people"].fillna("") != ""].unique()
    fill(DOCS.parent / "README.md", "effects", markdown(grid.loc[with_people, HEADLINE].reset_index()))

    sizes = table.assign(sizes=[f"{row.streaming:z.2f}/{row.batch:z.2f}" for row in table.itertuples()])
    sizes = sizes[sizes["design"].isin(SIMULATIONS) & sizes["batch"].notna()]
    sizes = sizes.pivot_table("sizes", "design", "learner", aggfunc="first", sort=False)
    sizes = sizes[list(EXTENSIONS)].rename(columns=EXTENSIONS).fillna("refused")
    fill(DOCS / "findings" / "extensions.md", "effects", markdown(sizes.reset_index()))


def main(folder: str) -> None:
    table = cuewise.load(folder).effects
    table.to_csv(DOCS / "effects.csv", index=False, float_format="%.6f")
    write_pages(table)

    sceptical = {"precision_shape": 9, "precision_rate": 0.015, "noise_variance": 0.25}
    with warnings.catch_warnings(action="ignore", category=cuewise.CuewiseWarning):  # this learner learns little
        figure = cuewise.compare("value", parameters=sceptical, order="listed").plot("choices")
    figure.savefig(DOCS / "sceptical-prior.png", dpi=100)


if __name__ == "__main__":
    main(sys.argv[1])
