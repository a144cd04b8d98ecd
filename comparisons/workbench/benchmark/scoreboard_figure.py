"""The benchmark's figure: a cell for each learner and phenomenon, and each learner's counts below."""

from itertools import groupby

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from cuewise.comparisons.plots.style import GREY, literal, panels
from cuewise.comparisons.workbench.benchmark.marks import LETTERS, OPPOSITE, OPPOSITE_COLOUR, SHADES, TOGETHER, marks

TOTALS = {"defaults": "At the defaults", "anywhere": "Anywhere", "together": "With one set"}
ROW = 0.17  # inches
COLUMN = 0.42


def draw(scores: pd.DataFrame, scoreboard: pd.DataFrame) -> Figure:
    """`scores` has all of one learner's phenomena, and then the next learner's."""
    learners = list(scoreboard["learner"])
    phenomena = scores[scores["learner"] == learners[0]]
    totals = scoreboard[list(TOTALS)].dropna(axis=1, how="all")
    cells = [list(own.itertuples()) for _, own in scores.groupby("learner", sort=False)]
    shades = [[marks(cell).shade for cell in column] for column in cells]

    figure, (axes,) = panels(1)
    rows = len(phenomena) + totals.shape[1]
    figure.set_size_inches(5.6 + COLUMN * len(learners), max(3.2, 1.6 + ROW * rows))
    axes.imshow([[to_rgb(SHADES[each]) for each in row] for row in zip(*shades, strict=True)], aspect="auto")
    for column, own in enumerate(cells):
        for row, cell in enumerate(own):
            _, ink, letter, is_opposite = marks(cell)
            axes.text(column, row, letter, color=ink, ha="center", va="center_baseline", fontsize="x-small")
            if is_opposite:
                axes.plot(column + 0.29, row, "v", color=OPPOSITE_COLOUR, markersize=4.5)
            if cell.together and "together" in totals:
                axes.plot(column - 0.29, row, "o", color=ink, markersize=2.5)
        for row, count in enumerate(totals.iloc[column], len(phenomena)):
            axes.text(column, row, "" if pd.isna(count) else count, ha="center", va="center_baseline", fontsize="small")

    labels = [*map(literal, phenomena["phenomenon"]), *(TOTALS[name] for name in totals)]
    axes.set_yticks(range(rows), labels, fontsize="small")
    for label in axes.get_yticklabels()[len(phenomena) :]:
        label.set_fontweight("bold")
    axes.xaxis.tick_top()
    names = list(map(literal, learners))
    axes.set_xticks(range(len(learners)), names, rotation=50, ha="left", rotation_mode="anchor", fontsize="small")
    axes.set(xlim=(-0.5, len(learners) - 0.5), ylim=(rows - 0.5, -0.5))
    _rule(axes, list(phenomena["topic"]), len(learners))

    used = {each for column in shades for each in column}
    verdicts = {*scores["verdict"], *scores["defaults"]}
    handles: list = [Patch(facecolor=SHADES[name], edgecolor="0.7", label=name) for name in SHADES if name in used]
    if "opposite" in verdicts:
        handles.append(Line2D([], [], ls="", marker="v", color=OPPOSITE_COLOUR, ms=4.5, label=OPPOSITE[1]))
    if "together" in totals:
        handles.append(Line2D([], [], ls="", marker="o", color="black", ms=2.5, label=TOGETHER[1]))
    for letter, meaning in (LETTERS[name] for name in LETTERS if name in verdicts):
        handles.append(Line2D([], [], ls="", marker=rf"$\mathrm{{{letter}}}$", color="black", mew=0, label=meaning))
    figure.legend(handles=handles, loc="outside right center", frameon=False, fontsize="small", borderaxespad=1)
    return figure


def _rule(axes: Axes, topics: list[str], columns: int) -> None:
    """Part the cells with white lines, and the topics with dark ones, and name each topic on the right."""
    axes.hlines([row + 0.5 for row in range(len(topics))], -0.5, columns - 0.5, color="white", linewidth=1)
    axes.vlines([column + 0.5 for column in range(columns)], -0.5, len(topics) - 0.5, color="white", linewidth=1.5)
    start = 0
    for topic, own in groupby(topics):
        count = len(list(own))
        axes.axhline(start + count - 0.5, color=GREY, linewidth=0.7)
        if count >= 5:  # or the name would not fit
            place = (columns - 0.35, start + count / 2 - 0.5)
            axes.text(*place, topic.replace("-", " "), rotation=270, va="center", color=GREY, fontsize="small")
        start += count
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
