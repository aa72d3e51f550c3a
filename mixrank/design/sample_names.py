"""Find a sample sheet's rows among a matrix's sample names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Ints
from mixrank.core.errors import InputError
from mixrank.core.identifiers import names_identifiers
from mixrank.core.labels import listing, spell


@dataclass(frozen=True, eq=False)
class Match:
    ids: pd.Index
    """The sheet's sample names."""
    rows: Ints
    """For each of the matrix's names, its row in the sheet, or -1."""
    key: Callable[[Any], str]
    """The form in which names were compared."""

    @property
    def size(self) -> int:
        return int((self.rows >= 0).sum())


def id_candidates(sheet: pd.DataFrame) -> list[pd.Index]:
    """The index and the columns that may name the samples. Row numbers and repeated numbers do not."""
    columns = [pd.Index(column) for _, column in sheet.items()]
    candidates = [ids for ids in columns if ids.dtype.kind in "OU" or ids.dropna().is_unique]
    levels = [sheet.index.get_level_values(level) for level in range(sheet.index.nlevels)]
    return [*(ids for ids in levels if not is_numbered(ids)), *candidates]


def is_numbered(index: pd.Index) -> bool:
    """Whether an index holds bare numbers, which count as positions and not as names."""
    return index.dtype.kind in "iu" and index.name is None


def looks_like_names(ids: pd.Index) -> bool:
    """Whether a candidate is surely meant to name samples, so that matching none is a mistake."""
    known = ids.dropna()
    return len(known) > 0 and known.is_unique and (ids.dtype.kind in "OU" or names_identifiers(ids.name))


def best_match(names: pd.Index, candidates: list[pd.Index]) -> Match | None:
    """The candidate that holds most of `names`, or None if none holds any."""
    matches: list[Match] = []
    for key in (spell, _loose):
        keys = _keys(names, key)
        if key is spell or keys.nunique() == names.nunique():
            matches += [Match(ids, _rows(keys, _keys(ids, key)), key) for ids in candidates]
        best = max(matches, key=lambda match: match.size)
        if best.size == min(len(names), len(best.ids)):
            break
    if not best.size:
        return None
    _check_one_to_one(names, best)
    rivals = [
        match.ids.name for match in matches if match.size == best.size and (match.rows != best.rows).any()
    ]
    if rivals and best.ids is not candidates[0]:
        raise InputError(
            f"The sample sheet's columns {best.ids.name!r} and {rivals[0]!r} both hold the matrix's sample "
            "names, in different orders. Make the right one the first column or the index."
        )
    return best


def match_numbers(names: pd.Index, rows: pd.Index) -> Match | None:
    """Match a sheet's row numbers to a matrix's columns, if those are the same numbers in another order."""
    own, other = list(map(spell, names)), list(map(spell, rows))
    if own == other or sorted(own) != sorted(other):
        return None
    # pandas numbers from zero unasked, so such a side may or may not have been put in the other's order.
    if any(isinstance(side, pd.RangeIndex) and side.start == 0 for side in (names, rows)):
        raise InputError(
            "The labels and the matrix's columns are only numbered, and one of them is shuffled, so their "
            "order is unclear. Name the samples in both, or pass the labels as a list."
        )
    return None if isinstance(names, pd.RangeIndex) else best_match(names, [rows])


def _keys(names: Iterable[Any], key: Callable[[Any], str]) -> pd.Index:
    return pd.Index([None if pd.isna(name) else key(name) or None for name in names], dtype=object)


def _loose(name: Any) -> str:
    """A name without what other tools do to it: R's X and dots, lost zeros, a BAM file's path."""
    text = re.sub(r"^(?:.*/)?(.*)\.bam$", r"\1", spell(name).casefold())
    return re.sub(r"[\W_]", ".", re.sub(r"^x?0*(?=\d)", "", text))


def _rows(keys: pd.Index, ids: pd.Index) -> Ints:
    if keys.equals(ids):
        return np.arange(len(keys))
    row_of = {key: row for row, key in enumerate(ids) if key is not None}
    return np.array([row_of.get(key, -1) for key in keys], dtype=np.intp)


def _check_one_to_one(names: pd.Index, match: Match) -> None:
    keys, ids = _keys(names, match.key), _keys(match.ids, match.key)
    if keys.equals(ids):
        return
    for where, given, own, other in (("sample sheet", match.ids, ids, keys), ("matrix", names, keys, ids)):
        repeated = own.duplicated() & own.isin(other.dropna())
        if repeated.any():
            raise InputError(
                f"Sample names repeat in the {where}: {listing(given[repeated].unique())}. "
                "Give each sample a name of its own."
            )
