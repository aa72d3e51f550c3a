"""`Rankings`, the result of several comparisons."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.column_names import SCORES
from mixrank.core.errors import InputError
from mixrank.results import rankings_state, rankings_summary
from mixrank.results.ranking import Ranking
from mixrank.results.rankings_summary import MOST_PREVIEWED, some


class UnknownComparisonError(InputError, KeyError):
    """A name that no ranking has. It is a KeyError too, as a Mapping's must be."""

    __str__ = InputError.__str__


@dataclass(frozen=True, eq=False, repr=False)
class Rankings(Mapping[str, Ranking]):
    """A `Ranking` for each comparison, by name, as `mixrank.rank_many` returns them."""

    _rankings: Mapping[str, Ranking]
    skipped: Mapping[str, str] = field(default_factory=dict)
    """The comparisons that could not be ranked, and why."""
    joint: bool = False
    """Whether the comparisons learnt from each other."""

    def __getitem__(self, name: str) -> Ranking:
        if name in self:
            return self._rankings[str(name)]
        if str(name) in self.skipped:
            raise UnknownComparisonError(f"{name!r} was skipped: {self.skipped[str(name)]}")
        raise UnknownComparisonError(f"There is no comparison {name!r}. Choose from {some(self)}.")

    def __contains__(self, name: object) -> bool:
        return str(name) in self._rankings

    def __iter__(self) -> Iterator[str]:
        return iter(self._rankings)

    def __len__(self) -> int:
        return len(self._rankings)

    @cached_property
    def genes(self) -> pd.Index:
        """The rows that every comparison's table has."""
        return next(iter(self.values())).effects.index

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every comparison's table, stacked, with its name in the first column, `comparison`."""
        table = pd.concat([ranking.columns.table() for ranking in self.values()])
        table = table.rename(columns={"comparison": "comparison_input"})
        codes = np.repeat(np.arange(len(self)), len(self.genes))
        table.insert(0, "comparison", pd.Categorical.from_codes(codes, pd.Index(self)))
        return table

    def wide(self, column: str = "pm") -> pd.DataFrame:
        """One column of the tables, as genes x comparisons."""
        if column in SCORES or column == "padj":
            columns = {name: ranking.columns[column] for name, ranking in self.items()}
        elif column in (known := next(iter(self.values())).table):
            columns = {name: ranking.columns.table()[column].to_numpy() for name, ranking in self.items()}
        else:
            raise InputError(f"There is no column {column!r}. Choose from {', '.join(map(str, known))}.")
        return pd.DataFrame(columns, self.genes).rename_axis(columns="comparison")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the stacked table as csv, tsv, xlsx or parquet, by the suffix of `path`."""
        from mixrank.results.export import table_format, write_table

        if table_format(path) == ".rnk":
            raise InputError("A .rnk file holds one comparison. Save each with `rankings[name].save`.")
        write_table(self.table, path)

    def to_state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Split into two-dimensional arrays, a row for each gene, and plain values fit for JSON.

        Scores are computed anew by `from_state`. Annotations, residuals and the samples' values are not kept.
        """
        arrays, info = rankings_state.split(self)
        return arrays, info | {"skipped": dict(self.skipped), "joint": self.joint}

    @classmethod
    def from_state(
        cls,
        arrays: Mapping[str, Any],
        info: dict[str, Any],
        genes: pd.Index,
        annotations: pd.DataFrame | None = None,
    ) -> Rankings:
        """Rebuild rankings from `to_state`. A comparison's columns are read when it is first asked for."""
        stored = rankings_state.StoredRankings(arrays, info, genes, annotations)
        return cls(stored, info["skipped"], info["joint"])

    def __repr__(self) -> str:
        table = rankings_summary.overview(self, MOST_PREVIEWED).to_string()
        return "\n".join([*rankings_summary.sentences(self), "", table])

    def _repr_html_(self) -> str:
        text = "<br>".join(map(escape, rankings_summary.sentences(self)))
        table = rankings_summary.overview(self, MOST_PREVIEWED).to_html(border=0)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{text}</p>{table}</div>'
