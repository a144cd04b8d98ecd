"""Choosing what the general sampler integrates out of a declaration, on one sequence."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from cuewise.generative.parameters import Values
from cuewise.generative.stepwise import Task, beginning_of
from cuewise.generative.trials import Trials, take
from cuewise.inference.declared.independence import has_independent_trials
from cuewise.inference.declared.marginal import LinearOut, Marginal, SummedOut, zero_positions
from cuewise.inference.declared.steps import Steps, discrete
from cuewise.inference.model import Model
from cuewise.inference.reference.general.density import Density
from cuewise.inference.reference.kernel import Problem

MAX_LINEAR = 256  # coordinates
MAX_BLOCK = 48  # of them that interact, beyond which integrating them out costs more than it gains


def marginal_of(model: Model, parameters: Values, trials: Trials, rng: np.random.Generator) -> Marginal:
    # With feedback on every trial, all that can interact does.
    problem = Problem(model, parameters, trials._replace(feedback=trials.possible), trials.sizes.trials - 1)
    return _summed_out(problem, trials) or _linear_out(problem, rng)


def _summed_out(problem: Problem, trials: Trials) -> SummedOut | None:
    model, parameters, *_ = problem
    if beginning_of(model.declaration) or not _has_discrete_trial_sites(problem):
        return None
    if not has_independent_trials(model, parameters, trials):
        return None
    steps = Steps(model, parameters, Task.of(trials))
    _, stepped = steps.example
    if steps.options.keys() != stepped.now.keys() or any(steps.cue_sites.values()):
        return None
    rows = np.c_[*trials.events, steps.reads_time * trials.time]
    taught = trials.feedback.any(1)
    rows[~taught] = rows[taught.argmax()]  # a trial without feedback is never counted, so it needs no kind of its own
    _, first, kind_of = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    first = np.where(taught[first], first, taught.argmax())
    return SummedOut(frozenset(stepped.now), take(trials, first), kind_of)


def _has_discrete_trial_sites(problem: Problem) -> bool:
    zeros = zero_positions(problem)
    if not discrete(zeros):
        return False
    longer = zero_positions(problem._replace(trials=problem.trials.padded(problem.trials.sizes.trials + 1)))
    return any(name in longer and zeros[name].shape != longer[name].shape for name in discrete(zeros))


def _linear_out(problem: Problem, rng: np.random.Generator) -> LinearOut:
    marginal = LinearOut.of(problem)
    if not marginal.shapes or marginal.blocks.size > MAX_LINEAR:
        return LinearOut()
    density = Density(problem, marginal)
    interacting = density.interacting(density.prior_draws(rng, even=True), rng)
    count, block_of = connected_components(interacting, directed=False)
    blocks = [np.flatnonzero(block_of == block) for block in range(count)]
    return marginal.in_blocks(blocks) if max(map(len, blocks)) <= MAX_BLOCK else LinearOut()
