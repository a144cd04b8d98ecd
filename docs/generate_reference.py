"""Write the manual's tables of flags, columns, limits and samplers from the code: `python docs/generate_reference.py`.

A quick test fails when a page has fallen behind.
"""

from argparse import Action
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from inspect import getclosurevars
from typing import Any

import pandas as pd
from marked_tables import DOCS, fill, markdown

from cuewise import cli
from cuewise.comparisons.verdicts.columns import COLUMNS
from cuewise.inference.reference.sampler_choice import GENERAL, NUTS
from cuewise.inference.registry import MODELS

# Each limit, and its constant under `cuewise`.
INPUT_LIMITS = {
    "Trials in one sequence": "generative.limits.TRIALS",
    "Cues": "generative.limits.CUES",
    "Outcomes": "generative.limits.OUTCOMES",
    "Groups": "generative.limits.GROUPS",
    "Cells: trials × (cues + outcomes), over all groups": "generative.limits.CELLS",
    "The magnitude of a cue's value or an outcome's size": "generative.limits.MAGNITUDE",
    "Bytes in a design file": "generative.limits.DESIGN_BYTES",
    "Bytes in a table": "generative.limits.TABLE_BYTES",
    "Rows in a table": "generative.limits.ROWS",
    "Rows, other than blank ones, down to a table's header": "generative.readers.table_file.HEADER_WITHIN",
}
COMMAND_LIMITS = {
    "The budget of memory, in bytes, of which each large array has a share": "generative.limits.MEMORY",
    "Beliefs in a result: runs × trials × values at a trial": "comparisons.result_checks.MAX_BELIEFS",
    "Cells of a `map`": "comparisons.parameter_space.sweep.MAX_CELLS",
    "Runs × cells for one phenomenon of `benchmark`": "comparisons.workbench.benchmark.cell.MAX_CELLS",
    "Conditions that `fit` contrasts": "comparisons.workbench.fitting.contrasts.MAX_CONDITIONS",
    "Connected cues for `posterior:shared-variance`": "inference.shared_variance.posterior.ideal_observer.MAX_CUES",
    "Trials in the explorer, over all groups": "explorer.answers.MAX_TRIALS",
    "Trials for which the explorer draws a reference": "explorer.answers.MAX_REFERENCE_TRIALS",
}
REFERENCE_LIMITS = {
    "`general`: trials": "inference.reference.general.one_pass.MAX_TRIALS",
    "`nuts`: trials": "inference.reference.nuts.MAX_TRIALS",
    "`drifting-regression`, `exact`: trials": "inference.regression.posterior.closed_form.MAX_DRIFTING_TRIALS",
    "`shared-variance`, `exact`: connected cues": "inference.shared_variance.posterior.quadrature.MAX_CUES",
    "`attention-network`, `mcmc`: cues": "inference.attention_network.posterior.mcmc.MAX_CUES",
    "`attention-network`, `mcmc`: 2^cues × types of trial": "inference.attention_network.posterior.mcmc.MAX_TERMS",
    "`clustering`, `mcmc`: trials": "inference.clustering.posterior.gibbs.MAX_TRIALS",
    "`clustering`, `mcmc`: cues": "inference.clustering.posterior.gibbs.MAX_CUES",
    "`noisy-or`, and its learner: cues": "inference.noisy_or.posterior.model.MAX_CUES",
    "`belief-network`: cues and outcomes together": "inference.declared_models.MAX_STIMULI",
    "`latent-cause`, and its learner: trials": "inference.latent_cause.model.MAX_TRIALS",
    "The four extensions, `mcmc`: cues² × outcomes": "inference.extensions.posterior.numpy_chains.MAX_ENTRIES",
}
EXTENSION_LIMITS = {"max_trials": "trials", "max_work": "trials × cues² × outcomes"}  # arguments of `walking`
# Each flag that takes a number, and the Parameter under `cuewise.comparisons` that checks it.
FLAG_VALUES = {
    "`simulate --runs`": "trial_by_trial.simulate.RUNS",
    "`compare --runs`, `map --runs`": "verdicts.run_budget.RUNS",
    "`--draws` and `--max-draws`, for a reference": "choices.draw_budget.DRAWS",
    "`--margin`": "choices.draw_budget.MARGIN",
    "`--target-mcse`": "choices.draw_budget.TARGET",
    "`compare --tolerance`": "trial_by_trial.compare.TOLERANCE",
    "`map --points`": "parameter_space.sweep.POINTS",
    "`adequacy --samples`": "parameter_space.adequacy.SAMPLES",
    "`adequacy --orders`": "parameter_space.adequacy.ORDERS",
    "`benchmark --runs`": "workbench.benchmark.benchmark.RUNS",
    "`benchmark --samples`": "workbench.benchmark.benchmark.SAMPLES",
    "`fit --starts`": "workbench.fitting.search.STARTS",
    "`fit --draws`": "workbench.fitting.tasks.DRAWS",
    "`recover --people`": "workbench.fitting.recover.PEOPLE",
    "`discriminate --cues`": "workbench.discrimination.drafts.CUES",
    "`discriminate --outcomes`": "workbench.discrimination.drafts.OUTCOMES",
    "`discriminate --trials`": "workbench.discrimination.drafts.TRIALS",
    "`discriminate --stages`": "workbench.discrimination.drafts.STAGES",
    "`discriminate --lapse-rate`": "workbench.discrimination.participants.LAPSE_RATE",
    "`discriminate --heterogeneity`": "workbench.discrimination.participants.HETEROGENEITY",
    "`discriminate --evaluations`": "workbench.discrimination.discriminate.EVALUATIONS",
}


def constant(path: str) -> Any:
    module, _, name = f"cuewise.{path}".rpartition(".")
    return getattr(import_module(module), name)


def table(heads: list[str], rows: Sequence[tuple[str, ...]]) -> str:
    return markdown(pd.DataFrame(rows, columns=heads))


def flag_groups(command: str) -> dict[str, dict[str, str]]:
    """By the title of each group in the command's help, its flags and their meanings."""
    parser = cli.Parser(add_help=False)
    import_module(f"cuewise.commands.{command}").add_flags(parser)
    groups = {
        str(group.title).partition(" (")[0]: {usage(flag): str(flag.help) for flag in group._group_actions}
        for group in parser._action_groups
    }
    return {"arguments": groups.pop("positional arguments") | groups.pop("options")} | groups


def usage(flag: Action) -> str:
    value = "|".join(flag.choices) if flag.choices else flag.metavar or ""
    written = f"{', '.join(flag.option_strings)} {value}".strip()
    return f"`{written}`, required" if flag.required and flag.option_strings else f"`{written}`"


def link(title: str, lacking: set[str]) -> str:
    anchor = title.replace(" ", "-").replace("'", "")
    exceptions = f" (except {', '.join(sorted(lacking))})" if lacking else ""
    return f"the flags [for {title.removeprefix('for ')}](#{anchor}){exceptions}"


def commands() -> str:
    """A section for each command, and then the flags and the groups of flags that several share."""
    groups = {command: flag_groups(command) for command in cli.COMMANDS}
    uses = Counter(flag for titles in groups.values() for flag in titles["arguments"].items())
    common = [flag for flag, count in uses.items() if count > 2]
    title_uses = Counter(title for titles in groups.values() for title in titles if title != "arguments")
    shared: dict[str, dict[str, str]] = {title: {} for title, count in title_uses.items() if count > 1}
    for titles in groups.values():
        for title in shared.keys() & titles:
            shared[title] |= titles[title]

    parts = []
    for command, titles in groups.items():
        parts += [f"## `{command}`", str(import_module(f"cuewise.commands.{command}").__doc__)]
        names = [f"`{flag[0].strip('`').split()[0]}`" for flag in titles["arguments"].items() if flag in common]
        takes = [f"the [common arguments](#common-arguments) {', '.join(names)}"] if names else []
        takes += [link(title, shared[title].keys() - titles[title].keys()) for title in titles if title in shared]
        if takes:
            parts.append(f"It takes {'. It also takes '.join(takes)}.")
        for title in (title for title in titles if title not in shared):
            if flags := [flag for flag in titles[title].items() if flag not in common]:
                parts.append(table([title.capitalize(), "Meaning"], flags))
    parts += ["## Common arguments", table(["Argument", "Meaning"], common)]
    for title, meanings in shared.items():
        parts += [f"## {title.capitalize()}", table(["Flag", "Meaning"], list(meanings.items()))]
    return "\n\n".join(parts)


def judged_claims() -> str:
    rows = [(f"`{column.name}`", column.meaning, "yes" if column.needs_runs else "") for column in COLUMNS]
    return table(["Column", "Meaning", "Only over several runs"], rows)


def limits(constants: dict[str, str], more: dict[str, float] | None = None) -> str:
    values = {what: constant(path) for what, path in constants.items()} | (more or {})
    return table(["What", "At most"], [(what, f"{value:,.0f}") for what, value in values.items()])


def extension_limits() -> dict[str, float]:
    given = {name: getclosurevars(each.samplers[0].check).nonlocals for name, each in MODELS.items() if each.samplers}
    return {
        f"`{name}`, `mcmc`: {what}": arguments[argument]
        for name, arguments in given.items()
        for argument, what in EXTENSION_LIMITS.items()
        if arguments.get(argument, float("inf")) < float("inf")
    }


def flag_values() -> str:
    rows = [(flag, f"`{constant(f'comparisons.{path}').valid}`") for flag, path in FLAG_VALUES.items()]
    return table(["Flag", "Valid values"], rows)


def samplers() -> str:
    offered = [(f"`{name}`", sampler) for name, model in MODELS.items() for sampler in model.samplers]
    offered += [("Any", GENERAL), ("Any without discrete sites", NUTS)]
    rows = []
    for model, sampler in offered:
        defaults = ("", "") if sampler.name == "exact" else (f"{sampler.target_mcse:g}", f"{sampler.max_draws:,}")
        rows.append((model, f"`{sampler.name}`", sampler.summary, *defaults))
    return table(["Model", "`--sampler`", "Method", "Target MCSE", "Most draws"], rows)


def generated() -> dict[tuple[str, str], str]:
    """The text for each page and mark."""
    return {
        ("reference/commands.md", "commands"): commands(),
        ("reference/columns.md", "claims"): judged_claims(),
        ("reference/limits.md", "input"): limits(INPUT_LIMITS),
        ("reference/limits.md", "commands"): limits(COMMAND_LIMITS),
        ("reference/limits.md", "references"): limits(REFERENCE_LIMITS, extension_limits()),
        ("reference/limits.md", "flags"): flag_values(),
        ("methods/references.md", "samplers"): samplers(),
    }


if __name__ == "__main__":
    for (page, mark), text in generated().items():
        fill(DOCS / page, mark, text)
