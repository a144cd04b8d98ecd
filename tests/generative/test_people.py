"""Reading people's data."""

import numpy as np
import pandas as pd
import pytest

from cuewise import InputError, Layout, load_people, parse_design

ROWS = "participant,cues,outcome,response\n007,A,I,II\n7,B,II,II\n007,B.A,II,\n007,A.B,?,I\n"
BARE = "ppt,phase,stim,key\np1,training,AB,none\np1,training,CA,rare\np1,test,AB,common\np1,test,BC,rare\n"
LAYOUT = Layout(participant="ppt", stage="phase", cues="stim", response="key", letters=True)
LOOKED_UP = {"layout": LAYOUT, "missing": "none", "design": "inverse-base-rate-3"}


def write(folder, text, name="data.csv"):
    (folder / name).write_text(text)
    return folder / name


def test_people_keep_their_ids_orders_and_lengths(tmp_path):
    people = load_people(write(tmp_path, ROWS))
    assert people.ids == ("007", "7")
    assert people.responses.tolist() == [[1, -1, 0], [1, -1, -1]]
    assert people.schedules[0].labels == ("A", "A.B", "A.B")
    assert people.trials.feedback.any(-1).tolist() == [[True, True, False], [True, False, False]]
    assert "2 people, 4 trials (1 to 3 each), 3 responses, 1 missed" in str(people)
    assert load_people(pd.read_csv(tmp_path / "data.csv", dtype=str)).digest == people.digest


def test_outcomes_are_looked_up_by_stage_and_cues(tmp_path):
    people = load_people(write(tmp_path, BARE), **LOOKED_UP)
    assert people.trials.outcomes[0].tolist() == [[1, 0], [0, 1], [0, 0], [0, 0]]
    assert people.trials.feedback[0, :, 0].tolist() == [True, True, False, False]
    assert people.responses.tolist() == [[-1, 1, 0, 1]]


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        (BARE, {"missing": ()}, r"row 2, column 'key': unknown response 'none'.*say so with missing"),
        (BARE.replace("BC,rare", "BC,Rare"), {}, r"row 5, .*did you mean 'rare'"),
        (BARE.replace("training,CA", "training,BC"), {}, r"row 3: stage 'training' .* no trial with the cues B.C"),
        (BARE.replace("test", "tests"), {}, r"row 4: unknown stage .*did you mean 'test'"),
        (BARE, {"design": None}, "holds the outcomes with design"),
        (BARE, {"missing": ["none", "rare"]}, "'rare' is a possible response"),
        (BARE, {"layout": Layout(cues="stim", response="key", letters=True)}, "row 2: .*stage="),
        (BARE, {"layout": Layout(cues="stim", response="key", stage="phase")}, "letters=True"),
        (BARE, {"layout": Layout(cues="stim", outcome="phase", response="key")}, r"leave out Layout\(outcome="),
        (BARE, {"layout": Layout(cues="stim")}, "response="),
        ("ppt,phase,stim,key\np1,training,AB,none\n", {}, "no row has a response"),
    ],
)
def test_bad_data_name_their_cause(tmp_path, text, changes, message):
    with pytest.raises(InputError, match=message):
        load_people(write(tmp_path, text), **(LOOKED_UP | changes))


def test_a_chance_outcome_cannot_be_looked_up():
    design = parse_design('[[stage]]\nname = "s"\ntrials = ["A -> 0.5 I | 0.5 II"]')
    with pytest.raises(InputError, match="varies"):
        load_people(pd.DataFrame({"cues": ["A"], "response": ["I"]}), design=design)


def test_a_response_must_be_possible_in_its_own_stage():
    rows = {"stage": list("aabb"), "cues": "A", "outcome": ["I", "II", "III", "IV"], "response": ["I", "I", "IV", "I"]}
    with pytest.raises(InputError, match=r"row 4, .*unknown response 'I'"):
        load_people(pd.DataFrame(rows))


def test_with_one_outcome_its_absence_is_an_answer():
    people = load_people(pd.DataFrame({"cues": list("ABA"), "outcome": list("+-+"), "response": ["-", "+", "US"]}))
    assert [people.answers[each] for each in people.responses[0]] == ["-", "US", "US"]


def test_a_folder_pools_its_files(tmp_path):
    write(tmp_path, "cues,outcome,response\nA,I,II\n", "007.csv")  # alone, this file would have one outcome
    write(tmp_path, "response\toutcome\tcues\nI\tII\tB\nI\tI\tA\n", "008.tsv")
    write(tmp_path, "junk", "._007.csv")
    people = load_people(tmp_path)
    assert people.ids == ("007", "008")
    np.testing.assert_array_equal(people.responses, [[1, -1], [0, 0]])
    write(tmp_path, "cues,outcome,response\nA,I,III\n", "009.csv")
    with pytest.raises(InputError, match=r"009.csv, row 2"):
        load_people(tmp_path)


def test_a_folder_refuses_a_person_twice(tmp_path):
    with pytest.raises(InputError, match="holds no CSV"):
        load_people(tmp_path)
    write(tmp_path, ROWS)
    write(tmp_path, ROWS, "data copy.csv")
    with pytest.raises(InputError, match="'007' is in both"):
        load_people(tmp_path)
