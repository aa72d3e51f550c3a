"""Open a file of any supported kind."""

from __future__ import annotations

import csv
import os
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa

from mixrank.core.errors import InputError, SetAsideWarning
from mixrank.core.identifiers import TALLIES, index_by_identifiers, is_row_numbers
from mixrank.readers.files import geo
from mixrank.readers.files.source import check_shape, read_bytes
from mixrank.readers.files.text import read_text
from mixrank.readers.tables import is_result_table

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_NOT_GENES = (*TALLIES, "Total", "total", "TOTAL", "Sum", "SUM", "Mean", "Average")


def load(
    path: str | os.PathLike[str], *, sheet: str | int | None = None, matrix: bool = False, many: bool = False
) -> Any:
    """What a file holds: a DataFrame indexed by gene, a `Study`, an AnnData or an R object.

    Of a workbook's sheets, the one result table is taken, or with `matrix` the one matrix. With `many`,
    sheets of results with the same columns are stacked.
    """
    file = _existing(path)
    suffix = file.suffix.lower()
    if sheet is not None and not _is_workbook(file):
        raise InputError(f"`sheet` applies only to workbooks, and {path} is not one. Leave it out.")
    if suffix in (".h5ad", ".zarr"):
        from mixrank.readers.cells.on_disk import open_anndata

        return open_anndata(file)
    if suffix == ".rds":
        from mixrank.readers.r.session import read_rds

        return read_rds(file)

    def wanted(_: str, table: pd.DataFrame) -> int:
        if is_result_table(table):
            return 0 if matrix else 2
        return int(table.select_dtypes("number").shape[1] > table.shape[1] / 2)

    with _reading(path):
        content = _read(file, sheet, wanted, geo.read_series_matrix, labels=False, stack=many and not matrix)
    return _tidy(content, path) if isinstance(content, pd.DataFrame) else content


def load_samples(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A sample sheet, or the sample traits of a GEO series matrix, indexed by the samples' names."""
    file = _existing(path)
    if file.suffix.lower() in (".rds", ".h5ad", ".zarr"):
        raise InputError(f"Cannot read {path} as a sample sheet. Save it as csv, tsv, xlsx or parquet.")

    def wanted(name: str, table: pd.DataFrame) -> int:
        named = re.search("sample|meta|pheno|coldata|design|target", name, re.IGNORECASE)
        return 2 if named else int(table.select_dtypes("number").shape[1] < table.shape[1])

    with _reading(path):
        samples = _read(file, None, wanted, geo.read_series_samples, labels=True)
        repeated = samples.columns[samples.columns.duplicated() & (samples.columns != "")]
        if len(repeated):
            raise InputError(f"It has more than one column named {repeated[0]!r}. Rename or remove one.")
    return _tidy(samples, path)


def _existing(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    if not file.exists():
        raise InputError(f"There is no file {path}. Check the path; addresses on the web are not fetched.")
    return file


def _is_workbook(file: Path) -> bool:
    if file.suffix.lower() == ".xls" and file.is_file():
        # Sequencing services give this ending to tab-separated text, so that it opens in Excel.
        with file.open("rb") as stream:
            return stream.read(4) in (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")
    return file.suffix.lower() in _WORKBOOKS


@contextmanager
def _reading(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name the file in whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}") from None
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException, BadZipFile, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Is it whole, and what its name says?") from error


def _read(
    file: Path,
    sheet: str | int | None,
    wanted: Callable[[str, pd.DataFrame], int],
    read_series: Callable[[bytes], Any],
    *,
    labels: bool,
    stack: bool = False,
) -> Any:
    if _is_workbook(file):
        from mixrank.readers.files.workbook import read_workbook

        return read_workbook(file, sheet, wanted, labels=labels, stack=stack)
    if file.suffix.lower() == ".parquet":
        from pyarrow.parquet import ParquetFile

        with ParquetFile(file, page_checksum_verification=True) as parquet:
            check_shape(parquet.metadata.num_rows, parquet.metadata.num_columns)
            frame = parquet.read().to_pandas()
        return index_by_identifiers(frame) if is_row_numbers(frame.index) else frame
    data = read_bytes(file)
    return read_series(data) if geo.is_series_matrix(data) else read_text(data, labels=labels)


def _tidy(table: pd.DataFrame, path: str | os.PathLike[str]) -> pd.DataFrame:
    """Drop the rows that hold nothing, and those that sum up the others."""
    genes = table.index.get_level_values(-1)
    drop = genes.isin(_NOT_GENES)
    if drop.any():
        names = ", ".join(genes[drop])
        warnings.warn(f"Left out the summary rows of {path}: {names}.", SetAsideWarning, stacklevel=2)
    unnamed = genes.isna() | isinstance(table.index, pd.RangeIndex)
    drop[unnamed] = table[unnamed].isna().all(axis=1)
    return table[~drop] if drop.any() else table
