"""Random-effects Bayesian model selection: if people follow different learners, which is the commonest?

The learners' frequencies in the population have a flat Dirichlet prior, and their posterior is found by variational
Bayes (Stephan et al., 2009, NeuroImage). A learner's exceedance probability is the chance that it is more frequent than
any other. The omnibus risk is the chance that all are equally frequent, and the protected exceedance probability allows
for it (Rigoux et al., 2014, NeuroImage):

    protected = (1 − risk) × exceedance + risk / learners

>>> evidence = pd.DataFrame({"one": [0.0] * 12, "other": [-9.0] * 12})
>>> select(evidence)["protected_exceedance"].round(3).tolist()
[0.998, 0.002]
"""

import numpy as np
import pandas as pd
from scipy.integrate import quad
from scipy.special import digamma, expit, gammainc, gammaincinv, gammaln, logsumexp, softmax

from cuewise.generative.trials import Array

MAX_ROUNDS = 100_000


def select(log_evidence: pd.DataFrame) -> pd.DataFrame:
    """A row for each learner, from each person's log evidence (person, learner)."""
    logs = log_evidence.to_numpy(float)
    learners = logs.shape[1]
    counts = _posterior_counts(logs)
    exceedance = _exceedance(counts)
    if_equal = (logsumexp(logs, 1) - np.log(learners)).sum()
    risk = expit(if_equal - _free_energy(logs, counts))
    return pd.DataFrame(
        {
            "learner": log_evidence.columns,
            "frequency": counts / counts.sum(),
            "exceedance": exceedance,
            "protected_exceedance": (1 - risk) * exceedance + risk / learners,
            "omnibus_risk": risk,
        }
    )


def _posterior_counts(logs: Array) -> Array:
    """The Dirichlet posterior: 1 for each learner, and its share of each person."""
    counts = np.ones(logs.shape[1])
    for _ in range(MAX_ROUNDS):
        before = counts
        counts = 1 + softmax(logs + digamma(counts), 1).sum(0)
        if abs(counts - before).max() < 1e-9:
            break
    return counts


def _exceedance(counts: Array) -> Array:
    """Dirichlet shares are gamma variables over their sum, so ask how often each of those is the largest."""

    def beats_the_rest(quantile: float, learner: int) -> float:
        return gammainc(np.delete(counts, learner), gammaincinv(counts[learner], quantile)).prod()

    chances = [quad(beats_the_rest, 0, 1, (learner,), full_output=True)[0] for learner in range(len(counts))]
    return np.divide(chances, sum(chances))


def _free_energy(logs: Array, counts: Array) -> float:
    """A lower bound on the log evidence that the frequencies differ."""
    log_shares = digamma(counts) - digamma(counts.sum())
    from_prior = gammaln(counts.sum()) - gammaln(counts).sum() - gammaln(len(counts)) + (counts - 1) @ log_shares
    return logsumexp(logs + log_shares, 1).sum() - from_prior
