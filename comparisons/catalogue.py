"""`catalogue` and `show`: what cuewise has, and what it makes of a design."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from textwrap import TextWrapper
from typing import overload

import pandas as pd

from cuewise.generative.designs.design import Design
from cuewise.generative.designs.display import WIDTH
from cuewise.generative.designs.phenomena import PHENOMENA, TOPICS
from cuewise.generative.errors import InputError, is_naming_flags, unknown
from cuewise.generative.parameters import Parameter
from cuewise.generative.people import People
from cuewise.generative.readers.load_design import DesignSource, builtin_designs, load_design


@dataclass(frozen=True, repr=False)
class Catalogue:
    """The built-in designs, models and learners, and the learners' parameters, as tables."""

    designs: pd.DataFrame
    models: pd.DataFrame
    learners: pd.DataFrame
    parameters: pd.DataFrame

    def __repr__(self) -> str:
        """Names only, since there are many. `describe` says more."""
        others = [name for name in self.designs["design"] if name not in PHENOMENA]
        by_model = self.learners.groupby(self.learners["model"].replace("", "none"), sort=False)["learner"].agg(list)
        bare = [name for name in self.models["model"] if name not in by_model]
        more = "cuewise list NAME" if is_naming_flags() else "describe(NAME)"
        return "\n".join(
            [
                "Designs, by topic",
                *_listed({**TOPICS, "other": others}),
                "",
                "Learners, by the model that they approximate",
                *_listed(by_model.to_dict()),
                "",
                "Learners that are derived from a model, built in or your own, are named METHOD:MODEL",
                *_listed({"methods": list(_methods()), "models with no other": bare}),
                "",
                f"For more, use {more} with designs, learners, models, a topic, or a learner for its parameters.",
            ]
        )

    def describe(self, name: str) -> str:
        """More about one part of the catalogue.

        Args:
            name: "designs", "learners" or "models"; a topic of the benchmark; or a learner.

        Returns:
            A line for each design, learner or model; or, for a learner, for each of its parameters.

        Raises:
            InputError: If there is no such part.
        """
        tables = {"designs": self.designs, "learners": self.learners.drop(columns="model"), "models": self.models}
        tables |= {
            topic: self.designs.set_index("design").loc[list(own)].reset_index() for topic, own in TOPICS.items()
        }
        if name in tables:
            return "\n".join(_aligned(tables[name]))
        if name in self.designs["design"].to_numpy():
            raise InputError(f"{name} is a design; to see it, use show")
        if name not in {*self.learners["learner"], *self.models["model"], *_methods()} and ":" not in name:
            raise unknown("name", name, [*tables, *self.learners["learner"]])
        return _about_learner(name)

    def _repr_html_(self) -> str:
        from cuewise.comparisons.reports.page import MAX_ROWS, NotebookCell  # `list` should not wait for matplotlib

        page = NotebookCell(MAX_ROWS)
        for title, table in (("Designs", self.designs), ("Models", self.models), ("Learners", self.learners)):
            page.title(title)
            page.table(table)
        page.text("The learners' parameters are in the table `parameters`.")
        return page.html()


def catalogue() -> Catalogue:
    """List everything that is built in.

    Returns:
        An object with four tables: `designs`, `models`, `learners` and the learners' `parameters`. Print it for
        the names, and `describe(name)` for more.
    """
    from cuewise.inference.registry import LEARNERS, MODELS  # `show` should not wait for JAX

    parameters = [
        {"learner": learner.name} | described(each, each in learner.parameters)
        for learner in LEARNERS.values()
        for each in learner.declared.values()
    ]
    return Catalogue(
        pd.DataFrame({"design": name, "description": load_design(name).description} for name in builtin_designs()),
        pd.DataFrame({"model": each.name, "summary": each.summary} for each in MODELS.values()),
        pd.DataFrame(
            {"learner": each.name, "model": each.model.name if each.model else "", "summary": each.summary}
            for each in LEARNERS.values()
        ),
        pd.DataFrame(parameters),
    )


@overload
def show(design: People) -> People: ...
@overload
def show(design: DesignSource) -> Design: ...
def show(design: DesignSource | People) -> Design | People:
    """Read a design, to check that cuewise understands it as it was meant.

    Args:
        design: The name of a built-in design, a `.toml` file, a table of trials, a `Design`, or what `load_people`
            returns.

    Returns:
        The design: print it for the table that a paper would give. Or the people: print them for what was read.

    Raises:
        InputError: If the design cannot be found or read.
    """
    return design if isinstance(design, People) else load_design(design)


def _methods() -> Collection[str]:
    from cuewise.inference.registry import METHODS

    return METHODS


def _about_learner(name: str) -> str:
    from cuewise.inference.registry import find_learner

    learner = find_learner(name)
    model = f"approximates {learner.model.name}" if learner.model else "no model"
    lines = [f"{learner.name} ({model})", f"  {learner.summary}"]
    for row in (described(each, each in learner.parameters) for each in learner.declared.values()):
        search = f"; searched over {row['search']}" if row["search"] else ""
        lines.append(f"    {row['parameter']} = {row['default']}: {row['meaning']}. Valid: {row['valid']}{search}")
    return "\n".join(lines)


def described(parameter: Parameter, own: bool) -> dict[str, str]:
    """A row of a table of parameters. One that is not a learner's `own` is its model's alone."""
    return {
        "parameter": parameter.name,
        "default": parameter.default if isinstance(parameter.default, str) else f"{parameter.default:g}",
        "valid": ", ".join(parameter.choices) or parameter.valid,
        "search": "{:g} to {:g}".format(*parameter.search) if parameter.search and own else "",
        "meaning": parameter.meaning + ("" if own else " (for the reference only)"),
    }


def _aligned(table: pd.DataFrame) -> list[str]:
    width = table.iloc[:, 0].str.len().max()
    return [f"  {name:<{width}}  {text}" for name, text in table.itertuples(index=False)]


def _listed(names: Mapping[str, Sequence[str]]) -> list[str]:
    """Each heading, with its names wrapped beside it."""
    indent = " " * (max(map(len, names)) + 4)
    wrapper = TextWrapper(WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
    return [f"  {heading}" + wrapper.fill(", ".join(own))[len(heading) + 2 :] for heading, own in names.items()]
