"""The site: the manual, the vignettes and the API reference.

Its source folder is the repository's root, so that relative links work on the site and in the repository
alike: `sphinx-build -c docs . build/site`.
"""

from pathlib import Path
from typing import Any

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.application import Sphinx

import mixrank

KNITTED_IN = "r_bridge/build/vignette"

project = html_title = "mixrank"
release = mixrank.__version__
root_doc = "docs/index"
include_patterns = ["docs/*.md", "vignettes/*.md", "benchmarks/README.md", "CHANGELOG.md"]
exclude_patterns = [".*", "build", "r_bridge"]

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_param = napoleon_use_rtype = napoleon_attr_annotations = False

# Inline execution lets the prose hold computed figures, as {eval}`expression`. One has no output straight
# after a cell that ends in a semicolon, and does not see a cell tagged remove-cell.
nb_execution_mode = "inline"
nb_eval_name_regex = ".+"
nb_execution_in_temp = True
nb_execution_show_tb = True
nb_execution_timeout = 900
nb_merge_streams = True
nb_output_stderr = "warn"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_extra_path = ["static/index.html"]
html_math_renderer = "mathml"
html_show_copyright = html_copy_source = False


def write_mathml(writer: Any, node: nodes.Element) -> None:
    """Browsers draw MathML themselves, so the site needs no script from the network."""
    writer.body.append(tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def use_knitted_vignette(app: Sphinx, page: str, source: list[str]) -> None:
    """Show what `make -C r_bridge vignette` wrote, where it has run."""
    knitted = Path(app.srcdir, KNITTED_IN, "mixrank.md")
    if page == "vignettes/bioconductor" and knitted.exists():
        body = knitted.read_text(encoding="utf-8").split("---\n", 2)[-1]
        source[0] = "# Bioconductor\n" + body.replace("mixrank_files/", f"/{KNITTED_IN}/mixrank_files/")


def keep_colons(app: Sphinx, kind: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    """Napoleon takes what precedes a colon in an attribute's first line for its type."""
    if lines and kind in ("attribute", "property"):
        lines[:0] = ["..", ""]  # An empty comment becomes the first line.


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", keep_colons, priority=400)
    app.connect("source-read", use_knitted_vignette)
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
