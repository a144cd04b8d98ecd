"""The notation for one trial."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cuewise.generative.designs.notation import Ending, TrialType, parse_trial, tidy
from cuewise.generative.errors import InputError

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def test_a_trial_has_a_frequency_cues_with_values_and_outcomes_with_sizes():
    expected = TrialType((("A", 0.5), ("B", 1.0)), (Ending((("II", 0.1),)),), count=3)
    assert parse_trial("3 A(0.5).B -> II(0.1)") == expected


def test_nothing_happening_is_feedback_and_a_test_is_not():
    assert parse_trial("A -> -").results == (Ending(()),)
    assert parse_trial("A -> ?").results == ()


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("A→I", "A -> I"),
        ("A->-", "A -> -"),
        ("\u00a0A . B  −> −", "A.B -> -"),
        ("A(−2.5e-1) -> I(+2)", "A(-0.25) -> I(2)"),
        ("PC -> common", "PC -> common"),
        ("A+", "A -> US"),
        ("AB-", "A.B -> -"),
        ("AB−", "A.B -> -"),
        ("AB?", "A.B -> ?"),
        ("2 A1B+", "2 A1.B -> US"),
        ("A(0.5)B+", "A(0.5).B -> US"),
        ("ToneLight+", "Tone.Light -> US"),
        ("ΑΒ+", "Α.Β -> US"),
        ("tone+", "tone -> US"),
        ("light.tone+", "light.tone -> US"),
        ("PC.PR+", "PC.PR -> US"),
        ('"CS1"+', "CS1 -> US"),
        ('"a.b -> c"(2)."1" -> "x | y"', '"a.b -> c"(2)."1" -> "x | y"'),
        ("घंटी.光 -> еда", "घंटी.光 -> еда"),
        ("cafe\u0301 -> I", "caf\u00e9 -> I"),
        ("5 - -> ?", "5 - -> ?"),
        ("A -> I.II(2)", "A -> I.II(2)"),
        ("A -> 3/4 I(2) | .25 -", "A -> 0.75 I(2) | 0.25 -"),
    ],
)
def test_readings(text, reading):
    assert str(parse_trial(text)) == reading


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "CUES -> OUTCOME"),
        ("A", "CUES -> OUTCOME"),
        ("A => I", "CUES -> OUTCOME"),
        ("A -> I -> II", "CUES -> OUTCOME"),
        ("A ->", "nothing follows"),
        ("-> I", "cues are missing"),
        ("A..B -> I", "name is missing"),
        ("A B -> I", "'A B' is not a name"),
        ("A+B -> I", "'A\\+B' is not a name"),
        ("3A -> I", "'3A' is not a name"),
        ("1.5 A -> I", "not a name"),
        ("A -> 1", "'1' is not a name"),
        ("A -> ?.I", "not a name"),
        ("0 A+", "frequency"),
        ("A.A -> I", "cue 'A' appears twice"),
        ("ABA+", "cue 'A' appears twice"),
        ("A(0.5 -> I", "no partner"),
        ('"A -> I', "no partner"),
        ("A(nan) -> I", "not a finite number"),
        ("A -> I(inf)", "not a finite number"),
        ("A -> I(1_0)", "not a finite number"),
        ("A -> I(0,1)", "not a finite number"),
        ("A -> I(1e999)", "too large"),
        ("A -> I | II", "starts with its probability"),
        ("A -> 0.8 US", "add up to 0.8"),
        ("A -> 1.5 I | -0.5 II", "from 0 to 1"),
    ],
)
def test_malformed_trials_name_their_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_trial(text)


names = st.text('Aab1_é光 ."()|>-:+?', min_size=1, max_size=5).map(tidy).filter(lambda n: n not in "-?")
amounts = st.dictionaries(names, st.just(1.0) | st.floats(-1e6, 1e6), max_size=3).map(lambda each: tuple(each.items()))


@SEEDED
@given(amounts, st.none() | amounts, st.integers(1, 99))
def test_what_is_printed_reads_back_the_same(cues, outcomes, count):
    trial = TrialType(cues, () if outcomes is None else (Ending(outcomes),), count)
    assert parse_trial(str(trial)) == trial


@SEEDED
@given(st.lists(st.sampled_from([*'Ab1 ."()|+-?/e\n', "->", "0.5"]), max_size=10).map("".join))
def test_any_text_is_either_refused_or_read_stably(text):
    try:
        trial = parse_trial(text)
    except InputError:
        return
    again = parse_trial(str(trial))
    assert (again.cues, again.outcomes, again.count) == (trial.cues, trial.outcomes, trial.count)
