"""Checking a learner, a model or a sampler against its interface, and saying in plain words where it breaks it.

Learners and declarations are checked while JAX traces them, once, so that costs nothing when they run.
"""

import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.stepwise import Task
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.declared.sites import latent
from cuewise.inference.learner import Belief, Beliefs, Learner
from cuewise.inference.model import Model, Posterior
from cuewise.inference.quantities import CUE, OUTCOME, PREDICTION, Quantity
from cuewise.inference.rewriting import Site, has_point_mass, is_masked, rewritten
from cuewise.inference.seeding import seeded
from cuewise.inference.threads import one_at_a_time

RAISED = "raised cautions"  # added to a step's beliefs: one flag for each caution, whatever form the step gave it
TASK = "the task"
LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")] + [Path(jax.__file__).parents[1]]
ADVICE = {
    jax.errors.ConcretizationTypeError: "Python needs an array's value here, and JAX has none while it compiles. "
    "Use jnp.where in place of if, and jnp in place of math. A parameter that sets a shape must be static",
    jax.errors.TracerArrayConversionError: "NumPy cannot work on an array that JAX is compiling; use jax.numpy",
    jax.errors.NonConcreteBooleanIndexError: "JAX cannot pick elements by a mask; multiply by it, or use jnp.where",
}
UNMASKED = (
    "observes {!r} on trials without feedback, so its posterior would see the future. "
    "Put that site inside numpyro.handlers.mask(mask=trials.feedback)"
)


@contextmanager
def plain_errors(doing: str) -> Iterator[None]:
    """Turn an error into an InputError that names the last line of the author's own code."""
    try:
        yield
    except InputError:
        raise
    except SyntaxError as error:
        raise InputError(f"{doing}: {error.filename}, line {error.lineno}: {error.msg}") from error
    except (Exception, SystemExit) as error:
        if isinstance(error, MemoryError):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        lines = [
            f"{frame.filename}, line {frame.lineno}: "
            for frame in frames
            if not frame.filename.startswith("<frozen")
            and not any(Path(frame.filename).is_relative_to(folder) for folder in (*LIBRARIES, Path(__file__).parent))
        ]
        reason = str(error).strip().partition("\n")[0] or f"raised in {frames[-1].name}, with no message"
        told = f"{type(error).__name__}: {reason}"
        advice = next((text for kind, text in ADVICE.items() if isinstance(error, kind)), told)
        raise InputError(f"{doing}: {''.join(lines[-1:])}{advice}") from error


def checked_init(learner: Learner, parameters: Values, task: Task, key: Array) -> Any:
    """The learner's `init`. One with a model finds the task among its parameters, as the model may need the names."""
    with plain_errors(f"{learner.name}: init"):
        return learner.init({**parameters, TASK: task} if learner.model else parameters, task.sizes, key)


def checked_step(learner: Learner, parameters: Values, state: Any, trial: Trials) -> tuple[Any, Beliefs]:
    """The learner's `step`, refused unless what it returns fits its declarations."""
    place = f"{learner.name}: step"
    with plain_errors(place):
        returned = learner.step(parameters, state, trial)
    match returned:
        case (following, Mapping() as beliefs):
            _check_state(place, state, following)
        case _:
            raise InputError(f'{place} must return two things: the next state, and a dict with "prediction" in it')
    sizes = Sizes(len(trial.cues), len(trial.possible), 0)
    for quantity in (PREDICTION, *learner.quantities):
        if quantity.name not in beliefs:
            raise InputError(f"{place} returns no belief {quantity.name!r}, only {', '.join(beliefs) or 'none'}")
        belief = beliefs[quantity.name]
        for part in belief if isinstance(belief, Belief) and quantity is not PREDICTION else [belief]:
            if isinstance(part, tuple | list | dict):
                form = "an array" if quantity is PREDICTION else "an array, or a Belief(mean, sd)"
                raise InputError(f"{place}: the belief {quantity.name!r} must be {form}")
            _check_shape(f"{place}: the belief", quantity, jnp.shape(part), sizes)
    return following, {
        **beliefs,
        RAISED: {name: jnp.any(jnp.asarray(beliefs.get(name, False))) for name in learner.cautions},
    }


def refuse_diverged(learner: Learner, values: Values, outputs: Mapping[str, Any]) -> None:
    """Refuse a learner's outputs (run, trial, ...) at these `values`, if a prediction is not finite."""
    broken = ~np.isfinite(outputs["prediction"] + outputs["probability"]).all((0, 2))
    if broken.any():
        suspects = [each for each in learner.parameters if values[each.name] != each.default] or learner.parameters
        named = ", ".join(f"{each.name} = {values[each.name]}" for each in suspects)
        change = f"Try values less extreme than {named}; or rescale" if named else "Rescale"
        raise InputError(
            f"{learner.name}: the prediction is no longer finite on trial {broken.argmax() + 1}. "
            f"{change} the cues and outcomes to about 1"
        )


@one_at_a_time
def checked_trace(model: Model, parameters: Values, trials: Trials, key: Array) -> dict[str, Site]:
    """The sites of one run of the declaration, refused if they could give no posterior, or a wrong one."""
    place = f"{model.name}: the declaration"
    with plain_errors(place), handlers.trace() as sites:
        returned = seeded(rewritten(model.declaration), key)(trials, **parameters)
    if isinstance(returned, tuple) and any(map(callable, returned)) and PREDICTION.name not in sites:
        raise InputError(f"{place} returns a step, so it needs @stepwise on the line above its def")
    for quantity in (PREDICTION, *model.quantities):
        if quantity.name not in sites:
            raise InputError(f"{place} must sample or record a site {quantity.name!r}; it has {', '.join(sites)}")
        shape = jnp.shape(sites[quantity.name]["value"])
        by_trial = quantity is PREDICTION or len(shape) > len(quantity.axes)
        _check_shape(f"{model.name}: the site", quantity, shape, trials.sizes, by_trial)
    _check_outcome(place, sites.get("outcome"), trials.sizes)
    for name, site in latent(sites).items():
        _check_latent(place, name, site)
    return sites


def checked_posterior(model: Model, posterior: Posterior, sizes: Sizes) -> Posterior:
    """What a sampler yielded, refused unless it has draws of the prediction and of every quantity."""
    place = f"{model.name}: the sampler"
    for quantity in (PREDICTION, *model.quantities):
        if quantity.name not in posterior:
            raise InputError(f"{place} records no {quantity.name!r}, only {', '.join(posterior) or 'nothing'}")
        for draws in (posterior[quantity.name].values, posterior[quantity.name].means):
            _check_shape(f"{place}'s record", quantity, draws.shape[:-2], sizes)
    return posterior


def _check_outcome(place: str, site: Site | None, sizes: Sizes) -> None:
    """It is the outcomes themselves, or one number a trial, as for a Categorical."""
    shapes = [(sizes.trials, sizes.outcomes), (sizes.trials,), (sizes.trials, 1)]
    if site is None or not site.get("is_observed") or jnp.shape(site["value"]) not in shapes:
        raise InputError(
            f'{place} must observe a site "outcome", with obs=trials.outcomes; '
            "or, for a Categorical, with obs=trials.outcomes.argmax(1)"
        )
    if not is_masked(site["fn"]):
        raise InputError(f"{place} {UNMASKED.format('outcome')}")


def _check_latent(place: str, name: str, site: Site) -> None:
    if is_masked(site["fn"]):
        raise InputError(f"{place} masks {name!r}, which removes its prior. Mask only what is observed")
    if has_point_mass(site["fn"]):
        raise InputError(
            f"{place} has a point mass in {name!r}, where the general sampler would lose it. Outside any scan, write "
            "MixtureGeneral(Categorical(shares), [Delta(value), ...], support=constraints.real), with no transform"
        )


def _check_shape(place: str, quantity: Quantity, shape: tuple[int, ...], sizes: Sizes, by_trial: bool = False) -> None:
    known = {"trial": sizes.trials, CUE.name: sizes.cues, OUTCOME.name: sizes.outcomes}
    names = [axis.name for axis in quantity.axes]
    if by_trial:
        names.insert(0, "trial")
    if len(shape) != len(names) or any(known.get(name, size) != size for name, size in zip(names, shape, strict=True)):
        wanted = ", ".join(f"{known[name]} {name}s" if name in known else name for name in names)
        raise InputError(f"{place} {quantity.name!r} has shape {shape}, and should have ({wanted})")


def _check_state(place: str, before: Any, after: Any) -> None:
    if len({jax.tree.structure(before), jax.tree.structure(after)}) > 1:
        raise InputError(f"{place} must return a state with the same parts, in the same containers, as init's")
    for (path, old), new in zip(jax.tree.leaves_with_path(before), jax.tree.leaves(after), strict=True):
        part = f"{place} changes state{jax.tree_util.keystr(path)}"
        if jnp.shape(old) != jnp.shape(new):
            raise InputError(
                f"{part} from shape {jnp.shape(old)} to {jnp.shape(new)}; it must keep the shape from init"
            )
        if jnp.result_type(old) != jnp.result_type(new) and not jax.typeof(old).weak_type:
            raise InputError(f"{part} from {jnp.result_type(old)} to {jnp.result_type(new)}; start it so in init")
