"""The plot of a plan."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from mixrank.pl.canvas import INK, MODEL, axes_for, checked, legend_above
from mixrank.results import plan as planning
from mixrank.results.ranking import Ranking
from mixrank.results.summary import confident_rows


def plan(
    ranking: Ranking,
    sizes: Iterable[int] | pd.DataFrame | None = None,
    *,
    n: float | None = None,
    seed: int = 0,
    ax: Any = None,
) -> Any:
    """What studies of other sizes would find, with ranges, beside this study.

    Parameters
    ----------
    ranking
        The result of `mixrank.rank`.
    sizes
        Numbers of samples a group, or the table that `Ranking.plan` gave. By default, three larger sizes.
    n, seed
        As in `Ranking.plan`.
    ax
        Two axes.

    Returns
    -------
    numpy.ndarray
        The axes of the hits and of the confident genes.
    """
    comparison = checked(ranking).effects.comparison
    table = sizes if isinstance(sizes, pd.DataFrame) else planning.plan(ranking, sizes, n=n, seed=seed)
    table, present = table.sort_index(), n or planning.present_size(comparison)
    k = len(ranking.top_rows(ranking.k))
    panels = {
        "hits": (f"True top-{k:,} genes in the list", ranking.expected_hits()),
        "confident": ("Confident genes", len(confident_rows(ranking))),
    }
    axes = axes_for(ax, (1, 2), (7.2, 3.2))
    for each, (name, (title, now)) in zip(axes, panels.items(), strict=True):
        low, high = table[f"{name}_low"], table[f"{name}_high"]
        each.vlines(table.index, low, high, MODEL, alpha=0.3, lw=7, label="range")
        each.plot(table.index, table[name], "o-", color=MODEL, ms=5, lw=1.2, label="expected")
        if present:
            each.plot(present, now, "D", color=INK, ms=5, label="this study", clip_on=False)
        each.set(xscale="log", xlabel=planning.size_words(comparison).capitalize(), ylabel=title)
        each.set_ylim(0, 1.04 * (k if name == "hits" else max(high.max(), now, 5)))
        each.margins(x=0.1)
        ticks = _spaced([*table.index, *([round(present)] if present else [])])
        each.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        each.xaxis.set_minor_locator(NullLocator())
        each.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
        each.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    legend_above(axes[1], ncols=3, columnspacing=1).set_in_layout(False)
    axes[1].set_title(" ", fontsize="small")  # Room for the legend, which is wider than its axes.
    return axes


def _spaced(sizes: list[int]) -> list[int]:
    """Those that have room for a label on a log scale."""
    kept: list[int] = []
    for size in sizes:
        if all(abs(np.log(size / other)) > np.log(max(sizes) / min(sizes)) / 10 for other in kept):
            kept.append(size)
    return sorted(kept)
