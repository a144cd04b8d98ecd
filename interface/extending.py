"""Everything that a new model or learner needs; see docs/how-to/write-a-learner.md."""

from cuewise.inference.extending import *  # noqa: F403
from cuewise.inference.extending import __all__ as __all__
