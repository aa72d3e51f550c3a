"""Write a ranking's table, in the format that a path's ending names."""

from __future__ import annotations

import csv
import gzip
import io
import os
import warnings
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from mixrank.core.atomic import replacing
from mixrank.core.errors import InputError, SetAsideWarning

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".rnk": "\t"}
_SHEET_ROWS = 1_048_576


def table_format(path: str | os.PathLike[str]) -> str:
    """The ending that sets a path's format. An ending that names none is refused."""
    name = Path(path).name.lower()
    ending = Path(name.removesuffix(".gz")).suffix
    if ending in _SEPARATORS or (ending in (".xlsx", ".parquet") and not name.endswith(".gz")):
        return ending
    raise InputError(
        f"Cannot tell a format from the name {path}. End it in .tsv, .csv, .txt or .rnk (each with or "
        "without .gz), .xlsx or .parquet."
    )


def write_table(
    table: pd.DataFrame, path: str | os.PathLike[str], *, by: str = "pm", direction: str = "both"
) -> None:
    """Write `table` whole or not at all. `by` and `direction` set the score of a .rnk file."""
    ending = table_format(path)
    with replacing(path) as draft:
        if ending == ".xlsx":
            _write_workbook(table, draft)
        elif ending == ".parquet":
            from pyarrow.parquet import write_table as write_parquet

            write_parquet(_to_arrow(table), draft)
        else:
            # The fastest level: digits hardly pack tighter at the others.
            packed = draft.suffix.lower() == ".gz"
            with (
                gzip.GzipFile(draft, "wb", compresslevel=1, mtime=0) if packed else draft.open("wb") as stream
            ):
                if ending == ".rnk":
                    stream.write(_gsea_ranks(table, by, direction).encode())
                else:
                    write_text(table, stream, _SEPARATORS[ending])


def write_text(table: pd.DataFrame, stream: IO[bytes] | gzip.GzipFile, separator: str = "\t") -> None:
    """Write delimited text, with every digit of the numbers, and with quotes only if some text needs them."""
    columns = _to_arrow(table)
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(columns.column_names)

    def rows(quoting: str) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
        pyarrow.csv.write_csv(columns, sink, options)
        return sink.getvalue()

    try:
        body = rows("none")
    except pa.ArrowInvalid:
        body = rows("needed")
    stream.write(header.getvalue().encode())
    stream.write(body)


def _to_arrow(table: pd.DataFrame) -> pa.Table:
    """The identifiers and then the columns, each as numbers or as text."""
    name = table.index.name or "gene"
    names = [f"{name}_id" if name in table.columns else name, *table.columns]
    columns = [pd.Series(table.index.to_flat_index()), *(column for _, column in table.items())]
    arrays = [
        pa.array(column if pd.api.types.is_numeric_dtype(column) else column.astype("string"))
        for column in columns
    ]
    return pa.table(arrays, names=list(map(str, names)))


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook

    if len(table) >= _SHEET_ROWS:
        raise InputError(f"A sheet cannot hold {len(table):,} genes. Write .tsv or .parquet instead.")
    columns = _to_arrow(table)
    options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": path.parent}
    with Workbook(path, options) as book:
        sheet = book.add_worksheet("mixrank")
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, len(table), columns.num_columns - 1)
        sheet.set_column(0, columns.num_columns - 1, 12)
        # The text format keeps SEPT2 from turning into a date even when its cell is edited.
        bold, text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        for j, name in enumerate(columns.column_names):
            sheet.write_string(0, j, name, bold)
        for i, row in enumerate(zip(*(column.to_pylist() for column in columns.columns), strict=True), 1):
            for j, cell in enumerate(row):
                if isinstance(cell, str):
                    sheet.write_string(i, j, cell, text)
                elif cell is not None:
                    sheet.write_number(i, j, cell + 0)  # A flag becomes 0 or 1.


def _gsea_ranks(table: pd.DataFrame, by: str, direction: str) -> str:
    """Lines of identifier and signed score, from most raised to most lowered, with no repeats or ties."""
    ranked = table[table["rank"].notna()].sort_values("rank")
    names = pd.Series(ranked.index, dtype="string").str.replace(r"\s+", " ", regex=True).str.strip()
    keep = ((names.fillna("") != "") & ~names.duplicated()).to_numpy(bool)
    if not keep.all():
        warnings.warn(
            f"A .rnk file needs distinct identifiers, so {np.sum(~keep):,} rows were left out: those with no "
            "identifier, and all but the best-ranked row of a repeated one.",
            SetAsideWarning,
            stacklevel=4,
        )
    pm = ranked["pm"].to_numpy(float)[keep]
    sign = {"up": 1.0, "down": -1.0, "both": np.sign(pm)}[direction]
    score = pm if by == "pm" else sign * ranked[by].to_numpy(float)[keep]
    order = np.lexsort((-pm, -score))
    scores = _strictly_falling(score[order]).astype(str)
    return "".join(f"{name}\t{score}\n" for name, score in zip(names[keep].iloc[order], scores, strict=True))


def _strictly_falling(scores: np.ndarray) -> np.ndarray:
    """Sorted scores as the 32-bit floats that GSEA reads, each tie moved to the next float below."""
    # Read as an integer, a positive float's bits count the floats below it.
    steps = np.abs(scores).astype(np.float32).view(np.int32) * np.sign(scores).astype(np.int64)
    position = np.arange(len(scores))
    steps = np.minimum.accumulate(steps + position) - position
    return np.abs(steps).astype(np.int32).view(np.float32) * np.sign(steps).astype(np.float32)
