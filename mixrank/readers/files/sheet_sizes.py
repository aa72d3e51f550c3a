"""Refuse a workbook that is too large, before calamine holds the rectangle around a sheet's values."""

from __future__ import annotations

import re
from pathlib import Path
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile, is_zipfile

from mixrank.core.errors import InputError
from mixrank.readers.files.source import MAX_BYTES, check_size

MAX_SHEET_CELLS = 50_000_000
_CHEAP_CELLS = 5_000_000
_STATED = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>/]*>(?!</)')


def check_unpacked_size(path: Path) -> None:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), MAX_BYTES, "bytes")


def check_span(n_cells: int, limit: int = MAX_SHEET_CELLS) -> None:
    if n_cells > limit:
        raise InputError(
            f"A sheet spans {n_cells:,} cells, more than the limit of {limit:,}. Delete any stray value far "
            "from the table (Ctrl+End in Excel finds the corner), or save the table as .csv."
        )


def check_spans(path: Path, sheets: list[str]) -> None:
    """Refuse an .xlsx sheet whose corner is much farther out than its content explains."""
    if not is_zipfile(path):
        return
    with ZipFile(path) as archive:
        for member in _members(archive, sheets):
            limit = min(max(_CHEAP_CELLS, archive.getinfo(member).file_size), MAX_SHEET_CELLS)
            with archive.open(member) as stream:
                start = stream.read(1 << 12)
                # The stated corner is optional, and counts cells that have only a format.
                if not 0 < _span(_STATED.findall(start)) <= limit:
                    check_span(_span(_FILLED.findall(start + stream.read())), limit)


def _members(archive: ZipFile, sheets: list[str]) -> list[str]:
    if "xl/workbook.xml" not in archive.namelist():
        return []
    book, links = (fromstring(archive.read(f"xl/{n}")) for n in ("workbook.xml", "_rels/workbook.xml.rels"))
    chosen = [sheet for sheet in book.iterfind("{*}sheets/{*}sheet") if sheet.get("name") in sheets]
    ids = {value for sheet in chosen for key, value in sheet.items() if key.endswith("}id")}
    targets = [link.attrib["Target"] for link in links if link.get("Id") in ids]
    return [target[1:] if target.startswith("/") else f"xl/{target}" for target in targets]


def _span(cells: list[tuple[bytes, bytes]]) -> int:
    """The number of cells from A1 to the farthest row and column."""
    letters = max({column for column, _ in cells}, key=lambda column: (len(column), column), default=b"")
    width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))
    return width * max((int(row) for _, row in cells), default=0)
