"""Doubt about the null: where unchanged genes lie, and how widely they spread. docs/model.md explains it."""

from __future__ import annotations

import numpy as np
from scipy.special import stdtrit

from mixrank.core.arrays import Floats
from mixrank.core.quantiles import lower_median, median, quantiles, robust_sd
from mixrank.priors.observed import Observed

TYPICAL_SPREAD = 1 / 3
"""The sd of the null's log variance between repeats of a typical expression study."""
_LEAST_SIGNAL = 0.15
"""Small effects add to the log variance an amount of any order of magnitude, down to about this."""
_LEAST_OFFSET = 0.7
"""In sds of the central estimates. A smaller offset may come from effects that mostly go one way."""
_MOST_WIDTHS = 4
_FEWEST_FOR_CENTRE = 200


def null_centre(genes: Observed) -> tuple[float, bool]:
    """The peak of the estimates nearest zero, if it holds most genes; and whether it is clearly off zero."""
    if len(genes) < _FEWEST_FOR_CENTRE:
        return 0.0, False
    precision, centre, tolerance = 1 / genes.se, 0.0, 0.1 * median(genes.se)
    for _ in range(50):
        z = (genes.estimate - centre) * precision
        kernel = np.exp(-np.minimum(z * z, 100) / 2)
        weights = kernel * precision
        # Among null genes a mean shift goes half the way, so this goes twice as far.
        step = 2 * float(weights @ z / (weights @ precision))
        centre += step
        if abs(step) < tolerance:
            break
    clear = abs(centre) > _LEAST_OFFSET * robust_sd(genes.estimate - centre)
    return (centre, clear) if kernel.mean() > 0.5 / np.sqrt(2) else (0.0, False)


def pooled_spread(spread: float, df: float) -> tuple[float, float]:
    """A spread that residuals told on `df` degrees of freedom, steadied by the typical one; and its df."""
    return float(np.sqrt((TYPICAL_SPREAD**2 + df * spread**2) / (1 + df))), max(1 + df, 3)


def null_widths(genes: Observed, measured_spread: float, measured_df: float) -> tuple[Floats, Floats]:
    """A few variances that the null z-scores may have, and the probability of each.

    The log variance of the central z-scores is that of the null, plus what small effects add. The first is
    t-distributed around zero, on the scale that the residuals measured.
    """
    spread, spread_df = pooled_spread(measured_spread, measured_df)
    levels = np.array([0.5, 0.95])
    sizes = np.maximum(quantiles(np.abs(genes.estimate) / genes.se, levels), 1e-3)
    central, outer = 2 * np.log(sizes / stdtrit(lower_median(genes.df), (1 + levels) / 2))
    if central <= 0:
        if outer >= 0 or median(genes.coverage) < 0.5:  # Low counts are narrow for want of values to take.
            return np.ones(1), np.ones(1)
        # Genes that share no noise keep their whole variance, so the nominal null stays as likely.
        return np.exp([max(central, outer, -2 * spread), 0]), np.array([0.5, 0.5])

    # Shared noise is bounded by each gene's own sd, so it widens the centre more than the tails. Effects do
    # the opposite. Hence the narrower of the two says how rare such noise would be.
    seen = np.clip(outer, central / 3, central)
    own = np.linspace(-3 * spread, seen, 400)
    chances = (1 + (own / spread) ** 2 / spread_df) ** (-(spread_df + 1) / 2) / (seen - own + _LEAST_SIGNAL)
    chances /= chances.sum()
    own *= central / seen
    widest = max(own[np.searchsorted(chances.cumsum(), 0.995)], 0)
    nodes = np.linspace(0, widest, min(1 + int(np.ceil(2 * widest)), _MOST_WIDTHS))
    return np.exp(nodes), np.array([chances @ np.interp(own, nodes, share) for share in np.eye(len(nodes))])
