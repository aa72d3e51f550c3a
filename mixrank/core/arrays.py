"""Array types and helpers shared by all stages."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]


def read_only(values: NDArray) -> NDArray:
    """The same array, locked. `Effects` shares a locked array, and copies any other."""
    values.flags.writeable = False
    return values


def thrifty(values: Floats) -> Floats:
    """The same values, held once if all are equal: a screen has thousands of such arrays."""
    if (values != values[0]).any():
        return values
    return np.broadcast_to(read_only(values[:1].copy()), len(values))


def in_all_rows(values: Floats, usable: Flags) -> Floats:
    """Give the genes that were set aside their rows back, as missing."""
    if len(values) == len(usable):
        return values
    full = np.full(len(usable), np.nan)
    full[usable] = values
    return full
