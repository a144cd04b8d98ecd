"""Files as experiment software leaves them: each is read right, or the cause is named with the flag that mends it."""

import csv
import json
import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from raw_files import TABLES, log_likelihood, read, trials_of

import cuewise
from cuewise import CuewiseWarning, InputError, Layout, cli, load_people

ROOT = Path(__file__).parents[2]
INPUTS = ROOT / "tests" / "inputs"
CLEAN = pd.read_csv(TABLES / "clean.csv", dtype=str)

MISREAD = {  # the flags that misread it, what is then said, the flags that mend it, and the right log-likelihood
    "picture-names.csv": ("", "'png' is read as a cue.*--cue-names cues", "--cue-names cues", -28.7453),
    "numbered-cues.csv": ("--cues cue1,cue2", "amounts.*--cue-names cue1,cue2", "--cue-names cue1,cue2", -33.7832),
    "own-keys.csv": ("", "--options-by participant", "--options-by participant", -138.5145),
    "none-outcome.csv": ("", r"--recode 'outcome:None=\?'", "--recode outcome:None=?", -29.0952),
    "event-rows.csv": ("", "error: .*several rows.*--keep Zone=button", "--keep Zone=button", -28.7453),
    "button-index.csv": ("", "error: .*--recode", "--recode response:0=1 --recode response:1=2", -28.7453),
    "sorted.csv": ("", "--sort-by trial_index", "--sort-by trial_index", -28.7453),
}
TWINS = {
    "clean.csv": ("", -28.7453),
    "numbered-cues-clean.csv": ("", -33.7832),
    "own-keys-clean.csv": ("", -138.5145),
    "none-outcome-clean.csv": ("", -29.0952),
    "blocks.csv": ("--restart block", -28.4604),
}


def saved_otherwise(path, folder):
    """The file, and copies with another separator, encoding or title row."""
    yield path
    rows = list(csv.reader(path.read_text().splitlines(), delimiter="\t" if path.suffix == ".txt" else ","))
    for delimiter, encoding, title in [
        (";", "cp1252", []),
        ("\t", "utf-16", []),
        (",", "utf-8-sig", [["Étude 1"], []]),
    ]:
        with (folder / path.name).open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(title + rows)
        yield folder / path.name


@pytest.mark.parametrize("name", MISREAD)
def test_a_misread_is_named_and_its_flag_mends_it(name, tmp_path):
    wrong, message, right, expected = MISREAD[name]
    for path in saved_otherwise(TABLES / name, tmp_path):
        _, said = read(path, wrong)
        assert re.search(message, said) and "--missing" not in said
        people, said = read(path, right)
        assert said == "" and log_likelihood(people) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", TWINS)
def test_a_clean_file_raises_nothing(name, tmp_path):
    flags, expected = TWINS[name]
    for path in saved_otherwise(TABLES / name, tmp_path):
        people, said = read(path, flags)
        assert said == "" and log_likelihood(people) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("subjID.txt", "", "one person.*--participant subjID"),
        ("rewards.csv", "--response pressed", "depends on the action.*out of scope"),
        ("stray-presses.csv", "", "only 1 of 10 people respond in stage 'train'.*--score test"),
        ("survey.csv", "", "error: .*needs a row for each trial"),
        ("survey.csv", "--cues Q1 --outcome Q2", "error: .*needs a row for each trial"),
        ("event-rows.csv", "--missing 'SOUND ON'", "several rows.*--keep Zone=button"),
        ("button-index.csv", "--missing 0", "nobody chooses '2'.*--recode"),
        ("keys.csv", "", "error: .*--recode"),
        ("r-na.csv", "", r"--recode 'outcome:NA=\?'"),
        ("clean.csv", "--drop cues=Lime", "add --drop cues=lime\n.*no row has 'Lime'"),
        ("clean.csv", "--keep cues=kiwi", "error: .*no row is left"),
        ("clean.csv", "--keep cue=lime", "error: .*did you mean 'cues'"),
        ("clean.csv", "--keep cues", "error: .*COLUMN=VALUE"),
        ("clean.csv", "--recode cues:a=b --recode cues:a=c", "error: .*'a' appears twice"),
        ("clean.csv", "--rated rash", "error: .*--rating"),
        ("sorted.csv", "--sort-by outcome", "error: .*column 'outcome'.*not a finite number"),
        ("subjID.txt", "--sort-by trialNum", "error: .*a different number on each"),
        ("named-positions.csv", "--cues left,right", "error: .*--cue-names"),
    ],
)
def test_the_cause_is_named(name, flags, message, tmp_path):
    for path in saved_otherwise(TABLES / name, tmp_path):
        assert re.search(message, read(path, flags)[1])


READ = {
    "instruction-rows.csv": ("--response key.keys", "pear f j, plum j j, pear f f"),
    "named-positions.csv": ("--cue-names left,right", "pear.plum rash fine, pear.plum rash rash, fig fine fine"),
    "keys.csv": ("--recode response:f=rash --recode response:j=fine", "pear rash rash, plum fine fine, pear rash rash"),
    "floats.csv": ("", "pear 1 2, plum 2 , pear 1 1"),
    "r-na.csv": ("--recode outcome:NA=? --missing NA", "pear rash fine, plum fine , pear ? rash"),
    "trials.json": ("", "pear rash fine, plum fine "),
    "two-runs": ("", "pear rash fine, plum fine fine, pear rash fine, plum fine fine"),
}


@pytest.mark.parametrize("name", READ)
def test_a_raw_form_gives_its_trials(name, tmp_path):
    flags, expected = READ[name]
    for path in saved_otherwise(TABLES / name, tmp_path) if name.endswith(".csv") else [TABLES / name]:
        people, said = read(path, flags)
        assert (said, len(people.ids), ", ".join(map(" ".join, trials_of(people)))) == ("", 1, expected)


def test_a_column_for_each_outcome(tmp_path):
    for path in saved_otherwise(TABLES / "one-hot.csv", tmp_path):
        (own,) = cuewise.load_design(path, layout=Layout(cues=("x1", "x2"), outcome=("t1", "t2"))).schedules()
        assert (own.outcomes, own.trials.outcomes.tolist()) == (("t1", "t2"), [[1, 0], [0, 1]])
    zeros = pd.DataFrame({"cues": list("ABA"), "t1": [1, 0, 0], "t2": [0, 1, 0]})
    with pytest.warns(CuewiseWarning, match="every outcome is 0"):
        cuewise.load_design(zeros, layout=Layout(outcome=("t1", "t2")))


def every_fifth(mark):
    return CLEAN.assign(outcome=CLEAN["outcome"].mask(CLEAN.index % 5 == 4, mark))


THREE = np.repeat(["a", "b", "c"], 20)
OTHER_SPELLINGS = [
    *((CLEAN.assign(cues=CLEAN["cues"] + end), "--cue-names cues") for end in (".JPG", ".wav", ".webp", ".v2.mp4")),
    (CLEAN.assign(cues="../img/" + CLEAN["cues"] + ".png"), "--cue-names"),
    (CLEAN.assign(cues=CLEAN["cues"] + ",room"), "--cue-separator ,"),
    *(
        (every_fifth(mark), "no feedback.*--recode|--recode: . for no feedback")
        for mark in ("null", "n/a", "-999", "NaN", "none", "test", "-1")
    ),
    *((CLEAN.assign(**{name: THREE}), "--participant") for name in ("PROLIFIC_PID", "Sub No.", "Teilnehmer", "who")),
    (CLEAN.assign(workerId=np.tile(["a", "b", "c"], 20)), "--participant workerId"),
    *((CLEAN.assign(**{name: range(60)}).sort_values("cues", kind="stable"), "--sort-by") for name in ("n", "onset")),
    (CLEAN.assign(TrialNr=range(60))[::-1], "--sort-by TrialNr"),
    (CLEAN.loc[CLEAN.index.repeat(3)], "several rows.*--keep"),
    (pd.concat([CLEAN, CLEAN.assign(response="")]).sort_index(kind="stable"), "several rows.*--keep"),
    (CLEAN.replace({"outcome": {"rash": "10", "fine": "0"}, "response": {"rash": "left"}}), "out of scope"),
    (CLEAN.replace({"rash": "correct", "fine": "incorrect"}), "out of scope"),
    (CLEAN.assign(response=CLEAN["outcome"].map({"rash": "fine", "fine": "rash"})), "keys are swapped"),
]


@pytest.mark.parametrize(("rows", "message"), OTHER_SPELLINGS, ids=range(len(OTHER_SPELLINGS)))
def test_it_is_the_kind_that_is_caught(rows, message):
    assert re.search(message, read(rows)[1])


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(2, 4))
def test_innocent_rows_columns_and_codes_change_nothing(seed, people, outcomes):
    rng = np.random.default_rng(seed)
    count = 48 * people
    names = [f"o{number}" for number in range(outcomes)]
    rows = pd.DataFrame({"participant": np.arange(count) // 48, "cues": rng.choice(["A", "B", "A.X", "B.X"], count)})
    rows["outcome"] = rng.choice(names, count)
    rows["response"] = rng.choice(names, count)
    codes = dict(zip(names, rng.permutation(names), strict=True))
    raw = rows.replace({"response": codes}).assign(
        zone="button",
        rt=rng.lognormal(size=count),
        block=np.arange(count) % 48 // 12,
        trial_number=np.arange(count) % 12,
        stimulus_id=rng.integers(4, size=count),
    )
    raw = pd.concat([raw, raw.sample(frac=0.5, random_state=rng).assign(zone="mouse", cues="((")]).sort_index(
        kind="stable"
    )
    layout = Layout(drop="zone=mouse", recode={"response": {new: old for old, new in codes.items()}})
    assert load_people(raw, layout=layout).digest == load_people(rows).digest


def test_a_persons_files_follow_their_numbers(tmp_path):
    for run, part in {10: CLEAN[40:], 2: CLEAN[20:40], 1: CLEAN[:20]}.items():
        part.assign(participant="p", trial=range(20)).to_csv(tmp_path / f"p_run-{run}.csv", index=False)
    (tmp_path / "p.json").write_text('{"Description": "a sidecar"}')
    people, said = read(tmp_path)
    assert said == "" and log_likelihood(people) == pytest.approx(-28.7453, abs=1e-4)
    assert np.flatnonzero(read(tmp_path, "--restart file")[0].restarts).tolist() == [20, 40]
    (tmp_path / "p_run-1.csv").rename(tmp_path / "p_training.csv")
    assert "are read in the order p_run-2.csv, p_run-10.csv, p_training.csv" in read(tmp_path)[1]


def test_people_named_after_files_can_be_dropped(tmp_path):
    for name in ("007", "008"):
        CLEAN.to_csv(tmp_path / f"{name}.csv", index=False)
    assert load_people(tmp_path, layout=Layout(drop="participant=007")).ids == ("008",)
    (tmp_path / "009.csv").write_text("welcome.keys\nescape\n")
    assert "--drop file=009.csv" in read(tmp_path)[1]
    assert read(tmp_path, "--drop file=009.csv")[0].ids == ("007", "008")


def test_a_missed_response_is_marked_among_choices_and_ratings_alike():
    rows = pd.DataFrame(
        {"cues": list("ABA"), "outcome": list("+-?"), "response": ["+", "NA", "NA"], "vas": [3, "NA", 7]}
    )
    for table in rows, rows.drop(columns="response"):
        assert read(table, "--rating vas --missing NA")[0].observed.answered.tolist() == [[True, False, True]]


def test_json_lines(tmp_path):
    records = [{"cues": cues, "outcome": outcome, "said": {"Q0": said}} for cues, outcome, said in CLEAN.to_numpy()]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "jatos.txt").write_text(f"{json.dumps(records[:9])}\n{json.dumps({'trials': records[9:]})}")
    expected = load_people(CLEAN).digest
    for name in ("a.jsonl", "jatos.txt"):
        assert load_people(tmp_path / name, layout=Layout(response="said.Q0")).digest == expected


@pytest.mark.needs("rdata", "pyreadstat")
def test_the_files_of_r_and_spss(tmp_path):
    import pyreadstat
    import rdata

    expected = load_people(CLEAN).digest
    with pd.option_context("mode.string_storage", "python"):  # rdata cannot write the strings of pyarrow
        rdata.write_rds(tmp_path / "a.rds", CLEAN.astype(object).astype("category"))
        rdata.write_rda(tmp_path / "a.RData", {"trials": CLEAN.astype("string"), "ages": pd.DataFrame({"age": [20.0]})})
    coded = CLEAN.assign(outcome=(CLEAN["outcome"] == "rash") + 1.0)
    pyreadstat.write_sav(coded, str(tmp_path / "a.sav"), variable_value_labels={"outcome": {1: "fine", 2: "rash"}})
    assert {load_people(tmp_path / name).digest for name in ("a.rds", "a.RData", "a.sav")} == {expected}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"cues": "A"}\n{"cues": "B"}\n{"cues"', "line 3: this is not valid JSON"),
        ("a.json", "[1, 2]", "an object for each trial"),
        ("a.json", "[]", "the table is empty"),
        ("a.sav", "not SPSS", "not a readable SPSS file|formats"),
        ("a.rds", "anything", r"pip install 'cuewise\[formats\]'"),
    ],
)
def test_other_formats_are_refused_in_plain_words(tmp_path, monkeypatch, name, text, message):
    monkeypatch.setitem(sys.modules, "rdata", None)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load_people(tmp_path / name)


def test_flags_add_to_a_layout_file(tmp_path):
    (tmp_path / "layout.toml").write_text('cue-names = "cues"\ndrop = ["cues=fig.png"]')
    people, _ = read(TABLES / "picture-names.csv", f"--layout {tmp_path / 'layout.toml'} --drop cues=lime.png")
    assert set(people.schedules[0].cues) == {"pear.png", "plum.png"}
    (tmp_path / "layout.toml").write_text('restarts = "block"')
    with pytest.raises(InputError, match=r"layout.toml: unknown key 'restarts'; did you mean 'restart'"):
        load_people(CLEAN, layout=tmp_path / "layout.toml")


def test_a_restart_makes_groups_of_a_design():
    design = cuewise.load_design(TABLES / "blocks.csv", layout=Layout(restart="block"))
    assert [(each.group, len(each)) for each in design.schedules()] == [("1", 20), ("2", 20), ("3", 20)]


def test_show_prints_what_was_read(capsys):
    assert cli.main(["show", str(TABLES / "stray-presses.csv")]) == 0
    printed = capsys.readouterr()
    assert re.search(r"train +80 +80 +1 of 10 +x 4, y 4", printed.out) and re.search(r"train +A +x +x", printed.out)
    assert "--score test" in printed.err
    assert cli.main(["show", str(TABLES / "keys.csv")]) == 0
    assert "the responses cannot be read" in capsys.readouterr().err


def test_every_recipe_reads_the_same_study(monkeypatch):
    monkeypatch.chdir(ROOT / "docs" / "examples" / "raw")
    page = (ROOT / "docs" / "how-to" / "read-raw-files.md").read_text("utf-8").replace("\\\n", " ")
    recipes = re.findall(r"(?m)^cuewise show (\S+) (.*)", page)
    assert len(recipes) == 6
    found = [read(source, flags) for source, flags in recipes]
    names = {}
    for code in re.findall(r"(?ms)^```python\n(.*?)^```$", page):
        exec(code, names)
        found.append((names["people"], ""))
    assert len(found) == 8
    for people, said in found:
        assert said == ""
        assert people.responses.tolist() == [[1, 1, 0, -1, 0, 1], [0, 0, 1, 0, 0, 1]]
        in_order = people.trials.cues[0, :, np.argsort(people.schedules[0].cues)].T  # fig, pear, plum
        assert in_order.tolist() == [[0, 1, 1], [1, 0, 0], [0, 1, 1], [1, 0, 0], [0, 1, 0], [1, 0, 1]]
        assert people.trials.feedback.any(-1).tolist() == [[True] * 4 + [False] * 2] * 2
        assert people.trials.outcomes[:, :4, 0].tolist() == [[1, 0, 1, 0], [0, 1, 0, 1]]


# Designs


def test_counts_and_slashes_are_read_as_other_simulators_write_them():
    (own,) = cuewise.load_design(INPUTS / "designs" / "counts.toml").schedules("listed")
    assert own.labels == ("A",) * 20 + ("A.B",) * 20
    assert own.trials.outcomes[:, 0].tolist() == [1] * 20 + [0] * 20


@pytest.mark.parametrize(
    ("trials", "message"),
    [
        (
            tomllib.loads((INPUTS / "designs" / "small-letters.toml").read_text())["stage"],
            r"'Ax' is read as one.*A\.x\+",
        ),
        ([{"trials": ["pear.png -> I", "plum.png -> II"]}], "'png' is read as a cue"),
        ([{"trials": ["A -> I", "B -> None"]}], "'None' is read as the name of an outcome"),
        ([{"trials": ["Tone -> I", "tone -> II"]}], "read as different cues"),
    ],
)
def test_designs_get_the_warnings_of_tables(trials, message):
    text = "".join(f"[[stage]]\ntrials = {json.dumps(each['trials'])}\n" for each in trials)
    with pytest.warns(CuewiseWarning, match=message):
        assert re.search(message, cuewise.parse_design(text).warnings[0])
