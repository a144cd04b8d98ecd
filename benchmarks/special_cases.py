"""What was derived by hand for one model, against the general machinery. It is kept only where it is clearly better.

Samplers are compared on every trial of a design, with nothing compiled, at the draws with which they begin.
Learners are compared once compiled, in 200 runs of `inverse-base-rate-3`.
"""

import time
from functools import partial

import jax
import numpy as np
from timing import seconds

import cuewise
from cuewise.generative.trials import stack
from cuewise.inference import runner
from cuewise.inference.jax_helpers import keys
from cuewise.inference.reference.sampler_choice import applicable
from cuewise.inference.reference.summaries import FIRST_DRAWS, Reference
from cuewise.inference.registry import find_learner

SAMPLED = [
    ("rational", "highlighting"),
    ("rational", "inverse-base-rate"),
    ("locally-bayesian", "highlighting"),
    ("sparse-attention", "highlighting"),
    ("probit-attention", "highlighting"),
    ("bayesian-derived-attention", "highlighting"),
    ("bayesian-derived-attention", "blocking-inattention"),
]
LEARNERS = {
    "posterior:conjugate-regression": ("assumed-density:conjugate-regression", {}),
    "rational-particles": ("particles:clustering", {"particles": 100}),
}


def sampled(name: str, design: str, sampler_name: str) -> str:
    learner = find_learner(name)
    model, values = learner.required_model, learner.values(with_model=True)
    trials = cuewise.load_design(design).schedules()[0].trials
    sampler = applicable(model, sampler_name, values, [trials])[0]
    reference = Reference(model, sampler, learner.response, values, trials, np.random.default_rng(0), lambda draws: 10)
    start = time.perf_counter()
    reference.draw(dict.fromkeys(range(trials.sizes.trials), FIRST_DRAWS))
    error = max(each.mcse.max() for each in reference.summaries.values())
    return f"{time.perf_counter() - start:.1f} s, to an error of {error:.4f}"


def running(name: str, parameters: dict) -> float:
    learner = find_learner(name)
    design = cuewise.load_design("inverse-base-rate-3")
    trials = stack([design.schedules(run=run)[0].trials for run in range(1, 201)])
    run = partial(runner.run, learner, learner.values(parameters), trials, keys(np.random.default_rng(0), 200))
    return seconds(partial(run, runner.CHOICES), repeats=1)


def main() -> None:
    jax.config.update("jax_enable_compilation_cache", False)
    for name, design in SAMPLED:
        own, general = (sampled(name, design, sampler) for sampler in ("auto", "general"))
        print(f"{find_learner(name).required_model.name} on {design}: its own {own}; general {general}", flush=True)
    for name, (derived, parameters) in LEARNERS.items():
        print(f"{derived} takes {running(derived, parameters) / running(name, {}):.1f} times as long as {name}")


if __name__ == "__main__":
    main()
