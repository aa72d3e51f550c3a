"""Columns of `obs` as group labels, and the combinations of them that hold cells."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags, Ints
from mixrank.core.errors import InputError, SetAsideWarning
from mixrank.core.labels import find, listing, spell

if TYPE_CHECKING:
    from anndata import AnnData

REST = "rest"
MAX_GROUP_VALUES = 500_000_000
"""The most groups x genes that one pass keeps."""


@dataclass(frozen=True)
class Question:
    """One comparison: `case` against `reference`, or against the rest, among the cells of one stratum."""

    case: str
    reference: str | None
    stratum: str | None = None


@dataclass(frozen=True, eq=False)
class Groups:
    """The cells, sorted into every combination of some labels that occurs."""

    of_cell: Ints
    """The row of `table` for each cell. Cells that lack a label come after its last row."""
    table: pd.DataFrame
    sizes: Ints

    @classmethod
    def by(cls, labels: dict[str, pd.Series | None], adata: AnnData, n_genes: int) -> Groups:
        """`labels` holds categorical columns, under the names "group", "stratum" or "sample"."""
        given = {name: column.array for name, column in labels.items() if column is not None}
        if not given:
            return cls(np.zeros(adata.n_obs, np.intp), pd.DataFrame(index=[0]), np.array([adata.n_obs]))
        grouped = pd.DataFrame(given).groupby(list(given), observed=True)
        sizes = grouped.size()
        if len(sizes) * n_genes > MAX_GROUP_VALUES:
            raise InputError(
                f"The cells fall into {len(sizes):,} groups; with {n_genes:,} genes the limit is "
                f"{MAX_GROUP_VALUES // n_genes:,}. Check that the columns hold labels, or rank in parts."
            )
        of_cell = grouped.ngroup().fillna(len(sizes)).to_numpy(np.intp)
        return cls(of_cell, sizes.index.to_frame(index=False), sizes.to_numpy())

    def in_stratum(self, stratum: str | None) -> Flags:
        if stratum is None:
            return np.ones(len(self.table), dtype=bool)
        return (self.table["stratum"] == stratum).to_numpy()

    def sides(self, question: Question) -> tuple[Flags, Flags]:
        """The rows of `table` in the case, and in the reference."""
        present, labels = self.in_stratum(question.stratum), self.table["group"]
        case = (labels == question.case).to_numpy()
        reference = ~case if question.reference is None else (labels == question.reference).to_numpy()
        return present & case, present & reference

    def report_unlabelled(self) -> tuple[str, ...]:
        """Warn of the cells that lack a label, and return the same as a note."""
        if not (count := len(self.of_cell) - self.sizes.sum()):
            return ()
        note = f"Left out {count:,} of {len(self.of_cell):,} cells that have no label."
        warnings.warn(note, SetAsideWarning, stacklevel=2)
        return (note,)


def check_anndata(adata: Any) -> None:
    """Refuse what is easily mistaken for an AnnData."""
    if not all(hasattr(adata, slot) for slot in ("obs", "uns", "layers")):
        kind = type(adata).__name__
        remedy = (
            "Pass the AnnData, with `use_raw=True`" if kind == "Raw" else "For a matrix, use mixrank.rank"
        )
        raise TypeError(f"Expected an AnnData, got a {kind}. {remedy}.")


def observations(adata: AnnData) -> pd.DataFrame:
    """`obs` as a DataFrame, which that of `anndata.experimental.read_lazy` is not."""
    check_anndata(adata)
    return adata.obs if isinstance(adata.obs, pd.DataFrame) else adata.obs.to_memory()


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


def means_rest(reference: Any, labels: pd.Series) -> bool:
    """Whether `reference` stands for all other groups. A group that is itself named "rest" comes first."""
    return spell(reference) == REST and REST not in map(spell, labels.dropna().unique())


def rest_name(levels: Iterable[str]) -> str:
    """What to call all other groups together."""
    return "all other groups" if find(levels, REST) else REST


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
