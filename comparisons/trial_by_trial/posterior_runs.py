"""The posterior's side of a verdict: its references in the learner's runs, until they too decide each claim."""

from math import inf

from cuewise.comparisons.trial_by_trial.adaptive_sampling import References
from cuewise.comparisons.trial_by_trial.learner_runs import GROWTH, LearnerRuns
from cuewise.comparisons.verdicts.claim_sizes import ENOUGH_RUNS, FEWEST_RUNS

ROUNDS = 2  # of further runs; as many as the learner may need to reach its own budget


def draw_until_decided(references: References, runs: LearnerRuns, in_all: bool, shown: bool = True) -> LearnerRuns:
    """Draw the references in as many of the learner's runs as the budget allows, or else `in_all` of them.

    The budget counts only the runs that need a posterior of their own.

    Returns:
        The learner's runs, which are more than before if the posterior needed more.
    """
    affordable = ENOUGH_RUNS if references.chosen.sampler.name == "exact" else FEWEST_RUNS
    references.include(runs.claims, inf if in_all else affordable)
    references.draw(shown)
    for _ in range(ROUNDS):
        if not references.undecided()[1].any():
            break
        if len(references.claims) == runs.count < runs.most:
            runs = runs.more()
        references.include(runs.claims, GROWTH * affordable)
        references.draw(shown)
    return runs
