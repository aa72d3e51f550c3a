"""A result table as `Effects`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.comparison import Comparison
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.identifiers import index_by_identifiers, is_row_numbers
from mixrank.readers.tables import tools
from mixrank.readers.tables.headings import Columns
from mixrank.readers.tables.selection import check_complete

_READERS = {
    "deseq2": tools.read_deseq2,
    "edger": tools.read_edger,
    "limma": tools.read_limma,
    "plain": tools.read_plain,
}
_REFUSALS = {
    "markers": (
        "A Seurat or scanpy marker table has no standard error: its fold change is not the numerator of its "
        "statistic. Pass the cells themselves, as an AnnData or .h5ad file, with `group=`."
    ),
    "several": (
        "The table tests several coefficients at once, so it has no one effect with a standard error. Pass "
        "the table of a single coefficient or contrast."
    ),
    "no error": (
        "The table has no standard error, and no statistic that gives one, as with edgeR's exactTest() and "
        "glmTreat(). Pass a table from glmQLFTest(), limma or DESeq2, or the expression matrix with "
        "`group=`. If it does have estimates and standard errors, name them with `estimate=` and `se=`."
    ),
}


def result_effects(
    frame: pd.DataFrame, *, estimate: str | None = None, se: str | None = None, df: str | float | None = None
) -> Effects:
    """Read a table from limma, GEO2R, DESeq2, PyDESeq2, edgeR or mixrank, or any table's named columns."""
    if frame.empty:
        raise InputError("The table is empty. Pass one with a row for each gene.")
    columns = Columns(index_by_identifiers(frame) if is_row_numbers(frame.index) else frame)
    if (estimate is None) != (se is None):
        raise InputError(f"Give both `estimate=` and `se=`. The table's columns are {columns.listed()}.")
    if estimate is not None and se is not None:
        columns.assign("estimate", estimate)
        columns.assign("se", se)
        reading = tools.read_plain(columns)
    else:
        reading = _read_by_tool(columns)

    if isinstance(df, str):
        columns.assign("df", df)
    if df is not None and not isinstance(df, str):
        reading = replace(reading, df=np.full(len(frame), float(df)))
    elif columns.has("df") and (df is not None or columns.has("se")):
        reading = replace(reading, df=columns["df"])
    effects = _as_effects(columns, reading)
    check_complete(columns, reading.effect)
    return effects


def pydeseq2_effects(stats: Any) -> Effects:
    """Read a PyDESeq2 `DeseqStats`."""
    if not hasattr(stats, "results_df"):
        raise InputError("This PyDESeq2 object has no results yet. Pass a DeseqStats after its summary().")
    if stats.shrunk_LFCs:
        raise InputError(tools.SHRUNK)
    columns = Columns(stats.results_df)
    effects = _as_effects(columns, tools.trusted_deseq2(columns, "PyDESeq2 results"))
    if isinstance(stats.contrast, np.ndarray):
        return effects
    _, case, reference = map(str, stats.contrast)
    comparison = replace(effects.comparison, label=f"{case} vs {reference}", case=case, reference=reference)
    return replace(effects, comparison=comparison)


def _read_by_tool(columns: Columns) -> tools.Reading:
    tool = columns.tool()
    if tool in _READERS:
        return _READERS[tool](columns)
    if tool is not None:
        raise InputError(_REFUSALS[tool])
    raise InputError(
        "Nothing says what to compare. For a genes x samples matrix, pass `group=` and `reference=`, with "
        "`samples=` if the groups are in a sample sheet. For a table of results, name its columns with "
        f"`estimate=` and `se=`. The columns are {columns.listed()}."
    )


def _as_effects(columns: Columns, reading: tools.Reading) -> Effects:
    mean = None
    if columns.has("log_mean"):
        mean = columns["log_mean"]
    elif columns.has("base_mean"):
        mean = np.log2(np.maximum(columns["base_mean"], 0) + 0.5)
    if tools.is_level(reading.effect, mean):
        raise InputError(
            "The table's effects follow average expression, so they are an intercept or one group's mean, "
            "not a difference. Pass the results of a contrast between two groups."
        )
    annotations = columns.frame.drop(columns=columns.statistics(), errors="ignore")
    return Effects(
        reading.effect,
        reading.se,
        reading.df,
        columns.frame.index,
        mean=mean,
        set_aside=reading.set_aside,
        annotations=annotations if annotations.shape[1] else None,
        comparison=Comparison(
            source=reading.source, units=reading.units, moderated=reading.moderated, notes=reading.notes
        ),
    )
