"""Tell a table's samples from the columns that describe its genes."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags
from mixrank.core.decoys import flagged_rows, is_flag
from mixrank.core.identifiers import names_identifiers
from mixrank.core.labels import spell
from mixrank.core.numbers import holds_numbers
from mixrank.core.study import Study
from mixrank.design.sample_names import is_numbered

# Numeric columns that describe a gene, as counting tools and databases name them.
_GENE_TRAIT = re.compile(
    r"((gene|transcript|effective)[\W_]?)?(length|width|start|end|strand|chr|chrom|chromosome)", re.IGNORECASE
)


def numeric_columns(frame: pd.DataFrame) -> Flags:
    numeric = [
        dtype.kind in "iuf" or holds_numbers(frame.iloc[:, at]) for at, dtype in enumerate(frame.dtypes)
    ]
    return np.array(numeric, dtype=bool)


def sample_columns(frame: pd.DataFrame) -> Flags:
    """The columns that look like samples: numbers, under no name that describes a gene."""
    described = [
        _names_ids(name) or _GENE_TRAIT.fullmatch(name) or is_flag(name) for name in map(spell, frame.columns)
    ]
    return numeric_columns(frame) & ~np.array(described, dtype=bool)


def _names_ids(name: str) -> bool:
    return name.startswith("Unnamed: ") or names_identifiers(name)


def split_annotations(study: Study, described: Flags) -> Study:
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
        annotations = beside(study.annotations, annotations)
    return replace(study, values=values, annotations=annotations if annotations.shape[1] else None)


def set_aside_flagged(study: Study) -> Study:
    if (causes := flagged_rows(study.values.index, study.annotations)) is None:
        return study
    if study.set_aside is not None:
        known = np.asarray(study.set_aside, dtype=object)
        causes = np.where(known == "", causes, known)
    return replace(study, set_aside=causes)


def beside(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Both frames' columns, row by row; a name in both is taken from `new`."""
    kept = old.loc[:, ~old.columns.isin(new.columns)]
    return pd.concat([kept.set_axis(new.index), new], axis=1)
