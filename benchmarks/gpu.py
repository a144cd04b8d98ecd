"""The batched learners and the general reference on a GPU, against the same machine's processor.

It needs a JAX with CUDA. Each device has a process of its own, and each time is from after compiling. Both start from
the same seed, so they should agree to rounding error; if the reference takes another path, within its own error.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from timing import seconds

import cuewise
from cuewise.generative.trials import Trials, stack
from cuewise.inference.jax_helpers import keys
from cuewise.inference.reference.general.one_pass import GENERAL
from cuewise.inference.reference.summaries import FIRST_DRAWS, Reference
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner
from cuewise.inference.runner import run

SETS = {
    DEFAULT_LEARNER: 10_000,
    "exit": 10_000,
    "mean-field:shared-variance": 256,
    "assumed-density:shared-variance": 256,
    "particles:shared-variance": 32,
}
SPREAD = 0.2  # of the parameters' logarithms, around their defaults

type Measured = tuple[float, np.ndarray, np.ndarray]  # seconds, choice probabilities, and their Monte Carlo errors


def batched(name: str, trials: Trials) -> Measured:
    learner = find_learner(name)
    rng = np.random.default_rng(0)
    values = learner.values()
    varied = [each.name for each in learner.parameters if each.scale == "log" and not each.static]
    values |= {each: values[each] * rng.lognormal(0, SPREAD, (SETS[name], 1)) for each in varied}
    key = keys(rng, 1)
    found = []
    time = seconds(lambda: found.append(run(learner, values, stack([trials]), key, ("probability",))), 1)
    return time, found[-1]["probability"], np.zeros(1)


def general(trials: Trials) -> Measured:
    learner = find_learner(DEFAULT_LEARNER)
    found = []

    def draw() -> None:
        rng = np.random.default_rng(0)
        reference = Reference(learner.required_model, GENERAL, "softmax", learner.values(), trials, rng, lambda _: 10)
        reference.draw(dict.fromkeys(range(trials.sizes.trials), FIRST_DRAWS))
        found[:] = reference.summaries.values()

    time = seconds(draw, 1)
    return time, np.array([each.probability for each in found]), np.array([each.mcse for each in found])


def on(platform: str) -> dict[str, Measured]:
    os.environ["JAX_PLATFORMS"] = platform
    trials = cuewise.load_design("learned-predictiveness").schedules()[0].trials
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        jobs = {f"{name}, {sets:,} sets": process.submit(batched, name, trials) for name, sets in SETS.items()}
        jobs["the general reference, every trial"] = process.submit(general, trials)
        return {name: job.result() for name, job in jobs.items()}


def main() -> None:
    gpu, processor = on("cuda"), on("cpu")
    for name, (time, found, error) in gpu.items():
        baseline, expected, expected_error = processor[name]
        gap, most = abs(found - expected).max(), np.hypot(error, expected_error).max()
        print(f"{name}: {time:.3g} s against {baseline:.3g} s, {baseline / time:.2f} times", end="; ")
        print(f"they differ by up to {gap:.1e}, with errors up to {most:.1e}")


if __name__ == "__main__":
    main()
