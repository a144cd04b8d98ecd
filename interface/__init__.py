"""Bayesian models of attention in learning: is an effect in the model, or in the approximation?

The names in `__all__` and in `cuewise.extending` are the public interface. They load on first use, so importing
cuewise is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cuewise.comparisons.benchmark.benchmark import benchmark as benchmark
    from cuewise.comparisons.benchmark.benchmark_result import Benchmark as Benchmark
    from cuewise.comparisons.catalogue import catalogue as catalogue
    from cuewise.comparisons.catalogue import show as show
    from cuewise.comparisons.checking.calibrate import calibrate as calibrate
    from cuewise.comparisons.checking.check import check as check
    from cuewise.comparisons.discrimination.discriminate import discriminate as discriminate
    from cuewise.comparisons.discrimination.discrimination_result import Discrimination as Discrimination
    from cuewise.comparisons.fitting.fit import fit as fit
    from cuewise.comparisons.fitting.fit_result import Fit as Fit
    from cuewise.comparisons.fitting.recover import recover as recover
    from cuewise.comparisons.fitting.recovery_result import Recovery as Recovery
    from cuewise.comparisons.parameter_space.adequacy import adequacy as adequacy
    from cuewise.comparisons.parameter_space.adequacy_result import Adequacy as Adequacy
    from cuewise.comparisons.parameter_space.sweep import sweep as sweep
    from cuewise.comparisons.parameter_space.sweep_result import Sweep as Sweep
    from cuewise.comparisons.replication.replicate import Replication as Replication
    from cuewise.comparisons.replication.replicate import replicate as replicate
    from cuewise.comparisons.reports.result import load as load
    from cuewise.comparisons.trial_by_trial.compare import compare as compare
    from cuewise.comparisons.trial_by_trial.comparison_result import Comparison as Comparison
    from cuewise.comparisons.trial_by_trial.simulate import simulate as simulate
    from cuewise.comparisons.trial_by_trial.simulation_result import Simulation as Simulation
    from cuewise.explorer.server import explore as explore
    from cuewise.generative.designs.design import Design as Design
    from cuewise.generative.errors import CuewiseWarning as CuewiseWarning
    from cuewise.generative.errors import InputError as InputError
    from cuewise.generative.readers.layout import Layout as Layout
    from cuewise.generative.readers.load_design import load_design as load_design
    from cuewise.generative.readers.load_design import parse_design as parse_design
    from cuewise.generative.readers.load_people import load_people as load_people

_MODULES = {
    "comparisons.parameter_space.adequacy_result": ["Adequacy"],
    "comparisons.benchmark.benchmark": ["benchmark"],
    "comparisons.benchmark.benchmark_result": ["Benchmark"],
    "comparisons.checking.calibrate": ["calibrate"],
    "comparisons.trial_by_trial.compare": ["compare"],
    "comparisons.trial_by_trial.comparison_result": ["Comparison"],
    "comparisons.discrimination.discriminate": ["discriminate"],
    "comparisons.discrimination.discrimination_result": ["Discrimination"],
    "comparisons.fitting.fit": ["fit"],
    "comparisons.fitting.fit_result": ["Fit"],
    "comparisons.fitting.recover": ["recover"],
    "comparisons.fitting.recovery_result": ["Recovery"],
    "comparisons.catalogue": ["catalogue", "show"],
    "comparisons.parameter_space.sweep": ["sweep"],
    "comparisons.parameter_space.sweep_result": ["Sweep"],
    "comparisons.parameter_space.adequacy": ["adequacy"],
    "comparisons.replication.replicate": ["Replication", "replicate"],
    "comparisons.reports.result": ["load"],
    "comparisons.trial_by_trial.simulate": ["simulate"],
    "comparisons.trial_by_trial.simulation_result": ["Simulation"],
    "comparisons.checking.check": ["check"],
    "explorer.server": ["explore"],
    "generative.designs.design": ["Design"],
    "generative.errors": ["CuewiseWarning", "InputError"],
    "generative.readers.load_design": ["load_design", "parse_design"],
    "generative.readers.load_people": ["load_people"],
    "generative.readers.layout": ["Layout"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("cuewise")
    if name not in _HOMES:
        raise AttributeError(f"module 'cuewise' has no attribute {name!r}")
    return getattr(import_module(f"cuewise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
