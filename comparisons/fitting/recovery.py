"""`recover`: before running an experiment, learn whether it could tell parameters, and learners, apart.

Each learner plays some people, with parameters drawn at random. Every learner is then fitted to all of them.
"""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from cuewise.comparisons.drawing import COLOURS, GREY, literal, panels
from cuewise.comparisons.fitting import scoring, trade_offs
from cuewise.comparisons.fitting.candidates import GUESSING, Candidate, candidates, with_ranges
from cuewise.comparisons.fitting.fit import candidate_inputs, estimate_table
from cuewise.comparisons.fitting.fit_figures import fitted_pairs, is_wide
from cuewise.comparisons.fitting.likelihood import Likelihood
from cuewise.comparisons.fitting.study import Method, fit_all
from cuewise.comparisons.page import Page
from cuewise.comparisons.result import Result, design_inputs, printed
from cuewise.comparisons.space import Ranges
from cuewise.generative import limits
from cuewise.generative.errors import InputError, unknown
from cuewise.generative.loading import DesignSource, load_design
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.people import MISSED, People
from cuewise.generative.seeds import DEFAULT_SEED, stream
from cuewise.generative.trials import Array, Schedule, stack, take
from cuewise.inference.learner import Learner
from cuewise.inference.registry import DEFAULT_LEARNER

PEOPLE = Parameter("people", 100, "how many people each learner plays", "[3, 100000]")
CRITERIA = {"ml": "bic", "hierarchical": "elpd_loo"}


class Recovery(Result):
    """How well fits find the parameters, and the learner, behind simulated people."""

    command = "recover"

    @property
    def estimates(self) -> pd.DataFrame:
        """Each simulated person's true parameters, and the estimates from fitting the true learner."""
        return estimate_table(self.data, ["true", "estimate", "low", "high"])

    @property
    def recovery(self) -> pd.DataFrame:
        """For each parameter: the rank correlation of estimate with truth, and how often 95% intervals cover it."""
        rows = []
        for learner, name, own in fitted_pairs(self.data):
            true, estimate, low, high = (own[each].to_series() for each in ("true", "estimate", "low", "high"))
            coverage = true.between(low, high).mean() if low.notna().all() else np.nan
            rows.append(
                {
                    "learner": learner,
                    "parameter": name,
                    "correlation": true.rank().corr(estimate.rank()) if estimate.nunique() > 1 else np.nan,
                    "median_error": (estimate - true).abs().median(),
                    "coverage": coverage,
                    "coverage_se": np.sqrt(coverage * (1 - coverage) / len(true)),
                    "on_bound": float(own["on_bound"].mean()),
                    "trades_off": bool(own["tangled"]),
                }
            )
        return pd.DataFrame(rows)

    @property
    def confusion(self) -> pd.DataFrame:
        """The share of each true learner's people (rows) whom each fitted learner explains best (columns)."""
        return self.data["confusion"].sel(criterion=CRITERIA[self.summary["inputs"]["method"]]).to_pandas()

    def tables(self) -> dict[str, pd.DataFrame]:
        confusion = self.data["confusion"].to_dataframe("share").reset_index()
        found = {"recovery": self.recovery, "estimates": self.estimates, "confusion": confusion}
        return {name: table for name, table in found.items() if not table.empty}

    def plot(self, what: str = "parameters") -> Figure:
        """A matplotlib figure of "parameters" or "confusion"."""
        valid = ["parameters", "confusion"][self.recovery.empty :]
        if what not in valid:
            raise unknown("figure", what, valid)
        return _parameters(self.data) if what == "parameters" else _confusion(self.confusion)

    def _title(self) -> str:
        return "Recovery on {design}: {people:,} simulated people for each learner".format_map(self.summary["inputs"])

    @property
    def _confusion_caption(self) -> str:
        criterion = CRITERIA[self.summary["inputs"]["method"]].removeprefix("elpd_").upper()
        return f"The share of each true learner's people whom each fit explains best, by {criterion}"

    def _printed(self) -> list[str]:
        confusion = self.confusion.to_string(float_format="{:.2f}".format)
        return [printed(self.recovery, 3), f"{self._confusion_caption}:\n{confusion}"]

    def _sections(self, page: Page) -> None:
        if not self.recovery.empty:
            page.heading("Can the parameters be found?")
            page.table(self.recovery)
            page.text(
                "correlation is Spearman's; coverage is the share of 95% intervals that hold the true value. "
                "trades_off marks a parameter that no amount of data could find."
            )
            page.figure("parameters", self.plot(), "Each simulated person's estimate, with its 95% interval.")
        page.heading("Can the learners be told apart?")
        page.figure("confusion", self.plot("confusion"), f"{self._confusion_caption}.")


def recover(
    design: DesignSource,
    learner: str | Learner | Sequence[str | Learner] = DEFAULT_LEARNER,
    *,
    people: int = 100,
    vary: Ranges | None = None,
    method: str = "ml",
    parameters: Values | None = None,
    search: Ranges | None = None,
    lapse: bool = False,
    scale_responses: bool = False,
    starts: int | None = None,
    draws: int | None = None,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
) -> Recovery:
    """Simulate `people` from each learner on `design`, and fit every learner to them all.

    True parameters are drawn from their search ranges, or from the (low, high) that `vary` gives by name.
    `method` is "ml" or "hierarchical". The rest is as in `fit`; fixed `parameters` hold in simulating too.
    """
    if method not in CRITERIA:
        raise unknown("method of recovery", method, CRITERIA)
    design, count, how = load_design(design), int(PEOPLE.read(people)), Method.read(method, starts, draws, seed)
    chosen = candidates(learner, parameters, search=search, lapse=lapse, scale_responses=scale_responses)
    players = _players(chosen, vary)
    longest = max(map(len, design.schedules(order, seed)))
    limits.check_sizes([longest] * count * len(chosen) ** 2, len(design.cues), len(design.outcomes), "--people")
    schedules = [  # people are dealt to the design's groups in turn
        replace(design.schedules(order, seed, index + 1)[index % len(design.groups)], group=str(index + 1))
        for index in range(count)
    ]
    truths, crowds = zip(*(_play(each, schedules, seed, place) for place, each in enumerate(players)), strict=True)
    fits = iter(fit_all([(each, crowd) for crowd in crowds for each in chosen], how, scheduler, resume))

    own_fits, confusions = [], []
    cautions: list[str] = []
    for candidate, truth, crowd in zip(chosen, truths, crowds, strict=True):
        fitted = [next(fits) for _ in chosen]
        scores = scoring.score(chosen, fitted, crowd, method)
        own = scores[["estimate", "low", "high", "on_bound", "fitted", "tangled"]].sel(learner=[candidate.name])
        true = pd.DataFrame(truth, columns=list(candidate.names)).reindex(columns=own["parameter"].values)
        own_fits.append(own.assign(true=(own["estimate"].dims, true.to_numpy(float)[None])))
        confusions.append(_chosen(scores, method))
        for each, found in zip(chosen, fitted, strict=True):
            cautions += trade_offs.find(each, found.probe).cautions
            cautions += [f"{text} ({crowd.name})" for text in scoring.failures(each, found, crowd)]
    data = xr.concat(own_fits, "learner")
    data["confusion"] = xr.concat(confusions, "true_learner").assign_coords(true_learner=data["learner"].values)

    inputs = design_inputs(design) | {"people": count, "order": order, **how.inputs(), **candidate_inputs(chosen)}
    inputs["true_ranges"] = candidate_inputs(players)["fitted"]
    draft = Recovery({"inputs": inputs}, data)
    results = {"recovery": draft.recovery.to_dict("records"), "confusion": draft.confusion.to_dict("index")}
    return Recovery.build(inputs, seed, data, results, cautions)


def _players(chosen: list[Candidate], vary: Ranges | None) -> list[Candidate]:
    """The candidates, with the ranges of their true parameters in place of their search ranges."""
    players = with_ranges(chosen, vary)
    for player, candidate in zip(players, chosen, strict=True):
        for true, searched in zip(player.free, candidate.free, strict=True):
            (low, high), (least, most) = true.search or (0, 0), searched.search or (0, 0)
            if low < least or high > most:
                raise InputError(
                    f"--vary {true.name} leaves its search range, {least:g} to {most:g}; widen that with --search"
                )
    return players


def _play(player: Candidate, schedules: list[Schedule], seed: int, place: int) -> tuple[Array, People]:
    """True parameters (person, parameter), and the people who have them."""
    rng, trials = stream(seed, "responses", place), stack([each.trials for each in schedules])
    player.check(trials)
    truth = player.from_unit(rng.random((len(schedules), len(player.free))))
    silence = np.full(trials.possible.shape[:2], MISSED)
    if player.learner.random:  # each person is one run of their own
        player = replace(player, fixed=player.fixed | {"runs": 1})
    parts = []
    for index, part in enumerate(np.split(np.arange(len(truth)), len(truth) if player.learner.random else 1)):
        likelihood = Likelihood(player, take(trials, part), silence[part], seed, draw=2 + index)
        parts.append(likelihood.choices(truth[part], likelihood.everyone)[0])
    logs = np.concatenate(parts)
    if np.isnan(logs).any():
        raise InputError(f"{player.name} blows up on this design at some true parameters; narrow them with --vary")
    responses = np.where(trials.possible.any(-1), (logs + rng.gumbel(size=logs.shape)).argmax(-1), MISSED)
    return truth, People(f"people simulated by {player.name}", tuple(schedules), responses)


def _chosen(scores: xr.Dataset, method: str) -> xr.DataArray:
    """The share (criterion, fitted learner) of people whom each learner explains best."""
    names = [*scores["learner"].values, GUESSING]
    tables = scoring.criteria(scores, method)
    shares = [[(scoring.winners(*each) == name).mean() for name in names] for each in tables.items()]
    return xr.DataArray(shares, [("criterion", list(tables)), ("fitted_learner", names)])


def _parameters(data: xr.Dataset) -> Figure:
    pairs = fitted_pairs(data)
    figure, every = panels(len(pairs), 3, 2.9)
    for axes, (learner, name, own) in zip(every, pairs, strict=True):
        true = own["true"].values
        axes.vlines(true, own["low"], own["high"], color="0.85", linewidth=0.7)
        axes.plot(np.sort(true), np.sort(true), color=GREY, linewidth=1)
        axes.plot(true, own["estimate"], ".", color=COLOURS[0], ms=4)
        scale = "log" if is_wide(true) else "linear"
        axes.set(xlabel=f"True {literal(name)}", ylabel="Estimate", xscale=scale, yscale=scale)
        axes.set_title(literal(learner), loc="left", fontsize="medium")
    return figure


def _confusion(shares: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height=1.2 + 0.5 * len(shares))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        axes.text(column, row, f"{share:.2f}", ha="center", va="center", color="white" if share > 0.55 else "black")
    axes.set_xticks(range(shares.shape[1]), map(literal, shares.columns), rotation=20, ha="right")
    axes.set_yticks(range(len(shares)), map(literal, shares.index))
    axes.set(xlabel="Best fit", ylabel="True learner")
    return figure
