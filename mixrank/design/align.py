"""Bring a matrix and what is known about its samples into one `Study`."""

from __future__ import annotations

import warnings
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError, SetAsideWarning
from mixrank.core.identifiers import names_identifiers
from mixrank.core.labels import listing, spell
from mixrank.core.numbers import numeric_matrix
from mixrank.core.steps.designing import SamplesLeftOut, Transposed
from mixrank.core.study import Study, keep_samples
from mixrank.design.annotations import (
    beside,
    numeric_columns,
    sample_columns,
    set_aside_flagged,
    split_annotations,
)
from mixrank.design.families import most_alike
from mixrank.design.given import LooseTable
from mixrank.design.repeats import merge_rows
from mixrank.design.sample_columns import likely_samples, sheet_families, unwrap, with_columns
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


def align(data: Any, samples: pd.DataFrame | None, loose: list[LooseTable], columns: str | None) -> Study:
    """A numeric genes x samples matrix, with a row of the sample sheet for each of its columns."""
    study = _as_study(data)
    if not isinstance(columns, str | None):
        raise TypeError('`columns` takes the text that the samples\' columns share, such as "LFQ intensity".')
    if samples is not None and not isinstance(samples, pd.DataFrame):
        raise TypeError(f"`samples` must be a DataFrame or a file's path, not a {type(samples).__name__}.")
    if samples is not None:
        candidates = id_candidates(samples)
        own = [_taken_from(samples, table.frame) for table in loose]
        for table in compress(loose, own):
            samples = beside(samples, table.frame)
        loose = [table for table, taken in zip(loose, own, strict=True) if not taken]
        # The index may be a variable too, such as the donor in a study of one sample from each.
        if named := [name for name in samples.index.names if name]:
            samples = beside(samples.index.to_frame()[named], samples)
        study, in_order = _join(study, samples, candidates, columns)
        columns = None
        if not in_order and any(is_numbered(table.frame.index) for table in loose):
            raise InputError(
                "The sample sheet is in another order than the matrix, so it is unclear which order the "
                "labels or the design's rows follow. Put them in the sheet, or index them by sample name."
            )
    for frame, indexed in loose:
        study, _ = _join(study, frame, [] if is_numbered(frame.index) else [frame.index], columns, indexed)
        columns = None
    if study.samples is None:
        raise InputError(
            "Nothing says which sample is which. Pass `group` as one label for each column, or pass a "
            "sample sheet as `samples=`."
        )
    if study.values.empty:
        raise InputError(f"The matrix is empty: {len(study.values)} genes x {len(study.samples)} samples.")
    if columns is not None:
        study = with_columns(study, columns)
    return set_aside_flagged(replace(study, values=numeric_matrix(study.values)))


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
    study: Study, sheet: pd.DataFrame, candidates: list[pd.Index], columns: str | None, indexed: bool = True
) -> tuple[Study, bool]:
    """Add the sheet's columns to the study's samples: by name if both have names, or else by position.

    Also returns whether the sheet was in the matrix's order.
    """
    match = _match(study.values.columns, candidates)
    if match is None and indexed:
        match = match_numbers(study.values.columns, next(filter(looks_like_names, candidates), sheet.index))
    if match is None and study.samples is None and (turned := _transposed(study, sheet, candidates)):
        study, match = turned, _match(turned.values.columns, candidates)
    if columns is not None or (candidates and (match is None or not match.complete)):
        unwrapped = unwrap(study, candidates, columns, 0 if match is None or columns else match.size)
        if unwrapped is not study:
            study, match = unwrapped, _match(unwrapped.values.columns, candidates)

    if match is None:
        _refuse_other_names(study, candidates)
        study, rows = _by_position(study, len(sheet)), np.arange(len(sheet))
    else:
        study, rows = _by_name(study, match), match.rows[match.rows >= 0]
        if match.owners is not None:
            sheet = merge_rows(sheet, match.owners)
    in_order = bool((np.diff(rows) > 0).all())
    sheet = (sheet if in_order and len(rows) == len(sheet) else sheet.iloc[rows]).set_axis(
        study.values.columns
    )
    samples = sheet if study.samples is None else beside(study.samples, sheet)
    return replace(study, samples=samples), in_order


def _match(names: pd.Index, candidates: list[pd.Index]) -> Match | None:
    return None if isinstance(names, pd.RangeIndex) or not candidates else best_match(names, candidates)


def _refuse_other_names(study: Study, candidates: list[pd.Index]) -> None:
    named = [ids for ids in candidates if looks_like_names(ids) or names_identifiers(ids.name)]
    if named and not isinstance(study.values.columns, pd.RangeIndex):
        ids = named[0].dropna().unique()
        raise InputError(
            f"The sample names do not match. The matrix has {listing(likely_samples(study, len(ids)), 3)}; "
            f"the sample sheet or the labels have {listing(ids, 3)}. Give them the same names."
        )


def _transposed(study: Study, sheet: pd.DataFrame, candidates: list[pd.Index]) -> Study | None:
    """The matrix turned round, if the sheet names most of its rows."""
    frame = study.values
    if not candidates or frame.empty or len(frame) > 2 * len(sheet):
        return None
    if is_numbered(frame.index) and not isinstance(frame.columns, pd.RangeIndex):
        frame = frame.set_index(frame.columns[0])
    match = _match(frame.index, candidates)
    worded = [ids for ids in candidates if not all(spell(name).isdecimal() for name in ids)]
    sizes = [match.size] if match else [len(family.samples) for family in sheet_families(frame.index, worded)]
    if 2 * max(sizes, default=0) < len(frame):
        return None
    genes = numeric_columns(frame) & ~frame.columns.isin(sheet.columns)
    return replace(study, values=frame.loc[:, genes].T, steps=(*study.steps, Transposed()))


def _by_name(study: Study, match: Match) -> Study:
    listed = match.rows >= 0
    if match.complete and listed.all() and len(listed) == len(match.ids):
        return study
    unlisted = ~listed if study.samples is not None else ~listed & sample_columns(study.values)
    absent, extra = match.absent, study.values.columns[unlisted]
    if len(absent) and len(extra):
        raise InputError(
            f"The sample names do not match. Only in the matrix: "
            f"{listing(most_alike(list(map(spell, extra)), len(absent)), 4)}. Only in the sample sheet or "
            f"the labels: {listing(absent, 4)}. Give each sample the same name in both."
        )
    if match.owners is not None and len(extra) == len(match.repeats) > 0 and len(extra) < match.size:
        # Not a row for each lane, but one name typed in place of another.
        raise InputError(
            f"Sample names repeat in the sample sheet: {listing(match.repeats.unique(), 4)}, which lacks "
            f"{listing(extra, 4)}. Give each sample a name of its own."
        )
    study = report_left_out(study, extra, "not in the sample sheet")
    study = report_left_out(study, absent, "not in the matrix")
    study = split_annotations(study, ~listed & ~unlisted)
    return keep_samples(study, listed[listed | unlisted])


def _by_position(study: Study, n_labels: int) -> Study:
    frame = study.values
    if study.samples is None:
        study = split_annotations(study, ~sample_columns(frame))
    n_samples = study.values.shape[1]
    if n_samples == n_labels:
        return study
    remedy = "Give one for each column, or name the samples in a sheet."
    if len(frame) == n_labels:
        remedy = "If the samples are in the rows, pass the transposed matrix."
    elif n_samples >= 2 * n_labels and study.samples is None:
        remedy += " If each sample has several columns, say which to use, with `columns=`."
    elif frame.shape[1] == n_labels:
        text = frame.loc[:, ~frame.columns.isin(study.values.columns)]
        remedy = (
            f"These columns hold text or describe the genes: {listing(text.columns)}, "
            f"starting with {listing(text.iloc[:1, 0])}."
        )
    raise InputError(f"The matrix has {n_samples:,} samples, but there are {n_labels:,} labels. {remedy}")
