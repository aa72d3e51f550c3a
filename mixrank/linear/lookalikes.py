"""Samples that resemble another group more than their own."""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Ints
from mixrank.linear.basis import membership
from mixrank.linear.calibration import Calibration
from mixrank.linear.least_squares import Solver, reciprocal
from mixrank.linear.normalisation import steadied
from mixrank.linear.readings import Readings

_CLOSER = 1.5
"""How many times smaller a sample's squared distance to another group must be than that to its own."""


def lookalikes(calibration: Calibration, groups: Ints) -> dict[int, int]:
    """For each such sample, the group that it resembles. Distances are in each gene's residual SDs."""
    sizes, excess = np.bincount(groups), calibration.measured.excess
    suspects = np.flatnonzero((excess > 1) & (sizes[groups] > 1))
    if len(sizes) < 2 or not len(suspects):
        return {}
    values, weights, _ = calibration.readings
    trust = 1 / excess[:, None]
    solver = Solver(calibration.typical.model, weights * trust, calibration.subject_variance)
    residuals = solver.solve(values).residuals
    variance = steadied((solver.whitened(residuals) ** 2).sum(axis=0), solver.df)
    members, seen = membership(groups, len(sizes)), weights > 0
    totals = members @ (seen * trust)
    means = members @ (seen * trust * values) * reciprocal(totals)
    means -= Readings(means, totals).means()
    trusted = (members @ trust)[:, 0]

    own, suspect_trust = groups[suspects], trust[suspects, 0]
    mates = trusted[own] - suspect_trust
    precision = weights[suspects] / variance * (totals > 0).all(axis=0)
    residuals = solver.own_part(residuals)[suspects]
    # Each distance is divided by what it would be for a member: one, plus the variance of the mean.
    to_own = (precision * residuals**2).sum(axis=1) * (trusted[own] / mates) ** 2 / (1 + 1 / mates)
    position = residuals + means[own]
    to_others = (precision * position**2).sum(axis=1, keepdims=True) + precision @ means.T**2
    to_others = (to_others - 2 * (precision * position) @ means.T) / (1 + 1 / trusted)
    to_others[np.arange(len(own)), own] = np.inf
    to_others[:, sizes < 2] = np.inf
    closer = to_own > _CLOSER * to_others.min(axis=1)
    return dict(zip(suspects[closer].tolist(), to_others.argmin(axis=1)[closer].tolist(), strict=True))
