"""Rebuild the containers that `containers.R` took apart."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.errors import InputError
from mixrank.core.steps import Step
from mixrank.core.steps.bioconductor import LengthsUsed
from mixrank.core.study import Study
from mixrank.design.align import MAX_SPARSE_VALUES
from mixrank.readers.cells.expression import ORIGIN
from mixrank.readers.r.wire import scalar

if TYPE_CHECKING:
    from anndata import AnnData

_LOG_BASE = 2
"""As is usual in Bioconductor. The values may still show another."""


def study(parts: dict[str, Any], steps: tuple[Step, ...]) -> Study:
    """The chosen assay of a bulk container."""
    values = matrix(parts["values"])
    if not isinstance(values, np.ndarray):
        if math.prod(values.shape) > MAX_SPARSE_VALUES:
            raise InputError(
                f"A sparse matrix of samples may have {MAX_SPARSE_VALUES:,} values, and this one is "
                f"{values.shape[0]:,} x {values.shape[1]:,}. Pass single cells as a SingleCellExperiment."
            )
        values = values.toarray()
    names = pd.RangeIndex(1, values.shape[1] + 1) if parts["sample_names"] is None else parts["sample_names"]
    beside = {name: matrix(one).astype(float) for name, one in dict(parts["matrices"]).items()}
    for name, one in beside.items():
        if one.shape != values.shape:
            raise InputError(
                f"The object's {name} are {one.shape[0]:,} x {one.shape[1]:,}, but its values are "
                f"{values.shape[0]:,} x {values.shape[1]:,}. Select the same genes and samples in both."
            )
    library_sizes, offsets = parts.get("library_sizes"), beside.get("offsets")
    if library_sizes is not None:
        sizes = pd.array(library_sizes).to_numpy(float, na_value=np.nan)
        library_sizes = sizes * _depth(values, np.log(np.where(sizes > 0, sizes, np.nan)))
    if offsets is not None:
        offsets += np.log(_depth(values, offsets))
    return Study(
        pd.DataFrame(values, index=parts["gene_names"], columns=names, copy=False),
        samples=_named(parts["samples"], names),
        annotations=_named(parts["genes"], parts["gene_names"]),
        scale=scalar(parts.get("scale")),
        weights=beside.get("weights"),
        library_sizes=library_sizes,
        offsets=offsets,
        lengths=_relative(beside["lengths"]) if "lengths" in beside else None,
        steps=(*steps, LengthsUsed()) if "lengths" in beside else steps,
    )


def _depth(counts: Any, log_factors: Floats) -> float:
    """The constant that brings factors to the size of libraries. DESeq2's lie near 1, spike-ins anywhere."""
    totals = np.maximum(np.nansum(counts, axis=0), 1)
    return float(np.exp(np.log(totals).mean() - np.mean(log_factors, where=np.isfinite(log_factors))))


def _relative(lengths: Floats) -> Floats:
    """Lengths over their gene's geometric mean. RSEM writes zero where it has none, and that becomes 1."""
    known = np.isfinite(lengths) & (lengths > 0)
    logs = np.log(np.where(known, lengths, 1))
    means = logs.sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    return np.where(known, np.exp(logs - means[:, None]), 1)


def cells(parts: dict[str, Any], steps: tuple[Step, ...]) -> AnnData:
    """The chosen assay of a single-cell container."""
    if lost := [*dict(parts["matrices"]), *parts.keys() & {"library_sizes"}]:
        raise InputError(
            f"This object has {lost[0].replace('_', ' ')}, which summing within `sample` would lose. For "
            "several libraries of one subject pass `block=`; to sum them anyway, pass the counts alone."
        )
    adata = _anndata(parts, parts["values"])
    adata.uns[ORIGIN] = {"name": f"the assay {scalar(parts['layer'])!r}", "steps": steps, "base": _LOG_BASE}
    return adata


def whole_anndata(parts: dict[str, Any]) -> AnnData:
    """Every assay and reduced dimension of a container."""
    (_, first), *others = parts["assays"].items()
    adata = _anndata(parts, first)
    if "logcounts" in parts["assays"]:
        # scanpy's record speaks only of X.
        adata.uns["log1p"], adata.uns[ORIGIN] = {"base": _LOG_BASE}, {"base": _LOG_BASE}
    # Newer anndata keeps X among the layers, so assigning them all at once would drop it.
    for name, values in others:
        adata.layers[name] = matrix(values).T
    adata.obsm = {f"X_{name.lower()}": matrix(values) for name, values in dict(parts["embeddings"]).items()}
    return adata


def _anndata(parts: dict[str, Any], values: dict[str, Any]) -> AnnData:
    from anndata import AnnData

    x = matrix(values).T
    obs = _axis(parts["samples"], parts["sample_names"], x.shape[0])
    var = _axis(parts["genes"], parts["gene_names"], x.shape[1])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        return AnnData(x, obs, var)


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


def matrix(parts: dict[str, Any]) -> Any:
    """What R's `extract_matrix` returned, as an array or a sparse matrix."""
    shape, values = tuple(parts["dim"].tolist()), parts["values"]
    if "rows" in parts:
        from scipy.sparse import csc_matrix

        return csc_matrix((values, parts["rows"], parts["starts"]), shape=shape)
    if not isinstance(values, np.ndarray):
        values = values.to_numpy(float, na_value=np.nan)
    return values.reshape(shape, order="F")
