"""Find the comparisons that a table stacks, and the column that names their genes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from mixrank.core.arrays import Ints
from mixrank.core.errors import InputError
from mixrank.core.identifiers import is_row_numbers, names_identifiers
from mixrank.readers.tables.headings import Columns

_FEWEST_GENES = 10
_MOST_COLUMNS = 3
_RUN = 20
"""So many rows on end do not repeat earlier ones by chance."""
# A repeated row name, and what stands in the list of names where that gene came first.
_R_RENAMINGS = (
    (r"(?P<gene>.+?)(?P<affix>\.?\d)", "\n{}\n"),  # rbind(a, b) and make.unique()
    (r"(?P<affix>[^.]+\.)(?P<gene>.*[A-Za-z].*)", ".{}\n"),  # rbind(a = a, b = b)
    (r"(?P<gene>.+)(?P<affix>\.\.\.)\d+", "\n{}..."),  # bind_rows()
)


def labels_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Move those levels of the index that have too few names to be the genes' among the columns."""
    index = frame.index
    counts = [index.get_level_values(level).nunique() for level in range(index.nlevels)]
    least = max(*counts, min(len(index) / _FEWEST_GENES, 2 * _FEWEST_GENES)) / 2
    few = [level for level, count in enumerate(counts) if 0 < count < least]
    return frame.reset_index(few, allow_duplicates=True) if few else frame


def stacking_columns(notes: pd.DataFrame, tests: Columns, given: Sequence[Hashable] = ()) -> list[Hashable]:
    """`given`, and the other columns of `notes` under whose labels the same genes come again."""
    labels = {
        name: codes
        for name, column in notes.items()
        if name not in given
        and column.iloc[:1000].nunique() < 200
        and 0 < (codes := _factorized(column)).max() < len(notes) / _FEWEST_GENES
    }
    start = _crossed(np.zeros(len(notes), np.int64), *(_factorized(notes[name]) for name in given))
    for genes in _recurring_names(notes).values() if labels else ():
        chosen, parts, found = list(given), start, None
        while len(chosen) < _MOST_COLUMNS and (n_repeats := _repeats(genes, parts)) > len(notes) / 10:
            left = {name: (_repeats(genes, parts, codes), codes.max()) for name, codes in labels.items()}
            best = min(left, key=left.__getitem__)
            if left[best][0] > n_repeats - len(notes) / 100:
                break
            chosen, parts = [*chosen, best], _crossed(parts, labels[best])
            found = chosen if _same_genes(genes, parts) else found
        if found:
            return found
    return list(given) or _by_other_signs(notes.index, labels, tests)


def _by_other_signs(genes: pd.Index, labels: dict[Hashable, Ints], tests: Columns) -> list[Hashable]:
    """Find a stack that has no labels, whose genes R renamed, or one of whose parts is small."""
    again = np.zeros(len(genes), bool) if genes.is_unique else genes.duplicated()
    restart = int(again.argmax())
    run = slice(restart, restart + _RUN)
    restarts = restart >= _RUN and len(set(genes[run])) == _RUN and again[run].sum() > _RUN * 3 / 4
    for name, codes in labels.items() if restarts else ():
        if not codes[:restart].any() and codes[restart:].all():
            return [name]
    renamed = _renamed_by_r(genes)
    if not (labels or renamed or again.any()):
        return []

    apart: list[Hashable] = []
    stacked = bool(renamed) or (restarts and again.mean() > 1 / 4)
    if tests.has("p", "padj"):
        p, adjusted = tests["p"], tests["padj"]
        order = np.lexsort((adjusted, p))
        order = order[np.isfinite(p + adjusted)[order]]

        def n_falls(parts: Ints) -> int:
            """Within one adjustment, the adjusted p-values never fall as the plain ones rise."""
            rows = order[np.argsort(parts[order], kind="stable")]
            return int(np.sum((np.diff(adjusted[rows]) < -1e-9) & (np.diff(parts[rows]) == 0)))

        if not (n_overall := n_falls(np.zeros(len(p), int))) and len(np.unique(adjusted[order])) > _RUN:
            return []
        if n_overall >= len(order) / 10:
            alike = {name: codes for name, codes in labels.items() if np.ptp(np.log(np.bincount(codes))) < 1}
            apart = [name for name, codes in alike.items() if not n_falls(codes)][:1]
            turns = pd.Series(again).groupby(_factorized(genes)).cumcount().to_numpy()
            stacked |= not n_falls(turns)
    if renamed:
        blocks = [name for name, codes in labels.items() if (np.diff(codes) >= 0).all()]
        raise InputError(
            f"The table stacks several comparisons{f' by {blocks[0]!r}' if blocks else ''}, under row names "
            f"that R made distinct, such as {renamed!r}. Give the genes and the comparisons a column each "
            "before stacking, and pass the table to `rank_many`; or keep the rows of one."
        )
    if stacked and not apart:
        raise InputError(
            "The table stacks several comparisons, and no column tells them apart. Add one and pass the "
            "table to `rank_many`, or keep the rows of one. If it is one, give its rows distinct names."
        )
    return apart


def _renamed_by_r(genes: pd.Index) -> str | None:
    """The last name, if the last rows repeat earlier ones but for an affix, as R's rbind() gives them."""
    last = list(map(str, genes[-_RUN:]))
    for pattern, earlier in _R_RENAMINGS:
        found = [match for name in last if (match := re.fullmatch(pattern, name))]
        affixes = Counter(match["affix"] for match in found)
        if max(affixes.values(), default=0) > _RUN * 3 / 4:
            text = "\n".join(["", *map(str, genes[:-_RUN].tolist()), ""])
            if sum(earlier.format(gene) in text for gene in {match["gene"] for match in found}) > _RUN / 2:
                return last[-1]
    return None


def gene_column(notes: pd.DataFrame, parts: Ints) -> Hashable | None:
    """The column whose names recur from part to part; None for the index, or if there is none."""
    return next((name for name, genes in _recurring_names(notes).items() if _same_genes(genes, parts)), None)


def _same_genes(genes: Ints, parts: Ints) -> bool:
    """Whether the parts hold much the same genes: each about once, or else each equally often."""
    n_genes, n_parts, pairs = genes.max() + 1, parts.max() + 1, _crossed(genes, parts)
    n_pairs = pairs.max() + 1
    if n_pairs - n_genes < max(len(genes) / 10, n_genes * (n_parts - 1) / 5):
        return False
    once = len(genes) - n_pairs < (n_pairs - n_genes) / 10
    return bool(once or np.array_equal(np.bincount(pairs)[pairs] * n_parts, np.bincount(genes)[genes]))


def _recurring_names(notes: pd.DataFrame) -> dict[Hashable | None, Ints]:
    """The index, under None, and the columns that could name genes that recur; the finest first."""
    # Sorted tables that were stacked share their row numbers, but not gene for gene.
    columns = {} if is_row_numbers(notes.index) else {None: notes.index.to_flat_index()}
    columns |= {name: c for name, c in notes.items() if c.dtype.kind not in "biuf" or names_identifiers(name)}
    codes = sorted(((name, _factorized(c)) for name, c in columns.items()), key=lambda pair: -pair[1].max())
    return {name: genes for name, genes in codes if _FEWEST_GENES <= genes.max() + 1 < 0.9 * len(genes)}


def _repeats(*codes: Ints) -> int:
    return int(len(codes[0]) - _crossed(*codes).max() - 1)


def _crossed(first: Ints, *others: Ints) -> Ints:
    for other in others:
        first = _factorized(first * (other.max() + 1) + other)
    return first


def _factorized(values: pd.Series | pd.Index | Ints) -> Ints:
    return pd.factorize(values, use_na_sentinel=False)[0]
