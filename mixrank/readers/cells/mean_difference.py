"""The difference of means between two sets of cells, for values that cannot be taken back to counts."""

from __future__ import annotations

import numpy as np

from mixrank.readers.cells.sides import Contrast, Side


def mean_difference(case: Side, reference: Side) -> Contrast:
    """Its standard error is the largest of three, since each fails somewhere alone."""
    n1, n2, df = case.depth, reference.depth, case.df + reference.df
    difference = case.total / n1 - reference.total / n2
    first, second = case.variance / n1, reference.variance / n2
    # Too small where a small group happens to hold no count of a gene.
    unequal = first / n1 + second / n2
    # Too small where a small group holds most counts of a gene.
    pooled = (first * case.df + second * reference.df) / df * (1 / n1 + 1 / n2)
    # How far the difference would move if one cell of each side were like the other side.
    one_cell = difference**2 * (1 / n1**2 + 1 / n2**2)
    se = np.sqrt(np.maximum(np.maximum(unequal, pooled), one_cell))
    return Contrast(difference, se, df, (case.total + reference.total) / (n1 + n2))
