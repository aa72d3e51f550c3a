"""The p-values of many t statistics."""

from __future__ import annotations

import numpy as np
from scipy.special import stdtr

from mixrank.core.arrays import Floats

_LARGEST, _STEP = 8.0, 1 / 128
_KNOTS = np.arange(-1, _LARGEST / _STEP + 2) * _STEP
_CUBIC = np.linalg.inv(np.vander([-1.0, 0, 1, 2]))
"""From the values at four knots to the coefficients of their cubic, between the middle two."""


def two_sided_pvalues(sizes: Floats, df: Floats) -> Floats:
    """Where genes share their df, the log of the tail is interpolated, which keeps nine digits."""
    if len(df) < 4 * len(_KNOTS) or (df != df[0]).any() or df[0] < 1:
        return 2 * stdtr(df, -sizes)
    log_tails = np.log(2 * stdtr(df[0], -_KNOTS))
    cubics = _CUBIC @ np.lib.stride_tricks.sliding_window_view(log_tails, 4).T
    place = np.minimum(sizes, _LARGEST - _STEP) / _STEP
    knot = place.astype(np.intp)
    share, (a, b, c, d) = place - knot, cubics.take(knot, axis=1)
    pvalues = np.exp(np.minimum(((a * share + b) * share + c) * share + d, 0))
    far = np.flatnonzero(sizes > _LARGEST - _STEP)
    pvalues[far] = 2 * stdtr(df[0], -sizes[far])
    return pvalues
