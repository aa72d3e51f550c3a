"""Degrees of freedom for tests of counts that take an estimated dispersion as known."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mixrank.core.arrays import Floats
from mixrank.core.steps.reading import ReadAsT
from mixrank.readers.tables.headings import Columns
from mixrank.readers.tables.tools import Reading

_USUAL_SAMPLES = 6
_WEAKEST_COUNT = 10


def with_heavy_tails(columns: Columns, reading: Reading, n_samples: int | None) -> Reading:
    """Refer the statistics to t. A dispersion has samples - 2 degrees of freedom, and its prior about 3."""
    df = float(round(n_samples or _samples(_mean_counts(columns, reading), reading.se)) - 2 + 3)
    return replace(reading, df=df, steps=(*reading.steps, ReadAsT(str(columns.tool), df, n_samples)))


def _samples(mean: Floats, se: Floats) -> float:
    """The size of a study, from the genes that come nearest to Poisson noise.

    In two equal groups of n samples in all, Poisson counts give a natural-log fold change the variance
    4 / (n * mean). Dispersions are shrunk towards a trend, the more so the smaller the study, so no gene
    gets quite so low: on real counts of 4 to 24 samples, the top percentile implies about (n - 4) / 1.25.
    Unequal groups and tables without weak genes give too few samples, which errs on the safe side.
    """
    rows = (mean > 1) & (se > 0)
    if not rows.any():
        return _USUAL_SAMPLES
    return 4 + 1.25 * float(np.quantile(4 / (mean[rows] * (se[rows] * np.log(2)) ** 2), 0.99))


def _mean_counts(columns: Columns, reading: Reading) -> Floats:
    if columns.has("base_mean"):
        return columns["base_mean"]
    if (log_cpm := columns.mean()) is None:
        return np.zeros(len(reading.se))
    # edgeR gives counts per million. Its filter lets pass about 10 counts; with no filter this errs safely.
    counts = _WEAKEST_COUNT * 2 ** (log_cpm - np.nanmin(log_cpm))
    # An error from a small statistic is too rough to mark a floor.
    return np.where(np.abs(reading.effect) > reading.se / 2, counts, 0)
