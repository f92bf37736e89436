"""Sphinx's settings for the reference of the Python package."""

from typing import Any

from sphinx.application import Sphinx
from sphinx.util import logging

project = "sagitta"
extensions = ["sphinx.ext.autodoc"]
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "description"
html_show_copyright = False


def require_docstring(
    app: Sphinx, kind: str, name: str, item: Any, options: Any, lines: list[str]
) -> None:
    if kind in ("class", "exception", "function") and not "".join(lines).strip():
        logging.getLogger(__name__).warning("%s has no docstring", name)


def setup(app: Sphinx) -> None:
    # Before the type hints are added to the text.
    app.connect("autodoc-process-docstring", require_docstring, priority=0)
