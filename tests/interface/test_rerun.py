"""Every result says how to make it again, or why it cannot."""

import hashlib
import inspect
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from simulated_people import RULE, quietly

import cuewise
from cuewise import cli
from cuewise.commands.rerun import COMMAND_OF, PLACES, words_for
from cuewise.comparisons.replication import adequacy_claims, kruschke, paskewitz_jones
from cuewise.comparisons.replication.findings import Findings
from cuewise.generative.provenance import Record
from cuewise.inference.registry import LEARNERS

ROOT = Path(__file__).parents[2]
DESIGN = """
[[stage]]
repeat = 3
trials = ["A -> 0.8 I | 0.2 II", "B -> II"]
[[stage]]
trials = ["A -> ?"]
effects.liking = ["A: I > II"]
"""
FILE = "it's a $design.toml"
SCALE = {"response_scale": 1 / 3}
RAW = pd.DataFrame(
    {"who": "p1", "kind": ["x", "x", "practice", "x", "x"], "a, b": list("ABABA"), "outcome": ["I", "II"] * 2 + ["I"]}
).assign(key=["f", "j", "f", "late", "f"])
LAYOUT = {"cues": "a, b", "response": "key", "drop": {"kind": "practice"}, "recode": {"key": {"f": "I", "j": "II"}}}

# A small call of each command that saves a result.
CALLS = {
    "simulate": lambda **seed: cuewise.simulate(FILE, RULE, parameters=SCALE, runs=2, plot_cues=["B"], **seed),
    "compare": lambda **seed: cuewise.compare(FILE, "kalman", runs=1, at=range(2, 4), **seed),
    "explain": lambda **seed: cuewise.explain(FILE, "noisy-or", runs=1, **seed),
    "map": lambda **seed: cuewise.sweep(FILE, "kalman", vary={"noise_variance": (0.5, 2)}, points=2, runs=1, **seed),
    "adequacy": lambda **seed: cuewise.adequacy(FILE, RULE, parameters=SCALE, samples=16, orders=2, **seed),
    "benchmark": lambda **seed: cuewise.benchmark([RULE], phenomenon=FILE, references=False, runs=2, samples=0, **seed),
    "replicate": lambda **seed: cuewise.replicate(table=False, **seed),
    "fit": lambda **seed: cuewise.fit(
        cuewise.load_people("raw.csv", layout=LAYOUT, missing="late"), RULE, parameters=SCALE, starts=1, **seed
    ),
    "fit_means": lambda **seed: cuewise.fit_means(
        "inverse-base-rate-3", RULE, parameters=SCALE, runs=2, starts=1, intervals=False, **seed
    ),
    "recover": lambda **seed: cuewise.recover(FILE, RULE, people=3, parameters=SCALE, starts=1, **seed),
    "discriminate": lambda **seed: cuewise.discriminate(
        "kalman", "diagonal-kalman", cues=3, evaluations=150, built_in=False, **seed
    ),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(FILE).write_text(DESIGN)
    RAW.to_csv("raw.csv", index=False)


@pytest.fixture
def without_figures(monkeypatch):
    monkeypatch.setattr(cuewise.Simulation, "_sections", lambda *_: None)


def shorten_the_replication(monkeypatch):
    """The whole replication takes minutes."""

    def other_statements(seed):
        found = Findings(paskewitz_jones.PAPER)
        found.number("here", "size", 0, cuewise.simulate(FILE, RULE, runs=2, seed=seed).effects["size"].item(), 1)
        return found

    monkeypatch.setattr(paskewitz_jones, "other_statements", other_statements)
    monkeypatch.setattr(kruschke, "statements", lambda seed: Findings(kruschke.PAPER))
    monkeypatch.setattr(kruschke, "belief_network", lambda seed: Findings(kruschke.PAPER))
    monkeypatch.setattr(cuewise.Replication, "_figures", lambda *_: {})
    for module, name in (
        (paskewitz_jones, "SIMULATIONS"),
        (paskewitz_jones, "FULL_DESIGNS"),
        (adequacy_claims, "CLAIMS"),
    ):
        monkeypatch.setattr(module, name, [])


def parser_of(command):
    import_module(f"cuewise.commands.{command}").add_flags(parser := cli.Parser())
    return parser


def rerun(result, out="again"):
    program, *words = shlex.split(result.summary["rerun"])
    assert program == "cuewise"
    assert cli.main([*words, "--out", out]) == 0
    return cuewise.load(out)


def tables(result):
    return {name: table.to_csv() for name, table in result.tables().items()}


def checksum(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


SAVING = [command for command in cli.COMMANDS if "--out" in parser_of(command)._option_string_actions]


@pytest.mark.printed
@pytest.mark.parametrize("command", [*SAVING, "fit_means"])
def test_rerun_gives_the_same_tables(command, monkeypatch):
    if command == "replicate":
        shorten_the_replication(monkeypatch)
    first = quietly(CALLS[command], seed=7)
    again = rerun(first)
    assert tables(again) == tables(first)
    for name in ("rerun", "inputs", "seed", "input_files", "learners"):
        assert again.summary[name] == first.summary[name]

    report = BeautifulSoup(Path("again/report.html").read_text("utf-8"), "html.parser")
    assert report.select_one(".command").get_text() == first.summary["rerun"]
    methods = Path("again/methods.md").read_text("utf-8")
    assert f"\n{first.summary['rerun']}\n" in methods and "the seed 7." in methods
    assert report.select("#terms + dl dt")
    drawn = list(Path("again").glob("*.svg"))
    assert len(drawn) == len(report.select("figure"))
    for figure in drawn:
        assert b"/FontFile2" in figure.with_suffix(".pdf").read_bytes()
        assert figure.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_those_tables_depend_on_what_the_command_says(without_figures):
    first = CALLS["simulate"](seed=7)
    first.summary["rerun"] = first.summary["rerun"].replace(" --seed 7", "")
    assert tables(rerun(first)) != tables(first)


@pytest.mark.parametrize("command", SAVING)
def test_every_argument_has_a_flag_of_its_name(command):
    """Or a call that gave it would have no command."""
    functions = [name for name in cuewise.__all__ if COMMAND_OF.get(name, name) == command]
    arguments = {each for name in functions for each in inspect.signature(getattr(cuewise, name)).parameters}
    assert arguments and arguments - {action.dest for action in parser_of(command)._actions} <= set(PLACES)


@pytest.mark.skipif(not shutil.which("sh"), reason="it needs a POSIX shell")
def test_a_typed_command_is_kept_with_the_checksums_of_all_that_it_read(without_figures, monkeypatch):
    Path("my rules.py").write_text(
        "from dataclasses import replace\nimport rerun_helper\nfrom cuewise.inference.registry import LEARNERS\n"
        "mine = replace(LEARNERS['rescorla-wagner'], name=rerun_helper.NAME)"
    )
    Path("rerun_helper.py").write_text("NAME = 'mine'")
    os.utime("rerun_helper.py", (0, 0))  # as if it had been written before Python started
    monkeypatch.syspath_prepend(Path.cwd())
    Path("columns.toml").write_text('cues = "a, b"')
    typed = ["raw.csv", "--layout", "columns.toml", "--drop=kind=`x`; $HOME", "--learner", "my rules.py:mine"]
    Path("raw.csv").write_text(Path("raw.csv").read_text().replace("practice", "`x`; $HOME"))
    assert cli.main(["simulate", "--out", "first", *typed]) == 0
    del sys.modules["rerun_helper"]

    summary = json.loads(Path("first/summary.json").read_text("utf-8"))
    echoed = subprocess.run(["sh", "-c", f"printf '%s\\n' {summary['rerun']}"], capture_output=True, text=True)
    assert echoed.stdout.splitlines() == ["cuewise", "simulate", *typed]
    read = ["raw.csv", "columns.toml", "my rules.py", "rerun_helper.py"]
    assert summary["input_files"] == {name: checksum(name) for name in read}


def test_a_typed_command_needs_nothing_of_its_function(without_figures, monkeypatch):
    monkeypatch.setattr(cuewise, "simulate", cuewise.simulate.__wrapped__)
    assert cli.main(["simulate", FILE, "--learner", RULE, "--runs=2", "--out=first"]) == 0
    summary = cuewise.load("first").summary
    assert shlex.split(summary["rerun"]) == ["cuewise", "simulate", FILE, "--learner", RULE, "--runs=2"]
    assert summary["input_files"] == {FILE: checksum(FILE)}
    assert cuewise.simulate(FILE, RULE, runs=2).summary["rerun_withheld"] == "its call was not recorded"


def test_an_imported_learner_has_its_file_s_checksum_unless_that_may_have_been_edited(monkeypatch):
    Path("rerun_rule.py").write_text(
        "from dataclasses import replace\nfrom cuewise.inference.registry import LEARNERS\n"
        "rule = LEARNERS['rescorla-wagner']\nmine = replace(rule, step=lambda *given: rule.step(*given))"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    mine = import_module("rerun_rule").mine
    del sys.modules["rerun_rule"]
    assert cuewise.simulate(FILE, mine, runs=2).summary["input_files"]["rerun_rule.py"] is None
    os.utime("rerun_rule.py", (0, 0))
    assert cuewise.simulate(FILE, mine, runs=2).summary["input_files"]["rerun_rule.py"] == checksum("rerun_rule.py")


def test_each_file_of_a_folder_has_its_checksum():
    Path("people").mkdir()
    for name in ("people/p1.csv", "people/p2.csv"):
        RAW.assign(who=name).to_csv(name, index=False)
    design = quietly(cuewise.load_design, "people", select="p2", layout={"cues": "a, b"})
    summary = cuewise.simulate(design, RULE).summary
    assert summary["input_files"] == {str(file): checksum(file) for file in Path("people").iterdir()}
    assert summary["rerun"] == """cuewise simulate people --cues '"a, b"' --select p2 --learner rescorla-wagner"""


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        ("simulate", {"design": "value", "learner": LEARNERS["exit"]}, "value --learner exit"),
        ("simulate", {"design": Path("-a.toml"), "parameters": {"a": np.float32(-0.5)}}, "./-a.toml --set a=-0.5"),
        ("simulate", {"design": "value", "parameters": {"a": 0.1 + 0.2}}, "value --set a=0.30000000000000004"),
        ("compare", {"design": "value", "at": []}, "value --at effects"),
        ("compare", {"design": "value", "at": "effects", "margin": 0}, "value --at effects --margin 0"),
        ("fit", {"data": "a.csv", "learner": ["a", "b.py:c"]}, "a.csv --learner a --learner b.py:c"),
        ("fit", {"data": "a.csv", "paired": False, "lapse": True, "score": []}, "a.csv --no-paired --lapse"),
        ("fit", {"data": "a.csv", "search": {"a.b": (1, 9, "log")}, "resume": "x"}, "a.csv --search a.b=1:9:log"),
        ("fit", {"data": "a.csv", "layout": {"keep": {"a": [1, 2]}}}, "a.csv --keep a=1 --keep a=2"),
        ("recover", {"design": "value", "rating_range": (-5, 5)}, "value --rating-range=-5:5"),
        ("discriminate", {"start": cuewise.load_design("value"), "scheduler": "x"}, "--start value"),
    ],
)
def test_how_arguments_are_spelled(function, arguments, words):
    assert " ".join(words_for(Record(function, arguments))[1:]) == words


def edited_after_reading():
    design = cuewise.load_design(FILE)
    Path(FILE).write_text(DESIGN.replace("0.8 I | 0.2 II", "I"))
    return {"design": design}


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (lambda: {"design": cuewise.parse_design(DESIGN)}, "design was a Design that was made or changed in Python"),
        (lambda: {"design": replace(cuewise.load_design(FILE), effects=())}, "made or changed in Python"),
        (lambda: {"design": RAW.rename(columns={"a, b": "cues"})}, "design was a DataFrame"),
        (lambda: {"learner": replace(LEARNERS[RULE])}, "the Learner 'rescorla-wagner', made in Python"),
        (lambda: {"plot_cues": iter("A")}, "an iterator"),
        (edited_after_reading, "has changed or moved since it was read"),
    ],
)
def test_what_no_command_can_say_is_withheld_with_its_reason(given, reason, without_figures):
    result = quietly(cuewise.simulate, **{"design": FILE, "learner": RULE, "runs": 2} | given())
    assert result.summary["rerun"] is None and reason in result.summary["rerun_withheld"]
    assert "No command can make it again" in result.methods()


def test_what_a_flag_would_misread_is_not_spelled():
    with pytest.raises(cuewise.InputError, match="--plot-cues cannot spell"):
        words_for(Record("simulate", {"design": "value", "plot_cues": ["red, round"]}))
    with pytest.raises(cuewise.InputError, match="start was read with configural"):
        words_for(Record("discriminate", {"start": cuewise.load_design("value", configural=True)}))
    with pytest.raises(cuewise.InputError, match="not scored as the built-in name is"):
        words_for(Record("benchmark", {"phenomenon": [cuewise.load_design("extinction")]}))
    RAW.rename(columns={"kind": "a=b"}).to_csv("raw.csv", index=False)
    design = quietly(cuewise.load_design, "raw.csv", layout={"cues": "a, b", "drop": {"a=b": "practice"}})
    with pytest.raises(cuewise.InputError, match="cannot spell this layout"):
        words_for(Record("simulate", {"design": design}))


def test_changes_after_reading_are_noticed_or_do_not_count():
    layout = {**LAYOUT}
    people = quietly(cuewise.load_people, "raw.csv", layout=layout, missing="late")
    layout["cues"] = "who"
    assert '"a, b"' in words_for(Record("fit", {"data": people}))
    people.responses[0, 0] = 1
    with pytest.raises(cuewise.InputError, match="changed in Python"):
        words_for(Record("fit", {"data": people}))


def test_a_fit_is_named_by_its_folder_only_if_it_was_opened_from_one():
    saved = ROOT / "tests" / "saved" / "format-1-fit"
    opened = cuewise.load(saved)
    assert words_for(Record("discriminate", {"from_fit": opened}))[1:] == ["--from-fit", str(saved)]
    with pytest.raises(cuewise.InputError, match="from_fit was a Fit"):
        words_for(Record("discriminate", {"from_fit": replace(opened)}))
    assert opened.summary["rerun"] is None and "did not record" in opened.summary["rerun_withheld"]


def test_a_warning_still_points_at_the_caller():
    with pytest.warns(cuewise.CuewiseWarning, match="overshoot") as raised:
        cuewise.simulate(cuewise.parse_design(DESIGN.replace('"B', '"A.B')), RULE, parameters={"rate": 0.6}, runs=2)
    assert raised[0].filename == __file__
