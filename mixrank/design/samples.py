"""Bring a matrix and what is known about its samples into one `Study`."""

from __future__ import annotations

import re
import warnings
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags
from mixrank.core.errors import InputError, SetAsideWarning
from mixrank.core.identifiers import names_identifiers
from mixrank.core.labels import listing, spell
from mixrank.core.numbers import holds_numbers, numeric_matrix
from mixrank.core.steps.designing import SamplesLeftOut, Transposed
from mixrank.core.study import Study
from mixrank.design.given import LooseTable
from mixrank.design.sample_names import (
    Match,
    best_match,
    id_candidates,
    is_numbered,
    looks_like_names,
    match_numbers,
)

MAX_VALUES = 1_000_000_000
MAX_SPARSE_VALUES = 200_000_000

# Numeric columns that describe a gene, as counting tools and databases name them.
_GENE_TRAIT = re.compile(
    r"((gene|transcript|effective)[\W_]?)?(length|width|start|end|strand|chr|chrom|chromosome)", re.IGNORECASE
)


def align(data: Any, samples: pd.DataFrame | None, loose: list[LooseTable], columns: str | None) -> Study:
    """A numeric genes x samples matrix, with a row of the sample sheet for each of its columns."""
    study = _as_study(data)
    if samples is not None and not isinstance(samples, pd.DataFrame):
        raise TypeError(f"`samples` must be a DataFrame or a file's path, not a {type(samples).__name__}.")
    if samples is not None:
        candidates = id_candidates(samples)
        own = [_taken_from(samples, table.frame) for table in loose]
        for table in compress(loose, own):
            samples = _beside(samples, table.frame)
        loose = [table for table, taken in zip(loose, own, strict=True) if not taken]
        # The index may be a variable too, such as the donor in a study of one sample from each.
        if named := [name for name in samples.index.names if name]:
            samples = _beside(samples.index.to_frame()[named], samples)
        study, in_order = _join(study, samples, candidates)
        if not in_order and any(is_numbered(table.frame.index) for table in loose):
            raise InputError(
                "The sample sheet is in another order than the matrix, so it is unclear which order the "
                "labels or the design's rows follow. Put them in the sheet, or index them by sample name."
            )
    for frame, indexed in loose:
        study, _ = _join(study, frame, [] if is_numbered(frame.index) else [frame.index], indexed)
    if study.samples is None:
        raise InputError(
            "Nothing says which sample is which. Pass `group` as one label for each column, or pass a "
            "sample sheet as `samples=`."
        )
    if study.values.empty:
        raise InputError(f"The matrix is empty: {len(study.values)} genes x {len(study.samples)} samples.")
    return replace(study, values=numeric_matrix(study.values))


def keep_samples(study: Study, kept: Flags) -> Study:
    if kept.all():
        return study
    return replace(
        study,
        values=study.values.loc[:, kept],
        samples=None if study.samples is None else study.samples[kept],
        weights=None if study.weights is None else study.weights[:, kept],
        library_sizes=None if study.library_sizes is None else np.asarray(study.library_sizes)[kept],
        lengths=None if study.lengths is None else study.lengths[:, kept],
        offsets=None if study.offsets is None else study.offsets[:, kept],
    )


def report_left_out(study: Study, names: pd.Index, why: str) -> Study:
    """Warn of samples that are not used, and record that among the study's steps."""
    if names.empty:
        return study
    step = SamplesLeftOut(len(names), why, listing(names, 5))
    warnings.warn(step.summary(), SetAsideWarning, stacklevel=2)
    return replace(study, steps=(*study.steps, step))


def _taken_from(samples: pd.DataFrame, extra: pd.DataFrame) -> bool:
    """Whether `extra` follows the sheet's rows. Any list is numbered like a sheet without an index."""
    if not extra.index.equals(samples.index):
        return False
    copied = (column.equals(extra.iloc[:, -1]) for _, column in samples.items())
    return not isinstance(samples.index, pd.RangeIndex) or any(copied)


def _as_study(data: Any) -> Study:
    shape = data.values.shape if isinstance(data, Study) else data.shape
    if len(shape) != 2:
        raise InputError(f"The matrix must be genes x samples, but its shape is {shape}.")
    sparse = hasattr(data, "tocsr")
    limit = MAX_SPARSE_VALUES if sparse else MAX_VALUES
    if shape[0] * shape[1] > limit:
        raise InputError(
            f"The matrix is {shape[0]:,} x {shape[1]:,}, and the limit is {limit:,} values. "
            "Pass single cells as an AnnData, which is read in chunks."
        )
    if isinstance(data, Study):
        return data
    if isinstance(data, pd.DataFrame):
        return Study(data)
    # Counted from one: for messages, and so that no sheet's row numbers are taken for their names.
    columns = pd.RangeIndex(1, shape[1] + 1)
    return Study(pd.DataFrame(data.toarray() if sparse else data, columns=columns, copy=False))


def _join(
    study: Study, sheet: pd.DataFrame, candidates: list[pd.Index], indexed: bool = True
) -> tuple[Study, bool]:
    """Add the sheet's columns to the study's samples: by name if both have names, or else by position.

    Also returns whether the sheet was in the matrix's order.
    """
    names = study.values.columns
    nameless = isinstance(names, pd.RangeIndex)
    match = None if nameless or not candidates else best_match(names, candidates)
    if match is None and indexed:
        match = match_numbers(names, next(filter(looks_like_names, candidates), sheet.index))
    if match is None and study.samples is None and (turned := _transposed(study, sheet, candidates)):
        return _join(turned, sheet, candidates)

    if match is not None:
        study = _by_name(study, match)
        rows = match.rows[match.rows >= 0]
    else:
        if not nameless and (ids := [ids for ids in candidates if looks_like_names(ids)]):
            raise InputError(
                f"The sample names do not match. The matrix has {listing(names, 5)}; the sample sheet or the "
                f"labels have {listing(ids[0].dropna(), 5)}. Give them the same names."
            )
        study = _by_position(study, len(sheet))
        rows = np.arange(len(sheet))
    sheet = sheet.iloc[rows].set_axis(study.values.columns)
    samples = sheet if study.samples is None else _beside(study.samples, sheet)
    return replace(study, samples=samples), bool((np.diff(rows) > 0).all())


def _transposed(study: Study, sheet: pd.DataFrame, candidates: list[pd.Index]) -> Study | None:
    """The matrix turned round, if the sheet names most of its rows."""
    frame = study.values
    if not candidates or frame.empty or len(frame) > 2 * len(sheet):
        return None
    if is_numbered(frame.index) and not isinstance(frame.columns, pd.RangeIndex):
        frame = frame.set_index(frame.columns[0])
    match = None if isinstance(frame.index, pd.RangeIndex) else best_match(frame.index, candidates)
    if match is None or 2 * match.size < len(frame):
        return None
    genes = _numeric_columns(frame) & ~frame.columns.isin(sheet.columns)
    return replace(study, values=frame.loc[:, genes].T, steps=(*study.steps, Transposed()))


def _by_name(study: Study, match: Match) -> Study:
    listed = match.rows >= 0
    unlisted = ~listed if study.samples is not None else ~listed & _sample_columns(study.values)
    absent = match.ids.delete(match.rows[listed]).dropna()
    absent = absent[[bool(spell(name)) for name in absent]]
    extra = study.values.columns[unlisted]
    if len(absent) and len(extra):
        raise InputError(
            f"The sample names do not match. Only in the matrix: {listing(extra)}. Only in the sample sheet "
            f"or the labels: {listing(absent)}. Give each sample the same name in both."
        )
    study = report_left_out(study, extra, "not in the sample sheet")
    study = report_left_out(study, absent, "not in the matrix")
    study = _split_annotations(study, ~listed & ~unlisted)
    return keep_samples(study, listed[listed | unlisted])


def _by_position(study: Study, n_labels: int) -> Study:
    frame = study.values
    if study.samples is None:
        study = _split_annotations(study, ~_sample_columns(frame))
    n_samples = study.values.shape[1]
    if n_samples == n_labels:
        return study
    remedy = "Give one for each column, or name the samples in a sheet."
    if len(frame) == n_labels:
        remedy = "If the samples are in the rows, pass the transposed matrix."
    elif frame.shape[1] == n_labels:
        text = frame.loc[:, ~frame.columns.isin(study.values.columns)]
        remedy = (
            f"These columns hold text or describe the genes: {listing(text.columns)}, "
            f"starting with {listing(text.iloc[:1, 0])}."
        )
    raise InputError(f"The matrix has {n_samples:,} samples, but there are {n_labels:,} labels. {remedy}")


def _numeric_columns(frame: pd.DataFrame) -> Flags:
    numeric = [
        dtype.kind in "iuf" or holds_numbers(frame.iloc[:, at]) for at, dtype in enumerate(frame.dtypes)
    ]
    return np.array(numeric, dtype=bool)


def _sample_columns(frame: pd.DataFrame) -> Flags:
    """The columns that look like samples: numbers, under no name that describes a gene."""
    described = [_names_ids(name) or _GENE_TRAIT.fullmatch(name) for name in map(spell, frame.columns)]
    return _numeric_columns(frame) & ~np.array(described, dtype=bool)


def _names_ids(name: str) -> bool:
    return name.startswith("Unnamed: ") or names_identifiers(name)


def _split_annotations(study: Study, described: Flags) -> Study:
    """Move columns that describe the genes out of the values; a first one may hold the genes' ids."""
    if not described.any():
        return study
    values, annotations = study.values.loc[:, ~described], study.values.loc[:, described]
    first = spell(annotations.columns[0])
    unnamed = isinstance(values.index, pd.RangeIndex) or (is_numbered(values.index) and _names_ids(first))
    if unnamed and described[0] and not _GENE_TRAIT.fullmatch(first):
        ids = pd.Index(annotations.iloc[:, 0]).rename(None if first == "Unnamed: 0" else first)
        values.index = ids
        annotations = annotations.iloc[:, 1:].set_axis(ids)
    annotations = annotations.loc[:, annotations.notna().any().to_numpy()]
    if study.annotations is not None:
        annotations = _beside(study.annotations, annotations)
    return replace(study, values=values, annotations=annotations if annotations.shape[1] else None)


def _beside(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Both frames' columns, row by row; a name in both is taken from `new`."""
    kept = old.loc[:, ~old.columns.isin(new.columns)]
    return pd.concat([kept.set_axis(new.index), new], axis=1)
