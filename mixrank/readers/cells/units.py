"""What a difference between the means of two sets of cells measures."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from mixrank.core.errors import InputError
from mixrank.readers.cells.expression import Expression
from mixrank.readers.cells.moments import COUNT, SCATTER, mean, pool
from mixrank.readers.cells.profile import conversion_note, marked_as_scaled, recorded_base
from mixrank.readers.cells.tally import Tally

if TYPE_CHECKING:
    from anndata import AnnData


@dataclass(frozen=True)
class Units:
    source: str
    name: str = "difference of mean log2 expression"
    factor: float = 1 / math.log(2)
    """Takes a difference of the tallied values to these units."""
    notes: tuple[str, ...] = ()


def units_of(
    adata: AnnData, expression: Expression, tally: Tally, scale: str | None, *, normalised: bool
) -> Units:
    """The units of the tallied values. Those that are neither counts nor logs are refused."""
    name, profile = expression.name, tally.profile
    if normalised:
        profile.scale("counts")
        return Units(f"counts of {name}", notes=("Counts were taken to log1p of counts per 10,000.",))
    if marked_as_scaled(adata, profile) or _has_unit_variance(tally):
        note = "Genes were scaled to unit variance, so effects are in SD units, not log fold changes."
        return Units(f"scaled values of {name}", "SD units", 1.0, (note,))
    profile.scale(scale)

    with_zeros = profile.low >= 0 and profile.nonzero < profile.size
    if scale is None and with_zeros and (total := _common_total(tally)):
        raise InputError(
            f"The cells of {name} add up to {total:.4g}, so they were normalised but not logged. "
            'Run scanpy.pp.log1p, or pass `scale="linear"`.'
        )
    source = f"log values of {name}"
    if base := recorded_base(adata, expression, profile):
        return Units(source, factor=math.log2(base), notes=conversion_note(base))
    if with_zeros:
        note = 'With no uns["log1p"], the values were taken as natural logs; effects are in log2.'
        return Units(source, notes=(note,))
    return Units(f"values of {name}", "difference of means, in the units of the matrix", 1.0)


@np.errstate(all="ignore")
def _has_unit_variance(tally: Tally) -> bool:
    whole = reduce(pool, tally.moments.swapaxes(0, 1))
    sd = np.sqrt(whole[SCATTER] / (whole[COUNT] - 1))
    if not (varies := sd > 0).any():
        return False
    sd, offset = sd[varies], np.abs(mean(whole)[varies])
    # Clipping leaves only the commoner genes at one.
    exactly = np.mean(np.abs(sd - 1) < 1e-3) > 0.1
    # A subset of scaled cells is only roughly at zero and one.
    return bool(exactly or (np.median(offset) < 0.05 and abs(np.median(sd) - 1) < 0.05))


def _common_total(tally: Tally) -> float | None:
    """The mean total of a cell, if all groups have the same one, to the precision of float32."""
    totals = mean(tally.moments).sum(axis=1)
    return float(totals[0]) if len(totals) > 1 and totals.max() < (1 + 2e-7) * totals.min() else None
