"""A few facts about a matrix, and what they say of its rows: cells or bulk samples."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from mixrank.core.options import Scale
from mixrank.design.scale import decide_scale

# The rule of `kind_of_rows`; docs/anndata.md has it as a table.
FEW_ROWS = 50
SOME_ROWS = 500
MANY_ROWS = 2_000
MAX_SAMPLES = 20_000
SHALLOW_COUNT = 10
DEEP_LIBRARY = 50_000


@dataclass(frozen=True)
class Profile:
    """Of the finite values. Those of a matrix's blocks add up."""

    low: float = math.inf
    high: float = -math.inf
    whole: bool = True
    total: float = 0.0
    """Of whole numbers only."""
    positive: int = 0
    """Counts a missing value too, since that is no zero."""
    size: int = 0
    finite: bool = True

    @classmethod
    def of(cls, values: Any) -> Profile:
        stored, size = values.data if sparse.issparse(values) else values, math.prod(values.shape)
        if not stored.size:
            return cls(size=size)
        low, high = float(stored.min()), float(stored.max())
        if not math.isfinite(low + high):
            known = stored[np.isfinite(stored)]
            return cls.of(known) + cls(
                positive=stored.size - known.size, size=size - known.size, finite=False
            )
        # Logs give themselves away in their first few values.
        whole = stored.dtype.kind != "f" or all((np.rint(x) == x).all() for x in (stored.flat[:64], stored))
        total = float(stored.sum(dtype=float)) if whole else 0.0
        positive = stored.size if low > 0 else int(np.count_nonzero(stored > 0))
        return cls(low, high, whole, total, positive, size)

    def __add__(self, other: Profile) -> Profile:
        return Profile(
            min(self.low, other.low),
            max(self.high, other.high),
            self.whole and other.whole,
            self.total + other.total,
            self.positive + other.positive,
            self.size + other.size,
            self.finite and other.finite,
        )

    @property
    def counts(self) -> bool:
        return self.whole and self.low >= 0

    def scale(self, stated: str | None) -> Scale:
        """The scale rule for matrices, applied to values that stand for all of these."""
        low, high = (self.low, self.high) if self.low <= self.high else (0.0, 0.0)
        return decide_scale(np.array([low, high, low if self.whole else np.clip(0.5, low, high)]), stated)


def kind_of_rows(profile: Profile, n_rows: int, n_expressed: int) -> Literal["cells", "samples"] | None:
    """What the values alone say, so that every container gets the same answer. None if they leave doubt."""
    if n_rows > MAX_SAMPLES:
        return "cells"
    if profile.low < 0:
        # Centring turns the zeros of cells into a majority of values just below the mean.
        centred = profile.high >= -profile.low
        if centred and n_rows > FEW_ROWS and profile.positive < 0.45 * profile.size:
            return "cells" if n_rows > SOME_ROWS or profile.positive < profile.size / 3 else None
        zeros = 0.0
    else:
        zeros = 1 - profile.positive / max(n_rows * n_expressed, 1)

    if profile.counts:
        depth = profile.total / n_rows
        low = depth < SHALLOW_COUNT * n_expressed
        if depth < DEEP_LIBRARY and (low or (zeros > 0.5 and n_rows > FEW_ROWS)):
            return "cells"
        if n_rows <= FEW_ROWS or (depth >= DEEP_LIBRARY and zeros <= 0.5):
            return "samples"
        # Cells of full-length protocols are as deep as bulk samples; antibody counts have as few zeros.
        return "cells" if zeros > 2 / 3 else None
    if n_rows <= FEW_ROWS:
        return None if zeros > 2 / 3 else "samples"
    if zeros > 0.5:
        return "cells"
    return "samples" if n_rows <= max(SOME_ROWS, min(n_expressed, MANY_ROWS)) else None
