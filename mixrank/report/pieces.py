"""What every page is made of: templates, and pictures that sit in the file."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style
from matplotlib.figure import Figure

from mixrank import __version__


def render(template: str, **values: Any) -> str:
    """Fill a template of this package. Every value is escaped; the filter `whole` writes 1,234."""
    templates = Environment(
        loader=PackageLoader("mixrank.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    templates.filters["whole"] = "{:,.0f}".format
    return templates.get_template(template).render(version=__version__, **values)


def png(draw: Callable[..., object], shape: tuple[int, int], size: tuple[float, float]) -> str:
    """Call ``draw(ax=...)`` on a new figure of `size` inches, and return it as the address of an image."""
    # The page looks the same whatever style the caller has set.
    with style.context("default"):
        figure = Figure(size, layout="constrained")
        draw(ax=figure.subplots(*shape))
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=170)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode("ascii")
