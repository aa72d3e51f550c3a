"""Plots that name the top genes."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from mixrank.pl.canvas import (
    DOWN,
    EVIDENCE,
    GREY,
    INK,
    LITERAL,
    PALE,
    PANEL,
    UP,
    axes_for,
    cloud,
    evidence,
    highlight,
    legend_above,
    named_top,
    scored,
    with_units,
)
from mixrank.pl.naming import name_points
from mixrank.results.ranking import Ranking
from mixrank.results.summary import confident_rows


def top_genes(ranking: Ranking, n: int = 20, *, labels: str | None = None, ax: Any = None) -> Any:
    """The top genes, with 95% intervals of their effects and 90% intervals of their true ranks.

    Parameters
    ----------
    ranking
        The result of `mixrank.rank`.
    n
        How many genes to show, up to 200.
    labels
        A column of the table to name the genes by, such as their symbols.
    ax
        Two axes, side by side.

    Returns
    -------
    numpy.ndarray
        The axes of the effects and of the ranks.
    """
    top, names = named_top(ranking, n, labels)
    effect_ax, rank_ax = axes = axes_for(ax, (1, 2), (7.2, 1.3 + 0.2 * len(top)))
    rows, pm = np.arange(len(top)), top["pm"].to_numpy()
    colours = np.where(pm >= 0, UP, DOWN).tolist()

    effect_ax.axvline(0, color=GREY, lw=0.8)
    effect_ax.hlines(rows, top["pm_low"], top["pm_high"], colors=colours, lw=1.4)
    effect_ax.plot(top["effect"], rows, "o", ms=4, mfc="none", mec=INK, mew=0.7, label="plain estimate")
    highlight(effect_ax, pm, rows, pm)
    effect_ax.set_xlabel(with_units("Posterior mean, 95% interval", ranking), **LITERAL)
    effect_ax.set_yticks(rows, names, fontsize="small", **LITERAL)

    rank_ax.axvspan(0.8, ranking.k + 0.5, color=PALE, alpha=0.5, lw=0, label=f"top {ranking.k:,}")
    rank_ax.hlines(rows, top["rank_low"], top["rank_high"], colors=colours, lw=1.4)
    highlight(rank_ax, top["rank"], rows, pm)
    worst = top["rank_high"].to_numpy().max(initial=max(len(top), 10))
    rank_ax.set(xscale="log", xlim=(0.8, 1.3 * worst), xlabel="Rank, 90% interval of the true rank")
    rank_ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if worst < 100 else (1,)))
    rank_ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    rank_ax.xaxis.set_minor_formatter(NullFormatter())
    rank_ax.set_yticks(rows)
    rank_ax.tick_params(labelleft=False)

    for each in axes:
        each.set_ylim(len(top) - 0.3, -0.8)
        each.tick_params(axis="y", length=0)
        each.spines["left"].set_visible(False)
        each.grid(axis="y", color=PALE, lw=0.4)
        each.set_axisbelow(True)
        legend_above(each)
    return axes


def shrinkage(ranking: Ranking, n: int = 10, *, labels: str | None = None, ax: Axes | None = None) -> Axes:
    """Each gene's posterior mean against its plain estimate, with the top `n` genes named.

    A gene on the diagonal keeps its estimate; a noisy one is drawn towards zero. `labels` is as in
    `top_genes`.
    """
    top, names = named_top(ranking, n, labels)
    table = scored(ranking)
    [axes] = axes_for(ax, size=_room_for(len(top), PANEL))

    width = 1.15 * np.abs(table["effect"]).max() or 1.0
    height = max(1.2 * np.abs(table["pm"]).max(), width / 4)
    axes.set(xlim=(-width, width), ylim=(-height, height))
    axes.axline((0, 0), (width, width), color=GREY, lw=0.8, ls="--")
    cloud(axes, table["effect"], table["pm"])
    highlight(axes, top["effect"], top["pm"], top["pm"].to_numpy())
    axes.set_xlabel(with_units("Plain estimate", ranking), **LITERAL)
    axes.set_ylabel("Posterior mean")
    name_points(axes, names, *(part[["effect", "pm"]].to_numpy() for part in (top, table)))
    return axes


def volcano(ranking: Ranking, n: int = 10, *, labels: str | None = None, ax: Axes | None = None) -> Axes:
    """Each gene's plain estimate and p-value, with the confident genes in colour and the top `n` named.

    `labels` is as in `top_genes`.
    """
    top, names = named_top(ranking, n, labels)
    [axes] = axes_for(ax, size=_room_for(len(top), (6.0, 4.6)))
    effect, pm, height = ranking.columns["effect"], ranking.columns["pm"], evidence(ranking.columns["pvalue"])
    confident = np.isin(np.arange(len(pm)), confident_rows(ranking))

    others = ranking.fit.data.usable & ~confident
    cloud(axes, effect[others], height[others])
    for chosen, colour, word in ((confident & (pm < 0), DOWN, "down"), (confident & (pm > 0), UP, "up")):
        cloud(axes, effect[chosen], height[chosen], colour, label=f"confident, {word}: {chosen.sum():,}")
    points = np.c_[top["effect"], evidence(top["pvalue"])]
    sure = confident[ranking.top_rows(n)]
    highlight(axes, points[sure, 0], points[sure, 1], top["pm"].to_numpy()[sure])
    axes.plot(*points[~sure].T, "o", ms=3.5, mew=0, color=INK)

    width, highest = 1.2 * np.nanmax(np.abs(effect)) or 1.0, 1.1 * np.nanmax(height) or 1.0
    axes.set(xlim=(-width, width), ylim=(-0.02 * highest, highest), ylabel=EVIDENCE)
    axes.set_xlabel(with_units("Plain estimate", ranking), **LITERAL)
    for handle in legend_above(axes, ncols=2, markerscale=2.5).legend_handles:
        handle.set_alpha(1)
    name_points(axes, names, points, np.c_[effect, height])
    return axes


def _room_for(n_names: int, size: tuple[float, float]) -> tuple[float, float]:
    growth = max(n_names / 15, 1) ** 0.4
    return growth * size[0], growth * size[1]
