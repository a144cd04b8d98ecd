"""From fits to judgements: each person's scores, what to be wary of, and the ranking of learners beside guessing.

AIC = 2k − 2·log-likelihood and BIC = k·log(responses) − 2·log-likelihood; lower is better. k counts only the
parameters that the trials can tell apart. LOO is an expected log predictive density; higher is better.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from cuewise.comparisons.fitting import guessing, identifiability, random_effects
from cuewise.comparisons.fitting.candidates import GUESSING, Candidate
from cuewise.comparisons.fitting.hierarchical import sampling
from cuewise.comparisons.fitting.hierarchical.loo import MAX_K, LeftOut, largest_k
from cuewise.comparisons.fitting.hierarchical.refine_grid import MAX_ERROR
from cuewise.comparisons.fitting.tasks import Fitted
from cuewise.generative.errors import InputError, argument
from cuewise.generative.people import People
from cuewise.generative.trials import Array
from cuewise.inference.reference.diagnostics import MAX_RHAT, MIN_ESS

PARTICIPANT = "participant"  # the dimensions of a score, and of an estimate
ESTIMATE = ("participant", "parameter")


def score(candidates: Sequence[Candidate], fits: Sequence[Fitted], people: People, method: str) -> xr.Dataset:
    """The learners' estimates and scores for each person. With ratings, the last of the `fits` is the guesser's."""
    answered = people.observed.answered
    names = list(dict.fromkeys(name for each in candidates for name in each.names))
    learners = []
    for candidate, fitted in zip(candidates, fits[: len(candidates)], strict=True):
        found = fitted.people.estimates
        traded = identifiability.find(candidate, fitted.probe)
        known = answered.any(1, keepdims=True) | (method != "ml")  # else there is nothing to estimate from
        own = xr.Dataset(
            {
                "log_likelihood": (PARTICIPANT, fitted.people.pointwise.sum(1)),
                "estimate": (ESTIMATE, np.where(known, found.value, np.nan)),
                "low": (ESTIMATE, np.where(known, found.low, np.nan)),
                "high": (ESTIMATE, np.where(known, found.high, np.nan)),
                "on_bound": (ESTIMATE, found.on_bound & known),
                "converged": (PARTICIPANT, found.converged),
                "fitted": ("parameter", np.ones(len(candidate.free), bool)),
                "tangled": ("parameter", np.array([name in traded.tangled for name in candidate.names], bool)),
                "rank": traded.rank,
            },
            {"parameter": np.array(candidate.names, object)},
        )
        if method == "hierarchical":
            left_out = fitted.left_out or _with_nothing_free(fitted.people.pointwise, answered)
            own["elpd"] = (PARTICIPANT, "trial"), left_out.elpd
            own["pareto_k"] = (PARTICIPANT, "trial"), left_out.pareto_k
            own["unreliable"] = (PARTICIPANT, "trial"), left_out.unreliable
        absent = dict.fromkeys(("on_bound", "fitted", "tangled"), False)
        learners.append(own.reindex(parameter=np.array(names, object), fill_value=absent))
    data = xr.concat(learners, "learner")
    data["responses"] = PARTICIPANT, answered.sum(1)
    data[GUESSING] = PARTICIPANT, guessing.at_random(people).sum(1)
    for guesser in guessing.to_fit(people):
        data[GUESSING] = PARTICIPANT, fits[-1].people.pointwise.sum(1)
        data["guessing_rank"] = len(guesser.free)
        if fits[-1].left_out:
            data["guessing_elpd"] = PARTICIPANT, np.nansum(fits[-1].left_out.elpd, 1)
    labels = {"learner": [each.name for each in candidates], PARTICIPANT: people.ids, "parameter": names}
    return data.assign_coords({name: np.array(each, str) for name, each in labels.items()})


def _with_nothing_free(pointwise: Array, answered: Array) -> LeftOut:
    """With nothing to overfit, leaving a response out does not change its prediction."""
    return LeftOut(
        np.where(answered, pointwise, np.nan), np.where(answered, 0.0, np.nan), np.zeros_like(answered), None
    )


def criteria(data: xr.Dataset, method: str) -> dict[str, pd.DataFrame]:
    """Each criterion that the method has for single people, as a table (person, guessing + learner)."""

    def beside_guessing(values: xr.DataArray, of_guessing: xr.DataArray) -> pd.DataFrame:
        table = pd.DataFrame(values.transpose(PARTICIPANT, "learner").to_pandas())
        table.insert(0, GUESSING, of_guessing.values)  # first, so that it wins a tie
        return table.where((data["responses"] > 0).to_series(), axis=0)

    def charged(price: Array) -> pd.DataFrame:
        learners = data["rank"] * price - 2 * data["log_likelihood"]
        return beside_guessing(learners, _guessing_rank(data) * price - 2 * data[GUESSING])

    if method == "hierarchical":
        return {"elpd_loo": beside_guessing(data["elpd"].sum("trial"), data.get("guessing_elpd", data[GUESSING]))}
    if method == "pooled":
        return {}
    return {"aic": charged(2), "bic": charged(np.log(data["responses"].clip(1)))}


def _guessing_rank(data: xr.Dataset) -> int:
    return int(data["guessing_rank"]) if "guessing_rank" in data else 0


def selection(data: xr.Dataset, method: str) -> pd.DataFrame:
    """Random-effects model selection by each criterion, with the likeliest learner first. It needs several people."""
    tables = [
        random_effects.select(scores.dropna() * (1 if name == "elpd_loo" else -0.5)).assign(criterion=name)
        for name, scores in criteria(data, method).items()
        if len(scores.dropna()) > 1
    ]
    if not tables:
        return pd.DataFrame()
    table = pd.concat([each.sort_values("frequency", ascending=False, kind="stable") for each in tables])
    return table.set_index("criterion").reset_index()


def winners(name: str, table: pd.DataFrame) -> pd.Series:
    """Who explains each person best by this criterion; those who never answered are left out."""
    return (-table if name == "elpd_loo" else table).dropna().round(9).idxmin(axis=1)


def ranking(data: xr.Dataset, method: str) -> pd.DataFrame:
    """Totals over people, best first."""
    table = pd.DataFrame(
        {
            "parameters": [_guessing_rank(data), *data["rank"].values],
            "log_likelihood": [float(data[GUESSING].sum()), *data["log_likelihood"].sum(PARTICIPANT).values],
        },
        pd.Index([GUESSING, *map(str, data["learner"].values)], name="learner"),
    )
    per_person = criteria(data, method)
    if method == "hierarchical":
        return _by_loo(table, per_person["elpd_loo"], data).reset_index()
    if method == "pooled":
        table["aic"] = 2 * table["parameters"] - 2 * table["log_likelihood"]
        table["bic"] = np.log(int(data["responses"].sum())) * table["parameters"] - 2 * table["log_likelihood"]
    for name, scores in per_person.items():
        table[name] = scores.sum()
    for name, scores in per_person.items():
        table[f"best_by_{name}"] = winners(name, scores).value_counts().reindex(table.index, fill_value=0)
    return table.sort_values("bic", kind="stable").reset_index()


def _by_loo(table: pd.DataFrame, people: pd.DataFrame, data: xr.Dataset) -> pd.DataFrame:
    """The standard errors are taken across people, since one person's responses are not independent."""
    behind = people.sub(people[people.sum().idxmax()], axis=0)
    for name, error, values in [("elpd_loo", "se", people), ("difference", "difference_se", behind)]:
        table[name] = values.sum()
        table[error] = values.std() * np.sqrt(values.count())
    table["max_pareto_k"] = [np.nan, *data["pareto_k"].max((PARTICIPANT, "trial")).values]
    unreliable = data.get("unreliable", data["pareto_k"] > MAX_K)  # a stored fit may have been judged by k alone
    table["high_k"] = [0, *unreliable.sum((PARTICIPANT, "trial")).values]
    table["best_by_loo"] = winners("elpd_loo", people).value_counts().reindex(table.index, fill_value=0)
    return table.drop(columns="log_likelihood").sort_values("elpd_loo", ascending=False, kind="stable")


def cautions(candidate: Candidate, fitted: Fitted, people: People, method: str) -> Iterator[str]:
    """Everything that should be known before this fit's numbers are used."""
    answered = people.observed.answered.any(1)
    yield from identifiability.find(candidate, fitted.probe).cautions
    for each, chosen in zip(candidate.free, fitted.people.estimates.on_bound.T & answered, strict=True):
        if chosen.any():
            whom = "" if method == "pooled" else f" for {_name_people(people, chosen)}"
            span = f"{each.from_unit(0):g} to {each.from_unit(1):g}"
            yield f"{candidate.name}: {each.name} is on a bound of its search range ({span}){whom}"
    yield from failures(candidate, fitted, people)
    for name, raised in fitted.people.raised.items():
        if (raised & answered).any():
            yield f"{candidate.name}, for {_name_people(people, raised & answered)}: {candidate.learner.cautions[name]}"
    if candidate.learner.random:
        fresh = fitted.people.with_fresh_runs.sum()
        yield (
            f"{candidate.name} is random, so its choices were averaged over {candidate.runs} runs. Its "
            f"log-likelihood is {fitted.people.pointwise.sum():.2f} with those, and {fresh:.2f} "
            f"with fresh ones; if that difference matters, raise runs with {argument('parameters')}"
        )


def failures(candidate: Candidate, fitted: Fitted, people: People) -> Iterator[str]:
    """Where the computation itself fell short."""
    found = fitted.people.estimates
    if fitted.posterior and fitted.left_out:
        yield from _of_sampling(candidate.name, fitted.posterior, fitted.left_out, people)
    elif (lost := people.observed.answered.any(1) & ~found.converged).any():
        yield (
            f"{candidate.name}: the search did not converge for {_name_people(people, lost)}; "
            f"try more {argument('starts')}"
        )
    yield from _of_accuracy(candidate, found.value, people)


def _of_sampling(name: str, posterior: sampling.HierarchicalDraws, left_out: LeftOut, people: People) -> Iterator[str]:
    if not posterior.mixed:
        yield (
            f"{name}: the sampler has not converged, so do not use this fit. R-hat reaches {posterior.rhat.max():.3f} "
            f"(it should be under {MAX_RHAT}), the least ESS is {posterior.least_ess:.0f} (it should be "
            f"{MIN_ESS}), and there are {posterior.diverging.sum()} divergences. "
            f"Raise {argument('draws')}, or fix a parameter with {argument('parameters')}"
        )
    if not posterior.error <= MAX_ERROR:
        yield (
            f"{name}: integrating over people has not converged, so the group's estimates may be off by "
            f"{posterior.error:.2f} of their standard deviations (the aim is {MAX_ERROR}). "
            f"Fix a parameter with {argument('parameters')}"
        )
    if (coarse := posterior.personal_error > MAX_ERROR).any():
        yield f"{name}: the estimates for {_name_people(people, coarse)} are rough, as the grid is too coarse for them"
    if high := int(left_out.unreliable.sum()):
        yield (
            f"{name}: LOO is unreliable for {high:,} of the responses, whose weights are uneven and whose "
            f"Pareto k exceeds {largest_k(posterior.diverging.size):.2f}"
        )


def _of_accuracy(candidate: Candidate, values: Array, people: People) -> Iterator[str]:
    """The learner's own check, which a search may have left behind."""
    for schedule, own in zip(people.schedules, values, strict=True):
        try:
            candidate.learner.check(candidate.fixed | dict(zip(candidate.names, own, strict=True)), schedule.trials)
        except InputError as error:
            yield f"{candidate.name}, at the estimates for participant {schedule.group!r}: {error}"
            return


def silent(people: People) -> Iterator[str]:
    """The caution about people who never answered, if there are any."""
    if (never := ~people.observed.answered.any(1)).any():
        yield f"there are no responses from {_name_people(people, never)}; they add nothing to any score"


def _name_people(people: People, chosen: Array) -> str:
    """How many people are `chosen`, and the first few."""
    ids = [people.ids[index] for index in np.flatnonzero(chosen)]
    return f"{len(ids)} of {len(people.ids)} people ({', '.join(ids[:3])}{', ...' * (len(ids) > 3)})"
