"""`Readings`, what least squares sees of some genes; and `Logs`, the plainest source of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.linear.least_squares import Solver, reciprocal

_CHUNK = 1 << 17
"""Values handled at a time: enough to outweigh each call, and few enough for the processor's cache."""

_FITTED_ZERO = 0.3
"""A count of zero with a residual below this, in log2, is among other zeros, and shows no noise."""

_ABOVE_FLOOR, _FEWEST_ANCHORS = 2.0, 50

SolverFor = Callable[[Floats], Solver]
"""The study's equations, given the weights of `Readings`."""


class Readings(NamedTuple):
    """Samples x genes."""

    values: Floats
    """Normalised logs; finite even where missing."""
    weights: Floats
    """Zero where a value is missing. One column if all genes share them."""
    zeros: Flags | None = None
    """For counts, which are zero."""

    def take(self, genes: Ints | None) -> Readings:
        """Some genes, or else all."""
        if genes is None:
            return self
        return Readings(
            self.values[:, genes], self.weights[:, genes] if self.weights.shape[1] > 1 else self.weights
        )

    def idle(self, residuals: Floats) -> Flags | None:
        """The values that give no degree of freedom (after Lun and Smyth 2017)."""
        return None if self.zeros is None else self.zeros & (np.abs(residuals) < _FITTED_ZERO)

    def means(self) -> Floats:
        """Each gene's weighted mean."""
        return weighted_sum(self.weights, self.values) * reciprocal(self.weights.sum(axis=0))


@dataclass(frozen=True, eq=False)
class Logs:
    """Samples x genes. A value that is not finite, or has no weight, is missing."""

    values: Floats
    weights: Floats | None = None
    floor: float | None = None
    """The value that stands for nothing, as zero does in log2(x + 1)."""

    def take(self, genes: Ints | slice) -> Self:
        weights = None if self.weights is None else columns(self.weights, genes)
        return replace(self, values=columns(self.values, genes), weights=weights)

    def anchors(self) -> Ints | None:
        """The genes that show a sample's offset in full; None for all."""
        if self.floor is None:
            return None
        clear = np.flatnonzero(np.fmin.reduce(self.values) > self.floor + _ABOVE_FLOOR)
        return clear if len(clear) >= _FEWEST_ANCHORS else None

    def rough(self, offsets: Floats) -> Readings:
        """The readings, as far as they are known without a design."""
        values, weights = self.values, self.weights
        seen = np.isfinite(values)
        if weights is None and seen.all():
            lowest, highest, weights = values.min(axis=0), values.max(axis=0), np.ones((len(values), 1))
        else:
            seen = seen if weights is None else seen & (weights > 0)
            weights = seen.astype(float) if weights is None else masked(weights, seen)
            lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
            values = masked(values, seen)
        if not offsets.any():
            return Readings(values, weights)
        shifts = offsets[:, None]
        if self.floor is not None:  # scaling x moves log2(x + 1) by only this share
            shifts = shifts * (1 - np.exp2(np.minimum(self.floor - values, 0)))
        normalised = values - shifts
        # A constant gene is at a floor or a ceiling, which loading does not move.
        constant = np.flatnonzero(lowest == highest)
        normalised[:, constant] = values[:, constant]
        return Readings(normalised, weights)

    def read(self, offsets: Floats, solver_for: SolverFor) -> Readings:
        return self.rough(offsets)

    def shown(self, offsets: Floats, readings: Readings) -> tuple[Floats, Floats]:
        """The normalised logs to show, with NaN for the missing, and each gene's average."""
        if readings.weights.all():
            return readings.values, np.full(len(offsets), 1 / len(offsets)) @ readings.values
        seen = readings.weights > 0
        with np.errstate(invalid="ignore"):
            return np.where(seen, readings.values, np.nan), masked(readings.values, seen).sum(
                axis=0
            ) / seen.sum(axis=0)


def gene_chunks(values_per_gene: int, n_genes: int) -> Iterator[slice]:
    step = max(_CHUNK // values_per_gene, 64)
    return (slice(start, start + step) for start in range(0, n_genes, step))


def columns(matrix: Floats, genes: Ints | slice) -> Floats:
    """Some genes as floats, each sample contiguous."""
    return np.ascontiguousarray(matrix[:, genes], dtype=float)


def masked(values: Floats, kept: Flags) -> Floats:
    """`np.where(kept, values, 0)`, several times faster on a ragged mask: all bits off is zero."""
    return (values.view(np.int64) * kept).view(np.float64)


def typical_weights(weights: Floats) -> Floats:
    """One column that stands for all genes' weights. None is zero, not even an empty sample's."""
    typical = weights.mean(axis=1, keepdims=True)
    return typical.clip(1e-6 * (typical.max() or 1))


def weighted_sum(weights: Floats, values: Floats) -> Floats:
    return weights[:, 0] @ values if weights.shape[1] == 1 else np.einsum("sg,sg->g", weights, values)
