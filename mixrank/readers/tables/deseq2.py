"""DESeq2's results: whether they are unshrunk, and which genes are usable."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc, ndtr

from mixrank.core.errors import InputError
from mixrank.readers.tables.headings import Columns
from mixrank.readers.tables.pvalues import Tail, Tests, rounding, t_tail
from mixrank.readers.tables.tools import Reading

SHRUNK = (
    "Shrunk fold changes have no standard error: their lfcSE is a posterior standard deviation. Pass the "
    "results from before lfcShrink() or lfc_shrink(); mixrank does its own shrinking."
)

# Wald tests against a threshold: of size (the older and newer forms), one-sided, and of a size below it.
# At a threshold of zero the first is the ordinary test.
_LARGEST_THRESHOLD = 16.0
_WALD_TAILS: tuple[Tail, ...] = (
    lambda effect, se, limit: 2 * ndtr((limit - np.abs(effect)) / se),
    lambda effect, se, limit: ndtr((limit - np.abs(effect)) / se) + ndtr((-limit - np.abs(effect)) / se),
    lambda effect, se, limit: ndtr((limit - effect) / se),
    lambda effect, se, limit: ndtr((limit + effect) / se),
    lambda effect, se, room: ndtr((np.abs(effect) + room - _LARGEST_THRESHOLD) / se),
)


def check_unshrunk(columns: Columns) -> None:
    if not columns.has("p"):
        if columns.has("svalue"):
            raise InputError(f"The table has s-values, which come with shrinking. {SHRUNK}")
        if columns.has("statistic") and _statistic_follows(columns):
            return
        raise InputError(
            "Without its pvalue column, a DESeq2 table cannot be told from a shrunk one. Pass the whole "
            "table of results(), or vouch for the columns by naming them with `estimate=` and `se=`."
        )
    if columns.has("statistic") and (_statistic_follows(columns) or _are_ratio_tests(columns)):
        return
    tests = Tests.of(columns["estimate"], columns["se"], columns["p"])
    if not any(tests.follow(tail, _LARGEST_THRESHOLD) for tail in _WALD_TAILS) and not tests.follow(
        t_tail, 1
    ):
        raise InputError(f"The table's p-values do not follow from log2FoldChange and lfcSE. {SHRUNK}")


def _statistic_follows(columns: Columns) -> bool:
    """Whether `stat` is (effect +- c) / se for one c, and no p-value is below the tail of a normal z.

    That holds whatever the null hypothesis and the reference distribution. Shrinking breaks it.
    """
    effect, se, stat = columns["estimate"], columns["se"], columns["statistic"]
    null = np.abs(effect - stat * se)
    rows = np.isfinite(null) & (stat != 0)  # Within a threshold the statistic is set to zero.
    if rows.sum() < 5:
        return False
    slack = rounding(effect) + rounding(se) * np.abs(stat) + rounding(stat) * se
    off = np.abs(null - np.median(null[rows])) > 2 * slack
    if columns.has("p"):
        off |= columns["p"] + rounding(columns["p"]) < 0.99 * ndtr(-np.abs(stat) - rounding(stat))
    return bool(np.mean(off[rows]) < 0.05)


def _are_ratio_tests(columns: Columns) -> bool:
    tests = Tests.of(columns["statistic"], None, columns["p"])
    df = max(round(tests.shared(lambda stat, _, df: chdtrc(df, np.maximum(stat, 0)), 1024)), 1)
    return tests.follow(lambda stat, *_: chdtrc(df, np.maximum(stat, 0)), 0)


def without_failed_fits(columns: Columns, reading: Reading) -> Reading:
    effect, se = reading.effect, reading.se
    # DESeq2 withholds the p-value of a gene whose effect rests on an outlying count.
    withheld = np.isnan(columns["p"]) if columns.has("p") else False
    cause = np.where(withheld & np.isfinite(effect), "count outlier", "")
    if columns.has("base_mean"):
        mean = np.maximum(columns["base_mean"], 0)
        # Where one group has only zeros, a fit can run off to 20 or more while its error stays below 5.
        # Such a fold change puts that group's mean under a thousandth of a count.
        diverged = (np.abs(effect) > np.log2(mean + 1) + 12) & (se < 5)
        cause = np.where(diverged, "a fit that diverged", cause)
        cause = np.where(mean + np.nan_to_num(np.abs(effect)) == 0, "no counts", cause)
    return reading.setting_aside(cause)
