"""Doubt about the null: where unchanged genes lie, and how widely they spread. docs/model.md explains it."""

from __future__ import annotations

import numpy as np
from scipy.special import stdtrit

from mixrank.core.arrays import Floats
from mixrank.priors.observed import Observed

TYPICAL_SPREAD = 0.35
"""The sd of the null's log variance between repeats of a typical expression study."""
_TYPICAL_DF = 3
"""How many degrees of freedom that figure is worth, beside a study's own residuals."""
_MOST_WIDTHS = 4
_FEWEST_FOR_CENTRE = 200
K = dict(hi=0, tq=.95, csd=.6, least=0.35, eps=0.03, narrow=0.5, sat=1, q=0.995, tmul=1.15, nuadd=0)


def null_centre(genes: Observed) -> float:
    """The peak of the estimates nearest zero, if it holds most genes; otherwise zero.

    An offset that is small beside the standard errors only widens the null, and is left to `null_widths`.
    """
    if len(genes) < _FEWEST_FOR_CENTRE:
        return 0.0
    precision, least = 1 / genes.se, K["least"] * float(np.median(genes.se))
    centre = 0.0
    for _ in range(50):
        z = (genes.estimate - centre) * precision
        kernel = np.exp(-np.minimum(z * z, 100) / 2)
        weights = kernel * precision
        # Among null genes a mean shift goes half the way, so this goes twice as far.
        step = 2 * float(weights @ z / (weights @ precision))
        centre += step
        if abs(step) < least / 3:
            break
    least = K["csd"] * float(np.median(np.abs(genes.estimate - centre))) / 0.6745
    if abs(centre) <= least or kernel.mean() < 0.5 / np.sqrt(2):
        return 0.0
    return centre


def pooled_spread(spread: float, df: float) -> tuple[float, float]:
    """A spread that residuals told on `df` degrees of freedom, with the typical one; and their total df."""
    total = _TYPICAL_DF + df
    return float(np.sqrt((_TYPICAL_DF * TYPICAL_SPREAD**2 + df * spread**2) / total)), total


def null_widths(genes: Observed, spread: float, spread_df: float) -> tuple[Floats, Floats]:
    """A few variances that the null z-scores may have, and the probability of each.

    The log variance of the central z-scores is that of the null, plus what small effects add. The first is
    t-distributed around zero with the scale `spread`. The second may be of any order of magnitude.
    """
    if K["hi"] and not np.isnan(genes.mean).any():
        z, high = np.abs(genes.estimate) / genes.se, genes.mean >= np.quantile(genes.mean, K["hi"])
        if np.median(z[high]) > np.median(z):
            genes = genes.take(np.flatnonzero(high))
    df = np.quantile(genes.df, 0.5, method="lower")
    median = max(float(np.median(np.abs(genes.estimate) / genes.se)), 1e-3)
    central = (median / stdtrit(df, 0.75)) ** 2
    central = 2 * np.log(median / stdtrit(df * max(central, 1), 0.75))
    spread *= K["tmul"]
    spread_df += K["nuadd"]
    if central <= 0:
        # Genes that share no noise keep their whole variance, so the nominal null stays as likely.
        return np.exp([max(central, -2 * spread), 0]), np.array([K["narrow"], 1 - K["narrow"]])

    stretch = 1.0
    if K["tq"]:
        outer = 2 * np.log(np.quantile(np.abs(genes.estimate) / genes.se, K["tq"]) / stdtrit(df, 0.5 + K["tq"] / 2))
        outer = np.clip(outer, central / 3, central)
        stretch, central = central / outer, outer
    own = np.linspace(-3 * spread, central, 400)
    chances = (1 + (own / spread) ** 2 / spread_df) ** (-(spread_df + 1) / 2) / (central - own + K["eps"])
    chances /= chances.sum()
    widest = max(own[np.searchsorted(chances.cumsum(), K["q"])], 0)
    nodes = np.linspace(0, widest, min(1 + int(np.ceil(2 * widest * stretch)), _MOST_WIDTHS))
    return np.exp(nodes * stretch), np.array([chances @ np.interp(own, nodes, share) for share in np.eye(len(nodes))])
