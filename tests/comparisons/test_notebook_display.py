"""What a notebook shows of a result, and the graphs of the models."""

import re
from html import escape, unescape

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import cuewise
from cuewise.comparisons.plots.model_graph import diagram, graph
from cuewise.inference.registry import MODELS

pytestmark = pytest.mark.optimised(False)

MARKUP = "<img src=x>"
TEXT = f"""
[[stage]]
trials = ['3 "{MARKUP}".A -> I', "A -> II"]
[[stage]]
trials = ['"{MARKUP}" -> ?']
effects = ['"{MARKUP}": I > II']
"""
DESIGN = cuewise.parse_design(TEXT, MARKUP)
LEARNER = "bayesian-regression"


@pytest.mark.parametrize(
    ("make", "column"),
    [
        (lambda: cuewise.simulate(DESIGN, LEARNER), "size"),
        (lambda: cuewise.simulate(cuewise.parse_design(TEXT.partition("effects")[0], MARKUP), LEARNER), "probability"),
        (lambda: cuewise.compare(DESIGN, LEARNER), "verdict"),
        (lambda: cuewise.sweep(DESIGN, LEARNER, vary={"prior_variance": (0.1, 1)}, points=2), "max_gap"),
    ],
    ids=["simulate", "simulate without effects", "compare", "sweep"],
)
def test_a_result_shows_its_main_table_first_and_names_stay_text(make, column):
    result, open_figures = make(), plt.get_fignums()
    html = result._repr_html_()
    assert f"<th>{column}</th>" in html.partition("</table>")[0]
    assert escape(MARKUP) in html and "<img" not in html
    assert plt.get_fignums() == open_figures  # or the notebook would draw them too
    assert all(isinstance(each, pd.DataFrame) for each in result.tables().values())


def test_a_warning_is_shown_with_its_result():
    with pytest.warns(cuewise.CuewiseWarning, match="overshoot"):
        result = cuewise.simulate(DESIGN, "rescorla-wagner", parameters={"rate": 0.9})
    assert "overshoot" in result._repr_html_()


def test_the_catalogue_is_shown_whole():
    found = cuewise.catalogue()
    html = found._repr_html_()
    for table in (found.designs, found.models, found.learners):
        assert all(f"<td>{name}</td>" in html and text in unescape(html) for name, *_, text in table.to_numpy())


def test_a_graph_follows_computed_values():
    nodes = graph(MODELS["drifting-regression"])
    assert nodes["outcome"].parents == ["cues shown", "noise_variance", "weight"] and nodes["outcome"].observed
    assert (nodes["weight"].kind, nodes["weight"].parents) == ("computed", ["drift_variance", "start", "step"])
    assert "prediction" not in nodes


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_every_parameter_is_in_the_graph_and_no_nodes_overlap(name):
    figure = diagram([MODELS[name]])
    figure.draw_without_rendering()
    nodes = [text for text in figure.axes[0].texts if text.get_text()]
    labels = {text.get_text() for text in nodes}
    assert {each.name for each in MODELS[name].parameters if isinstance(each.default, float)} <= labels
    boxes = [text.get_bbox_patch().get_window_extent() for text in nodes]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)


@pytest.mark.parametrize("command", [cuewise.simulate, cuewise.compare])
def test_a_design_without_effects_shows_its_tests_and_how_to_get_a_verdict(command):
    text = '[[stage]]\ntrials = ["A+", "B-"]\n[[stage]]\nname = "test"\ntrials = ["A?", "B?"]\n'
    html = unescape(command(cuewise.parse_design(text), "kalman")._repr_html_())
    assert html.count("<td>test</td>") == 2
    advised = re.search(r"such as (effects = .*\])", html)[1]
    assert len(cuewise.parse_design(text + advised).effects) == 1
