"""Bayesian models of attention in learning: is an effect in the model, or in the approximation?

The names in `__init__.pyi` and in `cuewise.extending` are the public interface. They load on first use, so importing
cuewise is quick.
"""

from importlib.metadata import version

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = version("cuewise")
