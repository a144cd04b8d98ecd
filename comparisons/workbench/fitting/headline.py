"""A fit's result in sentences that can be quoted: the lead with its error, and whatever speaks against it."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr
from scipy import stats

from cuewise.comparisons.workbench.fitting import model_comparison
from cuewise.comparisons.workbench.fitting.averages import PEOPLE
from cuewise.comparisons.workbench.fitting.maximum_likelihood import TAIL
from cuewise.comparisons.workbench.fitting.model_comparison import Lead
from cuewise.generative.errors import listed

NAMES = {"aic": "AIC", "bic": "BIC", "elpd_loo": "LOO"}


def of_ranking(data: xr.Dataset, method: str) -> Iterator[str]:
    """Who leads, by how much, and whether the other criteria agree."""
    ranked = model_comparison.ranked(data)
    if diverged := [str(name) for name in data["learner"].values if name not in ranked["learner"]]:
        yield f"{listed(diverged)} diverged, and cannot be ranked."
    if not ranked.sizes["learner"]:
        return
    main, *others = model_comparison.leads(ranked, method)
    yield f"{main.learner} leads {main.against} by {_by_how_much(main)}."
    for other in others:
        if other.learner != main.learner:
            yield f"{NAMES[other.criterion]} disagrees: it favours {other.learner}, by {_by_how_much(other)}."
    if scores := model_comparison.criteria(ranked, method):
        best_for = model_comparison.winners(main.criterion, scores[main.criterion]).value_counts()
        if best_for.max() > best_for.get(main.learner, 0):
            yield (
                f"Counting people disagrees: by {NAMES[main.criterion]}, {best_for.idxmax()} is the best for "
                f"{best_for.max()} of {best_for.sum()}, and {main.learner} for {best_for.get(main.learner, 0)}."
            )
    if not (converged := ranked["converged"].values[:, ranked["responses"].values > 0].all(1)).all():
        names = listed(ranked["learner"].values[~converged])
        yield f"Not every fit of {names} converged, so this ranking may be wrong."


def _by_how_much(lead: Lead) -> str:
    size = f"{lead.lead:,.1f} in {NAMES[lead.criterion]}"
    if lead.people < 2:
        return size
    text = f"{size}, with a standard error of {lead.se:,.1f} over {lead.people:,} people"
    if lead.lead <= stats.t.isf(TAIL, lead.people - 1) * lead.se:
        return f"{text}, so that lead could be chance"
    return text


def of_effects(effects: pd.DataFrame) -> Iterator[str]:
    """For each of the design's effects, whether the people show it, and which learners do."""
    for effect, rows in effects.dropna(subset="size").groupby("effect", sort=False):
        sources = rows.groupby("source", sort=False).agg(shown=("shown", "all"), size=("size", "min"))
        people = sources.loc[PEOPLE]
        learners = sources.drop(PEOPLE)
        error = rows[rows["source"] == PEOPLE].sort_values("size")["se"].iloc[0]
        verb = "show" if people["shown"] else "do not reliably show"
        parts = [f"The people {verb} the effect {effect} ({people['size']:z.2f}, standard error {error:.2f})."]
        for opening, which in (("It is shown by", learners["shown"]), ("It is not shown by", ~learners["shown"])):
            if which.any():
                sizes = [f"{name} ({size:z.2f})" for name, size in learners["size"][which].items()]
                parts.append(f"{opening} {listed(sizes)}.")
        yield " ".join(parts)
