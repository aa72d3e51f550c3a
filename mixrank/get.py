"""Read the results of `mixrank.tl.rank_genes` from an AnnData.

In each function, `group` and `within` choose among the comparisons, by one name or a list, and `key` is the
run's `key_added`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.labels import listing
from mixrank.results import store
from mixrank.results.ranking import Ranking

if TYPE_CHECKING:
    from anndata import AnnData

__all__ = ["ranking", "result", "scores", "top_genes"]


def ranking(adata: AnnData, group: Any = None, *, within: Any = None, key: str = "mixrank") -> pd.DataFrame:
    """The table of a comparison: one row for each gene, in the order of the genes.

    The tables of several comparisons are stacked, and start with the columns `group` and, if it was used,
    `within`.
    """
    entries = store.select(adata, key, group, within)
    tables = [entry.ranking().table for entry in entries]
    if len(entries) == 1:
        return tables[0]
    for entry, table in zip(entries, tables, strict=True):
        table.insert(0, "group", entry.group)
        if entry.within is not None:
            table.insert(1, "within", entry.within)
    return pd.concat(tables)


def result(adata: AnnData, group: Any = None, *, within: Any = None, key: str = "mixrank") -> Ranking:
    """The whole `Ranking` of one comparison, for its summary, its methods and the plots of `mixrank.pl`."""
    entries = _by_name(store.select(adata, key, group, within))
    if len(entries) > 1:
        raise InputError(
            f"There are several comparisons: {listing(entries)}. Choose with `group` or `within`."
        )
    return entries.popitem()[1].ranking()


def top_genes(
    adata: AnnData, group: Any = None, *, n: int = 5, within: Any = None, key: str = "mixrank"
) -> dict[str, list[str]]:
    """The names of the first `n` genes of each comparison, as `scanpy.pl.dotplot` takes them."""
    if not isinstance(n, int | np.integer) or n < 0:
        raise InputError(f"`n` must be a whole number of genes; got {n!r}.")
    return {
        name: entry.ranking().top(n).index.tolist()
        for name, entry in _by_name(store.select(adata, key, group, within)).items()
    }


def scores(adata: AnnData, group: Any = None, *, within: Any = None, key: str = "mixrank") -> pd.DataFrame:
    """Posterior means as comparisons x genes, as decoupler takes them. One row suits `gseapy.prerank`.

    Those tools take neither missing values nor repeated names. So a gene that was set aside scores zero,
    or is dropped if no comparison ranked it; and of rows with one name, the largest in size is kept.
    """
    entries = _by_name(store.select(adata, key, group, within))
    columns = {}
    for name, entry in entries.items():
        means = entry.ranking().table["pm"]
        means = means[means.notna().to_numpy() & means.index.notna()]
        means = means.sort_values(key=abs, ascending=False, kind="stable")
        columns[name] = means[~means.index.duplicated()]
    frame = pd.DataFrame(columns).fillna(0.0)
    return frame.loc[entry.genes.intersection(frame.index, sort=False)].T


def _by_name(entries: list[store.Entry]) -> dict[str, store.Entry]:
    """Name each comparison by what tells it from the others."""
    if len({entry.within for entry in entries}) == 1:
        return {entry.group: entry for entry in entries}
    if len({entry.group for entry in entries}) == 1:
        return {str(entry.within): entry for entry in entries}
    return {f"{entry.group} in {entry.within}": entry for entry in entries}
