"""A design and a contrast, rewritten so that the effect is the last coefficient of an orthonormal basis."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mixrank.core.arrays import Floats, Ints

_DEPENDENT = 1e-9
"""A column depends on earlier ones if no more than this share of its length lies outside them."""

_FEWEST_BLOCKS = 8
"""With fewer blocks than this, it is faster to fit them as ordinary columns."""


@dataclass(frozen=True, eq=False)
class LinearModel:
    """What is fitted to every gene.

    Disjoint groups of samples that each have a mean of their own, such as pairs, are kept apart as
    blocks. Centring within blocks fits them exactly (Frisch and Waugh 1933) at a cost linear in their number.
    """

    basis: Floats
    """Samples x columns: orthonormal, and centred within each block."""
    unit: float
    """The effect for a last coefficient of one."""
    blocks: Ints
    """Each sample's block, counted from zero; -1 for a sample in none."""

    @property
    def n_blocks(self) -> int:
        return int(self.blocks.max()) + 1

    @property
    def residual_df(self) -> int:
        return self.basis.shape[0] - self.basis.shape[1] - self.n_blocks

    @property
    def measures_level(self) -> bool:
        """Whether adding a constant to every sample changes the effect."""
        return bool(abs(self.basis[:, -1].sum()) > 1e-6)

    @property
    def leverage(self) -> Floats:
        sizes = np.bincount(self.blocks + 1)[self.blocks + 1]
        return (self.basis**2).sum(axis=1) + (self.blocks >= 0) / sizes


def linear_model(design: Floats, contrast: Floats) -> LinearModel | None:
    """The model that estimates `contrast @ coefficients`, or None if the design cannot.

    The design may have redundant columns.
    """
    # Solving effect = contrast @ b for b[pivot] leaves the effect as the coefficient of one column.
    pivot = int(np.abs(contrast).argmax())
    target = design[:, pivot] / contrast[pivot]
    others = np.delete(design - np.outer(target, contrast), pivot, axis=1)
    lengths = np.delete(np.linalg.norm(design, axis=0), pivot)

    blocks, absorbed = _find_blocks(others)
    columns = np.vstack([np.delete(others, absorbed, axis=1).T, target])
    lengths = np.append(np.delete(lengths, absorbed), np.linalg.norm(target))
    sizes = np.bincount(blocks + 1).clip(1)

    # Gram-Schmidt in the given order keeps nested column spaces, so that a gene's missing values make a
    # column vanish outright rather than nearly.
    basis = np.empty_like(columns)
    rank = 0
    for column, length in zip(columns, lengths, strict=True):
        column = column - (blocks >= 0) * (np.bincount(blocks + 1, column) / sizes)[blocks + 1]
        for _ in range(2):  # the second pass removes the first one's rounding error
            column -= basis[:rank] @ column @ basis[:rank]
        remainder = float(np.linalg.norm(column))
        independent = remainder > _DEPENDENT * length
        if independent:
            basis[rank] = column / remainder
            rank += 1
    return LinearModel(basis[:rank].T, 1 / remainder, blocks) if independent else None


def _find_blocks(columns: Floats) -> tuple[Ints, list[int]]:
    """Choose indicator columns that share no sample, smallest first."""
    ones = columns == 1
    indicators = np.flatnonzero((ones | (columns == 0)).all(axis=0) & ones.any(axis=0))
    blocks = np.full(len(columns), -1)
    absorbed: list[int] = []
    for column in indicators[np.argsort(ones.sum(axis=0)[indicators], kind="stable")]:
        members = ones[:, column]
        if (blocks[members] < 0).all():
            blocks[members] = len(absorbed)
            absorbed.append(column)
    return (blocks, absorbed) if len(absorbed) >= _FEWEST_BLOCKS else (np.full(len(columns), -1), [])
