"""Simulation-based calibration (Talts et al., 2018): does a sampler draw from the posterior of the declared model?

Draw the truth from the NumPyro model, and data from the truth. If the sampler is right, the truth is one more
posterior draw: its rank among the sampler's draws is uniform, whatever the data were. A sampler that ignores the
data passes the first half of that, so both halves are tested. Verdicts rest on the prediction's mean, which a sampler
may give apart from its draws, so the two must also agree.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from numpyro import handlers
from scipy import stats

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.sites import latent, values_of
from cuewise.inference.jax_helpers import float64, keys
from cuewise.inference.model import CHAINS, Draws, Model, Sampler, at_trial
from cuewise.inference.reference.diagnostics import mcse
from cuewise.inference.reference.evidence import conditioned, cue_sites
from cuewise.inference.reference.mistakes import refuse_mistakes
from cuewise.inference.reference.probing import factors, run_declaration
from cuewise.inference.rewriting import rewritten
from cuewise.inference.seeding import seeded
from cuewise.inference.validation import checked_posterior, checked_trace

LEVEL = 0.001  # how often a correct sampler fails, at most
RANKED = 25  # draws of each chain, evenly spaced so that they are nearly independent
STRAYS = 0.05  # far more than the share of simulations in which a right mean is four errors from that of the draws


@dataclass(frozen=True, repr=False)
class Calibration:
    """`ranks` has a column for each element of the prediction and the quantities, scaled to lie between 0 and 1,
    and a row for each simulation. `tests` has each element's p-values, already corrected for the number of tests."""

    ranks: pd.DataFrame
    tests: pd.DataFrame

    @property
    def p_value(self) -> float:
        return float(self.tests.to_numpy().min())

    @property
    def passed(self) -> bool:
        return self.p_value >= LEVEL

    def __repr__(self) -> str:
        element, test = self.tests.stack().idxmin()
        verdict = "passed" if self.passed else "FAILED"
        return (
            f"Calibration {verdict} on {len(self.ranks)} simulations. "
            f"The least p-value is {self.p_value:.2g}, in the test of {test} for {element}."
        )


def generate(model: Model, parameters: Values, trials: Trials, key: Array) -> tuple[Trials, dict[str, Array]]:
    """Trials whose outcomes are drawn from the model, as are their cues if it generates them; and every site.

    A declaration may read what it also generates, such as earlier outcomes. So it is run on its own draws, with the
    same random numbers, until they stay as they are. Each run settles one more step of what depends on what.
    """
    generating = seeded(handlers.uncondition(rewritten(model.declaration)), key)
    generated = list(cue_sites(model, parameters, trials))

    def values(given: Trials) -> dict[str, Array]:
        return values_of(handlers.trace(generating).get_trace(given, **parameters))

    def redraw(state: tuple[int, Trials, Trials]) -> tuple[int, Trials, Trials]:
        runs, given, _ = state
        sites = values(given)
        cues = _as_columns([sites[name] for name in generated], trials.cues.shape) if generated else trials.cues
        outcomes = trials.feedback * _as_columns([sites["outcome"]], trials.outcomes.shape)
        return runs + 1, trials._replace(cues=cues, outcomes=outcomes), given

    def changing(state: tuple[int, Trials, Trials]) -> Array:
        runs, new, old = state
        changed = (new.cues != old.cues).any() | (new.outcomes != old.outcomes).any()
        return (runs == 0) | (changed & (runs <= 2 * trials.sizes.trials))

    _, drawn, _ = jax.lax.while_loop(changing, redraw, (0, trials, trials))
    return drawn, values(drawn)


def _simulate(model: Model, parameters: Values, trials: Trials, key: Array) -> tuple[Trials, dict, dict]:
    """What `generate` gives, and the truth: the prediction and the quantities at the last trial."""
    drawn, sites = generate(model, parameters, trials, key)
    last = trials.sizes.trials - 1
    truth = {name: sites[name] for name in latent(checked_trace(model, parameters, drawn, key))}
    again = handlers.trace(handlers.substitute(conditioned(model, last), truth))
    prediction = again.get_trace(drawn.before(last), **parameters)["prediction"]["value"]
    return drawn, sites, at_trial(model, sites | {"prediction": prediction}, last)


def _as_columns(drawn: list[Array], shape: tuple[int, int]) -> Array:
    """The cues or outcomes (trial, column) that these sites' values stand for, if they are coded in a usual way."""
    joined = 1.0 * jnp.column_stack(drawn)
    if joined.shape == (shape[0], 1) and shape[1] > 1:
        return jax.nn.one_hot(joined[:, 0].astype(int), shape[1])
    return jnp.resize(joined.T if joined.shape != shape else joined, shape)


def _check_generated(model: Model, parameters: Values, drawn: Trials, sites: dict[str, Array]) -> None:
    """Refuse a model that would not observe, on the drawn trials, the very values that it drew."""
    run = run_declaration(model, parameters, drawn, {})
    for name, logs in run.logs.items():
        counted = np.reshape(logs != 0, logs.shape + (1,) * (run.values[name].ndim - logs.ndim))
        if run.values[name].size and (counted & ~np.isclose(run.values[name], sites[name])).any():
            raise InputError(
                f"{model.name}: calibration cannot turn draws of {name!r} into trials. Observe trials.outcomes and "
                "trials.cues as they are, or by argmax(1)"
            )


@float64
def calibration(
    model: Model,
    sampler: Sampler,
    parameters: Values,
    trials: Trials,
    simulations: int,
    draws: int,
    rng: np.random.Generator,
    done: Callable[[], object] = lambda: None,
) -> Calibration:
    """Calibrate a sampler at the last trial.

    Args:
        model: Its declaration gives the truth.
        sampler: The one on test.
        parameters: The model's.
        trials: One sequence, whose outcomes are drawn afresh for each simulation.
        simulations: How many truths are drawn.
        draws: A chain, in each simulation.
        rng: For the truths and the sampler.
        done: Is called after each simulation.
    """
    refuse_mistakes(model, parameters, trials)
    if factors(model, parameters, trials):
        raise InputError(
            f"{model.name}: calibration needs draws from the model, and a factor or an improper prior gives none. "
            "Write it as a distribution"
        )
    last = trials.sizes.trials - 1
    # The last trial's cues may depend on its outcome, which is therefore drawn even if it is a test.
    told = trials._replace(feedback=np.r_[trials.feedback[:last], trials.possible[last:]])
    simulate = jax.jit(partial(_simulate, model, model.own(parameters), told))
    ranks: list[dict[str, float]] = []
    summaries = []
    strays = np.zeros(trials.sizes.outcomes, int)
    for key in keys(rng, simulations):
        drawn, sites, truth = jax.device_get(simulate(key))
        _check_generated(model, parameters, drawn, sites)
        (posterior,) = sampler.sample(model, parameters, drawn, [last], draws, rng)
        strays += _strays(checked_posterior(model, posterior, trials.sizes)["prediction"])
        spaced = np.linspace(0, draws - 1, min(RANKED, draws)).astype(int)
        ranks.append({})
        for name in truth:
            values = posterior[name].values[..., spaced].reshape(*np.shape(truth[name]), CHAINS * len(spaced))
            ranks[-1] |= {f"{name}{list(at)}": rank for at, rank in np.ndenumerate(_rank(truth[name], values, rng))}
        evidence = (drawn.cues[:last].T @ drawn.outcomes[:last]).ravel()
        summaries.append(np.concatenate([evidence, abs(evidence)]))
        done()
    table = pd.DataFrame(ranks)
    return Calibration(table, _tests(table, np.array(summaries), strays))


def _strays(draws: Draws) -> Array:
    """Whether each mean is too far from that of the draws. A state too rare to be drawn may leave a small gap."""
    gaps = draws.values - draws.means
    return abs(gaps.mean((-2, -1))) > 4 * (mcse(gaps) + 1 / gaps[0].size) + 1e-4


def _rank(truth: Array, values: Array, rng: np.random.Generator) -> Array:
    """The rank, with ties broken at random and spread out, so that it is exactly uniform on (0, 1)."""
    tied = np.isclose(values, np.asarray(truth)[..., None], rtol=1e-10, atol=0)
    below = (~tied & (values < np.asarray(truth)[..., None])).sum(-1)
    return (below + rng.random(below.shape) * (tied.sum(-1) + 1)) / (values.shape[-1] + 1)


def _tests(ranks: pd.DataFrame, summaries: Array, strays: Array) -> pd.DataFrame:
    unit = ranks.to_numpy()
    varied = summaries[:, np.ptp(summaries, axis=0) > 0]
    scores = stats.zscore(unit).T @ stats.zscore(stats.rankdata(varied, axis=0)) / np.sqrt(len(unit))
    p_values = {
        "uniformity": stats.kstest(unit, "uniform").pvalue,
        "spread": stats.kstest(abs(2 * unit - 1), "uniform").pvalue,
        "dependence on the data": 2 * stats.norm.sf(abs(scores).max(1, initial=0)) * max(varied.shape[1], 1),
        # The prediction's columns come first.
        "the mean": stats.binom.sf(np.pad(strays, (0, unit.shape[1] - len(strays))) - 1, len(unit), STRAYS),
    }
    return (pd.DataFrame(p_values, index=ranks.columns) * len(p_values) * unit.shape[1]).clip(upper=1)
