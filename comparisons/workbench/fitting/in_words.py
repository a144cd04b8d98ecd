"""How learners were fitted, and what a fit's terms mean: the words that `fit` and `recover` share."""

from collections.abc import Iterator
from math import exp
from typing import Any

from cuewise.comparisons.reports import methods, terms
from cuewise.comparisons.workbench.fitting.hierarchical.model import CENTRE, LOG_SD
from cuewise.comparisons.workbench.fitting.search import ROUND, SAME, STARTS
from cuewise.generative.errors import listed
from cuewise.inference.model import CHAINS

TERMS = terms.TERMS | {
    "guessing": "The baseline: choices at random among the possible outcomes, and ratings that ignore the cues.",
    "log_likelihood": "The log of the probability of the responses. Higher is better.",
    "aic, bic, AIC, BIC": "−2 × the log-likelihood, plus a charge for each parameter. Lower is better.",
    "elpd_loo, LOO": "Leave-one-out cross-validation: how well each response is predicted from all the others. Higher "
    "is better.",
    "best_by_aic, best_by_bic, best_by_loo": "How many people the learner explains best, by that criterion.",
    "typical": "The median of people's estimates; in a pooled fit the one estimate, and in a hierarchical fit the "
    "group's centre.",
    "low, high": "The ends of a 95% interval.",
    "exceedance": "The probability that the learner is the commonest, without allowing that all may be equally common.",
    "response_scale": "How sharply choices follow predictions. Higher is less random.",
    "lapse": "The share of responses that are pure guesses.",
}


def of_fitting(summary: dict[str, Any]) -> Iterator[str]:
    """The ranges, the search or the priors, and what was counted."""
    inputs = summary["inputs"]
    if inputs["score"]:
        yield f"Every trial taught the learners, but only the responses in {listed(inputs['score'])} were counted."
    if any(name.endswith(".rating_sd") for name in (*inputs["fitted"], *inputs["fixed"])):
        yield (
            "A rating was taken to be normal about a linear function of the prediction, and censored at the ends of "
            "the scale if it had any."
        )
    names = [name.rpartition(".")[2] for name in (*inputs["fitted"], *inputs["fixed"])]
    measures = [name.removesuffix("_intercept") for name in names if name.endswith("_intercept")]
    if measures := [name for name in dict.fromkeys(measures) if name != "rating" and f"{name}_sd" in names]:
        yield (
            f"Each measure ({listed(measures)}) was taken to be normal about a linear function of its belief. "
            "A share was compared with that belief's share among the cues shown, and censored at 0 and 1."
        )
    yield from methods.ranges("The free parameters, with their ranges, were", inputs["fitted"])
    yield from methods.values("The fixed parameters were", inputs["fixed"])
    if inputs["fitted"]:
        yield from _hierarchical(inputs) if inputs["method"] == "hierarchical" else _likelihood(summary)


def _likelihood(summary: dict[str, Any]) -> Iterator[str]:
    inputs = summary["inputs"]
    whom = "to each person" if inputs["method"] == "ml" else "as one set of parameters for everyone"
    starts = inputs["starts"]
    yield (
        f"They were fitted {whom} by maximum likelihood, with local searches from at least "
        f"{methods.counted(starts or int(STARTS.default), 'start')} and basin hopping. A fit counted as converged if "
        f"its best peak was found twice, to within {SAME:g} in log-likelihood. The 95% intervals are by profile "
        "likelihood."
    )
    if random := [each["name"] for each in summary["learners"] if each["random"]]:
        fewer = "" if starts else f", the search had {ROUND} starts,"
        yield f"For {listed(random)}, choice probabilities were averaged over runs{fewer} and there are no intervals."


def _hierarchical(inputs: dict[str, Any]) -> Iterator[str]:
    yield (
        "They were fitted hierarchically. Each person's place along each range was Φ(score), and scores were normal "
        f"within the group, with the priors Normal({CENTRE[0]:g}, {CENTRE[1]:g}) on their mean and "
        f"LogNormal(log {exp(LOG_SD[0]):g}, {LOG_SD[1]:g}) on their standard deviation. People's parameters were "
        f"integrated out by {inputs['integration']}, and the group's were sampled by the No-U-Turn Sampler "
        f"(Hoffman & Gelman, 2014), in {CHAINS} chains of {inputs['draws']:,} draws."
    )


def of_fit(summary: dict[str, Any], sequences: int, responses: int) -> Iterator[str]:
    inputs = summary["inputs"]
    results = summary["results"]
    yield (
        f"The data, {inputs['data']}, had {methods.counted(responses, 'counted response')} in "
        f"{methods.counted(sequences, 'sequence')} of trials, each of which a learner followed in its own order."
    )
    yield from of_fitting(summary)
    if not summary["converged"]:
        yield "Not every fit converged."
    criterion = "AIC and BIC"
    if "elpd_loo" in results["comparison"][0]:
        criterion = "leave-one-out cross-validation over responses, with Pareto-smoothed importance sampling"
    yield f"The comparison included random guessing, and was by {criterion}."
    if results["selection"]:
        yield (
            "How common each learner is was estimated by random-effects model selection (Stephan et al., 2009; "
            "Rigoux et al., 2014)."
        )
    if tests := dict.fromkeys(row["test"] for row in results["contrasts"]):
        yield f"Differences between conditions have uncorrected 95% intervals ({listed(tests)})."
