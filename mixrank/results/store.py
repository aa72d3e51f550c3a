"""Rankings in the slots of an AnnData. docs/anndata.md describes the format."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.errors import InputError
from mixrank.core.labels import listing, match_level
from mixrank.readers.cells.groups import as_list, check_anndata
from mixrank.results.ranking import Ranking

if TYPE_CHECKING:
    from anndata import AnnData

FORMAT = "mixrank"
FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False)
class Entry:
    """One ranking in the form that is stored."""

    group: str
    within: str | None
    columns: list[str]
    state: dict[str, Any]
    values: Floats
    """Genes x columns."""
    genes: pd.Index

    @classmethod
    def of(cls, ranking: Ranking, group: str, within: str | None) -> Entry:
        frame, state = ranking.to_state()
        return cls(group, within, list(frame.columns), state, frame.to_numpy(float), frame.index)

    def ranking(self) -> Ranking:
        frame = pd.DataFrame(self.values, index=self.genes, columns=self.columns, copy=True)
        return Ranking.from_state(frame, self.state)


def check_key(adata: AnnData, key: str) -> None:
    """Refuse a key that could not be saved, or that would overwrite something else."""
    if not isinstance(key, str) or not key.strip(". ") or "/" in key or "\\" in key:
        raise InputError(f"`key_added` must be a name without slashes; got {key!r}.")
    if (key in adata.uns or key in adata.varm) and not _is_record(adata.uns.get(key)):
        raise InputError(
            f"{'uns' if key in adata.uns else 'varm'}[{key!r}] holds something else, which would be lost. "
            "Choose another `key_added`, or delete it."
        )


def write(adata: AnnData, key: str, entries: list[Entry], facts: dict[str, Any]) -> None:
    """Store the rankings under `key`. `facts` go into `uns` as they are, for people to read."""
    # Groups' names stay inside one JSON text: as keys, those with a slash would break h5ad and zarr.
    index = [{"group": e.group, "within": e.within, "columns": e.columns, "state": e.state} for e in entries]
    genes = entries[0].genes
    record = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **facts,
        "n_genes": len(genes),
        "comparisons": json.dumps(index),
    }
    values = np.vstack([entry.values.T for entry in entries]).T
    frozen = adata.is_view and adata.isbacked
    if genes.equals(adata.var_names) and not frozen:
        adata.varm[key] = values
    else:
        record |= {"values": values, "genes": genes.to_numpy(object, copy=True)}
        if not frozen and key in adata.varm:
            del adata.varm[key]
    # Setting a slot of a view copies it, which anndata cannot do to a file. The view's `_uns` is its own.
    (adata._uns if frozen else adata.uns)[key] = record


def select(adata: AnnData, key: str, group: Any, within: Any) -> list[Entry]:
    """The stored rankings of one or several groups and strata; None stands for all."""
    check_anndata(adata)
    entries = _read(adata, key)
    if within is not None and entries[0].within is None:
        raise InputError("These rankings were made without `within`. Leave it out.")
    for field, wanted in (("within", within), ("group", group)):
        if wanted is not None:
            labels = [getattr(entry, field) for entry in entries]
            chosen = {match_level(labels, name) for name in as_list(wanted)}
            if not chosen:
                raise InputError(f"`{field}` is empty. Name some of {listing(dict.fromkeys(labels))}.")
            entries = [entry for entry, label in zip(entries, labels, strict=True) if label in chosen]
    return entries


def _read(adata: AnnData, key: str) -> list[Entry]:
    record = adata.uns.get(key)
    if not _is_record(record):
        keys = listing(name for name, value in adata.uns.items() if _is_record(value))
        remedy = f"Pass one of {keys} as `key`." if keys else "Run mixrank.tl.rank_genes first."
        raise InputError(f"This AnnData holds no ranking under {key!r}. {remedy}")
    if (version := record["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"uns[{key!r}] has format version {version}, and this mixrank reads up to {FORMAT_VERSION}. "
            "Upgrade mixrank."
        )
    index = json.loads(record["comparisons"])
    edges = np.cumsum([0, *(len(item["columns"]) for item in index)])
    if "values" in record:
        values, genes = record["values"], pd.Index(record["genes"])
    else:
        values, genes = adata.varm.get(key), adata.var_names
    if values is None or values.shape[1:] != (edges[-1],):
        raise InputError(f"varm[{key!r}] was removed or replaced. Run mixrank.tl.rank_genes again.")
    if len(genes) != record["n_genes"]:
        for item in index:
            item["state"]["comparison"].setdefault("notes", []).append(
                f"The AnnData now holds {len(genes):,} of the {record['n_genes']:,} genes that were ranked; "
                "the stored ranks and probabilities refer to all of them."
            )
    values = np.asarray(values)
    return [
        Entry(**item, values=values[:, start:stop], genes=genes)
        for item, start, stop in zip(index, edges, edges[1:], strict=False)
    ]


def _is_record(value: Any) -> bool:
    return isinstance(value, Mapping) and str(value.get("format")) == FORMAT
