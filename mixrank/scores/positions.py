"""The distribution of each gene's true position, with no sampling.

Given that a gene's size falls on a step of the ladder, the number of other genes above it is a sum of
independent Bernoulli variables. Its distribution comes from their characteristic functions.
"""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.scores.sizes import Ladder

_BINS = 16
"""On each step, genes are grouped by their probability of lying above it."""
_FREQUENCIES = 12


def top_probability(ladder: Ladder, k: int) -> Floats:
    """The probability of being differential with fewer than `k` genes above."""

    def undecided(ladder: Ladder) -> Flags:
        expected, margin = ladder.expected, 4.5 * np.sqrt(ladder.variance) + 2
        return ((expected - margin)[:-1] < k) & ((expected + margin)[1:] > k)

    def too_wide(ladder: Ladder) -> Flags:
        sd = np.sqrt(ladder.variance)
        return undecided(ladder) & (np.diff(ladder.expected) > 0.15 + np.minimum(sd[1:], sd[:-1]) / 2)

    def undecided_part(ladder: Ladder) -> Ladder:
        steps = np.flatnonzero(undecided(ladder))
        return ladder.part(steps[0], steps[-1] + 1)

    if not undecided(ladder).any():
        return ladder.above[-1]
    ladder = undecided_part(undecided_part(ladder).refined(too_wide))
    table, rows = _others_above_cdf(ladder, np.array([k - 1]))
    return ladder.above[0] + np.sum(np.diff(ladder.above, axis=0) * table.take(rows), axis=0)


def position_quantiles(ladder: Ladder, levels: tuple[float, ...]) -> list[Floats]:
    """Quantiles of the position, unrounded. One past the differential genes stands for all later ones."""
    expected = ladder.expected
    beyond = expected[-1] + np.sqrt(ladder.variance[-1]) * np.arange(1, 5)
    grid = np.unique(np.r_[-1, 0, np.floor(expected + 1e-6), np.ceil(beyond)])
    table, rows = _others_above_cdf(ladder, grid)
    mass, starts = np.diff(ladder.above, axis=0), rows * len(grid)
    after_all = expected[-1] - ladder.above[-1]

    quantiles = []
    for level in levels:
        others = after_all.copy()
        genes = np.flatnonzero(ladder.above[-1] >= level)
        others[genes] = _invert(table, starts.take(genes, axis=1), mass.take(genes, axis=1), grid, level)
        quantiles.append(1 + others)
    return quantiles


def _invert(table: Floats, starts: Ints, mass: Floats, grid: Floats, level: float) -> Floats:
    """Bisect the grid for the count at which each gene's CDF reaches `level`."""
    n_genes = mass.shape[1]
    low, high = np.zeros(n_genes, dtype=np.intp), np.full(n_genes, len(grid) - 1)
    at_low, at_high = np.zeros(n_genes), mass.sum(axis=0)
    for _ in range(int(np.ceil(np.log2(len(grid))))):
        middle = (low + high + 1) // 2
        cdf = np.einsum("sg,sg->g", table.take(starts + middle), mass)
        short = (cdf < level) & (middle < high)
        low, at_low = np.where(short, middle, low), np.where(short, cdf, at_low)
        high, at_high = np.where(short, high, middle), np.where(short, at_high, cdf)
    jump = np.maximum(at_high - at_low, 1e-12)
    share = np.clip((level - at_low) / jump, 0, 1)
    # A gene that lies wholly within one gap of the grid may be anywhere in it, so its interval takes it all.
    share += (round(level) - share) * jump**2
    return grid[low] + np.maximum(share, 1e-3) * (grid[high] - grid[low])


def _others_above_cdf(ladder: Ladder, grid: np.ndarray) -> tuple[Floats, Ints]:
    """P(at most x other genes lie above), for each x of the grid.

    Returns a table of (steps x bins) x grid, and for each step and gene its row of that table.
    """
    chance = (ladder.above[1:] + ladder.above[:-1]) / 2
    shape = len(chance), _BINS
    rows = np.minimum((chance * _BINS).astype(np.intp), _BINS - 1) + _BINS * np.arange(shape[0])[:, None]
    members, expected = (
        np.bincount(rows.ravel(), part.ravel(), shape[0] * _BINS).reshape(shape)
        for part in (np.tile(ladder.counts, len(chance)), ladder.counts * chance)
    )
    members = np.ceil(members - 1e-6)
    chance = np.minimum(expected / np.maximum(members, 1), 1)

    # The inversion below is exact within one period of the count. A period of 12 sd covers all of it, and
    # leaves nothing at the frequencies that are left out.
    mean = np.rint(expected.sum(axis=1, keepdims=True))
    sd = np.sqrt(np.sum(expected * (1 - chance), axis=1, keepdims=True))
    period = _FREQUENCIES * np.maximum(sd, 2)
    frequencies = 2 * np.pi * (np.arange(_FREQUENCIES) + 0.5) / period

    one_gene = 1 + chance[..., None] * np.expm1(1j * frequencies)[:, None]
    logs = np.log(np.abs(one_gene)) + 1j * np.angle(one_gene)
    others = np.exp(members[:, None] @ logs) / one_gene
    x = np.clip(grid, mean - period // 2, mean + period // 2)
    # The frequencies are the odd multiples of the first, so one exponential serves all.
    wave = np.exp(-1j * frequencies[:, :1] * (x + 0.5))
    kernel = np.cumprod(np.stack([wave, *[wave * wave] * (_FREQUENCIES - 1)], axis=1), axis=1)
    others /= (period * np.sin(frequencies / 2))[:, None]
    return np.clip(0.5 - (others @ kernel).imag, 0, 1).reshape(-1, len(grid)), rows
