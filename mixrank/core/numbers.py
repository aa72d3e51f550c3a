"""Numbers that arrive as text."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none"]


def parse_numbers(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The column as floats, and those of its entries that are neither a number nor a missing value."""
    if column.dtype.kind in "iuf":
        return column.astype(float), column.iloc[:0]
    numbers = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    unread = column[numbers.isna().to_numpy()].dropna()
    return numbers, unread[~unread.astype(str).str.strip().str.lower().isin(_MISSING).to_numpy()]


def holds_numbers(column: pd.Series) -> bool:
    """Whether a column is meant to be numeric, even if some text has strayed into it."""
    if column.dtype.kind not in "OU":
        return column.dtype.kind in "iuf"
    numbers, text = parse_numbers(column.iloc[:: max(1, len(column) // 200)])
    return numbers.count() > len(text)


def numeric_matrix(frame: pd.DataFrame) -> pd.DataFrame:
    """The same genes x samples matrix as one numeric array, without a copy if it is one already."""
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes.to_numpy()):
        return pd.DataFrame(frame.to_numpy(), frame.index, frame.columns, copy=False)
    values = np.empty(frame.shape, order="F")
    for position, (sample, column) in enumerate(frame.items()):
        if column.dtype.kind not in "iufOU":
            raise InputError(
                f"Sample {sample!r} holds {column.dtype} values. Pass expression values or counts."
            )
        values[:, position], text = parse_numbers(column)
        if len(text):
            gene = "in a row with no name," if pd.isna(text.index[0]) else f"for gene {str(text.index[0])!r}"
            raise InputError(
                f"There is text among the values: {text.iloc[0]!r} {gene} in sample {str(sample)!r}. "
                "Write numbers with a decimal point, and leave missing values empty or NA."
            )
    return pd.DataFrame(values, frame.index, frame.columns, copy=False)
