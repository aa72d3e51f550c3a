"""Multilinear interpolation on the cells of a grid that hold genes.

A function f depends on a gene only through a few numbers x. Cut their space into cells. For a gene in a cell
with corners c, multilinear interpolation gives shares s_c >= 0 that sum to one, with sum s_c x_c = x, so

    f(x) = sum_c s_c f(x_c) + an error of at most sum over axes of step^2 / 8 * |f''|.

Adding that over genes and swapping the sums gives sum_g f(x_g) = sum_c n_c f(x_c), where n_c is the total
share that corner c receives. So one evaluation at each corner serves both a gene's own scores and every sum
over genes, such as the likelihood or the expected number of genes above a size.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from mixrank.core.arrays import Floats, Ints

_MOST_FLAGS = 1_000_000


def grid(
    strata: Ints, axes: list[tuple[Floats, float]], straight_z: bool = False
) -> tuple[list[Any], Ints, Floats]:
    """Each point's stratum and coordinates, and each gene's corners and shares.

    An axis is the genes' coordinates and the longest step; its knots are even, from the least to the largest.
    """
    keys, offsets = strata, np.zeros(1, dtype=np.intp)
    shares = np.empty((2 ** len(axes), len(strata)))
    shares[0], knots = 1, []
    for values, longest in axes:
        low = values.min()
        span = values.max() - low
        if span < 1e-9 * longest:
            knots.append(np.array([low]))
            continue
        n_steps = max(int(np.ceil(span / longest - 1e-9)), 1)
        knots.append(low + span * (np.arange(n_steps + 1) / n_steps))
        place = (values - low) * (n_steps / span)
        cell = np.minimum(place.astype(np.intp), n_steps - 1)
        place -= cell
        if straight_z and len(knots) == 1:  # The posterior mean is straight in z, not in its log.
            place = np.expm1(place * (span / n_steps)) / np.expm1(span / n_steps)
        lower, upper = shares[: len(offsets)], shares[len(offsets) : 2 * len(offsets)]
        lower -= np.multiply(lower, place.clip(0, 1, out=place), out=upper)
        keys, offsets = keys * (n_steps + 1) + cell, offsets * (n_steps + 1)
        offsets = np.concatenate([offsets, offsets + 1])

    cell_of_gene, cells = numbered(keys)
    corners, point_keys = numbered(offsets[:, None] + cells)
    stratum, *places = np.unravel_index(point_keys, (strata.max() + 1, *map(len, knots)))
    coordinates = [axis[place] for axis, place in zip(knots, places, strict=True)]
    return [stratum, *coordinates], corners.take(cell_of_gene, axis=1), shares[: len(offsets)]


def numbered(keys: Ints) -> tuple[Ints, Ints]:
    """Number the distinct keys, which are zero or more, in order. Gives each one's number, and those keys."""
    if (size := int(keys.max()) + 1) > _MOST_FLAGS:
        distinct, numbers = np.unique(keys, return_inverse=True)
        return numbers.reshape(keys.shape), distinct
    present, numbers = np.zeros(size, dtype=bool), np.empty(size, dtype=np.intp)
    present[keys] = True
    distinct = np.flatnonzero(present)
    numbers[distinct] = np.arange(len(distinct))
    return numbers.take(keys), distinct
