"""Refuse a table that was cut down by its results: a prior fitted to it would be wrong."""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Floats
from mixrank.core.errors import InputError
from mixrank.readers.tables.headings import Columns
from mixrank.readers.tables.pvalues import rounding

_ENOUGH_ROWS = 50
_SURELY_EXCEEDED = {20: 0.001, _ENOUGH_ROWS: 0.1, 1000: 0.5}
"""By the number of rows, a p-value that some gene of a whole study is above."""


def check_complete(columns: Columns, effect: Floats) -> None:
    sign = _cut_by_pvalue(columns) or (columns.in_log2 and _cut_by_effect(effect[np.isfinite(effect)]))
    if sign:
        raise InputError(
            f"The table seems cut down to its top rows: {sign}. A prior fitted to those would be wrong. "
            "Pass all genes: topTable(number = Inf), topTags(n = Inf), unfiltered results(), or GEO2R's "
            "full table."
        )


def _cut_by_pvalue(columns: Columns) -> str | None:
    if not columns.has("p"):
        return None
    p = columns["p"]
    if columns.has("padj") and (rows := (p > 0) & (columns["padj"] > 0)).any():
        order = np.argsort(p[rows])
        raw, adjusted = p[rows][order], columns["padj"][rows][order]
        # Benjamini and Hochberg's adjustment leaves the largest p-value as it is, and so hardly changes the
        # largest of a subset chosen by annotation. Holm's and Bonferroni's take it to one.
        raised = adjusted[-1] - rounding(adjusted)[-1] > 1.05 * (raw[-1] + rounding(raw)[-1])
        if raised and (adjusted[-1] < 1 or raw[-1] < 0.5):
            n_rows = int(np.sum(np.isfinite(p) & np.isfinite(columns["padj"])))
            rank = np.arange(n_rows - len(raw), n_rows) + 1
            n_tested = np.max((adjusted * rank / raw)[len(raw) // 2 :])
            return f"it has {n_rows:,}, and its adjusted p-values imply about {n_tested:,.0f} tests or more"
    p = p[np.isfinite(p)]
    if any(len(p) >= n_rows and p.max() <= bound for n_rows, bound in _SURELY_EXCEEDED.items()):
        return f"no p-value is above {p.max():.2g}"
    return None


def _cut_by_effect(effect: Floats) -> str | None:
    if len(effect) < _ENOUGH_ROWS:
        return None
    if np.abs(effect).min() > 0.25 * np.median(np.abs(effect)):
        return f"no log fold change is nearer to zero than {np.abs(effect).min():.2g}"
    if effect.min() >= 0 < effect.max() or effect.max() <= 0 > effect.min():
        return "all its genes change in one direction"
    return None
