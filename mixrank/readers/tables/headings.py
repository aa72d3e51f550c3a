"""What a result table's columns are, and which tool made it."""

from __future__ import annotations

from collections.abc import Hashable

import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.column_names import COLUMNS
from mixrank.core.errors import InputError
from mixrank.core.identifiers import plain_name
from mixrank.core.labels import find, listing
from mixrank.core.numbers import parse_numbers

# Each role's names, in lower case and without punctuation, in order of preference.
_ROLES = {
    "logfc": ("logfc", "log2foldchange", "log2fc"),
    "estimate": ("effect", "estimate", "beta"),
    "lfcse": ("lfcse",),
    "se": ("se", "stderror", "stderr", "standarderror"),
    "df": ("df",),
    "t": ("t",),
    "f": ("f", "lr"),
    "stat": ("stat",),
    "p": ("pvalue", "pval", "p"),
    "padj": ("padj", "adjpval", "adjpvalue", "fdr"),
    "svalue": ("svalue",),
    "log_odds": ("b",),
    "low": ("cil",),
    "high": ("cir",),
    "log_mean": ("aveexpr", "logcpm"),
    "base_mean": ("basemean",),
    "marker_fc": ("avglogfc", "avglog2fc", "avgdiff", "logfoldchanges"),
}
_FEWEST_SAMPLES = 4


class Columns:
    """A table's columns, by role."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        found = {plain_name(name): name for name in frame.columns}
        self.names = {
            role: found[alias]
            for role, aliases in _ROLES.items()
            for alias in aliases[::-1]
            if alias in found
        }

    def has(self, *roles: str) -> bool:
        return all(role in self.names for role in roles)

    def assign(self, role: str, name: str) -> None:
        """Give a role to the column that the user named for it."""
        found = find(self.frame.columns.unique(), name)
        if found is None:
            raise InputError(f"`{role}` names no column: {name!r} is not among {self.listed()}.")
        self.names[role] = found

    def __getitem__(self, role: str) -> Floats:
        name = self.names[role]
        column = self.frame[name]
        if column.ndim > 1:
            raise InputError(
                f"The table has more than one column named {name!r}. Keep one comparison's columns."
            )
        numbers, text = parse_numbers(column)
        if len(text):
            raise InputError(
                f"Column {name!r} holds the text {text.iloc[0]!r} for {text.index[0]}. "
                "Put a number there, or leave the cell empty."
            )
        return numbers.to_numpy()

    def statistics(self) -> list[Hashable]:
        """The names that hold results rather than annotations, with the scores of mixrank's own table."""
        return [*self.names.values(), *(COLUMNS if "pm_sd" in self.frame else ())]

    def listed(self) -> str:
        return listing(self.frame.columns, 15)

    def tool(self) -> str | None:
        """The kind of table, or None for one that holds no results."""
        if self.has("logfc", "lfcse"):
            return "deseq2"
        if self.has("logfc", "t"):
            return "limma"
        if self.has("se") and (self.has("logfc") or self.has("estimate")):
            return "plain"
        if self.has("logfc", "f"):
            return "edger"
        if self.has("marker_fc"):
            return "markers"
        if self.has("f", "p") and (self.has("log_mean") or self.has("padj")):
            return "several"
        if self.has("logfc") or self.has("p", "padj"):
            return "no error"
        return None


def is_result_table(frame: pd.DataFrame) -> bool:
    """Whether a table holds a tool's results, usable or not, rather than samples."""
    return Columns(frame).tool() is not None


def samples_beside_results(frame: pd.DataFrame) -> pd.DataFrame:
    """A result table without its statistics, if enough numbers remain to be samples; or else `frame`."""
    columns = Columns(frame)
    if columns.tool() is None:
        return frame
    rest = frame.drop(columns=columns.statistics(), errors="ignore")
    return rest if rest.select_dtypes("number").shape[1] >= _FEWEST_SAMPLES else frame
