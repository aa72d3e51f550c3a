"""What all plots share: colours, axes, and users' text kept as text."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from mixrank.core.arrays import Floats, Ints
from mixrank.core.errors import InputError
from mixrank.results.ranking import Ranking

# From Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
UP, DOWN, MODEL = "#D55E00", "#0072B2", "#009E73"
INK, GREY, PALE = "#222222", "#8C8C8C", "#D4D4D4"
DIVERGING = LinearSegmentedColormap.from_list("mixrank", [DOWN, "white", UP]).with_extremes(bad=GREY)

# Without these, matplotlib reads a `$` or `_` in users' text as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
PANEL = (4.6, 3.8)
EVIDENCE = "\N{MINUS SIGN}log10 p-value"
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


def checked(ranking: Ranking) -> Ranking:
    if not isinstance(ranking, Ranking):
        raise TypeError(f"Expected the Ranking that mixrank.rank returns; got a {type(ranking).__name__}.")
    return ranking


def scored(ranking: Ranking) -> pd.DataFrame:
    """The table without the genes that were set aside."""
    return checked(ranking).table[ranking.fit.data.usable]


def chosen_rows(ranking: Ranking, n: int, genes: Iterable[Any] | None = None) -> Ints:
    """The row numbers of `genes`, or else of the first `n`."""
    index = checked(ranking).effects.index
    if genes is None:
        if not isinstance(n, int | np.integer) or not 0 <= n <= MOST_NAMED:
            raise InputError(f"`n` must be a whole number of genes, at most {MOST_NAMED}; got {n!r}.")
        return ranking.top_rows(n)
    names = pd.Index([genes] if isinstance(genes, str) else list(genes))
    if len(unknown := names[~names.isin(index)]):
        raise InputError(f"{len(unknown)} of these `genes` are not in the ranking, such as {unknown[0]!r}.")
    rows = index.get_indexer_for(names)
    if len(rows) > MOST_NAMED:
        raise InputError(f"`genes` must name at most {MOST_NAMED} genes; got {len(rows):,}.")
    return rows


def gene_names(ranking: Ranking, rows: Ints, labels: Hashable | None) -> list[str]:
    """A short name for each row: its entry in the column `labels`, or else its identifier."""
    table = ranking.table.iloc[rows]
    if labels is not None and labels not in table.columns:
        raise InputError(f"`labels` must name a column of the table; got {labels!r}.")
    pairs = zip(table.index, table.index if labels is None else table[labels], strict=True)
    return shortened(gene if pd.isna(label) is True or label == "" else label for gene, label in pairs)


def named_top(ranking: Ranking, n: int, labels: Hashable | None) -> tuple[pd.DataFrame, list[str]]:
    """The first `n` genes, and their names."""
    rows = chosen_rows(ranking, n)
    return ranking.table.iloc[rows], gene_names(ranking, rows, labels)


def shortened(names: Iterable[object], longest: int = LONGEST_NAME) -> list[str]:
    """One short line for each. Long names first lose the words at either end that they all share."""
    texts = [" ".join(str(name).split()) for name in names]
    if len(set(texts)) > 1 and max(map(len, texts)) > longest:
        words = [re.findall(r"[^\W_]+[\W_]*|[\W_]+", text) for text in texts]
        for _ in ("start", "end"):
            differ = [len(set(column)) > 1 for column in zip(*words, strict=False)]
            shared = [*differ[:-1], True].index(True)
            words = [(["…"] * (shared > 0) + each[shared:])[::-1] for each in words]
        texts = ["".join(each) for each in words]
    return [text if len(text) <= longest else text[: longest - 1] + "…" for text in texts]


def with_units(quantity: str, ranking: Ranking) -> str:
    units = ranking.effects.comparison.units
    gap = " " if len(quantity + units) < 34 else "\n"
    return f"{quantity}{gap}({units})" if units else quantity


def evidence(pvalues: Any) -> Floats:
    """A p-value that underflows to zero is drawn at the smallest that a float holds."""
    return -np.log10(np.maximum(pvalues, np.finfo(float).tiny))


def legend_above(ax: Axes, *entries: Any, **style: Any) -> Any:
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderpad": 0}
    legend = ax.legend(*entries, frameon=False, fontsize="small", handletextpad=0.4, **place, **style)
    for text in legend.get_texts():
        text.set(**LITERAL)
    return legend


def colour_bar(ax: Axes, colours: Any, label: str) -> None:
    bar = ax.figure.colorbar(colours, ax=ax, shrink=0.6, aspect=18, pad=0.03)
    bar.set_label(label, fontsize="small", **LITERAL)
    bar.outline.set_edgecolor(PALE)
    bar.ax.tick_params(labelsize="small")


def cloud(ax: Axes, x: Any, y: Any, colour: str = GREY, **style: Any) -> None:
    """Draw many genes. The points are a bitmap even in a PDF, which would otherwise be huge."""
    alpha = float(np.clip(40 / np.sqrt(len(x) + 1), 0.25, 0.8))
    ax.plot(x, y, "o", ms=2.5, mew=0, color=colour, alpha=alpha, rasterized=True, **style)


def highlight(ax: Axes, x: Any, y: Any, signs: Floats) -> None:
    """Mark genes as up or down, by shape as well as colour."""
    for chosen, marker, colour in ((signs >= 0, "^", UP), (signs < 0, "v", DOWN)):
        points = np.asarray(x)[chosen], np.asarray(y)[chosen]
        ax.plot(*points, marker, ms=5.5, color=colour, mec="white", mew=0.3, zorder=3)
