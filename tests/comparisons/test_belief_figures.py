"""Figures keep each cue's colour, hide no line, say what they leave out, and keep their words apart."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex, to_rgb
from matplotlib.text import Text

import cuewise
from cuewise.comparisons.plots.style import at_width


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def simulated(text, learner="rescorla-wagner"):
    return cuewise.simulate(cuewise.parse_design(text), learner, runs=1)


def key(figure):
    """The colour of each entry of the legend."""
    legend = figure.legends[0]
    colours = [
        each.get_color() if hasattr(each, "get_color") else each.get_facecolor() for each in legend.legend_handles
    ]
    return {text.get_text(): to_hex(colour) for text, colour in zip(legend.texts, colours, strict=True)}


def test_a_cue_keeps_its_colour_when_others_are_left_out():
    cues = list("ABCDEFGHIJ")
    result = simulated(f"[[stage]]\ntrials = {[f'{cue}+' for cue in cues]}")
    everything = key(result.plot("weight"))
    assert len(set(everything.values())) == len(cues)
    assert key(result.plot("weight", cues=["J", "B"])) == {"J": everything["J"], "B": everything["B"]}


def test_a_cue_has_one_colour_in_every_figure_and_no_compound_has_it():
    text = """cues = ["A", "B"]
    [[stage]]
    shuffle = false
    trials = ["B+", "AB-", "A+", "B?", "AB?", "A?"]"""
    result = cuewise.compare(cuewise.parse_design(text), "kalman", runs=1, draws=10)
    of_cues, of_trials = key(result.plot("weight")), key(result.plot("choices"))
    assert [of_trials[cue] for cue in "AB"] == [of_cues[cue] for cue in "AB"]
    assert of_trials["A.B"] not in of_cues.values()
    bars = result.plot("tests").axes[0]
    names = [label.get_text() for label in bars.get_yticklabels()]
    assert [to_hex(bar.get_facecolor()) for bar in bars.patches] == [of_trials[name] for name in names]
    assert [bar.get_width() for bar in bars.patches] == result.choices["streaming"][3:].tolist()


def test_outcomes_do_not_take_the_colours_of_cues():
    result = simulated('[[stage]]\ntrials = ["A -> I", "B -> II", "A.B -> ?"]')
    assert not {*key(result.plot("tests")).values()} & {*key(result.plot("weight")).values()}


def test_each_of_several_lines_that_coincide_is_seen():
    figure = simulated('[[stage]]\nrepeat = 9\ntrials = ["ABCDE+"]', "kalman").plot("weight")
    figure.canvas.draw()
    left, _, right, _ = figure.axes[0].bbox.extents.astype(int)
    pixels = np.asarray(figure.canvas.buffer_rgba())[:, left:right, :3] / 255
    areas = [(abs(pixels - to_rgb(colour)).max(-1) < 0.02).sum() for colour in key(figure).values()]
    assert len(areas) == 5 and min(areas) > max(areas) / 2


def test_a_figure_names_what_it_has_no_room_for():
    groups = [f"g{number}" for number in range(17)]
    trials = [f"c{number} -> {outcome}" for number in range(21) for outcome in ("I", "II", "III", "?")]
    result = simulated(f"groups = {groups}\n[[stage]]\nshuffle = false\ntrials = {trials}")
    assert result.plot("weight").get_supxlabel().splitlines() == [
        "Not drawn (panel): g4, outcome III; g5, outcome III; g6, outcome III; and 9 more.",
        "Not drawn (cue): c20.",
        "Not drawn (group): g16.",
    ]
    assert result.plot("weight", cues=["c20"], outcomes=["I"]).get_supxlabel() == "Not drawn (group): g16."
    assert result.plot("tests").get_supxlabel().endswith(f"and {17 * 21 - 48 - 3} more.")


def words(figure, monkeypatch):
    """Each text that is drawn, with its box."""
    figure.canvas.draw()
    drawn = {}
    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: drawn.update({text: text.get_window_extent(renderer)}))
        figure.canvas.draw()
    return {text: box for text, box in drawn.items() if text.get_visible() and text.get_text()}


@pytest.mark.parametrize("design", ["biconditional", "inverse-base-rate-equal-trials"])
def test_a_narrow_figure_is_whole_and_its_words_stay_apart(design, monkeypatch):
    result = cuewise.simulate(design, "exit", runs=1)
    for name in ("tests", "choices", "weight", "attention"):
        with at_width(5):
            figure = result.plot(name)
        boxes = words(figure, monkeypatch)
        assert figure.get_supxlabel() == ""
        assert [pair for pair in combinations(boxes, 2) if boxes[pair[0]].overlaps(boxes[pair[1]])] == []
        assert all(figure.bbox.padded(1).count_contains(box.corners()) == 4 for box in boxes.values())


@pytest.mark.parametrize("inches", [9, 5])
def test_the_numbers_of_a_heat_map_do_not_overlap(inches, monkeypatch):
    figure = cuewise.simulate("highlighting", "locally-bayesian", runs=1).plot("hidden_weight")
    figure.set_figwidth(inches)
    numbers, boxes = figure.axes[0].texts, words(figure, monkeypatch)
    assert len(numbers) > 10 and set(numbers) <= set(boxes)
    assert not any(boxes[first].overlaps(boxes[second]) for first, second in combinations(numbers, 2))
