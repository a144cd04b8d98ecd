"""The posterior before a trial, with whatever can be integrated out of it exactly (Rao-Blackwellisation).

Most models of learning are Gaussian in their weights, given the rest. The log density is then f(m) − ½(w − m)ᵀP(w − m),
whose integral over w is f(m) − ½ log |P / 2π|. A gradient and a Hessian give m and P. That leaves few sites to sample,
and removes the funnel of a hierarchy.

Where trials are independent and have discrete sites of their own, those are summed out instead.
"""

from dataclasses import dataclass, field, replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.nn import logsumexp, softmax

from cuewise.generative.stepwise import Task
from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.polynomial import Polynomial, highest
from cuewise.inference.declared.sites import (
    Positions,
    log_likelihoods,
    log_priors,
    positions_of,
    run_at,
    total,
    values_of,
)
from cuewise.inference.declared.steps import Stepped, Steps, discrete, zeros_from
from cuewise.inference.linear_algebra import cholesky, substitute
from cuewise.inference.model import at_trial
from cuewise.inference.reference.evidence import conditioned
from cuewise.inference.reference.kernel import Problem
from cuewise.inference.resampling import pick

STATIC = {"static": True}

type Records = dict[str, Array]
"""A draw of the prediction and of each quantity. NAME.mean, if known, is its mean over what is integrated out."""

type Marginal = LinearOut | SummedOut


def means_of(records: Records) -> Records:
    """Each record's mean where that is known, and otherwise its draw."""
    return {name: records.get(f"{name}.mean", each) for name, each in records.items() if "." not in name}


def evaluate(problem: Problem, positions: Positions) -> tuple[dict[str, Array], Array, Records]:
    """With nothing integrated out: each latent site's log prior, the log likelihood, and the records."""
    model, parameters, trials, index = problem
    _, sites = run_at(partial(conditioned(model, index), trials, **parameters), positions)
    records = {name: jnp.asarray(each, float) for name, each in at_trial(model, values_of(sites), index).items()}
    return log_priors(sites, positions), total(log_likelihoods(sites)), records


def zero_positions(problem: Problem) -> Positions:
    """Zeros for every latent site."""
    model, parameters, trials, index = problem
    declaration = partial(conditioned(model, index), trials, **parameters)
    return zeros_from(lambda: positions_of(run_at(declaration, {})[1]))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LinearOut:
    """Integrates out the sites in which the log density is quadratic. There may be none."""

    shapes: tuple[tuple[str, tuple[int, ...]], ...] = field(default=(), metadata=STATIC)  # of those sites, by name
    affine: tuple[str, ...] = field(default=(), metadata=STATIC)  # the records whose mean is their value at the mode
    # Their coordinates (block, place), in blocks that are independent given the rest. Spare places hold −1.
    blocks: Array = None

    @classmethod
    def of(cls, problem: Problem) -> "LinearOut":
        """As much as can be integrated out, in one block."""
        zeros = zero_positions(problem)
        traced = Polynomial(partial(evaluate, problem), zeros)
        chosen: tuple[str, ...] = ()
        candidates = zeros.keys() - discrete(zeros)
        while candidates != set(chosen):
            chosen = traced.largest_set(candidates, lambda degrees: highest(degrees[:2]) <= 2)
            # A site that stays must have a prior of its own, which does not depend on one that goes.
            parents = {name for name in chosen if _has_child_outside(traced, name, chosen)}
            candidates = set(chosen) - parents
        affine = tuple(name for name, degree in traced.degree(chosen)[2].items() if degree <= 1)
        shapes = tuple((name, zeros[name].shape) for name in sorted(chosen))
        return cls(shapes, affine, np.arange(sum(zeros[name].size for name in chosen))[None]) if chosen else cls()

    @property
    def names(self) -> frozenset[str]:
        return frozenset(name for name, _ in self.shapes)

    def logs(self, problem: Problem, positions: Positions) -> tuple[Array, Array]:
        """The log prior of the sites that remain, and the log likelihood with the others integrated out."""
        volume: Array = 0.0
        if self.shapes:
            mode, root = self._gaussian(problem, positions)
            positions = positions | self._by_site(jax.lax.stop_gradient(mode))  # the density is level at its mode
            volume = -jnp.log(jnp.diagonal(root, axis1=1, axis2=2)).sum()
        priors, likelihood, _ = evaluate(problem, positions)
        integrated = total({name: priors.pop(name) for name in sorted(self.names)})
        return total(priors), likelihood + integrated + volume

    def records(self, problem: Problem, positions: Positions, key: Array) -> Records:
        if not self.shapes:
            return evaluate(problem, positions)[2]
        mode, root = self._gaussian(problem, positions)
        noise = substitute(root, jax.random.normal(key, mode.shape), transposed=True)
        both = jax.vmap(lambda each: evaluate(problem, positions | self._by_site(each))[2])(
            jnp.stack([mode + noise, mode])
        )
        return {name: each[0] for name, each in both.items()} | {f"{name}.mean": both[name][1] for name in self.affine}

    def precision(self, problem: Problem, positions: Positions) -> tuple[Array, Array]:
        """The gradient at 0 (block, place), and P (block, place, place)."""

        def log(coordinates: Array) -> Array:
            priors, likelihood, _ = evaluate(problem, positions | self._by_site(coordinates))
            return total(priors) + likelihood

        # Blocks do not interact, so one product with the Hessian gives a row of each.
        size = self.blocks.shape[1]
        gradient, times_hessian = jax.linearize(jax.grad(log), jnp.zeros(self.blocks.shape))
        rows = jax.vmap(lambda unit: times_hessian(jnp.broadcast_to(unit, self.blocks.shape)), out_axes=1)(np.eye(size))
        return gradient, (self.blocks < 0)[..., None] * np.eye(size) - rows

    def in_blocks(self, blocks: list[Array]) -> "LinearOut":
        size = max(map(len, blocks))
        return replace(
            self, blocks=np.array([np.pad(each, (0, size - len(each)), constant_values=-1) for each in blocks])
        )

    def _gaussian(self, problem: Problem, positions: Positions) -> tuple[Array, Array]:
        """The mode, and the Cholesky factor of P."""
        gradient, precision = self.precision(problem, positions)
        root = cholesky(precision)
        return substitute(root, substitute(root, gradient), transposed=True), root

    def _by_site(self, coordinates: Array) -> Positions:
        flat, unravel = ravel_pytree({name: np.zeros(shape) for name, shape in self.shapes})
        places = jnp.argsort(self.blocks.ravel())[-len(flat) :]
        return unravel(coordinates.ravel()[places])


def _has_child_outside(traced: Polynomial, name: str, chosen: tuple[str, ...]) -> bool:
    return any(degree and child not in chosen for child, degree in traced.degree([name])[0].items())


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SummedOut:
    """Sums out each trial's own discrete sites. Trials that are alike share one sum."""

    names: frozenset[str] = field(metadata=STATIC)
    kinds: Trials  # the distinct trials
    kind_of: Array  # (trial,)

    def logs(self, problem: Problem, positions: Positions) -> tuple[Array, Array]:
        """The log prior of the sites that are drawn once, and the log likelihood with the others summed out."""
        steps = _steps(problem)
        start = steps.start(positions)
        stepped = jax.vmap(partial(_each_option, steps, positions))(self.kinds)
        taught = stepped.log_prior + stepped.log_likelihood
        counts = jnp.zeros(len(taught)).at[self.kind_of].add(problem.trials.feedback.any(1))
        log = start.log_factor + jnp.where(counts > 0, counts * logsumexp(taught, 1), 0).sum()
        if steps.cue_sites:
            log += logsumexp(self._present(steps, problem, positions)[0])
        return start.log_prior, log

    def records(self, problem: Problem, positions: Positions, key: Array) -> Records:
        logs, records = self._present(_steps(problem), problem, positions)
        weights = softmax(logs)
        option = pick(weights, jax.random.uniform(key))
        means = {f"{name}.mean": jnp.tensordot(weights, each, 1) for name, each in records.items()}
        return {name: each[option] for name, each in records.items()} | means

    def _present(self, steps: Steps, problem: Problem, positions: Positions) -> tuple[Array, Records]:
        trial = jax.tree.map(lambda part: jnp.asarray(part)[problem.index], problem.trials)
        stepped = _each_option(steps, positions, trial)
        return stepped.log_prior + stepped.log_cues, stepped.records


def _steps(problem: Problem) -> Steps:
    return Steps(problem.model, problem.parameters, Task.of(problem.trials))


def _each_option(steps: Steps, once: Positions, trial: Trials) -> Stepped:
    """The trial (option, ...), for each way to set its sites."""
    return steps.for_each_option(partial(steps.step, once, (), trial))
