"""A file's bytes, within the size limits."""

from __future__ import annotations

import gzip
from pathlib import Path

from mixrank.core.errors import InputError

MAX_BYTES = 2_000_000_000
"""Of text or of a workbook, once unpacked."""
MAX_CELLS = 500_000_000
MAX_COLUMNS = 100_000


def read_bytes(path: Path) -> bytes:
    """The content of a file, unpacked if its name ends in .gz."""
    check_size(path.stat().st_size, MAX_BYTES, "bytes")
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    chunks: list[bytes] = []
    with gzip.open(path) as stream:
        while chunk := stream.read(1 << 24):
            chunks.append(chunk)
            check_size(sum(map(len, chunks)), MAX_BYTES, "bytes")
    return b"".join(chunks)


def check_shape(n_rows: int, n_columns: int) -> None:
    check_size(n_columns, MAX_COLUMNS, "columns")
    check_size(n_rows * n_columns, MAX_CELLS, "cells")


def check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(f"It has more than the limit of {limit:,} {unit}. Store larger data as .h5ad.")
