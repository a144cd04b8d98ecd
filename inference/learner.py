"""What a streaming learner is: a pure `init` and `step`, and the declarations around them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

from cuewise.generative.errors import InputError, unknown
from cuewise.generative.parameters import Parameter, Values, resolve
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.model import Check, Model, accept_all, check_listed
from cuewise.inference.quantities import Quantity
from cuewise.inference.response import Rule


class Belief(NamedTuple):
    """An uncertain belief. A bare array stands for a point estimate; NaN, for a moment that does not exist."""

    mean: Array
    sd: Array


type Beliefs = dict[str, Array | Belief]
"""What is believed before a trial's feedback: "prediction" (outcome), the quantities, and the cautions' flags."""


class Approximation(NamedTuple):
    """One of a learner's approximations, which a parameter can switch off. `explain` makes rungs of them.

    Args:
        name: For a rung.
        words: What the learner does, as in "passes a mean up".
        parameter: The name of the switch.
        on: Its value when the approximation is made.
        off: Its value when it is not.
    """

    name: str
    words: str
    parameter: str
    on: Any
    off: Any


def _untuned(parameters: Values, trials: Trials) -> None:
    """The `tuned` of a learner that has no fast path."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Learner:
    """A streaming algorithm that approximates `model`, or that is only a mechanism, if `model` is None.

    `init(parameters, sizes, key)` gives the state before trial 1, and `step(parameters, state, trial)` gives
    the next state and the beliefs that preceded this trial's feedback.
    """

    name: str
    summary: str = ""
    citation: str = ""  # its sources, such as "Kruschke, 2001", with "; " between them
    model: Model | None
    parameters: tuple[Parameter, ...]
    init: Callable[[Values, Sizes, Array], Any]
    step: Callable[[Values, Any, Trials], tuple[Any, Beliefs]]
    quantities: tuple[Quantity, ...] = ()
    response: Rule = "softmax"
    check: Check = accept_all
    random: bool = False
    differentiable: bool = True
    costly: bool = False  # whether a run takes so long that verdicts should begin with few, as they do if it is random
    # Warnings by name. `step` raises one by putting a true flag of that name among its beliefs.
    cautions: Mapping[str, str] = field(default_factory=dict)
    # The others rest on the first, so without that it is exact.
    approximations: tuple[Approximation, ...] = ()
    # Its fast path: the same learner, specialised to these trials for large batches; None where that gains nothing.
    tuned: Callable[[Values, Trials], "Learner | None"] = _untuned
    _tuned_for: tuple = field(default=(_untuned,), repr=False)  # `tuned`, and the behaviour that it was written for

    def __post_init__(self) -> None:
        check_listed(self, parameters=Parameter, quantities=Quantity, approximations=Approximation)
        if not isinstance(self.model, Model | None):
            raise InputError(
                f"{self.name}: model must be a Model, as in Model(name=..., declaration=..., parameters=...), or None"
            )
        if not isinstance(self.cautions, Mapping):
            raise InputError(f'{self.name}: cautions must be a dict, as in {{"name": "the text of the warning"}}')
        if self.response not in get_args(Rule.__value__):
            raise unknown("response rule", self.response, get_args(Rule.__value__), self.name)
        # `dataclasses.replace` copies `tuned`, which no longer fits a copy that behaves differently.
        behaviour = (self.tuned, self.init, self.step, self.response, set(self.cautions))
        if self.tuned is self._tuned_for[0] and behaviour != self._tuned_for:
            object.__setattr__(self, "tuned", _untuned)
        object.__setattr__(self, "_tuned_for", (self.tuned, *behaviour[1:]))

    @property
    def required_model(self) -> Model:
        """The model, for work that needs its posterior. A learner without one is refused."""
        if self.model is None:
            raise InputError(
                f"{self.name} approximates no generative model, so there is no posterior to set beside it, and its "
                "effects are neither in a model nor in an approximation. Use simulate, adequacy or fit"
            )
        return self.model

    @property
    def declared(self) -> dict[str, Parameter]:
        """The learner's parameters, then those that only its model has."""
        of_learner = {each.name: each for each in self.parameters}
        of_model = self.model.parameters if self.model else ()
        return of_learner | {each.name: each for each in of_model if each.name not in of_learner}

    def values(self, given: Values | None = None, *, with_model: bool = False) -> dict[str, Any]:
        """A checked value for each parameter; `with_model` admits those that only its model has."""
        return resolve(self.declared.values() if with_model else self.parameters, given, self.name)
