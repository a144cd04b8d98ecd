"""The shared-variance reference at all 82 trials of blocking-inattention, against nutpie compiled once.

Both sides are warm, run four chains on the same cores, and get the fewest draws on one ladder that give every weight
and every τ² a bulk ESS of 1,000. Neither side's time includes diagnostics.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import nutpie
import pymc
from timing import report, seconds

import cuewise
from cuewise.generative.trials import Trials
from cuewise.inference.model import CHAINS
from cuewise.inference.reference.diagnostics import Diagnostics
from cuewise.inference.shared_variance.posterior import SHARED_VARIANCE as MODEL
from cuewise.inference.shared_variance.samplers.gibbs import JUMPING_GIBBS

LADDER = (300, 400, 500, 600, 800, 1000, 1500, 2000, 4000)
EVERY = 8  # nutpie is timed on every eighth trial
PARAMETERS = {each.name: each.default for each in MODEL.parameters}

type Sample = Callable[[int], Iterable[np.ndarray]]  # from draws a chain to arrays (..., chain, draw)


def with_nutpie(trials: Trials, at: range) -> Sample:
    with pymc.Model() as model:
        mask = pymc.Data("mask", trials.feedback.astype(float))
        shape = trials.sizes.cues, 1
        precision = pymc.Gamma("precision", PARAMETERS["precision_shape"], PARAMETERS["precision_rate"], shape=shape)
        weight = pymc.Normal("weight", 0, tau=precision, shape=trials.sizes[:2])
        error = trials.outcomes - trials.cues @ weight
        pymc.Potential("outcome", -(mask * error**2).sum() / (2 * PARAMETERS["noise_variance"]))
    compiled = nutpie.compile_pymc_model(model)

    def sample(draws: int) -> Iterator[np.ndarray]:
        for index in at:
            given = compiled.with_data(mask=trials.before(index).feedback.astype(float))
            trace = nutpie.sample(given, draws=draws, chains=CHAINS, seed=index, progress_bar=False, save_warmup=False)
            yield from (np.moveaxis(trace.posterior[name].values, (0, 1), (-2, -1)) for name in ("weight", "precision"))

    return sample


def with_ours(trials: Trials, at: range) -> Sample:
    def sample(draws: int) -> Iterator[np.ndarray]:
        for posterior in JUMPING_GIBBS.sample(MODEL, PARAMETERS, trials, at, draws, np.random.default_rng(0)):
            yield from (posterior[name].values for name in ("weight", "attention"))

    return sample


def timed(name: str, sample: Sample) -> float:
    for draws in LADDER:
        diagnostics = Diagnostics()
        if all(diagnostics.mixing(each)[1].min() >= 1000 for each in sample(draws)):
            print(f"{name} needs {CHAINS} x {draws} draws")
            return seconds(lambda draws=draws: sum(1 for _ in sample(draws)))
    raise RuntimeError(f"{name} did not reach an ESS of 1,000")


def main() -> None:
    trials = cuewise.load_design("blocking-inattention").schedules("listed")[0].trials
    everywhere = range(trials.sizes.trials)
    some = everywhere[1::EVERY]
    baseline = timed("nutpie", with_nutpie(trials, some)) * len(everywhere) / len(some)
    report("the reference at 82 trials", timed("cuewise", with_ours(trials, everywhere)), baseline, 30)


if __name__ == "__main__":
    main()
