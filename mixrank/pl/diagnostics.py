"""Plots of the fitted prior, and of how well it explains the data."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from scipy.special import stdtr

from mixrank.core.arrays import Floats
from mixrank.pl.canvas import INK, LITERAL, MODEL, PALE, axes_for, scored, with_units
from mixrank.results.checks import differential_cdf, predictive_z_cdf, z_scores
from mixrank.results.ranking import Ranking

BINS = 81  # An odd number puts zero in the middle of a bin.


def prior(ranking: Ranking, *, ax: Axes | None = None) -> Axes:
    """The distribution of true effects that the prior implies, over that of the plain estimates.

    The stem at zero counts the genes with no effect.
    """
    estimates = scored(ranking)["effect"].to_numpy()
    [axes] = axes_for(ax)
    edges = _histogram(axes, estimates, least_range=0, label="plain estimates")

    fitted = ranking.prior
    null = fitted.weights[fitted.null].sum()
    shares = np.diff(differential_cdf(ranking, edges))
    axes.stairs(len(estimates) * shares, edges, color=MODEL, lw=1.5, label="true effects")
    if null > 0:
        share = "over 99%" if 0.99 < null < 1 else f"{null:.0%}"
        stem: dict[str, Any] = {"color": INK, "lw": 1, "ms": 4, "markevery": [1]}
        axes.plot([0, 0], [0, len(estimates) * null], "-o", label=f"no effect: {share}", **stem)
    axes.set_xlabel(with_units("Effect", ranking), **LITERAL)
    _count_axis(axes, len(estimates))
    return axes


def fit_check(ranking: Ranking, *, ax: Axes | None = None) -> Axes:
    """The genes' standardised estimates, against what the model predicts and what noise alone would give.

    The model fits where its line follows the bars. The bars show what the model saw, which under the default
    model is after any moderation and any removal of shared noise.
    """
    table = scored(ranking)
    [axes] = axes_for(ax)
    edges = _histogram(axes, z_scores(ranking), least_range=5, label="observed")

    # Noise follows a t distribution even where the model takes the variances as known.
    data = ranking.fit.data
    df = np.where(np.isfinite(data.genes.df), data.genes.df, data.plain.df)
    typical_df = np.quantile(df, np.linspace(0.025, 0.975, 20), method="nearest")
    noise = stdtr(typical_df[:, None], edges).mean(axis=0)
    centres = (edges[1:] + edges[:-1]) / 2
    for cdf, label, colour, style in (
        (predictive_z_cdf(ranking, edges), "model", MODEL, "-"),
        (noise, "independent noise", INK, ":"),
    ):
        axes.plot(centres, len(table) * np.diff(cdf), style, color=colour, label=label)
    axes.set_xlabel("Estimate / standard error")
    _count_axis(axes, len(table))
    return axes


def _histogram(ax: Axes, values: Floats, least_range: float, label: str) -> Floats:
    """Draw `values` in bins around zero, and return the edges. A few far genes do not set the range."""
    size = np.abs(values)
    reach = max(min(1.05 * size.max(), 2 * np.quantile(size, 0.995)), least_range) or 1.0
    edges = np.linspace(-reach, reach, BINS + 1)
    counts, _ = np.histogram(values, edges)
    ax.stairs(counts, edges, fill=True, color=PALE, label=label)
    ax.set_xlim(-reach, reach)
    if beyond := len(values) - counts.sum():
        note = f"{beyond:,} beyond\nthis range"
        ax.text(1, 0.98, note, transform=ax.transAxes, ha="right", va="top", fontsize="small")
    return edges


def _count_axis(ax: Axes, n_genes: int) -> None:
    """A log scale shows the tails, where the top genes are."""
    ax.set(yscale="log", ylim=(0.5, 3 * n_genes), ylabel="Genes")
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
    ax.legend(loc="upper left", frameon=False, fontsize="small", handlelength=1.2, borderaxespad=0.2)
