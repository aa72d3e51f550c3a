"""Find the matrix of an AnnData that was asked for, without reading it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Ints
from mixrank.core.errors import InputError

if TYPE_CHECKING:
    from anndata import AnnData

SCANPY_MARKS = ("log1p", "neighbors", "pearson_residuals_normalization")
"""The entries of `uns` that say how the matrix was processed."""


@dataclass(frozen=True, eq=False)
class Expression:
    """A cells x genes matrix in any container, and the part of it that a view selects."""

    matrix: Any
    rows: Ints | None
    """The row of `matrix` for each cell; None for all rows in order."""
    columns: Ints | None
    """The column of `matrix` for each gene; None for all columns in order."""
    genes: pd.Index
    name: str
    """The matrix as the user knows it, such as "adata.X"."""
    is_layer: bool = False


def choose_expression(adata: AnnData, layer: str | None = None, use_raw: bool | None = None) -> Expression:
    """`X`, unless a layer or `.raw` is asked for."""
    # A view's own X would load or copy its whole selection, and anndata has no public way to its parent.
    parent, rows, columns = adata, None, None
    if adata.is_view:
        parent = adata._adata_ref
        rows, columns = _positions(adata._oidx, parent.n_obs), _positions(adata._vidx, parent.n_vars)
    layers = ", ".join(map(repr, parent.layers)) or "none"

    if use_raw and layer is not None:
        raise InputError("`layer` and `use_raw` both choose the matrix. Pass one of them.")
    if use_raw:
        if parent.raw is None:
            raise InputError("use_raw=True, but this AnnData has no .raw. Leave `use_raw` out.")
        found = Expression(parent.raw.X, rows, None, parent.raw.var_names, "adata.raw.X")
    elif layer is not None:
        if layer not in parent.layers:
            raise InputError(f"This AnnData has no layer {layer!r}. Its layers: {layers}.")
        found = Expression(parent.layers[layer], rows, columns, adata.var_names, f"layer {layer!r}", True)
    elif not has_x(adata):
        raise InputError(f"This AnnData has no X. Name a matrix with `layer`. Its layers: {layers}.")
    else:
        found = Expression(parent.X, rows, columns, adata.var_names, "adata.X")

    if not adata.n_obs or not len(found.genes):
        raise InputError(f"{found.name} is empty: it has {adata.n_obs} rows and {len(found.genes)} genes.")
    if found.matrix.dtype.kind not in "biuf":
        raise InputError(f"{found.name} holds {found.matrix.dtype} values. Convert them to real numbers.")
    return found


def has_x(adata: AnnData) -> bool:
    parent = adata._adata_ref if adata.is_view else adata
    return "X" in parent.file if parent.isbacked else parent.X is not None


def _positions(index: Any, length: int) -> Ints | None:
    everything = np.arange(length)
    chosen = everything[index]
    return None if np.array_equal(chosen, everything) else chosen
