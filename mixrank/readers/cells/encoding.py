"""What the values of an AnnData stand for: counts, logs that can be undone, or something else."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from scipy import sparse

from mixrank.core.errors import InputError
from mixrank.core.steps import Step
from mixrank.core.steps.cells import LogsRead, MeansSubtracted
from mixrank.design.scale import SD_UNITS, has_unit_variance
from mixrank.readers.cells.blocks import Pass
from mixrank.readers.cells.expression import ORIGIN, Expression
from mixrank.readers.cells.profile import SHALLOW_COUNT, Profile, kind_of_rows
from mixrank.readers.cells.sides import Sums
from mixrank.readers.cells.tally import Reading, tally_sums

if TYPE_CHECKING:
    from anndata import AnnData

    from mixrank.core.arrays import Ints

LOG2_FOLD_CHANGE = "log2 fold change"
_UNLOGGED = 1.0
"""In place of a base."""


@dataclass(frozen=True, eq=False)
class Measured:
    """The sums of each group of cells, and what they measure."""

    sums: Sums
    source: str
    steps: tuple[Step, ...] = ()
    units: str = LOG2_FOLD_CHANGE
    factor: float | None = None
    """Takes a difference of means to `units`. None where the effect is a ratio."""


class Cells:
    """A pass over a matrix whose rows may be cells."""

    def __init__(self, adata: AnnData, expression: Expression, groups: Ints, scale: str | None) -> None:
        self._adata, self._expression, self._scale = adata, expression, scale
        blocks = Pass.plan(expression, groups)
        self._glance = blocks.first_block().values
        self._base_of_counts = _base_of_counts(self._glance)
        readings = self._readings(Profile.of(self._glance))
        self._tallies, self.profile = tally_sums(blocks, groups, readings)
        if readings != (corrected := self._readings(self.profile)):  # As after a first block of zeros.
            self._tallies, _ = tally_sums(blocks, groups, readings := corrected)
        self._kind = readings[0].kind
        if scale == "log":
            self.profile = replace(self.profile, whole=False)

    def rows(self) -> Literal["cells", "samples"] | None:
        """What the values say of the rows. Normalised counts say more once they are counts again."""
        sums, profile, n_rows = self._tallies[0], self.profile, self._adata.n_obs
        n_expressed = int(sums.squares.any(axis=0).sum())
        if self._kind == "linear" or (self._kind == "logs" and len(self._tallies) == 1):
            restored = replace(profile, whole=True, total=float(np.nansum(sums.total)))
            if self._base_of_counts and restored.total < SHALLOW_COUNT * n_rows * n_expressed:
                return kind_of_rows(restored, n_rows, n_expressed)
        return kind_of_rows(profile, n_rows, n_expressed)

    def measured(self) -> Measured:
        """Values that are neither counts nor logs are refused."""
        name, profile, scale, sums = self._expression.name, self.profile, self._scale, self._tallies[0]
        if self._kind in ("counts", "linear"):
            profile.scale("counts")
            return Measured(sums, f"{'counts' if self._kind == 'counts' else 'linear values'} of {name}")
        plain = self._tallies[-1] if self._kind == "plain" or len(self._tallies) > 1 else None
        if plain and (marked_as_scaled(self._adata, profile, scale) or _has_unit_variance(plain)):
            return Measured(plain, f"scaled values of {name}", (MeansSubtracted(True),), SD_UNITS, 1.0)
        profile.scale(scale)
        unlogged = self._base_of_counts == _UNLOGGED or (plain is not None and _have_one_total(plain))
        if scale is None and self._kind == "logs" and unlogged:
            raise InputError(
                f"The cells of {name} were normalised but not logged. Run scanpy.pp.log1p, or pass "
                '`scale="linear"`.'
            )
        logs = self._logs(profile)
        if self._kind == "logs" and logs:
            return Measured(sums, f"log values of {name}", (logs,))
        if logs:
            steps, units = (logs, MeansSubtracted(False)), "difference of mean log2 expression"
            return Measured(sums, f"log values of {name}", steps, units, math.log2(logs.base))
        units = "difference of means, in the units of the matrix"
        return Measured(sums, f"values of {name}", (MeansSubtracted(False),), units, 1.0)

    def _readings(self, profile: Profile) -> list[Reading]:
        if self._scale == "linear":
            return [Reading("linear")]
        if self._scale == "counts" or (self._scale is None and profile.counts):
            return [Reading("counts")]
        if profile.low < 0 or not (logs := self._logs(profile)):
            return [Reading("plain")]
        # Values that do not undo to counts may have been scaled, which shows only in all cells together.
        return [Reading("logs", logs.base), *[Reading("plain")] * (self._base_of_counts != logs.base)]

    def _logs(self, profile: Profile) -> LogsRead | None:
        zeros = profile.low >= 0 and profile.positive < profile.size
        return logs_of(self._adata, self._expression, self._glance, profile, assume=zeros)


def logs_of(
    adata: AnnData, expression: Expression, rows: Any, profile: Profile, *, assume: bool
) -> LogsRead | None:
    """The base of the logs, if `rows` or scanpy's record show one, or if the caller would `assume` it."""
    recorded = _recorded_base(adata)
    if recorded and not expression.is_layer:
        return LogsRead(recorded, "record")  # Corrections in place keep X on its scale.
    customary = adata.uns.get(ORIGIN, {}).get("base")
    if not customary and (profile.low < 0 or not (assume or recorded)):
        return None
    # The record may be of X, and scanpy 1.13 writes none for a layer.
    if (shown := _base_of_counts(rows)) and shown != _UNLOGGED:
        return LogsRead(shown, "values")
    return LogsRead(float(customary or math.e), "none")


def marked_as_scaled(adata: AnnData, profile: Profile, scale: str | None) -> bool:
    """Whether `scanpy.pp.scale` left its column. Clipping and subsetting hide the unit variance itself."""
    return scale is None and "std" in adata.var.columns and profile.low < 0


def _recorded_base(adata: AnnData) -> float | None:
    """Files drop the entry for natural logs, which is None."""
    if "log1p" not in adata.uns:
        return None
    record = adata.uns["log1p"]
    base = record.get("base") if hasattr(record, "get") else None
    if base is None:
        return math.e
    if not isinstance(base, Real) or not float(base) > 1:
        raise InputError(f'uns["log1p"]["base"] is {base!r}. Set it to the base of the logs, or None for e.')
    return float(base)


@np.errstate(all="ignore")
def _base_of_counts(rows: Any) -> float | None:
    """The base in which a row's small values undo to whole multiples of its smallest."""
    some = sparse.csr_array(rows[:20], dtype=float)
    levels = [np.unique(row[row > 0])[:6] for row in np.split(some.data, some.indptr[1:-1])]
    pairs = np.array([(value, row[0]) for row in levels for value in row[1:]]).reshape(-1, 2)
    misses = {}
    for base in (math.e, 2.0, 10.0, _UNLOGGED):
        values, least = pairs.T if base == _UNLOGGED else np.expm1(pairs.T * math.log(base))
        multiples = values / least
        misses[base] = np.abs(multiples - np.maximum(np.rint(multiples), 2))
    if len(pairs) < 5:
        return None
    best = min(misses, key=lambda base: np.median(misses[base]))
    return best if np.median(misses[best]) < 0.01 else None


@np.errstate(all="ignore")
def _has_unit_variance(sums: Sums) -> bool:
    n, total, squares = (x.sum(axis=0) for x in (sums.cells, sums.total, sums.squares))
    return has_unit_variance(total / n, np.sqrt((squares - total**2 / n) / (n - 1)), int(n.max()))


def _have_one_total(sums: Sums) -> bool:
    """Whether the cells of all groups add up to the same, as far as float32 tells."""
    totals = (sums.total / np.maximum(sums.cells, 1)).sum(axis=1)
    return bool(len(totals) > 1 and totals.max() < (1 + 2e-7) * totals.min())
