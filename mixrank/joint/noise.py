"""How the noise of one gene's z-scores is correlated between comparisons."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixrank.core.arrays import Flags, Floats
from mixrank.joint.factors import common_factors, leading

_MOST_FACTORS = 40
LEAST_OWN = 0.1
"""The least share of a comparison's noise that must be its own."""
_LEAST_FACTOR = 0.1
_MOST_MISSED = 0.15
_DIRECTIONS = 12


@dataclass(frozen=True, eq=False)
class Noise:
    """The covariance ``diag(own) + loadings @ loadings.T``."""

    own: Floats
    loadings: Floats

    @classmethod
    def like(cls, covariance: Floats) -> Noise:
        variances = np.diag(covariance)
        loadings = common_factors(covariance, _MOST_FACTORS, _LEAST_FACTOR, (1 - LEAST_OWN) * variances)
        return cls(np.maximum(variances - np.sum(loadings**2, axis=1), LEAST_OWN * variances), loadings)

    @cached_property
    def variances(self) -> Floats:
        return self.own + np.sum(self.loadings**2, axis=1)

    def matrix(self) -> Floats:
        return np.diag(self.own) + self.loadings @ self.loadings.T

    def whiten(self, rows: Floats) -> Floats:
        """Rows whose noise had this covariance, with independent noise of variance one."""
        return self._power(rows / np.sqrt(self.own), -0.5)

    def colour(self, rows: Floats) -> Floats:
        """The reverse of `whiten`."""
        return self._power(rows, 0.5) * np.sqrt(self.own)

    def _power(self, rows: Floats, power: float) -> Floats:
        axes, lengths, _ = np.linalg.svd(self.loadings / np.sqrt(self.own)[:, None], full_matrices=False)
        return rows + (rows @ axes * ((1 + lengths**2) ** power - 1)) @ axes.T


def modelled(correlation: Floats) -> Flags:
    """Which comparisons can take part. One that earlier ones all but determine brings no data of its own."""
    factor, kept = np.zeros_like(correlation), np.zeros(len(correlation), dtype=bool)
    for j in range(len(kept)):  # Cholesky's factor, which skips each such comparison.
        unexplained = correlation[j:, j] - factor[j:, :j] @ factor[j, :j]
        if unexplained[0] > LEAST_OWN:
            factor[j:, j], kept[j] = unexplained / np.sqrt(unexplained[0]), True
    # Nor can one whose correlation the factors miss: it would pass for shared effects.
    part = correlation[np.ix_(kept, kept)]
    kept[kept] = np.abs(part - Noise.like(part).matrix()).max(axis=0, initial=0) < _MOST_MISSED
    return kept


def learn_noise(z: Floats, expected: Noise, chance: float) -> Noise:
    """The covariance of the central z-scores, as far as chance can move it from the design's."""
    # The edge of the eigenvalues of a sample covariance (Marchenko and Pastur 1967), and a margin.
    reach = (1 + chance * (np.sqrt(len(expected.own)) + 0.5)) ** 2
    variances, axes = _central(expected.whiten(z))
    axes = expected.colour(axes.T)
    covariance = expected.matrix() + (axes.T * (np.clip(variances, 1 / reach, reach) - 1)) @ axes
    widen = np.maximum(np.diag(covariance), 1) / np.diag(covariance)
    return Noise.like(covariance * np.sqrt(np.outer(widen, widen)))


def unknown_correlation(z: Floats) -> Floats:
    """The noise's correlation where no design tells it, as in result tables."""
    variances, axes = _central(z)
    covariance = np.eye(z.shape[1]) + (axes * (variances - 1)) @ axes.T
    widths = np.diag(covariance)
    size = np.abs(covariance)
    # Many small shared effects look the same. So go past what a common control gives only if z-scores
    # differ by less than that would allow.
    needed = 1 - (widths[:, None] + widths - 2 * size) / 2
    correlation = np.minimum(size / np.sqrt(np.outer(widths, widths)), np.maximum(needed, 0.5))
    return np.sign(covariance) * correlation


def _central(z: Floats) -> tuple[Floats, Floats]:
    """The variances and axes of the bulk of the genes, within the directions of most variance."""
    bounded = np.clip(z, -4, 4)
    span = leading(bounded.T @ bounded, _DIRECTIONS)[1]
    scores = z @ span
    variances = np.maximum((np.median(np.abs(scores), axis=0) / 0.6745) ** 2, 1e-4)
    axes = np.eye(len(variances))
    # Weights of exp(-c d^2 / 2) leave a normal's covariance 1 / (1 + c) of what it was.
    c = 1 / np.sqrt(len(variances))
    for _ in range(10):
        distance = (scores @ axes) ** 2 @ (1 / variances)
        weights = np.exp(-c / 2 * (distance - distance.min()))
        variances, axes = np.linalg.eigh((1 + c) * (scores.T * weights) @ scores / weights.sum())
        variances = np.maximum(variances, 1e-4)
    return variances, span @ axes
