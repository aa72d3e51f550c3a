"""How much each sample and each group varies, over all genes (after Ritchie et al. 2006)."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.linear.basis import LinearModel
from mixrank.linear.least_squares import Solver, reciprocal
from mixrank.linear.lookalikes import lookalikes
from mixrank.linear.readings import Readings, typical_weights, weighted_sum

_LEAST = np.log(2)
"""Sound samples differ this much in variance, and a weight for less would gain little even if right."""
_CHANCE_SDS = 5.0
_FENCE, _FENCE_SAMPLES = 3.0, 10
"""In upper quartiles of the log excess; less with few samples, whose quartile one fault can move."""
_DOUBTED = 20.0
"""The least excess of a sample that lies with another group."""
_STEPS = 6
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

    def solver(log_variances: Floats) -> Solver:
        return Solver(model, readings.weights * np.exp(-log_variances)[:, None], subject_variance)

    n_samples, sizes = len(groups), np.bincount(groups)
    free, freedom = _reml(
        readings.values, solver, np.zeros(n_samples), np.zeros(n_samples), np.arange(n_samples)
    )
    free -= np.median(free)
    typical = group_medians(free, groups)
    above = free - typical.clip(0)[groups]

    limit, by_chance = np.full(n_samples, _LEAST), 0.0
    if max(above.max(), np.ptp(typical)) > _LEAST:
        chance = _chance_spread(readings.values, solver(free), free) / freedom.clip(0.5)
        by_chance = float(np.median(chance) / np.sqrt(max(sizes.min() - 1, 1)))
        # Where many samples stand out, they are a part of the population, and no fault to be weighted away.
        fence = _FENCE * np.quantile(above, 0.75, method="lower") / np.sqrt(1 + _FENCE_SAMPLES / n_samples)
        limit = np.maximum(chance, fence).clip(_LEAST, _LARGEST)
    excess = above.clip(limit) - limit**2 / above.clip(limit)

    misplaced = lookalikes(readings, solver(above.clip(0)), groups, above)
    # In a group of three, one sample too often lies with the other group by chance.
    doubted = np.isin(np.arange(n_samples), list(misplaced)) & (sizes[groups] > 3)
    excess[doubted] = above[doubted].clip(0)

    # Two groups of one size have the right error under a pooled variance, so only a clear gap counts there.
    matched = len(sizes) == 2 and sizes.max() <= 1.2 * sizes.min() and np.ptp(typical) < limit.max()
    measured = taken = np.ones(len(sizes))
    if len(sizes) > 1 and not matched and np.ptp(typical) >= by_chance:
        levels, df = _reml(readings.values, solver, excess, typical, groups)
        pooled = np.average(np.exp(levels), weights=df.clip(1e-9))
        measured = np.where(df > 0.1, np.exp(levels), pooled)
        taken = np.maximum(measured, (2 * df * measured + pooled) / (2 * df + 1))
    of_group = taken[groups] / np.median(np.exp(excess) * taken[groups])
    return SampleVariances(np.exp(excess), of_group, (taken / measured)[groups], misplaced, doubted)


def _reml(
    values: Floats, solver: Callable[[Floats], Solver], fixed: Floats, start: Floats, sets: Ints
) -> tuple[Floats, Floats]:
    """The log variance that each set of samples has beyond `fixed`, and the set's degrees of freedom."""
    levels = start
    for _ in range(_STEPS):
        found, df, gain = _squares(values, solver(fixed + levels[sets]))
        found, df = (np.bincount(sets, part).astype(float).clip(0) for part in (found, df))
        # A set that is fitted exactly tells nothing, and stays where it is.
        step = gain * np.log((found + 1e-6) / (df + 1e-6)) / df.clip(0.7, 1)
        levels = (levels + step - np.mean(levels + step)).clip(-_LARGEST, _LARGEST)
        if np.ptp(step) < 0.1:
            break
    return levels, df


def group_medians(values: Floats, groups: Ints) -> Floats:
    ordered, sizes = values[np.lexsort((values, groups))], np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    return (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2


def _chance_spread(values: Floats, solver: Solver, free: Floats) -> float:
    """How far a sound sample's log variance can stray, given that genes move together.

    Among G independent genes a log variance errs by sqrt(2 / G), and a correlation between two samples'
    residuals by sqrt(1 / G). So the correlations tell how many independent genes the study is worth.
    """
    n_samples = len(free)
    chosen = np.argsort(free)[np.linspace(0, n_samples - 1, min(n_samples, _MOST_SAMPLES)).astype(np.intp)]
    typical = Solver(solver.model, typical_weights(solver.weights), solver.subject_variance)
    residuals = (solver.own_part(solver.solve(values).residuals) * np.sqrt(solver.weights))[chosen]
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
