"""`fit`: fit learners to people's responses, and compare them."""

import os
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from cuewise.comparisons.fitting import hierarchy, scoring
from cuewise.comparisons.fitting.candidates import Candidate, candidate_inputs, candidates
from cuewise.comparisons.fitting.fit_result import COLUMNS, Fit
from cuewise.comparisons.fitting.study import Fitted, Method, fit_all
from cuewise.comparisons.names import refuse_taken
from cuewise.comparisons.space import Ranges
from cuewise.generative.load_people import load_people
from cuewise.generative.parameters import Values
from cuewise.generative.people import People
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.inference.learner import Learner
from cuewise.inference.registry import DEFAULT_LEARNER


def fit(
    data: str | os.PathLike | pd.DataFrame | People,
    learner: str | Learner | Sequence[str | Learner] = DEFAULT_LEARNER,
    *,
    method: str = "ml",
    parameters: Values | None = None,
    search: Ranges | None = None,
    lapse: bool = False,
    scale_responses: bool = False,
    starts: int | None = None,
    draws: int | None = None,
    seed: int = DEFAULT_SEED,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
) -> Fit:
    """Fit one learner, or a list of them, to people's responses.

    `data` is a table with cuewise's own column names, a folder of them, or what `load_people` returns. `method` is
    "ml" (each person alone, from several `starts`), "pooled" or "hierarchical" (with `draws` a chain).
    `parameters` fixes parameters by name, and the rest are fitted within their search ranges, which `search`
    can replace with (low, high). `lapse` also fits a lapse rate, and `scale_responses`
    a response scale for learners that have none. `scheduler` is the address of a dask scheduler,
    and `resume` a folder in which finished work is kept.

    >>> rows = pd.DataFrame({"cues": ["A", "B", "A"], "outcome": ["I", "II", "I"], "response": ["II", "II", "I"]})
    >>> fit(rows, "rescorla-wagner", parameters={"rate": 0.5, "response_scale": 2}).fits["log_likelihood"].round(3)[0]
    np.float64(-1.7)
    """
    chosen = candidates(learner, parameters, search=search, lapse=lapse, scale_responses=scale_responses)
    for each in chosen:
        refuse_taken(each.name, "parameter", each.defaults, COLUMNS)
    how, people = Method.read(method, starts, draws, seed), load_people(data)
    fits = fit_all([(each, people) for each in chosen], how, scheduler, resume)
    pairs = list(zip(chosen, fits, strict=True))

    scores = scoring.score(chosen, fits, people, method).merge(_observed(people, fits), join="exact", compat="equals")
    results = {
        "understood": str(people),
        "comparison": scoring.ranking(scores, method).to_dict("records"),
        "group": [{"learner": each.name} | row for each, own in pairs for row in _group(each, own, people, method)],
        "sampling": {each.name: own.posterior.diagnostics() for each, own in pairs if own.posterior},
    }
    trees = {
        each.name: hierarchy.as_tree(each, own.posterior, people.ids, people.responses, own.left_out.pointwise)
        for each, own in pairs
        if own.posterior and own.left_out
    }
    posterior = (xr.DataTree.from_dict(trees) if len(chosen) > 1 else trees[chosen[0].name]) if trees else None
    inputs = {"data": people.name, "data_digest": people.digest, **how.inputs(), **candidate_inputs(chosen)}
    cautions = [*scoring.silent(people), *(text for pair in pairs for text in scoring.cautions(*pair, people, method))]
    converged = scores["converged"].values[:, scores["responses"].values > 0].all()
    return Fit.build(inputs, seed, scores, results, cautions, posterior, converged=converged)


def _observed(people: People, fits: Sequence[Fitted]) -> xr.Dataset:
    """What each person saw and did, and what each learner expects of them."""
    length, outcomes = people.responses.shape[1], len(people.answers) - 1
    answers, each = people.answers[: max(outcomes, 2)], ("participant", "trial")

    def padded(part: str) -> np.ndarray:
        return np.array([getattr(own, part) + ("",) * (length - len(own)) for own in people.schedules], object)

    feedback = people.trials.feedback.any(-1)
    given = people.trials.outcomes != 0
    variables = {
        "stage": (each, padded("stages")),
        "cues": (each, padded("labels")),
        "feedback": (each, feedback),
        "response": (each, people.responses),
        "correct": ((*each, "answer"), np.dstack([given, feedback & ~given.any(-1)])[..., : len(answers)]),
        "probability": (("learner", *each, "answer"), [own.people.choices[..., : len(answers)] for own in fits]),
    }
    return xr.Dataset(variables, {"trial": np.arange(1, length + 1), "answer": np.array(answers, str)})


def _group(candidate: Candidate, fitted: Fitted, people: People, method: str) -> list[dict]:
    if fitted.posterior:
        return hierarchy.group_rows(candidate, fitted.posterior)
    found = fitted.people.estimates
    if method == "pooled":
        columns = {"typical": found.value[0], "low": found.low[0], "high": found.high[0]}
    else:
        quartiles = np.quantile(found.value[(people.responses >= 0).any(1)], [0.5, 0.25, 0.75], 0)
        columns = dict(zip(("typical", "lower_quartile", "upper_quartile"), quartiles, strict=True))
    return pd.DataFrame({"parameter": candidate.names} | columns).to_dict("records")
