"""The shared-variance reference at all 82 trials of blocking-inattention, against nutpie compiled once.

Both sides are warm, run four chains on the same cores, and get the fewest draws on one ladder that give every weight
and every τ² a bulk ESS of 1,000. Each is timed without diagnostics, and then with the same ones: ours, which are far
quicker than ArviZ's.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import nutpie
import pymc
from timing import report, seconds

import cuewise
from cuewise.generative.trials import Trials
from cuewise.inference.model import CHAINS, Draws
from cuewise.inference.quantities import ATTENTION, WEIGHT
from cuewise.inference.reference.estimates import Estimate, Estimator
from cuewise.inference.shared_variance.posterior.gibbs import JUMPING_GIBBS
from cuewise.inference.shared_variance.posterior.model import SHARED_VARIANCE as MODEL

LADDER = (300, 400, 500, 600, 800, 1000, 1500, 2000, 4000)
EVERY = 8  # nutpie is timed on every eighth trial
PARAMETERS = {each.name: each.default for each in MODEL.parameters}

type Sample = Callable[[int], Iterable[list[Draws]]]  # from draws a chain to each trial's weights and τ²


def with_nutpie(trials: Trials, at: range) -> Sample:
    with pymc.Model() as model:
        mask = pymc.Data("mask", trials.feedback.astype(float))
        shape = trials.sizes.cues, 1
        precision = pymc.Gamma("precision", PARAMETERS["precision_shape"], PARAMETERS["precision_rate"], shape=shape)
        weight = pymc.Normal("weight", 0, tau=precision, shape=trials.sizes[:2])
        error = trials.outcomes - trials.cues @ weight
        pymc.Potential("outcome", -(mask * error**2).sum() / (2 * PARAMETERS["noise_variance"]))
    compiled = nutpie.compile_pymc_model(model)

    def sample(draws: int) -> Iterator[list[Draws]]:
        for index in at:
            given = compiled.with_data(mask=trials.before(index).feedback.astype(float))
            trace = nutpie.sample(given, draws=draws, chains=CHAINS, seed=index, progress_bar=False, save_warmup=False)
            found = [trace.posterior["weight"].values, 1 / trace.posterior["precision"].values]
            yield [Draws(np.moveaxis(each, (0, 1), (-2, -1))) for each in found]

    return sample


def with_ours(trials: Trials, at: range) -> Sample:
    def sample(draws: int) -> Iterator[list[Draws]]:
        for posterior in JUMPING_GIBBS.sample(MODEL, PARAMETERS, trials, at, draws, np.random.default_rng(0)):
            yield [posterior["weight"], posterior["attention"]]

    return sample


def diagnosed(trials: Iterable[list[Draws]]) -> Iterator[Estimate]:
    estimators = [Estimator(WEIGHT), Estimator(ATTENTION)]
    for found in trials:
        yield from (each.estimate(draws, np.inf, True) for each, draws in zip(estimators, found, strict=True))


def timed(name: str, sample: Sample) -> np.ndarray:
    """The seconds without diagnostics, and with them."""
    draws = next(count for count in LADDER if all(each.ess.min() >= 1000 for each in diagnosed(sample(count))))
    print(f"{name} needs {CHAINS} x {draws} draws")
    return np.array([seconds(lambda: sum(1 for _ in sample(draws))), seconds(lambda: list(diagnosed(sample(draws))))])


def main() -> None:
    trials = cuewise.load_design("blocking-inattention").schedules("listed")[0].trials
    everywhere = range(trials.sizes.trials)
    some = everywhere[1::EVERY]
    baseline = timed("nutpie", with_nutpie(trials, some)) * len(everywhere) / len(some)
    ours = timed("cuewise", with_ours(trials, everywhere))
    report("the reference at 82 trials", ours[0], baseline[0], 60)
    report("with diagnostics on both sides", ours[1], baseline[1], 30)


if __name__ == "__main__":
    main()
