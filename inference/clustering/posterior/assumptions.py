"""What the clustering model's samplers assume, written out so that it can be checked against the declaration."""

import numpy as np
from scipy.special import gammaln

from cuewise.generative.models.clustering import concentration, cue_pairs, is_exclusive
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials, take
from cuewise.inference.model import Point

MAX_TRIALS = 200  # the declaration's memory grows with their cube, so a longer sequence is thinned


def clustering(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    trials = take(trials, slice(None, None, -(-trials.sizes.trials // MAX_TRIALS)))
    cues, outcomes, length = trials.sizes
    exclusive = is_exclusive(outcomes, parameters["outcome_coding"])
    founding = concentration(parameters["coupling"])
    kept = trials.feedback.any(1)

    joins = np.arange(length)
    cluster = np.arange(length)
    log = 0.0
    records = []
    for trial in range(length):
        earlier = np.flatnonzero(kept[:trial])
        if len(earlier) and rng.random() < 0.8:
            joins[trial] = rng.choice(earlier)
            cluster[trial] = cluster[joins[trial]]
        log += np.log((founding if joins[trial] == trial else 1) / (len(earlier) + founding))
        records.append(_records(take(trials, earlier), cluster[earlier], trials.cues[trial], founding, exclusive))

    cue_rate = rng.random((length, cues))
    outcome_rate = rng.dirichlet(np.ones(outcomes), length) if exclusive else rng.random((length, outcomes))
    log += np.log(np.where(trials.cues == 1, cue_rate[cluster], 1 - cue_rate[cluster]))[kept].sum()
    missed = 1 if exclusive else 1 - outcome_rate[cluster]
    log += np.log(np.where(trials.outcomes == 1, outcome_rate[cluster], missed))[trials.feedback].sum()
    log += exclusive * length * gammaln(outcomes)  # the density of a uniform Dirichlet

    sites = {"joins": joins, "cue_rate": cue_rate, "outcome_rate": outcome_rate}
    return Point(sites | {name: np.array([each[name] for each in records]) for name in records[0]}, log, trials)


def _records(earlier: Trials, cluster: Array, cues: Array, founding: float, exclusive: bool) -> dict[str, Array]:
    """The quantities on a trial with these cues, given the clusters of the earlier ones."""
    members = 1.0 * (np.r_[np.unique(cluster), -1][:, None] == cluster)  # (cluster, trial); the last is a new one
    size = members.sum(1, keepdims=True)
    present = members @ earlier.cues
    cue_fit = ((np.where(cues == 1, present, size - present) + 1) / (size + 2)).prod(1)
    seen = size + earlier.sizes.outcomes if exclusive else members @ earlier.feedback + 2
    weights = np.r_[size[:-1, 0], founding] * cue_fit
    together = earlier.cues.T @ earlier.cues
    return {
        "prediction": np.average((members @ earlier.outcomes + 1) / seen, 0, weights),
        "clusters": len(members) - 1.0,
        "co_assignment": (present.T @ present - together) / np.maximum(cue_pairs(together), 1),
    }
