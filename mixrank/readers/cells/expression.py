"""Find the matrix of an AnnData that was asked for, without reading it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Ints
from mixrank.core.errors import InputError
from mixrank.core.labels import find, listing

if TYPE_CHECKING:
    from anndata import AnnData

ORIGIN = "mixrank_origin"
"""The entry of `uns` in which the reader of another container may give its matrix's `name`, its own `steps`,
and the `base` that logs are taken to have there."""


@dataclass(frozen=True, eq=False)
class Expression:
    """A cells x genes matrix in any container, and the part of it that a view selects."""

    matrix: Any
    rows: Ints | None
    """The row of `matrix` for each cell; None for all rows in order."""
    columns: Ints | None
    """The column of `matrix` for each gene; None for all columns in order."""
    var: pd.DataFrame
    name: str
    """The matrix as the user knows it, such as "adata.X"."""
    is_layer: bool = False

    @property
    def genes(self) -> pd.Index:
        return self.var.index


def choose_expression(adata: AnnData, layer: str | None = None, use_raw: bool | None = None) -> Expression:
    """`X`, unless a layer or `.raw` is asked for."""
    # A view's own X would load or copy its whole selection, and anndata has no public way to its parent.
    parent, rows, columns = adata, None, None
    if adata.is_view:
        parent = adata._adata_ref
        rows, columns = _positions(adata._oidx, parent.n_obs), _positions(adata._vidx, parent.n_vars)
    layers = ", ".join(map(repr, layer_names(parent))) or "none"

    if use_raw and layer is not None:
        raise InputError("`layer` and `use_raw` both choose the matrix. Pass one of them.")
    if use_raw:
        if parent.raw is None:
            raise InputError("`use_raw=True`, but this AnnData has no .raw. Leave `use_raw` out.")
        found = Expression(parent.raw.X, rows, None, in_memory(parent.raw.var), "adata.raw.X")
    elif layer is not None:
        if layer not in parent.layers:
            raise InputError(f"This AnnData has no layer {layer!r}. Its layers: {layers}.")
        found = Expression(
            parent.layers[layer], rows, columns, in_memory(adata.var), f"layer {layer!r}", True
        )
    elif not has_x(adata):
        raise InputError(f"This AnnData has no X. Name a matrix with `layer`. Its layers: {layers}.")
    else:
        name = adata.uns.get(ORIGIN, {}).get("name", "adata.X")
        found = Expression(parent.X, rows, columns, in_memory(adata.var), name)

    if not adata.n_obs or not len(found.genes):
        raise InputError(f"{found.name} is empty: it has {adata.n_obs} rows and {len(found.genes)} genes.")
    if found.matrix.dtype.kind not in "biuf":
        raise InputError(f"{found.name} holds {found.matrix.dtype} values. Convert them to real numbers.")
    return found


def in_memory(table: Any) -> pd.DataFrame:
    """`obs` or `var` as a DataFrame, which those of `anndata.experimental.read_lazy` are not."""
    return table if isinstance(table, pd.DataFrame) else table.to_memory()


def layer_names(adata: AnnData) -> list[str]:
    """From version 0.14, anndata keeps X among the layers, under None."""
    return [name for name in adata.layers if name is not None]


def matrix_choices(adata: AnnData) -> dict[str, dict[str, Any]]:
    """The arguments that choose each matrix, under the words that a message has for them."""
    choices: dict[str, dict[str, Any]] = {f'`layer="{name}"`': {"layer": name} for name in layer_names(adata)}
    if adata.raw is not None:
        choices["`use_raw=True`"] = {"use_raw": True}
    if has_x(adata):
        choices["neither `layer` nor `use_raw`"] = {}
    return choices


def named_genes(var: pd.DataFrame, gene_symbols: str | None) -> pd.DataFrame:
    """`var`, indexed by a column of symbols if one is named. A gene without a symbol keeps its identifier."""
    if gene_symbols is None:
        return var
    if (name := find(var.columns, gene_symbols)) is None:
        known = listing(var.columns, 30) or "none"
        raise InputError(f"`gene_symbols`: var has no column {gene_symbols!r}. Its columns: {known}.")
    symbols = var[name].astype(object)
    symbols = symbols.where(symbols.notna() & (symbols != ""), var.index.to_numpy())
    table = var.drop(columns=name)
    if (label := var.index.name or "var_name") not in table:
        table.insert(0, label, var.index)
    return table.set_axis(pd.Index(symbols))


def has_x(adata: AnnData) -> bool:
    parent = adata._adata_ref if adata.is_view else adata
    return "X" in parent.file if parent.isbacked else parent.X is not None


def _positions(index: Any, length: int) -> Ints | None:
    everything = np.arange(length)
    chosen = everything[index]
    return None if np.array_equal(chosen, everything) else chosen
