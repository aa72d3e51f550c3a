"""Counts as log values with precision weights. Arrays are samples x genes; docs/counts.md has the method.

A count y of mean m has the variance m + dispersion * m^2. Its reading is the working response of a
quasi-likelihood fit, log m + (t(y) - E t(y)) / slope, with t(y) = log(y + 2) in place of y itself. That is
linear in low counts, so that depth gives no bias, and logarithmic in high ones, so that a wild count has no
more say than it has among logs.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.linear.least_squares import reciprocal
from mixrank.linear.readings import Readings, SolverFor, columns, masked, weighted_sum

LN2 = float(np.log(2))
_BEND = 2.0
"""The count at which t turns from linear to logarithmic."""
# For a Poisson count, E t(y) = log(m + BEND) - m / (2 (m + BEND) (m + _BIAS_KNEE)), and its slope in log m is
# m / (m + _SLOPE_KNEE). Both hold for large m, and these two constants make them exact as m goes to zero.
_SLOPE_KNEE = 1 / float(np.log1p(1 / _BEND))
_BIAS_KNEE = 1 / (2 - 2 * _BEND / _SLOPE_KNEE)
_PRIOR_COUNT = 0.5
"""Added, at the mean depth, to the counts that are shown."""
_LEAST_MEANS = 0.4, 5.0
"""Zeros do not show how tiny a mean is. So at the mean depth, a fitted one is no lower than a tenth of the
typical count, held between these, unless the gene's overall mean is."""
_PRIOR_DF = 4.0
"""What the typical dispersion counts for beside a gene's own, in weighting its samples."""
_LEAST_DISPERSION = 1e-4


@dataclass(frozen=True, eq=False)
class Counts:
    """Offsets are log2 library sizes. A count that is not finite, or has no weight, is missing."""

    values: Floats
    weights: Floats | None
    exposures: Floats | None
    """What else than its library each count is relative to, such as a transcript's length."""
    typical_count: float
    """The mean count of the median gene."""
    one_null: bool
    """Whether a gene's overall rate is its rate under no effect, as it is with at most two groups."""
    dispersion: float = 0.1
    """That of a typical gene."""

    def take(self, genes: Ints | slice) -> Self:
        weights, exposures = (
            None if part is None else columns(part, genes) for part in (self.weights, self.exposures)
        )
        return replace(self, values=columns(self.values, genes), weights=weights, exposures=exposures)

    def anchors(self) -> None:
        return None

    def rough(self, offsets: Floats) -> Readings:
        """The readings around each gene's overall rate."""
        return self._around(self._overall(offsets), offsets, self.dispersion)

    def read(self, offsets: Floats, solver_for: SolverFor) -> Readings:
        """The readings around the means that a first fit gives."""
        overall = self._overall(offsets)
        means, own, df = self._first_fit(overall, offsets, solver_for)
        dispersion = (df * own.clip(0) + _PRIOR_DF * self.dispersion) / (df + _PRIOR_DF)
        readings = self._around(means, offsets, dispersion)
        # The gene's dispersion only sets its samples' relative weights. Their level stays that of a typical
        # gene, so that the residual variance is still a plain one, to be moderated.
        poisson = 1 / _single(means)
        average = poisson.mean(axis=0, dtype=float)
        level = _single((average + dispersion) / (average + self.dispersion))
        if self.one_null:
            # At the fitted means, a Wald statistic is far too small where one of them is low. A third of the
            # way to the overall rate, it agrees with the likelihood ratio to second order.
            between = poisson * np.exp(np.log(poisson * _single(overall)) / -3)
            level = level * (poisson + _single(dispersion)) / (between + _single(dispersion))
        return readings._replace(weights=readings.weights * level)

    def typical_dispersion(self, offsets: Floats, solver_for: SolverFor) -> float:
        """The median dispersion of the better measured half of the genes."""
        _, own, df = self._first_fit(self._overall(offsets), offsets, solver_for)
        totals = self._counts.sum(axis=0)
        own = own[(totals >= np.median(totals)) & (df > 0)]
        return max(float(np.median(own)), _LEAST_DISPERSION) if len(own) else self.dispersion

    def shown(self, offsets: Floats, readings: Readings) -> tuple[Floats, Floats]:
        """Log2 counts per million, with half a count added at the mean depth; and the log2 of their mean."""
        per_million, prior = 1e6 / self._sizes(offsets), _PRIOR_COUNT / np.exp2(offsets).mean() * 1e6
        values = np.log2(_single(self._counts * per_million + prior))
        if self._seen is not None:
            values[~self._seen] = np.nan
        return values, np.log2(self._rate(self._sizes(offsets)) * 1e6)

    def _first_fit(
        self, overall: Floats, offsets: Floats, solver_for: SolverFor
    ) -> tuple[Floats, Floats, Floats]:
        """The fitted means, and each gene's own dispersion with its degrees of freedom."""
        errors, weights = self._errors(overall, self.dispersion)
        solver = solver_for(weights * LN2**2)
        residuals = solver.solve(errors).residuals
        variance = (solver.whitened(residuals) ** 2).sum(axis=0) * reciprocal(solver.df * LN2**2)
        own = self.dispersion + (variance - 1) * reciprocal(weights.mean(axis=0))

        # Undoing t, rather than the logarithm, keeps a step from overshooting where counts are low.
        overall = _single(overall)
        knee = overall + _SLOPE_KNEE
        step = _single(errors - solver.own_part(residuals)) * overall / knee
        means = knee * np.exp(np.minimum(step, 30)) - _SLOPE_KNEE
        least = np.clip(self.typical_count / 10, *_LEAST_MEANS) / np.exp2(offsets).mean()
        return np.maximum(means, np.minimum(overall, _single(least * self._sizes(offsets)))), own, solver.df

    def _errors(self, means: Floats, dispersion: Floats | float) -> tuple[Floats, Floats]:
        """How far each count puts its natural log mean from `means`, and the precision of that."""
        means, dispersion = _single(means), _single(dispersion)
        bent, poisson = 1 / (means + _BEND), 1 / means
        share = means * bent
        errors = np.log(self._bent_counts * bent)
        errors += share * (0.5 / (means + _BIAS_KNEE) + dispersion / 2 * share)
        errors *= 1 + _SLOPE_KNEE * poisson
        weights = (1 / (poisson + dispersion)).astype(float)
        if self._seen is not None:
            weights = masked(weights if self.weights is None else weights * self.weights, self._seen)
        return errors.astype(float), weights

    def _around(self, means: Floats, offsets: Floats, dispersion: Floats | float) -> Readings:
        errors, weights = self._errors(means, dispersion)
        values = np.log2(_single(means) / _single(self._sizes(offsets))) + errors * (1 / LN2)
        return Readings(values, weights * LN2**2, self._counts == 0)

    def _sizes(self, offsets: Floats) -> Floats:
        sizes = np.exp2(offsets)[:, None]
        return sizes if self.exposures is None else sizes * self.exposures

    def _rate(self, sizes: Floats) -> Floats:
        seen = sizes.sum(axis=0) if self._seen is None else weighted_sum(sizes, self._seen.astype(float))
        return self._counts.sum(axis=0) / seen

    def _overall(self, offsets: Floats) -> Floats:
        sizes = self._sizes(offsets)
        return sizes * self._rate(sizes)

    @cached_property
    def _seen(self) -> Flags | None:
        """None if no count is missing or weighted."""
        seen = np.isfinite(self.values)
        if self.weights is not None:
            return seen & (self.weights > 0)
        return None if seen.all() else seen

    @cached_property
    def _bent_counts(self) -> Any:
        return _single(self._counts + _BEND)

    @cached_property
    def _counts(self) -> Floats:
        return self.values if self._seen is None else masked(self.values, self._seen)


def _single(values: Floats | float) -> Any:
    """Seven digits are plenty for means and weights, and make logarithms five times cheaper."""
    return np.asarray(values, dtype=np.float32)
