"""A model's graph, traced from its NumPyro declaration and drawn with matplotlib, so that Graphviz is not needed."""

import re
from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import Literal, NamedTuple

import numpy as np
import numpyro
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpyro import handlers
from numpyro.infer.inspect import get_model_relations
from scipy.optimize import isotonic_regression

from cuewise.comparisons.plots.style import GREY, literal, panels
from cuewise.generative.stepwise import Task, beginning_of
from cuewise.generative.trials import Trials, take
from cuewise.inference.jax_helpers import float64
from cuewise.inference.model import Model

CUES = "cues shown"
COLUMN_WIDTH = 1.4  # inches
ROW_HEIGHT = 0.95
HALF_BOX = (0.42, 0.36)  # of a column and of a row
BENDS = (0, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45, 0.6, -0.6)  # of an arrow, as matplotlib's "arc3" takes them
ROUND = "round,pad=0.5,rounding_size=1.2"
BOXES = {
    "fixed": {"boxstyle": "square,pad=0.4"},
    "random": {"boxstyle": ROUND},
    "computed": {"boxstyle": ROUND, "linestyle": "dashed"},
}

type Place = tuple[float, int]  # the column and the row


class Node(NamedTuple):
    kind: Literal["fixed", "random", "computed"]
    parents: list[str]
    observed: bool = False
    distribution: str = ""
    plates: tuple[str, ...] = ()


@float64
def graph(model: Model) -> dict[str, Node]:
    """The random variables, and all that they depend on. What is only recorded, such as a prediction, is left out."""
    asked = np.ones((3, 2), bool)
    trials = Trials(np.eye(3, 2), np.eye(3, 2), asked, asked)

    on_each_trial: set[str] = set()

    def traced() -> None:  # NumPyro follows only its own sites, so the fixed inputs become `param` sites
        values = {
            each.name: each.default if isinstance(each.default, str | int) else numpyro.param(each.name, each.default)
            for each in model.parameters
        }
        shown = trials._replace(cues=numpyro.param(CUES, trials.cues))
        if begin := beginning_of(model.declaration):  # one trial, since NumPyro cannot follow a site through a loop
            state, step = begin(Task.of(trials), **values)
            with handlers.trace() as of_trial:
                step(state, take(shown, 0))
            on_each_trial.update(of_trial)
        else:
            model.declaration(shown, **values)

    relations = get_model_relations(traced)
    distributions = relations["sample_dist"]

    def node(name: str) -> Node:
        if name not in distributions:
            return Node("fixed", [], observed=name == CUES)
        parents = sorted({*relations["sample_sample"][name], *relations["sample_param"][name]})
        if distributions[name] == "Deterministic":
            return Node("computed", parents)
        # NumPyro copies a plate that overlaps another, and names a distribution after the way it was specified.
        plates = {plate.removesuffix("__CLONE") for plate, sites in relations["plate_sample"].items() if name in sites}
        plates |= {"trials"} if name in on_each_trial else set()
        family = re.sub("(Probs|Logits)$", "", distributions[name])
        return Node("random", parents, name in relations["observed"], family, tuple(sorted(plates)))

    nodes = {}
    wanted = [name for name, kind in distributions.items() if kind != "Deterministic"]
    for name in wanted:  # the list grows as parents are found
        nodes[name] = node(name)
        wanted += [parent for parent in nodes[name].parents if parent not in wanted]
    return nodes


def diagram(models: Sequence[Model]) -> Figure:
    """The graphs of these models, side by side.

    Square nodes are fixed, round ones random, dashed ones computed from their parents, and shaded ones observed.
    """
    graphs = [graph(model) for model in models]
    places = [_places(each) for each in graphs]
    across, down = np.max([np.ptp(list(each.values()), axis=0) for each in places], axis=0) + 1
    columns = min(len(models), 3)
    figure, grid = panels(len(models), columns, ROW_HEIGHT * down)
    figure.set_figwidth(COLUMN_WIDTH * across * columns)
    for axes, model, nodes, layout in zip(grid, models, graphs, places, strict=True):
        _draw(axes, nodes, layout)
        middle = np.mean([extreme(x for x, _ in layout.values()) for extreme in (min, max)])
        axes.set(xlim=(middle - across / 2, middle + across / 2), ylim=(-0.5, down - 0.5))
        axes.set_title(literal(model.name), fontsize="medium")
        axes.set_axis_off()
    return figure


def _places(nodes: dict[str, Node]) -> dict[str, Place]:
    """Each node sits one row above its highest child, and as nearly over its children as its neighbours allow."""
    children = {name: [child for child, node in nodes.items() if name in node.parents] for name in nodes}
    height: dict[str, int] = {}
    for name in TopologicalSorter(children).static_order():
        height[name] = max((height[child] + 1 for child in children[name]), default=0)
    places: dict[str, Place] = {}
    for level in range(max(height.values()) + 1):
        row = [name for name in nodes if height[name] == level]
        fixed = [name for name in row if nodes[name].kind == "fixed"]
        others = [name for name in row if name not in fixed]
        wish = {name: np.mean([places[child][0] for child in children[name]] or 0) for name in row}
        row = sorted(fixed[: len(fixed) // 2] + others + fixed[len(fixed) // 2 :], key=wish.__getitem__)
        spacing = np.arange(len(row))
        across = isotonic_regression([wish[name] for name in row] - spacing).x + spacing
        places |= {name: (x, level) for name, x in zip(row, across, strict=True)}
    return places


def _draw(axes: Axes, nodes: dict[str, Node], places: dict[str, Place]) -> None:
    boxes = {}
    for name, node in nodes.items():
        lines = [name, node.distribution and f"~ {node.distribution}", " × ".join(node.plates)]
        if len(node.plates) > 2:  # too wide for one line
            lines[2] = "\n× ".join(lines[2].rsplit(" × ", 1))
        style = BOXES[node.kind] | {"facecolor": "0.85" if node.observed else "white", "edgecolor": GREY}
        text = literal("\n".join(filter(None, lines)))
        boxes[name] = axes.text(*places[name], text, ha="center", va="center", fontsize="small", bbox=style)
    for name, node in nodes.items():
        for parent in node.parents:
            ends = {"patchA": boxes[parent].get_bbox_patch(), "patchB": boxes[name].get_bbox_patch()}
            others = [place for other, place in places.items() if other not in (parent, name)]
            bend = f"arc3,rad={_bend(places[parent], places[name], others)}"
            arrow = {"arrowstyle": "-|>", "color": GREY, "connectionstyle": bend, **ends}
            axes.annotate("", places[name], places[parent], arrowprops=arrow)


def _bend(start: Place, end: Place, others: list[Place]) -> float:
    """The first of BENDS that takes an arrow through the least of the `others`' boxes."""
    inches = np.array([COLUMN_WIDTH, ROW_HEIGHT])
    first, last = np.array([start, end]) * inches
    along = np.linspace(0, 1, 50)[:, None]
    across, up = last - first

    def hidden(bend: float) -> int:
        path = first + along * (last - first) + 2 * along * (1 - along) * bend * np.array([up, -across])
        return int((abs(path[:, None] / inches - np.reshape(others, (-1, 2))) < HALF_BOX).all(2).sum())

    return min(BENDS, key=hidden)
