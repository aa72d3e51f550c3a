"""Samples that lie with another group, where the groups are otherwise clearly apart."""

from __future__ import annotations

import numpy as np
from scipy.special import stdtrit

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.linear.basis import membership
from mixrank.linear.least_squares import Solver, reciprocal
from mixrank.linear.normalisation import steadied
from mixrank.linear.readings import Readings

_MOST_SUSPECTS = 20
_CLEAREST = 0.99
_CLEAR = 0.995
"""The chance with which a sound sample must lie on its own side of the midpoint between two groups."""


def lookalikes(readings: Readings, solver: Solver, groups: Ints, excess: Floats) -> dict[int, int]:
    """For each such sample, the group that it lies with. `excess` is the log variance over its group's."""
    sizes = np.bincount(groups)
    # Such a sample is far from its own group, and so has been found noisier than that.
    suspects = np.argsort(-excess)[:_MOST_SUSPECTS]
    suspects = suspects[(excess[suspects] > 0.05) & (sizes[groups[suspects]] > 2)]
    if np.count_nonzero(sizes > 1) < 2 or not len(suspects):
        return {}
    positions, means = _positions(readings, solver, groups)
    distances = (means**2).sum(axis=1) - 2 * positions[suspects] @ means.T
    distances[np.arange(len(suspects)), groups[suspects]] = distances[:, sizes < 2] = np.inf
    pairs = np.unique(np.sort([groups[suspects], distances.argmin(axis=1)], axis=0), axis=1)

    found = {}
    for first, second in pairs.T.tolist():
        samples = np.flatnonzero((groups == first) | (groups == second))
        in_first = groups[samples] == first
        for place in _misplaced(positions[samples], in_first):
            found[int(samples[place])] = second if in_first[place] else first
    return found


def _positions(readings: Readings, solver: Solver, groups: Ints) -> tuple[Floats, Floats]:
    """The samples, rid of covariates, and the groups' means; in each gene's residual SDs."""
    values, weights, _ = readings
    residuals = solver.solve(values).residuals
    variance = steadied((solver.whitened(residuals) ** 2).sum(axis=0), solver.df)
    members = membership(groups)
    totals = members @ solver.weights
    means = members @ (solver.weights * values) * reciprocal(totals)
    means = (means - Readings(means, totals).means()) * (totals > 0)
    scale = np.sqrt(solver.weights.mean(axis=0) / variance / values.shape[1])
    return (solver.own_part(residuals) + means[groups]) * (weights > 0) * scale, means * scale


def _misplaced(positions: Floats, in_first: Flags) -> Ints:
    nobody = np.zeros(0, dtype=np.intp)
    kept = _sides(positions, in_first, np.ones(len(positions), dtype=bool)) > 0
    if kept.all() or kept.mean() < 0.75 or min((kept & in_first).sum(), (kept & ~in_first).sum()) < 2:
        return nobody
    sides = _sides(positions, in_first, kept)
    typical = sides[kept].mean()
    # Among independent genes a side errs by about 2 / sqrt(genes), however closely a few samples agree.
    spread = max(sides[kept].std(ddof=1), 2 / np.sqrt(positions.shape[1]))
    if typical < stdtrit(kept.sum() - 1, _CLEAR) * spread:
        return nobody
    # Noise that many genes share can follow the groups by chance. A wrong label shows in the clearest too.
    gaps = np.abs(positions[kept & in_first].mean(axis=0) - positions[kept & ~in_first].mean(axis=0))
    clearest = _sides(positions[:, gaps >= np.quantile(gaps, _CLEAREST)], in_first, kept)
    return np.flatnonzero(~kept & (sides < -typical / 3) & (clearest < 0))


def _sides(positions: Floats, in_first: Flags, kept: Flags) -> Floats:
    """How much nearer each sample is to its own group's true mean than to the other's, in squared distance.

    Only products of two different samples enter, so that neither noise nor a group's size gives a bias.
    """
    squares, nearness = np.einsum("sg,sg->s", positions, positions), []
    for members in (in_first & kept, ~in_first & kept):
        total, size = members @ positions, members.sum()
        with_members = (positions @ total - members * squares) / (size - members)
        nearness.append(2 * with_members - with_members[members].mean())
    return np.where(in_first, 1, -1) * (nearness[0] - nearness[1])
