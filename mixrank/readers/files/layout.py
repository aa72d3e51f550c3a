"""Where the table lies in a text file and how it is punctuated, judged from the first lines."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from statistics import median, mode

from mixrank.core.errors import InputError
from mixrank.core.identifiers import names_identifiers
from mixrank.readers.files.fields import NUMBER

_LINES = 100
_CHARACTERS = 300_000
_FEWEST_LINES = 20

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    header: Row
    skip: int
    """Lines before the first row of values."""
    width: int
    """Fields in a row of values."""


def find_layout(data: bytes, separator: str | None = None) -> Layout:
    lines = _first_lines(data)
    separator = separator or _separator(lines)
    rows = _split(lines, separator)
    if not rows:
        raise InputError("It is empty. Export the table again.")
    width = mode(len(row) for row in reversed(rows.values()))
    skip = _header_line(rows, width)
    body = [row for line, row in rows.items() if line > skip]
    if not body:
        raise InputError("It has a header but no rows. Export the table again.")
    return Layout(separator, _decimal_mark(body, separator), rows[skip], skip, width)


def _first_lines(data: bytes) -> list[str]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig")
    return list(islice(text, _FEWEST_LINES)) + text.readlines(_CHARACTERS)[:_LINES]


def _split(lines: list[str], separator: str) -> dict[int, Row]:
    """The rows that hold anything, by the number of the line on which each ends."""
    # A stray quotation mark in a comment must not swallow the lines below it.
    lines = [line.replace('"', "") if line.startswith("#") else line for line in lines]
    reader = csv.reader(lines, delimiter=separator)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return {line: row for line, row in rows if any(row)}


def _separator(lines: list[str]) -> str:
    """The mark that cuts the most lines into the same number of fields."""

    def regular_rows(separator: str) -> int:
        if not any(separator in line for line in lines):
            return 0
        widths = Counter(len(row) for row in _split(lines, separator).values() if len(row) > 1)
        return max(widths.values(), default=0)

    # Ties go to the mark that is rarer within a value. Spaces count only if no other mark is common.
    counts = {separator: regular_rows(separator) for separator in "\t;,|"}
    best = max(counts, key=counts.__getitem__)
    if counts[best] < len(lines) / 2 and regular_rows(" ") > 2 * counts[best]:
        return " "
    if not counts[best]:
        raise InputError("It holds no table: no line has fields separated by tabs, commas or semicolons.")
    return best


def _header_line(rows: dict[int, Row], width: int) -> int:
    """The first line that names most columns. Titles and comments above it fill few."""

    def filled(row: Row) -> int:
        # R leaves out the name of the first column, so only the others count.
        return sum(map(bool, row if len(row) == width - 1 else row[1:]))

    usual = median(map(filled, rows.values()))
    cells = list(rows.values())
    for i, (line, row) in enumerate(rows.items()):
        may_be_title = len(row) == 1 or row[0].startswith(("#", "sep="))
        if filled(row) > usual / 2 and (not may_be_title or _starts_with_values(cells[i + 1 :], width)):
            if len(row) == width and _is_gene(row):
                break
            return line
    raise InputError(
        "It has no header. Put the columns' names in the line above the values; if they are numbers, call "
        "the first column ID."
    )


def _is_gene(row: Row) -> bool:
    """Whether a row is a gene and its values. Samples may be numbered, under a plain word."""
    name, *values = row
    if len(values) < 2 or not all(re.fullmatch(NUMBER["."], cell) for cell in values):
        return False
    if not name or names_identifiers(name):
        return False
    return name.isupper() or any(map(str.isdigit, name)) or not all(map(str.isdecimal, values))


def _starts_with_values(rows: list[Row], width: int) -> bool:
    """Whether the first row ends in a number or in a label that recurs, which no header does."""
    if not rows or len(rows[0]) != width or rows[0][0].startswith("#"):
        return False
    last = rows[0][-1]
    return bool(re.fullmatch(NUMBER["."], last) or (last and any(row[-1] == last for row in rows[1:])))


def _decimal_mark(rows: list[Row], separator: str) -> str:
    cells = [cell for row in rows for cell in row[1:]]
    if separator != ";" and not any("," in cell for cell in cells):
        return "."
    with_point, with_comma = (re.compile(NUMBER[mark]).fullmatch for mark in ".,")
    points = [cell for cell in cells if "." in cell and with_point(cell)]
    commas = [cell for cell in cells if "," in cell and with_comma(cell)]
    if len(commas) > len(points):
        if separator == ";" or not all(map(with_point, commas)):
            return ","
        if any(with_point(cell) and not with_comma(cell) for cell in cells):
            return "."
        unclear = commas[0]
    elif separator == ";" and points and all(map(with_comma, points)) and _many_whole_numbers(cells):
        unclear = points[0]
    else:
        return "."
    raise InputError(
        f"The mark in {unclear!r} could set off decimals or thousands. "
        "Save the numbers with a decimal point and no thousands separator."
    )


def _many_whole_numbers(cells: list[str]) -> bool:
    """Counts such as 523 beside 1.234 look so; values with three fixed decimals do not."""
    return sum(cell.isdecimal() and len(cell) == 3 for cell in cells) > len(cells) / 20
