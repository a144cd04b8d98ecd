"""A slip in a design's TOML is quoted, with its repair."""

import pytest

import cuewise

RIGHT = """description = "two cues"
[[stage]]
repeat = 4
shuffle = true
trials = ["A -> I", "B -> II"]

[[stage]]
trials = [
    "A -> ?",
    "B -> ?",
]
effects = ["A: I > II"]
"""


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ('I", "B', 'I" "B', "A comma is missing"),
        ('"A -> ?",', '"A -> ?"', "A comma is missing"),
        ('I", "B', 'I",, "B', "There is a comma too many"),
        ('I", "B', 'I, "B', "A closing quote is missing"),
        ('-> II"]', "-> II]", "A closing quote is missing"),
        ('"A -> ?",', '"A -> ?,', "A closing quote is missing"),
        ('cues"', "cues", "A closing quote is missing"),
        ('"B -> II', "B -> II", "An opening quote is missing"),
        ('"B -> ?', "B -> ?", "An opening quote is missing"),
        ('"A -> I", "B -> II"', "A -> I, B -> II", "Text needs quotes"),
        ('"two cues"', "two cues", "Text needs quotes"),
        ('"A: I > II"', "“A: I > II”", "Quotes must be straight"),
        ('-> II"]', '-> II"', "A closing bracket is missing"),
        ('I > II"]', 'I > II"', "A closing bracket is missing"),
        ("[[stage]]", "[[stage]", "A closing bracket is missing"),
        ("repeat = 4", "repeat: 4", "A key needs ="),
        ("true", "True", "True and false are in small letters"),
    ],
)
def test_a_slip_is_quoted_and_mended(right, wrong, fault):
    text = RIGHT.replace(right, wrong, 1)
    index = RIGHT[: RIGHT.index(right)].count("\n")
    with pytest.raises(cuewise.InputError) as raised:
        cuewise.parse_design(text)
    place, quoted, advice, mended = str(raised.value).splitlines()
    assert place.endswith(f"at line {index + 1}:")
    assert quoted.strip() == text.splitlines()[index].strip()
    assert advice.startswith(fault)
    assert mended.strip() == RIGHT.splitlines()[index].strip()


@pytest.mark.parametrize(("line", "advice"), [("repeat = 5", "given twice"), ("A -> I; B -> II", "KEY = VALUE")])
def test_a_slip_without_a_repair_is_still_quoted(line, advice):
    with pytest.raises(cuewise.InputError, match=f"at line 4:\n    {line}\n.*{advice}"):
        cuewise.parse_design(RIGHT.replace("shuffle = true", line))
