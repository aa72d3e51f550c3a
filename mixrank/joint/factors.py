"""A covariance between comparisons as a diagonal plus a few factors, which is what lets the model scale."""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Floats

_EXACT_UP_TO = 100


def leading(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues of a symmetric matrix, falling, and their vectors."""
    if len(matrix) <= _EXACT_UP_TO:
        values, vectors = np.linalg.eigh(matrix)
    else:  # Subspace iteration (Halko et al. 2011).
        basis = matrix[:, np.argsort(-np.sum(matrix**2, axis=0), kind="stable")[: 2 * count + 8]]
        for _ in range(4):
            basis = np.linalg.qr(matrix @ basis)[0]
        values, vectors = np.linalg.eigh(basis.T @ matrix @ basis)
        vectors = basis @ vectors
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def common_factors(covariance: Floats, most: int, least: float, ceiling: Floats) -> Floats:
    """Loadings whose products match the off-diagonal entries: iterated principal axes.

    A factor must explain a variance of `least`, and together they explain at most `ceiling` of each variance.
    """
    reduced = covariance.copy()
    explained = np.zeros(len(reduced))
    for _ in range(30 if len(reduced) <= _EXACT_UP_TO else 4):
        np.fill_diagonal(reduced, explained)
        values, vectors = leading(reduced, most)
        loadings = vectors[:, values > least] * np.sqrt(values[values > least])
        explained = np.minimum(np.sum(loadings**2, axis=1), ceiling)
    return loadings
