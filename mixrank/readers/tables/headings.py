"""What a result table's columns are, and which tool made it."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from copy import copy
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.column_names import COLUMNS
from mixrank.core.errors import InputError
from mixrank.core.identifiers import plain_name
from mixrank.core.labels import find, listing
from mixrank.core.numbers import parse_numbers

_LOG2 = "logfc log2foldchange log2fc lfc logfoldchange log2ratio avglog2ratio foldchangelog2"
_SQUARED = "f lr fstat fstatistic fvalue lrt chisq"
# Each role's names, in lower case and without punctuation, in order of preference.
_ROLES = {
    role: names.split()
    for role, names in {
        "estimate": f"effect estimate beta {_LOG2} coef coefficient effectsize diff difference betahat",
        "se": "se lfcse stderror stderr standarderror logfcse selogfc log2fcse sebeta sebetahat seb",
        "df": "df df2 dof dftotal dfresidual",
        "df1": "df1",
        "statistic": f"t tstat tstatistic tvalue tscore z zstat zstatistic zvalue zscore {_SQUARED} "
        "stat statistic waldstat waldstats waldstatistic teststatistic",
        "p": "pvalue pval p pvalues pvals prt prz",
        "padj": "padj adjpval adjpvalue fdr padjust padjusted padjloc qvalue qval",
        "svalue": "svalue",
        "log_odds": "b",
        "low": "cil",
        "high": "cir",
        "log_mean": "avgexpr aveexpr logcpm",
        "base_mean": "basemean",
        "marker_fc": "avglogfc avglog2fc avgdiff logfoldchanges",
    }.items()
}
_MEANS = {*_ROLES["log_mean"], *_ROLES["base_mean"]}
_ANY_ESTIMATE = re.compile("|".join(_ROLES["estimate"]))
_WORD = re.compile(r"\d+|[^\W\d_]+")
_SIGNATURES = {
    "mixrank": ["effect se pmsd"],
    "DESeq2": ["lfcse", "basemean stat", "basemean waldstats"],
    "glmGamPoi": ["lfc fstatistic"],
    "MSstats": ["log2fc tvalue adjpvalue"],
    "edgeR": ["logfc f", "logfc lr"],
    "limma": ["logfc t b", "logfc t aveexpr", "logfc t adjpval"],
}
_FEWEST_SAMPLES = 4


class Columns:
    """One comparison's columns, by role. `spelt` gives their plain names, where those are not their own."""

    def __init__(self, frame: pd.DataFrame, spelt: dict[str, Hashable] | None = None) -> None:
        self.frame = frame
        found = spelt or {plain_name(name): name for name in frame.columns}
        self.names = {
            role: found[alias]
            for role, aliases in _ROLES.items()
            for alias in aliases[::-1]
            if alias in found
        }
        if "b" in found and found.keys() & {"se", "seb"}:  # sleuth; limma's B is no effect
            self.names.setdefault("estimate", found["b"])
        self._log2 = [found[alias] for alias in _LOG2.split() if alias in found]
        self.says_squared = any(found.get(a, ()) == self.names.get("statistic") for a in _SQUARED.split())
        signed = (t for t, signs in _SIGNATURES.items() if any({*s.split()} <= found.keys() for s in signs))
        self.tool = next(signed, None)

    def has(self, *roles: str) -> bool:
        return all(role in self.names for role in roles)

    @property
    def in_log2(self) -> bool:
        """Whether the effect's name says that it is a log fold change."""
        return self.names.get("estimate") in self._log2

    def assign(self, role: str, name: str) -> None:
        """Give a role to the column that the user named for it."""
        found = find(self.frame.columns.unique(), name)
        if found is None:
            raise InputError(f"`{role}` names no column: {name!r} is not among {self.listed()}.")
        self.names[role] = found

    def find_estimate(self) -> None:
        """Take the one column whose longer name says so, as "log2 fold change (KO/WT)" does."""
        free = [name for name in self.frame.columns if name not in self.names.values()]
        found = [name for name in free if re.search("log2?(fc|foldchange|ratio)", plain_name(name))]
        if len(found) == 1 and not self.has("estimate") and not self.has("marker_fc"):
            self.names["estimate"], self._log2 = found[0], found

    def __getitem__(self, role: str) -> Floats:
        name = self.names[role]
        column = self.frame[name]
        if column.ndim > 1:
            raise InputError(
                f"The table has more than one column named {name!r}. Keep one comparison's columns."
            )
        numbers, text = parse_numbers(column)
        if (text == name).any():
            raise InputError(
                "The header comes again among the rows, so the table stacks several comparisons. Save each "
                "as a table of its own, and pass those to `rank_many`."
            )
        if len(text):
            raise InputError(
                f"Column {name!r} holds the text {text.iloc[0]!r} for {text.index[0]}. "
                "Put a number there, or leave the cell empty."
            )
        return numbers.to_numpy()

    def of_rows(self, rows: Any, genes: pd.Index) -> Columns:
        part = copy(self)
        part.frame, part.names = self.frame.iloc[rows].set_axis(genes), dict(self.names)
        return part

    def mean(self) -> Floats | None:
        """Average log expression."""
        if self.has("log_mean") and not np.isnan(mean := self["log_mean"]).all():
            return mean
        return np.log2(np.maximum(self["base_mean"], 0) + 0.5) if self.has("base_mean") else None

    def statistics(self) -> list[Hashable]:
        """The names that hold results rather than annotations, with the scores of mixrank's own table."""
        return [*self.names.values(), *(COLUMNS if self.tool == "mixrank" else ())]

    def listed(self) -> str:
        return listing(self.frame.columns, 15)

    def has_effect_and_test(self) -> bool:
        if self.in_log2:
            return self.has("se") or self.has("p") or self.has("statistic")
        # Samples may be called Diff, T and P.
        return self.has("estimate") and (self.has("se") or (self.has("p") and not self._exceeds_one("p")))

    def _exceeds_one(self, role: str) -> bool:
        values = self.frame[[self.names[role]]].select_dtypes("number")
        return bool((values > 1).any(axis=None))

    def holds_results(self) -> bool:
        """Whether these are a tool's results, usable or not, rather than samples."""
        tests = self.has("p", "padj") or self.has("p", "statistic", "log_mean")
        return self.has_effect_and_test() or self.in_log2 or self.has("marker_fc") or tests


def side_by_side(frame: pd.DataFrame) -> dict[str, Columns]:
    """Each comparison's columns, by what their names share, as do "logFC.day1" and "t.day1"."""
    if not any(_ANY_ESTIMATE.search(plain_name(name)) for name in frame.columns):
        return {}
    if frame.columns.nlevels > 1 or frame.columns.has_duplicates:
        distinct = side_by_side(frame.set_axis(_distinct_names(frame.columns), axis=1))
        return distinct if len(distinct) > 1 else {}
    words = {name: tuple(_WORD.findall(str(name))) for name in frame.columns}
    shared = {plain: name for name in frame.columns if (plain := plain_name(name)) in _MEANS}
    found: dict[str, Columns] = {}
    for name, own in words.items():
        if not _ANY_ESTIMATE.search(plain_name(name)):
            continue
        for start, stop in combinations(range(len(own) + 1), 2):
            if "".join(own[start:stop]).lower() not in _ROLES["estimate"]:
                continue
            before, after = own[:start], own[stop:]
            spelt = {
                "".join(parts[start : len(parts) - len(after)]).lower(): other
                for other, parts in words.items()
                if parts[:start] == before and parts[len(parts) - len(after) :] == after
            }
            if (columns := Columns(frame, shared | spelt)).has_effect_and_test():
                found.setdefault(_without_words(str(name), start, stop), columns)
    return found


def is_result_table(frame: pd.DataFrame) -> bool:
    """Whether a table holds a tool's results, usable or not, rather than samples."""
    return Columns(frame).holds_results() or bool(side_by_side(frame))


def samples_beside_results(frame: pd.DataFrame) -> pd.DataFrame | None:
    """A table without any statistics of a tool; None if too few numbers then remain to be samples."""
    parts = [part for part in (Columns(frame), *side_by_side(frame).values()) if part.holds_results()]
    if not parts:
        return frame
    rest = without_statistics(parts[-1].frame, parts)
    return rest if rest.select_dtypes("number").shape[1] >= _FEWEST_SAMPLES else None


def without_statistics(frame: pd.DataFrame, parts: Iterable[Columns]) -> pd.DataFrame:
    return frame.loc[:, ~frame.columns.isin([name for part in parts for name in part.statistics()])]


def _distinct_names(names: pd.Index) -> list[str]:
    """Names of one level, with those that repeat numbered from 1."""
    flat = pd.Series([" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in names])
    return list(
        flat.where(~flat.duplicated(keep=False), flat + " " + (flat.groupby(flat).cumcount() + 1).astype(str))
    )


def _without_words(name: str, start: int, stop: int) -> str:
    words = list(_WORD.finditer(name))
    pieces = name[: words[start].start()], name[words[stop - 1].end() :]
    return " ".join(piece.strip(" _.:-()[]") for piece in pieces).strip()
