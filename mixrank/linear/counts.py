"""Counts as log values with precision weights (Law et al. 2014). Arrays are samples x genes."""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Floats
from mixrank.linear.basis import LinearModel
from mixrank.linear.least_squares import Fit, fit_genes, gene_chunks
from mixrank.linear.lowess import lowess

_SPAN = 0.5
_TABLE_SIZE = 1 << 15
_LOWEST_TREND = 1e-2


def fit_counts(
    counts: Floats, library_sizes: Floats, model: LinearModel, weights: Floats | None = None
) -> Fit:
    """Fit log2 counts per million, each weighted by the precision expected at its fitted count.

    `counts` is overwritten, to save a copy of the matrix.
    """
    log_depths = np.log2((library_sizes + 1) / 1e6)[:, None]
    log_cpm = counts
    for genes in gene_chunks(*counts.shape):
        with np.errstate(invalid="ignore"):  # -inf is missing, like NaN
            np.subtract(np.log2(counts[:, genes] + 0.5), log_depths, out=log_cpm[:, genes])

    first = fit_genes(log_cpm, model)
    known = np.isfinite(first.sigma)
    if not known.any():
        return first
    knots, trend = lowess(first.mean[known] + log_depths.mean(), np.sqrt(first.sigma[known]), _SPAN)

    # Indexing a fine table is several times faster than interpolating, and as good to four digits.
    grid, step = np.linspace(knots[0], knots[-1] + 1e-6, _TABLE_SIZE, retstep=True)
    table = np.interp(grid, knots, trend).clip(_LOWEST_TREND) ** -4
    precision = first.residuals
    for genes in gene_chunks(*counts.shape):
        position = log_cpm[:, genes] - first.residuals[:, genes]
        position += log_depths - (grid[0] - step / 2)
        position *= 1 / step
        with np.errstate(invalid="ignore"):  # a missing count may take any weight
            precision[:, genes] = table.take(position.astype(np.intp), mode="clip")
    if weights is not None:
        precision *= weights
    return fit_genes(log_cpm, model, precision)
