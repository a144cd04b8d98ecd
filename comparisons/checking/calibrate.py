"""`calibrate`: simulation-based calibration of a reference, on the trials of a design."""

from cuewise.comparisons.choices.draw_budget import DRAWS
from cuewise.comparisons.progress import progress
from cuewise.generative.errors import argument
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED, stream
from cuewise.inference.learner import Learner
from cuewise.inference.reference.calibration import Calibration, calibration
from cuewise.inference.reference.sampler_choice import applicable
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner

SIMULATIONS = Parameter("simulations", 200, "how many data sets to draw", "[20, 1e5]")


def calibrate(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    parameters: Values | None = None,
    sampler: str = "auto",
    simulations: int = 200,
    draws: int = 250,
    seed: int = DEFAULT_SEED,
) -> Calibration:
    """Test that the reference of `learner` draws from the posterior of its NumPyro model.

    Each simulation takes the trials of the design's first group, draws what the model observes on them, and
    samples the posterior before the last one. The sampler is tested as it is, even if `compare` would set it aside.

    Args:
        design: A built-in name, a file, a DataFrame of trials or a Design.
        learner: A learner of the model: a built-in name, "my_file.py:name" or a Learner.
        parameters: Values that replace the defaults, by name.
        sampler: The sampler to test, as in `compare`.
        simulations: How many data sets to draw.
        draws: The draws a chain, for each.
        seed: Fixes all randomness.

    Returns:
        The outcome, as `passed` and `p_value`, and the tables behind it, `ranks` and `tests`.
    """
    learner = find_learner(learner)
    model = learner.required_model
    trials = load_design(design).schedules("listed", seed)[0].trials
    values = learner.values(parameters, with_model=True)
    simulations = int(SIMULATIONS.read(simulations))
    chosen = applicable(model, sampler, values, [trials])[0]
    rng = stream(seed, "sampler")
    with progress("calibration", simulations, "simulation", f"give fewer {argument('simulations')}") as step:
        return calibration(model, chosen, values, trials, simulations, int(DRAWS.read(draws)), rng, step)
