"""Each gene's posterior: a point mass at zero and a mixture of normals (section 3.1 of the paper)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaln, ndtr, ndtri

from mixrank.core.arrays import Floats, Ints
from mixrank.priors.mixture import MixturePrior
from mixrank.priors.observed import Observed

# A point mass away from zero gets this width, relative to its mean. Its genes then tie as they would in
# the limit of tau going to zero: in random order.
_LEAST_WIDTH = 1e-9
# Many components around zero are pooled within these bounds of prior sd / noise sd.
_POOLS = 0.09 * 2.0 ** np.arange(7)
_CACHED = 30_000
"""Components x genes handled at a time: few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class Posterior:
    """The probability of no effect, and the other components as arrays of components x genes."""

    null: Floats
    weights: Floats
    means: Floats
    sds: Floats
    sides: Floats
    """For each component: 1 if its genes count as up, -1 as down, 0 if the effect's sign decides."""

    def mean(self) -> Floats:
        """PM, (3.2)."""
        return np.sum(self.weights * self.means, axis=0)

    def sd(self) -> Floats:
        mean = self.mean()
        spread = np.sum(self.weights * (self.sds**2 + (self.means - mean) ** 2), axis=0)
        return np.sqrt(self.null * mean**2 + spread)

    def beyond(self, size: float, sign: int) -> Floats:
        """P(sign * effect > size), for a size of zero or more."""
        return np.sum(self.weights * ndtr((sign * self.means - size) / self.sds), axis=0)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The equal-tailed interval."""
        tail = (1 - level) / 2
        return self._lower_quantile(tail, 1), 0.0 - self._lower_quantile(tail, -1)

    def _lower_quantile(self, tail: float, sign: int) -> Floats:
        """The quantile of sign * effect. It is zero, or a quantile of the normals alone."""
        negative = self.beyond(0, -sign)
        genes = np.flatnonzero((negative > tail) | (negative + self.null < tail))
        target = np.where(negative > tail, tail, tail - self.null)[genes]
        quantile = np.zeros(len(self.null))
        if len(genes):
            parts = self.weights[:, genes], sign * self.means[:, genes], self.sds[:, genes]
            quantile[genes] = _solve_cdf(*parts, target)
        return quantile


def posterior_of(prior: MixturePrior, genes: Observed, by_component: bool = False) -> Posterior:
    """Update the prior with each gene's estimate. `by_component` gives a gene its component's side."""
    parts = [_update(prior, chunk, by_component) for chunk in genes.chunks(_CACHED // len(prior.weights))]
    per_gene = "null", "weights", "means", "sds"
    return replace(
        parts[0], **{name: np.hstack([getattr(part, name) for part in parts]) for name in per_gene}
    )


def _update(prior: MixturePrior, genes: Observed, by_component: bool) -> Posterior:
    log_density, ratio, surprise = marginals(prior, genes)
    with np.errstate(divide="ignore"):
        log_joint = log_density + np.log(prior.weights_at(genes.mean))
    weights = np.exp(log_joint - log_joint.max(axis=0))  # (3.1)
    weights /= weights.sum(axis=0)

    real = ~prior.null
    ratio, centres = ratio[real], prior.means[real, None]
    trust = ratio / (1 + ratio)
    means = centres + trust * (genes.estimate - centres)
    # With estimated variances each component is a t on df + 1 degrees of freedom; this is its variance.
    noise = prior.noise_factors[real, None] * (genes.se**2 / (1 - 1 / np.maximum(genes.df, 2)))
    variances = np.maximum(trust * noise * (1 + surprise[real]), (_LEAST_WIDTH * centres) ** 2)

    null, weights = weights[~real].sum(axis=0), weights[real]
    sides = np.sign(prior.means[real]) * by_component
    if len(weights) > len(_POOLS) + 1 and not prior.means.any():
        weights, means, variances = _pooled(np.searchsorted(_POOLS**2, ratio), weights, means, variances)
        sides = np.zeros(len(weights))
    sds = np.sqrt(np.where(variances > 0, variances, (_LEAST_WIDTH * genes.se) ** 2))
    return Posterior(null, weights, means, sds, sides)


def log_likelihood(prior: MixturePrior, genes: Observed) -> float:
    """The marginal log likelihood of the estimates, for finite degrees of freedom."""
    total = -np.sum(np.log(genes.se) + np.log(genes.df) / 2 + betaln(genes.df / 2, 0.5))
    for chunk in genes.chunks(2000):
        log_density = marginals(prior, chunk)[0]
        peak = log_density.max(axis=0)
        total += np.sum(
            peak + np.log(np.sum(prior.weights_at(chunk.mean) * np.exp(log_density - peak), axis=0))
        )
    return float(total)


def marginals(prior: MixturePrior, genes: Observed) -> tuple[Floats, Floats, Floats]:
    """For each component and gene: log density up to a constant, prior / noise variance, and t^2 / df.

    An estimate is t-distributed around the component's mean, with the sum of the two variances (Smyth 2004).
    """
    ratio = (prior.sds_at(genes.variability) / genes.se) ** 2
    total = prior.noise_factors[:, None] + ratio
    ratio /= prior.noise_factors[:, None]
    squared = ((genes.estimate - prior.means[:, None]) / genes.se) ** 2 / total
    surprise = squared / genes.df
    finite = np.isfinite(genes.df)
    if finite.any():
        squared = np.where(finite, (np.where(finite, genes.df, 0) + 1) * np.log1p(surprise), squared)
    return -(np.log(total) + squared) / 2, ratio, surprise


def _pooled(pools: Ints, weights: Floats, means: Floats, variances: Floats) -> tuple[Floats, ...]:
    """Merge each gene's components that shrink alike, keeping their mean and variance."""
    shape = len(_POOLS) + 1, weights.shape[1]
    slots = pools * shape[1] + np.arange(shape[1])

    def total(values: Floats) -> np.ndarray:
        return np.bincount(slots.ravel(), values.ravel(), shape[0] * shape[1]).reshape(shape)

    pooled_weights = total(weights)
    shares = weights / np.maximum(pooled_weights, np.finfo(float).tiny).take(slots)
    pooled_means = total(shares * means)
    return pooled_weights, pooled_means, total(shares * (variances + (means - pooled_means.take(slots)) ** 2))


def _solve_cdf(weights: Floats, means: Floats, sds: Floats, target: Floats) -> Floats:
    """Where each gene's weighted normal CDFs sum to `target`: Newton's method, kept inside a bracket."""
    own_quantiles = means + sds * ndtri(np.minimum(target / weights.sum(axis=0), 1 - 1e-15))
    low, high = own_quantiles.min(axis=0), own_quantiles.max(axis=0)
    root = np.average(own_quantiles, weights=weights, axis=0)
    tolerance = 1e-5 * np.average(sds, weights=weights, axis=0)
    active = np.arange(len(root))
    for _ in range(100):
        now, weight, sd = root[active], weights[:, active], sds[:, active]
        z = (now - means[:, active]) / sd
        excess = np.sum(weight * ndtr(z), axis=0) - target[active]
        slope = np.sum(weight / sd * np.exp(-z * z / 2), axis=0) / np.sqrt(2 * np.pi)
        low, high = np.where(excess < 0, now, low), np.where(excess < 0, high, now)
        newton = now - excess / np.maximum(slope, 1e-200)
        inside = (low <= newton) & (newton <= high)
        root[active] = np.where(inside, newton, (low + high) / 2)
        settled = inside & (np.abs(excess) < 1e-5 * target[active])
        going = ~settled & (high - low > 1e-3 * tolerance[active])
        active, low, high = active[going], low[going], high[going]
        if not len(active):
            break
    return root
