"""What the extensions keep from shared variance and Algorithm 5: its refusals, quantities and warning."""

from typing import Any

from cuewise.inference.extending import BAYESIAN_DERIVED_ATTENTION, RESPONSE_SCALE, Learner, Model, Parameter

SHARED_VARIANCE = BAYESIAN_DERIVED_ATTENTION.required_model


def learner_of(model: Model, extra: Parameter = RESPONSE_SCALE, **fields: Any) -> Learner:
    """A learner with its model's sources, parameters, quantities and refusals, and one `extra` parameter."""
    cautions = {"unstable": BAYESIAN_DERIVED_ATTENTION.cautions["unstable"]}
    return Learner(
        citation=model.citation,
        model=model,
        parameters=(*model.parameters, extra),
        quantities=model.quantities,
        check=model.check,
        cautions=cautions,
        **fields,
    )
