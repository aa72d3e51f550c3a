"""A design and its contrasts, rewritten on an orthonormal basis with one factor kept apart."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mixrank.core.arrays import Floats, Ints
from mixrank.core.errors import InputError

MAX_WEIGHTED_COLUMNS = 200

_DEPENDENT = 1e-9
"""A column depends on earlier ones if no more than this share of its length lies outside them."""

_FEWEST_LEVELS = 8
"""A factor with fewer levels than this is fitted faster as ordinary columns."""

_LARGEST_DENSE = 32


@dataclass(frozen=True, eq=False)
class LinearModel:
    """What is fitted to every gene.

    Disjoint sets of samples that each have a mean of their own, such as pairs or the groups of a screen, are
    kept apart as levels. Centring within levels fits them exactly (Frisch and Waugh 1933) at a cost linear in
    their number. Subjects as a random effect are levels too, whose means are shrunk.
    """

    basis: Floats
    """Samples x columns, orthonormal."""
    contrasts: Floats
    """Contrasts x columns."""
    levels: Ints
    """Each sample's level, counted from zero; -1 for a sample in none."""
    level_contrasts: Any
    """Contrasts x levels."""
    has_subjects: bool = False

    @cached_property
    def n_levels(self) -> int:
        return int(self.levels.max()) + 1

    @property
    def work(self) -> int:
        """About how many values a gene's fit handles at a time."""
        n_samples, n_columns = self.basis.shape
        return n_samples + n_columns * (n_columns + self.n_levels + len(self.contrasts)) // 16

    @cached_property
    def members(self) -> Any:
        """Levels x samples."""
        return membership(self.levels)

    @cached_property
    def level_basis(self) -> Any:
        """`members` times each column of the basis, stacked."""
        n_samples, n_columns = self.basis.shape
        rows = np.where(self.levels >= 0, self.levels + self.n_levels * np.arange(n_columns)[:, None], -1)
        return _scatter(self.basis.T, rows, (n_columns * self.n_levels, n_samples))

    @cached_property
    def products(self) -> Floats:
        """Each pair of columns multiplied, so that one matrix product gives all genes' normal equations."""
        if self.basis.shape[1] > MAX_WEIGHTED_COLUMNS:
            raise InputError(
                f"The design has {self.basis.shape[1]:,} columns besides its largest factor. With counts, "
                f"weights or missing values the limit is {MAX_WEIGHTED_COLUMNS}. Leave out some terms."
            )
        first, second = np.triu_indices(self.basis.shape[1])
        return self.basis.T[first] * self.basis.T[second]


def linear_model(design: Floats, contrasts: Floats, subjects: Ints | None = None) -> LinearModel:
    """The model that estimates `contrasts @ coefficients`, which the design must be able to do.

    The design may have redundant columns.
    """
    n_samples = len(design)
    levels, absorbed = disjoint_indicators(design)
    if subjects is not None or len(absorbed) < _FEWEST_LEVELS:
        levels, absorbed = np.full(n_samples, -1), absorbed[:0]
    others = np.delete(design, absorbed, axis=1)
    members = membership(levels)
    means = members @ others / (members @ np.ones((n_samples, 1)))

    # A contrast changes with the columns just as one more sample would, so it rides below them.
    centred = others - members.T @ means
    columns = np.vstack([centred, np.delete(contrasts, absorbed, axis=1) - contrasts[:, absorbed] @ means]).T
    basis, rank = np.empty(columns.shape), 0
    # Gram-Schmidt in the given order keeps nested column spaces, so that a gene's missing values make a
    # column vanish outright rather than nearly.
    for column, length in zip(columns, np.linalg.norm(others, axis=0), strict=True):
        for _ in range(2):  # the second pass removes the first one's rounding error
            column = column - basis[:rank, :n_samples] @ column[:n_samples] @ basis[:rank]
        if (remainder := np.linalg.norm(column[:n_samples])) > _DEPENDENT * length:
            basis[rank] = column / remainder
            rank += 1
    basis, on_basis = (np.ascontiguousarray(part) for part in np.split(basis[:rank].T, [n_samples]))
    if subjects is None:
        return LinearModel(basis, on_basis, levels, compact(contrasts[:, absorbed]))
    return LinearModel(basis, on_basis, subjects, np.zeros((len(contrasts), subjects.max() + 1)), True)


def disjoint_indicators(design: Floats) -> tuple[Ints, Ints]:
    """Each sample's place among the indicator columns that share no sample, or -1; and those columns."""
    ones = design == 1
    sizes = ones.sum(axis=0)
    indicators = np.flatnonzero((sizes > 0) & (sizes + (design == 0).sum(axis=0) == len(design)))
    levels = np.full(len(design), -1)
    chosen: list[int] = []
    for column in indicators[np.argsort(sizes[indicators], kind="stable")]:
        if (levels[ones[:, column]] < 0).all():
            levels[ones[:, column]] = len(chosen)
            chosen.append(column)
    return levels, np.array(chosen, dtype=np.intp)


def membership(codes: Ints) -> Any:
    """The matrix that sums rows by their code, leaving out those coded -1."""
    return _scatter(np.ones((1, len(codes))), codes[None], (int(codes.max()) + 1, len(codes)))


def compact(matrix: Floats) -> Any:
    """A matrix that is mostly zeros, in the form that multiplies faster."""
    if min(matrix.shape) <= _LARGEST_DENSE:
        return matrix
    from scipy.sparse import csr_array

    return csr_array(matrix)


def _scatter(entries: Floats, rows: Ints, shape: tuple[int, int]) -> Any:
    """A matrix with each of `entries` in its own column, at the row that `rows` gives, unless that is -1."""
    inside = rows >= 0
    places = rows[inside], np.nonzero(inside)[1]
    if shape[0] > _LARGEST_DENSE:
        from scipy.sparse import csr_array

        return csr_array((entries[inside], places), shape=shape)
    matrix = np.zeros(shape)
    matrix[places] = entries[inside]
    return matrix
