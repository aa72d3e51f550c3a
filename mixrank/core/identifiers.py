"""Find the column that names a table's rows."""

from __future__ import annotations

import re
from collections.abc import Hashable
from functools import lru_cache

import pandas as pd
from pandas.api.types import is_bool_dtype, is_integer_dtype, is_numeric_dtype

_IDENTIFIER = re.compile(
    r"(row|gene|probe|probeset|protein|feature|transcript|target|entrez|entrezgene|ensembl|ensemblgene|sample)?"
    r"(id|idref|identifier|name|symbol|)s?"
)

TALLIES = (
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
)
"""HTSeq and STAR write their tallies of unassigned reads as if they were genes."""


@lru_cache(maxsize=4096, typed=True)
def plain_name(name: Hashable) -> str:
    """A column's name in lower case and without punctuation."""
    return re.sub(r"[\W_]", "", str(name).lower())


def names_identifiers(name: Hashable) -> bool:
    """Whether a column's name is one that identifiers go by, such as "Gene ID"."""
    plain = plain_name(name)
    return len(plain) > 1 and bool(_IDENTIFIER.fullmatch(plain))


def identifier_column(frame: pd.DataFrame) -> int | None:
    """The position of the column that names the rows, if there is one: by preference the first."""
    candidates = [
        position
        for position, (name, dtype) in enumerate(frame.dtypes.items())
        if not is_bool_dtype(dtype)
        and (
            not is_numeric_dtype(dtype)
            or names_identifiers(name)
            or (position == 0 and is_integer_dtype(dtype))
        )
    ]
    distinct = [position for position in candidates if _tells_rows_apart(frame.iloc[:, position])]
    numbered = len(distinct) > 1 and distinct[0] == 0 and is_row_numbers(frame.iloc[:, 0])
    if numbered:
        distinct.pop(0)
    named = [position for position in candidates if names_identifiers(frame.columns[position])]

    def merit(position: int) -> tuple[bool, int]:
        signs = (position in named) + frame.iloc[:, position].is_unique
        first = position == int(numbered)
        return first and (signs > 0 or _is_unnamed(frame.columns[position])), signs

    if not distinct and not named and candidates[:1] == [0] and _is_unnamed(frame.columns[0]):
        return None if is_numeric_dtype(frame.dtypes.iloc[0]) else 0
    return max(distinct, key=merit) if distinct else next(iter(named), None)


def is_row_numbers(values: pd.Series | pd.Index) -> bool:
    """Whether these are the numbers that R and pandas give to rows, perhaps sorted or thinned since."""
    return _is_unnamed(values.name) and is_integer_dtype(values) and bool(values.max() <= 5 * len(values))


def index_by_identifiers(frame: pd.DataFrame, text: pd.DataFrame | None = None) -> pd.DataFrame:
    """Move the identifiers to the index. `text` holds the cells as typed, in columns labelled by position."""
    position = identifier_column(frame)
    if position is None:
        return frame
    name = frame.columns[position]
    identifiers = text[position] if text is not None and position in text else frame.iloc[:, position]
    used = {position, 0} if is_row_numbers(frame.iloc[:, 0]) else {position}
    # A slice, where it serves, saves copying the matrix.
    values = frame.iloc[:, slice(1, None) if used == {0} else [i not in used for i in range(frame.shape[1])]]
    values.index = pd.Index(identifiers.to_numpy(), name=None if _is_unnamed(name) else name)
    return values


def _is_unnamed(name: object) -> bool:
    """Whether a column has no name, or one that R or pandas made up for it."""
    return name in (None, "", "X", "...1", "index", "Unnamed: 0")


def _tells_rows_apart(column: pd.Series) -> bool:
    if is_numeric_dtype(column) and not names_identifiers(column.name) and not _is_unnamed(column.name):
        return bool(column.is_unique)
    return bool(column.nunique() > len(column) / 2)
