"""Bayesian models of attention in learning: is an effect in the model, or in the approximation?

The names in `__all__` and in `cuewise.extending` are the public interface. They load on first use, so importing
cuewise is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cuewise.comparisons.adequacy_result import Adequacy as Adequacy
    from cuewise.comparisons.calibrating import calibrate as calibrate
    from cuewise.comparisons.comparison import compare as compare
    from cuewise.comparisons.comparison_result import Comparison as Comparison
    from cuewise.comparisons.fitting.fit import fit as fit
    from cuewise.comparisons.fitting.fit_result import Fit as Fit
    from cuewise.comparisons.fitting.recovery import recover as recover
    from cuewise.comparisons.fitting.recovery_result import Recovery as Recovery
    from cuewise.comparisons.listing import catalogue as catalogue
    from cuewise.comparisons.listing import show as show
    from cuewise.comparisons.mapping import sweep as sweep
    from cuewise.comparisons.ordinal_adequacy import adequacy as adequacy
    from cuewise.comparisons.replication.replicating import Replication as Replication
    from cuewise.comparisons.replication.replicating import replicate as replicate
    from cuewise.comparisons.result import load as load
    from cuewise.comparisons.simulation import Simulation as Simulation
    from cuewise.comparisons.simulation import simulate as simulate
    from cuewise.comparisons.sweep_result import Sweep as Sweep
    from cuewise.comparisons.vetting import check as check
    from cuewise.explorer.server import explore as explore
    from cuewise.generative.design import Design as Design
    from cuewise.generative.errors import CuewiseWarning as CuewiseWarning
    from cuewise.generative.errors import InputError as InputError
    from cuewise.generative.load_people import load_people as load_people
    from cuewise.generative.loading import load_design as load_design
    from cuewise.generative.loading import parse_design as parse_design
    from cuewise.generative.records import Layout as Layout

_MODULES = {
    "comparisons.adequacy_result": ["Adequacy"],
    "comparisons.calibrating": ["calibrate"],
    "comparisons.comparison": ["compare"],
    "comparisons.comparison_result": ["Comparison"],
    "comparisons.fitting.fit": ["fit"],
    "comparisons.fitting.fit_result": ["Fit"],
    "comparisons.fitting.recovery": ["recover"],
    "comparisons.fitting.recovery_result": ["Recovery"],
    "comparisons.listing": ["catalogue", "show"],
    "comparisons.mapping": ["sweep"],
    "comparisons.sweep_result": ["Sweep"],
    "comparisons.ordinal_adequacy": ["adequacy"],
    "comparisons.replication.replicating": ["Replication", "replicate"],
    "comparisons.result": ["load"],
    "comparisons.simulation": ["Simulation", "simulate"],
    "comparisons.vetting": ["check"],
    "explorer.server": ["explore"],
    "generative.design": ["Design"],
    "generative.errors": ["CuewiseWarning", "InputError"],
    "generative.loading": ["load_design", "parse_design"],
    "generative.load_people": ["load_people"],
    "generative.records": ["Layout"],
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
