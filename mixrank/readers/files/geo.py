"""Read a GEO series matrix file."""

from __future__ import annotations

import csv
import re
from collections import defaultdict

import pandas as pd
import pyarrow as pa

from mixrank.core.errors import InputError
from mixrank.core.study import Study
from mixrank.readers.files.fields import interpret
from mixrank.readers.files.text import read_text


def is_series_matrix(data: bytes) -> bool:
    return bool(re.match(rb"\W*!(Series|Sample)_", data[:100]))


def read_series_matrix(data: bytes) -> Study:
    head, rest = _split_at(data, b"!series_matrix_table_begin")
    table = _split_at(rest, b"!series_matrix_table_end")[0].strip(b"\r\n")
    if b"\n" not in table:
        raise InputError(
            "Its table of values is empty, as in every RNA-seq series. Download the counts from the series' "
            "supplementary files, and pass those with a sample sheet as `samples=`."
        )
    values = read_text(table, "\t")
    return Study(values, samples=_traits(head).reindex(values.columns))


def read_series_samples(data: bytes) -> pd.DataFrame:
    return _traits(_split_at(data, b"!series_matrix_table_begin")[0])


def _split_at(data: bytes, marker: bytes) -> tuple[bytes, bytes]:
    """What comes before and after the line that holds `marker`."""
    before, found, after = data.partition(marker)
    if not found:
        raise InputError(f"It lacks the line {marker.decode()}. Download the series matrix file again.")
    return before.rpartition(b"\n")[0], after.partition(b"\n")[2]


def _traits(head: bytes) -> pd.DataFrame:
    """Each sample's title, source and characteristics, by accession."""
    lines = [line for line in head.decode(errors="replace").split("\n") if "!Sample_" in line[:10]]
    accessions: list[str] = []
    traits: dict[str, dict[int, str]] = defaultdict(dict)
    for field, *cells in csv.reader(lines, delimiter="\t"):
        field = field.partition("!Sample_")[2].removesuffix("_ch1")
        if field == "geo_accession":
            accessions = cells
        elif field in ("title", "source_name", "source_name_ch2"):
            traits[field] = dict(enumerate(cells))
        elif field.startswith("characteristics"):
            # Samples with fewer traits have theirs moved up, so each cell is filed under its own tag.
            for sample, cell in enumerate(cells):
                tag, colon, value = cell.partition(":")
                name = tag.strip() + field.removeprefix("characteristics") if colon else field
                if cell:
                    known = traits[name].get(sample)
                    traits[name][sample] = "; ".join(filter(None, [known, value.strip() if colon else cell]))
    if not accessions:
        raise InputError("It lacks the line !Sample_geo_accession. Download the series matrix file again.")
    columns = {
        name: interpret(
            pa.chunked_array([[cells.get(i, "") for i in range(len(accessions))]]), "."
        ).to_numpy()
        for name, cells in traits.items()
    }
    return pd.DataFrame(columns, index=pd.Index(accessions, name="sample"))
