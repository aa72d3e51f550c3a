"""How large each gene's effect may be in the ranked direction, and how many genes lie above a size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import ndtr

from mixrank.core.arrays import Flags, Floats
from mixrank.priors.posterior import Posterior

Direction: TypeAlias = Literal["both", "up", "down"]
SIGNS = {"both": (1, -1), "up": (1,), "down": (-1,)}

# Interpolating this table is four times faster than ndtr, and within 1e-7 of it.
_REACH, _PER_UNIT = 8, 1024
_CDF = np.r_[0, ndtr(np.arange(1, 2 * _REACH * _PER_UNIT) / _PER_UNIT - _REACH), 1]
_SLOPE = np.diff(_CDF, append=1)
_INTERCEPT = _CDF - _SLOPE * np.arange(len(_CDF))
_UNLIKELY = 1e-12
_CACHED = 12_000
"""Values handled at a time: few enough to stay in the processor's cache."""


def size_of(effects: Floats, direction: Direction) -> Floats:
    """The effects, their negatives or their absolute values: larger is nearer the top."""
    return np.abs(effects) if direction == "both" else SIGNS[direction][0] * effects


@dataclass(frozen=True)
class Sizes:
    """The part of each posterior in which the gene is differential in the ranked direction.

    It is a mixture of normals, components x genes, each cut off below its floor. A size is the effect, its
    negative or its absolute value.
    """

    weights: Floats
    means: Floats
    sds: Floats
    floors: Floats

    @classmethod
    def of(cls, posterior: Posterior, direction: Direction) -> Sizes:
        parts = []
        for sign in SIGNS[direction]:
            by_sign = (posterior.sides == 0) | (direction == "both")
            keep = by_sign | (posterior.sides == sign)
            floors = np.where(by_sign, 0, -np.inf)[keep]
            parts.append((posterior.weights[keep], sign * posterior.means[keep], posterior.sds[keep], floors))
        return cls(*(np.concatenate(part) for part in zip(*parts, strict=True)))

    def ppde(self) -> Floats:
        """(3.1), summed over the components of this direction."""
        return np.minimum(
            np.sum(self.weights * ndtr((self.means - self.floors[:, None]) / self.sds), axis=0), 1
        )

    def above(self, thresholds: Floats) -> Floats:
        """P(differential, with a size over the threshold), for falling thresholds x genes."""
        total = np.zeros((len(thresholds), self.weights.shape[1]))
        at_once = 1 + _CACHED // total.shape[1]
        for floor, reach, weight, line in self._lines:
            inputs = np.column_stack([np.maximum(thresholds, floor), np.ones(len(thresholds))])
            for first in range(np.count_nonzero(thresholds > reach), len(thresholds), at_once):
                rows = slice(first, first + at_once)
                cdf = _table_cdf(inputs[rows] @ line)
                cdf *= weight
                total[rows] += cdf
        return total.clip(0, 1, out=total)

    @cached_property
    def reaches(self) -> Floats:
        """For each component, a size that no gene exceeds."""
        return np.max(self.means + _REACH * self.sds, axis=1, where=self.weights > _UNLIKELY, initial=-np.inf)

    @cached_property
    def _lines(self) -> list[tuple[float, float, Floats, Floats]]:
        """Each component's floor, reach and weights, and its lines from a threshold to a table place."""
        stretch = _PER_UNIT / self.sds
        lines = np.stack([-stretch, self.means * stretch + _REACH * _PER_UNIT], axis=1)
        return list(zip(self.floors, self.reaches, self.weights, lines, strict=True))


def _table_cdf(place: Floats) -> Floats:
    """Interpolate the table. This overwrites `place`."""
    cell = place.clip(0, len(_CDF) - 1, out=place).astype(np.intp)
    place *= _SLOPE.take(cell)
    place += _INTERCEPT.take(cell)
    return place


@dataclass(frozen=True)
class Ladder:
    """Falling thresholds shared by all genes. Every rank score is a sum over its steps."""

    sizes: Sizes
    counts: Floats
    """How many genes each column stands for."""
    thresholds: Floats
    above: Floats
    """Thresholds x genes, from `Sizes.above`."""

    @classmethod
    def spanning(cls, sizes: Sizes, counts: Floats) -> Ladder:
        """One step, from above every size to below every size."""
        top = np.max(sizes.reaches, initial=0)
        lowest = np.maximum(sizes.means - _REACH * sizes.sds, sizes.floors[:, None])
        thresholds = np.array([top, np.min(lowest, where=sizes.weights > _UNLIKELY, initial=top)])
        return cls(sizes, counts, thresholds, sizes.above(thresholds))

    @cached_property
    def expected(self) -> Floats:
        """N(t): the expected number of genes above each threshold."""
        return self.above @ self.counts

    @cached_property
    def variance(self) -> Floats:
        """The variance of that number."""
        return (self.above * (1 - self.above)) @ self.counts

    def part(self, first: int, last: int) -> Ladder:
        return Ladder(
            self.sizes, self.counts, self.thresholds[first : last + 1], self.above[first : last + 1]
        )

    def refined(self, too_wide: Callable[[Ladder], Flags]) -> Ladder:
        """Halve the steps that are `too_wide` until none is."""
        ladder = self
        for _ in range(70):
            steps = np.flatnonzero(too_wide(ladder))
            upper, lower = ladder.thresholds[steps], ladder.thresholds[steps + 1]
            middles = (upper + lower) / 2
            distinct = (lower < middles) & (middles < upper)
            if not distinct.any():
                break
            places, middles = steps[distinct] + 1, middles[distinct]
            above = np.insert(ladder.above, places, self.sizes.above(middles), axis=0)
            ladder = Ladder(self.sizes, self.counts, np.insert(ladder.thresholds, places, middles), above)
        return ladder
