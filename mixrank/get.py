"""Read the results of `mixrank.tl.rank_genes` from an AnnData.

In each function, `group` and `within` choose among the comparisons, by one name or a list; `key` is the run's
`key_added`; and `gene_symbols` is a column of `var` to name the genes by. Scores are computed when they are
asked for, so keep a result that you need again.
"""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError, SetAsideWarning
from mixrank.core.labels import listing
from mixrank.results.ranking import Ranking
from mixrank.results.rankings import Rankings
from mixrank.slots import scanpy_format, store

if TYPE_CHECKING:
    from anndata import AnnData

__all__ = ["ranking", "rankings", "result", "scores", "to_scanpy", "top_genes"]


def ranking(
    adata: AnnData,
    group: Any = None,
    *,
    within: Any = None,
    key: str = "mixrank",
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """The table of a comparison: one row for each gene, in the order of the genes, with the columns of `var`.

    The tables of several comparisons are stacked, and start with the columns `group` and, if it was used,
    `within`.
    """
    run = store.read(adata, key).named(gene_symbols)
    entries = run.choose(group, within)
    if len(run.asked(group, within)) == 1:
        return run.table(*entries.values())
    tables = []
    for entry in entries.values():
        labels = {"group": entry.group} | ({} if entry.within is None else {"within": entry.within})
        table = run.table(entry).rename(columns={name: f"{name}_input" for name in labels})
        for position, (name, label) in enumerate(labels.items()):
            table.insert(position, name, label)
        tables.append(table)
    return pd.concat(tables)


def result(
    adata: AnnData,
    group: Any = None,
    *,
    within: Any = None,
    key: str = "mixrank",
    gene_symbols: str | None = None,
) -> Ranking:
    """The whole `Ranking` of one comparison, for its summary, its methods and the plots of `mixrank.pl`."""
    run = store.read(adata, key).named(gene_symbols)
    entries = run.choose(group, within)
    if len(entries) > 1:
        raise InputError(
            f"There are several comparisons: {listing(entries)}. Choose with `group` or `within`."
        )
    return run.ranking(*entries.values())


def rankings(adata: AnnData, *, key: str = "mixrank", gene_symbols: str | None = None) -> Rankings:
    """All comparisons, as `mixrank.rank_many` returns them, for `shared`, `specific` and their plots.

    They hold every gene that was ranked, even if the AnnData has been cut down since.
    """
    return store.read(adata, key).named(gene_symbols).rankings


def top_genes(
    adata: AnnData,
    group: Any = None,
    *,
    n: int = 5,
    within: Any = None,
    key: str = "mixrank",
    gene_symbols: str | None = None,
) -> dict[str, list[str]]:
    """The names of the first `n` genes of each comparison, as `scanpy.pl.dotplot` takes them."""
    _check_length(n, "n")
    run = store.read(adata, key).named(gene_symbols)
    return {
        name: run.var.index[run.top_rows(entry, n)].tolist()
        for name, entry in run.choose(group, within).items()
    }


def scores(
    adata: AnnData,
    group: Any = None,
    *,
    within: Any = None,
    key: str = "mixrank",
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Posterior means as comparisons x genes, as decoupler takes them. One row suits `gseapy.prerank`.

    Those tools take neither missing values nor repeated names. So only the genes that every chosen comparison
    ranked are kept; and of rows with one name, the largest in size. `rankings(adata).wide("pm")` has all.
    """
    run = store.read(adata, key).named(gene_symbols)
    entries = run.choose(group, within)
    means = pd.DataFrame({name: run.column(entry, "pm") for name, entry in entries.items()}, run.var.index)
    if not means.index.is_unique or means.index.hasnans:
        grouped = means.groupby(level=0, sort=False)
        high, low = grouped.max(), grouped.min()
        means = high.where(high >= -low, low)
    if (kept := means.dropna()).empty:
        raise InputError(
            "No gene was ranked in all of these comparisons. Choose some with `group` or `within`."
        )
    if lost := int(means.notna().any(axis=1).sum()) - len(kept):
        message = (
            f"Left out {lost:,} gene(s) that only some of these comparisons ranked. Ask for fewer "
            "comparisons to keep more."
        )
        warnings.warn(message, SetAsideWarning, stacklevel=2)
    return kept.T


def to_scanpy(
    adata: AnnData,
    group: Any = None,
    *,
    within: Any = None,
    key: str = "mixrank",
    key_added: str = "rank_genes_groups",
    n_genes: int | None = None,
) -> None:
    """Write `uns[key_added]` as `scanpy.tl.rank_genes_groups` does, for scanpy's plots, tables and filter.

    The lists follow mixrank's order, and `n_genes` cuts them short. `logfoldchanges` and `scores` hold the
    posterior mean. Lists that another method left under `key_added` move to a key that a warning names.
    """
    if n_genes is not None:
        _check_length(n_genes, "n_genes")
    run = store.read(adata, key)
    store.check_name(key_added)
    record = scanpy_format.scanpy_record(run, run.choose(group, within), n_genes)
    scanpy_format.make_room(adata, key_added)
    store.set_uns(adata, key_added, record)


def _check_length(n: object, name: str) -> None:
    if not isinstance(n, int | np.integer) or n < 0:
        raise InputError(f"`{name}` must be a whole number of genes; got {n!r}.")
