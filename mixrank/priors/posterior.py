"""Each gene's posterior: a point mass at zero and a mixture of normals (section 3.1 of the paper)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, ndtr, ndtri

from mixrank.core.arrays import Floats, Ints
from mixrank.priors.mixture import MixturePrior, Normals
from mixrank.priors.observed import Observed

# A point mass away from zero gets this width, relative to its mean. Its genes then tie as they would in
# the limit of tau going to zero: in random order.
_LEAST_WIDTH = 1e-9
_MOST_UNPOOLED = 8
_CACHED = 24_000
"""Components x genes handled at a time: few enough to stay in the processor's cache."""
_LARGEST_DF = 1e8
_PER_GENE = ("null", "weights", "means", "sds")


@dataclass(frozen=True)
class Posterior:
    """The probability of no effect, and the other components as arrays of components x genes."""

    null: Floats
    weights: Floats
    means: Floats
    sds: Floats
    sides: Floats
    """For each component: 1 if its genes count as up, -1 as down, 0 if the effect's sign decides."""

    @classmethod
    def joined(cls, parts: Sequence[Posterior]) -> Posterior:
        """The genes of several posteriors under one prior, in order."""
        arrays = (np.concatenate([getattr(part, name) for part in parts], axis=-1) for name in _PER_GENE)
        return replace(parts[0], **dict(zip(_PER_GENE, arrays, strict=True)))

    def take(self, genes: Ints) -> Posterior:
        return replace(self, **{name: getattr(self, name).take(genes, axis=-1) for name in _PER_GENE})

    def lfsr(self) -> Floats:
        """The probability that the likelier sign is wrong, or the effect zero (Stephens 2017)."""
        return np.minimum(self.null + np.minimum(self.beyond(0, 1), self.beyond(0, -1)), 1)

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
    return posterior_and_marginals(prior, genes, by_component)[0]


def posterior_and_marginals(
    prior: MixturePrior, genes: Observed, by_component: bool = False
) -> tuple[Posterior, Floats]:
    """Also the log density of each gene's z-score, less the constant of its t distribution."""
    parts, marginals = zip(
        *(_update(prior, part, by_component) for part in _chunks(prior, genes)), strict=True
    )
    return Posterior.joined(parts), np.concatenate(marginals)


def _chunks(prior: MixturePrior, genes: Observed) -> Iterator[Observed]:
    return genes.chunks(max(_CACHED // len(prior.members), 16))


def _normalise(log_density: Floats) -> Floats:
    """Turn each gene's log densities into probabilities in place, (3.1), and return the log of their sum."""
    peak = log_density.max(axis=0)
    log_density -= peak
    total = np.exp(log_density, out=log_density).sum(axis=0)
    log_density *= 1 / total
    return peak + np.log(total)


def _update(prior: MixturePrior, genes: Observed, by_component: bool) -> tuple[Posterior, Floats]:
    normals = prior.normals_at(genes)
    weights, gaps, spread, total, surprise = _joint(normals, genes)
    marginals = _normalise(weights)

    # From here on, all is in standard errors.
    doubt = np.divide(normals.noise_factors, total, out=total)
    # The estimate less the posterior mean: it keeps its digits, however large and precise the effect.
    pull = np.multiply(gaps, doubt, out=gaps)
    variances = np.multiply(spread, doubt, out=spread)
    if surprise is not None:
        # With estimated variances each normal is a t on df + 1 degrees of freedom; this is its variance.
        variances *= surprise
        variances *= 1 / (1 - 1 / np.maximum(genes.df, 2))

    real = ~prior.null[prior.members]
    null = weights[~real].sum(axis=0)
    if real.sum() > _MOST_UNPOOLED and not prior.means.any():
        weights[~real] = 0
        weights, pull, variances = _pooled(weights, pull, variances)
        sides = np.zeros(len(weights))
    else:
        weights, pull = weights[real], pull[real]
        variances = np.maximum(variances, (_LEAST_WIDTH * normals.means / genes.se) ** 2)[real]
        sides = np.sign(prior.means[prior.members][real]) * by_component
    sds = np.sqrt(np.where(variances > 0, variances, _LEAST_WIDTH**2))
    return Posterior(null, weights, genes.estimate - pull * genes.se, sds * genes.se, sides), marginals


def log_marginals(prior: MixturePrior, genes: Observed) -> Floats:
    """The log density of each gene's z-score, less the constant of its t distribution."""
    joints = (_joint(prior.normals_at(part), part) for part in _chunks(prior, genes))
    return np.concatenate([_normalise(joint.log_density) for joint in joints])


def log_likelihood(prior: MixturePrior, genes: Observed) -> float:
    """The marginal log likelihood of the estimates, for finite degrees of freedom."""
    constants = np.log(genes.se) + np.log(genes.df) / 2 + betaln(genes.df / 2, 0.5)
    return float(np.sum(log_marginals(prior, genes) - constants))


def densities(prior: MixturePrior, genes: Observed) -> Floats:
    """Components x genes: the density of each estimate, up to a factor for each gene."""
    halves = np.where(prior.peaks[prior.members, None], 0.5, 1)
    log_density = _joint(prior.normals_at(genes)._replace(weights=halves), genes).log_density
    density = np.exp(log_density - log_density.max(axis=0))
    n_components = len(prior.weights)
    density[prior.members[n_components:]] += density[n_components:]
    return density[:n_components]


class _Joint(NamedTuple):
    """Normals x genes, in standard errors."""

    log_density: Floats
    """Of the normal and the estimate together."""
    gaps: Floats
    """The estimate less the normal's mean."""
    spread: Floats
    """The normal's variance."""
    total: Floats
    """That and the noise's."""
    surprise: Floats | None
    """1 + t^2 / df."""


def _joint(normals: Normals, genes: Observed) -> _Joint:
    """An estimate is t-distributed around a normal's mean, with the sum of both variances (Smyth 2004)."""
    precision = 1 / genes.se
    spread, gaps = np.square(normals.sds * precision), (genes.estimate - normals.means) * precision
    total = normals.noise_factors + spread
    squared = np.square(gaps) / total
    with np.errstate(divide="ignore", over="ignore"):
        log_density = np.log(total / np.square(normals.weights))
    surprise = None
    if (genes.df < _LARGEST_DF).any():
        df = np.minimum(genes.df, _LARGEST_DF)
        surprise = squared * (1 / df)
        surprise += 1
        np.multiply(np.log(surprise, out=squared), df + 1, out=squared)
    log_density += squared
    log_density *= -0.5
    return _Joint(log_density, gaps, spread, total, surprise)


def _pooled(weights: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats, Floats]:
    """Merge each gene's normals into four, keeping their mean and variance.

    They are split by whether their means, and their variances, lie above the gene's average.
    """
    n_genes, tiny = weights.shape[1], np.finfo(float).tiny
    real, weighted_means, second = weights.sum(axis=0) + tiny, weights * means, weights * variances
    higher, wider = means > weighted_means.sum(axis=0) / real, variances > second.sum(axis=0) / real
    second += weighted_means * means
    slots = ((2 * higher.view(np.int8) + wider) * np.intp(n_genes) + np.arange(n_genes)).ravel()
    weights, means, second = (
        np.bincount(slots, part.ravel(), 4 * n_genes).astype(float, copy=False).reshape(4, n_genes)
        for part in (weights, weighted_means, second)
    )
    means /= weights + tiny
    return weights, means, second / (weights + tiny) - np.square(means)


def _solve_cdf(weights: Floats, means: Floats, sds: Floats, target: Floats) -> Floats:
    """Where each gene's weighted normal CDFs sum to `target`.

    Newton's method on the probit scale, where a normal is straight, kept inside a bracket.
    """
    total = weights.sum(axis=0)
    weights, goal = weights / total, ndtri(np.minimum(target / total, 1 - 1e-15))
    own_quantiles, centre = means + sds * goal, np.sum(weights * means, axis=0)
    low, high = own_quantiles.min(axis=0), own_quantiles.max(axis=0)
    spread = np.sqrt(np.sum(weights * (sds**2 + (means - centre) ** 2), axis=0))
    root, tolerance = np.clip(centre + spread * goal, low, high), 1e-8 * np.sum(weights * sds, axis=0)
    active = np.arange(len(root))
    for _ in range(100):
        weight, mean, sd = (part.take(active, axis=1) for part in (weights, means, sds))
        now = root[active]
        z = (now - mean) / sd
        probit = ndtri(np.sum(weight * ndtr(z), axis=0).clip(1e-100, 1 - 1e-16))
        slope = np.sum(weight / sd * np.exp(np.clip((probit**2 - z * z) / 2, -300, 300)), axis=0)
        excess = probit - goal[active]
        low, high = np.where(excess < 0, now, low), np.where(excess < 0, high, now)
        newton = now - excess / slope
        inside = (low <= newton) & (newton <= high)
        root[active] = np.where(inside, newton, (low + high) / 2)
        going = ~(inside & (np.abs(excess) < 1e-3)) & (high - low > tolerance[active])
        active, low, high = active[going], low[going], high[going]
        if not len(active):
            break
    return root
