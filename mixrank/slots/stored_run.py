"""`Run`: the stored comparisons of one call, seen through the genes that the AnnData has now."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats, Ints
from mixrank.core.effect_set import EffectSet
from mixrank.core.errors import InputError
from mixrank.core.labels import listing, match_level
from mixrank.core.steps.cells import GenesSubset
from mixrank.readers.cells.expression import named_genes
from mixrank.readers.cells.obs_columns import as_list
from mixrank.readers.cells.request import Pair, Request
from mixrank.results.ranking import Ranking
from mixrank.results.rankings import Rankings


class Entry(NamedTuple):
    """A comparison that was asked for, whether or not it could be made."""

    name: str
    """Its key in the `Rankings`."""
    group: str
    within: str | None

    @classmethod
    def of(cls, group: str, within: str | None, n_cases: int) -> Entry:
        return cls(Pair(group, "", within).key(n_cases), group, within)


def entries_of(request: Request, effects: EffectSet) -> list[Entry]:
    """A contrast or a coefficient of a design stands in for the group."""
    if not request.compares_groups and request.within is None:
        return [Entry(name, name, None) for name in (*effects, *effects.skipped)]
    pairs = request.all_pairs()[1] if request.compares_groups else request.of_design()
    return [Entry(name, pair.case, pair.stratum) for name, pair in pairs.items()]


@dataclass(frozen=True, eq=False)
class Run:
    load: Callable[[pd.Index, pd.DataFrame | None], Rankings]
    """Takes the names and the annotations of all stored genes."""
    entries: list[Entry]
    stored_genes: pd.Index
    var: pd.DataFrame
    """The genes that remain."""
    rows: Ints
    """The position of each among `stored_genes`."""
    record: Mapping[str, Any]

    def named(self, gene_symbols: str | None) -> Run:
        """With its genes named by a column of `var`; by default the one that the call named, if any."""
        if gene_symbols is None and (asked := self.record["params"].get("gene_symbols")) in self.var:
            gene_symbols = asked
        return replace(self, var=named_genes(self.var, gene_symbols).copy())

    @cached_property
    def rankings(self) -> Rankings:
        """Of all stored genes. Those that remain have their present names and annotations."""
        names = self.stored_genes.to_numpy(object, copy=True)
        names[self.rows] = self.var.index
        genes = self.var.index if self._is_whole else pd.Index(names, name=self.var.index.name)
        annotations = self.var
        if not self._is_whole:
            annotations = self.var.set_axis(pd.Index(self.rows))
            annotations = annotations[~annotations.index.duplicated()].reindex(range(len(genes)))
        return self.load(genes, annotations if annotations.shape[1] else None)

    def asked(self, group: Any, within: Any) -> list[Entry]:
        """The comparisons of some groups and strata, made or not; None stands for all."""
        entries = self.entries
        if within is not None and entries[0].within is None:
            raise InputError("These rankings were made without `within`. Leave it out.")
        for field, wanted in (("within", within), ("group", group)):
            if wanted is not None:
                labels = dict.fromkeys(getattr(entry, field) for entry in entries)
                chosen = {match_level(list(labels), name) for name in as_list(wanted)}
                if not chosen:
                    raise InputError(f"`{field}` is empty. Name some of {listing(labels)}.")
                entries = [entry for entry in entries if getattr(entry, field) in chosen]
        return entries

    def choose(self, group: Any, within: Any) -> dict[str, Entry]:
        """Those that were made, named by what tells them from the others that were asked for."""
        entries = self.asked(group, within)
        strata, groups = ({getattr(entry, field) for entry in entries} for field in ("within", "group"))
        made = [entry for entry in entries if entry.name in self.rankings]
        for entry in entries:
            if not made or (entry.name not in self.rankings and _are_named(group, within, strata, groups)):
                self.rankings[entry.name]  # Raises the reason why it was skipped.
        if len(strata) == 1:
            return {entry.group: entry for entry in made}
        return {Entry.of(e.group, e.within, len(groups)).name: e for e in made}

    def column(self, entry: Entry, name: str) -> Floats:
        """One column of a table, for the genes that remain."""
        return self.rankings[entry.name].columns[name][self.rows]

    def top_rows(self, entry: Entry, n: int | None) -> Ints:
        """The positions in `var` of the first `n` genes, best first."""
        ranks = self.column(entry, "rank")
        return np.argsort(ranks, kind="stable")[: np.isfinite(ranks).sum()][:n]

    def table(self, entry: Entry) -> pd.DataFrame:
        table = self.rankings[entry.name].columns.table()
        return table if self._is_whole else table.iloc[self.rows].set_axis(self.var.index)

    def ranking(self, entry: Entry) -> Ranking:
        """Of the genes that remain, with the scores that they have among all."""
        ranking = self.rankings[entry.name]
        if not self._is_whole:
            frame, info = ranking.to_state()
            annotations = self.var if self.var.shape[1] else None
            padj = {"padj": self.column(entry, "padj")}
            ranking = Ranking.from_state(frame.iloc[self.rows].set_axis(self.var.index), info, annotations)
            ranking = replace(ranking, stored={**(ranking.stored or {}), **padj})
        if len(self.var) == (total := int(self.record["n_genes"])):
            return ranking
        comparison = ranking.effects.comparison.after(GenesSubset(len(self.var), total))
        return replace(ranking, effects=replace(ranking.effects, comparison=comparison))

    @cached_property
    def _is_whole(self) -> bool:
        return np.array_equal(self.rows, np.arange(len(self.stored_genes)))


def _are_named(group: Any, within: Any, strata: set[Any], groups: set[Any]) -> bool:
    """Whether the caller named each comparison, rather than for all that there are."""
    return (
        (group is not None or within is not None)
        and (group is not None or len(groups) == 1)
        and (within is not None or len(strata) == 1)
    )
