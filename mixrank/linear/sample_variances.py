"""How much each sample and each group varies, over all genes (after Ritchie et al. 2006)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.linear.basis import LinearModel, membership
from mixrank.linear.least_squares import Solver, reciprocal
from mixrank.linear.lookalikes import lookalikes
from mixrank.linear.readings import Readings, typical_weights, weighted_sum

_LEAST = np.log(2)
"""Sound samples differ this much in variance, and a weight for less would gain little even if right."""
_CHANCE_SDS = 3.5
_FENCE, _FENCE_SAMPLES = 3.0, 10
"""In upper quartiles of the log excess; less with few samples, whose quartile one fault can move."""
_DOUBTED = 20.0
_MOST_SAMPLES = 40
_LARGEST = np.log(1e4)


class SampleVariances(NamedTuple):
    """For each sample. Its variance is `excess * of_group`, whose median is one."""

    excess: Floats
    """Over that of a typical sample of its group; one for most."""
    of_group: Floats
    caution: Floats
    """The factor by which `of_group` is taken larger than it was measured."""
    lookalikes: dict[int, int]
    """For a sample that lies with another group, that group."""
    doubted: Flags
    """Those of them whose error, though small in most genes, is the whole effect in the genes that matter."""

    @property
    def total(self) -> Floats:
        return np.maximum(self.excess, _DOUBTED * self.doubted) * self.of_group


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
    chance = 0.0
    if above.max() > _LEAST:
        chance = _chance_spread(readings, model, free, subject_variance)
    # Where many samples stand out, they are a part of the population, and no fault to be weighted away.
    fence = (
        _FENCE * np.quantile(above, 0.75, method="lower") * np.sqrt(len(free) / (len(free) + _FENCE_SAMPLES))
    )
    limit = np.maximum(chance / expected.clip(0.5), fence).clip(_LEAST, _LARGEST)
    excess = above.clip(limit) - limit**2 / above.clip(limit)
    solver = Solver(model, readings.weights * np.exp(-above.clip(0))[:, None], subject_variance)
    misplaced = lookalikes(readings, solver, groups, above)
    # In a group of three, one sample too often lies with the other group by chance.
    doubted = np.isin(np.arange(len(groups)), list(misplaced)) & (np.bincount(groups)[groups] > 3)
    excess[doubted] = above[doubted].clip(0)
    levels = typical if len(typical) > 1 else np.zeros(1)
    df, members = np.ones(1), membership(groups)
    for _ in range(3 * (len(levels) > 1)):
        found, expected, gain = squares(excess + levels[groups])
        df = members @ expected
        step = gain * _log_ratio(members @ found, df)
        levels = (levels + step).clip(-_LARGEST, _LARGEST)
        if np.ptp(step) < 0.05:
            break

    measured = np.exp(levels)
    pooled = (df @ measured + 1e-9) / (df.sum() + 1e-9)
    measured = np.where(df > 0.1, measured, pooled)
    taken = np.maximum(measured, (2 * df * measured + pooled) / (2 * df + 1))
    of_group = taken[groups] / np.median(np.exp(excess) * taken[groups])
    return SampleVariances(np.exp(excess), of_group, (taken / measured)[groups], misplaced, doubted)


def group_medians(values: Floats, groups: Ints) -> Floats:
    ordered, sizes = values[np.lexsort((values, groups))], np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    return (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2


def _chance_spread(readings: Readings, model: LinearModel, free: Floats, subject_variance: float) -> float:
    """How far a sound sample's log variance can stray, given that genes move together.

    Among G independent genes a log variance errs by sqrt(2 / G), and a correlation between two samples'
    residuals by sqrt(1 / G). So the correlations tell how many independent genes the study is worth.
    """
    n_samples = len(free)
    chosen = np.argsort(free)[np.linspace(0, n_samples - 1, min(n_samples, _MOST_SAMPLES)).astype(np.intp)]
    weights = readings.weights * np.exp(-free)[:, None]
    solver, typical = (Solver(model, w, subject_variance) for w in (weights, typical_weights(weights)))
    residuals = (solver.own_part(solver.solve(readings.values).residuals) * np.sqrt(weights))[chosen]
    residuals *= np.sqrt(reciprocal(np.einsum("sg,sg->g", residuals, residuals)))
    found = residuals @ residuals.T
    root = np.sqrt(typical.weights)
    pulses = (np.arange(n_samples)[:, None] == chosen) / root
    expected = (typical.own_part(typical.solve(pulses).residuals) * root)[chosen]
    df = np.trace(expected)
    # The matrix's free entries, less those that the variances were fitted to.
    n_free = (df**2 + (expected**2).sum()) / 2 - min(len(chosen), df + 2)
    if n_free < 0.5 or not found.any():
        return np.inf
    misfit = ((found * (df / np.trace(found)) - expected) ** 2).sum() * (1 + 2 / df) ** 2
    return float(_CHANCE_SDS * np.sqrt(misfit / n_free))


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
