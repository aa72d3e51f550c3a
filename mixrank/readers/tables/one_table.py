"""One comparison's columns as `Effects`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from mixrank.core.comparison import Comparison
from mixrank.core.decoys import flagged_rows
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.steps.reading import TOOLS, ErrorsTakenAsKnown, EstimatedBy
from mixrank.readers.tables import deseq2, tools
from mixrank.readers.tables.headings import Columns
from mixrank.readers.tables.selection import check_complete
from mixrank.readers.tables.tails import with_heavy_tails


def table_effects(
    columns: Columns,
    notes: pd.DataFrame,
    *,
    df: str | float | None = None,
    unshrunk: bool = False,
    n_samples: int | None = None,
) -> Effects:
    """`notes` holds the genes' names and annotations. `unshrunk` says that the caller vouches for that."""
    tool, reading = columns.tool, _read(columns, unshrunk)
    if isinstance(df, str):
        columns.assign("df", df)
    if df is not None:
        reading = replace(reading, df=columns["df"] if isinstance(df, str) else float(df))
    elif tool in ("DESeq2", "PyDESeq2", "edgeR") and (reading.df is None or np.isinf(np.median(reading.df))):
        reading = with_heavy_tails(columns, reading, n_samples)
    elif reading.df is None:
        reading = replace(reading, steps=(*reading.steps, ErrorsTakenAsKnown()))
    if tools.is_level(reading.effect, columns.mean()):
        raise InputError(
            "The table's effects follow average expression, so they are an intercept or one group's mean, "
            "not a difference. Pass the results of a contrast between two groups."
        )
    check_complete(columns, reading.effect)
    if (flagged := flagged_rows(notes.index, notes)) is not None:
        reading = reading.setting_aside(flagged)
    source = f"{'an' if tool in ('edgeR', 'MSstats') else 'a'} {tool} table"
    return Effects(
        reading.effect,
        reading.se,
        reading.df,
        notes.index,
        mean=columns.mean(),
        set_aside=reading.set_aside,
        annotations=notes if notes.shape[1] else None,
        comparison=Comparison(
            source=source if tool else "a table of estimates and standard errors",
            units="log2 fold change" * columns.in_log2,
            n_replicates=n_samples,
            moderated=tool not in (None, "MSstats"),
            steps=(*([EstimatedBy(tool)] if tool in TOOLS else []), *reading.steps),
        ),
    )


def _read(columns: Columns, unshrunk: bool) -> tools.Reading:
    # DESeq2 leaves lfcSE empty when glmGamPoi did the fitting.
    has_errors = columns.has("se") and not (columns.has("statistic") and np.isnan(columns["se"]).all())
    if not columns.has("estimate") or not (has_errors or columns.has("statistic")):
        raise InputError(_refusal(columns))
    if columns.tool in ("DESeq2", "PyDESeq2"):
        if not has_errors:
            return deseq2.without_failed_fits(columns, tools.read_statistic(columns))
        if not unshrunk:
            deseq2.check_unshrunk(columns)
        return deseq2.without_failed_fits(columns, tools.Reading(columns["estimate"], columns["se"]))
    if columns.tool == "limma" and not unshrunk:
        tools.check_logged(columns)
    reading = tools.read_errors(columns) if has_errors else tools.read_statistic(columns)
    if columns.tool == "mixrank" and "set_aside" in columns.frame:
        return reading.setting_aside(columns.frame["set_aside"].astype("string").fillna("").to_numpy(object))
    return reading


def _refusal(columns: Columns) -> str:
    if columns.has("marker_fc"):
        return (
            "A Seurat or scanpy marker table has no standard error: its fold change is not the numerator of "
            "its statistic. Pass the cells themselves, as an AnnData or .h5ad file, with `group=`."
        )
    if columns.has("statistic", "p") and columns.says_squared:
        return tools.SEVERAL
    if columns.has("estimate", "p") or columns.in_log2:
        return (
            "The table has no standard error, and no statistic that gives one, as with edgeR's exactTest() "
            "and glmTreat(). Pass a table from glmQLFTest(), limma or DESeq2, or the expression matrix with "
            "`group=`. If it does have estimates and standard errors, name them with `estimate=` and `se=`."
        )
    return (
        "Nothing says what to compare. For a genes x samples matrix, pass `group=` and `reference=`, with "
        "`samples=` if the groups are in a sample sheet. For a table of results, name its columns with "
        f"`estimate=` and `se=`. The columns are {columns.listed()}."
    )
