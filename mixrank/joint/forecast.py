"""What the other comparisons say of a gene's effect, and of its noise, in each one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.core.workers import in_threads
from mixrank.joint.components import LeftOut, Patterned, Unpatterned
from mixrank.joint.noise import Noise
from mixrank.joint.panel import Panel
from mixrank.priors.mixing import mixing_weights

DEPARTURE = 0.1
"""How far a large effect strays from its pattern, relative to its size. So no one comparison can dominate."""
WILD_SHARES, WILD_SCALES = np.array([0.28, 0.02]), np.array([2.0, 4.0])
"""In these shares of genes, noise that the design shares is so many times wider. Otherwise one odd control
would seem an effect in every comparison."""
_OF_NOISE = 1 + len(WILD_SHARES)
"""The number of components that hold only noise."""
_DIFFUSE = (1.5, 6.0)
"""The variances of effects that follow no pattern."""
_NULL_PSEUDO_GENES = 10.0
_LEAST_LOADING = 0.15
"""Relative to the largest. Below it a comparison has no part in a pattern."""
_MOST_GENES_TO_FIT = 6000
_CELLS_AT_ONCE = 16_000
_UNSEEN = 1e6
"""The noise variance that stands for no data."""


class Forecast(NamedTuple):
    """A z-score is an effect plus noise. In the other comparisons a gene is quiet, restless or active."""

    restless: Floats
    """The probability that it changes there, but by no pattern."""
    active: Floats
    """The probability that it follows a pattern that includes this comparison."""
    effect: Floats
    """This and what follows are for an active gene."""
    effect_variance: Floats
    noise: Floats
    noise_variance: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class _Mixture:
    """The components, in order: noise, wild noise, the diffuse ones, and each pattern at each variance."""

    panel: Panel
    precision: Floats
    noise: Noise
    wild: Floats
    """The loadings of the noise that the design shares."""
    diffuse: Floats
    patterns: list[tuple[Floats, Floats]]

    def components(self, genes: Ints) -> tuple[Floats, list[Unpatterned | Patterned]]:
        """The variance that each z-score gains by its size, and the components."""
        z, loadings = self.panel.z[genes].astype(float, order="C"), self.noise.loadings
        strays = (DEPARTURE**2 + 1 / self.panel.df) * np.maximum(z**2 - 4, 0)
        strays[~self.panel.seen[genes]] = _UNSEEN
        own, precision = self.noise.own + strays, np.ascontiguousarray(self.precision[genes])[:, None]
        null = Unpatterned(z, own, loadings)
        return strays, [
            null,
            Patterned(null, np.broadcast_to(self.wild.T, (len(z), *self.wild.T.shape)), WILD_SCALES**2 - 1),
            *(Unpatterned(z, own, loadings, spread) for spread in self.diffuse),
            *(Patterned(null, pattern.T * precision, variances) for pattern, variances in self.patterns),
        ]

    def evidence(self, genes: Ints, components: list[Unpatterned | Patterned]) -> tuple[Floats, ...]:
        """The parts of a multivariate t's log density: genes x components twice, and its power."""
        log_det = np.hstack([part.log_det for part in components])
        distance = np.hstack([part.distance for part in components])
        return log_det, distance, self.panel.joint_df + self.panel.seen[genes].sum(axis=1, keepdims=True)

    def likelihoods(self, genes: Ints) -> Floats:
        log_det, distance, power = self.evidence(genes, self.components(genes)[1])
        return softmax(-(log_det + power * np.log1p(distance / self.panel.joint_df)) / 2, axis=1)

    def keeping(self, kept: Flags) -> _Mixture:
        """With only some of the components that follow those of noise."""
        diffuse, *rest = np.split(kept, np.cumsum([len(self.diffuse), *(len(v) for _, v in self.patterns)]))
        pairs = zip(self.patterns, rest, strict=False)
        patterns = [(pattern, variances[flags]) for (pattern, variances), flags in pairs if flags.any()]
        return replace(self, diffuse=self.diffuse[diffuse], patterns=patterns)

    def activity(self) -> Floats:
        """Components x comparisons: 1 where the component has a pattern that includes that comparison."""
        n = len(self.noise.own)
        rows = [np.zeros((_OF_NOISE + len(self.diffuse), n))]
        for pattern, variances in self.patterns:
            sizes = np.linalg.norm(pattern, axis=1)
            rows.append(np.tile(sizes > _LEAST_LOADING * sizes.max(), (len(variances), 1)))
        return np.vstack(rows)


def forecast(
    panel: Panel, noise: Noise, wild: Floats, patterns: list[Floats]
) -> tuple[np.ndarray | None, Floats]:
    """The fields of `Forecast` x comparisons x genes, and each gene's probability of being only noise.

    `wild` holds the loadings of the noise that the design shares. There is no forecast if
    the comparisons share nothing.
    """
    n_genes, n = panel.z.shape
    scaled = [(pattern, _variances(panel.z, noise, pattern)) for pattern in patterns]
    wild = wild if wild.size else np.zeros((n, 1))
    mixture, weights = _fitted(_Mixture(panel, panel.precision(), noise, wild, np.array(_DIFFUSE), scaled))
    if len(weights) == _OF_NOISE:
        return None, np.ones(n_genes)
    fields, unchanged = np.empty((len(Forecast._fields), n, n_genes), np.float32), np.empty(n_genes)
    activity = mixture.activity()

    def fill(genes: Ints) -> None:
        told, unchanged[genes] = _forecast(mixture, np.log(weights), activity, genes)
        fields[:, :, genes] = np.array(told).mT

    list(in_threads(fill, _chunks(np.arange(n_genes), n), "Sharing"))
    return fields, unchanged


def _variances(z: Floats, noise: Noise, pattern: Floats) -> Floats:
    """From what can just be told from noise, doubling in sd up to the strongest genes."""
    white = noise.whiten(pattern.T)
    lengths = np.linalg.norm(white, axis=1)
    top = np.quantile(np.abs(z @ (noise.whiten(np.eye(len(pattern))) @ white[0])) / lengths[0], 0.999)
    return (2 ** np.arange(1, 1 + max(2, int(np.log2(max(top, 1))))) / lengths.max()) ** 2


def _fitted(mixture: _Mixture) -> tuple[_Mixture, Floats]:
    """The components that at least one gene needs, and their weights."""
    n_genes, n = mixture.panel.z.shape
    # Every so many genes by strength, which does not depend on the order of the rows.
    stride = 1 + (n_genes - 1) // _MOST_GENES_TO_FIT
    order = np.argsort(np.einsum("gj,gj->g", mixture.panel.z, mixture.panel.z, dtype=float))
    chunks = _chunks(np.sort(order[stride // 2 :: stride]), n)
    likelihoods = np.vstack(list(in_threads(mixture.likelihoods, chunks, "Learning patterns"))).T
    of_noise = np.r_[1 - WILD_SHARES.sum(), WILD_SHARES]
    likelihoods = np.vstack([of_noise @ likelihoods[:_OF_NOISE], likelihoods[_OF_NOISE:]])
    count, n_fitted = likelihoods.shape
    pseudo_counts = np.r_[_NULL_PSEUDO_GENES, np.full(count - 1, 1 / count)]
    weights = mixing_weights(likelihoods, np.ones(n_fitted), pseudo_counts, np.full(count, 1 / count))
    kept = weights[1:] * n_fitted > 1
    return mixture.keeping(kept), np.r_[weights[0] * of_noise, weights[1:][kept]]


def _forecast(
    mixture: _Mixture, log_weights: Floats, activity: Floats, genes: Ints
) -> tuple[Forecast, Floats]:
    df, z = mixture.panel.joint_df, mixture.panel.z[genes, None]
    strays, components = mixture.components(genes)
    log_det, distance, power = mixture.evidence(genes, components)
    log_prior = log_weights - log_det / 2
    unchanged = softmax(log_prior - power / 2 * np.log1p(distance / df), axis=1)[:, :_OF_NOISE].sum(axis=1)

    parts = zip(*(component.left_out() for component in components), strict=True)
    solved, precision, effect, variance, covariance = LeftOut(
        *(np.concatenate(part, axis=1) for part in parts)
    )
    gap = solved / precision
    # Leaving a comparison out takes its surprise from the distance, and its variance from the determinant.
    distance = np.maximum(distance[:, :, None] - solved * gap, 0)
    log_density = np.log(precision) + (power[:, :, None] - 1) * np.log1p(distance / df)
    weights = softmax(log_prior[:, :, None] - log_density / 2, axis=1) + 1e-30
    restless = weights[:, _OF_NOISE : _OF_NOISE + len(mixture.diffuse)].sum(axis=1)
    weights *= activity
    noise = z - gap - effect
    noise_square = 1 / precision - 2 * covariance + variance - strays[:, None] + noise**2

    active = weights.sum(axis=1)
    mean, square, shift, shift_square, product = (
        np.einsum("gcj,gcj->gj", weights, values) / np.maximum(active, 1e-30)
        for values in (
            effect,
            variance + effect**2,
            noise,
            noise_square,
            covariance - variance + effect * noise,
        )
    )
    moments = mean, square - mean**2, shift, shift_square - shift**2
    return Forecast(restless, active, *moments, product - mean * shift), unchanged


def _chunks(genes: Ints, n_comparisons: int) -> list[Ints]:
    return np.array_split(genes, -(-len(genes) // max(_CELLS_AT_ONCE // n_comparisons, 16)))
