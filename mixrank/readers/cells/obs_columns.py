"""The columns of `obs` that arguments name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.labels import find, listing
from mixrank.readers.cells.expression import in_memory

if TYPE_CHECKING:
    from anndata import AnnData


def check_anndata(adata: Any) -> None:
    """Refuse what is easily mistaken for an AnnData."""
    if hasattr(adata, "mod"):
        raise InputError(
            f"A MuData holds several modalities: {listing(adata.mod)}. Pass one modality, as in "
            f"mdata[{next(iter(adata.mod), 'rna')!r}]."
        )
    if not all(hasattr(adata, slot) for slot in ("obs", "uns", "layers")):
        kind = type(adata).__name__
        remedy = (
            "Pass the AnnData, with `use_raw=True`" if kind == "Raw" else "For a matrix, use mixrank.rank"
        )
        raise TypeError(f"Expected an AnnData, got a {kind}. {remedy}.")


def observations(adata: AnnData) -> pd.DataFrame:
    check_anndata(adata)
    return in_memory(adata.obs)


def column(obs: pd.DataFrame, wanted: Any, option: str) -> pd.Series:
    """The column of `obs` that an option names, or the labels that it holds itself."""
    if pd.api.types.is_list_like(wanted):
        if isinstance(wanted, pd.Series) and not wanted.index.equals(obs.index):
            wanted = _by_name(wanted, obs.index, option)
        if np.ndim(wanted) != 1 or len(wanted) != len(obs):
            raise InputError(
                f"`{option}` must name a column of obs, or hold one label for each of its {len(obs):,} rows; "
                f"got {len(wanted):,}."
            )
        return pd.Series(wanted, name=getattr(wanted, "name", None) or option).set_axis(obs.index)
    name = find(obs.columns, wanted)
    if name is None:
        raise InputError(
            f"`{option}`: obs has no column {wanted!r}. Its columns: {listing(obs.columns, 30) or 'none'}."
        )
    return obs[name]


def as_list(names: Any) -> Sequence[Any]:
    """None, one name or several, as a list."""
    if names is None:
        return []
    return list(names) if pd.api.types.is_list_like(names) else [names]


def _by_name(labels: pd.Series, names: pd.Index, option: str) -> pd.Series:
    if isinstance(labels.index, pd.RangeIndex):
        return labels
    if not labels.index.is_unique:
        raise InputError(
            f"`{option}` repeats names in its index. Put the labels in obs, and name the column."
        )
    if len(absent := names[~names.isin(labels.index)]):
        raise InputError(f"`{option}` has no label for {listing(absent)}. Index it by obs_names.")
    return labels.reindex(names)
