"""Plots of the samples and their values."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.core.errors import InputError
from mixrank.pl.canvas import (
    DIVERGING,
    GREY,
    INK,
    LITERAL,
    MODEL,
    UP,
    axes_for,
    checked,
    chosen_rows,
    colour_bar,
    gene_names,
    legend_above,
    shortened,
)
from mixrank.pl.naming import name_points
from mixrank.results.ranking import Ranking

MAP_GENES = 500
GENE_PANEL = (2.2, 2.0)
# Not the colours of up and down, which belong to genes.
_LOOKS = (
    ("#555555", "o"),
    (MODEL, "s"),
    ("#CC79A7", "D"),
    ("#E69F00", "P"),
    ("#56B4E9", "X"),
    ("#332288", "p"),
)
_RING: dict[str, Any] = {"marker": "o", "ls": "", "mfc": "none", "mec": UP, "mew": 1.3, "zorder": 4}
_MOST_NAMED_ON_MAP, _MOST_NAMED_COLUMNS = 12, 40


@dataclass(frozen=True)
class Layout:
    """Which samples a plot shows, and how they are grouped."""

    columns: Ints
    """Their columns in `Effects.values`: by group with the reference first, or along a slope."""
    names: list[str]
    weights: Floats
    flagged: Flags
    groups: list[str]
    """Empty for a slope."""
    places: Floats
    """Each one's number in `groups`, or its value of the slope's variable."""

    @classmethod
    def of(cls, ranking: Ranking, *, compared_only: bool) -> Layout:
        effects = checked(ranking).effects
        samples, comparison = effects.samples, effects.comparison
        if samples is None or effects.values is None:
            raise InputError(
                "This ranking holds no values of single samples: result tables, single cells and stored "
                "results have none. Rank the matrix itself for this plot."
            )
        labels = samples["group"]
        if comparison.case is None and labels.dtype.kind in "iuf" and labels.notna().all():
            groups, places = [], labels.to_numpy(float)
        else:
            texts = labels.astype("string").fillna("").replace("", "samples")
            pair = [str(name) for name in (comparison.reference, comparison.case) if name in set(texts)]
            groups = list(dict.fromkeys([*pair, *texts]))
            if len(groups) > len(_LOOKS):
                groups = [*(pair or groups[: len(_LOOKS) - 1]), "others"]
            places = np.array([groups.index(text) if text in groups else len(groups) - 1 for text in texts])
            if compared_only and len(pair) == 2:
                groups = pair
        columns = np.argsort(places, kind="stable")
        if groups:
            columns = columns[places[columns] < len(groups)]
        shown = samples.iloc[columns]
        flagged = shown["flag"].to_numpy() != ""
        names = shortened(shown.index)
        return cls(columns, names, shown["weight"].to_numpy(float), flagged, groups, places[columns])


def sample_map(ranking: Ranking, *, ax: Axes | None = None) -> Axes:
    """The samples on the first two principal components of the 500 most variable genes.

    A sample's area follows its weight. A flagged one is ringed and named; in a small study all are named.
    """
    layout = Layout.of(ranking, compared_only=False)
    points, shares = _components(_values(ranking)[:, layout.columns], ranking.fit.data.usable)
    [axes] = axes_for(ax, size=(6.0, 4.6))
    typical = np.clip(600 / np.sqrt(len(points)), 14, 80)
    areas = typical * np.clip(layout.weights / np.median(layout.weights), 0.15, 3)
    style: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.4, "alpha": 0.9}

    keys = []
    for place, (group, (colour, marker)) in enumerate(
        zip(shortened(layout.groups, 22), _LOOKS, strict=False)
    ):
        members = layout.places == place
        axes.scatter(*points[members].T, areas[members], colour, marker=marker, **style)
        keys.append(Line2D([], [], ls="", color=colour, marker=marker, label=f"{group} ({members.sum():,})"))
    if not layout.groups:
        dots = axes.scatter(*points.T, areas, layout.places, **style)
        colour_bar(axes, dots, _variable(ranking))
    if layout.flagged.any():
        keys += axes.plot(*points[layout.flagged].T, ms=np.sqrt(typical) + 4, label="flagged", **_RING)
    if keys:
        texts = [str(key.get_label()) for key in keys]
        legend_above(axes, keys, texts, ncols=3 if max(map(len, texts)) < 15 else 2, columnspacing=1)

    axes.margins(0.12)
    axes.autoscale_view()
    axes.set_aspect("equal", "datalim")
    axes.apply_aspect()
    axes.set(xlabel=f"Component 1 ({shares[0]:.0%} of the variance)", ylabel=f"Component 2 ({shares[1]:.0%})")
    named = np.lexsort([layout.weights, ~layout.flagged])
    if len(named) > _MOST_NAMED_ON_MAP:
        named = named[layout.flagged[named]][:_MOST_NAMED_ON_MAP]
    name_points(axes, [layout.names[i] for i in named], points[named], points)
    return axes


def gene_values(
    ranking: Ranking,
    n: int = 12,
    *,
    genes: Iterable[Any] | None = None,
    labels: str | None = None,
    ax: Any = None,
) -> Any:
    """The top genes' log values in each sample, by group or along a slope.

    A bar is a group's weighted mean, a ring a flagged sample, and a cross at the bottom a missing value.

    Parameters
    ----------
    ranking
        The result of `mixrank.rank`.
    n
        How many genes to show, up to 200.
    genes
        Identifiers of genes to show in place of the top `n`.
    labels
        A column of the table to name the genes by, such as their symbols.
    ax
        One axes for each gene.

    Returns
    -------
    numpy.ndarray
        The axes, flat.
    """
    layout, rows = Layout.of(ranking, compared_only=True), _some_rows(ranking, n, genes)
    names = gene_names(ranking, rows, labels)
    if ax is None:
        shape = -(-len(rows) // 4), min(len(rows), 4)
        axes = axes_for(None, shape, (GENE_PANEL[0] * shape[1], GENE_PANEL[1] * shape[0]))
        for spare in axes[len(rows) :]:
            spare.remove()
        axes = axes[: len(rows)]
    else:
        axes = axes_for(ax, (1, len(rows)))
    for each, row, name in zip(axes, rows, names, strict=True):
        draw_gene(ranking, layout, row, name, each)
        if (slot := each.get_subplotspec()) is None or slot.is_first_col():
            each.set_ylabel("Log value", fontsize="small")
    return axes


def draw_gene(ranking: Ranking, layout: Layout, row: int, name: str, ax: Axes) -> None:
    """One panel of `gene_values`."""
    values, x = _values(ranking)[row, layout.columns], layout.places.astype(float)
    seen, size = np.isfinite(values), np.clip(18 / len(values) ** 0.45, 1.8, 5.5)
    ax.spines[["top", "right"]].set_visible(False)
    for place, (_, (colour, marker)) in enumerate(zip(layout.groups, _LOOKS, strict=False)):
        members = layout.places == place
        # A sample keeps its place in every panel, so that an odd one can be followed.
        x[members] += np.linspace(-0.32, 0.32, members.sum() + 2)[1:-1]
        ax.plot(x[members], values[members], marker, ms=size, mew=0, color=colour, alpha=0.85)
        if (members & seen).any():
            mean = np.average(values[members & seen], weights=layout.weights[members & seen] + 1e-12)
            ax.hlines(mean, place - 0.36, place + 0.36, INK, lw=1.2, zorder=3)
    if layout.groups:
        crowded = len(layout.groups) > 2
        ticks = shortened(layout.groups, 12) if crowded else _wrapped(layout.groups, 12)
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if crowded else {}
        ax.set_xticks(range(len(ticks)), ticks, **slant, **LITERAL)
        ax.set_xlim(-0.55, len(ticks) - 0.45)
    else:
        ax.plot(x, values, "o", ms=size, mew=0, color=_LOOKS[0][0], alpha=0.85)
        ax.set_xlabel(_variable(ranking), fontsize="small", **LITERAL)
    ax.plot(x[layout.flagged], values[layout.flagged], ms=size + 4, **_RING)
    ax.margins(y=0.08 if seen.all() else 0.2)
    bottom = np.full(np.count_nonzero(~seen), 0.04)
    ax.plot(x[~seen], bottom, "x", ms=size, mew=0.8, color=GREY, transform=ax.get_xaxis_transform())
    ax.yaxis.set_major_locator(MaxNLocator(4))
    ax.tick_params(labelsize="small")
    ax.set_title(_wrapped([name], 18)[0], fontsize="medium", **LITERAL)


def heatmap(
    ranking: Ranking,
    n: int = 30,
    *,
    genes: Iterable[Any] | None = None,
    labels: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The top genes' log values, less each gene's mean. Raised genes come first, then lowered ones.

    Grey is a missing value, and a ring marks a flagged sample. The arguments are as in `gene_values`.
    """
    layout, rows = Layout.of(ranking, compared_only=True), _some_rows(ranking, n, genes)
    if genes is None:
        rows = rows[np.argsort(ranking.columns["pm"][rows] < 0, kind="stable")]
    names = gene_names(ranking, rows, labels)
    values = np.ma.masked_invalid(_values(ranking)[np.ix_(rows, layout.columns)])
    values -= values.mean(axis=1, keepdims=True)
    reach = np.quantile(np.abs(values.compressed()), 0.98) if values.count() else 0

    [axes] = axes_for(ax, size=heatmap_size(layout, len(rows)))
    limits: dict[str, Any] = {"vmin": -(reach or 1), "vmax": reach or 1}
    image = axes.imshow(values, DIVERGING, aspect="auto", interpolation="none", **limits)
    colour_bar(axes, image, "Log value less the gene's mean")
    axes.set_yticks(range(len(rows)), names, fontsize="small", **LITERAL)
    shown = np.flatnonzero(np.full(len(layout.names), len(layout.names) <= _MOST_NAMED_COLUMNS))
    axes.set_xticks(shown, [layout.names[i] for i in shown], fontsize="x-small", rotation=90, **LITERAL)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    marks = np.flatnonzero(layout.flagged)
    axes.plot(marks, np.full(len(marks), -1.1), ms=5, clip_on=False, in_layout=False, **_RING)
    axes.set_ylim(len(rows) - 0.5, -1.7 if len(marks) else -0.5)

    top = axes.secondary_xaxis("top")
    top.spines[:].set_visible(False)
    top.tick_params(length=0)
    if layout.groups:
        ends = np.cumsum(np.bincount(layout.places.astype(int))) - 0.5
        axes.vlines(ends[:-1], -0.5, len(rows) - 0.5, INK, lw=1)
        crowded = len(ends) > 2
        titles = shortened(layout.groups, 16) if crowded else _wrapped(layout.groups, 14)
        slant: dict[str, Any] = {"rotation": 40, "ha": "left"} if crowded else {}
        top.set_xticks((np.r_[-0.5, ends[:-1]] + ends) / 2, titles, **slant, **LITERAL)
    else:
        steps = np.unique(np.linspace(0, len(layout.places) - 1, 7).round().astype(int))
        top.set_xticks(steps, [f"{place:.4g}" for place in layout.places[steps]], fontsize="small")
        top.set_xlabel(_variable(ranking), **LITERAL)
    return axes


def heatmap_size(layout: Layout, n_genes: int) -> tuple[float, float]:
    """In inches, with room for the names."""
    names = max(map(len, layout.names)) if len(layout.names) <= _MOST_NAMED_COLUMNS else 0
    return min(4.6 + 0.16 * len(layout.names), 8.5), max(0.6 + 0.17 * n_genes, 2.6) + 0.06 * names


def _values(ranking: Ranking) -> Floats:
    assert ranking.effects.values is not None
    return ranking.effects.values


def _some_rows(ranking: Ranking, n: int, genes: Iterable[Any] | None) -> Ints:
    if not len(rows := chosen_rows(ranking, n, genes)):
        raise InputError("There is no gene to show. Pass an `n` of 1 or more, or name some `genes`.")
    return rows


def _variable(ranking: Ranking) -> str:
    return shortened([ranking.effects.comparison.variable or ranking.effects.comparison.label])[0]


def _wrapped(names: list[str], width: int) -> list[str]:
    return [fill(name, width) for name in shortened(names, 2 * width)]


def _components(values: Floats, usable: Flags) -> tuple[Floats, Floats]:
    """The samples' scores on two components, and the share of the variance that each holds."""
    genes = pd.DataFrame(values[usable], dtype=float)
    # Weak and patchy genes vary most, but by chance. Only the better half is looked at.
    genes = genes.iloc[np.lexsort([genes.mean(axis=1), genes.count(axis=1)])[len(genes) // 2 :]]
    genes = genes.loc[genes.var(axis=1).nlargest(MAP_GENES).index]
    centred = genes.sub(genes.mean(axis=1), axis=0).fillna(0).to_numpy()
    # Two rows of zeros give even a single gene two components.
    _, sizes, directions = np.linalg.svd(np.r_[centred, np.zeros((2, centred.shape[1]))], full_matrices=False)
    scores = directions[:2].T * sizes[:2]
    scores *= np.where(scores[: len(scores) // 2].sum(axis=0) > 0, -1, 1)
    return scores, sizes[:2] ** 2 / (np.sum(sizes**2) or 1)
