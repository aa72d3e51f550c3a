"""The one pass over the matrix: the moments of every group, and what kind of values it holds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from mixrank.core.arrays import Floats, Ints
from mixrank.readers.cells.blocks import Block, Pass
from mixrank.readers.cells.moments import block_moments, pool
from mixrank.readers.cells.profile import Profile

COUNTS_PER_CELL = 10_000


@dataclass(frozen=True, eq=False)
class Tally:
    """Moments x groups x genes, for the groups and genes named."""

    moments: Floats
    groups: Iterable[int]
    genes: Ints | slice
    profile: Profile


def tally_sums(blocks: Pass, groups: Ints) -> Tally:
    """Add up the cells of each group."""
    return _tally(blocks, groups, spread=False, normalise=False)


def tally_logs(blocks: Pass, groups: Ints, *, normalise: bool) -> Tally:
    """Moments of the stored values or, if `normalise`, of log1p of counts per 10,000."""
    return _tally(blocks, groups, spread=True, normalise=normalise)


def _tally(blocks: Pass, groups: Ints, *, spread: bool, normalise: bool) -> Tally:
    totals = None
    if normalise and blocks.splits_cells:
        totals = blocks.reduce(_cell_totals, partial(_merge_totals, n_cells=len(groups)))[1]
    shape = (3 if spread else 1, groups.max() + 1, len(blocks.expression.genes))
    summarise = partial(_summarise, groups=groups, spread=spread, normalise=normalise, totals=totals)
    return blocks.reduce(summarise, partial(_merge, shape=shape))


@np.errstate(all="ignore")  # Infinite values and their like end as NaN, which sets the gene aside.
def _summarise(block: Block, groups: Ints, spread: bool, normalise: bool, totals: Floats | None) -> Tally:
    values = _float_copy(block.values)
    if normalise:
        _log_normalise(values, _row_sums(values) if totals is None else totals[block.cells])
    sizes = np.bincount(groups := groups[block.cells])
    moments = block_moments(values, (np.cumsum(sizes > 0) - 1)[groups], spread=spread)
    return Tally(moments, np.flatnonzero(sizes), block.genes, Profile.of(block.values))


@np.errstate(all="ignore")
def _merge(parts: Iterable[Tally], shape: tuple[int, ...]) -> Tally:
    moments, profile = np.zeros(shape), Profile()
    for part in parts:
        profile += part.profile
        for i, group in enumerate(part.groups):
            moments[:, group, part.genes] = pool(moments[:, group, part.genes], part.moments[:, i])
    return Tally(moments, range(shape[1]), slice(None), profile)


def _float_copy(values: Any) -> Any:
    if not sparse.issparse(values):
        return values.astype(float)
    return type(values)((values.data.astype(float), values.indices, values.indptr), shape=values.shape)


def _log_normalise(values: Any, totals: Floats) -> None:
    factors = COUNTS_PER_CELL / np.where(totals > 0, totals, np.inf)
    if not sparse.issparse(values):
        stored, factors = values, factors[:, None]
    elif values.format == "csc":
        stored, factors = values.data, factors.take(values.indices)
    else:
        stored, factors = values.data, np.repeat(factors, np.diff(values.indptr))
    stored *= factors
    stored += 1
    np.log(stored, out=stored)  # Twice as fast as log1p, and no count is small enough to need that.


def _row_sums(values: Any) -> Floats:
    sums = values.sum(axis=1)
    if np.isfinite(sums).all():
        return sums
    finite = values.copy()
    np.nan_to_num(finite.data if sparse.issparse(finite) else finite, copy=False, posinf=0, neginf=0)
    return finite.sum(axis=1)


def _cell_totals(block: Block) -> tuple[Ints | slice, Floats]:
    return block.cells, _row_sums(_float_copy(block.values))


def _merge_totals(parts: Iterable[tuple[Ints | slice, Floats]], n_cells: int) -> tuple[Ints | slice, Floats]:
    totals = np.zeros(n_cells)
    for cells, sums in parts:
        totals[cells] += sums
    return slice(None), totals
