"""`compare`: a streaming learner beside the batch posterior of its model, at every trial."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from cuewise.comparisons import names
from cuewise.comparisons.comparison_data import compared, draws_tree
from cuewise.comparisons.comparison_result import Comparison
from cuewise.comparisons.labelling import join_groups
from cuewise.comparisons.references import References, Sampling
from cuewise.comparisons.result import design_inputs
from cuewise.comparisons.simulation import check_request, run_groups
from cuewise.comparisons.verdicts import MARGIN
from cuewise.generative.errors import InputError, unknown
from cuewise.generative.loading import DesignSource, load_design
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.generative.trials import Array, Schedule
from cuewise.inference import streaming
from cuewise.inference.learner import Learner
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner

KEPT = {"thinned": 4e6, "all": None}  # numbers in posterior.nc: 32 MB, or no limit
TOLERANCE = Parameter("tolerance", 0.05, "the largest gap that passes", "[0, 1]")


def compare(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    parameters: Values | None = None,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
    sampler: str = "auto",
    draws: int | None = None,
    margin: float = MARGIN,
    tolerance: float | None = None,
    target_mcse: float | None = None,
    max_draws: int | None = None,
    at: Iterable[int] | None = None,
    keep_draws: str = "thinned",
    plot_cues: Sequence[str] | None = None,
) -> Comparison:
    """Compare `learner` with the posterior of its model on every trial of `design`.

    The first five arguments are those of `simulate`, and the learner's side is that function's run 1.

    `sampler` is "auto", "nuts", or one of the model's own, such as "mcmc" or "exact". Sampling goes on until every
    choice probability has a Monte Carlo error within `target_mcse` and every verdict is decided, or a chain has
    `max_draws`; `draws` fixes the number instead. An effect smaller than `margin` is absent. With a `tolerance`, the
    result has `passed` only if the reference is trusted and no gap exceeds it. `at` picks trials, counted from 1.
    `keep_draws` is "thinned" or "all".

    >>> compare("value", at=[]).verdicts
    {'value': 'in-the-model'}
    """
    design, learner = load_design(design), find_learner(learner)
    values = learner.values(parameters, with_model=True)
    sampling = Sampling(sampler, draws, margin, target_mcse, max_draws)
    if keep_draws not in KEPT:
        raise unknown("value of keep_draws", keep_draws, KEPT)
    schedules, quantities = design.schedules(order, seed), (*learner.quantities, *learner.model.quantities)
    check_request(design, schedules, learner, values, quantities, names.COMPARE, plot_cues)
    picked = None if at is None else _indices(at, schedules, bool(design.effects))
    inputs = design_inputs(design) | {"learner": learner.name, "model": learner.model.name, "parameters": values}
    inputs |= {"order": order, **asdict(sampling), "keep_draws": keep_draws, "plot_cues": plot_cues}
    inputs["tolerance"] = None if tolerance is None else TOLERANCE.read(tolerance)
    inputs["at"] = None if picked is None else np.unique(np.concatenate(picked)) + 1

    references = References(design, schedules, learner, values, sampling, seed, picked, KEPT[keep_draws])
    beliefs = run_groups(learner, values, [schedules], seed)
    references.draw()

    data = join_groups(
        {
            schedule.group: compared(schedule, learner, found, reference, references.target)
            for schedule, found, reference in zip(schedules, beliefs, references.groups, strict=True)
        }
    )
    probabilities = [found["probability"][0] for found in beliefs]
    results = {"effects": references.effects(probabilities), "reference": _reference_summary(references, data)}
    cautions = streaming.cautions(learner, beliefs)
    return Comparison.build(
        inputs,
        seed,
        data,
        results,
        cautions + _cautions(references, data),
        draws_tree(references, schedules),
        max_gap=references.max_gap(probabilities),
        reference_trusted=not references.faults(),
    )


def _indices(at: Iterable[int], schedules: list[Schedule], has_effects: bool) -> list[Array]:
    longest, numbers = max(map(len, schedules)), set()
    for number in at:
        if not isinstance(number, int | np.integer) or not 1 <= number <= longest:
            raise InputError(f"--at: there is no trial {number!r}; trials count from 1 to {longest}")
        numbers.add(number)
    if not numbers and not has_effects:
        raise InputError("--at names no trial, and the design has no effects whose trials could be compared")
    return [np.array([number - 1 for number in sorted(numbers) if number <= len(each)], int) for each in schedules]


def _cautions(references: References, data: xr.Dataset) -> list[str]:
    """What a reader must know about the reference, with what to try."""
    found, model = [], references.groups[0].model
    if faults := references.faults():
        reasons = "; ".join(
            f"{fault} on {len(rows)} trial(s), first on trial {rows[0][1] + 1}" for fault, rows in faults.items()
        )
        if references.sampling.draws:
            more = "leaving out --draws, so that sampling goes on as needed"
        elif references.cramped:
            more = "a larger --target-mcse, since more draws would not fit in memory"
        else:
            more = "a larger --max-draws"
        others = [f"--sampler {each.name}" for each in model.samplers if each is not references.sampler]
        found.append(f"the reference is untrusted: {reasons}. Try {', or '.join([more, *others])}")
    found += references.caveats()
    if count := int((data["possible"] & ~data["identified"]).any("outcome").sum()):
        found.append(
            f"on {count} trial(s) the earlier data do not identify the prediction, so the reference there rests on "
            "the wide prior, which gives minimum-norm least squares; see the column `identified`"
        )
    return found


def _reference_summary(references: References, data: xr.Dataset) -> dict[str, Any]:
    gaps = abs(data["streaming"] - data["batch"]).fillna(-1)
    widest = data.isel(gaps.argmax(...))
    return {
        "sampler": references.sampler.name,
        "method": references.sampler.summary,
        "trials": sum(map(len, references.at)),
        "target_mcse": references.target,
        "max_mcse": data["mcse"].max().item(),
        "max_rhat": np.fmax.reduce(data["rhat"].values, None),
        "min_ess": np.fmin.reduce(data["ess"].values, None),
        "most_draws": int(data["draws"].max()),
        "max_gap_at": {name: widest[name].item() for name in ("group", "trial", "stage", "cues", "outcome")},
    }
