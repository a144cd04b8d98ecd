"""`methods.md`: a paragraph for a paper, with its references.

A result writes its sentences as plain text, which is escaped here. Whatever they cite in brackets, as in
"(Kruschke, 2006)", is looked up in `bibliography.toml`.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from cuewise.comparisons.reports import rerun
from cuewise.generative.errors import listed
from cuewise.inference.derived.parts.exact_forms import PREFIX
from cuewise.inference.learner import Learner
from cuewise.inference.model import Model
from cuewise.inference.registry import LEARNERS

# What Markdown, or Pandoc's, would act on. An underscore within a word and a lone ampersand are safe.
MARKUP = r"[\\`*\[\]<>$~^#|@]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[-+]"
CITED_AT_END = r" \([^()]*, \d{4}\)$"  # of a summary, which the citation would repeat
LONG_INPUTS = ("design_source", "input_warnings")  # which a report shows elsewhere


def about_learner(learner: Learner) -> dict[str, Any]:
    """What a summary records of a learner and its model."""
    # `dataclasses.replace` copies a summary and a citation, which then describe the original and not the copy.
    originals = [each.name for each in LEARNERS.values() if each.summary == learner.summary and each is not learner]
    is_adapted = originals and not learner.name.startswith(PREFIX)
    return _described(learner) | {
        "adapted_from": originals[0] if is_adapted else None,
        "random": learner.random,
        "model": learner.model and _described(learner.model),
    }


def _described(thing: Learner | Model) -> dict[str, Any]:
    return {"name": thing.name, "summary": thing.summary, "citation": thing.citation}


def document(summary: dict[str, Any], title: str, sentences: Sequence[str]) -> str:
    """The text of `methods.md`, around the sentences that say what a command did."""
    learners = summary["learners"] or []
    paragraph = " ".join([*_learners(learners), *sentences, _software(summary)])
    blocks = [f"# Methods: {escaped(title)}", escaped(paragraph)]
    if summary["warnings"]:
        blocks.append("**This result has warnings.** Read them, at the top of report.html, before you use it.")
    blocks += ["## References", *_references(paragraph, learners, summary["versions"]["cuewise"]), "## To rerun it"]
    for sentence, code in rerun.instructions(summary):
        blocks += [escaped(sentence), _fenced(code)] if code else [escaped(sentence)]
    return "\n\n".join(blocks) + "\n"


def _learners(learners: list[dict[str, Any]]) -> Iterator[str]:
    if learners:
        yield f"The {'learner was' if len(learners) == 1 else 'learners were'} {listed(map(_named, learners))}."
    by_model: dict[str, list[str]] = {}
    for learner in learners:
        if learner["model"]:
            by_model.setdefault(_named(learner["model"]), []).append(learner["name"])
    for model, names in by_model.items():
        whose = "Its generative model" if len(learners) == 1 else f"The generative model of {listed(names)}"
        yield f"{whose} is {model}."


def _named(about: dict[str, Any]) -> str:
    name = about["name"]
    if original := about.get("adapted_from"):
        name = f"{name}, adapted from {original}"
    summary = re.sub(CITED_AT_END, "", about["summary"]) if about["citation"] else about["summary"]
    details = "; ".join(filter(None, [summary and f"“{summary}”", about["citation"]]))
    return f"{name} ({details})" if details else name


def _software(summary: dict[str, Any]) -> str:
    return (
        "The analysis used cuewise {cuewise} (The cuewise contributors), with NumPyro {numpyro} (Phan et al., 2019), "
        "JAX {jax}, NumPy {numpy}, ArviZ {arviz} and Python {python}, and the seed {seed}."
    ).format(**summary["versions"], seed=summary["seed"])


def _references(paragraph: str, learners: list[dict[str, Any]], version: str) -> list[str]:
    """In the order of the alphabet. A user's citation that is not in the bibliography stands as it was written."""
    known = bibliography()
    found = {known[key] for key in known if re.search(rf"(\(|; |after ){re.escape(key)}[;)]", paragraph)}
    for about in (*learners, *(learner["model"] for learner in learners if learner["model"])):
        found |= {escaped(each) for each in cited(about["citation"]) if each not in known}
    found.add(
        f"The cuewise contributors. *cuewise: Bayesian models of attention in learning* (Version {escaped(version)}) "
        "\\[Computer software\\]."
    )
    return sorted(found, key=lambda reference: re.findall(r"\w+", reference.casefold()))


def cited(citation: str) -> list[str]:
    """The works that a citation names.

    >>> cited("after Kalman, 1960; Kruschke, 2006")
    ['Kalman, 1960', 'Kruschke, 2006']
    """
    return [each.removeprefix("after ") for each in citation.split("; ") if each]


@cache
def bibliography() -> dict[str, str]:
    return tomllib.loads(files(__package__).joinpath("bibliography.toml").read_text("utf-8"))


def escaped(text: str) -> str:
    r"""Text that Markdown shows as it is, on one line.

    >>> print(escaped("noise_variance & <b>_A*B_"))
    noise_variance & \<b\>\_A\*B\_
    """
    return re.sub(MARKUP, r"\\\g<0>", " ".join(text.split()))


def _fenced(code: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", code)))
    return f"{fence}\n{code}\n{fence}"


def stated_inputs(inputs: Mapping[str, Any]) -> dict[str, str]:
    """A result's inputs in words, but for those that are empty or long."""
    shown = {name: value for name, value in inputs.items() if value not in (None, [], {}) and name not in LONG_INPUTS}
    return {name.replace("_", " "): in_words(value) for name, value in shown.items()}


def in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {in_words(each)}" for name, each in value.items())
    return f"({'; '.join(map(in_words, value))})" if isinstance(value, list) else str(value)


def settings(inputs: Mapping[str, Any]) -> list[str]:
    """The sentence of a result that has none of its own."""
    return [f"The settings were {'; '.join(f'{name}: {words}' for name, words in stated_inputs(inputs).items())}."]


def values(opening: str, fixed: Mapping[str, Any]) -> list[str]:
    """A sentence that lists parameters' values, if there are any.

    >>> values("The parameters were", {"rate": 0.3, "scale": 2.0})
    ['The parameters were rate = 0.3 and scale = 2.']
    """
    pairs = [f"{name} = {str(value).removesuffix('.0')}" for name, value in fixed.items()]
    return [f"{opening} {listed(pairs)}."] if pairs else []


def ranges(opening: str, spans: Mapping[str, str]) -> list[str]:
    """The same for their ranges, as `ParameterSpace.spans` words them."""
    return [f"{opening} {listed(f'{name} ({span})' for name, span in spans.items())}."] if spans else []


def design(inputs: Mapping[str, Any]) -> str:
    """The design and its order, from a summary's inputs."""
    if inputs["design_source"] is None:
        return f"the table of trials {inputs['design']}, in its own order"
    if inputs["order"] == "listed":
        return f"the design {inputs['design']}, with its trials in the listed order"
    return f"the design {inputs['design']}, with its trials shuffled afresh for each run wherever the design allows"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
