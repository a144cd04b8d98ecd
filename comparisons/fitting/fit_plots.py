"""People against each fitted learner: learning curves, test choices, and the spread between people.

A learner is always averaged over the same trials as the people are: those that they answered.
"""

import math
from collections.abc import Callable
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cuewise.comparisons.plots.style import COLOURS, GREY, MAX_PANELS, legend, literal, name_panel, panels
from cuewise.generative.trials import Array

PEOPLE = "people"
MAX_POINTS = 40  # on a learning curve; beyond that, trials are taken in blocks
MAX_TESTS = 36


def _shares(data: xr.Dataset) -> Array:
    """People's responses as indicators, and then each learner's probabilities (source, person, trial, answer)."""
    made = data["response"].values[..., None] == np.arange(data.sizes["answer"])
    return np.concatenate([made[None], data["probability"].values])


def _sources(data: xr.Dataset) -> dict[str, str]:
    """The name and colour of people, and of each learner."""
    return {PEOPLE: "black"} | dict(zip(map(str, data["learner"].values), cycle(c for c in COLOURS if c != "#000000")))


def _rows(data: xr.Dataset, chosen: Array, values: Array) -> pd.DataFrame:
    """`values` (source, person, trial) on the `chosen` trials that were answered, indexed by what they showed."""
    chosen = chosen & (data["response"].values >= 0)
    person, trial = np.nonzero(chosen)
    levels = {
        "stage": data["stage"].values[chosen],
        "cues": data["cues"].values[chosen],
        "person": person,
        "trial": trial,
    }
    return pd.DataFrame(values[:, chosen].T, pd.MultiIndex.from_frame(pd.DataFrame(levels)), list(_sources(data)))


def _test_shares(data: xr.Dataset) -> pd.DataFrame:
    """Each person's share of each response, to each kind of test trial."""
    shares = _shares(data)
    tests = ~data["feedback"].values
    offered = (shares[1] > 0) | (shares[0] > 0)
    parts = {
        str(answer): _rows(data, tests & offered[..., index], shares[..., index])
        for index, answer in enumerate(data["answer"].values)
    }
    return pd.concat(parts, names=["response"]).groupby(["stage", "cues", "response", "person"]).mean()


def tested(data: xr.Dataset) -> pd.DataFrame:
    """The mean share of each response to each kind of test trial, with its standard error across people."""
    by_kind = _test_shares(data).groupby(["stage", "cues", "response"])
    table = by_kind.mean()
    table.insert(1, "se", by_kind[PEOPLE].sem())
    return table.reset_index()


def _accuracy(data: xr.Dataset) -> pd.DataFrame:
    return _rows(data, data["feedback"].values, (_shares(data) * data["correct"].values).sum(-1))


def learning(data: xr.Dataset) -> Figure:
    rows = _accuracy(data).reset_index()
    stages = list(rows.groupby("stage", sort=False))[:MAX_PANELS]
    figure, every = panels(len(stages), height=3.2, sharey=True)
    entries: dict[str, Artist] = {}
    for axes, (stage, own) in zip(every, stages, strict=True):
        within = (data["stage"].values == stage).cumsum(1)[own["person"], own["trial"]]
        block = math.ceil(within.max() / MAX_POINTS)
        middle = (within - 1) // block * block + (block + 1) / 2
        curves = own.groupby([middle, "person"])[list(_sources(data))].mean().groupby(level=0)
        mean = curves.mean()
        error = curves.sem()[PEOPLE]
        axes.fill_between(mean.index, mean[PEOPLE] - error, mean[PEOPLE] + error, color="0.85", linewidth=0)
        for name, colour in _sources(data).items():
            (entries[name],) = axes.plot(mean.index, mean[name], "o" if name == PEOPLE else "-", color=colour, ms=3)
        axes.set(xlabel="Trial of the stage", ylabel="P(the outcome that followed)", ylim=(0, 1.02))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        name_panel(axes, stage if len(stages) > 1 else "")
    legend(figure, entries)
    return figure


def _kinds(shares: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each kind of test trial with its title, for the response that people gave most."""
    several = shares.index.unique("stage").size > 1
    kinds = []
    for (stage, cues), own in shares.groupby(["stage", "cues"]):
        response = own[PEOPLE].groupby("response").mean().idxmax()
        prefix = f"{stage}: " if several else ""
        kinds.append((f"{prefix}{cues} → {response}", own.xs(response, level="response")))
    return kinds


def tests(data: xr.Dataset) -> Figure:
    kinds = _kinds(_test_shares(data))[:MAX_TESTS]
    sources = _sources(data)
    figure, (axes,) = panels(1, height=1 + len(kinds) * (0.2 + 0.06 * len(sources)))
    places = np.arange(len(kinds))
    means, errors = (pd.DataFrame([own.agg(how) for _, own in kinds]) for how in ("mean", "sem"))
    entries: dict[str, Any] = {
        PEOPLE: axes.barh(places, means[PEOPLE], 0.8, xerr=errors[PEOPLE].fillna(0), color="0.85", ecolor=GREY)
    }
    for offset, name in zip(np.linspace(-0.4, 0.4, len(sources) + 1)[1:-1], list(sources)[1:], strict=True):
        (entries[name],) = axes.plot(means[name], places + offset, "o", color=sources[name], ms=5)
    axes.set_yticks(places, [literal(title) for title, _ in kinds])
    axes.set(xlabel="Share of responses", xlim=(0, 1.01), ylim=(len(kinds) - 0.5, -0.5))
    legend(figure, entries)
    return figure


def spread(data: xr.Dataset) -> Figure:
    accuracy = _accuracy(data).groupby("person").mean()
    kinds = _kinds(_test_shares(data))
    if len(accuracy):
        kinds.insert(0, ("Accuracy with feedback", accuracy))
    kinds = kinds[:MAX_PANELS]
    figure, every = panels(len(kinds), 3, 2.3, sharey=True)
    entries: dict[str, Artist] = {}
    for axes, (title, own) in zip(every, kinds, strict=True):
        own = own.sort_values(PEOPLE, kind="stable")
        rank = np.arange(1, len(own) + 1)
        for name, colour in list(_sources(data).items())[1:]:
            (entries[name],) = axes.plot(rank, own[name], ".", color=colour, ms=2.5 if len(own) > 80 else 5, alpha=0.7)
        (entries[PEOPLE],) = axes.plot(rank, own[PEOPLE], color="black", drawstyle="steps-mid")
        axes.set(ylim=(-0.02, 1.02), xticks=[])
        axes.set_title(literal(title), loc="left", fontsize="medium")
    figure.supxlabel("People, from the lowest share to the highest", fontsize="medium")
    figure.supylabel("Share of responses", fontsize="medium")
    legend(figure, entries)
    return figure


def fitted_pairs(data: xr.Dataset) -> list[tuple[str, str, xr.Dataset]]:
    """Each learner, each of its fitted parameters, and their part of the data."""
    pairs = [data.isel(learner=row, parameter=column) for row, column in np.argwhere(data["fitted"].values)]
    return [(str(own["learner"].values), str(own["parameter"].values), own) for own in pairs]


def is_wide(values: Array) -> bool:
    """Whether the values are best seen on a log scale."""
    return bool(values.min() > 0 and values.max() > 20 * values.min())


def parameters(data: xr.Dataset) -> Figure:
    pairs = fitted_pairs(data)
    figure, every = panels(len(pairs), 4, 2.1)
    for axes, (learner, name, own) in zip(every, pairs, strict=True):
        values = own["estimate"].dropna("participant").values
        edges = (
            np.geomspace(values.min(), values.max(), 21)
            if is_wide(values)
            else np.histogram_bin_edges(values.round(9), 20)
        )
        axes.hist(values.clip(edges[0], edges[-1]), edges.tolist(), color=_sources(data)[learner])
        axes.set(xlabel=literal(name), xscale="log" if is_wide(values) else "linear")
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.set_title(literal(learner), loc="left", fontsize="small")
    figure.supylabel("People", fontsize="medium")
    return figure


def available(data: xr.Dataset) -> dict[str, tuple[Callable[[xr.Dataset], Figure], str]]:
    """The figures that these data allow, with their captions."""
    answered = data["response"].values >= 0
    feedback = data["feedback"].values
    estimates = data["estimate"].values
    figures = {
        learning: (
            (answered & feedback).any(),
            "Learning curves. The band is one standard error across the people who reached that trial.",
        ),
        tests: (
            (answered & ~feedback).any(),
            "Trials without feedback: the share of the response that people gave most, with its standard error. "
            "tests.csv has every response.",
        ),
        spread: (
            answered.any(1).sum() > 1,
            "The spread between people. Each dot is what a fitted learner expects of the person on the line at that "
            "place. People's own shares include chance, so they spread a little wider than even a true learner's.",
        ),
        parameters: ((abs(np.diff(estimates, axis=1)) > 0).any(), "People's fitted parameters."),
    }
    return {draw.__name__: (draw, caption) for draw, (possible, caption) in figures.items() if possible}
