"""The explorer as a user meets it: started by its command, in Chromium."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest

import cuewise

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed (the group `browser`)")
CHROMIUM = shutil.which("chromium")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")]
PATIENCE = 120_000  # milliseconds

DESIGN = """[[stage]]
repeat = 4
trials = ["light.tone -> food", "light -> water"]

[[stage]]
trials = ["tone -> ?"]
effects = ["tone: food > water"]
"""


@pytest.fixture(scope="module")
def served():
    """A browser, and the address of a server that must stop cleanly at Ctrl-C."""
    command = [sys.executable, "-m", "cuewise", "explore", "--no-browser"]
    # Any backend but Agg might have windows. This one fails as soon as it is used.
    environment = os.environ | {"MPLBACKEND": "module://a_backend_with_windows"}
    # A shell starts background jobs with Ctrl-C ignored, and the server would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        signal.signal(signal.SIGINT, previous)
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            with playwright.sync_playwright() as driver:
                yield driver.chromium.launch(executable_path=CHROMIUM), address
            server.send_signal(signal.SIGINT)
            assert server.wait(30) == 0
        finally:
            server.kill()


@pytest.fixture
def visit(served):
    """Opens a tab on the explorer, with this state in its address."""
    browser, address = served
    errors = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE)
        context.on("weberror", lambda error: errors.append(error.error))

        def opened(state=""):
            page = context.new_page()
            page.goto(f"{address}#{state}")
            return page

        yield opened
    assert errors == []


def settled(page, status="Up to date"):
    playwright.expect(page.get_by_role("status")).to_have_text(status, timeout=PATIENCE)
    return page.locator(".summary").first.inner_text()


def download(page, button, folder):
    with page.expect_download() as arriving:
        button.first.click()
    arriving.value.save_as(folder / arriving.value.suggested_filename)
    return folder / arriving.value.suggested_filename


def test_a_session(visit, tmp_path):
    page = visit()

    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    weights = page.locator("[data-name=weight] button")
    first = settled(page)
    assert "Shows learned-predictiveness" in first and "III on A.Y" in first
    assert "What was found" in page.locator("#about").inner_text()

    # Edit the design.
    page.get_by_text("Edit the design").click()
    page.locator("#design").fill(DESIGN)
    edited = settled(page)
    assert "tone: food > water" in edited and "food on tone" in edited
    assert "What was found" not in page.locator("#about").inner_text()
    before = download(page, weights, tmp_path).read_text("utf-8")

    # Change a parameter.
    page.get_by_label("precision_rate slider").fill("1")
    size = cuewise.simulate(cuewise.parse_design(DESIGN), parameters={"precision_rate": 10}).effects["size"].item()
    assert f"{size:.3f}" in settled(page) and f"{size:.3f}" not in edited
    assert download(page, weights, tmp_path).read_text("utf-8") != before
    assert page.locator("[data-name=weight] img").evaluate("image => image.naturalWidth") > 0

    # Make a mistake, and mend it.
    mistaken = DESIGN.replace("repeat", "repaet")
    page.locator("#design").fill(mistaken)
    settled(page, "Stopped by an error")
    assert button("choices.csv").is_disabled()
    assert "did you mean 'repeat'" in page.locator("#mistake").inner_text()
    assert page.locator("#design").input_value() == mistaken
    page.locator("#design").fill(DESIGN.replace('",', '"'))
    settled(page, "Stopped by an error")
    assert "A comma is missing" in page.locator("#mistake").inner_text()
    page.locator("#design").fill(DESIGN)
    settled(page)
    assert not page.locator("#mistake").is_visible()

    # Ask for the reference, and download.
    page.get_by_label("Draw the reference").check()
    assert "in-the-model" in settled(page)
    drawn = download(page, weights, tmp_path)
    for name in ("bayesian-derived-attention", "precision_rate", "shared-variance"):
        assert name in drawn.name and name in drawn.read_text("utf-8")
    table, script = (download(page, button(name), tmp_path) for name in ("choices.csv", "command.sh"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", script, "--out", "out"], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert table.read_bytes() == (tmp_path / "out" / "choices.csv").read_bytes()
    assert pd.read_csv(table)["trusted"].all()

    # A second learner stands beside the first.
    page.get_by_label("Add a learner").select_option("pearce-hall")
    settled(page)
    assert page.locator(".no-model:visible").count() == 1
    titles = page.locator("section h2").all_inner_texts()
    assert titles == ["bayesian-derived-attention (precision_rate = 10.0)", "pearce-hall"]


def test_a_late_answer_is_never_shown(visit):
    page = visit("design=overshadowing&learner=kalman")
    settled(page)
    held = []
    page.route("**/run", lambda route: held.append(route))
    page.get_by_label("Draw the reference").check()

    def next_question():
        while not held:
            page.wait_for_timeout(20)
        return held.pop()

    while not (late := next_question()).request.post_data_json["reference"]:
        late.continue_()
    page.get_by_label("drift_variance slider").fill("1")
    assert page.locator("section.stale").count() == 1
    assert page.locator("section button:enabled").count() == 0
    late.continue_()
    after = next_question()  # so the late answer has come, and the page has gone on
    assert page.locator("section.stale").count() == 1
    assert "verdict" not in page.locator(".summary").inner_text()
    after.continue_()
    page.unroute("**/run")
    assert "verdict" in settled(page)
    assert page.locator("section.stale").count() == 0
    assert "drift_variance=" in page.locator("section pre").inner_text()


def test_a_slider_does_not_wait_for_the_means_over_runs(visit):
    page = visit("design=overshadowing&learner=kalman")
    settled(page)
    page.route("**/claims", lambda route: None)  # which never answers
    for value in ("1", "0"):
        with page.expect_request("**/claims") as asked:
            page.get_by_label("drift_variance slider").fill(value)
        shown = float(asked.value.post_data_json["parameters"]["drift_variance"])
        assert f"drift_variance={shown}" in page.locator("section:not(.stale) pre").inner_text()
        assert page.locator(".summary.pending").count() == 1


def test_a_long_reference_holds_nothing_up_and_can_be_cancelled(visit):
    compounds = ", ".join(f'"c{cue}.c{(cue + 1) % 40} -> {"I" * (1 + cue % 2)}"' for cue in range(40))
    ring = quote(f"[[stage]]\nrepeat = 9\ntrials = [{compounds}]")  # its reference would take many minutes
    page = visit(f"text={ring}&reference=on")
    page.locator(".progress:visible").wait_for()
    assert page.locator("section:not(.stale) img[src]").count() > 0
    other = visit("design=overshadowing&learner=kalman")
    settled(other)

    page.get_by_label("Draw the reference").uncheck()
    settled(page)
    assert not page.locator(".progress").is_visible()
    other.get_by_label("Draw the reference").check()
    assert "verdict" in settled(other)  # references are drawn in turn, so the long one has been stopped


def test_the_address_keeps_the_controls_and_no_text_is_lost(visit):
    page = visit("design=overshadowing&learner=kalman&learner=kalman&set=drift_variance:0.2&seed=3&colour=red")
    settled(page)
    assert "colour=red" in page.locator("#link").inner_text()
    page.get_by_text("Edit the design").click()
    page.locator("#design").fill(DESIGN)
    settled(page)
    page.get_by_role("checkbox", name="light").uncheck()
    settled(page)
    commands = page.locator("section pre").all_inner_texts()
    assert "--set drift_variance=0.2 --order shuffled --seed 3 --plot-cues=tone" in commands[1]

    second = visit(page.url.partition("#")[2])
    page.reload()
    for each in (page, second):
        settled(each)
        assert each.locator("section pre").all_inner_texts() == commands
        assert each.locator("#design").input_value() == DESIGN

    # A keystroke in the built-in design, or in the other tab's copy, begins a new draft.
    second.locator("#design").press("#")
    page.locator("#builtin").select_option("overshadowing")
    page.locator("#design").press("#")
    page.reload()
    page.locator("#builtin").select_option("overshadowing (edit 1)")
    assert page.locator("#design").input_value() == DESIGN
    assert page.locator("#builtin option", has_text="(edit").count() == 3


def test_a_link_keeps_its_folds_and_a_draft_can_be_deleted(visit):
    def folds(page):
        settled(page)
        return page.locator("details").evaluate_all(
            "all => all.map((each) => [each.id || each.dataset.name, each.open])"
        )

    page = visit("learner=kalman&learner=kalman&fold=choices")
    page.get_by_role("button", name="Browse the gallery").click()
    page.get_by_role("button", name=cuewise.load_design("overshadowing").description).click()
    settled(page)
    page.locator("[data-name=weight] summary span").first.click()
    page.get_by_text("The design as a table").click()
    page.wait_for_url(re.compile("design=overshadowing.*fold=weight.*fold=choices.*reading=open"))
    assert [name for name, is_open in folds(page) if not is_open] == ["editor", "weight", "choices"]
    second = visit(page.url.partition("#")[2])
    assert folds(second) == folds(page)
    second.locator("[data-name=weight] summary span").first.click()
    settled(second)
    assert second.locator("[data-name=weight] img[src]").count() == 2

    delete, drafts = (
        page.get_by_role("button", name="Delete this draft"),
        page.locator("#builtin option", has_text="(edit"),
    )
    assert not delete.is_visible()
    page.get_by_text("Edit the design").click()
    page.locator("#design").fill(DESIGN)
    delete.click()
    assert drafts.count() == 0 and page.locator("#builtin").input_value() == "overshadowing"
    page.get_by_role("button", name="Bring back overshadowing (edit 1)").click()
    assert page.locator("#design").input_value() == DESIGN
    delete.click()
    settled(page)
    page.reload()
    settled(page)
    assert drafts.count() == 0


def test_a_report_can_be_read_on_a_phone(served, tmp_path):
    report = cuewise.compare("overshadowing", "kalman").save(tmp_path / "out") / "report.html"
    with served[0].new_context(viewport={"width": 375, "height": 700}) as context:
        page = context.new_page()
        page.goto(report.as_uri())
        verdict = page.locator("[data-column=verdict]").first.bounding_box()
        assert verdict["x"] + verdict["width"] <= 375
        assert page.locator("img").first.bounding_box()["width"] >= 648  # so that 10 points are at least 10 pixels
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
