"""`Ranking`, the result."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats, Ints, in_all_rows
from mixrank.core.column_names import SCORES
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.steps.modelling import Moderated, ProportionsSet
from mixrank.priors.fit import Fit
from mixrank.priors.mixture import MixturePrior
from mixrank.results import state, summary
from mixrank.results.plan import plan
from mixrank.results.table import By, Columns, check_settings
from mixrank.scores.columns import exceedance
from mixrank.scores.sizes import Direction


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Genes ranked by their posterior, as `mixrank.rank` returns them."""

    effects: Effects
    """The estimates and standard errors, as they were before any model."""
    fit: Fit
    """What the model saw and learnt."""
    direction: Direction
    by: By
    k: int
    stored: Mapping[str, Floats] | None = None
    """Columns that were read back from storage, and so are not computed again."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each gene, in input order."""
        return self.columns.table()

    @cached_property
    def columns(self) -> Columns:
        """The table's scores as arrays, by name. Reading a few is faster than building the whole table."""
        return Columns(self.effects, self.fit, self.direction, self.by, self.k, self.stored)

    @property
    def prior(self) -> MixturePrior:
        """The distribution of true effects."""
        return self.fit.prior

    @property
    def samples(self) -> pd.DataFrame | None:
        """A row for each sample, by name: its `group`, its `weight`, and a `flag` that names any doubt.

        None for an input without samples, such as a result table.
        """
        return None if self.effects.samples is None else self.effects.samples.copy()

    @property
    def steps(self) -> tuple[str, ...]:
        """Tags for what the model did, such as "moderated" and "fitted"."""
        steps = (*self.fit.data.steps, *self.fit.steps)
        tags = [step.tag for step in steps if step.tag]
        tags += ["trend" for step in steps if isinstance(step, Moderated) and step.trend]
        return (*tags, *(step.rule for step in steps if isinstance(step, ProportionsSet)))

    def top_rows(self, n: int = 30) -> Ints:
        """The row numbers of the first `n` genes, best first."""
        _check_length(n)
        ranks = self.columns["rank"]
        return np.argsort(ranks)[: int(min(n, np.isfinite(ranks).sum()))]

    def top(self, n: int = 30) -> pd.DataFrame:
        """The first `n` genes, best first."""
        return self.table.iloc[self.top_rows(n)]

    def confident(self, false_sign_rate: float = 0.05) -> pd.DataFrame:
        """The longest list in which at most this share of signs is expected to be wrong, in rank order.

        An up or a down ranking lists only genes of that sign.
        """
        if not isinstance(false_sign_rate, Real) or not 0 <= false_sign_rate <= 1:
            raise InputError(f"`false_sign_rate` must be from 0 to 1, such as 0.05; got {false_sign_rate!r}.")
        return self.table.iloc[summary.confident_rows(self, false_sign_rate)].sort_values("rank")

    def prob_exceeds(self, size: float) -> pd.Series:
        """Each gene's probability that its true effect exceeds `size` in the ranked direction."""
        if not isinstance(size, Real) or not 0 <= size < np.inf:
            raise InputError(f"`size` must be zero or more, in the units of the effects; got {size!r}.")
        values = in_all_rows(exceedance(self.fit, self.direction, float(size)), self.fit.data.usable)
        return pd.Series(values, index=self.effects.index, name="prob_exceeds")

    def expected_hits(self, genes: int | Iterable[Any] | None = None) -> float:
        """The expected number of true top-`k` genes in a list.

        `genes` holds gene names, or is the length of a list taken from the top; `k` by default.
        """
        if genes is None or isinstance(genes, Integral):
            return float(self.top(self.k if genes is None else int(genes))["top_prob"].sum())
        if isinstance(genes, pd.DataFrame):
            genes = genes.index
        names = pd.Index([genes] if isinstance(genes, str) else list(genes))  # type: ignore[arg-type]
        if len(unknown := names[~names.isin(self.table.index)]):
            raise InputError(f"{len(unknown)} of these genes are not in the ranking, such as {unknown[0]!r}.")
        return float(self.table["top_prob"][self.table.index.isin(names)].sum())

    def plan(self, sizes: Iterable[int], *, n: int | None = None, seed: int = 0) -> pd.DataFrame:
        """What a new study would give, for each number of samples a group in `sizes`.

        `hits` is the expected number of true top-`k` genes in its list, and `confident` the number of its
        confident genes. Each has a range, in `_low` and `_high`. `n` is this study's number of samples a
        group, which a result table does not state.
        """
        return plan(self, sizes, n=n, seed=seed)

    def rerank(
        self, *, k: int | None = None, direction: Direction | None = None, by: By | None = None
    ) -> Ranking:
        """The same fit with another list length, direction or order."""
        k = self.k if k is None else k
        direction, by = direction or self.direction, by or self.by
        check_settings(direction, by, k)
        return replace(self, direction=direction, by=by, k=int(k), stored=None)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as csv, tsv, xlsx, parquet or rnk, by the suffix of `path`."""
        from mixrank.results.export import write_table

        write_table(self.table, path, by=self.by, direction=self.direction)

    def to_state(self, *, scores: bool = True) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Split into float columns, a row for each gene, and plain values fit for JSON.

        `from_state` joins them again, and computes the scores anew if they were left out. Annotations,
        residuals and the samples' values are not kept.
        """
        columns, info = state.split(self.effects, self.fit)
        if scores:
            columns = {name: self.columns[name] for name in SCORES} | columns
        settings = {"direction": self.direction, "by": self.by, "k": self.k}
        return pd.DataFrame(columns, self.effects.index), settings | info

    @classmethod
    def from_state(
        cls, frame: pd.DataFrame, info: dict[str, Any], annotations: pd.DataFrame | None = None
    ) -> Ranking:
        """Rebuild a ranking from `to_state`, with the stored numbers as they are."""
        stored = {name: frame[name].to_numpy(float, copy=True) for name in SCORES if name in frame}
        return cls(*state.join(frame, info, annotations), info["direction"], info["by"], info["k"], stored)

    def __repr__(self) -> str:
        return "\n".join([*summary.sentences(self), "", summary.preview(self).to_string()])

    def _repr_html_(self) -> str:
        text = "<br>".join(escape(sentence) for sentence in summary.sentences(self))
        table = summary.preview(self).to_html(border=0)
        # The classes keep a notebook from reading dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{text}</p>{table}</div>'


def _check_length(n: object) -> None:
    if not isinstance(n, Real) or n < 0:
        raise InputError(f"The length of a list must be a number, zero or more; got {n!r}.")
