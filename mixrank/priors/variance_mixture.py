"""Moderated variances under a prior of any shape (after Lu and Stephens 2016).

One inverse gamma, as in limma, must be as wide at its bottom as at its top. A mixture of narrow ones lets a
few wild genes keep their variances, and shrinks the smallest variances only as far as true ones go.
"""

from __future__ import annotations

import numpy as np
from scipy.special import chdtri, digamma

from mixrank.core.arrays import Floats
from mixrank.core.quantiles import median, quantile, quantiles
from mixrank.priors.grid import grid
from mixrank.priors.mixing import mixing_weights

FEWEST_GENES = 100
KERNEL_DF = 10.0
"""Of each inverse gamma. True variances are never taken to agree more closely than that."""
_BANDS, _BAND_GENES = 5, 300
"""The weights are fitted in so many overlapping bands of mean expression, of at least so many genes."""
_DF_STEP = 0.03
"""1 / df is rounded to this, so that a lattice needs few layers."""


def moderate_freely(variance: Floats, df: Floats, trend: Floats, mean: Floats) -> tuple[Floats, Floats]:
    """Each gene's posterior variance and its degrees of freedom. `trend` is the typical variance."""
    informative = (df > 0) & (variance > 1e-20 * trend)
    ratio = np.where(informative, variance / trend, 0).clip(1e-5)
    axes = [(np.log(ratio), 0.25), (np.log1p(df), 0.2)]
    knots = np.unique(quantiles(mean, np.linspace(0.02, 0.98, min(1 + len(mean) // _BAND_GENES, _BANDS))))
    by_mean = len(knots) > 1 and np.ptp(knots) > 1e-6 * np.abs(knots).max()
    axes.append((np.interp(mean, knots, np.arange(len(knots))) if by_mean else 0 * df, 1))
    (_, log_ratio, own_df, band), corners, shares = grid(np.zeros(len(df), dtype=np.intp), axes)
    own_df = np.expm1(own_df)
    counts = np.bincount(corners.ravel(), (shares * informative).ravel(), len(own_df))

    step = 1.2 * np.sqrt(2 / KERNEL_DF)
    # True variances reach down to a low quantile of the measured ones, less what sampling explains.
    typical_df, measured = median(df[informative]), axes[0][0][informative]
    by_sampling = np.log(chdtri(typical_df, 0.99) / typical_df)
    low = (
        min(quantile(measured, 0.01 + 0.5 / (1 + typical_df)), quantile(measured, 0.01) - by_sampling) - step
    )
    scales = np.linspace(low, log_ratio.max(), min(2 + int((log_ratio.max() - low) / step), 100))[:, None]
    shape = (KERNEL_DF + own_df) / 2
    log_rate = np.log((KERNEL_DF * np.exp(scales) + own_df * np.exp(log_ratio)) / 2)
    log_density = KERNEL_DF / 2 * scales - shape * log_rate
    chances = np.exp(log_density - log_density.max(axis=0))
    even = np.full(len(scales), 1 / len(scales))
    band = np.rint(band).astype(np.intp)
    counts = counts * (band == np.arange(band.max() + 1)[:, None])
    chances *= mixing_weights(chances, counts, np.full(len(scales), 0.5), even).T[:, band]
    chances /= chances.sum(axis=0)

    # The inverse gamma with the same mean and variance of the log; trigamma(x) is close to 1 / (x - 1/2).
    centre = np.sum(chances * log_rate, axis=0)
    half = 0.5 + 1 / (np.sum(chances * (log_rate - centre) ** 2, axis=0) + 1 / (shape - 0.5))
    log_variance = centre - digamma(shape) + digamma(half) - np.log(half)
    log_variance, inverse_df = (np.einsum("cg,cg->g", x[corners], shares) for x in (log_variance, 0.5 / half))
    typical = median(inverse_df)
    steps = np.maximum(np.rint((inverse_df - typical) / _DF_STEP), -np.floor(0.75 * typical / _DF_STEP))
    return trend * np.exp(log_variance), 1 / (typical + steps * _DF_STEP)
