"""Each kind of raw file, in several spellings, ends in the right fit: as it comes, or by doing what a message says."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from raw_files import TABLES, log_likelihood, read, trials_of

import cuewise
from cuewise import Layout, load_people
from cuewise.generative.readers.cells import plain

STUDY = pd.read_csv(TABLES / "three-people.csv", dtype=str)
RIGHT = pytest.approx(-33.6070, abs=1e-4)
ANONYMOUS = {name: own.drop(columns="participant") for name, own in STUDY.groupby("participant")}
SPLIT = "--cue-names left,right --outcome result --response click.name"


def followed(source, flags, advice, without=""):
    """The people, once `advice`, which a message must give word for word, is added to the flags."""
    assert advice in read(source, flags)[1]
    people, said = read(source, f"{flags.replace(without, '')} {advice}")
    assert said == ""
    return people


def quietly(source, flags=""):
    people, said = read(source, flags)
    assert said == ""
    return people


def save(folder, name, rows):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    rows.to_csv(folder / name, index=False, sep="\t" if name.endswith("tsv") else ",")


@pytest.mark.parametrize(
    ("name", "flags", "people", "expected"),
    [
        ("three-people.csv", "", 3, -33.6070),
        ("three-decimals", "--cue-names card", 1, -9.4794),
        ("three-decimals", "--cues card", 1, -9.4794),
        ("list-per-person.txt", "", 3, -33.6070),
        ("id-in-name", "", 3, -33.6070),
        ("img-tags.csv", "--cue-names stimulus", 3, -33.6070),
        ("img-tags.csv", "--cues stimulus", 3, -33.6070),
        ("spaces.txt", "", 3, -33.6070),
        ("null-rt.csv", "--missing null", 1, np.log(0.5)),
    ],
)
def test_it_is_read_as_it_comes(name, flags, people, expected):
    found = quietly(TABLES / name, flags)
    assert (len(found.ids), log_likelihood(found)) == (people, pytest.approx(expected, abs=1e-4))


@pytest.mark.parametrize(
    ("name", "flags", "advice", "without", "expected"),
    [
        ("split-rows.csv", SPLIT, "--join-rows next", "", -33.6070),
        ("split-rows.csv", f"{SPLIT} --recode result:=?", "--join-rows next", "", -33.6070),
        ("answer-at-test.csv", "", "--no-feedback test", "", -22.5433),
        ("cut-off", "", "--drop file=v2.csv", "", -5.7903),
        ("run-twice", "", "--participant participant,file", "", -26.1973),
        ("feature-codes.csv", "--cues fruit,side", "--features fruit,side", "--cues fruit,side", -33.6070),
        ("feature-codes.csv", "--cue-names fruit,side", "--features fruit,side", "--cue-names fruit,side", -33.6070),
    ],
)
def test_advice_leads_to_the_right_fit(name, flags, advice, without, expected):
    assert log_likelihood(followed(TABLES / name, flags, advice, without)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("means.csv", "--design inverse-base-rate-3", "error: .*no trial has feedback.*group means"),
        ("cut-off", "", "error: .*v2.csv, row 7: the file is cut off"),
        ("split-rows.csv", f"{SPLIT} --join-rows previous", "error: .*row 2: .*no previous row"),
        ("split-rows.csv", f"{SPLIT} --join-rows outer.thisN", "error: .*row 2.*the cell is empty"),
        ("three-people.csv", "--join-rows participant", "error: .*both 'plum.fig' and 'pear.fig'"),
        ("feature-codes.csv", "--cue-names fruit,side --recode side:1= --recode side:2=", "every cue in 'side'"),
        ("answer-at-test.csv", "--no-feedback tests", "error: .*did you mean 'test'"),
        ("answer-at-test.csv", "--no-feedback test,training", "error: "),
        ("three-people.csv", "--no-feedback test", "error: .*--stage"),
        ("three-people.csv", "--files *.csv", "error: .*name the folder"),
        ("id-in-name", "--files *.csv", "error: .*no file matches.*sub-01_run-1.tsv"),
        ("id-in-name", "--files {a}_{a}.tsv", "error: .*appears twice"),
        ("run-twice", "--files {participant}_*", "error: .*has a column 'participant' already"),
        ("items.csv", "--cue-names item", "1.1 and 1.10 are equal.*--recode item:1.10=NAME"),
    ],
)
def test_the_cause_is_named(name, flags, message):
    assert re.search(message, read(TABLES / name, flags)[1])


# A trial on several rows


def spread(rows, *screens):
    """A row for each screen of each trial, which holds only these of its columns."""
    rows = rows.assign(number=rows.groupby("participant").cumcount())
    parts = [rows[["participant", "number", *screen]] for screen in screens]
    return pd.concat(parts).sort_index(kind="stable").fillna("").reset_index(drop=True)


SCREENS = [
    ([["response"], ["cues", "outcome"]], "next"),
    ([["cues", "outcome"], ["response"]], "previous"),
    ([["cues", "response"], ["outcome"]], "previous"),
    ([["cues"], ["response"], ["outcome"]], "previous"),
    ([["cues", "outcome"], ["response", "outcome"]], "previous"),
]


@pytest.mark.parametrize("cues", ["--cues cues", "--cue-names cues"])
@pytest.mark.parametrize(("screens", "direction"), SCREENS)
def test_split_trials_are_joined_whichever_responses_were_missed(screens, direction, cues):
    rows = STUDY.assign(response=STUDY["response"].mask(STUDY.index.isin([0, 7, 8, 59]), ""))
    expected = trials_of(quietly(rows, cues))
    assert trials_of(followed(spread(rows, *screens), cues, f"--join-rows {direction}")) == expected
    assert trials_of(quietly(spread(rows, *screens), f"{cues} --join-rows number")) == expected


@pytest.mark.parametrize("filler", ["-", "NA", "Rash?"])
def test_responses_to_no_cue_are_refused_whatever_fills_the_cell(filler):
    rows = spread(STUDY, ["cues", "outcome"], ["response"]).replace({"cues": {"": filler}})
    assert re.search("error: .*--join-rows.*--recode", read(rows)[1])
    assert log_likelihood(quietly(rows, f"--recode cues:{filler}= --join-rows previous")) == RIGHT
    if filler != "-":
        assert "if that is a prompt" in read(rows.assign(outcome=rows["outcome"].replace("", None).ffill()))[1]


def test_trials_without_cues_are_not_taken_for_parts_of_others():
    rows = STUDY.assign(cues=STUDY["cues"].mask(STUDY.index % 3 == 0, ""))
    assert quietly(rows, "--cue-names cues").responses.shape == (3, 20)


def test_a_row_of_totals_is_not_a_person():
    rows = pd.concat([STUDY, pd.DataFrame({"participant": ["Total"], "response": "fine"})])
    assert followed(rows, "--cue-names cues", "--drop participant=Total").ids == ("p1", "p2", "p3")


def test_group_means_are_refused_with_their_training_too():
    means = STUDY.groupby(["cues", "outcome"])["response"].value_counts(normalize=True).reset_index()
    assert re.search("error: .*group means", read(means)[1])


# Names


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.integers(-(10**6), 10**6), st.integers(-(10**6), 10**6))
def test_numbers_are_one_name_just_when_they_are_equal(one, other):
    def names(eighths):
        spellings = [format(eighths / 8, form) for form in (".3f", ".6f", "+.4f", ".18e", ".12g")]
        return {plain(each) for each in [*spellings, spellings[0].replace(".", ",")]}

    assert len(names(one)) == 1 and (names(one) == names(other)) == (one == other)


def test_every_role_takes_equal_numbers_for_one_name(tmp_path):
    codes = {"fine": 1, "rash": 2, "p1": 1, "p2": 2, "p3": 3}
    rows = STUDY.map(lambda cell: codes.get(cell, cell)).assign(dose=0.5, stage=1)
    is_early = STUDY.index % 20 < 10
    save(tmp_path, "run-1.csv", rows[is_early])
    save(tmp_path, "run-2.csv", rows[~is_early].map(lambda cell: cell if isinstance(cell, str) else f"{cell:.3f}"))
    people = quietly(tmp_path, "--condition dose --keep dose=.5")
    assert (people.ids, set(people.conditions.flat), log_likelihood(people)) == (("1", "2", "3"), {"0.5"}, RIGHT)


def test_ids_and_stated_codes_keep_1_1_apart_from_1_10():
    assert quietly(TABLES / "items.csv", "--participant item").ids == ("1.1", "1.10")
    assert quietly(TABLES / "items.csv", "--cue-names item --recode item:1.10=b").schedules[0].cues == ("1.1", "b")


def test_a_misspelt_response_is_not_called_missed():
    rows = STUDY.assign(response=STUDY["response"].mask(STUDY.index == 1, "RASH"))
    assert log_likelihood(followed(rows, "", "--recode response:RASH=rash")) == RIGHT


def test_a_misspelt_outcome_is_not_called_a_trial_without_feedback():
    rows = STUDY.assign(outcome=STUDY["outcome"].mask(STUDY.index == 1, "RASH"))
    assert log_likelihood(followed(rows, "", "--recode outcome:RASH=rash")) == RIGHT


def test_a_missing_feature_is_not_a_cue_in_silence():
    rows = pd.read_csv(TABLES / "feature-codes.csv", dtype=str)
    rows.loc[0, "side"] = "NA"
    assert "'NA' is read as the name of a cue" in read(rows, "--features fruit,side")[1]
    assert quietly(rows, "--features fruit,side --recode side:NA=-").schedules[0].labels[0] == "fruit_2"


def marked_up(form):
    return STUDY.assign(cues=[form.format(*cell.split(".")) for cell in STUDY["cues"]])


@pytest.mark.parametrize(
    "form",
    [
        "<div><IMG width=90 SRC='a/{}.jpg' />\n <IMG SRC='a/{}.jpg' /></div><p>What happens?</p>",
        '<img data-src="x" src={}.png><audio controls src="{} (1).wav"></audio>',
        '&lt;img src="{}.png"&gt;&lt;img src="{}.png"&gt;',
        "<img alt='a>b' src='{}.png'><img alt='a>b' src='{}.png'>",
    ],
)
def test_the_pictures_in_a_cell_are_its_cues(form):
    assert log_likelihood(quietly(marked_up(form))) == RIGHT


@pytest.mark.parametrize(
    ("form", "separator"),
    [
        ("{} and {}", " and "),
        ("{}.png {}.png", " "),
        ("{}<br>{}", "<br>"),
        ("<p>{}</p><p>{}</p>", "</p><p>"),
        ("{}+{}", "+"),
        ('["{}","{}"]', ","),
    ],
)
def test_several_cues_in_a_whole_name_get_their_separator(form, separator):
    advice = f"--cues cues --cue-separator {shlex.quote(separator)}"
    assert log_likelihood(followed(marked_up(form), "--cue-names cues", advice, "--cue-names cues")) == RIGHT


def test_words_beside_pictures_are_not_lost_in_silence():
    assert "only pictures are read as cues" in read(marked_up("<img src='{}.png'><p>{}</p>"))[1]


def test_a_picture_on_every_trial_is_doubted():
    assert "'plus.png' is in every cell" in read(marked_up("<img src={}.png><img src=plus.png><img src={}.png>"))[1]


@pytest.mark.parametrize("column", ["participant", "cues"])
def test_a_file_that_has_lost_its_leading_zeros_is_noticed(column, tmp_path):
    for run, name in enumerate(["07", "7"]):
        save(tmp_path, f"run-{run}.csv", STUDY[20 * run : 20 * run + 20].assign(**{column: name}))
    assert "'07' and '7' are read as different" in read(tmp_path)[1]


def test_an_empty_position_is_emptied_in_every_column():
    rows = pd.DataFrame({"a": list("AxBx"), "b": list("xBAx"), "outcome": list("+-+-"), "response": "+"})
    people = followed(rows, "--cue-names a,b", "--recode a:x= --recode b:x=")
    assert people.schedules[0].labels == ("A", "B", "A.B", "-")


# Feedback, and correct or incorrect


@pytest.mark.parametrize("stage", ["Test", "test_phase", "finalTest", "posttest", "transfer", "probe"])
def test_a_test_that_teaches_is_noticed(stage):
    rows = pd.read_csv(TABLES / "answer-at-test.csv").replace({"stage": {"test": stage}})
    assert log_likelihood(followed(rows, "", f"--no-feedback {stage}")) == pytest.approx(-22.5433, abs=1e-4)


@pytest.mark.parametrize(("column", "shown", "hidden"), [("block", "learn", "test"), ("show_feedback", "1", "0")])
def test_a_test_is_noticed_in_a_column_that_is_not_read(column, shown, hidden):
    rows = pd.read_csv(TABLES / "answer-at-test.csv")
    rows[column] = rows.pop("stage").map({"training": shown, "test": hidden})
    people = followed(rows, "", f"--stage {column} --no-feedback {hidden}")
    assert log_likelihood(people) == pytest.approx(-22.5433, abs=1e-4)
    assert "--participant" not in read(rows, "")[1]


def test_feedback_that_says_right_or_wrong_is_no_stage():
    quietly(STUDY.assign(feedback=(STUDY["response"] == STUDY["outcome"]).astype(int)))


def test_the_outcomes_column_can_name_what_is_rated():
    people = followed(
        TABLES / "rated-column.csv", "--outcome label --rating slider --rated label", "--no-feedback test"
    )
    assert [people.answers[each] for each in people.ratings.outcome[0, 8:]] == ["rash", "fine", "rash", "fine"]
    assert not people.trials.feedback[0, 8:].any()


IS_RIGHT = STUDY["response"] == STUDY["outcome"]


@pytest.mark.parametrize("marks", [(1, 0), ("1.0", "0.0"), (True, False), ("Correct", "Incorrect")])
def test_correct_or_incorrect_stands_for_the_choice(marks):
    rows = STUDY.drop(columns="response").assign(acc=IS_RIGHT.map(dict(zip((True, False), marks, strict=True))))
    assert log_likelihood(followed(rows, "--response acc", "--correct acc", "--response acc")) == RIGHT


def test_a_missed_response_is_not_an_incorrect_one():
    is_missed = STUDY.index % 7 == 0
    is_swapped = STUDY["participant"] == "p2"
    keys = np.where(is_missed, "None", np.where((STUDY["response"] == "rash") ^ is_swapped, "f", "j"))
    rows = STUDY.assign(response=keys, corr=(IS_RIGHT & ~is_missed).astype(int))
    expected = load_people(STUDY.assign(response=STUDY["response"].mask(is_missed, "")))
    assert quietly(rows, "--correct corr").digest == expected.digest
    rows = rows.drop(columns="response").assign(rt=np.where(is_missed, np.nan, STUDY.index + 300))
    assert followed(rows, "--correct corr", "--response rt").digest == expected.digest


def test_correct_or_incorrect_at_a_test_and_with_other_numbers_of_outcomes():
    rows = pd.read_csv(TABLES / "answer-at-test.csv")
    rows["corr"] = rows.pop("response") == rows["outcome"]
    assert log_likelihood(quietly(rows, "--correct corr --no-feedback test")) == pytest.approx(-22.5433, abs=1e-4)
    rows = pd.DataFrame({"cues": list("ABAB"), "outcome": list("+-+-"), "corr": [0, 0, 1, 1]})
    assert [choice for *_, choice in trials_of(quietly(rows, "--correct corr"))] == ["-", "US", "US", "-"]
    assert "counts as missed" in read(rows.assign(outcome=list("+-+?")), "--correct corr")[1]
    assert "cannot tell which was chosen" in read(rows.assign(outcome=list("xyzx")), "--correct corr")[1]
    assert "--missing -1" in read(rows.assign(corr=[0, -1, 1, 1]), "--correct corr")[1]


# Ratings


def rated(values):
    return pd.DataFrame({"cues": "A", "outcome": "+", "rating": values})


def test_a_code_is_not_a_rating():
    people = followed(TABLES / "ratings-minus-99.csv", "--participant sid --rating slider", "--missing -99")
    assert (people.ratings.span, people.observed.answered.sum()) == ((0, 100), 459)


@pytest.mark.parametrize(
    ("top", "codes"),
    [
        (100, [-1]),
        (7, [-1]),
        (100, [-9]),
        (100, [777] * 99),
        (100, [-99, -98, -97, -77, -66]),
        (100, [9999]),
        (100, [-77] * 3),
        (100, ["-99.0"] * 400),
        (100, [999, 998]),
        (7, [99]),
        (7, [88]),
        (5, [9] * 9),
    ],
)
def test_codes_of_other_kinds_are_refused(top, codes):
    advice = " ".join(f"--missing {float(code):g}" for code in dict.fromkeys(codes))
    rows = rated([*np.resize(np.arange(1, top + 1), 200), *codes])
    assert re.match("error: .*far outside", read(rows, "--rating rating")[1])
    assert advice in read(rows, "--rating rating")[1]
    assert read(rows, f"--rating rating {advice}")[0].ratings.span == (1, top)


@pytest.mark.parametrize(
    "values",
    [
        [0, 100] * 20,
        [0, 50, 100] * 20,
        [-2, -1, 0, 1, 2] * 9,
        [*range(20), *[100] * 20],
        [10, 20, 85],
        [-100, 50, 75, 100] * 9,
        [-3, 1, 2, 3],
        [-1, 0, 1, 2, 3] * 9,
        range(-100, 101),
    ],
)
def test_real_ratings_are_not_taken_for_codes(values):
    assert read(rated(values), "--rating rating")[0] is not None


# Folders, and who is who


@pytest.mark.parametrize(
    ("form", "advice"),
    [
        ("{id}_run{run}.csv", ""),
        ("Block {run} {id}.csv", ""),
        ("{id}/session-{run}/data.csv", ""),
        ("day{run}/{id}.csv", ""),
        ("sub-{id}/ses-{run}/beh/sub-{id}_ses-{run}_task-x_events.tsv", ""),
        ("{id}_{run}.csv", "--files '{participant}_*.csv'"),
        ("study-{id}-part{run}.csv", "--files 'study-{participant}-*.csv'"),
        ("{id}/{run}.csv", "--files '{participant}/**/*.csv'"),
    ],
)
def test_a_person_is_found_in_the_paths_of_their_files(form, advice, tmp_path):
    for name, own in ANONYMOUS.items():
        save(tmp_path, form.format(id=name, run=2), own[:10])
        save(tmp_path, form.format(id=name, run=10), own[10:])
    people = followed(tmp_path, "", advice) if advice else quietly(tmp_path)
    assert ([name[-2:] for name in people.ids], log_likelihood(people)) == (list(ANONYMOUS), RIGHT)


@pytest.mark.parametrize("form", ["run-{}.csv", "exp_session{}.csv", "group{}/sub-01.csv", "2031-03-0{}_x.csv"])
def test_different_people_are_not_joined(form, tmp_path):
    for number, own in enumerate(ANONYMOUS.values(), 1):
        save(tmp_path, form.format(number), own)
    assert log_likelihood(quietly(tmp_path)) == RIGHT


@pytest.mark.parametrize(
    ("form", "pattern"),
    [
        ("{name}_{run}.csv", "{participant}_*.csv"),
        ("{name}/{run}.csv", "{participant}/**/*.csv"),
        ("data_10{number}_{run}.csv", "data_{participant}_*.csv"),
        ("P0{number}R{run}.csv", "P{participant}R*.csv"),
        ("group{group}/p{number}_{run}.csv", "*/{participant}_*.csv"),
    ],
)
def test_the_advised_pattern_finds_everyone_whatever_their_ids(form, pattern, tmp_path):
    for number, (name, own) in enumerate(zip(["anna", "ben", "cy"], ANONYMOUS.values(), strict=True)):
        for run in (0, 1):
            save(tmp_path, form.format(name=name, number=number, group=number % 2, run=run), own[10 * run :][:10])
    assert log_likelihood(followed(tmp_path, "", f"--files '{pattern}'")) == RIGHT


def test_numbered_people_in_groups_are_not_taken_for_runs(tmp_path):
    for group in ("control", "patient"):
        for number, own in enumerate(ANONYMOUS.values()):
            save(tmp_path, f"{group}_{number}.csv", own)
    assert len(quietly(tmp_path).ids) == 6


def test_patterns_give_columns_and_the_order_of_files(tmp_path):
    for name, own in ANONYMOUS.items():
        save(tmp_path, f"{name}_training.csv", own[:10])
        save(tmp_path, f"{name}_more.csv", own[10:])
    assert "a pattern for each" in read(tmp_path, "--files {participant}_{stage}.csv")[1]
    people = quietly(tmp_path, "--files {participant}_training.csv --files {participant}_more.csv")
    assert log_likelihood(people) == RIGHT


def test_subfolders_are_read_unless_the_folder_has_tables_of_its_own(tmp_path):
    assert quietly(TABLES / "nested").responses.shape == (1, 20)
    for name, own in ANONYMOUS.items():
        save(tmp_path, f"{name}/beh/events.tsv", own)
    save(tmp_path, "participants.tsv", pd.DataFrame({"id": list(ANONYMOUS), "age": 20}))
    assert log_likelihood(followed(tmp_path, "", "--files '*/**/*.tsv'")) == RIGHT
    save(tmp_path, "participants.tsv", ANONYMOUS["p1"])
    assert "Subfolders that were not read: p1, p2, p3" in str(quietly(tmp_path))


def test_a_study_that_starts_again_is_told_from_one_that_alternates():
    rows = STUDY.assign(stage=np.tile(np.repeat(["a", "b"], 5), 6))
    quietly(rows)
    rows = STUDY.assign(stage=np.tile(np.repeat(["a", "b"], 10), 3)).replace("p3", "p1")
    assert "the stages of 'p1' start again on row 41" in read(rows)[1]


@pytest.mark.parametrize("form", ["sub-1_session{}.csv", "sub-1_2031-03-0{}.csv"])
def test_each_file_can_start_afresh_wherever_the_id_is(form, tmp_path):
    for number, own in enumerate(ANONYMOUS.values(), 1):
        is_dated = "2031" in form
        save(tmp_path, form.format(number), own.assign(participant="p") if is_dated else own.assign(stage=[*"ab"] * 10))
    advice = "--participant participant,file" if is_dated else "--participant file"
    assert log_likelihood(followed(tmp_path, "", advice)) == RIGHT


def test_lines_of_json_are_people_unless_their_counter_runs_on(tmp_path):
    def lines(parts):
        (tmp_path / "a.txt").write_text("\n".join(json.dumps(each.to_dict("records")) for each in parts))
        return quietly(tmp_path / "a.txt")

    assert log_likelihood(lines(ANONYMOUS.values())) == RIGHT
    assert lines(own.assign(n=own.index) for own in ANONYMOUS.values()).ids == ("all",)
    (tmp_path / "a.txt").write_bytes((TABLES / "list-per-person.txt").read_bytes())
    assert log_likelihood(followed(tmp_path, "", "--participant file,line")) == RIGHT


@pytest.mark.parametrize(("form", "indent"), [("{}{}{}", None), ("{}\n{}\n{}", 2), ("[{},{},{}]", None)])
def test_lists_of_json_are_people_however_they_are_laid_out(form, indent, tmp_path):
    lists = [own.to_json(orient="records", indent=indent) for own in ANONYMOUS.values()]
    (tmp_path / "a.txt").write_text(form.format(*lists))
    assert log_likelihood(quietly(tmp_path / "a.txt")) == RIGHT
    (tmp_path / "a.txt").write_text(form.format(*lists[:2], ANONYMOUS["p3"][:4].to_json(orient="records")))
    assert len(quietly(tmp_path / "a.txt").ids) == 3


def test_an_empty_export_is_skipped(caplog):
    assert "v2.csv was skipped" in str(quietly(TABLES / "empty-export")) and not caplog.records


@pytest.mark.parametrize(
    "end", ['"p2","plum.fig","f', "p2,plum.f", None], ids=["in quotes", "without quotes", "in JSON"]
)
def test_a_file_that_is_cut_off_can_be_left_out(end, tmp_path):
    suffix = "csv" if end else "json"
    whole = STUDY.to_csv(index=False) if end else STUDY.to_json(orient="records")
    (tmp_path / f"v1.{suffix}").write_text(whole)
    (tmp_path / f"v2.{suffix}").write_text(whole + end if end else whole[:-9])
    assert "cut off" in read(tmp_path)[1]
    assert log_likelihood(followed(tmp_path, "", f"--drop file=v2.{suffix}")) == RIGHT


def test_spaces_never_shift_a_cell_into_another_column(tmp_path):
    (tmp_path / "a.txt").write_text("cues outcome response\nA    I       II \nB            I \n")
    assert "row 3: the header has 3 cells, this row 2" in read(tmp_path / "a.txt")[1]


# R and SPSS


@pytest.mark.parametrize("name", ["scaled.rds", "addna.rds", "ws_fun.RData"])
@pytest.mark.needs("rdata")
def test_what_is_not_needed_of_an_r_file_does_not_matter(name):
    assert quietly(TABLES / name).responses.tolist() == [[0, 1, -1, 1], [1, 0, 0, 1]]


@pytest.mark.needs("rdata", "pyreadstat")
def test_labels_are_for_names_and_numbers_for_amounts(tmp_path):
    import pyreadstat

    people = followed(TABLES / "haven_labelled.rds", "", "--missing missed")
    assert trials_of(people)[:3] == [("A.X", "flu", "flu"), ("X.B", "cold", "cold"), ("A.X", "flu", "")]
    assert quietly(TABLES / "haven_labelled.rds", "--missing 9").digest == people.digest
    assert quietly(TABLES / "likert.sav", "--rating response").ratings.value[0].tolist() == [1, 7, 4, 2]
    assert quietly(TABLES / "cuecols.sav", "--cues A,B").trials.cues[0, :2].tolist() == [[1, 0], [0, 1]]
    labels = {"rating": {1: "1 in 10", 9: "no answer"}}
    pyreadstat.write_sav(rated([1.0, 7.0, 9.0]), str(tmp_path / "a.sav"), variable_value_labels=labels)
    assert followed(tmp_path / "a.sav", "--rating rating", "--missing 'no answer'").ratings.span == (1, 7)


# What a fit keeps


@pytest.mark.filterwarnings("ignore::cuewise.CuewiseWarning")
def test_a_fit_keeps_the_cells_as_written_and_a_layout_that_reads_them_again(tmp_path):
    rows = pd.read_csv(TABLES / "items.csv", dtype=str).assign(rt=["0.50", "-1e3", "", "2"], stage=list("aaab"))
    rows["corr"] = ["1", "0", "1", "1"]
    save(tmp_path / "raw", "x.csv", rows)
    layout = Layout(files="{site}.csv", features="cues", correct="corr", no_feedback="b", join_rows="previous")
    people = load_people(tmp_path / "raw", layout=layout)
    result = cuewise.fit(people, "rescorla-wagner", parameters={"rate": 0.3, "response_scale": 3})
    out = result.save(tmp_path / "out")
    written = pd.read_csv(out / "trials.csv", dtype=str, keep_default_na=False)
    pd.testing.assert_frame_equal(written[rows.columns], rows)
    assert (result.trials["item"].nunique(), result.trials["rt"].sum()) == (2, -997.5)
    assert load_people(tmp_path / "raw", layout=out / "layout.toml").digest == people.digest
