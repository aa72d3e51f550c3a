"""Read the sheets of a spreadsheet."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from mixrank.core.errors import InputError
from mixrank.readers.files.sheet_sizes import check_span, check_spans, check_unpacked_size
from mixrank.readers.files.text import read_text


def read_workbook(
    path: Path,
    sheet: str | int | None,
    wanted: Callable[[str, pd.DataFrame], int],
    *,
    labels: bool,
    stack: bool,
) -> pd.DataFrame:
    """The sheet asked for, or else the one table that `wanted` scores highest by its name and content.

    With `stack`, several that score alike and have the same columns are stacked.
    """
    try:
        check_unpacked_size(path)
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names if sheet is None else [_sheet_name(book.sheet_names, sheet)]
            check_spans(path, names)
            if len(names) == 1:
                return _read_sheet(_open_sheet(book, names[0], labels), labels)
            tables = {}
            for name in names:
                opened = _open_sheet(book, name, labels)
                with suppress(InputError):  # Notes and empty sheets are no tables.
                    tables[name] = _read_sheet(opened, labels)
    except (CalamineError, ParseError, KeyError, RuntimeError) as error:
        raise InputError(f"It is not a readable workbook ({error}). Save it again.") from None

    scores = {name: wanted(name, table) for name, table in tables.items()}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if stack and len(best) > 1 and len({tuple(tables[name].columns) for name in best}) == 1:
        return pd.concat({name: tables[name] for name in best}, names=["sheet"])
    if len(best) != 1:
        remedy = "Save the samples in a file of their own" if labels else "Choose one with `sheet=`"
        raise InputError(f"It has the sheets {_listed(names)}. {remedy}.")
    return tables[best[0]]


def _sheet_name(names: list[str], sheet: str | int) -> str:
    for name in names:
        if name.strip().casefold() == str(sheet).strip().casefold() and isinstance(sheet, str):
            return name
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(f"It has no sheet {sheet!r}. Its sheets, which count from 1, are {_listed(names)}.")


def _open_sheet(book: CalamineWorkbook, name: str, labels: bool) -> CalamineSheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=labels)
    check_span(sheet.height * sheet.width)
    return sheet


def _read_sheet(sheet: CalamineSheet, labels: bool) -> pd.DataFrame:
    # By way of text, so that titles, gaps and numbers stored as text have the same rules in every format.
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in (_merged_down(sheet) if labels else sheet.iter_rows())
        if row.count("") < len(row)
    )
    return read_text(text.getvalue().encode(), "\t", labels=labels)


def _merged_down(sheet: CalamineSheet) -> list[list]:
    """The rows, with a label that is merged over several of them repeated in each."""
    rows = sheet.to_python(skip_empty_area=True)
    first_row, first_column = sheet.start or (0, 0)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        merged, column = rows[max(top - first_row, 0) : max(bottom - first_row + 1, 0)], left - first_column
        if merged and top >= first_row and 0 <= column < sheet.width:
            for row in merged[1:]:
                row[column] = merged[0][column]
    return rows


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
