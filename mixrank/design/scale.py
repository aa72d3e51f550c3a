"""The scale rule: whether values are logs, counts or linear, and how they become logs."""

from __future__ import annotations

from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mixrank.core.arrays import Flags, Floats
from mixrank.core.errors import InputError
from mixrank.core.labels import fold
from mixrank.core.options import Scale
from mixrank.core.steps.designing import LinearLogged, ZerosMissing
from mixrank.core.study import Study

LARGEST_LOG = 50.0
"""Log2 intensities and qPCR cycles stay under this; linear values of a whole study do not."""

SD_UNITS = "SD units"
"""The units of effects where each gene was scaled to unit variance."""

_BLOCK = 1 << 16
_FAR_ABOVE_ZERO = {"log": 4.0, "linear": 100.0, "counts": 1000.0}
"""Real zeros have neighbours: TPM, counts and their logs come down below this; intensities do not."""


def settle_scale(study: Study, scale: str | None, used: Flags) -> Study:
    """The study with its scale, judged by the samples `used`, and NaN where zero means "not measured"."""
    stated = scale or study.scale or ("log" if study.units == SD_UNITS else None)
    if scale and study.scale and fold(scale) != study.scale:
        study = replace(study, units=None)  # The reader's units went with its scale.
    values = study.values.to_numpy()
    # Scaling was done over all samples, so it shows best before any is left out.
    if study.units is None and fold(stated or "log") == "log" and is_standardised(values):
        return replace(study, scale="log", units=SD_UNITS)
    fitted = values if used.all() else values[:, used]
    found = decide_scale(fitted, stated)
    if stated is None:
        _check_guess(fitted, found)
    study = replace(study, scale=found)
    if found == "counts" or not (n_zeros := _count_unmeasured(fitted, found)):
        return study
    frame = pd.DataFrame(
        np.where(values == 0, np.nan, values), study.values.index, study.values.columns, copy=False
    )
    return replace(study, values=frame, steps=(*study.steps, ZerosMissing(n_zeros)))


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


def _check_guess(values: NDArray, scale: Scale) -> None:
    """Refuse a genes x samples array whose pattern speaks against the scale that its range suggests."""
    genes = _some_genes(values, 1000)
    if scale == "counts" and (positive := genes[genes > 0]).size:
        low = np.count_nonzero(positive < _FAR_ABOVE_ZERO[scale])
        absent = genes.size - positive.size
        if low <= positive.size / 100 and (absent > 20 * low or np.median(positive) > 1e6):
            raise InputError(
                f"The values are whole numbers, but nearly all are above {np.quantile(positive, 0.01):.3g}, "
                'as intensities are and counts are not. Say what they are: `scale="linear"` (intensities, '
                'in which zero means "not measured") or `scale="counts"`.'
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
    genes = _some_genes(values, 200)
    return not _whole(genes) and has_unit_variance(*_moments(genes), values.shape[1])


def has_unit_variance(mean: Floats, sd: Floats, n: int) -> bool:
    """The same, from each gene's mean and SD over `n` samples or cells, with n - 1 as the divisor."""
    mean, sd = mean[sd > 0], sd[sd > 0]
    if not len(sd):
        return False
    # Chance brings one gene in forty this close. Scaling brings all, but for those clipped afterwards.
    tolerance = max(0.02 / np.sqrt(n), 5e-4)
    close = max(np.count_nonzero(np.abs(sd * divisor - 1) < tolerance) for divisor in (1, np.sqrt(1 - 1 / n)))
    if close > 2 + len(sd) / 10:
        return True
    # A subset of scaled cells is only roughly at zero and one, and more roughly than normal noise would be.
    return bool(
        n >= 50
        and 1e-6 < np.median(np.abs(mean)) < 0.05
        and abs(np.median(sd) - 1) < 0.05
        and np.std(sd) > 1.2 / np.sqrt(2 * n)
    )


def _count_unmeasured(values: NDArray, scale: Scale) -> int:
    """The number of zeros, if they stand so far apart from all other values that they cannot be low ones."""
    zero = values == 0
    if not (n_zeros := int(np.count_nonzero(zero))):
        return 0
    # The gap must be wider if a few genes may truly be off, or if most values are zero, as with few reads.
    usual = np.count_nonzero(zero.any(axis=1)) >= 5 and (scale == "log" or 2 * n_zeros < values.size)
    gap = _FAR_ABOVE_ZERO[scale] * (1 if usual else 3 if scale == "log" else 10)
    n_low = np.count_nonzero(values < gap) - n_zeros
    genes = _some_genes(values, 1000)
    positive = np.where(genes > 0, genes, np.nan)
    n_positive = np.count_nonzero(genes > 0, axis=1)
    lowest = np.fmin.reduce(positive, axis=0, initial=np.inf)
    # In shallow libraries one read may be far above zero, but many genes then have just that value.
    if np.count_nonzero(positive == lowest) > genes.shape[1] + n_positive.sum() / 50 or not n_positive.any():
        return 0
    if n_low <= min(n_zeros / 20, (values.size - n_zeros) / 100):
        return n_zeros
    if scale == "log" or (genes < 0).any():
        return 0
    # In any units: where counting gives a zero, the gene's other values are low and scattered.
    patchy = (genes == 0).any(axis=1) & (n_positive > max(genes.shape[1] / 2, 2))
    if patchy.sum() <= len(genes) / 10:
        return 0
    mean, sd = _moments(positive[patchy])
    apart = np.median(sd / mean) < 0.3 and np.median(mean) > 4 * np.nanquantile(positive, 0.01)
    return n_zeros if apart else 0


def _moments(genes: Floats) -> tuple[Floats, Floats]:
    """Each gene's mean and SD."""
    if np.isnan(genes).any():
        return np.nanmean(genes, axis=1), np.nanstd(genes, axis=1, ddof=1)
    return genes.mean(axis=1), genes.std(axis=1, ddof=1) if len(genes) else np.empty(0)


def take_logs(values: NDArray) -> tuple[Floats, LinearLogged]:
    """Log2 of linear values, and how it was taken."""
    logs = np.array(values, dtype=float)
    step = LinearLogged()
    if _finite_range(logs)[0] <= 0:
        positive = logs[logs > 0]
        if not len(positive):
            raise InputError('`scale="linear"` needs positive values, and there are none.')
        # Unlike the customary 1, an offset taken from the data gives the same effects in any units.
        offset = float(np.quantile(positive, 0.1, method="lower", overwrite_input=True))
        step = LinearLogged(offset, int(np.count_nonzero(logs <= 0)))
        np.maximum(logs, 0, out=logs)
        logs += offset
    return np.log2(logs, out=logs), step


def _some_genes(values: NDArray, n: int) -> Floats:
    """About `n` evenly spaced genes that have two values or more, with NaN for any that is not finite."""
    genes = np.asarray(values[:: max(1, len(values) // n)], dtype=float)
    finite = np.isfinite(genes)
    if finite.all() and genes.shape[1] > 1:
        return genes
    return np.where(finite, genes, np.nan)[finite.sum(axis=1) > 1]


def _spread_follows_level(genes: Floats) -> bool:
    """Whether the SD keeps growing with the mean up to the highest genes. That of logs levels off."""
    if not len(genes) or (genes < 0).any():
        return False
    mean, sd = _moments(genes)
    middling, top = np.sort(mean)[[len(mean) // 2, int(0.98 * (len(mean) - 1))]]
    # Logs near a floor vary little too, but their typical gene is not far below the top.
    if middling >= top / 5:
        return False
    bands = [sd[(mean > top / 2 ** (step + 1)) & (mean <= top / 2**step)] for step in range(3)]
    if min(map(len, bands)) < 5:
        return False
    high, middle, low = map(np.median, bands)
    return bool(high > middle > low and high > 2.5 * low)  # Unlogged values give a ratio of 4.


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
