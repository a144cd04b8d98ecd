"""A Sphinx extension that writes each lesson as a Jupyter notebook beside its page, and links to it under the title."""

import re
from pathlib import Path

import nbformat
from myst_nb.core.read import read_myst_markdown_notebook
from sphinx.application import Sphinx

LINK_TO_A_PAGE = re.compile(r"\[([^]]+)\]\((?!https?:)[^)]+\)")
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def as_notebook(lesson: str) -> nbformat.NotebookNode:
    """The lesson without its hidden checks, and without its links, which would lead nowhere from a reader's folder."""
    notebook = nbformat.v4.new_notebook(metadata={"kernelspec": KERNEL})
    for cell in read_myst_markdown_notebook(lesson).cells:
        if cell.cell_type == "markdown":
            notebook.cells.append(nbformat.v4.new_markdown_cell(LINK_TO_A_PAGE.sub(r"\1", cell.source)))
        elif "remove-cell" not in cell.metadata.get("tags", ()):
            notebook.cells.append(nbformat.v4.new_code_cell(cell.source))
    return notebook


def offer_notebook(app: Sphinx, page: str, source: list[str]) -> None:
    if not page.startswith("course/"):
        return
    file = Path(app.outdir, f"{page}.ipynb")
    file.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(as_notebook(source[0]), file)
    link = f'<p><a href="{file.name}" download>Download this lesson as a Jupyter notebook</a></p>'
    source[0] = re.sub(r"(?m)^# .*\n", rf"\g<0>\n{link}\n", source[0], count=1)


def setup(app: Sphinx) -> None:
    app.connect("source-read", offer_notebook)
