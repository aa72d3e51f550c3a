"""Medians and quantiles of one number for each gene, none of them NaN.

numpy's own select several places at once, which its vectorised code cannot do, and take five times as long.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mixrank.core.arrays import Floats


def median(values: Floats) -> float:
    return quantile(values, 0.5)


def robust_sd(errors: Floats) -> float:
    """The sd of normal errors around zero, as their median size tells it."""
    return median(np.abs(errors)) / 0.6745


def lower_median(values: Floats) -> float:
    """Always one of the values, which may be infinite."""
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle])


def quantile(values: Floats, level: float) -> float:
    place, share = divmod(level * (len(values) - 1), 1)
    parted = np.partition(values, int(place))
    lower = parted[int(place)]
    return float((1 - share) * lower + share * parted[int(place) + 1 :].min() if share else lower)


def quantiles(values: Floats, levels: ArrayLike) -> Any:
    places, ordered = np.multiply(levels, len(values) - 1), np.sort(values)
    lower, upper = ordered[np.floor(places).astype(np.intp)], ordered[np.ceil(places).astype(np.intp)]
    return lower + (upper - lower) * (places % 1)
