"""Find a sample sheet's rows among a matrix's sample names."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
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
    keys: list[str | None]
    """The same, in the form in which they were compared."""
    rows: Ints
    """For each of the matrix's names, its first row in the sheet, or -1."""

    @cached_property
    def size(self) -> int:
        return int((self.rows >= 0).sum())

    @cached_property
    def owners(self) -> Ints | None:
        """For each row of the sheet, the first with the same name; None if no name that matched repeats."""
        first = _rows(self.keys, self.keys, by_position=False)
        owners = np.where(np.isin(first, self.rows[self.rows >= 0]), first, np.arange(len(first)))
        owners[self.rows[self.rows >= 0]] = self.rows[self.rows >= 0]
        return None if (owners == np.arange(len(owners))).all() else owners

    @property
    def repeats(self) -> pd.Index:
        return self.ids[:0] if self.owners is None else self.ids[self.owners != np.arange(len(self.ids))]

    @property
    def absent(self) -> pd.Index:
        """The sheet's samples that the matrix lacks."""
        found = {None, *(self.keys[row] for row in self.rows if row >= 0)}
        return self.ids[[key not in found for key in self.keys]].unique()

    @property
    def complete(self) -> bool:
        """Whether one side has no name left to match."""
        return self.size == len(self.rows) or self.size >= len(set(self.keys) - {None})


def id_candidates(sheet: pd.DataFrame) -> list[pd.Index]:
    """The index and the columns that may name the samples. Row numbers and repeated numbers do not."""
    columns = [pd.Index(column) for _, column in sheet.items()]
    candidates = [
        ids
        for ids in columns
        if ids.dtype.kind in "OU" or names_identifiers(ids.name) or ids.dropna().is_unique
    ]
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
        if key is spell or len(set(keys)) == len(set(_keys(names, spell))):
            for ids in candidates:
                own = _keys(ids, key)
                # Names that only become alike here, such as s-1 and s.1, are not rows of one sample.
                if key is spell or len(set(own)) == len(set(_keys(ids, spell))):
                    matches.append(Match(ids, own, _rows(keys, own)))
        best = max(matches, key=lambda match: match.size)
        if best.size == min(len(names), len(best.ids)):
            break
    if not best.size:
        return None
    matched = best.rows[best.rows >= 0]
    if (repeated := np.bincount(matched)[matched] > 1).any():
        raise InputError(
            f"Sample names repeat in the matrix: {listing(names[best.rows >= 0][repeated].unique())}. "
            "Give each sample a name of its own."
        )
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


def _keys(names: pd.Index, key: Callable[[Any], str]) -> list[str | None]:
    return [
        None if missing else key(name) or None
        for name, missing in zip(names.tolist(), pd.isna(names.to_numpy()), strict=True)
    ]


def _loose(name: Any) -> str:
    """A name without what other tools do to it: R's X and dots, lost zeros, a BAM file's path."""
    text = re.sub(r"^(?:.*/)?(.*)\.bam$", r"\1", spell(name).casefold())
    return re.sub(r"[\W_]", ".", re.sub(r"^x?0*(?=\d)", "", text))


def _rows(keys: list[str | None], ids: list[str | None], by_position: bool = True) -> Ints:
    if by_position and keys == ids:
        return np.arange(len(keys))
    first = {key: row for row, key in reversed(list(enumerate(ids))) if key is not None}
    return np.array([-1 if key is None else first.get(key, -1) for key in keys], dtype=np.intp)
