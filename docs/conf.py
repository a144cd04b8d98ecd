"""Build with `sphinx-build -W docs docs/_build/html`. The lessons and the model pages are executed."""

import os
import sys
from importlib.metadata import version as installed
from pathlib import Path

# So that Sphinx finds lesson_notebooks.py, and the pages' kernels find model_pages.py.
sys.path.insert(0, str(Path(__file__).parent))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))

project = html_title = "cuewise"
release = installed("cuewise")
copyright = "The cuewise contributors"

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "lesson_notebooks"]
exclude_patterns = ["_build", "examples"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
suppress_warnings = ["misc.highlighting_failure"]  # Pygments has no lexer for a table

nb_execution_mode = "cache"  # a page runs again when its cells change, but not when cuewise does: CI starts afresh
nb_execution_in_temp = True
nb_execution_timeout = 600
nb_execution_raise_on_error = nb_execution_show_tb = True
nb_output_stderr = "remove"  # a result shows its own warnings

default_role = "literal"  # docstrings mark names with single backticks
autodoc_member_order = "bysource"
autodoc_typehints = "none"
add_module_names = False

html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["site.css"]
