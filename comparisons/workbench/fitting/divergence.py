"""What to tell someone whose learner diverges wherever the search looks.

The usual cause is large cues. An update grows with the square of the cues, so a learning rate must shrink by as much.
No learner says which parameter is its rate, so each is tried, and a range is advised only if it works.
"""

import numpy as np

from cuewise.comparisons.space import ParameterSpace
from cuewise.comparisons.workbench.fitting.cohorts import Crowd
from cuewise.comparisons.workbench.fitting.likelihood import Likelihood
from cuewise.generative.errors import argument

RESCALE = "rescale the cues and outcomes to about 1"


def advice(space: ParameterSpace, crowd: Crowd, seed: int) -> str:
    """What would keep the learner from diverging for these people."""
    likelihood = Likelihood(space, crowd, seed)
    factor = 10.0 ** -np.ceil(np.log10(max((crowd.trials.cues**2).sum(-1).max() / 2, 10)))
    for index, parameter in enumerate(space.free):
        low, high = (float(f"{factor * parameter.from_unit(end):.2g}") for end in (0, 1))
        free = space.from_unit(np.full((len(likelihood.everyone), len(space.free)), 0.5))
        free[:, index] *= factor
        if low > 0 and np.isfinite(likelihood.report(free).pointwise).all():
            lower = argument("search", {f"{space.name}.{parameter.name}": (low, high)})
            return f"Lower the range of {parameter.name}, as with {lower}; or {RESCALE}"
    if space.changed:
        return f"Give {', '.join(space.changed)} less extreme values, or {RESCALE}"
    if space.free:
        return f"Try other ranges with {argument('search')}, or {RESCALE}"
    return RESCALE.capitalize()
