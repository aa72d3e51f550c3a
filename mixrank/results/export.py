"""Write a ranking's table, in the format that a path's ending names."""

from __future__ import annotations

import csv
import gzip
import io
import os
import re
import warnings
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mixrank.core.atomic import replacing
from mixrank.core.errors import InputError, SetAsideWarning

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".rnk": "\t"}
_TEXT = (pa.string(), pa.large_string())
_SHEET_LIMITS = (1_048_576, 16_384, 32_767)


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
    if ending == ".xlsx":
        write_workbook({"mixrank": table}, path)
        return
    with replacing(path) as draft:
        if ending == ".parquet":
            from pyarrow.parquet import write_table as write_parquet

            write_parquet(_to_arrow(table), draft, write_page_checksum=True)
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
    if separator == ",":
        names = _kept_as_text(pa.array(columns.column_names)).to_pylist()
        columns = pa.table(list(map(_kept_as_text, columns.columns)), names=names)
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
    for rest in (memoryview(header.getvalue().encode()), memoryview(body)):
        while rest:  # An unbuffered stream may take only a part, and tell of a full disk the next time.
            rest = rest[stream.write(rest) :]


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


def _kept_as_text(column: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run. Numbers and bare signs are harmless."""
    if column.type not in _TEXT:
        return column
    harmless = pc.match_substring_regex(column, r"^\s*([-+;,./ ]*|[-+][0-9.]+([eE][-+]?[0-9]+)?)$")
    return pc.if_else(harmless, column, pc.replace_substring_regex(column, r"^(\s*[-+=@])", r"'\1"))


def write_workbook(tables: Mapping[str, pd.DataFrame], path: str | os.PathLike[str]) -> None:
    """Write each table to a sheet of one .xlsx file, whole or not at all. Names are made legal."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    sheets = dict(zip(_sheet_names(tables), map(_to_arrow, tables.values()), strict=True))
    for columns in sheets.values():
        _check_fits(columns)
    with replacing(path) as draft:
        # Packed in memory, since a zip file that meets a full disk complains again when it is collected.
        packed = io.BytesIO()
        options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": draft.parent}
        book = Workbook(packed, options | {"use_zip64": True})
        # The text format keeps SEPT2 from turning into a date even when its cell is edited.
        formats = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        for name, columns in sheets.items():
            _fill_sheet(book.add_worksheet(name), columns, *formats)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        draft.write_bytes(packed.getbuffer())


def _check_fits(columns: pa.Table) -> None:
    texts = [pa.array(columns.column_names), *(column for column in columns.columns if column.type in _TEXT)]
    longest = max(pc.max(pc.utf8_length(text)).as_py() or 0 for text in texts)
    sizes = {"rows": len(columns) + 1, "columns": columns.num_columns, "characters in a cell": longest}
    for (what, size), limit in zip(sizes.items(), _SHEET_LIMITS, strict=True):
        if size > limit:
            raise InputError(
                f"A sheet holds at most {limit:,} {what}, and the table has {size:,}. Write .tsv or .parquet."
            )


def _sheet_names(names: Iterable[str]) -> list[str]:
    """Excel's rules: 31 characters, none of []:*?/\\, and distinct whatever their letter case."""
    taken = {"history": ""}  # reserved
    for name in names:
        stem = re.sub(r"[][:*?/\\\x00-\x1f]", "_", str(name))
        endings = (f" ({number})" * (number > 1) for number in count(1))
        tries = ((stem[: 31 - len(ending)].strip("'") or "sheet") + ending for ending in endings)
        free = next(name for name in tries if name.lower() not in taken)
        taken[free.lower()] = free
    return list(taken.values())[1:]


def _fill_sheet(sheet: Any, columns: pa.Table, bold: Any, text: Any) -> None:
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(columns), columns.num_columns - 1)
    sheet.set_column(0, columns.num_columns - 1, 12)
    for j, name in enumerate(columns.column_names):
        sheet.write_string(0, j, name, bold)
    for i, row in enumerate(zip(*(column.to_pylist() for column in columns.columns), strict=True), 1):
        for j, cell in enumerate(row):
            if isinstance(cell, str):
                if cell:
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
    score = ranked[by].to_numpy(float)[keep]
    if by == "svalue":  # Small is sure, of either sign.
        score = np.sign(pm) * -np.log10(np.maximum(score, 1e-300))
    elif by != "pm":
        score = {"up": 1.0, "down": -1.0, "both": np.sign(pm)}[direction] * score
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
