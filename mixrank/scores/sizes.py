"""How large each gene's effect may be in the ranked direction, and how many genes lie above a size.

Let S_g(t) be the probability that gene g is differential with a size over t, and N(t) = sum_g S_g(t). Given
the data, genes are independent. So if gene g has size t, the number of others above it is a sum of Bernoulli
variables with chances S_h(t), and any score of its position is an integral over its own size:

    score_g = integral of f(t) (-dS_g(t)),

where f depends on the other genes alone, and hardly on which one is left out. On a ladder of falling
thresholds that all genes share, this is sum_i f_i (S_g(t_i+1) - S_g(t_i)): linear in the number of genes,
where comparing all pairs is quadratic. Steps are halved wherever f changes much between their ends.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import ndtr

from mixrank.core.arrays import Flags, Floats
from mixrank.priors.posterior import Posterior

Direction: TypeAlias = Literal["both", "up", "down"]
SIGNS = {"both": (1, -1), "up": (1,), "down": (-1,)}

_REACH = 7
"""In standard deviations: no normal gets further."""
_C1, _C3, _C5 = -1.595428, -0.07360822, 0.0006342614
"""A minimax fit of minus the normal CDF's logit."""
_UNLIKELY = 1e-12
_CACHED = 40_000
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
    rough: bool = False
    """Whether probabilities may be off by 3e-5, which makes them five times cheaper."""

    @classmethod
    def of(cls, posterior: Posterior, direction: Direction, rough: bool = False) -> Sizes:
        parts = []
        for sign in SIGNS[direction]:
            by_sign = (posterior.sides == 0) | (direction == "both")
            keep = by_sign | (posterior.sides == sign)
            floors = np.where(by_sign, 0, -np.inf)[keep]
            parts.append((posterior.weights[keep], sign * posterior.means[keep], posterior.sds[keep], floors))
        weights, means, sds, floors = map(np.concatenate, zip(*parts, strict=True))
        return cls(weights, means, sds, floors, rough)

    def ppde(self) -> Floats:
        """(3.1), summed over the components of this direction."""
        return np.minimum(
            np.sum(self.weights * ndtr((self.means - self.floors[:, None]) / self.sds), axis=0), 1
        )

    def above(self, thresholds: Floats) -> Floats:
        """P(differential, with a size over the threshold), for falling thresholds x genes."""
        weights, means, slopes, unit = self._working
        total = np.empty((len(thresholds), weights.shape[1]))
        cuts = (np.maximum(thresholds[:, None], self.floors) / unit).astype(weights.dtype)[..., None]
        at_once = 1 + _CACHED // max(weights.size, 1)
        for first in range(0, len(thresholds), at_once):
            rows = slice(first, first + at_once)
            z = means - cuts[rows]
            z *= slopes
            total[rows] = np.einsum("tcg,cg->tg", _rough_ndtr(z) if self.rough else ndtr(z, out=z), weights)
        return total.clip(0, 1, out=total)

    @cached_property
    def span(self) -> Floats:
        """A size that no gene exceeds, and one that every differential gene does."""
        likely = self.weights > _UNLIKELY
        top = np.max(self.means + _REACH * self.sds, where=likely, initial=0)
        lowest = np.maximum(self.means - _REACH * self.sds, self.floors[:, None])
        # The margin keeps a very precise gene below the top in single precision too.
        return np.array([top * (1 + 1e-6), np.min(lowest, where=likely, initial=top)])

    @cached_property
    def _working(self) -> tuple[Any, Any, Any, float]:
        """Weights, means and 1 / sds in the precision of `above`, and in a unit that it can hold."""
        if not self.rough:
            return self.weights, self.means, 1 / self.sds, 1.0
        unit = float(np.abs(self.span).max()) or 1.0
        means, slopes = (self.means / unit).clip(-1e9, 1e9), (unit / self.sds).clip(max=1e20)
        # Numbers near the bottom of their range are many times slower to multiply.
        weights = self.weights * (self.weights > _UNLIKELY)
        return weights.astype(np.float32), means.astype(np.float32), slopes.astype(np.float32), unit


def _rough_ndtr(z: Any) -> Any:
    """The normal CDF as the logistic function of an odd polynomial. This overwrites `z`."""
    z.clip(-_REACH, _REACH, out=z)
    square = z * z
    logit = square * _C5
    logit += _C3
    logit *= square
    logit += _C1
    z *= logit
    np.exp(z, out=z)
    z += 1
    return np.reciprocal(z, out=z)


@dataclass(frozen=True)
class Ladder:
    """Falling thresholds shared by all genes. Every rank score is a sum over its steps."""

    sizes: Sizes
    counts: Floats
    """How many genes each column stands for."""
    rungs: list[_Rung]

    @classmethod
    def spanning(cls, sizes: Sizes, counts: Floats) -> Ladder:
        """One step, from above every size to below every size."""
        return cls(sizes, counts, _rungs(sizes, counts, sizes.span))

    @cached_property
    def above(self) -> Floats:
        """Thresholds x genes, from `Sizes.above`."""
        return np.array([rung.above for rung in self.rungs])

    @cached_property
    def expected(self) -> Floats:
        """N(t): the expected number of genes above each threshold."""
        return np.array([rung.expected for rung in self.rungs])

    @cached_property
    def variance(self) -> Floats:
        """The variance of that number."""
        return np.array([rung.variance for rung in self.rungs])

    def part(self, first: int, last: int) -> Ladder:
        return replace(self, rungs=self.rungs[first : last + 1])

    def refined(self, too_wide: Callable[[Ladder], Flags]) -> Ladder:
        """Halve the steps that are `too_wide` until none is."""
        ladder = self
        for _ in range(70):
            steps, thresholds = too_wide(ladder), np.array([rung.threshold for rung in ladder.rungs])
            upper, lower = thresholds[:-1][steps], thresholds[1:][steps]
            middles = (upper + lower) / 2
            if not len(middles := middles[(lower < middles) & (middles < upper)]):
                break
            rungs = ladder.rungs + _rungs(self.sizes, self.counts, middles)
            ladder = replace(self, rungs=sorted(rungs, key=lambda rung: -rung.threshold))
        return ladder


class _Rung(NamedTuple):
    threshold: float
    above: Floats
    expected: float
    variance: float


def _rungs(sizes: Sizes, counts: Floats, thresholds: Floats) -> list[_Rung]:
    above = sizes.above(thresholds)
    return list(map(_Rung, thresholds.tolist(), above, above @ counts, (above * (1 - above)) @ counts))
