"""The normal components of the mixture across comparisons, and what each says with one comparison left out.

Under a component a gene's z-scores have the covariance S = N + v U U', where N is the noise's and U holds a
pattern's loadings. With r = S^-1 z, the score z_j given the others has the variance 1 / S^-1_jj, and lies
r_j / S^-1_jj from its mean. Woodbury's identity gives both in time linear in the number of comparisons.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixrank.core.arrays import Floats


class LeftOut(NamedTuple):
    """Genes x components x comparisons."""

    solved: Floats
    """S^-1 z."""
    precision: Floats
    """The diagonal of S^-1."""
    effect: Floats
    """The effect's mean, given the other comparisons."""
    variance: Floats
    covariance: Floats
    """Of the effect and its z-score."""


class Unpatterned:
    """One component: noise, and effects of variance `spread` that are independent between comparisons."""

    def __init__(self, z: Floats, own: Floats, loadings: Floats, spread: float = 0.0) -> None:
        self.z, self._weights, self._loadings, self._spread = z, 1 / (own + spread), loadings, spread
        count = loadings.shape[1]
        self._products = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), count**2)
        inner = (self._weights @ self._products).reshape(len(z), count, count) + np.eye(count, dtype=z.dtype)
        self._inverse, log_det = _inverse_and_log_det(inner)
        self.solved = self.solve(z[:, None])
        self.log_det = (log_det - np.log(self._weights).sum(axis=1))[:, None]
        self.distance = np.einsum("gcj,gj->gc", self.solved, z)

    def solve(self, rows: Floats) -> Floats:
        """S^-1 times each of genes x rows x comparisons."""
        rows = rows * self._weights[:, None]
        if not self._loadings.size:
            return rows
        inner = (rows.reshape(-1, len(self._loadings)) @ self._loadings).reshape(*rows.shape[:2], -1)
        shared = (inner @ self._inverse).reshape(-1, inner.shape[2]) @ self._loadings.T
        return rows - shared.reshape(rows.shape) * self._weights[:, None]

    @cached_property
    def precision(self) -> Floats:
        shared = self._inverse.reshape(len(self.z), -1) @ self._products.T
        return (self._weights - self._weights**2 * shared)[:, None]

    def left_out(self) -> LeftOut:
        spread = np.full_like(self.solved, self._spread)
        return LeftOut(self.solved, self.precision, np.zeros_like(spread), spread, spread)


class Patterned:
    """A component for each of `variances`: noise, and effects that follow genes x factors x comparisons."""

    def __init__(self, noise: Unpatterned, loadings: Floats, variances: Floats) -> None:
        solved = noise.solve(loadings)
        information = solved @ loadings.mT
        if loadings.shape[1] > 1:  # On these axes the factors are independent, whatever their variance.
            values, axes = np.linalg.eigh(information)
            loadings, solved = axes.mT @ loadings, axes.mT @ solved
        else:
            values = information[:, 0]
        self._noise, self._loadings, self._solved = noise, loadings, solved
        scores = np.einsum("gfj,gj->gf", solved, noise.z)[:, None]
        growth = 1 + variances[:, None] * np.maximum(values[:, None], 0)
        self._spreads = variances[:, None] / growth
        self._factors = self._spreads * scores
        self.log_det = noise.log_det + np.log(growth).sum(axis=2)
        self.distance = noise.distance - np.sum(self._factors * scores, axis=2)

    def left_out(self) -> LeftOut:
        loadings, solved, spreads = self._loadings, self._solved, self._spreads
        times = np.matmul if loadings.shape[1] > 1 else np.multiply
        residual = self._noise.solved - times(self._factors, solved)
        precision = self._noise.precision - times(spreads, solved * solved)
        precision = np.maximum(precision, 1e-5 * self._noise.precision)
        cross = times(spreads, loadings * solved)
        covariance = cross / precision
        effect = times(self._factors, loadings) - covariance * residual
        return LeftOut(
            residual, precision, effect, times(spreads, loadings**2) + covariance * cross, covariance
        )


def _inverse_and_log_det(matrices: Floats) -> tuple[Floats, Floats]:
    """Of many small positive definite matrices. Sweeping all at once beats a LAPACK call for each."""
    swept = np.ascontiguousarray(matrices.T)
    log_det = np.zeros(len(matrices), matrices.dtype)
    for k in range(len(swept)):
        pivot, row = swept[k, k].copy(), swept[k] / swept[k, k]
        swept -= swept[:, k, None] * row
        swept[k], swept[:, k], swept[k, k] = row, row, -1 / pivot
        log_det += np.log(pivot)
    return np.ascontiguousarray(-swept.T), log_det
