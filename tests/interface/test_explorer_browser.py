"""The explorer as a user meets it: started by its command, in Chromium."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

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


@pytest.fixture
def page():
    command = [sys.executable, "-m", "cuewise", "explore", "--no-browser"]
    # A shell starts background jobs with Ctrl-C ignored, and the server would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        signal.signal(signal.SIGINT, previous)
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            with playwright.sync_playwright() as driver:
                page = driver.chromium.launch(executable_path=CHROMIUM).new_page()
                page.set_default_timeout(PATIENCE)
                errors = []
                page.on("pageerror", errors.append)
                page.goto(address)
                yield page
            assert errors == []
            server.send_signal(signal.SIGINT)
            assert server.wait(30) == 0
        finally:
            server.kill()


def settled(page):
    playwright.expect(page.get_by_role("status")).to_have_text("Up to date", timeout=PATIENCE)
    return page.locator(".summary").first.inner_text()


def download(page, button, folder):
    with page.expect_download() as arriving:
        button.first.click()
    arriving.value.save_as(folder / arriving.value.suggested_filename)
    return folder / arriving.value.suggested_filename


def test_a_session(page, tmp_path):
    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    weights = page.locator("[data-name=weight] button")
    first = settled(page)
    assert "A.Y: III > IV" in first

    # Edit the design.
    page.get_by_text("Edit the design").click()
    page.locator("#design").fill(DESIGN)
    edited = settled(page)
    assert "tone: food > water" in edited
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
    settled(page)
    assert "did you mean 'repeat'" in page.locator("#mistake").inner_text()
    assert page.locator("#design").input_value() == mistaken
    page.locator("#design").fill(DESIGN)
    settled(page)
    assert not page.locator("#mistake").is_visible()

    # Ask for the reference, and download.
    page.get_by_label("Draw the reference").check()
    assert "in-the-model" in settled(page)
    assert "posterior" in download(page, weights, tmp_path).read_text("utf-8")
    table, script = (download(page, button(name), tmp_path) for name in ("choices.csv", "command.sh"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", script, "--out", "out"], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert table.read_bytes() == (tmp_path / "out" / "choices.csv").read_bytes()
    assert pd.read_csv(table)["trusted"].all()

    # A second learner stands beside the first.
    page.get_by_label("Draw the reference").uncheck()
    page.get_by_label("Add a learner").select_option("rescorla-wagner")
    settled(page)
    assert page.locator("section h2").all_inner_texts() == ["bayesian-derived-attention", "rescorla-wagner"]
