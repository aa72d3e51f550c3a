"""Where the table lies in a text file and how it is punctuated, judged from the first lines."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, islice
from statistics import median, mode

from mixrank.core.errors import InputError
from mixrank.core.identifiers import names_identifiers
from mixrank.readers.files.fields import NO_NUMBER, NUMBER

_LINES = 100
_CHARACTERS = 300_000
_FEWEST_LINES = 20
_ANY_NUMBER = re.compile("|".join(NUMBER.values()))
_GALAXY = ("gene", "baseMean", "log2FoldChange", "lfcSE", "stat", "pvalue", "padj")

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
    header, skip = _header(rows, width)
    if lines[0].startswith("#1.3") and (sizes := rows.get(2, [])[3:4]) and sizes[0].isdecimal():
        skip += int(sizes[0])  # GCT 1.3 lists so many traits of the samples above the genes.
    body = [row for line, row in rows.items() if line > skip]
    if not body:
        raise InputError("It has a header but no rows. Export the table again.")
    return Layout(separator, _decimal_mark(body, separator), header, skip, width)


def _first_lines(data: bytes) -> list[str]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig")
    return list(islice(text, _FEWEST_LINES)) + text.readlines(_CHARACTERS)[:_LINES]


def _split(lines: list[str], separator: str) -> dict[int, Row]:
    """The rows that hold anything, by the number of the line on which each ends."""
    # A stray quotation mark in a comment must not swallow the lines below it.
    lines = [line.replace('"', "") if line.startswith("#") else line for line in lines]
    spaced = separator == " "
    if spaced and '"' not in lines[0]:
        aligned = {number: aligned_cells(line) for number, line in enumerate(lines, 1) if line.strip()}
        if len(widths := set(map(len, aligned.values()))) == 1 and widths != {1}:
            return aligned
    reader = csv.reader(
        map(str.strip, lines) if spaced else lines, delimiter=separator, skipinitialspace=spaced
    )
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return {line: row for line, row in rows if any(row)}


def aligned_cells(line: str) -> Row:
    """Cells that a tab or several spaces set apart. They may hold single spaces."""
    return re.split(r"\s\s+|\t", line.strip())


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


def _header(rows: dict[int, Row], width: int) -> tuple[Row, int]:
    """The first line that names most columns, and its number. Titles and comments above it fill few."""

    def filled(row: Row) -> int:
        # R leaves out the name of the first column, so only the others count.
        return sum(map(bool, row if len(row) == width - 1 else row[1:]))

    usual = median(map(filled, rows.values()))
    lines, cells = list(rows), list(rows.values())
    for i, row in enumerate(cells):
        typed = re.split(r"[\s,;]+", row[0])  # A header that was typed above pasted rows.
        if (
            len(row) == 1
            and len(typed) == width
            and row[0][0] != "#"
            and _starts_with_values(cells[i + 1 :], width)
        ):
            return typed, lines[i]
        may_be_title = len(row) == 1 or row[0].startswith(("#", "sep="))
        if filled(row) <= usual / 2 or (may_be_title and not _starts_with_values(cells[i + 1 :], width)):
            continue
        if len(row) == width and _is_gene(row):
            if _is_deseq2(cells[i:]):
                return [*_GALAXY, *(f"column {j + 1}" for j in range(len(_GALAXY), width))], lines[i] - 1
            break
        # Names that repeat are one of two lines of header, as are the titles of several comparisons.
        if _repeats(row) and len(cells) > i + 2 and filled(below := cells[i + 1]) > usual / 2:
            i += _n_values(below) == 0 and _n_values(cells[-1]) > 1
        return _under_titles(cells[i], cells[i - 1] if i else []), lines[i]
    raise InputError(
        "It has no header. Put the columns' names in the line above the values; if they are numbers, call "
        "the first column ID."
    )


def _under_titles(names: Row, above: Row) -> Row:
    if not _repeats(names) or sum(map(bool, above[1:])) < 2:
        return names
    titles: Iterable[str] = accumulate([*above, *[""] * len(names)], lambda left, title: title or left)
    return [name and f"{title} {name}".strip() for title, name in zip(titles, names, strict=False)]


def _repeats(row: Row) -> bool:
    return len(set(filter(None, row))) < sum(map(bool, row))


def _n_values(row: Row) -> int:
    return sum(cell in NO_NUMBER[1:] or bool(_ANY_NUMBER.fullmatch(cell)) for cell in row[1:])


def _is_gene(row: Row) -> bool:
    """Whether a row is a gene and its values. Samples may be numbered, after a plain word."""
    name, *values = row
    if _n_values(row) < max(2, sum(map(bool, values)) / 2) or not name or names_identifiers(name):
        return False
    numbers = [int(value) for value in values if value.isdecimal()]
    if name.isupper() or any(map(str.isdigit, name)) or len(numbers) < _n_values(row):
        return True
    return numbers != sorted(set(numbers)) and not re.search("(?i)gene|prot|probe|sample|name|id$|rna", name)


def _is_deseq2(rows: list[Row]) -> bool:
    """Galaxy writes DESeq2's results with no header: a mean, an effect, its error, a test and its tail."""
    number = re.compile(r"-?\d*\.?\d+([eE][-+]?\d+)?").fullmatch
    tests = [
        [*map(float, row[1:6])] for row in rows if len(row) >= len(_GALAXY) and all(map(number, row[1:6]))
    ]
    if len(tests) <= 5 or not all(mean >= 0 and se > 0 and 0 <= p <= 1 for mean, _, se, _, p in tests):
        return False
    tails = [p for *_, p in sorted(tests, key=lambda test: (abs(test[3]), -test[4]))]
    return tails == sorted(tails, reverse=True) and (tails[0] > tails[-1] or not tails[0])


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
