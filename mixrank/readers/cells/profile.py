"""What a matrix holds: counts or logs, in which base, of cells or of bulk samples."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from mixrank.core.errors import InputError
from mixrank.core.options import Scale
from mixrank.design.scale import decide_scale
from mixrank.readers.cells.expression import SCANPY_MARKS, Expression

if TYPE_CHECKING:
    from anndata import AnnData

# The rule of `rows_are_cells`; docs/anndata.md has it as a table.
FEW_ROWS = 50
MANY_ROWS = 2_000
MAX_SAMPLES = 20_000
SHALLOW_COUNT = 10


@dataclass(frozen=True)
class Profile:
    """A few facts about the finite values of a matrix. Those of its blocks add up."""

    low: float = math.inf
    high: float = -math.inf
    whole: bool = True
    total: float = 0.0
    nonzero: int = 0
    size: int = 0

    @classmethod
    def of(cls, values: Any) -> Profile:
        stored, size = values.data if sparse.issparse(values) else values, math.prod(values.shape)
        if not stored.size:
            return cls(size=size)
        low, high = float(stored.min()), float(stored.max())
        if not math.isfinite(low + high):
            finite = stored[np.isfinite(stored)]
            return cls.of(finite) + cls(nonzero=stored.size - finite.size, size=size - finite.size)
        # Logs give themselves away in their first few values.
        whole = stored.dtype.kind != "f" or all((np.rint(x) == x).all() for x in (stored.flat[:64], stored))
        total = float(stored.sum(dtype=float)) if whole else 0.0
        return cls(low, high, whole, total, int(np.count_nonzero(stored != 0)), size)

    def __add__(self, other: Profile) -> Profile:
        return Profile(
            min(self.low, other.low),
            max(self.high, other.high),
            self.whole and other.whole,
            self.total + other.total,
            self.nonzero + other.nonzero,
            self.size + other.size,
        )

    @property
    def counts(self) -> bool:
        return self.whole and self.low >= 0

    def scale(self, stated: str | None) -> Scale:
        """The scale rule for matrices, applied to values that stand for all of these."""
        low, high = (self.low, self.high) if self.nonzero else (0.0, 0.0)
        return decide_scale(np.array([low, high, low if self.whole else np.clip(0.5, low, high)]), stated)


def rows_are_cells(adata: AnnData, profile: Profile, n_expressed: int) -> bool:
    """Tell cells from bulk samples, by the values alone, so that every container gets the same answer."""
    n_rows = adata.n_obs
    size = n_rows * n_expressed
    if n_rows > MAX_SAMPLES or (profile.counts and profile.total < SHALLOW_COUNT * size):
        return True
    if n_rows <= FEW_ROWS:
        return False
    processed = n_rows > MANY_ROWS or any(mark in adata.uns for mark in SCANPY_MARKS)
    return profile.nonzero < size / 2 or (processed and not profile.counts)


def marked_as_scaled(adata: AnnData, profile: Profile) -> bool:
    """Whether `scanpy.pp.scale` left its column. Clipping and subsetting hide the unit variance itself."""
    return "std" in adata.var.columns and profile.low < 0


def recorded_base(adata: AnnData, expression: Expression, profile: Profile) -> float | None:
    """The base that `scanpy.pp.log1p` recorded. Files drop the entry for natural logs, which is None."""
    # Corrections in place keep X on its scale, but a layer with negative values is no result of log1p.
    if "log1p" not in adata.uns or (expression.is_layer and profile.low < 0):
        return None
    record = adata.uns["log1p"]
    base = record.get("base") if hasattr(record, "get") else None
    if base is None:
        return math.e
    if not isinstance(base, Real) or not float(base) > 1:
        raise InputError(f'uns["log1p"]["base"] is {base!r}. Set it to the base of the logs, or None for e.')
    return float(base)


def conversion_note(base: float) -> tuple[str, ...]:
    logs = "natural logs" if base == math.e else f"logs to base {base:g}"
    return (
        () if base == 2 else (f'The values are {logs}, says uns["log1p"]; effects were converted to log2.',)
    )
