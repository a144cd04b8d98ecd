"""The whole `cuewise compare` process: against NUTS at each trial, and as designs grow."""

import tempfile
import time
from pathlib import Path
from statistics import median

import jax
import numpy as np
from numpyro.infer import MCMC, NUTS
from timing import process, report

import cuewise
from cuewise.generative.models.shared_variance import shared_variance

SAMPLE = (10, 30, 50, 70)  # the indices at which NUTS is timed


def fresh_nuts() -> float:
    """The seconds for all trials of blocking-inattention, as a NumPyro user would first write it."""
    trials, times = cuewise.load_design("blocking-inattention").schedules()[0].trials, []
    for index in (0, *SAMPLE):  # the first run warms JAX up, and is not counted
        start = time.perf_counter()
        with jax.enable_x64(True):
            mcmc = MCMC(
                NUTS(shared_variance),
                num_warmup=1000,
                num_samples=1000,
                num_chains=4,
                chain_method="sequential",
                progress_bar=False,
            )
            mcmc.run(jax.random.key(index), trials.before(index))
            jax.block_until_ready(mcmc.get_samples())
        times.append(time.perf_counter() - start)
    return float(np.mean(times[1:])) * trials.sizes.trials


def main() -> None:
    jax.config.update("jax_enable_compilation_cache", False)  # both sides start with nothing cached
    with tempfile.TemporaryDirectory() as scratch:
        cold, memory = median(process("compare", "blocking-inattention") for _ in range(3))
        report(f"with nothing cached ({memory:.2f} GB), against NUTS", cold, fresh_nuts(), 80)

        longer, wider = Path(scratch, "longer.toml"), Path(scratch, "wider.toml")
        longer.write_text(cuewise.load_design("blocking-inattention").source.replace("repeat = 10", "repeat = 100"))
        ring = [f"C{cue}.C{(cue + 1) % 32} -> {'I' if cue < 16 else 'II'}" for cue in range(32)]
        wider.write_text(f'[[stage]]\nname = "ring"\nrepeat = 2\ntrials = {ring}')
        for name, design in (("ten times the trials", longer), ("32 connected cues, 64 trials", wider)):
            taken, memory = process("compare", str(design))
            print(f"{name}: {taken:.1f} s, {taken / cold:.1f} times as long, {memory:.2f} GB")


if __name__ == "__main__":
    main()
