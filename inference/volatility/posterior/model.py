"""Volatile regression, with its sampler."""

from cuewise.generative.errors import InputError
from cuewise.generative.models.regression import NOISE_VARIANCE, START_VARIANCE
from cuewise.generative.models.volatile import FIRST_VOLATILITY, VOLATILITY_RATE, volatile_regression
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.input_checks import check_conditioning
from cuewise.inference.model import Model
from cuewise.inference.quantities import CUE, OUTCOME, WEIGHT, Quantity
from cuewise.inference.volatility.posterior.sampler import PARTICLE_FILTERS

VOLATILITY = Quantity("volatility", (CUE, OUTCOME), "Volatility", "positive")


def moments(parameters: Values, trials: Trials) -> dict[str, Array]:
    """The latest step is not yet observed, so it has the tail of 1/ε, or of its root for a weight."""
    order = (1 - parameters["volatility_rate"]) / (2 * parameters["volatility_rate"])
    return {"volatility": order, "weight": 2 * order}


def check_precision(parameters: Values, trials: Trials) -> None:
    widest = parameters["prior_variance"] + parameters["first_volatility"] * trials.sizes.trials
    check_conditioning(trials, widest, parameters["noise_variance"], "prior_variance and first_volatility")


def check(parameters: Values, trials: Trials) -> None:
    check_precision(parameters, trials)
    if moments(parameters, trials)["weight"] <= 1:
        raise InputError(
            "at a volatility_rate of 0.5 or more, the steps of the volatile-regression model have such heavy tails "
            "that its prediction has no mean. Use a lower one, or run the learner alone"
        )


VOLATILE_REGRESSION = Model(
    name="volatile-regression",
    summary="Weights that drift, at a rate that itself drifts (Piray & Daw, 2020)",
    citation="after Piray & Daw, 2020",
    declaration=volatile_regression,
    parameters=(START_VARIANCE, NOISE_VARIANCE, FIRST_VOLATILITY, VOLATILITY_RATE),
    quantities=(WEIGHT, VOLATILITY),
    samplers=(PARTICLE_FILTERS,),
    independent_outcomes=True,
    check=check,
    moments=moments,
)
