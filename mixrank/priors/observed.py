"""What the statistics see of the genes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mixrank.core.arrays import Floats, Ints
from mixrank.priors.student import two_sided_pvalues


@dataclass(frozen=True)
class Observed:
    """Arrays with one entry for each usable gene."""

    estimate: Floats
    se: Floats
    df: Floats
    """Infinite where `se` is known."""
    coverage: Floats
    """The share of `se` that is not owed to poor detection."""
    mean: Floats
    """Average log expression; all NaN if unknown."""

    def __len__(self) -> int:
        return len(self.se)

    @classmethod
    def joined(cls, parts: Sequence[Observed]) -> Observed:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, genes: Ints | slice) -> Observed:
        return Observed(*(values[genes] for values in vars(self).values()))

    def chunks(self, size: int) -> Iterator[Observed]:
        return (self.take(slice(first, first + size)) for first in range(0, len(self), size))

    def pvalues(self) -> Floats:
        """Two-sided."""
        return two_sided_pvalues(np.abs(self.estimate) / self.se, self.df)

    @property
    def variability(self) -> Floats:
        """The standard error, discounted where it comes from poor detection and not from biology."""
        return self.se * self.coverage
