"""What the terms of a report mean, for a reader who has no manual. A report explains those that it uses.

A key may hold several spellings, with commas between them. A result adds its own terms in `_terms`.
"""

from cuewise.comparisons.verdicts.rules import ERRORS, IN_WORDS, PREDICTION_SHARE

TERMS = {
    "learner": "An algorithm that learns one trial at a time. It may approximate a generative model.",
    "posterior": "What a model implies, given all the evidence at once. Beside a learner, it is what the learner's "
    "generative model believes at a trial, given all the earlier feedback.",
    "reference": "A posterior as it was computed, exactly or by sampling.",
    "streaming, batch": "The learner, and the posterior.",
    "prediction": "The outcome that is expected, before a response rule turns it into choice probabilities.",
    "test, tests": "A trial without feedback, which teaches nothing.",
    "run, runs": "One pass through a design, with its own order of trials and its own chance outcomes.",
    "claim": "That one choice probability exceeds another. “A.Y: I > II” says that with the cues A and Y together, "
    "outcome I is chosen more than II.",
    "effect": "One or more claims that one choice probability exceeds another. It is shown when all of them are.",
    "size, sizes": "A claim's left side less its right, as a difference in choice probability.",
    "se": "The standard error.",
    "sd": "The standard deviation.",
    "rhat, R-hat": "How much a sampler's chains disagree. It is 1 when they agree.",
    "ess, ESS": "The effective sample size: how many independent draws a sampler's draws are worth.",
    "mcse, max_mcse": "The Monte Carlo standard error, or its largest: how far a sampled number might move with "
    "another seed.",
}

OF_CLAIMS = TERMS | {
    "present": f"The size exceeds the margin by {ERRORS} standard errors, and the same difference in predictions "
    f"exceeds {PREDICTION_SHARE:g} of it likewise. At a floor or ceiling, the predictions decide.",
    "opposite": "The same as present, the other way.",
    "absent": "Neither present nor opposite: the difference is too small, or the response rule alone makes it.",
    "undecided": "The sizes are not precise or reliable enough to say.",
    "floor, ceiling": "Both choice probabilities are so low, or so high, that a difference has no room to show.",
}

VERDICTS = {name: f"The effect {meaning}." for name, meaning in IN_WORDS.items() if name != "undecided"}

OF_VERDICTS = OF_CLAIMS | {
    "verdict": "What the learner and the posterior say together of a claim or an effect.",
    **VERDICTS,
    "gap, max_gap": "The difference between the learner's and the posterior's probabilities of a choice, or its "
    "largest on any trial of run 1.",
    "trusted, untrusted": "Whether the reference passed its diagnostics.",
}
