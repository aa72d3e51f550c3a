"""Where each tool's table keeps its standard errors."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags, Floats
from mixrank.core.errors import InputError
from mixrank.design.scale import LARGEST_LOG
from mixrank.readers.tables.headings import Columns
from mixrank.readers.tables.pvalues import (
    Tests,
    are_likelihood_ratio_tests,
    are_wald_tests,
    degrees_of_freedom,
    rounding,
)

_LOG2 = "log2 fold change"

SHRUNK = (
    "Shrunk fold changes have no standard error: their lfcSE is a posterior standard deviation. Pass the "
    "results from before lfcShrink() or lfc_shrink(); mixrank does its own shrinking."
)


@dataclass(frozen=True)
class Reading:
    source: str
    effect: Floats
    se: Floats
    df: Floats | None = None
    units: str = _LOG2
    notes: tuple[str, ...] = ()
    set_aside: np.ndarray | None = None
    moderated: bool = True


def is_level(effect: Floats, mean: Floats | None) -> bool:
    """Whether a coefficient is an intercept or a group's mean. A mean of log ratios is a difference."""
    if mean is None or not (known := np.isfinite(effect - mean)).any():
        return False
    return bool(abs(np.median(effect[known])) > 1 + np.median(np.abs(effect - mean)[known]))


def read_plain(columns: Columns) -> Reading:
    """Columns of estimates and standard errors, as in mixrank's own table."""
    role = "estimate" if columns.has("estimate") else "logfc"
    effect, se = columns[role], columns["se"]
    df = degrees_of_freedom(Tests.of(effect, se, columns["p"])) if columns.has("p") else None
    units = _LOG2 if columns.names[role] == columns.names.get("logfc") else ""
    return Reading("a table of estimates and standard errors", effect, se, df, units, moderated=False)


def read_deseq2(columns: Columns) -> Reading:
    effect, se = columns["logfc"], columns["lfcse"]
    if columns.has("p"):
        p = columns["p"]
        ratio_tests = columns.has("stat") and are_likelihood_ratio_tests(columns["stat"], p)
        if not ratio_tests and not are_wald_tests(Tests.of(effect, se, p)):
            raise InputError(f"The table's p-values do not follow from log2FoldChange and lfcSE. {SHRUNK}")
    elif columns.has("svalue"):
        raise InputError(f"The table has s-values, which come with shrinking. {SHRUNK}")
    else:
        raise InputError(
            "Without its pvalue column, a DESeq2 table cannot be told from a shrunk one. Pass the whole "
            "table of results(), or vouch for the columns by naming them with `estimate=` and `se=`."
        )
    return trusted_deseq2(columns, "a DESeq2 table")


def trusted_deseq2(columns: Columns, source: str) -> Reading:
    effect, se = columns["logfc"], columns["lfcse"]
    # DESeq2 withholds the p-value of a gene whose effect rests on an outlying count.
    cause = np.where(np.isnan(columns["p"]) & np.isfinite(effect), "count outlier", "")
    if columns.has("base_mean"):
        mean = np.maximum(columns["base_mean"], 0)
        # Where one group has only zeros, a fit can run off to 20 or more while its error stays below 5.
        # Such a fold change puts that group's mean under a thousandth of a count.
        diverged = (np.abs(effect) > np.log2(mean + 1) + 12) & (se < 5)
        cause = np.where(diverged, "a fit that diverged", cause)
        cause = np.where((mean == 0) & ~(se > 0), "no counts", cause)
    effect, se = (np.where(cause == "", values, np.nan) for values in (effect, se))
    return Reading(source, effect, se, set_aside=cause)


def read_limma(columns: Columns) -> Reading:
    effect, t = columns["logfc"], columns["t"]
    _check_logged(columns)
    df = None
    if columns.has("p"):
        df = degrees_of_freedom(Tests.of(t, None, columns["p"]))
        if df is None:
            return _read_treat(columns)
    elif not columns.has("log_odds") and np.mean(t == 0) > 0.05:
        return _read_treat(columns)
    se, notes = _errors_from_ratio(columns, np.abs(t), lost=(t == 0) | (effect == 0))
    return Reading("a limma table", effect, se, df, notes=notes)


def _read_treat(columns: Columns) -> Reading:
    """A topTreat table, whose t is (|logFC| - threshold) / se, and zero below the threshold."""
    if columns.has("low", "high", "p"):
        effect, t = columns["logfc"], np.abs(columns["t"])
        half_width = (columns["high"] - columns["low"]) / 2
        rows = (t > 0) & (half_width > 0)
        if rows.sum() > 2:
            # |logFC| = threshold + t * half_width / quantile, whatever the confidence level.
            slope, threshold = np.polyfit((t * half_width)[rows], np.abs(effect[rows]), 1)
            se = half_width * slope
            tests = replace(Tests.of(effect, se, columns["p"]), se_slack=slope * rounding(columns["low"]))
            if (df := degrees_of_freedom(tests, threshold)) is not None:
                return Reading("a limma table", effect, se, df)
    raise InputError(
        "The table's p-values are not those of its t, as in topTreat(), so logFC / t is not the standard "
        "error. Pass topTable(eBayes(fit), number = Inf), the fit itself, or the expression matrix."
    )


def read_edger(columns: Columns) -> Reading:
    z = np.sqrt(np.maximum(columns["f"], 0))
    df = degrees_of_freedom(Tests.of(z, None, columns["p"])) if columns.has("p") else None
    # logFC has a prior count and the statistic has none, so near zero their ratio means nothing.
    se, _ = _errors_from_ratio(columns, z, lost=(z < 0.1) | (columns["logfc"] == 0))
    note = f"edgeR gives no standard errors; these are approximate, |logFC| / sqrt({columns.names['f']})."
    return Reading("an edgeR table", columns["logfc"], se, df, notes=(note,))


def _errors_from_ratio(columns: Columns, z: Floats, lost: Flags) -> tuple[Floats, tuple[str, ...]]:
    """|logFC| / z. Where that is `lost`, the median among genes of like expression.

    Setting those genes aside would take the plainest nulls away from the prior.
    """
    se = np.abs(columns["logfc"]) / np.where(lost, np.nan, z)
    if not lost.any() or not np.isfinite(se).any():
        return se, ()
    typical = np.full(len(se), np.nanmedian(se))
    if columns.has("log_mean"):
        order = np.argsort(columns["log_mean"], kind="stable")
        nearby = pd.Series(se[order]).rolling(101, center=True, min_periods=1).median()
        typical[order] = nearby.fillna(typical[0])
    note = f"Where logFC or t is zero ({lost.sum():,} of the genes), a typical standard error stands in."
    return np.where(lost, typical, se), (note,)


def _check_logged(columns: Columns) -> None:
    effect = columns["logfc"]
    largest = np.max(np.abs(effect), initial=0, where=np.isfinite(effect))
    level = np.nanmax(columns["log_mean"], initial=0) if columns.has("log_mean") else largest
    if level > LARGEST_LOG:
        raise InputError(
            f"The table's logFC reaches {largest:,.0f}"
            + (f" and its average expression {level:,.0f}" if columns.has("log_mean") else "")
            + ", so limma was given unlogged data and these are not log fold changes. Run it on log2 values, "
            'or pass the expression matrix with `scale="linear"`.'
        )
