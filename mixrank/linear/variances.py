"""Moderated variances with a trend on mean expression (Smyth 2004; Law et al. 2014)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, digamma, polygamma

from mixrank.core.arrays import Flags, Floats
from mixrank.core.quantiles import lower_median, median, quantiles

MIN_GENES_FOR_TREND = 30
# Relative to the median: the logarithm of a constant gene's variance must not steer the fit.
_LEAST_VARIANCE = 1e-5


class Trend(NamedTuple):
    """How variances follow mean expression."""

    variance: Floats
    """Each gene's typical variance: the exponential of its expected log."""
    excess: float
    """The variance of the true log variances around it."""


def variance_trend(variance: Floats, df: Floats, mean: Floats, related: Floats | None = None) -> Trend:
    """`related` is a log variance from other samples, which the trend then follows too."""
    informative = (df > 0) & (variance > 0) & np.isfinite(variance)
    typical = median(variance[informative])
    informative &= variance > 1e-20 * typical

    # log s^2 is log sigma^2 plus a log chi-squared, whose mean and variance are known.
    place, half = pd.factorize(df[informative] / 2) if np.ptp(df) else (0, df[:1] / 2)
    log_variance = np.log(np.maximum(variance[informative], _LEAST_VARIANCE * typical))
    log_variance -= (digamma(half) - np.log(half))[place]
    basis = _trend_basis(mean, informative)
    if related is not None and (known := np.isfinite(related)).any():
        basis = np.vstack([basis, np.where(known, related, median(related[known]))])
    used = basis if informative.all() else basis.compress(informative, axis=1)
    coefficients, _, rank, _ = np.linalg.lstsq(used @ used.T, used @ log_variance, rcond=1e-12)
    trend = coefficients @ basis
    spread = np.sum((log_variance - trend[informative]) ** 2) / max(len(log_variance) - rank, 1)
    return Trend(np.exp(trend), float(spread - polygamma(1, half)[place].mean()))


def shrink(variance: Floats, df: Floats, trend: Trend) -> tuple[Floats, Floats]:
    """Each gene's posterior variance and its total degrees of freedom."""
    if trend.excess <= 0:
        return trend.variance, np.full(len(df), df.sum())
    prior_half = _inverse_trigamma(trend.excess)
    prior_variance = trend.variance * np.exp(digamma(prior_half) - np.log(prior_half))
    own, total_df = df * np.where(np.isfinite(variance), variance, 0), df + 2 * prior_half
    return (own + 2 * prior_half * prior_variance) / total_df, np.minimum(total_df, df.sum())


def moderate(
    variance: Floats, df: Floats, mean: Floats, related: Floats | None = None
) -> tuple[Floats, Floats]:
    """`shrink` towards the `variance_trend`, as limma does."""
    return shrink(variance, df, variance_trend(variance, df, mean, related))


def may_be_unmoderated(variance: Floats, df: Floats) -> bool:
    """Whether these could be plain sample variances, on few enough degrees of freedom to matter.

    The smallest of those are spread at least as widely as a chi-squared's; moderation pulls them together.
    """
    if len(df) < 100 or not np.isfinite(df).all() or (typical_df := lower_median(df)) > 30:
        return False
    levels = np.array([0.01, 0.25])
    observed, least = (
        np.ptp(np.log(x)) for x in (quantiles(variance, levels), chdtri(typical_df, 1 - levels))
    )
    return bool(observed > (0.9 - 3 / np.sqrt(len(df))) * least)


def _trend_basis(mean: Floats, informative: Flags) -> Floats:
    """A natural cubic spline with knots at the ends and the tertiles; a constant if there is no trend."""
    knots = np.unique(quantiles(mean[informative], [0, 1 / 3, 2 / 3, 1]))
    if not np.ptp(knots) > 1e-6 * np.abs(knots).max() or informative.sum() < MIN_GENES_FOR_TREND:
        return np.ones((1, len(informative)))
    x, knots = ((values - knots[0]) / (knots[-1] - knots[0]) for values in (mean, knots))
    past = np.maximum(x - knots[:, None], 0)
    past *= past * past
    bends = (past[:-1] - past[-1]) / (1 - knots[:-1, None])
    return np.vstack([np.ones_like(x), x, bends[:-1] - bends[-1]])


def _inverse_trigamma(value: float) -> float:
    # 1 / trigamma is convex and nearly x - 1/2, so Newton's method on it descends straight to the root.
    x = 0.5 + 1 / value
    for _ in range(50):
        trigamma = polygamma(1, x)
        step = trigamma * (1 - trigamma / value) / polygamma(2, x)
        x += step
        if abs(step) < 1e-12 * x:
            break
    return float(x)
