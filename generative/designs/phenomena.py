"""The built-in designs that make up the benchmark, by topic. A learner shows a phenomenon if all its claims hold."""

TOPICS = {
    "acquisition": (
        "partial-reinforcement",
        "extinction",
        "partial-reinforcement-extinction",
        "renewal",
        "renewal-abc",
        "renewal-aab",
        "renewal-matched-contexts",
        "spontaneous-recovery",
        "reinstatement",
        "rapid-reacquisition",
        "gradual-extinction",
    ),
    "competition": (
        "overshadowing",
        "two-cue-forward-blocking",
        "unblocking-upward",
        "unblocking-downward",
        "relative-validity",
        "redundancy",
        "overexpectation",
        "superconditioning",
        "unequal-change",
        "conditioned-inhibition",
        "external-inhibition",
    ),
    "absent-cues": (
        "two-cue-backward-blocking",
        "blocking-asymmetry",
        "unovershadowing",
        "recovery-from-blocking",
        "backward-conditioned-inhibition",
        "sensory-preconditioning",
        "second-order-conditioning",
    ),
    "configurations": (
        "negative-patterning",
        "positive-patterning",
        "patterning-common-cue",
        "similarity-in-discrimination",
        "biconditional",
        "generalisation-decrement",
        "six-types",
    ),
    "attention": (
        "latent-inhibition",
        "latent-inhibition-context",
        "outcome-preexposure",
        "learned-irrelevance",
        "negative-transfer",
        "learned-predictiveness",
        "blocking-inattention",
        "value",
        "contextual-attention",
    ),
    "base-rates": (
        "inverse-base-rate",
        "highlighting",
        "inverse-base-rate-shared-cue",
        "inverse-base-rate-new-cue",
        "inverse-base-rate-balanced",
        "inverse-base-rate-equal-trials",
        "inverse-base-rate-attention",
        "inverse-base-rate-transfer",
    ),
}
PHENOMENA = {name: topic for topic, names in TOPICS.items() for name in names}
"""Each phenomenon's topic."""

UNSCORED = {
    "acquisition": ("renewal-new-context", "retrieval-extinction"),
    "competition": ("unblocking",),
    "absent-cues": ("backward-blocking",),
    "attention": (
        "learned-predictiveness-full",
        "blocking-inattention-full",
        "backward-blocking-inattention",
        "learned-helplessness",
        "prediction-shift",
    ),
    "base-rates": ("inverse-base-rate-3",),
}
"""The other built-in designs: further forms of a phenomenon, untested predictions, and what trials cannot express."""

DESIGNS = {topic: (*names, *UNSCORED.get(topic, ())) for topic, names in TOPICS.items()}
"""Every built-in design, by topic."""

TITLES = {
    "acquisition": "Acquisition and extinction",
    "competition": "Competition between cues",
    "absent-cues": "Learning about absent cues",
    "configurations": "Configurations and generalisation",
    "attention": "Attention and earlier exposure",
    "base-rates": "Base rates and order",
}
