"""Read delimited text as people save it."""

from __future__ import annotations

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mixrank.core.errors import InputError
from mixrank.core.identifiers import index_by_identifiers, names_identifiers
from mixrank.readers.files.by_hand import evened
from mixrank.readers.files.fields import NO_MEASUREMENT, NO_NUMBER, interpret
from mixrank.readers.files.layout import Layout, find_layout
from mixrank.readers.files.source import MAX_CELLS, check_shape


class _UnevenError(InputError):
    """The lines differ in their number of fields."""


def read_text(data: bytes, separator: str | None = None, *, labels: bool = False) -> pd.DataFrame:
    """The table in `data`, indexed by its identifiers. With `labels`, any column may hold names like 001."""
    _check_encoding(data)
    layout = find_layout(data, separator)
    try:
        return _read(data, layout, labels)
    except _UnevenError:
        if (regular := evened(data, layout, labels=labels)) is None:
            raise
    return _read(regular, find_layout(regular, "\t"), labels)


def _read(data: bytes, layout: Layout, labels: bool) -> pd.DataFrame:
    check_shape(data.count(b"\n") if len(data) > MAX_CELLS else 0, layout.width)
    named = [i for i, name in enumerate(layout.header) if names_identifiers(name)]
    unnamed = range(len(layout.header), layout.width)
    as_text = list(range(layout.width)) if labels else [0, *named, *unnamed]
    frame = _to_frame(_parse(data, layout, as_text), layout, labels)
    pa.default_memory_pool().release_unused()  # Arrow would keep more than the matrix's size for reuse.
    return frame


def _to_frame(table: pa.Table, layout: Layout, labels: bool) -> pd.DataFrame:
    names = _column_names(layout.header, table)
    # A stray separator after R's short header puts each name over the column before its own.
    may_be_short = not (labels or names[-1] or names_identifiers(names[0] or "id"))
    columns: dict[int, tuple[str, pa.ChunkedArray]] = {}
    typed = {}
    for name, column in zip(names, table.columns, strict=True):
        if not name and _is_blank(column):
            continue
        position = len(columns)
        if pa.types.is_null(column.type):
            column = column.cast(pa.float64())
        elif not pa.types.is_integer(column.type) and not pa.types.is_floating(column.type):
            text = pc.utf8_trim_whitespace(column.cast(pa.string()))
            _check_quotes(text, layout)
            typed[position] = pc.if_else(pc.equal(text, ""), None, text).to_pandas()
            column = interpret(text, layout.decimal, NO_NUMBER if labels else NO_MEASUREMENT)
        values = pa.types.is_floating(column.type) or (may_be_short and pa.types.is_integer(column.type))
        if position and not name and (values or _beside_empty(names, table)):
            raise _UnevenError(f"Column {position + 1} holds values but has no name. Is the header shifted?")
        columns[position] = name, column

    frame = pa.table([column for _, column in columns.values()], [str(i) for i in columns]).to_pandas()
    frame.columns = [name for name, _ in columns.values()]
    return index_by_identifiers(frame, pd.DataFrame(typed))


def _check_encoding(data: bytes) -> None:
    try:
        data.isascii() or data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} is not UTF-8 text. Save the file as UTF-8 (in Excel: CSV UTF-8, not Unicode Text) "
            "or as .xlsx. Other kinds are known by their endings: .gz, .parquet, .h5ad, .zarr and .rds."
        ) from None


def _parse(data: bytes, layout: Layout, as_text: list[int]) -> pa.Table:
    ragged = []

    def skip_if_no_values(row: pyarrow.csv.InvalidRow) -> str:
        if re.match(r"#|```|[\s,;\x1a]*$", row.text):
            return "skip"
        ragged.append(row)
        return "error"

    def read(careful: bool) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                skip_rows=layout.skip,
                column_names=[str(i) for i in range(layout.width)],
                # Every block costs some work for each column, so wide tables get long blocks.
                block_size=min(max(1 << 22, layout.width << 13), 1 << 28),
                use_threads=not careful,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=careful,
                invalid_row_handler=skip_if_no_values if careful else None,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={str(i): pa.string() for i in as_text},
                null_values=NO_MEASUREMENT,
                true_values=[],
                false_values=[],
                decimal_point=layout.decimal,
            ),
        )

    try:
        return read(careful=False)
    except pa.ArrowInvalid:
        pass
    try:
        return read(careful=True)
    except pa.ArrowInvalid:
        if not ragged:
            raise
    if layout.separator == " " and "  " in ragged[0].text:
        raise _UnevenError("Its columns are aligned with spaces, but unevenly. Save it with tabs or commas.")
    raise _UnevenError(
        f"The line that starts {ragged[0].text[:40]!r} has {ragged[0].actual_columns} fields, and the others "
        f"have {layout.width}. Mend or remove it; if it is the last, the file may have been cut short."
    )


def _check_quotes(text: pa.ChunkedArray, layout: Layout) -> None:
    """A quotation mark that is left open takes the next rows into one cell."""
    for cell in text.filter(pc.match_substring(text, "\n")).to_pylist():
        if cell.count(layout.separator) >= layout.width - 1:
            raise InputError(f"The quotation mark before {cell[:20]!r} is not closed on its line. Remove it.")


def _column_names(header: list[str], table: pa.Table) -> list[str]:
    n_unnamed = table.num_columns - len(header)
    # R's write.table has no field above the row names. If they repeat, they are a piece of something else.
    if n_unnamed == 1 and not _is_blank(table.columns[-1]) and len(table[0].unique()) > len(table) / 4:
        return ["", *header]
    if any(header[table.num_columns :]) or not all(map(_is_blank, table.columns[len(header) :])):
        raise _UnevenError(
            f"The header, which starts {header[0]!r}, has {len(header)} fields, and the rows have "
            f"{table.num_columns}. Give each column one name."
        )
    return (header + [""] * n_unnamed)[: table.num_columns]


def _beside_empty(names: list[str], table: pa.Table) -> bool:
    """Whether a name stands over an empty column, as when tabs align the cells."""
    return "" in names[1:-1] and any(name and _is_blank(table[i]) for i, name in enumerate(names))


def _is_blank(column: pa.ChunkedArray) -> bool:
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return not pc.any(pc.not_equal(text, "")).as_py()
