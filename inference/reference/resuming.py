"""Samplers that lengthen their chains when a trial needs more draws, instead of starting again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from cuewise.inference.model import Posterior, Sampler


@dataclass(frozen=True)
class Resumable:
    """The `sample` of a Sampler, from a function that first takes a dict in which to keep its chains."""

    sample: Callable[..., Iterator[Posterior]]

    def __call__(self, *given: Any) -> Iterator[Posterior]:
        return self.sample({}, *given)


def resuming(sampler: Sampler) -> Sampler:
    """The sampler, keeping its chains between calls if it can. Every call must be for one sequence and parameters."""
    if isinstance(sampler.sample, Resumable):
        return sampler._replace(sample=partial(sampler.sample.sample, {}))
    return sampler
