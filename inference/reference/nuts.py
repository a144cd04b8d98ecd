"""NumPyro's No-U-Turn Sampler (Hoffman & Gelman, 2014) on a declaration, which serves any continuous model."""

from typing import Any

import jax
import jax.numpy as jnp
from numpyro.infer import NUTS as NumPyroNUTS
from numpyro.infer import init_to_sample

from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.sites import is_discrete, latent
from cuewise.inference.model import Sampler, at_trial
from cuewise.inference.reference.evidence import conditioned
from cuewise.inference.reference.kernel import Kernel, Problem
from cuewise.inference.rewriting import LABEL
from cuewise.inference.validation import checked_trace

WARMUP = 500
MAX_TRIALS = 5000


def _begin(problem: Problem, key: Array) -> tuple[NumPyroNUTS, Any]:
    kernel = NumPyroNUTS(
        conditioned(problem.model, problem.index), target_accept_prob=0.9, init_strategy=init_to_sample
    )
    return kernel, kernel.init(key, WARMUP, model_args=(problem.trials,), model_kwargs=problem.parameters)


def _start(problem: Problem, key: Array) -> Any:
    sites = checked_trace(problem.model, problem.parameters, problem.trials, key)
    for name in (name for name, site in latent(sites).items() if is_discrete(site)):
        cannot = (
            "can neither enter nor leave the point mass in"
            if name.startswith(LABEL)
            else "cannot move the discrete site"
        )
        raise InputError(
            f"NUTS {cannot} {name.removeprefix(LABEL)!r} of the {problem.model.name} model. "
            f"Use {argument('sampler', 'general')}"
        )
    return jax.tree.map(lambda leaf: jnp.array(leaf, leaf.dtype), jax.tree.map(jnp.asarray, _begin(problem, key)[1]))


def _sweep(problem: Problem, state: Any, key: Array) -> tuple[Any, dict[str, Array]]:
    kernel, _ = _begin(problem, key)  # NumPyro builds its kernel in `init`; the compiler drops the unused state
    arguments = (problem.trials,), problem.parameters
    state = kernel.sample(state, *arguments)
    sites = kernel.postprocess_fn(*arguments)(state.z)
    statistics = {"diverging": state.diverging, "nuts_energy": state.energy}  # a model may have an "energy" of its own
    return state, at_trial(problem.model, sites, problem.index) | statistics


def _check(parameters: Values, trials: Trials) -> None:
    if trials.sizes.trials > MAX_TRIALS:
        raise InputError(f"NUTS takes up to {MAX_TRIALS:,} trials, and this design has {trials.sizes.trials:,}")


# NUTS averages raw draws, with nothing integrated out: an error of .003 would take it some 100,000 of them a trial.
NUTS = Sampler("nuts", "NUTS", Kernel(_start, _sweep, warmup=WARMUP).sample, _check, target_mcse=0.01, max_draws=16_000)
