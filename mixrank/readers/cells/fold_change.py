"""The log ratio of mean expression between two sets of cells, with a quasi-Poisson standard error.

A side's total count has `dispersion` times its mean as its variance, so it says as much as a Poisson count of
`total / dispersion`. Such counts are often below one, where the log ratio is far from normal. So the standard
error is the one that reproduces their likelihood-ratio test, which stays calibrated there.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri, stdtrit

from mixrank.core.arrays import Floats
from mixrank.readers.cells.sides import Contrast, Side

PRIOR_COUNT = 0.125
"""Keeps the ratio finite where one side has no count, as in edgeR."""
SURE = 6.0
"""Past this z-score the sign is beyond doubt, and the standard error serves the interval."""
MIN_GENES_TO_CENTRE = 20
_MOST_VARIANCE = 0.25
"""Of the log ratios that set the centre: about four counts on the poorer side."""
_SPREAD = 0.3
"""Of true log ratios. It keeps a few abundant genes, such as the ribosome's, from setting the centre."""


def log_ratio(case: Side, reference: Side, *, centre: bool) -> Contrast:
    """In natural logs. With `centre`, relative to the typical gene rather than to the cells' totals."""
    own, (d1, d2) = _dispersions(case, reference)
    level = (case.total + reference.total) / (case.depth + reference.depth)

    shift, shift_variance = _centre(case, reference, d1, d2, level) if centre else (None, 0.0)
    depth1, depth2 = case.depth * np.exp(shift or 0), reference.depth
    count1, count2, exposure1, exposure2 = case.total / d1, reference.total / d2, depth1 / d1, depth2 / d2
    prior = PRIOR_COUNT * (1 / exposure1 + 1 / exposure2)
    rate1, rate2 = case.total / depth1 + prior, reference.total / depth2 + prior
    estimate = np.log(rate1 / rate2)

    common = (count1 + count2) / (exposure1 + exposure2)
    expected1, expected2 = common * exposure1, common * exposure2
    deviance = 2 * (_surprise(count1, expected1) + _surprise(count2, expected2))
    wald = _widened(own[0], case.df) / (rate1 * depth1) + _widened(own[1], reference.df) / (rate2 * depth2)
    variance = np.maximum(estimate**2 / np.maximum(deviance, 1e-9), np.minimum(wald, (estimate / SURE) ** 2))
    # No count where hardly one is expected gives an estimate near zero, but not a precise one.
    least = 1 / np.maximum(count1, expected1) + 1 / np.maximum(count2, expected2)
    se = np.sqrt(np.maximum(variance, least) + shift_variance)
    return Contrast(estimate, se, case.df + reference.df, level, shift)


def excess_se(case: Side, reference: Side) -> Floats:
    """The part of the log ratio's standard error that is not Poisson: which cells happened to be drawn."""
    level = (case.total + reference.total) / (case.depth + reference.depth)
    parts = zip(_dispersions(case, reference)[1], (case, reference), strict=True)
    return np.sqrt(sum((d - 1) / np.maximum(side.total, level * side.depth) for d, side in parts))


def _dispersions(case: Side, reference: Side) -> tuple[list[Floats], list[Floats]]:
    """Each side's own, and the larger of that and the common one.

    The first is too low where a side happens to lack the few cells that hold most counts; the common one is
    too low where it happens to have them.
    """
    sides = (case, reference)
    own = [np.fmax(side.variance / side.total, 1) for side in sides]
    # The part beyond Poisson grows with depth.
    excess = (case.variance + reference.variance - case.total - reference.total) / (
        case.total * case.cell_depth + reference.total * reference.cell_depth
    )
    return own, [np.maximum(d, 1 + excess * side.cell_depth) for d, side in zip(own, sides, strict=True)]


def _widened(dispersion: Floats, df: Floats) -> Floats:
    """A few cells tell the part beyond Poisson only roughly. This gives it the 95% interval of their t."""
    return 1 + (dispersion - 1) * (stdtrit(np.maximum(df, 1), 0.975) / ndtri(0.975)) ** 2


def _surprise(count: Floats, expected: Floats) -> Floats:
    return count * np.log(np.maximum(count / expected, 1e-300))


def _centre(case: Side, reference: Side, d1: Floats, d2: Floats, level: Floats) -> tuple[float | None, float]:
    """The weighted median log ratio of the well-measured genes, and its variance."""
    variance = (d1 / case.depth + d2 / reference.depth) / level
    genes = np.flatnonzero(variance < _MOST_VARIANCE)
    if len(genes) < MIN_GENES_TO_CENTRE:
        return None, 0.0
    # The median of a Poisson count lies a sixth below its mean.
    ratios = np.log(
        ((case.total + d1 / 6) / (reference.total + d2 / 6) * reference.depth / case.depth)[genes]
    )
    order = np.argsort(ratios)
    ratios, weights = ratios[order], 1 / (variance[genes[order]] + _SPREAD**2)
    weights /= weights.sum()
    shift = float(np.interp(0.5, np.cumsum(weights) - weights / 2, ratios))
    # The variance of a median, from the density of the ratios between their quartiles.
    low, high = np.interp([0.25, 0.75], np.cumsum(weights) - weights / 2, ratios)
    return shift, float((high - low) ** 2 * (weights @ weights))
