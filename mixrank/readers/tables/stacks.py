"""Find the comparisons that a table stacks, and the column that names their genes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from mixrank.core.arrays import Ints
from mixrank.core.identifiers import is_row_numbers, plain_name

_SAYS_SO = ("comparison", "contrast")
_FEWEST_GENES = 10


def stacking_columns(notes: pd.DataFrame, given: Sequence[Hashable] = ()) -> list[Hashable]:
    """`given`, and the other columns of `notes` under whose labels the same genes come again."""
    codes = _codes(notes)
    labels = {
        name: values
        for name, values in codes.items()
        if name is not None and name not in given and 0 < values.max() < len(notes) / _FEWEST_GENES
    }
    start = _crossed(np.zeros(len(notes), np.int64), *(_factorized(notes[name]) for name in given))
    for genes in _finest_first(codes).values():
        chosen, parts = list(given), start
        while labels and (n_repeats := _repeats(genes, parts)) > len(notes) / 10:
            best = min(labels, key=lambda name: (_repeats(genes, parts, labels[name]), labels[name].max()))
            if _repeats(genes, parts, labels[best]) > n_repeats - len(notes) / 100 or len(chosen) == 3:
                break
            chosen, parts = [*chosen, best], _crossed(parts, labels[best])
            if _same_genes(genes, parts):
                return chosen
        if given and _same_genes(genes, start):
            return list(given)
    return [*given, *(name for name in labels if plain_name(name) in _SAYS_SO)]


def gene_column(notes: pd.DataFrame, parts: Ints) -> Hashable | None:
    """The column whose names recur from part to part; None for the index, or if there is none."""
    codes = _finest_first(_codes(notes))
    return next((name for name, genes in codes.items() if _same_genes(genes, parts)), None)


def _same_genes(genes: Ints, parts: Ints) -> bool:
    """Whether the parts hold much the same genes: each about once, or else each equally often."""
    n_genes, n_parts, pairs = genes.max() + 1, parts.max() + 1, _crossed(genes, parts)
    n_pairs = pairs.max() + 1
    if n_pairs - n_genes < max(len(genes) / 10, n_genes * (n_parts - 1) / 5):
        return False
    once = len(genes) - n_pairs < (n_pairs - n_genes) / 10
    return bool(once or np.array_equal(np.bincount(pairs)[pairs] * n_parts, np.bincount(genes)[genes]))


def _codes(notes: pd.DataFrame) -> dict[Hashable | None, Ints]:
    """Codes of the index, under None, and of each column that may hold names or labels."""
    columns = {None: notes.index.to_flat_index(), **dict(notes.items())}
    # Sorted tables that were stacked share their row numbers, but not gene for gene.
    return {
        name: _factorized(values)
        for name, values in columns.items()
        if not is_row_numbers(values) and (values.dtype.kind != "f" or values[:1000].nunique() < 100)
    }


def _finest_first(codes: dict[Hashable | None, Ints]) -> dict[Hashable | None, Ints]:
    """The columns that could name genes that recur."""
    names = [name for name, values in codes.items() if _FEWEST_GENES <= values.max() + 1 < 0.9 * len(values)]
    return {name: codes[name] for name in sorted(names, key=lambda name: -codes[name].max())}


def _repeats(*codes: Ints) -> int:
    return int(len(codes[0]) - _crossed(*codes).max() - 1)


def _crossed(first: Ints, *others: Ints) -> Ints:
    for other in others:
        first = _factorized(first * (other.max() + 1) + other)
    return first


def _factorized(values: pd.Series | pd.Index | Ints) -> Ints:
    return pd.factorize(values, use_na_sentinel=False)[0]
