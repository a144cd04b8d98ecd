"""How the discrete models see a trial's outcomes.

Kruschke (2006) has two outcomes, exactly one of which comes on every trial. `joint` coding keeps that: the outcomes
are the values of one variable. `separate` coding, our extension, makes each outcome a yes-or-no variable of its
own, so that a trial may have none, or several. A design with one outcome is the same under both.
"""

import numpyro
from numpyro.distributions import Bernoulli, Multinomial

from cuewise.generative.parameters import Parameter
from cuewise.generative.trials import Array, Trials

OUTCOME_CODING = Parameter(
    "outcome_coding",
    "joint",
    "outcomes exclude each other, as in the paper, or each comes or not separately",
    choices=("joint", "separate"),
    static=True,
)


def observe(trials: Trials, probability: Array, exclusive: bool) -> Array:
    """Observe, or else generate, the outcomes (trial, outcome) that get feedback."""
    if exclusive:
        # A trial without feedback holds only zeros. It is masked, but would not pass validation.
        outcome = Multinomial(1, probability, validate_args=False).mask(trials.feedback.any(-1))
    else:
        outcome = Bernoulli(probability).mask(trials.feedback).to_event(1)
    return numpyro.sample("outcome", outcome, obs=trials.outcomes)
