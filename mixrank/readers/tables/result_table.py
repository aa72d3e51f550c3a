"""A result table as `Effects`, or as an `EffectSet` if it holds several comparisons."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from mixrank.core.effect_set import EffectSet
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.identifiers import index_by_identifiers, is_row_numbers, names_identifiers
from mixrank.core.labels import find, listing, match_level, spell
from mixrank.joint.studies import joined
from mixrank.readers.tables.deseq2 import SHRUNK
from mixrank.readers.tables.headings import Columns, side_by_side, without_statistics
from mixrank.readers.tables.one_table import table_effects
from mixrank.readers.tables.stacks import gene_column, labels_as_columns, stacking_columns
from mixrank.readers.tables.tools import find_test


def result_effects(
    frame: pd.DataFrame, *, estimate: str | None = None, se: str | None = None, df: str | float | None = None
) -> Effects:
    """Read a table that gives each gene an effect, with its standard error or a test statistic."""
    sides, notes = _sides(frame, estimate, se)
    if len(sides) > 1:
        raise InputError(
            f"The table holds {len(sides)} comparisons side by side, in the columns "
            f"{listing((side.names['estimate'] for side in sides.values()), 4)}. Rank them together with "
            "`rank_many`, or name one with `estimate=`."
        )
    ((name, columns),) = sides.items()
    if stacking := stacking_columns(notes, columns):
        raise InputError(
            f"The table stacks several comparisons, which the column {stacking[0]!r} tells apart: "
            f"{listing(notes[stacking[0]].unique(), 4)}. Rank them together with `rank_many` and "
            f'`within="{stacking[0]}"`, or keep the rows of one. If they are none, remove the column.'
        )
    return _named(table_effects(columns, notes, df=df, unshrunk=se is not None), label=name)


def result_effect_set(
    frame: pd.DataFrame,
    *,
    within: str | None = None,
    groups: Sequence[Any] | None = None,
    estimate: str | None = None,
    se: str | None = None,
    df: str | float | None = None,
) -> EffectSet:
    """Read every comparison of a table, stacked or side by side, and join them by gene."""
    sides, notes = _sides(frame, estimate, se)
    column = None if within is None else find(notes.columns, within)
    if within is not None and column is None:
        raise InputError(f"`within` names no column: {within!r} is not among {listing(notes.columns, 15)}.")
    stacking = stacking_columns(notes, next(iter(sides.values())), [] if column is None else [column])
    if len(sides) == 1 and not stacking:
        raise InputError(
            "The table seems to hold one comparison; `rank` takes that. If it stacks several, name the "
            "column that tells them apart with `within=`."
        )
    parts = {
        " in ".join(filter(None, [(side or str(columns.names["estimate"])) * (len(sides) > 1), level])): (
            columns.of_rows(rows, own.index),
            own,
        )
        for level, rows, own in _strata(notes, stacking)
        for side, columns in sides.items()
    }
    wanted = parts if groups is None else [match_level(parts, name) for name in groups]
    effects, skipped = {}, {}
    for name in wanted:
        try:
            effects[name] = _named(table_effects(*parts[name], df=df, unshrunk=se is not None), label=name)
        except InputError as error:
            skipped[name] = str(error)
    if not effects:
        raise InputError(next(iter(skipped.values()), "`groups` names no comparison."))
    return replace(joined(effects), skipped=skipped)


def object_effects(
    frame: pd.DataFrame,
    *,
    label: str | None = None,
    n_samples: int | None = None,
    tool: str | None = None,
    df: str | float | None = None,
) -> Effects:
    """Read the table of a tool's own object, which has shown that it is unshrunk."""
    columns = Columns(frame)
    columns.tool = tool or columns.tool
    effects = table_effects(
        columns, without_statistics(frame, [columns]), df=df, unshrunk=True, n_samples=n_samples
    )
    return _named(effects, label=label or "")


def pydeseq2_effects(stats: Any, *, df: float | None = None) -> Effects:
    """Read a PyDESeq2 `DeseqStats`."""
    if not hasattr(stats, "results_df"):
        raise InputError("This PyDESeq2 object has no results yet. Pass a DeseqStats after its summary().")
    if stats.shrunk_LFCs:
        raise InputError(SHRUNK)
    effects = object_effects(stats.results_df, n_samples=stats.dds.n_obs, tool="PyDESeq2", df=df)
    if not isinstance(stats.contrast, list | tuple):
        return effects
    _, case, reference = map(str, stats.contrast)
    return _named(effects, label=f"{case} vs {reference}", case=case, reference=reference)


def _sides(
    frame: pd.DataFrame, estimate: str | None, se: str | None
) -> tuple[dict[str, Columns], pd.DataFrame]:
    """The comparisons that stand side by side, usually one; and the columns that none of them uses."""
    if frame.empty:
        raise InputError("The table is empty. Pass one with a row for each gene.")
    if is_row_numbers(frame.index):
        frame = index_by_identifiers(frame)
    frame = labels_as_columns(frame)
    every = side_by_side(frame) or {"": Columns(frame)}
    sides, frame = every, next(iter(every.values())).frame
    if estimate is not None:
        named = find(frame.columns.unique(), estimate)
        sides = {name: side for name, side in every.items() if side.names.get("estimate") == named}
        sides = sides or {"": Columns(frame)}
    for side in sides.values():
        for role, name in (("estimate", estimate), ("se", se)):
            if name is not None:
                side.assign(role, name)
        side.find_estimate()
        find_test(side)
        usable = side.has("estimate") and (side.has("se") or side.has("statistic"))
        if (estimate is None) != (se is None) and not usable:
            raise InputError(f"Give both `estimate=` and `se=`. The table's columns are {side.listed()}.")
    notes = without_statistics(frame, [*every.values(), *sides.values()])
    if len(every) > 1:
        _check_one_gene_a_row(notes)
    return sides, notes


def _check_one_gene_a_row(notes: pd.DataFrame) -> None:
    """Tables that were pasted side by side may each have their own order of genes."""
    genes = pd.Series(notes.index.map(spell), dtype=object)
    for name, column in notes.items():
        if column.dtype.kind in "biuf" and not names_identifiers(re.sub(r"\W\d+$", "", str(name))):
            continue
        own = column.reset_index(drop=True).dropna().map(spell).astype(object)
        if (own.isin(genes) & (own != genes[own.index])).mean() > 0.25:
            raise InputError(
                f"The table's comparisons stand side by side, but the column {name!r} lists the genes in "
                "another order. Save each comparison as a table of its own, and pass those to `rank_many`."
            )


def _strata(notes: pd.DataFrame, stacking: list[Hashable]) -> Iterator[tuple[str, Any, pd.DataFrame]]:
    """Each stacked comparison's name, its rows, and its annotations by gene."""
    if not stacking:
        yield "", slice(None), notes
        return
    stacks = notes.reset_index(drop=True).groupby(stacking[::-1], sort=False, observed=True, dropna=False)
    genes = gene_column(notes, stacks.ngroup().to_numpy())
    if genes is None and (is_row_numbers(notes.index) or notes.index.is_unique):
        raise InputError(
            "No gene's name recurs from one comparison to the next, so they cannot be joined. R's rbind() "
            "changes row names that repeat: put the genes' names in a column before stacking."
        )
    rest = notes.drop(columns=stacking)
    rest = rest if genes is None else rest.set_index(genes)
    for labels, part in stacks:
        yield " in ".join(map(spell, labels)), part.index, rest.iloc[part.index]


def _named(effects: Effects, **names: Any) -> Effects:
    return replace(effects, comparison=replace(effects.comparison, **names)) if names["label"] else effects
