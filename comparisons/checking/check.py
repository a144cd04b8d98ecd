"""`check`: try a learner and its model on a tiny design, and say in plain words what is wrong with them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory

from cuewise.comparisons.checking import learner_checks
from cuewise.comparisons.reports.methods import counted
from cuewise.comparisons.trial_by_trial.compare import compare
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import CuewiseWarning, InputError
from cuewise.generative.parameters import Values
from cuewise.generative.readers.load_design import DesignSource, load_design, parse_design
from cuewise.inference.jax_helpers import float64
from cuewise.inference.learner import Learner
from cuewise.inference.registry import find_learner
from cuewise.inference.validation import plain_errors

# Three cues and two outcomes, so that a transposed array has the wrong shape.
PROBE = """
[[stage]]
repeat = 4
trials = ["A.X -> I", "B -> II", "A -> ?", "A -> I"]
[[stage]]
trials = ["B -> ?"]
"""
FAR = 0.25  # a gap in choice probability that no approximation should have on so easy a design


@dataclass(frozen=True, repr=False)
class CheckResult:
    """What `check` found. `problems` must be mended; `notes` are for information."""

    learner: str
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.problems

    def __repr__(self) -> str:
        verdict = counted(len(self.problems), "problem") if self.problems else "no problems found"
        lines = [f"  problem: {each}" for each in self.problems] + [f"  note: {each}" for each in self.notes]
        return "\n".join([f"{self.learner}: {verdict}", *lines])


@float64
def check(
    learner: str | Learner, *, parameters: Values | None = None, design: DesignSource | None = None
) -> CheckResult:
    """Look for the usual mistakes in a new learner and its model.

    Args:
        learner: "my_file.py:name", a Learner, or a built-in name.
        parameters: Values that replace the defaults, by name.
        design: A small design to try them on. The default has three cues and two outcomes; give another for a learner
            that refuses it, or has a parameter that matters only elsewhere.

    Returns:
        What was found: `passed`, and lists of `problems` and `notes`.
    """
    learner = find_learner(learner)
    design = parse_design(PROBE) if design is None else load_design(design)
    values = learner.values(parameters, with_model=True)
    schedule = design.schedules("listed")[0]
    with plain_errors(f"{learner.name}: check"):
        for owner in learner_checks.owners(learner):
            owner.check(values, schedule.trials)
    found = CheckResult(learner.name, notes=list(learner_checks.surprises(learner)))
    with _noting(found):
        learner_checks.check_declarations(learner, schedule)
    for search in (learner_checks.learner_problems, learner_checks.model_problems) if found.passed else ():
        with _noting(found):
            for problem in search(learner, values, schedule):
                found.problems.append(problem)
    if found.passed and learner.model:
        with _noting(found):
            _compare(found, learner, values, design, len(schedule))
    return found


@contextmanager
def _noting(found: CheckResult) -> Iterator[None]:
    """A fault that stops one part of the check is a problem like any other."""
    try:
        yield
    except InputError as error:
        found.problems.append(str(error))


def _compare(found: CheckResult, learner: Learner, values: Values, design: Design, last: int) -> None:
    with warnings.catch_warnings(action="ignore", category=CuewiseWarning):
        with plain_errors(f"{learner.required_model.name}: the reference"):
            result = compare(design, learner, parameters=values, order="listed", runs=1, at=[last], draws=500)
        with plain_errors("its result cannot be saved"), TemporaryDirectory() as scratch:
            result.save(scratch)
    gap = f"on the last trial, its choice probabilities are {result.max_gap:.2f} from those of its model's posterior"
    if result.max_gap > FAR:
        found.problems.append(f"{gap}. That is too far for so easy a design: do both describe the same model?")
    else:
        found.notes.append(gap + ("" if result.trusted else ", by a short run that had not converged"))
