"""Weighted least squares for all genes at once.

Arrays here are samples x genes, so that every step is a long vector operation along the genes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixrank.core.arrays import Flags, Floats
from mixrank.core.errors import InputError
from mixrank.linear.basis import LinearModel

MAX_WEIGHTED_COLUMNS = 200

_CHUNK = 1 << 18
"""Values handled at a time: few enough to stay in the processor's cache."""

_VANISHED = 1e-10
"""A column is lost to a gene if its pivot falls below this share of the gene's mean weight."""

_ROUNDING = 1e-11
"""An effect or a residual SD below this share of a gene's values is rounding error."""


@dataclass(frozen=True, eq=False)
class Fit:
    """For each gene, an effect with standard error `sigma * unscaled_se`; NaN where there is none."""

    estimate: Floats
    unscaled_se: Floats
    sigma: Floats
    df: Floats
    mean: Floats
    residuals: Floats
    """Samples x genes, times the square root of the weights, and zero where a value is missing."""
    n_missing: int


def fit_genes(values: NDArray, model: LinearModel, weights: Floats | None = None) -> Fit:
    """Fit `model` to each column of `values`. A value that is not finite, or has no weight, is missing."""
    n_samples, n_genes = values.shape
    solver = _Solver(model)
    residuals = np.empty_like(values, dtype=float)
    results = np.empty((4, n_genes))
    squares = np.empty(n_genes)
    n_missing = 0
    n_columns = model.basis.shape[1]
    for genes in gene_chunks(n_samples + n_columns * (n_columns + model.n_blocks) // 4, n_genes):
        chunk, out = np.asarray(values[:, genes], dtype=float), residuals[:, genes]
        with np.errstate(invalid="ignore"):
            mean = np.full(n_samples, 1 / n_samples) @ chunk
        complete = np.isfinite(mean).all()
        if weights is None and complete:
            results[:, genes] = np.broadcast_arrays(*solver.ordinary(chunk, out), mean)
        elif weights is not None and complete and weights[:, genes].min() > 0:
            results[:, genes] = *solver.weighted(chunk, weights[:, genes], n_samples, out), mean
        else:
            seen = np.isfinite(chunk)
            if weights is not None:
                seen &= weights[:, genes] > 0
            weight = seen.astype(float) if weights is None else _masked(weights[:, genes], seen)
            chunk, n_seen = _masked(chunk, seen), seen.sum(axis=0, dtype=np.int32)
            n_missing += seen.size - int(n_seen.sum())
            mean = chunk.sum(axis=0) / np.where(n_seen, n_seen, np.nan)
            results[:, genes] = *solver.weighted(chunk, weight, n_seen, out), mean
        squares[genes] = np.einsum("sg,sg->g", out, out)

    coefficient, precision, df, mean = results
    estimate = np.where(precision > 0, coefficient * model.unit, np.nan)
    precision = np.where(precision > 0, precision, np.nan)
    sigma = np.sqrt(squares / np.where(df > 0, df, np.nan))
    # A constant gene must come out as exactly that, or its t statistic is a ratio of two rounding errors.
    noise = _ROUNDING * (np.abs(mean) + np.abs(coefficient) / np.sqrt(n_samples))
    estimate[(np.abs(coefficient) < noise) & (precision > 0)] = 0
    exact = sigma < noise * np.sqrt(np.nan_to_num(precision, nan=1))
    sigma[exact] = 0
    residuals[:, exact] = 0
    return Fit(estimate, model.unit / np.sqrt(precision), sigma, df, mean, residuals, n_missing)


def gene_chunks(values_per_gene: int, n_genes: int) -> Iterator[slice]:
    step = max(_CHUNK // values_per_gene, 64)
    return (slice(start, start + step) for start in range(0, n_genes, step))


def _masked(values: Floats, kept: Flags) -> Floats:
    """`np.where(kept, values, 0)`, several times faster on a ragged mask: all bits off is zero."""
    return (values.view(np.int64) * kept).view(np.float64)


class _Solver:
    """Fits one chunk of genes.

    Each method writes the residuals to `out`, and returns the last coefficient, its precision at unit
    variance (zero if it cannot be estimated) and the residual degrees of freedom.
    """

    def __init__(self, model: LinearModel) -> None:
        self.basis = model.basis
        self.blocks = model.blocks
        self.n_blocks = model.n_blocks
        self.residual_df = model.residual_df
        self.upper = np.triu_indices(self.basis.shape[1])

    def ordinary(self, values: Floats, out: Floats) -> tuple[Floats, float, float]:
        coefficients = self.basis.T @ values
        np.subtract(values, np.matmul(self.basis, coefficients, out=np.empty_like(out)), out=out)
        if self.n_blocks:
            out -= self.members.T @ (self.members @ values / self.members.sum(axis=1)[:, None])
        return coefficients[-1], 1.0, self.residual_df

    def weighted(self, values: Floats, weights: Floats, n_seen: Any, out: Floats) -> tuple[Floats, ...]:
        n_samples, n_columns = self.basis.shape
        weighted = weights * values
        normal = np.empty((n_columns, n_columns + 1, values.shape[1]))
        normal[self.upper] = self.products @ weights
        normal[:, -1] = self.basis.T @ weighted
        df = n_seen
        if self.n_blocks:
            totals = self.members @ weights
            df = df - (totals > 0).sum(axis=0)
            sums = np.vstack([self.block_basis @ weights, self.members @ weighted])
            sums = sums.reshape(n_columns + 1, *totals.shape)
            means = sums / np.where(totals > 0, totals, 1)
            for row in range(n_columns):
                normal[row, row:] -= np.einsum("bg,cbg->cg", sums[row], means[row:])

        coefficients, pivots = _solve(normal, _VANISHED * weights.sum(axis=0) / n_samples)
        fitted = np.matmul(self.basis, coefficients, out=weighted)
        if self.n_blocks:
            fitted += self.members.T @ (means[-1] - np.einsum("cg,cbg->bg", coefficients, means[:-1]))
        np.multiply(np.subtract(values, fitted, out=fitted), np.sqrt(weights), out=out)
        return coefficients[-1], pivots[-1], df - (pivots > 0).sum(axis=0)

    @cached_property
    def products(self) -> Floats:
        """Each pair of columns multiplied, so that one matrix product gives all genes' normal equations."""
        if self.basis.shape[1] > MAX_WEIGHTED_COLUMNS:
            raise InputError(
                f"The design has {self.basis.shape[1]:,} columns besides its pairs or blocks. With counts, "
                f"weights or missing values the limit is {MAX_WEIGHTED_COLUMNS}. Leave out some terms."
            )
        columns = self.basis.T
        return np.vstack([column * columns[row:] for row, column in enumerate(columns)])

    @cached_property
    def members(self) -> Any:
        """Blocks x samples, sparse."""
        from scipy.sparse import csr_array

        inside = np.flatnonzero(self.blocks >= 0)
        shape = (self.n_blocks, len(self.blocks))
        return csr_array((np.ones(len(inside)), (self.blocks[inside], inside)), shape=shape)

    @cached_property
    def block_basis(self) -> Any:
        """`members` times each column of the basis, stacked."""
        from scipy.sparse import vstack

        return vstack([self.members * column for column in self.basis.T], format="csr")


def _solve(normal: Floats, smallest_pivot: Floats) -> tuple[Floats, Floats]:
    """Solve each gene's normal equations by LDL' elimination, giving a vanished column a zero pivot.

    `normal` is columns x (columns + 1) x genes: the upper triangles, then the right-hand sides. LAPACK's
    batched solvers stop at the first singular gene.
    """
    n_columns = len(normal)
    pivots = np.empty((n_columns, normal.shape[2]))
    for row in range(n_columns):
        rest = normal[row, row:]
        rest -= np.einsum("rg,rcg->cg", normal[:row, row] * pivots[:row], normal[:row, row:])
        kept = rest[0] > smallest_pivot
        pivots[row] = rest[0] * kept
        rest /= np.where(kept, rest[0], np.inf)
    coefficients = normal[:, -1]
    for row in reversed(range(n_columns)):
        coefficients[row] -= np.einsum("cg,cg->g", normal[row, row + 1 : -1], coefficients[row + 1 :])
    return coefficients, pivots
