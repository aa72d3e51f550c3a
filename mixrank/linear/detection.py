"""Whether low values go missing, and what a missing value then says (after Li and Smyth 2023).

In sample s, a gene at level m is too low to be seen with probability Phi((limit[s] - m) / width), and
otherwise goes missing with probability chance[s]. Arrays are samples x genes.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, ndtr, stdtrit

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.linear.basis import membership
from mixrank.linear.least_squares import reciprocal
from mixrank.linear.readings import Readings, SolverFor

_BINS = 24
_CHANCES = np.array([0.001, 0.004, 0.015, 0.04, 0.08, 0.15, 0.25, 0.4, 0.6])
_WIDTHS = np.geomspace(0.1, 2.5, 10)
_LIMITS = np.linspace(-5, 3, 41)
"""The grids of the curve's parameters; the last two in SDs of the genes' levels, from their mean."""
_LEAST_TREND = 5.0
"""The z-score of the slope of missingness on level that counts as evidence."""
_MOST_BY_CHANCE = 0.2
"""Of the abundant genes that a group wholly lacks, the largest share that chance may explain."""
_MODERATED_DF = 20
"""About what a moderated error has. Its t tails would discount the evidence of an absence a second time."""
_LARGEST_T = 10.0
"""A drop out of sight may be far larger than it need be, so its error is at least its size over this."""
_NEWTON_STEPS = 4


@dataclass(frozen=True, eq=False)
class Detection:
    limits: Floats
    """Samples x 1, as `chances` is."""
    chances: Floats
    width: float
    level_sd: float
    groups: Ints
    absence_tells: Flags
    """For each group, whether an abundant gene that all its samples lack is low there."""

    def estimate(
        self, readings: Readings, variance: Floats, typical_variance: float, solver_for: SolverFor
    ) -> tuple[Floats, Floats]:
        """The estimates and unscaled errors of genes with these residual variances, missing values counted.

        Each missing value enters as the working response of its log likelihood, so that least squares takes
        Newton steps. A group with no value at all has only an upper bound. A wide prior around the gene's
        level in the other samples then gives the smallest drop that explains the absence, and the drop's
        error is set by how unlikely the absence would be without one.
        """
        seen = np.broadcast_to(readings.weights > 0, readings.values.shape)
        sums, counts = (part[self.groups] for part in _by_group(readings, self.groups))
        absent, sizes = counts == 0, np.bincount(self.groups)[self.groups, None]
        elsewhere = Readings(readings.values, seen.astype(float)).means()
        level = np.where(absent, elsewhere, sums * reciprocal(counts))
        # The curve was learnt on typical genes, whose noise blurred both the values and their level.
        width = np.sqrt(max(self.width**2 - 2 * typical_variance, self.width**2 / 4) + variance)
        low = ndtr((self.limits - level) / width)
        missed = low + self.chances * (1 - low)
        all_missed = np.exp(membership(self.groups) @ np.log(missed))
        t = -stdtrit(_MODERATED_DF, all_missed.clip(1e-12) / 2).clip(-_LARGEST_T, -0.1)[self.groups]
        low /= missed
        low = np.where(absent & self.absence_tells[self.groups, None], 1, low * (~absent | (low > 0.5)))
        prior = absent * (low > 0) / (sizes * self.level_sd**2)
        # The likelihood of a missing value is in absolute units, whatever its sample's weight.
        unit = variance / solver_for(np.ones((len(seen), 1))).weights

        level = np.where(absent, np.minimum(level, self.limits), level)
        for _ in range(_NEWTON_STEPS):
            below = (self.limits - level) / width
            hazard = np.sqrt(2 / np.pi) / erfcx(-below.clip(-30, 6) / np.sqrt(2))
            curvature = low * (hazard * (hazard + below)).clip(0, 1) / width**2 + prior
            slope = prior * (elsewhere - level) - low * hazard / width
            curvature *= curvature * self.level_sd**2 > 1e-4
            values = np.where(seen, readings.values, level + slope * reciprocal(curvature))
            error = (np.abs(elsewhere - values) / t).clip(width / 2)
            curvature = np.where(prior > 0, 1 / (sizes * error**2), curvature)
            solver = solver_for(np.where(seen, readings.weights, curvature * unit))
            estimates, residuals = solver.solve(values)
            level = np.where(curvature > 0, values - solver.own_part(residuals), level)
        return estimates, solver.unscaled_se


def learn_detection(readings: Readings, groups: Ints) -> Detection | None:
    """The detection curves, or None if low values go missing no more often than high ones.

    Whether a value is missing is regressed on the mean of the gene's other values in the same group. The
    value's own size never enters, so one that is missing at random cannot pass for a low one.
    """
    seen = readings.weights > 0
    if seen.all():
        return None
    group_sums, group_counts = _by_group(readings, groups)
    others = group_counts[groups] - seen
    known = others > 0
    levels = ((group_sums[groups] - readings.values * seen) * reciprocal(others))[known]
    if len(levels) < 2 or not (sd := float(levels.std())):
        return None
    mean, missing = float(levels.mean()), ~seen[known]
    scores = np.zeros(seen.shape)
    scores[known] = (levels - mean) / sd
    # Each gene is one observation, since a gene's values may go missing together for reasons of its own.
    trend = (scores * (~seen - ((~seen & known).sum(axis=1) * reciprocal(known.sum(axis=1)))[:, None])).sum(
        axis=0
    )
    if -trend.sum() <= _LEAST_TREND * np.sqrt((trend**2).sum()):
        return None

    bins = ((scores[known].clip(-3, 2.999) + 3) * (_BINS / 6)).astype(np.intp)
    centres = np.bincount(bins, scores[known], _BINS) * reciprocal(np.bincount(bins, minlength=_BINS))
    cells = (np.nonzero(known)[0] * 2 + missing) * _BINS + bins
    table = np.bincount(cells, minlength=len(seen) * 2 * _BINS).reshape(len(seen), -1).astype(float)
    width = max(_WIDTHS, key=lambda width: _log_likelihoods(table, centres, width).max(axis=1).sum())
    posterior = _log_likelihoods(table, centres, width)
    posterior = np.exp(posterior - posterior.max(axis=1, keepdims=True))
    posterior = (posterior / posterior.sum(axis=1, keepdims=True)).reshape(len(seen), len(_LIMITS), -1)
    limits, chances = mean + sd * posterior.sum(axis=2) @ _LIMITS, posterior.sum(axis=1) @ _CHANCES

    gene_levels = group_sums.sum(axis=0) * reciprocal(group_counts.sum(axis=0))
    abundant = (gene_levels > np.median(limits) + sd * width) & (group_counts.sum(axis=0) > 1)
    by_chance = abundant.sum() * np.exp(np.bincount(groups, np.log(chances)))
    tells = by_chance < _MOST_BY_CHANCE * ((group_counts == 0) & abundant).sum(axis=1).clip(1)
    return Detection(limits[:, None], chances[:, None], sd * width, sd, groups, tells)


def _log_likelihoods(table: Floats, centres: Floats, width: float) -> Floats:
    """Samples x (limits x chances). `table` has each sample's seen values by bin, then the missing."""
    detected = ndtr((centres - _LIMITS[:, None, None]) / width) * (1 - _CHANCES[:, None])
    return table @ np.log(np.dstack([detected + 1e-4, 1 - detected])).reshape(-1, 2 * _BINS).T


def _by_group(readings: Readings, groups: Ints) -> tuple[Floats, Floats]:
    """Groups x genes: the sums of the values that were seen, and their numbers."""
    seen = (readings.weights > 0).astype(float)
    members = membership(groups)
    return members @ (readings.values * seen), members @ seen
