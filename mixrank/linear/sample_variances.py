"""How much each sample and each group varies, over all genes (after Ritchie et al. 2006)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mixrank.core.arrays import Floats, Ints
from mixrank.linear.basis import LinearModel
from mixrank.linear.least_squares import Solver, reciprocal
from mixrank.linear.readings import Readings, weighted_sum

_USUAL = np.log(1.5)
"""Sound samples differ in variance by this much, and weights that follow such differences only overfit."""
_FENCE, _PRIOR_SAMPLES = 3.0, 25
"""A study's own limit is so many times its upper quartile. `_USUAL` counts as so many samples beside it."""
_LARGEST = np.log(1e4)


class SampleVariances(NamedTuple):
    """For each sample. Its variance is `excess * of_group`, whose median is one."""

    excess: Floats
    """Over that of a typical sample of its group; one for most."""
    measured_excess: Floats
    """The same, before it was shrunk."""
    of_group: Floats
    caution: Floats
    """The factor by which `of_group` is taken larger than it was measured."""

    @property
    def total(self) -> Floats:
        return self.excess * self.of_group


def sample_variances(
    readings: Readings, model: LinearModel, groups: Ints, subject_variance: float
) -> SampleVariances:
    """Estimate them by REML, each gene with a factor of its own, and then shrink them.

    Samples that resemble each other, as those of a batch do, look precise though they only share their
    errors. So no sample counts for more than its group's typical one, and a small group that looks quiet is
    not wholly believed.
    """

    def squares(log_variances: Floats) -> tuple[Floats, Floats, float]:
        weights = readings.weights * np.exp(-log_variances)[:, None]
        return _squares(readings.values, Solver(model, weights, subject_variance))

    free = np.zeros(len(groups))
    for _ in range(6):
        found, expected, gain = squares(free)
        step = gain * _log_ratio(found, expected) / expected.clip(0.7)
        free = (free + step - np.median(free + step)).clip(-_LARGEST, _LARGEST)
        if np.abs(step).max() < 0.05:
            break

    typical = group_medians(free, groups)
    above = free - typical.clip(0)[groups]
    # Where many samples stand out, they are a part of the population, and no fault to be weighted away.
    n_free, own_limit = np.count_nonzero(expected > 0.1), _FENCE * max(np.quantile(above, 0.75, method="lower"), 0)
    limit = max(np.sqrt(np.average([_USUAL**2, own_limit**2], weights=[_PRIOR_SAMPLES, n_free])), _USUAL)
    excess = above.clip(limit) - limit**2 / above.clip(limit)
    levels = typical if len(typical) > 1 else np.zeros(1)
    df = np.ones(1)
    for _ in range(3 * (len(levels) > 1)):
        found, expected, gain = squares(excess + levels[groups])
        df = np.bincount(groups, expected)
        step = gain * _log_ratio(np.bincount(groups, found), df)
        levels = (levels + step).clip(-_LARGEST, _LARGEST)
        if np.ptp(step) < 0.05:
            break

    measured = np.exp(levels)
    pooled = (df @ measured + 1e-9) / (df.sum() + 1e-9)
    measured = np.where(df > 0.1, measured, pooled)
    taken = np.maximum(measured, (2 * df * measured + pooled) / (2 * df + 1))
    of_group = taken[groups] / np.median(np.exp(excess) * taken[groups])
    return SampleVariances(np.exp(excess), np.exp(above), of_group, (taken / measured)[groups])


def group_medians(values: Floats, groups: Ints) -> Floats:
    ordered, sizes = values[np.lexsort((values, groups))], np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    return (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2


def _squares(values: Floats, solver: Solver) -> tuple[Floats, Floats, float]:
    """Each sample's mean squared residual, in units of each gene's variance, and what the weights expect.

    Also the factor by which dividing by the gene's own variance has damped any difference between the two.
    """
    residuals = solver.solve(values).residuals
    own = solver.own_part(residuals) ** 2
    if solver.model.has_subjects:
        total = (solver.whitened(residuals) ** 2).sum(axis=0)
    else:
        total = weighted_sum(solver.weights, own)
    # What is left of an exact fit is rounding error.
    telling = (solver.df > 1) & (total > 1e-12 * total.mean())
    if not telling.any():
        return np.zeros(len(values)), np.zeros(len(values)), 1.0
    precision = solver.df * reciprocal(total) * telling
    freedom = (solver.weights > 0) - solver.leverage
    if solver.weights.shape[1] == 1:
        found, expected = solver.weights[:, 0] * (own @ precision) / telling.sum(), freedom[:, 0]
    else:
        found, expected = (
            (solver.weights * own) @ precision / telling.sum(),
            freedom @ telling / telling.sum(),
        )
    return found, expected, min(1 + 2 / expected.sum(), 1.5)


def _log_ratio(found: Floats, expected: Floats) -> Floats:
    """Zero for a sample that is fitted exactly, and so tells nothing."""
    return np.log((found + 1e-6) / (expected.clip(0) + 1e-6))
