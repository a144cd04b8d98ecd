"""`recover`: before running an experiment, learn whether it could tell parameters, and learners, apart.

Each learner plays some people, with parameters drawn at random. Every learner is then fitted to all of them.
"""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from cuewise.comparisons.fitting import identifiability, model_comparison
from cuewise.comparisons.fitting.candidates import GUESSING, Candidate, candidate_inputs, candidates, with_ranges
from cuewise.comparisons.fitting.likelihood import Likelihood
from cuewise.comparisons.fitting.recovery_result import CRITERIA, Recovery, confusion_table, recovery_table
from cuewise.comparisons.fitting.tasks import Method, fit_all
from cuewise.comparisons.ranges import Ranges
from cuewise.comparisons.reports.result import design_inputs
from cuewise.generative import limits
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.people import MISSED, People
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED, stream
from cuewise.generative.trials import Array, Schedule, stack, take
from cuewise.inference.learner import Learner
from cuewise.inference.registry import DEFAULT_LEARNER
from cuewise.inference.tuned_forms import mistuned

PEOPLE = Parameter("people", 100, "how many people each learner plays", "[3, 100000]")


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
    """Simulate people from each learner, and fit every learner to them all.

    Args:
        design: The name of a built-in design, a `.toml` file, a table of trials, or a `Design`.
        learner: A built-in name, "FILE.py:NAME" or a `Learner`; or a list of them.
        people: How many people each learner plays.
        vary: Where true parameters are drawn, as {name: (low, high)}. By default, from their search ranges.
        method: "ml" fits each person alone, and "hierarchical" as a member of a group.
        parameters: Values to fix, both in simulating and in fitting, by NAME or by LEARNER.NAME.
        search: Other search ranges, as {name: (low, high)}.
        lapse: Whether also to fit the share of responses that are pure guesses.
        scale_responses: Whether also to fit a `response_scale` for learners that have none.
        starts: How many places each search starts from (default 8). Not for a hierarchical fit.
        draws: The draws in each chain of a hierarchical fit (default 1,000).
        order: "shuffled" gives each person their own order of trials; "listed" keeps the design's.
        seed: Fixes the orders, the true parameters, the responses and the fits.
        scheduler: The address of a dask scheduler. By default, the work is done in this process.
        resume: A folder in which finished tasks are kept, so that an interrupted call can go on from them.

    Returns:
        How well each parameter was found, and how often each learner best explained each learner's people.

    Raises:
        InputError: If the design cannot be read, an option is not valid, or a learner blows up.
    """
    if method not in CRITERIA:
        raise unknown("method of recovery", method, CRITERIA)
    design = load_design(design)
    count = int(PEOPLE.read(people))
    how = Method.read(method, starts, draws, seed)
    chosen = candidates(learner, parameters, search=search, lapse=lapse, scale_responses=scale_responses)
    players = _players(chosen, vary)
    longest = max(map(len, design.schedules(order, seed)))
    sequences = count * len(chosen) ** 2  # every learner is fitted to every learner's people
    limits.check_sizes([longest] * sequences, len(design.cues), len(design.outcomes), argument("people"))
    schedules = [  # people are dealt to the design's groups in turn
        replace(design.schedules(order, seed, index + 1)[index % len(design.groups)], group=str(index + 1))
        for index in range(count)
    ]
    simulated = [_simulate_people(each, schedules, seed, place) for place, each in enumerate(players)]
    pairs = [(each, crowd) for _, crowd in simulated for each in chosen]
    fits = iter(fit_all(pairs, how, scheduler, resume))

    own_fits = []
    confusions = []
    cautions: list[str] = []
    for candidate, (truth, crowd) in zip(chosen, simulated, strict=True):
        fitted = [next(fits) for _ in chosen]
        scores = model_comparison.score(chosen, fitted, crowd, method)
        own = scores[["estimate", "low", "high", "on_bound", "fitted", "tangled"]].sel(learner=[candidate.name])
        true = pd.DataFrame(truth, columns=list(candidate.names)).reindex(columns=own["parameter"].values)
        own_fits.append(own.assign(true=(own["estimate"].dims, true.to_numpy(float)[None])))
        confusions.append(_shares_best_explained(scores, method))
        for each, found in zip(chosen, fitted, strict=True):
            cautions += identifiability.find(each, found.probe).cautions
            cautions += [f"{text} ({crowd.name})" for text in model_comparison.failures(each, found, crowd)]
    data = xr.concat(own_fits, "learner")
    data["confusion"] = xr.concat(confusions, "true_learner").assign_coords(true_learner=data["learner"].values)

    inputs = design_inputs(design) | {"people": count, "order": order, **how.inputs(), **candidate_inputs(chosen)}
    inputs["true_ranges"] = candidate_inputs(players)["fitted"]
    results = {
        "recovery": recovery_table(data).to_dict("records"),
        "confusion": confusion_table(data, method).to_dict("index"),
    }
    cautions += mistuned(*(each.learner for each in chosen))
    return Recovery.build(inputs, seed, data, results, cautions)


def _players(chosen: list[Candidate], vary: Ranges | None) -> list[Candidate]:
    """The candidates, with the ranges of their true parameters in place of their search ranges."""
    players = with_ranges(chosen, vary)
    for player, candidate in zip(players, chosen, strict=True):
        for true, searched in zip(player.free, candidate.free, strict=True):
            low, high = true.search or (0, 0)
            least, most = searched.search or (0, 0)
            if low < least or high > most:
                raise InputError(
                    f"{argument('vary')} {true.name} leaves its search range, {least:g} to {most:g}; "
                    f"widen that with {argument('search')}"
                )
    return players


def _simulate_people(player: Candidate, schedules: list[Schedule], seed: int, place: int) -> tuple[Array, People]:
    """True parameters (person, parameter), and the people who have them."""
    rng = stream(seed, "responses", place)
    trials = stack([each.trials for each in schedules])
    player.check(trials)
    truth = player.from_unit(rng.random((len(schedules), len(player.free))))
    silence = np.full(trials.possible.shape[:2], MISSED)
    batches = len(truth) if player.learner.random else 1  # a random learner plays each person in a run of their own
    parts = []
    for index, part in enumerate(np.split(np.arange(len(truth)), batches)):
        likelihood = Likelihood(player, take(trials, part), silence[part], seed, draw=2 + index, runs=1)
        parts.append(likelihood.choices(truth[part], likelihood.everyone)[0])
    logs = np.concatenate(parts)
    if np.isnan(logs).any():
        raise InputError(
            f"{player.name} blows up on this design at some true parameters; narrow them with {argument('vary')}"
        )
    drawn = (logs + rng.gumbel(size=logs.shape)).argmax(-1)  # the Gumbel-max way to draw from log probabilities
    responses = np.where(trials.possible.any(-1), drawn, MISSED)
    return truth, People(f"people simulated by {player.name}", tuple(schedules), responses)


def _shares_best_explained(scores: xr.Dataset, method: str) -> xr.DataArray:
    """The share (criterion, fitted learner) of people whom each learner explains best."""
    names = [*scores["learner"].values, GUESSING]
    tables = model_comparison.criteria(scores, method)
    shares = [[(model_comparison.winners(*each) == name).mean() for name in names] for each in tables.items()]
    return xr.DataArray(shares, [("criterion", list(tables)), ("fitted_learner", names)])
