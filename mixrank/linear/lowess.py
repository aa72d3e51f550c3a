"""Robust locally weighted regression (Cleveland 1979), on binned sums."""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Floats

_KNOTS = 101
_BINS = 1000
_ROBUST_PASSES = 3


def lowess(x: Floats, y: Floats, span: float) -> tuple[Floats, Floats]:
    """Knots across the range of `x`, and at each the local line through the nearest `span` of the points."""
    order = np.argsort(x)
    x, y = x[order], y[order]
    knots = np.linspace(x[0], x[-1], _KNOTS)
    width = (x[-1] - x[0]) / _BINS
    if width < 1e-12:
        return knots, np.full(_KNOTS, np.median(y))

    # A knot's nearest points are a run of the sorted x: the one whose middle is closest to it.
    n_near = max(int(span * len(x)), 2)
    starts, ends = x[: len(x) - n_near + 1], x[n_near - 1 :]
    after = np.searchsorted((starts + ends) / 2, knots)
    runs = np.clip([after - 1, after], 0, len(starts) - 1)
    reach = np.maximum(knots - starts[runs], ends[runs] - knots).min(axis=0).clip(2 * width)

    centres = x[0] + width * (np.arange(_BINS) + 0.5)
    kernel = (1 - np.minimum(np.abs(centres - knots[:, None]) / reach[:, None], 1) ** 3) ** 3
    bins = np.minimum(((x - x[0]) / width).astype(np.intp), _BINS - 1)
    terms = (1, x, y, x * x, x * y)
    trust = np.ones_like(x)
    curve = np.full(_KNOTS, np.median(y))
    for _ in range(1 + _ROBUST_PASSES):
        total, *sums = (kernel @ np.bincount(bins, trust * term, _BINS) for term in terms)
        mean_x, mean_y, mean_xx, mean_xy = np.array(sums) / np.where(total > 0, total, 1)
        spread = mean_xx - mean_x**2
        slope = (mean_xy - mean_x * mean_y) / np.where(spread > width**2, spread, np.inf)
        curve = np.where(total > 0, mean_y + slope * (knots - mean_x), curve)
        misfit = np.abs(y - np.interp(x, knots, curve))
        cutoff = 6 * np.median(misfit)
        if cutoff == 0:
            break
        trust = (1 - np.minimum(misfit / cutoff, 1) ** 2) ** 2
    return knots, curve
