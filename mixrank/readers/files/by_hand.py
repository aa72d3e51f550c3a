"""Even out a table that was typed or edited by hand."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator

from mixrank.readers.files.layout import Layout, Row, aligned_cells


def evened(data: bytes, layout: Layout, *, labels: bool) -> bytes | None:
    """The table as regular tab-separated text, or None unless one reading gives every cell a column."""
    lines = list(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig"))[layout.skip - 1 :]
    lines[1:] = [line for line in lines[1:] if not line.startswith("#")]
    if layout.separator == " " and len(lines[1].split()) == 1:  # pandas prints the index's name there.
        del lines[1]
    for rows in _readings(lines, layout.separator, labels):
        widths = {len(row) for row in rows[1:]}
        # R's header has no field above the row names.
        if len(rows[0]) > 1 and widths in ({len(rows[0])}, {len(rows[0]) + bool(layout.header[-1])}):
            text = io.StringIO()
            csv.writer(text, delimiter="\t").writerows(rows)
            return text.getvalue().encode()
    return None


def _readings(lines: list[str], separator: str, labels: bool) -> Iterator[list[Row]]:
    """Ways to cut the lines into cells. An empty field is first taken for padding, and last for a gap."""
    rows = _filled(csv.reader(lines, delimiter=separator)) if separator != " " else []
    if rows:
        yield [[row[0], *filter(None, row[1:])] for row in rows]
    if separator == " " or (separator == "\t" and rows[0][0]):
        if not any('"' in line for line in lines):
            yield _filled(map(aligned_cells, lines))
        spaced = (line.replace("\t", " ").strip() for line in lines)
        words = _filled(csv.reader(spaced, delimiter=" ", skipinitialspace=True))
        # Between tabs, a space that gives every row one field too many is a part of the names.
        if separator == " " or len(words[0]) == len(words[-1]):
            yield words
        if not any('"' in line or "\t" in line for line in lines):
            yield _under_headings([line.rstrip() for line in lines if line.strip()])
    if rows:
        n_names = max(i for i, name in enumerate(rows[0], 1) if name)
        for width in (n_names, n_names + 1):
            # In a sheet, people leave off the last traits that a sample lacks.
            least = 2 if labels and width == n_names else width
            if all(len(row) >= least and not any(row[width:]) for row in rows[1:]):
                yield [rows[0][:n_names], *((row + [""] * width)[:width] for row in rows[1:])]


def _under_headings(lines: list[str]) -> list[Row]:
    """Cells by where they start, which shows the empty ones; nothing unless each starts under a heading."""
    rows = [{cell.start(): cell[0] for cell in re.finditer(r"\S+(?: \S+)*", line)} for line in lines]
    if any(row.keys() - rows[0].keys() for row in rows):
        return [[]]
    return [[row.get(start, "") for start in rows[0]] for row in rows]


def _filled(rows: Iterable[Row]) -> list[Row]:
    stripped = ([cell.strip() for cell in row] for row in rows)
    return [row for row in stripped if any(row)]
