"""Write rankings into an AnnData, and read them back. docs/anndata.md describes the format."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.labels import listing
from mixrank.readers.cells.expression import in_memory
from mixrank.readers.cells.obs_columns import check_anndata
from mixrank.results.ranking import Ranking
from mixrank.results.rankings import Rankings
from mixrank.slots.stored_run import Entry, Run

if TYPE_CHECKING:
    from anndata import AnnData

FORMAT = "mixrank"
FORMAT_VERSION = 2


def check_key(adata: AnnData, key: str) -> None:
    """Refuse a key that could not be saved, or that would overwrite something else."""
    check_name(key)
    if (key in adata.uns or key in adata.varm) and not is_record(adata.uns.get(key)):
        raise InputError(
            f"{'uns' if key in adata.uns else 'varm'}[{key!r}] holds something else, which would be lost. "
            "Choose another `key_added`, or delete it."
        )


def check_name(key: str) -> None:
    if not isinstance(key, str) or not key.strip(". ") or "/" in key or "\\" in key:
        raise InputError(f"`key_added` must be a name without slashes; got {key!r}.")


def write(adata: AnnData, key: str, rankings: Rankings, entries: list[Entry], params: dict[str, Any]) -> None:
    """All that was ranked goes into `uns`, so that no subset of the genes changes their scores.

    `varm` holds each gene's row there, and so tells which genes remain, in what order and by what names.
    """
    arrays, state = rankings.to_state()
    genes = rankings.genes
    # Groups' names stay inside JSON text: as keys, those with a slash would break h5ad and zarr.
    record = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "replicates": next(iter(rankings.values())).effects.comparison.replicates,
        "params": params,
        "skipped": "\n".join(f"{name!r}: {reason}" for name, reason in rankings.skipped.items()),
        "n_genes": len(genes),
        "comparisons": json.dumps([entry._asdict() for entry in entries]),
        "state": json.dumps(state, separators=(",", ":")),
        "arrays": arrays,
        "genes": genes.to_numpy(object, copy=True),
        "in_varm": genes.equals(adata.var_names) and not _is_frozen(adata),
    }
    if record["in_varm"]:
        adata.varm[key] = np.arange(len(genes), dtype=np.int32)[:, None]
    elif not _is_frozen(adata) and key in adata.varm:
        del adata.varm[key]
    set_uns(adata, key, record)


def set_uns(adata: AnnData, key: str, value: Any) -> None:
    # Setting a slot of a view copies it, which anndata cannot do to a file. The view's `_uns` is its own.
    (adata._uns if _is_frozen(adata) else adata.uns)[key] = value


def read(adata: AnnData, key: str) -> Run:
    """No comparison is rebuilt before it is asked for."""
    check_anndata(adata)
    record = adata.uns.get(key)
    if not is_record(record):
        keys = listing(name for name, value in adata.uns.items() if is_record(value))
        remedy = f"Pass one of {keys} as `key`." if keys else "Run mixrank.tl.rank_genes first."
        raise InputError(f"This AnnData holds no ranking under {key!r}. {remedy}")
    if (version := record["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"uns[{key!r}] has format version {version}, and this mixrank reads up to {FORMAT_VERSION}. "
            "Upgrade mixrank."
        )
    return (_read_1 if version == 1 else _read_2)(adata, key, record)


def is_record(value: Any) -> bool:
    return isinstance(value, Mapping) and str(value.get("format")) == FORMAT


def _read_2(adata: AnnData, key: str, record: Mapping[str, Any]) -> Run:
    genes = pd.Index(record["genes"])
    if record["in_varm"]:
        var, rows = in_memory(adata.var), _varm(adata, key, 1)[:, 0].astype(float)
        # An outer join with another AnnData adds genes that were not ranked.
        var, rows = var[np.isfinite(rows)], rows[np.isfinite(rows)].astype(np.intp)
    else:
        var, rows = _var_of(adata, genes), np.arange(len(genes))
    entries = [Entry(**entry) for entry in json.loads(record["comparisons"])]
    state, arrays = json.loads(record["state"]), record["arrays"]
    return Run(lambda *genes: Rankings.from_state(arrays, state, *genes), entries, genes, var, rows, record)


def _read_1(adata: AnnData, key: str, record: Mapping[str, Any]) -> Run:
    """Format 1 has every column of every table, side by side, for the genes that remain."""
    index = json.loads(record["comparisons"])
    edges = np.cumsum([0, *(len(item["columns"]) for item in index)])
    if "values" in record:
        values, var = np.asarray(record["values"]), _var_of(adata, pd.Index(record["genes"]))
    else:
        values, var = _varm(adata, key, edges[-1]), in_memory(adata.var)
    n_cases = len({item["group"] for item in index})
    entries = [Entry.of(item["group"], item["within"], n_cases) for item in index]

    def rankings(genes: pd.Index, annotations: pd.DataFrame | None) -> Rankings:
        each = {}
        for entry, item, start in zip(entries, index, edges, strict=False):
            columns = item["columns"]
            frame = pd.DataFrame(values[:, start : start + len(columns)], genes, columns, copy=True)
            each[entry.name] = Ranking.from_state(frame, item["state"], annotations)
        return Rankings(each)

    return Run(rankings, entries, var.index, var, np.arange(len(var)), record)


def _varm(adata: AnnData, key: str, width: int) -> np.ndarray:
    values = adata.varm.get(key)
    if values is None or values.shape[1:] != (width,):
        raise InputError(f"varm[{key!r}] was removed or replaced. Run mixrank.tl.rank_genes again.")
    return np.asarray(values)


def _var_of(adata: AnnData, genes: pd.Index) -> pd.DataFrame:
    """The annotations of genes that `varm` does not follow, if they are still there."""
    tables = [in_memory(holder.var) for holder in (adata.raw, adata) if holder is not None]
    return next((var for var in tables if var.index.equals(genes)), pd.DataFrame(index=genes))


def _is_frozen(adata: AnnData) -> bool:
    return bool(adata.is_view and adata.isbacked)
