"""Sums and sums of squares for each group and gene, of one block and of several together."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from mixrank.core.arrays import Floats, Ints

# Moments are stacked on the first axis of one array. Where only sums are wanted, that axis has length one.
SUM, COUNT, SCATTER = range(3)
"""The sum of the values, their number, and their squared deviations from their mean."""

# Squares minus squared sum keeps ten digits as long as the difference is at least this share of the squares.
_CANCELLATION = 1e-6


def block_moments(values: Any, groups: Ints, *, spread: bool) -> Floats:
    """Moments x groups x genes of a float64 block. `groups` numbers its rows' groups from 0, with no gaps."""
    sizes = np.bincount(groups)
    if getattr(values, "format", None) != "csc" and (np.diff(groups) < 0).any():
        order = np.argsort(groups, kind="stable")
        values, groups = values[order], groups[order]
    edges = np.append(0, np.cumsum(sizes))
    if not sparse.issparse(values):
        summarise = _dense_moments if spread else lambda rows: rows.sum(axis=0)[None]
        return np.stack([summarise(values[start:stop]) for start, stop in pairwise(edges)], axis=1)

    # Give the cells of a group one row: `toarray` adds up entries that share a position.
    if values.format == "csc":
        structure = groups.astype(values.indices.dtype).take(values.indices), values.indptr
    else:
        structure = values.indices, values.indptr[edges]
    merged = type(values)((values.data, *structure), shape=(len(sizes), values.shape[1]))
    sums = merged.toarray()
    if not spread:
        return sums[None]
    merged.data = np.square(values.data)
    squares = merged.toarray()
    counts = np.broadcast_to(sizes[:, None], sums.shape)
    moments = np.stack([sums, counts, squares - sums * sums / counts])

    # Missing values and nearly constant genes are rare, and get the careful sum.
    doubtful = ~(moments[SCATTER] >= _CANCELLATION * squares)
    for group in np.flatnonzero(doubtful.any(axis=1)):
        genes = np.flatnonzero(doubtful[group])
        moments[:, group, genes] = _dense_moments(values[:, genes][groups == group].toarray())
    return moments


def pool(first: Floats, second: Floats) -> Floats:
    """The moments of two sets of cells together (Chan, Golub and LeVeque 1979)."""
    both = first + second
    if len(both) > SCATTER:
        gap = mean(first) - mean(second)
        both[SCATTER] += gap * gap * first[COUNT] * second[COUNT] / np.maximum(both[COUNT], 1)
    return both


def mean(moments: Floats) -> Floats:
    """Zero where there are no values."""
    return moments[SUM] / np.maximum(moments[COUNT], 1)


def _dense_moments(values: Floats) -> Floats:
    sums = values.sum(axis=0)
    counts = np.full(len(sums), len(values))
    if np.isnan(sums).any():
        missing = np.isnan(values)
        sums, counts = np.nansum(values, axis=0), counts - missing.sum(axis=0)
        deviations = np.where(missing, 0.0, values - sums / np.maximum(counts, 1))
    else:
        deviations = values - sums / counts
    return np.stack([sums, counts, np.einsum("ij,ij->j", deviations, deviations)])
