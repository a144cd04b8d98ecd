"""Adaptive importance sampling, which integrates people out so that only the group is left to sample.

Given the group, people are independent. So the learner is run once at each of a person's nodes, and sampling then needs
neither the learner nor its gradient. Each round draws more and better nodes for those who need them, around their
posterior so far, and then finds the group again. It ends when independent sets of nodes give nearly the same answer.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from cuewise.comparisons.progress import progress
from cuewise.comparisons.workbench.fitting.hierarchical.laplace import approximate_groups
from cuewise.comparisons.workbench.fitting.hierarchical.model import prior_moments
from cuewise.comparisons.workbench.fitting.hierarchical.nodes import FEW_GROUPS, SETS, Nodes, widened
from cuewise.comparisons.workbench.fitting.hierarchical.proposal import Mixture, is_even, tempered
from cuewise.comparisons.workbench.fitting.likelihood import WIDTH, Likelihood
from cuewise.generative import limits
from cuewise.generative.errors import InputError, argument
from cuewise.generative.trials import Array
from cuewise.inference.reference.diagnostics import MIN_ESS
from cuewise.inference.resampling import resample
from cuewise.inference.threads import on_all_cores

MAX_ERROR = 0.2  # in a log posterior; to first order, no mean is then off by more than this many of its sds
MAX_PERSONAL_ERROR = MIN_ESS**-0.5  # in one person's log-likelihood, as from that many independent nodes
ENOUGH = 0.85  # of those, since errors are estimates
OPENING = (1024, 2048)  # nodes for each person in the first rounds
GROWTH = 4  # in a round, at most, since a better proposal may make more needless
MAX_NODES = 2**17  # for one person
MEMORY_SHARE = 0.5  # for everyone's
TRIES = 3  # in a round, to find a proposal that gives even weights
BATCH = 2**13  # nodes at which the learner is run at once
GROUPS = 256  # that stand for a posterior


class Errors(NamedTuple):
    """Standard errors (person,) of the log-likelihood."""

    personal: Array
    of_group: Array  # of its differences between groups, as only those matter to the group's posterior

    @classmethod
    def of(cls, everyone: Sequence[Nodes], groups: Array) -> "Errors":
        return cls(*np.transpose(on_all_cores(lambda nodes: nodes.errors(groups), everyone)))

    @property
    def total(self) -> float:
        return float(np.linalg.norm(self.of_group))


def first_nodes(likelihood: Likelihood, rng: np.random.Generator) -> tuple[list[Nodes], Array]:
    """A few nodes for each person, and groups that are roughly from the posterior."""
    count = len(likelihood.space.free)
    people = len(likelihood.everyone)
    if people * OPENING[-1] > _capacity(likelihood):
        raise InputError(f"{count} parameters are too many for a hierarchical fit to {people:,} people; fix some")
    mean, sd = prior_moments(count)
    groups = rng.normal(mean, sd, (GROUPS, 2 * count))
    anyone = _anyone(groups, rng)
    everyone = [_drawn(likelihood, person, anyone, OPENING[0] // 2, rng) for person in range(people)]
    for size in OPENING:
        everyone = _renewed(likelihood, everyone, np.full(people, size), groups, rng)
        groups = approximate_groups(everyone, groups, rng)
    return everyone, groups


def refined(
    likelihood: Likelihood, everyone: list[Nodes], groups: Array, rng: np.random.Generator
) -> tuple[list[Nodes], Array]:
    """Nodes that are accurate, or as many as are allowed; and groups that are roughly from their posterior."""
    while True:
        sizes = np.array([each.size for each in everyone])
        errors = Errors.of(everyone, groups)
        wanted = _sizes_wanted(likelihood, sizes, errors)
        if (wanted == sizes).all():
            return everyone, groups
        everyone = _renewed(likelihood, everyone, wanted, groups, rng)
        groups = approximate_groups(everyone, groups, rng)


def _capacity(likelihood: Likelihood) -> int:
    """The most nodes in all."""
    return limits.room(len(likelihood.space.free) + 1, MEMORY_SHARE)


def _sizes_wanted(likelihood: Likelihood, sizes: Array, errors: Errors) -> Array:
    """How many nodes each person should have, if errors fall as 1 / nodes. That is the best that Sobol's points do."""
    excess = errors.personal / (ENOUGH * MAX_PERSONAL_ERROR)
    if errors.total > ENOUGH * MAX_ERROR:
        fair_share = ENOUGH * MAX_ERROR / np.sqrt(len(sizes))
        excess = np.maximum(excess, errors.of_group / fair_share)
    most = MAX_NODES * likelihood.width // WIDTH  # fewer for a learner that is slow to run
    growth = 2 ** np.ceil(np.log2(excess.clip(1, GROWTH))).astype(int)  # Sobol's points come in powers of two
    wanted = np.maximum(np.minimum(growth * sizes, most), sizes)
    return wanted if wanted.sum() <= _capacity(likelihood) else sizes


def _renewed(
    likelihood: Likelihood, everyone: list[Nodes], sizes: Array, groups: Array, rng: np.random.Generator
) -> list[Nodes]:
    """With fresh nodes for each person who has too few, around their posterior in these groups."""
    groups = widened(groups)
    anyone = _anyone(groups, rng)

    def redrawn(person: int, old: Nodes, importance: Array, size: int) -> Nodes:
        points = old.scores[resample(tempered(importance), rng.random(), min(old.size, BATCH) // 2)]
        return _drawn(likelihood, person, Mixture.fitted(points, rng).defended_by(anyone), size, rng)

    everyone = everyone.copy()
    needy = [person for person, nodes in enumerate(everyone) if nodes.size < sizes[person]]
    advice = f"fix a parameter with {argument('parameters')}"
    with progress("integrating over people", len(needy), "step", advice, even=False) as step:
        for person in needy:
            nodes = everyone[person]
            importance = nodes.importance(groups[:FEW_GROUPS])
            for _ in range(TRIES):
                if is_even(importance):
                    break
                nodes = redrawn(person, nodes, importance, min(sizes[person], BATCH))
                importance = nodes.importance(groups[:FEW_GROUPS])
            # Afresh, since nodes that were chosen for their evenness are biased.
            everyone[person] = redrawn(person, nodes, importance, sizes[person])
            step()
    return everyone


def _drawn(likelihood: Likelihood, person: int, proposal: Mixture, size: int, rng: np.random.Generator) -> Nodes:
    """This many nodes from the proposal, at each of which the learner is run."""
    scores = proposal.draw(SETS, size // SETS, rng).reshape(size, -1)
    logs = []
    for some in np.split(scores, range(BATCH, size, BATCH)):
        total = likelihood.of_sets(likelihood.space.from_unit(ndtr(some)), person).sum(1)
        logs.append(total - np.log(proposal.densities(some).sum(0)))
    log_weight = np.concatenate(logs).clip(-1e100)  # where the learner has diverged
    return Nodes(scores, log_weight - log_weight.max())


def _anyone(groups: Array, rng: np.random.Generator) -> Mixture:
    """The spread of people in these groups, before any responses."""
    centre, log_sd = np.split(rng.choice(groups, 1000), 2, 1)
    return Mixture.around(rng.normal(centre, np.exp(log_sd)))
