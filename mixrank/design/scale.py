"""The scale rule: whether values are logs, counts or linear, and how they become logs."""

from __future__ import annotations

from typing import get_args

import numpy as np
from numpy.typing import NDArray

from mixrank.core.arrays import Floats
from mixrank.core.errors import InputError
from mixrank.core.options import Scale

LARGEST_LOG = 50.0
"""Log2 intensities and qPCR cycles stay under this; linear values of a whole study do not."""

SD_UNITS = "SD units"
"""The units of effects where each gene was scaled to unit variance."""

_BLOCK = 1 << 16
_FAR_ABOVE_ZERO = {"log": 5.0, "counts": 1000.0}
"""Real zeros have neighbours: some other value of the matrix lies below this."""


def decide_scale(values: NDArray, scale: str | None = None) -> Scale:
    """Check a stated scale against the values, or infer it: whole numbers are counts, small ones logs.

    `values` has any shape, so the stored entries of a sparse matrix will do.
    """
    for known in get_args(Scale):
        if str(scale).strip().lower() == known:
            if known == "counts" and (low := _finite_range(values)[0]) < 0:
                raise InputError(
                    f"Counts cannot be negative, but the values go down to {low:g}. Pass the raw counts, "
                    'or `scale="log"` if these are logs.'
                )
            return known
    if scale is not None:
        raise InputError(f'`scale=` must be "log", "counts" or "linear", not {scale!r}.')

    low, high = _finite_range(values)
    if low >= 0 and high > 0 and _whole(values):
        return "counts"
    if max(-low, high) <= LARGEST_LOG:
        return "log"
    flaw = "negative values" if low < 0 else "fractions"
    raise InputError(
        f"The values run from {low:g} to {high:g}: too large to be logs, and counts have no {flaw}. "
        'Say what they are: `scale="linear"` (intensities, TPM, FPKM), `scale="counts"` (estimated counts, '
        'as from salmon or RSEM) or `scale="log"`.'
    )


def check_guess(values: NDArray, scale: Scale) -> None:
    """Refuse a genes x samples array whose pattern speaks against the scale that its range suggests."""
    genes = _some_genes(values, 1000)
    zero, positive = genes == 0, genes > 0
    patchy = zero.any(axis=1) & positive.any(axis=1)
    if patchy.sum() > len(genes) / 10 and (least := np.nanmin(genes[~zero])) >= _FAR_ABOVE_ZERO[scale]:
        remedy = (
            'then pass `scale="linear"` for intensities. If they are counts, pass `scale="counts"`'
            if scale == "counts"
            else 'to keep them as values, pass `scale="log"`'
        )
        raise InputError(
            f"Many values are zero, and the others start at about {least:.3g}, so zero seems to mean "
            f'"not measured". Replace the zeros with empty cells or NaN; {remedy}.'
        )
    if scale == "log" and _spread_follows_level(genes):
        raise InputError(
            "The values are small enough to be logs, but the higher a gene is, the more it varies, as with "
            'unlogged values. Say what they are: `scale="linear"` (proportions, percentages, intensities) '
            'or `scale="log"`.'
        )


def are_log_ratios(values: NDArray) -> bool:
    """Whether logs lie around zero, as those of two-colour arrays and of paired differences do."""
    genes = _some_genes(values, 1000)
    known = genes[~np.isnan(genes)]
    return bool(len(known) and np.mean(known < 0) > 0.1 and np.median(np.abs(known)) < 2)


def is_standardised(values: NDArray) -> bool:
    """Whether the genes of a genes x samples array were scaled to unit variance."""
    genes = _some_genes(values, 100)
    genes = genes[np.nanstd(genes, axis=1) > 0]
    if _whole(genes):
        return False
    # Chance brings one gene in forty this close. Scaling brings all, but for those clipped afterwards.
    tolerance = 0.02 / np.sqrt(genes.shape[1])
    return any(np.mean(np.abs(np.nanstd(genes, axis=1, ddof=ddof) - 1) < tolerance) > 0.3 for ddof in (0, 1))


def log_linear(values: NDArray) -> tuple[Floats, str]:
    """Log2 of linear values, and a sentence that says how it was taken."""
    logs = np.array(values, dtype=float)
    note = "Linear values were taken to log2."
    if _finite_range(logs)[0] <= 0:
        positive = logs[logs > 0]
        if not len(positive):
            raise InputError('`scale="linear"` needs positive values, and there are none.')
        # Unlike the customary 1, an offset taken from the data gives the same effects in any units.
        offset = np.quantile(positive, 0.1, method="lower", overwrite_input=True)
        note = (
            f"Linear values were taken to log2(value + {offset:.3g}); {np.count_nonzero(logs <= 0):,} values "
            "of zero or less were read as too low to detect."
        )
        np.maximum(logs, 0, out=logs)
        logs += offset
    return np.log2(logs, out=logs), note


def _some_genes(values: NDArray, n: int) -> Floats:
    """About `n` evenly spaced genes that have two values or more, with NaN for any that is not finite."""
    genes = np.asarray(values[:: max(1, len(values) // n)], dtype=float)
    genes = genes[np.isfinite(genes).sum(axis=1) > 1]
    return np.where(np.isfinite(genes), genes, np.nan)


def _spread_follows_level(genes: Floats) -> bool:
    """Whether the SD keeps growing with the mean up to the highest genes. That of logs levels off."""
    if not len(genes) or (genes < 0).any():
        return False
    mean, sd = np.nanmean(genes, axis=1), np.nanstd(genes, axis=1)
    top = np.quantile(mean, 0.98)
    bands = [sd[(mean > top / 2 ** (step + 1)) & (mean <= top / 2**step)] for step in range(3)]
    if min(map(len, bands)) < 5:
        return False
    high, middle, low = map(np.median, bands)
    # Across two halvings, unlogged values give a ratio of 4. Logs near a floor vary little too, but their
    # typical gene is not far below the top.
    return bool(high > middle > low and high > 2.5 * low and np.median(mean) < top / 5)


def _finite_range(values: NDArray) -> tuple[float, float]:
    if not values.size:
        return 0.0, 0.0
    low, high = values.min(), values.max()
    if np.isnan(low):
        low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if not (np.isfinite(low) and np.isfinite(high)):
        return _finite_range(values[np.isfinite(values)])
    return float(low), float(high)


def _whole(values: NDArray) -> bool:
    if values.dtype.kind in "biu":
        return True
    # Block by block, so that logs are told from counts at once.
    blocks = np.nditer(values, flags=["external_loop", "buffered", "zerosize_ok"], buffersize=_BLOCK)
    return not any((np.floor(block) < block).any() for block in blocks)
