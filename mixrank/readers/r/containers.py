"""Rebuild the containers that `extract.R` took apart."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.study import Study
from mixrank.design.samples import MAX_SPARSE_VALUES
from mixrank.readers.r.wire import scalar

if TYPE_CHECKING:
    from anndata import AnnData


def study(parts: dict[str, Any]) -> Study:
    """The chosen assay of a bulk container."""
    values = _matrix(parts["values"])
    if not isinstance(values, np.ndarray):
        if math.prod(values.shape) > MAX_SPARSE_VALUES:
            raise InputError(
                f"A sparse matrix of samples may have {MAX_SPARSE_VALUES:,} values, and this one is "
                f"{values.shape[0]:,} x {values.shape[1]:,}. Pass single cells as a SingleCellExperiment."
            )
        values = values.toarray()
    names = pd.RangeIndex(1, values.shape[1] + 1) if parts["sample_names"] is None else parts["sample_names"]
    library_sizes = parts.get("library_sizes")
    if (factors := parts.get("size_factors")) is not None:
        # DESeq2's size factors are library sizes up to one constant.
        library_sizes = factors * np.exp(np.log(np.maximum(np.nansum(values, axis=0), 1) / factors).mean())
    return Study(
        pd.DataFrame(values, index=parts["gene_names"], columns=names, copy=False),
        samples=_named(parts["samples"], names),
        annotations=_named(parts["genes"], parts["gene_names"]),
        scale=scalar(parts.get("scale")),
        weights=None if parts["weights"] is None else _matrix(parts["weights"]),
        library_sizes=library_sizes,
    )


def cells(parts: dict[str, Any]) -> AnnData:
    """The chosen assay of a single-cell container, as a layer, so that messages call it by its name."""
    adata = _anndata(parts, parts["values"], log2=True)
    adata.layers[scalar(parts["layer"])] = adata.X
    return adata


def whole_anndata(parts: dict[str, Any]) -> AnnData:
    """Every assay and reduced dimension of a container."""
    (_, first), *others = parts["assays"].items()
    adata = _anndata(parts, first, log2="logcounts" in parts["assays"])
    adata.layers = {name: _matrix(values).T for name, values in others}
    adata.obsm = {f"X_{name.lower()}": _matrix(values) for name, values in dict(parts["embeddings"]).items()}
    return adata


def _anndata(parts: dict[str, Any], values: dict[str, Any], *, log2: bool) -> AnnData:
    from anndata import AnnData

    matrix = _matrix(values).T
    obs = _axis(parts["samples"], parts["sample_names"], matrix.shape[0])
    var = _axis(parts["genes"], parts["gene_names"], matrix.shape[1])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        # Bioconductor's logs are in base 2, while AnnData's logs are natural unless marked.
        return AnnData(matrix, obs, var, uns={"log1p": {"base": 2}} if log2 else None)


def _axis(frame: pd.DataFrame, names: Any, length: int) -> pd.DataFrame:
    index = pd.Index(np.arange(1, length + 1) if names is None else names).fillna("").astype(str)
    frame = pd.DataFrame(index=index) if frame is None else frame.set_axis(index)
    # h5ad files can hold missing text only in a Categorical.
    gappy = [name for name, column in frame.items() if column.dtype == object and column.hasnans]
    return frame.astype(dict.fromkeys(gappy, "category"))


def _named(frame: pd.DataFrame | None, names: Any) -> pd.DataFrame | None:
    if frame is None or frame.columns.empty:
        return None
    return frame.reset_index(drop=True) if names is None else frame.set_axis(names)


def _matrix(parts: dict[str, Any]) -> Any:
    shape, values = tuple(parts["dim"].tolist()), parts["values"]
    if "rows" in parts:
        from scipy.sparse import csc_matrix

        return csc_matrix((values, parts["rows"], parts["starts"]), shape=shape)
    if not isinstance(values, np.ndarray):
        values = values.to_numpy(float, na_value=np.nan)
    return values.reshape(shape, order="F")
