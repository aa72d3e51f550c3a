"""One side of a comparison of cells, from the sums of its batches."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mixrank.core.arrays import Floats


class Sums(NamedTuple):
    """Batches x genes: sums over cells of their values y and depths s.

    The last three have one column for all genes, unless values are missing.
    """

    total: Floats
    """Of y."""
    squares: Floats
    """Of y * y."""
    cross: Floats
    """Of y * s."""
    detected: Floats
    """The number of cells with y > 0."""
    cells: Floats
    depth: Floats
    """Of s."""
    depth_squares: Floats

    def shares(self) -> Floats:
        """Of the cells of all batches that express each gene."""
        return self.detected.sum(axis=0) / self.cells.sum(axis=0)


class Side(NamedTuple):
    """Each gene's level on one side is `total / depth`."""

    total: Floats
    variance: Floats
    """Of `total`, from the scatter of the cells around their batch's level."""
    depth: Floats
    cell_depth: Floats
    """The depth of the cell that a typical molecule comes from."""
    df: Floats


class Contrast(NamedTuple):
    """What two sides give for each gene."""

    estimate: Floats
    se: Floats
    df: Floats
    level: Floats
    """Of both sides together."""
    shift: float | None = None
    """What was taken from every estimate, if they were centred."""


def matched_sides(case: Sums, reference: Sums) -> tuple[Side, Side]:
    """Pool the batches with the same weights on both sides (Mantel and Haenszel 1959)."""
    weight = np.nan_to_num(case.depth * reference.depth / (case.depth + reference.depth))
    return _pooled(case, weight), _pooled(reference, weight)


def _pooled(sums: Sums, weight: Floats) -> Side:
    per_depth = np.divide(1, sums.depth, out=np.zeros_like(sums.depth), where=sums.depth > 0)
    level = sums.total * per_depth
    scatter = np.maximum(sums.squares - level * (2 * sums.cross - level * sums.depth_squares), 0)
    # With equal depths, this is n / (n - 1). A batch of one cell has no scatter.
    leverage = sums.depth_squares * per_depth**2
    unbiased = np.divide(1, 1 - leverage, out=np.zeros_like(leverage), where=leverage < 1 - 1e-9)
    # Scaled so that the weighted total of Poisson counts still has its mean as its variance.
    share = weight * per_depth
    share *= weight.sum(axis=0) / (share * weight).sum(axis=0)
    depth = (share * sums.depth).sum(axis=0)
    return Side(
        (share * sums.total).sum(axis=0),
        (share**2 * unbiased * scatter).sum(axis=0),
        depth,
        (share**2 * sums.depth_squares).sum(axis=0) / depth,
        ((sums.cells - 1) * (weight > 0)).sum(axis=0),
    )
