"""The result table: its columns, and how it is put together."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats, in_all_rows
from mixrank.core.column_names import SCORES
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.quantiles import median
from mixrank.priors.fit import Fit
from mixrank.priors.grid import numbered
from mixrank.scores.columns import Scores
from mixrank.scores.order import adjusted_pvalues, positions, svalues
from mixrank.scores.sizes import Direction, size_of

By: TypeAlias = Literal["pm", "rpm", "tpp", "top_prob", "ppde", "svalue"]

_POSITIONS = ["rank_low", "rank_high", "rank"]


def check_settings(direction: object, by: object, k: object) -> None:
    """Refuse a direction, order or list length that has no meaning."""
    for name, value, choices in (("direction", direction, get_args(Direction)), ("by", by, get_args(By))):
        if not isinstance(value, str) or value not in choices:
            raise InputError(f"`{name}` must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    whole = isinstance(k, Integral) or (isinstance(k, float) and k.is_integer())
    if isinstance(k, bool) or not whole or k < 1:  # type: ignore[operator]
        raise InputError(f"`k` must be a whole number of genes, 1 or more; got {k!r}.")


def default_direction(effects: Effects) -> Direction:
    return "up" if effects.comparison.against_rest else "both"


class Columns:
    """The table's columns, for all rows. Each is computed once, when it is first asked for."""

    def __init__(
        self,
        effects: Effects,
        fit: Fit,
        direction: Direction,
        by: By,
        k: int,
        stored: Mapping[str, Floats] | None = None,
    ) -> None:
        self._effects, self._fit, self._direction, self._by, self._k = effects, fit, direction, by, k
        self._known = dict(stored or {})

    def __getitem__(self, name: str) -> Floats:
        if name not in self._known:
            self._known[name] = self._computed(name)
        return self._known[name]

    @cached_property
    def causes(self) -> pd.Categorical:
        """Why each gene was set aside. Moderation rescues some that have no standard error of their own."""
        given = self._effects.causes
        codes, used = numbered(given.codes * ~self._fit.data.usable)
        return pd.Categorical.from_codes(codes, given.categories[used], validate=False)

    def table(self) -> pd.DataFrame:
        """The scores beside the genes' annotations. Positions are integers unless some are missing."""
        effects, whole = self._effects, _POSITIONS if self._fit.data.usable.all() else ()
        columns: dict[str, Any] = {
            name: self[name].astype(np.int64 if name in whole else float) for name in SCORES
        }
        columns["padj"] = self["padj"].copy()
        columns["avg_expr"] = np.full(len(effects), np.nan) if effects.mean is None else effects.mean.copy()
        if effects.detected is not None:
            columns["pct_case"], columns["pct_reference"] = effects.detected.T.astype(float)
        columns["set_aside"] = self.causes.categories.to_numpy(object)[self.causes.codes]
        table = pd.DataFrame(columns, copy=False)
        if effects.annotations is not None and effects.annotations.shape[1]:
            annotations = effects.annotations.reset_index(drop=True)
            annotations = annotations.rename(columns={name: f"{name}_input" for name in columns})
            table = pd.concat([annotations, table], axis=1)
        table.index = effects.index
        return table

    @cached_property
    def _scores(self) -> Scores:
        return Scores(self._fit, self._direction, self._k)

    def _computed(self, name: str) -> Floats:
        usable, plain = self._fit.data.usable, self._fit.data.plain
        match name:
            case "effect":
                values = plain.estimate
            case "se":
                values = plain.se
            case "pvalue":
                values = plain.pvalues()
            case "padj":
                values = adjusted_pvalues(self["pvalue"][usable])
            case "svalue":
                values = svalues(self["lfsr"][usable])
            case "rank":
                keys = {key: self[key][usable] for key in ("effect", "se", "pm", self._by)}
                values = _ranks(keys, self._effects.index[usable], self._direction, self._by)
            case _:
                values = self._scores[name]
        return in_all_rows(values, usable)


def _ranks(columns: dict[str, Floats], names: pd.Index, direction: Direction, by: By) -> Floats:
    unit = median(columns["se"])
    size, effect = size_of(columns["pm"], direction) / unit, size_of(columns["effect"], direction)
    score = size if by == "pm" else columns[by]
    if by == "svalue":  # Surest first, and a gene that goes the other way after all that do not.
        score = np.where(size < 0, score, -np.log(np.maximum(score, 1e-300)) + 1)
    return positions([score, size, effect / columns["se"], effect / unit], names)
