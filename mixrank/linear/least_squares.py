"""Weighted least squares for many genes at once, with subjects as a random effect if there are any.

Arrays are samples x genes, so that every step is a long vector operation along the genes. Weights that all
genes share have one column, and then the equations are factored once.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixrank.core.arrays import Floats
from mixrank.linear.basis import LinearModel

_VANISHED = 1e-10
"""A column is lost to a gene if its pivot falls below this share of the gene's mean weight."""


class Solution(NamedTuple):
    estimates: Floats
    """Contrasts x genes."""
    residuals: Floats
    """The values less the fixed effects; neither weighted nor whitened."""


class Solver:
    """The normal equations under given weights. A value of weight zero is missing, but must be finite.

    A value's variance is `1 / weight`, plus `subject_variance` that it shares with its subject's other
    values, all times its gene's own factor. These are Henderson's equations with the levels eliminated.
    """

    def __init__(self, model: LinearModel, weights: Floats, subject_variance: float = 0.0) -> None:
        self.model, self.weights, self.subject_variance = model, weights, subject_variance
        (n_samples, n_columns), width = model.basis.shape, weights.shape[1]
        self.totals = model.members @ weights
        self.inverse_totals = reciprocal(self.totals)
        # A level's effect is the weighted sum of its residuals, times this.
        self.pull = self.inverse_totals
        if model.has_subjects:
            self.pull = subject_variance / (1 + subject_variance * self.totals)

        normal = np.zeros((n_columns, n_columns, width))
        if width == 1:
            normal[..., 0] = model.basis.T @ (weights * model.basis)
        else:
            normal[np.triu_indices(n_columns)] = model.products @ weights
        self.sums = (model.level_basis @ weights).reshape(n_columns, model.n_levels, width)
        self.means = self.sums * self.pull
        if model.n_levels:
            for row in range(n_columns):
                normal[row, row:] -= np.einsum("lg,clg->cg", self.sums[row], self.means[row:])
        self.upper, self.inverse_pivots = _factor(normal, _VANISHED * weights.sum(axis=0) / n_samples)

    def solve(self, values: Floats) -> Solution:
        model, shared = self.model, self.weights.shape[1] == 1
        if shared and not model.n_levels:
            right = (model.basis * self.weights).T @ values
        else:
            weighted = self.weights * values
            right, level_sums = model.basis.T @ weighted, model.members @ weighted
            if model.n_levels:
                right -= _product(self.means, level_sums)
        coefficients = self._backward(self._forward(right) * self.inverse_pivots)
        estimates, fitted = model.contrasts @ coefficients, model.basis @ coefficients
        if model.n_levels and not model.has_subjects:
            effects = self.pull * level_sums - _product(self.means.transpose(1, 0, 2), coefficients)
            estimates += model.level_contrasts @ effects
            fitted += model.members.T @ effects
        return Solution(estimates, np.subtract(values, fitted, out=fitted))

    @cached_property
    def df(self) -> Floats:
        rank = np.count_nonzero(self.inverse_pivots, axis=0)
        if not self.model.has_subjects:
            rank += np.count_nonzero(self.totals, axis=0)
        seen = len(self.weights) if self.weights.min() > 0 else np.count_nonzero(self.weights, axis=0)
        return (seen - rank).astype(float)

    @cached_property
    def unscaled_se(self) -> Floats:
        """Contrasts x genes: the standard error if the gene's factor is one; NaN if there is no estimate."""
        model, reduced = self.model, self._reduced_contrasts
        variance = np.einsum("ckg,ckg,cg->kg", reduced, reduced, self.inverse_pivots)
        squares = model.level_contrasts**2
        variance += squares @ self.pull
        if not (self.inverse_pivots.all() and self.totals.all()):
            lost = np.einsum("ckg,ckg,cg->kg", reduced, reduced, self.inverse_pivots == 0)
            lost += squares @ (self.totals == 0)
            variance[lost > 1e-12 * ((model.contrasts**2).sum(axis=1) + squares.sum(axis=1))[:, None]] = (
                np.nan
            )
        return np.sqrt(variance)

    @cached_property
    def leverage(self) -> Floats:
        """How much each value's fit, with its subject's effect, follows the value itself."""
        rows = self._reduced_rows
        spread = np.einsum("csg,csg,cg->sg", rows, rows, self.inverse_pivots)
        return self.weights * (spread + self.model.members.T @ self.pull if self.model.n_levels else spread)

    def influence(self) -> Floats:
        """Contrasts x samples: each estimate is this times the values. For shared weights."""
        through_basis = (self._reduced_contrasts[..., 0] * self.inverse_pivots).T @ self._reduced_rows[..., 0]
        through_basis += (self.model.level_contrasts * self.pull.T) @ self.model.members
        return through_basis * self.weights.T

    def covariance(self) -> Floats:
        """Of the contrasts' estimates, for shared weights."""
        reduced, on_levels = self._reduced_contrasts[..., 0], self.model.level_contrasts
        return (reduced * self.inverse_pivots).T @ reduced + (on_levels * self.pull.T) @ on_levels.T

    def subject_means(self, residuals: Floats) -> Floats:
        return self.model.members @ (self.weights * residuals) * self.inverse_totals

    @cached_property
    def inflation(self) -> Floats:
        """Subjects x genes: the variance of a subject's mean, over what independent values would give it."""
        return 1 + self.subject_variance * self.totals

    def subject_leverage(self) -> Floats:
        """How many degrees of freedom the fixed effects take from each subject's mean."""
        rows = self._forward(self.sums.copy())
        return (
            np.einsum("clg,clg,cg->lg", rows, rows, self.inverse_pivots)
            * self.inverse_totals
            / self.inflation
        )

    def whitened(self, residuals: Floats) -> Floats:
        """The residuals of independent values of equal variance; zero where a value is missing."""
        if self.model.has_subjects:
            shared = self.subject_means(residuals) * (1 - 1 / np.sqrt(self.inflation))
            residuals = residuals - shared[self.model.levels]
        return residuals * np.sqrt(self.weights)

    def own_part(self, residuals: Floats) -> Floats:
        """The residuals less their subject's predicted effect."""
        if not self.model.has_subjects:
            return residuals
        return residuals - (self.subject_means(residuals) * self.totals * self.pull)[self.model.levels]

    @cached_property
    def _reduced_contrasts(self) -> Floats:
        model = self.model
        reduced = np.repeat(model.contrasts.T[..., None], self.weights.shape[1], axis=2)
        if model.n_levels and not model.has_subjects:
            for column, means in zip(reduced, self.means, strict=True):
                column -= model.level_contrasts @ means
        return self._forward(reduced)

    @cached_property
    def _reduced_rows(self) -> Floats:
        model = self.model
        rows = np.repeat(model.basis.T[..., None], self.weights.shape[1], axis=2)
        if model.n_levels:
            for column, means in zip(rows, self.means, strict=True):
                column -= model.members.T @ means
        return self._forward(rows)

    def _forward(self, right: Floats) -> Floats:
        """Solve U'x = `right` in place. Its first axis is the columns, and its last the genes."""
        for row in range(1, len(right)):
            right[row] -= _dot(self.upper[:row, row], right[:row])
        return right

    def _backward(self, right: Floats) -> Floats:
        for row in reversed(range(len(right) - 1)):
            right[row] -= _dot(self.upper[row, row + 1 :], right[row + 1 :])
        return right


def reciprocal(values: NDArray) -> Floats:
    """One over each positive value, and zero for the others."""
    return 1 / np.where(values > 0, values, np.inf)


def _factor(normal: Floats, smallest_pivot: Floats) -> tuple[Floats, Floats]:
    """U and 1 / D of each gene's U'DU, with zero for a vanished column. `normal` is overwritten.

    It is columns x columns x genes, of which the upper triangles count. LAPACK's batched solvers stop at the
    first singular gene.
    """
    pivots = np.empty(normal.shape[1:])
    for row in range(len(normal)):
        rest = normal[row, row:]
        rest -= _dot(normal[:row, row] * pivots[:row], normal[:row, row:])
        pivots[row] = rest[0] * (rest[0] > smallest_pivot)
        rest *= reciprocal(pivots[row])
    return normal, reciprocal(pivots)


def _dot(factors: Floats, terms: Floats) -> Floats:
    """Sum over the first axis. The last is the genes, which may share one column of `factors`."""
    if factors.shape[1] == 1 and terms.ndim == 2:
        return factors[:, 0] @ terms
    return np.einsum("rg,r...g->...g", factors, terms)


def _product(matrices: Floats, vectors: Floats) -> Floats:
    """Each gene's matrix, or the one that all share, times its vector."""
    return (
        matrices[..., 0] @ vectors if matrices.shape[2] == 1 else np.einsum("ijg,jg->ig", matrices, vectors)
    )
