"""The built-in learners and models, and the methods that derive a learner from a model, by name."""

import os
from collections.abc import Callable
from functools import lru_cache

from cuewise.generative.arguments import several
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.inference.attention_network.globally_bayesian import GLOBALLY_BAYESIAN
from cuewise.inference.attention_network.locally_bayesian import LOCALLY_BAYESIAN
from cuewise.inference.clustering.particle_filter import RATIONAL_PARTICLES
from cuewise.inference.clustering.rational import RATIONAL
from cuewise.inference.declared_models import BELIEF_NETWORK, COMPETITIVE_COMBINATION, SEPARATE_VARIANCE
from cuewise.inference.derived.assumed_density import assumed_density
from cuewise.inference.derived.local_map import local_map
from cuewise.inference.derived.mean_field import mean_field
from cuewise.inference.derived.particles import particles
from cuewise.inference.derived.posterior import posterior
from cuewise.inference.extensions.change_points import CHANGE_POINT_ATTENTION
from cuewise.inference.extensions.drifting import DRIFTING_ATTENTION
from cuewise.inference.extensions.probit import PROBIT_ATTENTION
from cuewise.inference.extensions.sparse import SPARSE_ATTENTION
from cuewise.inference.latent_cause.latent_cause import LATENT_CAUSE
from cuewise.inference.learner import Learner
from cuewise.inference.model import Model
from cuewise.inference.noisy_or.noisy_or import NOISY_OR
from cuewise.inference.regression.bayesian_regression import BAYESIAN_REGRESSION
from cuewise.inference.regression.delta_rule import LE_PELLEY, RESCORLA_WAGNER
from cuewise.inference.regression.diagonal_kalman import DIAGONAL_KALMAN
from cuewise.inference.regression.kalman import KALMAN
from cuewise.inference.rivals.alcove import ALCOVE
from cuewise.inference.rivals.associability import ASSOCIABILITY
from cuewise.inference.rivals.compact import COMPACT
from cuewise.inference.rivals.esber_haselgrove import ESBER_HASELGROVE
from cuewise.inference.rivals.exit import EXIT
from cuewise.inference.rivals.le_pelley_hybrid import LE_PELLEY_HYBRID
from cuewise.inference.rivals.mackintosh import MACKINTOSH
from cuewise.inference.rivals.pearce import PEARCE
from cuewise.inference.rivals.pearce_hall import PEARCE_HALL
from cuewise.inference.shared_variance.derived_attention import BAYESIAN_DERIVED_ATTENTION
from cuewise.inference.shared_variance.particle_filter import DERIVED_ATTENTION_PARTICLES
from cuewise.inference.user_files import load_learner, load_model, names_file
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
        LATENT_CAUSE,
        EXIT,
        COMPACT,
        MACKINTOSH,
        PEARCE_HALL,
        ASSOCIABILITY,
        LE_PELLEY_HYBRID,
        ESBER_HASELGROVE,
        PEARCE,
        ALCOVE,
    )
}
MODELS = {learner.model.name: learner.model for learner in LEARNERS.values() if learner.model}
MODELS |= {model.name: model for model in (SEPARATE_VARIANCE, COMPETITIVE_COMBINATION, BELIEF_NETWORK)}
METHODS: dict[str, Callable[[Model], Learner]] = {
    "posterior": posterior,
    "mean-field": mean_field,
    "assumed-density": assumed_density,
    "particles": particles,
    "local-map": local_map,
}
DEFAULT_LEARNER = BAYESIAN_DERIVED_ATTENTION.name


def find_learner(learner: str | Learner | Model) -> Learner:
    """The learner itself; or the one named NAME, `METHOD:MODEL` or `my_file.py:name`. A model means its posterior."""
    if isinstance(learner, Learner):
        return learner
    if isinstance(learner, Model):
        return derive("posterior", learner)
    if not isinstance(learner, str | os.PathLike):
        listed = list(several("learner", learner))
        if len(listed) == 1 and isinstance(listed[0], str | Learner | Model):
            return find_learner(listed[0])
        raise InputError(
            f"{argument('learner')} must be one name or one Learner, not {learner!r}; for several, call once for each"
        )
    text = str(learner)
    method, _, model = text.partition(":")
    if method in METHODS and model:
        return derive(method, find_model(model))
    if names_file(text):
        if len(method) > 1 and names_file(model) and not os.path.exists(text.rpartition(".py")[0] + ".py"):  # noqa: PTH110
            raise unknown("method", method, METHODS, text)  # one letter would be a drive
        return find_learner(load_learner(text, LEARNERS.values()))
    if model:
        raise unknown("method", method, METHODS, text)
    if text in METHODS:
        raise InputError(f"{text} is a method, so give it a model, as in {text}:shared-variance or {text}:my_file.py")
    if text in MODELS and text not in LEARNERS:
        example = f"{'particles' if MODELS[text].multimodal else 'posterior'}:{text}"
        raise InputError(f"{text} is a model, so give it a method ({', '.join(METHODS)}), as in {example}")
    if text not in LEARNERS:
        raise unknown("learner", text, LEARNERS)
    return LEARNERS[text]


def find_model(model: str | Model) -> Model:
    """The model itself, the built-in one of this name, or a user's own, named as `my_file.py:name`."""
    if isinstance(model, Model):
        return model
    if names_file(str(model)):
        return load_model(str(model), LEARNERS.values())
    if str(model) not in MODELS:
        raise unknown("model", model, MODELS)
    return MODELS[model]


@lru_cache(maxsize=128)  # the same learner each time, so that it compiles once
def derive(method: str, model: Model) -> Learner:
    return METHODS[method](model)
