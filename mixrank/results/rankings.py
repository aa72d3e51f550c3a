"""`Rankings`, the result of several comparisons."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.column_names import SCORES
from mixrank.core.errors import InputError
from mixrank.joint import questions
from mixrank.priors.fit import Fit
from mixrank.results import rankings_state, rankings_summary
from mixrank.results.ranking import Ranking
from mixrank.results.rankings_summary import MOST_PREVIEWED, some
from mixrank.scores.order import positions, svalues
from mixrank.scores.sizes import SIGNS

MOST_SHEETS = 200


class UnknownComparisonError(InputError, KeyError):
    """A name that no ranking has. It is a KeyError too, as a Mapping's must be."""

    __str__ = InputError.__str__


@dataclass(frozen=True, eq=False, repr=False)
class Rankings(Mapping[str, Ranking]):
    """A `Ranking` for each comparison, by name, as `mixrank.rank_many` returns them."""

    _rankings: Mapping[str, Ranking]
    skipped: Mapping[str, str] = field(default_factory=dict)
    """The comparisons that could not be ranked, and why."""
    _unchanged: Floats | None = None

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

    @property
    def joint(self) -> bool:
        """Whether the comparisons were ranked together."""
        return self._unchanged is not None

    @cached_property
    def genes(self) -> pd.Index:
        """The rows that every comparison's table has."""
        return self._first.effects.index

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
        elif column in (known := self._first.table):
            columns = {name: ranking.columns.table()[column].to_numpy() for name, ranking in self.items()}
        else:
            raise InputError(f"There is no column {column!r}. Choose from {', '.join(map(str, known))}.")
        return pd.DataFrame(columns, self.genes).rename_axis(columns="comparison")

    def shared(self, at_least: int | None = None) -> pd.DataFrame:
        """The genes that change the same way in most comparisons, or in `at_least` of them, best first.

        `pm` is the posterior mean effect that so many comparisons reach, and `pm_average` the average over
        all that have the gene: with separate studies, their meta-analysis. `error_prob` is at least the
        probability that the claim is false, and `svalue` its mean over all genes as sure or surer.
        """
        fits = self._joint_fits("shared")
        at_least = len(self) // 2 + 1 if at_least is None else at_least
        if isinstance(at_least, bool) or not isinstance(at_least, Integral) or not 1 <= at_least <= len(self):
            raise InputError(f"`at_least` must be a whole number from 1 to {len(self)}; got {at_least!r}.")
        return self._answer(questions.shared(fits, int(at_least), SIGNS[self._first.direction]))

    def specific(self, name: str) -> pd.DataFrame:
        """The genes that change more in the comparison `name` than in any other, best first.

        `pm` is the effect there, and `pm_elsewhere` the largest other one, which is in `runner_up`. Genes
        are ordered by the gap between the two sizes. `error_prob` and `svalue` are as in `shared`.
        """
        fits, signs = self._joint_fits("specific"), SIGNS[self[name].direction]
        return self._answer(questions.specific(fits, list(self).index(str(name)), signs))

    def anywhere(self) -> pd.DataFrame:
        """The genes that change in any comparison, best first. It stands in for an F test.

        `pm` is the largest posterior mean effect, which is in `comparison`. `error_prob` and `svalue` are
        as in `shared`.
        """
        fits, signs = self._joint_fits("anywhere"), SIGNS[self._first.direction]
        return self._answer(questions.anywhere(fits, np.asarray(self._unchanged), signs))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `table` as csv, tsv or parquet, by the suffix of `path`.

        An .xlsx workbook has an overview, the answers of `shared` and `anywhere`, and a sheet for each
        comparison.
        """
        from mixrank.results.export import table_format, write_table, write_workbook

        if (ending := table_format(path)) == ".rnk":
            raise InputError("A .rnk file holds one comparison. Save each with `rankings[name].save`.")
        if ending != ".xlsx":
            write_table(self.table, path)
            return
        if len(self) > MOST_SHEETS:
            raise InputError(
                f"A workbook holds {MOST_SHEETS} comparisons, not {len(self):,}. Write .parquet."
            )
        overview = rankings_summary.overview(self).astype("Int64").reindex([*self, *self.skipped])
        if self.skipped:
            overview["skipped"] = pd.Series(self.skipped)
        sheets = {"Overview": overview.rename_axis("comparison")}
        if self.joint:
            sheets |= {"Shared": self.shared(), "Anywhere": self.anywhere()}
        for name, ranking in self.items():
            sheets[f"{name} (comparison)" if name in sheets else name] = ranking.columns.table()
        write_workbook(sheets, path)

    def to_state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Split into two-dimensional arrays, a row for each gene, and plain values fit for JSON.

        Scores are computed anew by `from_state`. Annotations, residuals and the samples' values are not kept.
        """
        arrays, info = rankings_state.split(self)
        if self._unchanged is not None:
            arrays["unchanged"] = self._unchanged[:, None]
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
        return cls(stored, info["skipped"], np.asarray(arrays["unchanged"][:, 0]) if info["joint"] else None)

    @property
    def _first(self) -> Ranking:
        return self[next(iter(self))]

    def _joint_fits(self, question: str) -> list[Fit]:
        if len(self) < 2:
            raise InputError(f"`{question}` needs two comparisons or more, but there is only {some(self)}.")
        if not self.joint:
            raise InputError(
                f"`{question}` needs the joint model, but each comparison was ranked on its own. "
                "Rank them with `joint=True` and the default prior."
            )
        return [ranking.fit for ranking in self.values()]

    def _answer(self, answer: questions.Answer) -> pd.DataFrame:
        rows = np.flatnonzero(np.isfinite(answer.size))
        error, size = answer.error[rows].clip(0, 1), answer.size[rows]
        keys = [-error, size] if self._first.by == "svalue" else [size, -error]
        table = pd.DataFrame({name: values[rows] for name, values in answer.columns.items()})
        for name in table.columns.intersection(["comparison", "runner_up"]):
            table[name] = pd.Index(self)[table[name]]
        table.insert(0, "rank", positions(keys, self.genes[rows]).astype(np.int64))
        table["error_prob"], table["svalue"] = error, svalues(error) if len(rows) else error
        if (annotations := self._first.effects.annotations) is not None:
            annotations = annotations.iloc[rows].rename(columns={name: f"{name}_input" for name in table})
            table = pd.concat([annotations.reset_index(drop=True), table], axis=1)
        return table.set_axis(self.genes[rows]).sort_values("rank")

    def __repr__(self) -> str:
        table = rankings_summary.overview(self, MOST_PREVIEWED).to_string()
        return "\n".join([*rankings_summary.sentences(self), "", table])

    def _repr_html_(self) -> str:
        text = "<br>".join(map(escape, rankings_summary.sentences(self)))
        table = rankings_summary.overview(self, MOST_PREVIEWED).to_html(border=0)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{text}</p>{table}</div>'
