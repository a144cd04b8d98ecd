"""What a report and its `methods.md` say, and the files of its figures."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from bs4 import BeautifulSoup
from PIL import Image
from simulated_people import RULE, quietly

import cuewise
from cuewise.comparisons.plots import formats, parameter_heatmaps
from cuewise.comparisons.plots.style import COLUMN, column
from cuewise.comparisons.reports import methods
from cuewise.comparisons.reports.page import Page
from cuewise.comparisons.workbench.fitting import in_words
from cuewise.comparisons.workbench.fitting.tasks import Method
from cuewise.inference.registry import LEARNERS, MODELS

ROOT = Path(__file__).parents[2]
DESIGN = cuewise.parse_design(
    '[[stage]]\nrepeat = 5\ntrials = ["A.B -> I", "A -> I", "B -> II"]\n'
    '[[stage]]\ntrials = ["A -> ?"]\neffects.liking = ["A: I > II"]'
)


def paragraph_and_references(result):
    paragraph, references = re.search(
        r"(?s)\n\n(.*?)\n.*## References\n\n(.*)\n\n## To rerun", result.methods()
    ).groups()
    return paragraph, references.split("\n\n")


def test_every_built_in_learner_and_model_cites_works_that_the_bibliography_has():
    for each in (*LEARNERS.values(), *MODELS.values()):
        assert each.citation and set(methods.cited(each.citation)) <= methods.bibliography().keys(), each.name
    for citation, reference in methods.bibliography().items():
        authors, year = citation.split(", ")
        assert reference.startswith(re.split(" &| et al", authors)[0]) and f"({year})." in reference


def test_the_methods_state_what_was_run_and_cite_only_that():
    result = cuewise.simulate(DESIGN, RULE, parameters={"rate": 0.125}, runs=3, order="listed", seed=5)
    paragraph, references = paragraph_and_references(result)
    for words in ("3 runs", "listed order", "rate = 0.125", "seed 5", f"cuewise {cuewise.__version__}"):
        assert words in paragraph
    assert [each.split(",")[0][:11] for each in references] == ["Paskewitz", "Phan", "Rescorla", "The cuewise"]
    title = re.search("(?m)^title: (.*)", (ROOT / "CITATION.cff").read_text("utf-8"))[1]
    assert f"*{title}:" in references[-1]


def test_a_user_s_learner_is_not_passed_off_as_the_one_that_it_was_copied_from():
    copied = replace(LEARNERS[RULE], name="mine")
    assert "mine, adapted from rescorla-wagner" in cuewise.simulate(DESIGN, copied, runs=3).methods()

    own = replace(copied, name="*mine*", summary="<b>bold</b>\n# claims", citation="Smith & Kalman, 1960", model=None)
    paragraph, references = paragraph_and_references(cuewise.simulate(DESIGN, own, runs=3))
    assert paragraph.startswith(r"The learner was \*mine\* (“\<b\>bold\</b\> \# claims”; Smith & Kalman, 1960). It")
    assert "Smith & Kalman, 1960" in references and len(references) == 3  # with cuewise and NumPyro


@pytest.mark.needs("markdown_it")
@pytest.mark.parametrize("text", ["_a_ __b__ a_b *c* `d` [e](f) ![g](h) <i> &amp; \\* ~~j~~", "- a", "# b", "> c"])
def test_escaped_text_is_shown_as_it_was_written(text):
    from markdown_it import MarkdownIt

    shown = BeautifulSoup(MarkdownIt().enable("strikethrough").render(methods.escaped(text)), "html.parser")
    assert [tag.name for tag in shown.find_all()] == ["p"] and shown.p.get_text() == text


def test_a_fit_s_methods_follow_its_method_and_its_priors(monkeypatch):
    def said(**inputs):
        given = {"score": [], "fitted": {"a.rate": "0.1 to 1"}, "fixed": {"a.scale": 2.0}} | inputs
        return " ".join(in_words.of_fitting({"inputs": given, "learners": [{"name": "a", "random": False}]}))

    assert "a.rate (0.1 to 1)" in said(method="ml", starts=None) and "a.scale = 2" in said(method="ml", starts=None)
    assert "at least 64 starts" in said(method="ml", starts=None)
    assert "for everyone by maximum likelihood, with local searches from at least 9" in said(method="pooled", starts=9)
    assert "likelihood" not in said(method="ml", starts=None, fitted={})
    hierarchical = Method.read("hierarchical", None, 50, 0).inputs()
    assert "Normal(0, 0.7)" in said(**hierarchical) and "integrated out by adaptive" in said(**hierarchical)
    monkeypatch.setattr(in_words, "CENTRE", (1, 2))
    assert re.search(r"Normal\(1, 2\).* 4 chains of 50 draws", said(**hierarchical))


def test_a_page_explains_the_terms_that_it_uses(tmp_path):
    page = Page()
    page.text("The gap is in-the-model, by R-hat.")
    page.terms({"gap, max_gap": "1", "model": "2", "in-the-model": "3", "p": "4", "rhat, R-hat": "5"})
    page.write(tmp_path)
    shown = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
    assert [term.get_text() for term in shown.select("dt")] == ["gap", "in-the-model", "R-hat"]


@pytest.mark.printed
def test_a_narrow_figure_is_printed_at_its_own_width_and_widened_for_the_page():
    figure, (axes,) = column(1, 1, 2)
    axes.plot([0, 1])
    files = formats.in_every_format(figure)
    image = Image.open(io.BytesIO(files["png"]))
    assert image.info["dpi"][0] >= 600 and image.width / image.info["dpi"][0] == pytest.approx(COLUMN, abs=0.01)
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", files["pdf"])[1]) == pytest.approx(72 * COLUMN)
    assert float(re.search(rb'width="([\d.]+)pt"', files["svg"])[1]) == 72 * formats.LEAST_PAGE_WIDTH


@pytest.mark.printed
def test_a_very_long_figure_is_printed_at_a_lower_resolution(monkeypatch):
    monkeypatch.setattr(formats, "MOST_PIXELS", 1e6)
    image = Image.open(io.BytesIO(formats.in_every_format(column(1, 1, 30)[0])["png"]))
    assert 0.9e6 < image.width * image.height <= 1e6


def marked(figure):
    """The (column, row) of each cell that has a !."""
    marks = [line for line in figure.axes[0].lines if line.get_marker() == "$!$"]
    return [tuple(place) for line in marks for place in line.get_xydata().round().tolist()]


def test_a_map_opens_with_its_verdict_and_marks_only_the_cells_that_warn():
    """Two cues' rates add up to more than 1 from a rate of .5. At the lowest scale, choices are all but random."""
    vary = {"rate": (0.3, 0.7), "response_scale": (0.001, 5)}
    result = quietly(cuewise.sweep, DESIGN, RULE, vary=vary, points=2, runs=1, order="listed")
    cells = result.cells
    assert cells["note"].str.contains("overshoot").tolist() == (cells["rate"] > 0.5).tolist()
    assert marked(result.plot()) == marked(result.plot("liking")) == [(1, 0), (1, 1)]
    answer = str(result).split("\n\n")[1]
    assert answer.startswith("The effect “liking” is in ")
    assert "in the model in 2 of 4 cells (at response_scale = 5, 1 with a warning)" in answer


def test_a_panel_marks_a_warning_in_any_of_the_cells_that_it_stands_for():
    gap = xr.DataArray(np.zeros((2, 3, 2)), {"a": [1, 2], "b": [1, 2, 3], "c": [1, 2]})
    warned = xr.zeros_like(gap, bool)
    assert marked(parameter_heatmaps.gaps(gap, ~warned, warned)) == []
    warned[0, 2, 1] = True
    assert marked(parameter_heatmaps.gaps(gap, gap == 0, warned)) == [(0, 2)]


def test_a_recovery_opens_with_what_its_tables_say():
    result = cuewise.load(ROOT / "tests" / "saved" / "format-1-recover-58f8650")
    data = result.data
    learner = data["learner"].values[0]
    first, second = data["parameter"].values[data["fitted"].sel(learner=learner).values][:2]
    data["estimate"] = -data["true"]
    data["low"], data["high"] = data["true"] - 1, data["true"] + 1
    data["tangled"].loc[:] = False
    data["tangled"].loc[{"parameter": second}] = True
    data["confusion"].loc[:] = 0
    data["confusion"].loc[{"fitted_learner": [learner, "guessing"]}] = [0.75, 0.25]
    answer = str(result).split("\n\n")[1]
    assert f"75% of {learner}'s people (guessing for 25%)" in answer
    assert f"-1.00 for {first}" in answer and "hold it for 100% of people" in answer
    assert f"for {second}" not in answer and f"did not find {second}" in answer
