"""Which genes have enough counts, and how deeply each sample was sequenced. Arrays are samples x genes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from mixrank.core.arrays import Flags, Floats

MIN_COUNT = 10
MIN_TOTAL = 15

_RATIO_TRIM = 0.3
_LEVEL_TRIM = 0.05


def enough_counts(counts: NDArray, library_sizes: Floats, group_size: float) -> Flags:
    """Genes that reach `MIN_COUNT`, at the median depth, in a group's worth of samples (Chen et al. 2016).

    The rule ignores which samples those are, so it selects no effect. Of a group's samples past the
    tenth, 70% will do.
    """
    needed = min(group_size, 10 + 0.7 * (group_size - 10))
    thresholds = MIN_COUNT * (library_sizes / np.median(library_sizes))
    n_reached = (counts >= thresholds[:, None]).sum(axis=0, dtype=np.int32)
    return (n_reached >= needed - 1e-9) & (counts.sum(axis=0) >= MIN_TOTAL)


def normalised_sizes(counts: Floats) -> Floats:
    """Library sizes corrected for composition by the trimmed mean of M values (Robinson and Oshlack 2010)."""
    totals = counts.sum(axis=1)
    # Single precision sorts twice as fast, and only decides which genes are trimmed.
    rank = 0.75 * (counts.shape[1] - 1)
    around = slice(int(rank), int(rank) + 2)
    quartiles = [
        np.quantile(np.sort(sample.astype(np.float32))[around], rank % 1) for sample in counts
    ] / totals
    typical = np.abs(quartiles - quartiles.mean()).argmin()
    reference = counts[typical]
    divisor = np.where(reference > 0, reference, np.inf).astype(np.float32)
    factor = reference.astype(np.float32)

    log_ratios = np.log(totals / totals[typical])
    for row, sample in enumerate(counts):
        single = sample.astype(np.float32)
        kept = np.flatnonzero(
            _central(single / divisor, _RATIO_TRIM) & _central(single * factor, _LEVEL_TRIM)
        )
        own, other = sample[kept], reference[kept]
        variance = (1 / own - 1 / totals[row]) + (1 / other - 1 / totals[typical])
        if len(kept) and variance.all():
            log_ratios[row] = np.average(np.log(own / other), weights=1 / variance)
    return np.exp(log_ratios - log_ratios.mean() + np.log(totals).mean())


def _central(values: NDArray, trim: float) -> Flags:
    """The positive values left when the share `trim` is cut from each end. Ties go by their middle rank."""
    ordered = np.sort(values)
    ordered = ordered[np.searchsorted(ordered, ordered.dtype.type(0), side="right") :]
    if not len(ordered):
        return np.zeros(len(values), dtype=bool)
    first = int(trim * len(ordered))
    last = len(ordered) - 1 - first
    low, high = edges = ordered[[first, last]]
    middles = (np.searchsorted(ordered, edges) + np.searchsorted(ordered, edges, side="right") - 1) / 2
    above = values >= low if middles[0] >= first else values > low
    below = values <= high if middles[1] <= last else values < high
    return above & below
