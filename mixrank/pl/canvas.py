"""What all plots share: colours, axes, and users' text kept as text."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mixrank.core.arrays import Floats
from mixrank.core.errors import InputError
from mixrank.results.ranking import Ranking

# From Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
UP, DOWN, MODEL = "#D55E00", "#0072B2", "#009E73"
INK, GREY, PALE = "#222222", "#8C8C8C", "#D4D4D4"

# Without these, matplotlib reads a `$` or `_` in users' text as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
PANEL = (4.6, 3.8)
MOST_NAMED = 200
LONGEST_NAME = 28


def axes_for(ax: Any, shape: tuple[int, int] = (1, 1), size: tuple[float, float] = PANEL) -> Any:
    """Return the caller's axes, or those of a new figure, as a flat array in the house style."""
    if ax is None:
        from matplotlib import pyplot  # Only here, so that drawing on given axes needs no backend.

        ax = pyplot.figure(figsize=size, layout="constrained").subplots(*shape)
    axes, wanted = np.ravel(np.array(ax, dtype=object)), shape[0] * shape[1]
    if len(axes) != wanted or not all(isinstance(each, Axes) for each in axes):
        raise InputError(f"`ax` must be {wanted} matplotlib axes, as plt.subplots{shape} returns.")
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return axes


def scored(ranking: Ranking) -> pd.DataFrame:
    """The table without the genes that were set aside."""
    if not isinstance(ranking, Ranking):
        raise TypeError(f"Expected the Ranking that mixrank.rank returns; got a {type(ranking).__name__}.")
    return ranking.table[ranking.effects.usable]


def named_top(ranking: Ranking, n: int, labels: str | None) -> tuple[pd.DataFrame, list[str]]:
    """The first `n` genes, and a short one-line name for each."""
    table = scored(ranking)
    if not isinstance(n, int | np.integer) or not 0 <= n <= MOST_NAMED:
        raise InputError(f"`n` must be a whole number of genes, at most {MOST_NAMED}; got {n!r}.")
    if labels is not None and labels not in table.columns:
        raise InputError(f"`labels` must name a column of the table; got {labels!r}.")
    top = ranking.top(n)
    chosen = top.index if labels is None else top[labels]
    names = [
        " ".join(str(gene if pd.isna(label) is True or label == "" else label).split())
        for gene, label in zip(top.index, chosen, strict=True)
    ]
    return top, [name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…" for name in names]


def with_units(quantity: str, ranking: Ranking) -> str:
    units = ranking.effects.comparison.units
    gap = " " if len(quantity + units) < 34 else "\n"
    return f"{quantity}{gap}({units})" if units else quantity


def cloud(ax: Axes, x: Any, y: Any) -> None:
    """Draw every gene. The points are a bitmap even in a PDF, which would otherwise be huge."""
    alpha = float(np.clip(40 / np.sqrt(len(x)), 0.25, 0.8))
    ax.plot(x, y, "o", ms=2.5, mew=0, color=GREY, alpha=alpha, rasterized=True)


def highlight(ax: Axes, x: Any, y: Any, signs: Floats) -> None:
    """Mark genes as up or down, by shape as well as colour."""
    for chosen, marker, colour in ((signs >= 0, "^", UP), (signs < 0, "v", DOWN)):
        points = np.asarray(x)[chosen], np.asarray(y)[chosen]
        ax.plot(*points, marker, ms=5.5, color=colour, mec="white", mew=0.3, zorder=3)
