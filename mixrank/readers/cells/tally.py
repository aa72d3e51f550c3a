"""The one pass over the matrix: the sums of every group, and what kind of values it holds."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from mixrank.core.arrays import Floats, Ints
from mixrank.readers.cells.blocks import Block, Pass
from mixrank.readers.cells.entries import Entries
from mixrank.readers.cells.profile import Profile
from mixrank.readers.cells.sides import Sums

MOST_MEAN_COUNT = 32
"""Of a cell's detected genes. Past it, the cell's smallest value is no single molecule, as with reads."""


class Reading(NamedTuple):
    """How the stored values give each cell's values y and its depth s."""

    kind: Literal["counts", "linear", "logs", "plain"]
    """Counts are y, and add up to s. Linear values and undone logs are divided by the cell's smallest, which
    stands for one molecule; that restores the counts. Plain values are y, and s is one."""
    base: float = math.e


@dataclass(frozen=True, eq=False)
class _Part:
    """What some blocks add to a pass."""

    profile: Profile
    groups: Ints | slice
    genes: Ints | slice
    arrays: dict[tuple[int, str], Floats]
    """By the number of the reading and a name. Each is groups x genes, or a number for each of all groups."""


def tally_totals(blocks: Pass, groups: Ints) -> tuple[Floats, Profile]:
    """Groups x genes: the cells of each group added up."""
    whole = _run(blocks, groups, partial(_totals, groups=groups))
    return whole.arrays[0, "total"], whole.profile


def tally_sums(blocks: Pass, groups: Ints, readings: Sequence[Reading]) -> tuple[list[Sums], Profile]:
    """The sums of each group, as each of `readings` gives them."""
    known = [_sizes_of_cells(blocks, len(groups), reading) for reading in readings]
    whole = _run(blocks, groups, partial(_sums, groups=groups, readings=readings, known=known))
    arrays, tallies = whole.arrays, []
    for i in range(len(readings)):
        of_genes = [arrays[i, name] for name in Sums._fields[:4]]
        of_cells = [arrays[i, name][:, None] - arrays.get((i, f"no {name}"), 0) for name in Sums._fields[4:]]
        tallies.append(Sums(*of_genes, *of_cells))
    return tallies, whole.profile


def _run(blocks: Pass, groups: Ints, summarise: partial[_Part]) -> _Part:
    return blocks.reduce(summarise, partial(_merge, shape=(groups.max() + 1, len(blocks.expression.genes))))


@np.errstate(all="ignore")  # Infinite values end as NaN, which sets the gene aside.
def _merge(parts: Iterable[_Part], shape: tuple[int, int]) -> _Part:
    arrays: dict[tuple[int, str], Floats] = {}
    profile = Profile()
    for part in parts:
        profile += part.profile
        for name, values in part.arrays.items():
            if name not in arrays:
                arrays[name] = np.zeros(shape[: values.ndim])
            if values.ndim == 1:
                arrays[name] += values
            else:
                for group, row in zip(np.arange(shape[0])[part.groups], values, strict=True):
                    arrays[name][group, part.genes] += row
    return _Part(profile, slice(None), slice(None), arrays)


def _in_order(block: Block, groups: Ints) -> tuple[Entries, Ints]:
    """The block's entries with the cells of each group together, and those cells."""
    values, cells = block.values, block.cells
    cells = np.arange(cells.start, cells.stop) if isinstance(cells, slice) else cells
    if getattr(values, "format", None) != "csc" and (np.diff(groups[cells]) < 0).any():
        order = np.argsort(groups[cells], kind="stable")
        values, cells = values[order], cells[order]
    return Entries(values, groups[cells]), cells


@np.errstate(all="ignore")
def _totals(block: Block, groups: Ints) -> _Part:
    entries, _ = _in_order(block, groups)
    arrays = {(0, "total"): entries.by_group(entries.stored.astype(float))}
    return _Part(Profile.of(block.values), entries.groups, block.genes, arrays)


@np.errstate(all="ignore")
def _sums(block: Block, groups: Ints, readings: Sequence[Reading], known: Sequence[Floats | None]) -> _Part:
    (entries, cells), profile = _in_order(block, groups), Profile.of(block.values)
    detected = entries.by_group((entries.stored > 0).astype(np.float32))
    arrays: dict[tuple[int, str], Any] = {}
    for i, (reading, sizes) in enumerate(zip(readings, known, strict=True)):
        y = _unlogged(entries, reading)
        sizes = _sizes(entries, y, reading, profile) if sizes is None else sizes[:, cells]
        per_unit, depth = _scales(sizes, reading)
        if per_unit is not None:
            y *= entries.of_cells(per_unit)
        of_cells = {"cells": np.ones(len(depth)), "depth": depth, "depth_squares": depth**2}
        found: dict[str, Any] = {"detected": detected}
        if not profile.finite and (missing := np.isnan(entries.stored)).any():
            y[missing] = 0
            found |= {f"no {n}": entries.by_group(missing * entries.of_cells(x)) for n, x in of_cells.items()}
        found["total"] = entries.by_group(y)
        found["cross"] = entries.by_group(y * entries.of_cells(depth))
        found["squares"] = entries.by_group(np.square(y, out=y))
        # Where a cell's genes lie in several blocks, the first of them counts the cell.
        found |= {
            n: np.bincount(groups[cells], x * block.leads, groups.max() + 1) for n, x in of_cells.items()
        }
        arrays |= {(i, name): values for name, values in found.items()}
    return _Part(profile, entries.groups, block.genes, arrays)


def _unlogged(entries: Entries, reading: Reading) -> Floats:
    y = entries.stored.astype(float)
    if reading.kind == "logs":
        if reading.base != math.e:
            y *= math.log(reading.base)
        np.exp(y, out=y)  # Faster than expm1, and no count is small enough to need that.
        y -= 1
    return y


def _sizes(entries: Entries, y: Floats, reading: Reading, profile: Profile) -> Floats:
    """Each cell's total, its number of positive values and the smallest of them, as far as needed."""
    y = y if profile.finite else np.nan_to_num(y, posinf=0, neginf=0)
    total = entries.by_cell(np.add, y, 0.0)
    if reading.kind in ("counts", "plain"):
        return total[None]
    positive = y > 0
    least = entries.by_cell(np.minimum, y if positive.all() else np.where(positive, y, np.inf), np.inf)
    return np.stack([total, entries.by_cell(np.add, positive.astype(float), 0.0), least])


def _scales(sizes: Floats, reading: Reading) -> tuple[Floats | None, Floats]:
    """What each cell's values are multiplied by, and its depth."""
    if reading.kind in ("counts", "plain"):
        return None, sizes[0] if reading.kind == "counts" else np.ones(sizes.shape[1])
    total, count, least = sizes
    per_unit = 1 / np.fmax(least, total / count / MOST_MEAN_COUNT)
    # Logs keep the normalisation that they were given, whichever genes have been dropped since.
    return per_unit, per_unit if reading.kind == "logs" else total * per_unit


def _sizes_of_cells(blocks: Pass, n_cells: int, reading: Reading) -> Floats | None:
    """`_sizes` from a pass of its own, where no block holds whole cells."""
    if reading.kind == "plain" or not blocks.splits_cells:
        return None
    return blocks.reduce(partial(_block_sizes, reading=reading), partial(_merge_sizes, n_cells=n_cells))[1]


@np.errstate(all="ignore")
def _block_sizes(block: Block, reading: Reading) -> tuple[Ints | slice, Floats]:
    entries = Entries(block.values, np.zeros(block.values.shape[0], np.intp))
    return block.cells, _sizes(entries, _unlogged(entries, reading), reading, Profile.of(block.values))


def _merge_sizes(parts: Iterable[tuple[Ints | slice, Floats]], n_cells: int) -> tuple[Ints | slice, Floats]:
    whole = np.repeat([[0.0], [0.0], [np.inf]], n_cells, axis=1)
    for cells, sizes in parts:
        for row, values, merge in zip(whole, sizes, (np.add, np.add, np.minimum), strict=False):
            row[cells] = merge(row[cells], values)
    return slice(None), whole
