"""Figures of beliefs keep their colours, and their numbers apart."""

from itertools import combinations

import pytest
from matplotlib.text import Text

import cuewise


def test_a_cue_keeps_its_colour_when_others_are_left_out():
    cues = list("ABCDEFGHIJ")
    result = cuewise.simulate(cuewise.parse_design(f"[[stage]]\ntrials = {[f'{cue}+' for cue in cues]}"), "kalman")

    def colours(chosen):
        legend = result.plot("weight", cues=chosen).legends[0]
        return {text.get_text(): line.get_color() for text, line in zip(legend.texts, legend.get_lines(), strict=True)}

    everything = colours(cues)
    assert len(set(everything.values())) == len(cues)
    assert colours(["J", "B"]) == {"J": everything["J"], "B": everything["B"]}


@pytest.mark.parametrize("inches", [9, 5])
def test_the_numbers_of_a_heat_map_do_not_overlap(inches, monkeypatch):
    figure = cuewise.simulate("highlighting", "locally-bayesian").plot("hidden_weight")
    figure.set_figwidth(inches)
    figure.canvas.draw()
    numbers, boxes = figure.axes[0].texts, {}
    monkeypatch.setattr(Text, "draw", lambda text, renderer: boxes.update({text: text.get_window_extent(renderer)}))
    figure.canvas.draw()
    assert len(numbers) > 10 and set(numbers) <= set(boxes)
    assert not any(boxes[first].overlaps(boxes[second]) for first, second in combinations(numbers, 2))
