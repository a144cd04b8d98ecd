"""The manual says what the code does. The lessons and the model pages are notebooks, which Sphinx executes."""

import re
import shlex
import shutil
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cuewise
from cuewise import cli, extending
from cuewise.comparisons.reports.result import Result
from cuewise.comparisons.verdicts.columns import COLUMNS
from cuewise.comparisons.workbench.fitting.candidates import candidates

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(page for page in DOCS.rglob("*.md") if "_build" not in page.parts)]
NUMBER = re.compile(r"-?\d+\.\d+")
DATA_COLUMNS = ["participant", "group", "stage", "cues", "outcome", "response"]


def examples(page, language):
    """Each block of code, with the output that the page shows under `<!-- prints -->`, if there is any."""
    pattern = rf"(?ms)^```{language}\n(.*?)^```$(?:\n\n<!-- prints -->\n\n```text\n(.*?)^```$)?"
    return re.findall(pattern, page.read_text("utf-8"))


def blocks(page, language):
    return [code for code, _ in examples(page, language)]


def pages_with(language):
    return pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, language)], ids=lambda p: p.name)


def assert_same_output(printed, shown, error=0.0):
    """The words and whole numbers are the same, and a decimal is within `error` and a unit in its last place."""
    assert NUMBER.sub("#", printed).split() == NUMBER.sub("#", shown).split(), printed
    for actual, expected in zip(NUMBER.findall(printed), NUMBER.findall(shown), strict=True):
        last_place = 10.0 ** -len(expected.partition(".")[2])
        assert abs(float(actual) - float(expected)) <= error + 1.001 * last_place, printed


def test_a_changed_word_or_number_is_noticed():
    assert_same_output("gap  0.251\n", "gap 0.250")
    for changed in ("gap 0.252", "size 0.250", "gap 0.250 0.250", "gap 0.250\nwarning: untrusted"):
        with pytest.raises(AssertionError):
            assert_same_output(changed, "gap 0.250")


def delta_rule_people(count):
    """Two groups on the design `learned-predictiveness`."""
    rng, rows, outcomes = np.random.default_rng(0), [], ["I", "II", "III", "IV"]
    stages = {
        "relevance": [("A.X", "I"), ("A.Y", "I"), ("B.X", "II"), ("B.Y", "II")] * 10,
        "transfer": [("A.X", "III"), ("B.Y", "IV")] * 10,
        "test": [("A.Y", "?"), ("B.X", "?")],
    }
    for person in range(count):
        rate, weights = rng.uniform(0.06, 0.12), np.zeros((4, 4))
        for stage, trials in stages.items():
            possible = np.isin(outcomes, outcomes[:2] if stage == "relevance" else outcomes[2:])
            for cues, outcome in trials:
                shown = np.isin(list("ABXY"), cues.split("."))
                odds = possible * np.exp(3 * shown @ weights)
                rows.append((person, "ab"[person % 2], stage, cues, outcome, rng.choice(outcomes, p=odds / odds.sum())))
                if outcome != "?":
                    weights += rate * np.outer(shown, possible * (np.equal(outcomes, outcome) - shown @ weights))
    return pd.DataFrame(rows, columns=DATA_COLUMNS)


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """An empty folder, but for the files that the examples suppose the reader to have."""
    shutil.copytree(DOCS / "examples", tmp_path, dirs_exist_ok=True)
    shutil.copytree(DOCS / "examples" / "raw", tmp_path, dirs_exist_ok=True)
    columns = ["id", "session", "c1", "c2", "c3", "weather"]
    rows = [["s01", 1, 1, 0, 0, "sun"], ["s01", 2, 1, 1, 0, "sun"], ["s01", 2, 0, 1, 1, "rain"]]
    pd.DataFrame(rows, columns=columns).to_excel(tmp_path / "data.xlsx", index=False)
    delta_rule_people(6).to_csv(tmp_path / "data.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.slow
@pages_with("python")
def test_python_examples_print_what_the_page_shows(page, readers_folder, capsys):
    """A warning counts as output. The examples' results also test the page of columns."""
    names = {"__name__": "example"}
    for number, (code, shown) in enumerate(examples(page, "python"), 1):
        with warnings.catch_warnings():
            warnings.simplefilter("always", cuewise.CuewiseWarning)
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}")
            exec(compile(code, f"{page.name}, example {number}", "exec"), names)
        assert_same_output(capsys.readouterr().out, shown)
        for result in (value for value in names.values() if isinstance(value, Result)):
            assert_columns_are_described(result)


@pytest.mark.slow
@pytest.mark.parametrize("page", [ROOT / "README.md", DOCS / "start.md"], ids=lambda page: page.name)
def test_the_first_command_prints_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    """On another processor a sampler can take another path, so two runs may differ by their Monte Carlo errors."""
    ((command, shown),) = [example for example in examples(page, "console") if example[1]]
    monkeypatch.chdir(tmp_path)
    assert cli.main(shlex.split(command.rpartition("cuewise ")[2])) == 0
    printed, _, _ = capsys.readouterr().out.partition("Results are in")
    (folder,) = (tmp_path / "results").iterdir()
    mcse = np.nan_to_num(pd.read_csv(folder / "effects.csv")["mcse"].max())
    if mcse:  # these two then depend on the path, and have no error of their own
        printed, shown = (re.sub(r"ESS at least [\d,]+|on trial \d+ \(.*?\)", "", text) for text in (printed, shown))
    assert_same_output(printed, shown, error=4 * np.sqrt(2) * mcse)


# What is made from the code


def described_columns(command):
    """By file, each name in the command's section of the page of columns, and whether every such table has it."""
    page = (DOCS / "reference" / "columns.md").read_text("utf-8")
    section = page.partition(f"\n## `{command}`\n")[2].partition("\n## ")[0]
    files, file = {}, None
    for named, columns, meaning in re.findall(r"(?m)^\| (?:`(\w+)\.csv` )?\| (`.*?) \| (.*) \|$", section):
        file = named or file
        always = not meaning.startswith("Only")
        files.setdefault(file, {}).update(dict.fromkeys(re.findall(r"`(.*?)`", columns), always))
    return files


def assert_columns_are_described(result):
    """Each column has a description, and each description has its column."""
    catalogue = cuewise.catalogue()
    varying = {"PARAMETER": [*catalogue.parameters["parameter"], "lapse"], "LEARNER": catalogue.learners["learner"]}
    varying |= {"JUDGED": [column.name for column in COLUMNS], "YOURS": DATA_COLUMNS}
    described = described_columns("map" if result.command == "sweep" else result.command)
    for file, table in result.tables().items():
        patterns = {
            re.sub("[A-Z]+", lambda word: "|".join(varying.get(word[0], [".+"])), name): always
            for name, always in described[file].items()
        }
        assert [name for name in table if not re.fullmatch("|".join(patterns), name)] == [], file
        expected = [pattern for pattern, always in patterns.items() if always]
        assert [each for each in expected if not any(re.fullmatch(each, name) for name in table)] == [], file


@pytest.mark.parametrize("saved", ["format-1-recover-58f8650", "format-1-replicate"])
def test_the_columns_of_commands_without_a_python_example_are_described(saved, monkeypatch):
    """Today's code makes these tables from the saved arrays. One more column, or one fewer, is noticed."""
    result = cuewise.load(ROOT / "tests" / "saved" / saved)
    tables = result.tables()
    if result.command == "replicate":  # whose saved table of effects is older than the manual's
        tables["effects"] = pd.read_csv(DOCS / "effects.csv")
    monkeypatch.setattr(type(result), "tables", lambda _: tables)
    assert_columns_are_described(result)

    file, table = next(iter(tables.items()))
    for changed in (table.assign(novelty=0), table.iloc[:, :-1]):
        tables[file] = changed
        with pytest.raises(AssertionError):
            assert_columns_are_described(result)


@pytest.fixture
def generator(monkeypatch):
    monkeypatch.syspath_prepend(DOCS)
    return import_module("generate_reference")


def test_the_generated_tables_are_current(generator):
    filled = import_module("marked_tables").filled
    for (page, mark), text in generator.generated().items():
        current = filled(DOCS / page, mark, text) == (DOCS / page).read_text("utf-8")
        assert current, f"{page} has fallen behind the code; run python docs/generate_reference.py"


@pytest.mark.parametrize(
    ("phrase", "constant"),
    [
        ("The margin *m* is {:g}", "comparisons.verdicts.rules.MARGIN"),
        ("is never under {:.5f}", "comparisons.verdicts.rules.ROUNDING"),
        ("widened by √({}/*n*)", "comparisons.verdicts.claim_sizes.ENOUGH_RUNS"),
        ("| The learner | 200 | {:,} |", "comparisons.verdicts.run_budget.MOST_RUNS"),
        ("over a megabyte | the first {} |", "comparisons.verdicts.run_budget.COSTLY_RUNS"),
        ("in closed form | the first {} |", "comparisons.verdicts.run_budget.EXACT_RUNS"),
        ("sampled posterior | the first {} |", "comparisons.verdicts.run_budget.SAMPLED_RUNS"),
        ("a sequence of over {:,} trials", "comparisons.trial_by_trial.chosen_trials.MOST_TRIALS"),
        ("on {} fresh orders, with its values jittered", "comparisons.search.FRESH_ORDERS"),
        ("{:,} draws a chain, summed over its trials", "comparisons.workbench.benchmark.cell.DRAWS"),
        ("R-hat above {}", "inference.reference.diagnostics.MAX_RHAT"),
        ("an ESS under {}", "inference.reference.diagnostics.MIN_ESS"),
        ("chains, of {:,} draws at first", "inference.reference.summaries.FIRST_DRAWS"),
        ("under {:.0%} of `--target-mcse`", "inference.reference.summaries.AIM"),
        ("populations of {} walkers", "inference.reference.general.density.WALKERS"),
        ("interval of {} refits", "comparisons.workbench.fitting.bootstrap.RESAMPLES"),
        ("at most {:,} nodes", "comparisons.workbench.fitting.hierarchical.integration.MAX_NODES"),
        ("is at most {} in the log posterior", "comparisons.workbench.fitting.hierarchical.integration.MAX_ERROR"),
        ("on {} orders that the search never met", "comparisons.workbench.discrimination.confirm.RUNS"),
        ("share of {:,} simulated experiments", "comparisons.workbench.discrimination.power.EXPERIMENTS"),
    ],
)
def test_the_methods_state_each_main_constant_once(phrase, constant, generator):
    text = " ".join(word for page in (DOCS / "methods").glob("*.md") for word in page.read_text("utf-8").split())
    text = text.replace(" .0", " 0.0")  # the manual leaves out a leading zero
    assert text.count(phrase.format(generator.constant(constant))) == 1


# What the pages name


def test_every_path_and_linked_file_exists():
    """Sphinx checks the links within the site, but it does not read the README or the changelog."""
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        text = page.read_text("utf-8")
        paths = re.findall(r"`((?:generative|inference|comparisons|interface|tests|docs|benchmarks)/[a-z_/.-]*)`", text)
        assert [path for path in paths if not (ROOT / path).exists()] == [], page
        links = re.findall(r"\]\((?!https?:)([\w./-]+)(?:#[\w-]+)?\)", text)
        assert [link for link in links if not (page.parent / link).exists()] == [], page


@pages_with("toml")
def test_example_designs_are_read(page):
    for text in blocks(page, "toml"):
        assert cuewise.parse_design(text).cues


def commands(page):
    """Each cuewise command in a shell block, with the page's variables filled in, or in backticks with a flag."""
    shell = "".join(text for language in ("console", "sh", "bash") for text in blocks(page, language))
    for name, value in re.findall(r'(?m)^([A-Z]+)="([^"]*)"', shell):
        shell = shell.replace(f"${name}", " ".join(value.split()))
    found = re.findall(r"(?m)(?:^|[ /])cuewise ([a-z].*)", shell.replace("\\\n", " "))
    return [
        shlex.split(each) for each in found + re.findall(r"`cuewise ([a-z]+ [^`]*--[^`]*)`", page.read_text("utf-8"))
    ]


def test_shell_examples_name_only_what_exists(readers_folder):
    every = [(page.name, words) for page in PAGES for words in commands(page)]
    assert {words[0] for _, words in every} >= set(cli.COMMANDS) - {"list"}
    for page, words in every:
        if {"L", "LEARNER", "DESIGN", "my_file.py:name"} & set(words):  # a pattern to fill in
            continue
        flags = vars(cli.parse(words))
        if (design := flags.get("design")) and "." not in design:
            cuewise.load_design(design)
        names = {*(flags.get("vary") or ()), *(flags.get("search") or ())}
        chosen = candidates(flags.get("learner") or "bayesian-derived-attention", flags.get("parameters"))
        assert names <= {name for each in chosen for name in each.names}, page


def test_every_part_for_extending_is_in_the_manual():
    text = "".join((DOCS / "reference" / name).read_text("utf-8") for name in ("api.md", "learners.md"))
    assert [name for name in extending.__all__ if f"`{name}`" not in text and f"extending.{name}\n" not in text] == []


def test_every_model_and_learner_is_on_a_model_page():
    text = "".join(page.read_text("utf-8") for page in (DOCS / "models").glob("*.md"))
    found = cuewise.catalogue()
    assert [name for name in found.models["model"] if f'graph("{name}")' not in text] == []
    assert [name for name in found.learners["learner"] if f"`{name}`" not in text] == []


def test_every_public_name_is_in_the_reference():
    page = (DOCS / "reference" / "api.md").read_text("utf-8")
    listed = re.findall(r"(?m)^\.\. auto\w+:: cuewise\.(\w+)(?:\(\))?$", page)
    assert sorted(listed) == cuewise.__all__


def test_the_citation_names_this_version():
    assert f"\nversion: {cuewise.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
