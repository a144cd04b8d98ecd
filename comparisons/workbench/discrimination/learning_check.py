"""A last test that tells learners from guessers, as an experimenter would add one.

The test with the gap often has one account near chance. People who guess would then seem to follow that account, and
the other could pass for it by lapsing. A trained compound on which both accounts agree rules both out.
"""

import numpy as np

from cuewise.comparisons.verdicts.rules import MARGIN
from cuewise.comparisons.workbench.discrimination.choices import choices
from cuewise.comparisons.workbench.discrimination.drafts import Draft, with_trials
from cuewise.comparisons.workbench.discrimination.search import Objective
from cuewise.generative.designs.notation import TrialType, unique
from cuewise.generative.seeds import stream

ABOVE_CHANCE = 0.1  # by which both accounts must favour one answer


def with_check(draft: Draft, objective: Objective, seed: int) -> Draft:
    """The draft, with a test of the trained compound on which both accounts most surely give one answer.

    It is left as it is if it has no gap, no room, no such compound, or as good a test already.
    """
    objective = objective.afresh(stream(seed, "checks", 1), final=True)
    pair, space = objective.pair, objective.space
    tests = draft[-1]
    trained = unique(trial.cues for stage in draft[:-1] for trial in stage.trials if trial.cues and trial.results)
    allowed = [cues for cues in trained if set(dict(cues)) <= set(space.free_cues(tests))]
    longer = [with_trials(draft, len(draft) - 1, (*tests.trials, TrialType(cues, ()))) for cues in allowed]
    drafts = unique([draft, *(space.fitted(each, stream(seed, "checks")) for each in longer)])
    measured = objective.measure([draft])
    if len(drafts) == 1 or measured.gap[0] <= MARGIN:
        return draft

    sequences = objective.sequences(drafts)
    every = np.arange(len(drafts))
    of_learner = choices(pair.learner, sequences, every, measured.point.repeat(len(drafts), 0))
    of_rival = choices(pair.rival, sequences, every, measured.best_fit.repeat(len(drafts), 0))
    agreed = np.minimum(of_learner.probability.mean(1), of_rival.probability.mean(1)).max((1, 2))
    agreed = np.where(of_learner.warned | of_rival.warned, 0, np.nan_to_num(agreed))
    chance = 1 / max(len(tests.possible), 2)
    is_worthwhile = agreed.max() > max(chance + ABOVE_CHANCE, agreed[0] + MARGIN)
    return drafts[agreed.argmax()] if is_worthwhile else draft
