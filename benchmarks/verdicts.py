"""What a sound verdict costs: many orders, the general sampler, and holding a sampler to its declaration."""

import time
from pathlib import Path

import numpy as np
from timing import at_most, process

import cuewise
from cuewise.extending import BAYESIAN_DERIVED_ATTENTION as LEARNER
from cuewise.inference.reference.declaration_checks import check_against_declaration

EXAMPLE = str(Path(__file__).parents[1] / "docs" / "examples" / "my_learner.py")


def checking() -> float:
    """The seconds of the check in a default comparison, compilation included."""
    trials = cuewise.load_design("learned-predictiveness").schedules()[0].trials
    start = time.perf_counter()
    check_against_declaration(
        LEARNER.model, LEARNER.model.samplers[0], LEARNER.values(), trials, np.random.default_rng(0)
    )
    return time.perf_counter() - start


def main() -> None:
    one, _ = process("compare", "learned-predictiveness", "--runs", "1")
    at_most("the check of the sampler, within one run", checking(), one, 0.1)
    at_most("the default runs against one", process("compare", "learned-predictiveness")[0], one, 1.2)
    own = ("compare", "backward-blocking", "--learner", EXAMPLE)
    at_most("the general sampler against NUTS", process(*own)[0], process(*own, "--sampler", "nuts")[0], 2)


if __name__ == "__main__":
    main()
