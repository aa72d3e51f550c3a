"""Plots of several comparisons."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from mixrank.core.arrays import Floats, Ints
from mixrank.core.errors import InputError
from mixrank.pl.canvas import (
    DIVERGING,
    INK,
    LITERAL,
    PALE,
    axes_for,
    chosen_rows,
    colour_bar,
    gene_names,
    shortened,
)
from mixrank.results.rankings import Rankings
from mixrank.results.rankings_summary import agreement
from mixrank.results.summary import confident_rows

MOST_COMPARISONS = 60
_MOST_NUMBERED = 12


def effects_heatmap(
    rankings: Rankings,
    n: int = 30,
    *,
    genes: Iterable[Any] | None = None,
    comparisons: Sequence[str] | None = None,
    labels: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Posterior mean effects of the top genes in each comparison. A dot marks a confident one.

    The comparisons take turns to give their best gene, until there are `n`; or pass `genes`, such as the
    index of ``rankings.shared().head(30)``. `comparisons` chooses and orders the columns, and `labels` names
    a column of the table to call the genes by. Grey is a gene that a comparison lacks.
    """
    names = _chosen(rankings, comparisons)
    each = [rankings[name] for name in names]
    if genes is None:
        tops = [chosen_rows(ranking, n) for ranking in each]
        turns = np.argsort(np.concatenate([np.arange(len(top)) for top in tops]), kind="stable")
        rows = np.array(list(dict.fromkeys(np.concatenate(tops)[turns]))[:n], dtype=np.intp)
    else:
        rows = chosen_rows(each[0], n, genes)
    if not len(rows):
        raise InputError("There is no gene to draw. Pass some `genes`, or an `n` of one or more.")
    effects = np.column_stack([ranking.columns["pm"][rows] for ranking in each])
    if genes is None:
        order = _by_peak(effects)
        rows, effects = rows[order], effects[order]

    [axes] = axes_for(ax, size=heatmap_size(len(rows), len(names)))
    # A few huge effects, such as those of the Y chromosome, would leave all others pale.
    reach = np.quantile(np.nan_to_num(np.abs(effects)).max(axis=1), 0.7) or 1
    image = axes.imshow(effects, DIVERGING, aspect="auto", interpolation="none", vmin=-reach, vmax=reach)
    units = {ranking.effects.comparison.units for ranking in each}
    colour_bar(
        axes, image, "Posterior mean" + (f" ({units.pop()})" if len(units) == 1 and all(units) else "")
    )
    down, across = np.nonzero(np.column_stack([np.isin(rows, confident_rows(ranking)) for ranking in each]))
    axes.plot(across, down, "o", ms=3.5, color=INK, mec="white", mew=0.4)
    _name_sides(axes, gene_names(each[0], rows, labels), shortened(names))
    return axes


def sharing(rankings: Rankings, *, comparisons: Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """Of each row's confident genes, the percentage expected to change the same way in each column.

    Those expected to change the other way count against it, so unrelated comparisons get about zero.
    The number of a row's confident genes follows its name, and a row without any is grey.
    """
    names = _chosen(rankings, comparisons)
    shares, counts = agreement([rankings[name] for name in names])
    [axes] = axes_for(ax, size=sharing_size(len(names)))
    colours = colormaps["PRGn"].with_extremes(bad=PALE)
    image = axes.imshow(100 * shares, colours, aspect="auto", interpolation="none", vmin=-100, vmax=100)
    colour_bar(axes, image, "Same way less opposite (%)")
    if len(names) <= _MOST_NUMBERED:
        for row, column in np.argwhere(np.isfinite(shares)):
            share = shares[row, column]
            colour = "white" if abs(share) > 0.6 else INK
            axes.text(
                column, row, f"{100 * share:z.0f}", ha="center", va="center", size="small", color=colour
            )
    short = shortened(names)
    _name_sides(axes, [f"{name} ({count:,})" for name, count in zip(short, counts, strict=True)], short)
    axes.set_ylabel("Confident genes of")
    return axes


def heatmap_size(n_genes: int, n_comparisons: int) -> tuple[float, float]:
    return 2.6 + max(0.2 * n_comparisons, min(0.5 * n_comparisons, 3.5)), 1.6 + 0.17 * max(n_genes, 8)


def sharing_size(n_comparisons: int) -> tuple[float, float]:
    side = max(0.17 * n_comparisons, min(0.45 * n_comparisons, 4.5), 1.8)
    return 2.8 + side, 1.1 + side


def _chosen(rankings: Rankings, comparisons: Sequence[str] | None) -> list[str]:
    if not isinstance(rankings, Rankings):
        raise TypeError(
            f"Expected the Rankings that mixrank.rank_many returns; got a {type(rankings).__name__}."
        )
    names = (
        [comparisons]
        if isinstance(comparisons, str)
        else list(rankings if comparisons is None else comparisons)
    )
    if not 0 < len(names) <= MOST_COMPARISONS:
        raise InputError(
            f"A plot shows from 1 to {MOST_COMPARISONS} comparisons, not {len(names):,}. "
            "Choose some with `comparisons`."
        )
    return names


def _by_peak(effects: Floats) -> Ints:
    """Raised genes and then lowered ones, each by the comparison in which they change most."""
    column = np.nan_to_num(np.abs(effects)).argmax(axis=1)
    peak = effects[np.arange(len(effects)), column]
    return np.lexsort([-np.abs(peak), column, peak < 0])


def _name_sides(axes: Axes, rows: list[str], columns: list[str]) -> None:
    axes.set_yticks(range(len(rows)), rows, fontsize="small", **LITERAL)
    tilt: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(columns)), columns, fontsize="small", **tilt, **LITERAL)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
