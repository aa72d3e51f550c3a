"""Rankings in the layout of `scanpy.tl.rank_genes_groups`, which scanpy's plots and tables read."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError, MixrankWarning
from mixrank.scores.sizes import size_of
from mixrank.slots.store import set_uns
from mixrank.slots.stored_run import Entry, Run

if TYPE_CHECKING:
    from anndata import AnnData

METHOD = "mixrank"


def make_room(adata: AnnData, key: str) -> None:
    """Keep the lists that another method left under `key`."""
    if key not in adata.uns:
        return
    present = adata.uns[key]
    if not (isinstance(present, Mapping) and "names" in present):
        raise InputError(
            f"uns[{key!r}] holds something else, which would be lost. Choose another `key_added`."
        )
    if (method := present.get("params", {}).get("method", "earlier")) != METHOD:
        names = (f"{key}_{method}" + f"_{number}" * (number > 1) for number in count(1))
        set_uns(adata, moved := next(name for name in names if name not in adata.uns), present)
        warnings.warn(
            f"The lists in uns[{key!r}] were moved to uns[{moved!r}].", MixrankWarning, stacklevel=3
        )


def scanpy_record(run: Run, entries: dict[str, Entry], n_genes: int | None) -> dict[str, Any]:
    """Every list is as long as the others, so the genes that were set aside come last, with no numbers."""
    params, genes = run.record["params"], run.var.index.to_numpy(object)
    fields: dict[str, list[np.ndarray]] = {}
    shares = {}
    for name, entry in entries.items():
        ranking = run.rankings[entry.name]
        order = np.argsort(run.column(entry, "rank"), kind="stable")[:n_genes]
        pm = run.column(entry, "pm")[order]
        columns = {
            "names": genes[order],
            "scores": (size_of(pm, "down") if ranking.direction == "down" else pm).astype(np.float32),
            "logfoldchanges": pm.astype(np.float32),
            "pvals": run.column(entry, "pvalue")[order],
            "pvals_adj": run.column(entry, "padj")[order],
        }
        for field, values in columns.items():
            fields.setdefault(field, []).append(values)
        if ranking.effects.detected is not None:
            shares[name] = ranking.effects.detected[run.rows].astype(float)

    strata = {entry.within for entry in entries.values()}
    if len(strata) > 1 and len({entry.group for entry in entries.values()}) > 1:
        raise InputError(
            "scanpy's lists follow one column of obs, and these comparisons follow two. Choose one `group` "
            "or one `within`."
        )
    # scanpy looks the lists' names up in this column, and takes "rest" to mean that `pts_rest` is there.
    groupby = params["within"] if len(strata) > 1 else params.get("groupby")
    record: dict[str, Any] = {
        "params": {
            "groupby": groupby,
            "reference": "rest"
            if ranking.effects.comparison.against_rest
            else params.get("reference", "rest"),
            "method": METHOD,
            "use_raw": bool(params["use_raw"]),
            "layer": params.get("layer"),
            "corr_method": "benjamini-hochberg",
        }
    }
    for field, lists in fields.items():
        record[field] = np.rec.fromarrays(lists, dtype=[(name, lists[0].dtype) for name in entries])
    # scanpy joins these by name, and would save each group's as a path.
    if shares and run.var.index.is_unique and not any("/" in name for name in shares):
        for side, field in enumerate(("pts", "pts_rest")):
            record[field] = pd.DataFrame(
                {name: both[:, side] for name, both in shares.items()}, run.var.index.rename(None)
            )
    return record
