"""The site: `sphinx-build -W docs build/site`. Neither the build nor its pages need a network."""

import inspect
import re
from typing import Any

import matplotlib.font_manager  # noqa: F401  (else an example may announce the font cache)
from docutils import nodes

import fastml

project = html_title = "fastml"
version = release = fastml.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx-mathjax-offline"]

html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["fastml.css"]
html_show_copyright = html_copy_source = False

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_in_temp = nb_execution_raise_on_error = nb_merge_streams = True
nb_execution_timeout = 600  # an example may have to compile its kernels
nb_output_stderr = "warn"

default_role = "literal"
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_rtype = False
strip_signature_backslash = True  # which also keeps `classes_` from being read as a link
toc_object_entries_show_parents = "hide"

# Only prints and figures show, as when the examples run as a script.
NOTEBOOK_START = """---
file_format: mystnb
kernelspec: {name: python3}
---
```{code-cell} python
:tags: [remove-cell]
%matplotlib inline
%config InteractiveShell.ast_node_interactivity = "none"
%config InlineBackend.figure_format = "retina"
```
"""
SKLEARN_PAGE = "https://scikit-learn.org/stable/modules/generated/{}.html"


def run_python_fences(app: Any, page: str, source: list[str]) -> None:
    """Make a page with examples a notebook, so that its file can stay plain Markdown."""
    if "\n```python\n" in source[0]:
        source[0] = NOTEBOOK_START + source[0].replace("\n```python\n", "\n```{code-cell} python\n")


def skip_inherited(app: Any, kind: str, name: str, member: Any, *details: Any) -> bool | None:
    """Leave out what a class has from scikit-learn or Python, whose own manuals describe it."""
    home = inspect.getmodule(getattr(member, "fget", member))
    return None if home and home.__name__.startswith("fastml") else True


def refer_to_sklearn(app: Any, kind: str, name: str, member: Any, _: Any, lines: list[str]) -> None:
    """Make a docstring's `sklearn.svm.SVC` a link, as the parameters are described there."""
    lines[:] = [re.sub(r"(?<![:`])`(sklearn\.\w+\.\w+)`", r":obj:`\1`", line) for line in lines]


def link_to_sklearn(app: Any, environment: Any, reference: Any, text: Any) -> Any:
    """Intersphinx would have to download scikit-learn's inventory."""
    if (name := reference["reftarget"]).startswith("sklearn."):
        return nodes.reference("", "", text, refuri=SKLEARN_PAGE.format(name))
    return None


def setup(app: Any) -> None:
    app.connect("source-read", run_python_fences)
    app.connect("autodoc-skip-member", skip_inherited)
    app.connect("autodoc-process-docstring", refer_to_sklearn)
    app.connect("missing-reference", link_to_sklearn)
