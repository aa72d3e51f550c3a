"""A sample sheet that gives a sample several rows, as for each lane of a sequencer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Ints
from mixrank.core.errors import InputError
from mixrank.core.labels import fold, listing


@dataclass(frozen=True)
class _Disagreement:
    """Stands in a cell whose rows differ. That is a fault only if the design uses its column."""

    values: tuple[Any, ...]


def merge_rows(sheet: pd.DataFrame, owners: Ints) -> pd.DataFrame:
    """The sheet with each sample's rows merged into the first. `owners` gives that row for each."""
    columns = [_merged(column, owners) for _, column in sheet.reset_index(drop=True).items()]
    return pd.concat(columns, axis=1).set_axis(sheet.index) if columns else sheet


def agreed(column: pd.Series) -> pd.Series:
    """A column of the samples, provided that each sample's rows agreed on it."""
    if column.dtype == object:
        for sample, cell in column.items():
            if isinstance(cell, _Disagreement):
                raise InputError(
                    f"Sample names repeat in the sample sheet: {str(sample)!r} has several rows, which "
                    f"differ in {column.name!r} ({listing(cell.values, 4)}). Make them agree, or give each "
                    "sample a name of its own."
                )
    return column


def _merged(column: pd.Series, owners: Ints) -> pd.Series:
    spellings: dict[int, dict[str, int]] = {}
    for row, (owner, cell) in enumerate(zip(owners, column, strict=True)):
        if not pd.isna(cell) and fold(cell):
            spellings.setdefault(owner, {}).setdefault(fold(cell), row)
    source = np.arange(len(column))
    source[list(spellings)] = [next(iter(rows.values())) for rows in spellings.values()]
    merged = column.iloc[source].reset_index(drop=True)
    if disputed := {owner: rows for owner, rows in spellings.items() if len(rows) > 1}:
        merged, cells = merged.astype(object), column.to_numpy()
        merged.iloc[list(disputed)] = [
            _Disagreement(tuple(cells[list(r.values())])) for r in disputed.values()
        ]
    return merged
