"""The built-in learners, by name. Their models are the built-in models."""

import os

from cuewise.generative.arguments import several
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.inference.attention_network.globally_bayesian import GLOBALLY_BAYESIAN
from cuewise.inference.attention_network.locally_bayesian import LOCALLY_BAYESIAN
from cuewise.inference.clustering.particle_filter import RATIONAL_PARTICLES
from cuewise.inference.clustering.rational import RATIONAL
from cuewise.inference.extensions.change_points import CHANGE_POINT_ATTENTION
from cuewise.inference.extensions.drifting import DRIFTING_ATTENTION
from cuewise.inference.extensions.probit import PROBIT_ATTENTION
from cuewise.inference.extensions.sparse import SPARSE_ATTENTION
from cuewise.inference.learner import Learner
from cuewise.inference.noisy_or.noisy_or import NOISY_OR
from cuewise.inference.posterior_learners import PREFIX, find_posterior
from cuewise.inference.regression.bayesian_regression import BAYESIAN_REGRESSION
from cuewise.inference.regression.delta_rule import LE_PELLEY, RESCORLA_WAGNER
from cuewise.inference.regression.diagonal_kalman import DIAGONAL_KALMAN
from cuewise.inference.regression.kalman import KALMAN
from cuewise.inference.rivals.alcove import ALCOVE
from cuewise.inference.rivals.associability import ASSOCIABILITY
from cuewise.inference.rivals.compact import COMPACT
from cuewise.inference.rivals.exit import EXIT
from cuewise.inference.rivals.le_pelley_hybrid import LE_PELLEY_HYBRID
from cuewise.inference.rivals.mackintosh import MACKINTOSH
from cuewise.inference.rivals.pearce import PEARCE
from cuewise.inference.rivals.pearce_hall import PEARCE_HALL
from cuewise.inference.shared_variance.derived_attention import BAYESIAN_DERIVED_ATTENTION
from cuewise.inference.shared_variance.particle_filter import DERIVED_ATTENTION_PARTICLES
from cuewise.inference.user_files import load_learner, names_file
from cuewise.inference.volatility.volatile_kalman import VOLATILE_KALMAN

LEARNERS = {
    learner.name: learner
    for learner in (
        RESCORLA_WAGNER,
        LE_PELLEY,
        BAYESIAN_REGRESSION,
        KALMAN,
        DIAGONAL_KALMAN,
        BAYESIAN_DERIVED_ATTENTION,
        LOCALLY_BAYESIAN,
        GLOBALLY_BAYESIAN,
        RATIONAL,
        RATIONAL_PARTICLES,
        DERIVED_ATTENTION_PARTICLES,
        DRIFTING_ATTENTION,
        CHANGE_POINT_ATTENTION,
        SPARSE_ATTENTION,
        PROBIT_ATTENTION,
        VOLATILE_KALMAN,
        NOISY_OR,
        EXIT,
        COMPACT,
        MACKINTOSH,
        PEARCE_HALL,
        ASSOCIABILITY,
        LE_PELLEY_HYBRID,
        PEARCE,
        ALCOVE,
    )
}
MODELS = {learner.model.name: learner.model for learner in LEARNERS.values() if learner.model}
DEFAULT_LEARNER = BAYESIAN_DERIVED_ATTENTION.name


def find_learner(learner: str | Learner) -> Learner:
    """The learner itself, the built-in one of this name, or a user's own, named as `my_file.py:name`."""
    if isinstance(learner, Learner):
        return learner
    if not isinstance(learner, str | os.PathLike):
        listed = list(several("learner", learner))
        if len(listed) == 1 and isinstance(listed[0], str | Learner):
            return find_learner(listed[0])
        raise InputError(
            f"{argument('learner')} must be one name or one Learner, not {learner!r}; for several, call once for each"
        )
    if names_file(str(learner)):
        return load_learner(str(learner), LEARNERS.values())
    if str(learner).startswith(PREFIX):
        return find_posterior(str(learner), LEARNERS.values())
    if learner not in LEARNERS:
        raise unknown("learner", learner, LEARNERS)
    return LEARNERS[learner]
