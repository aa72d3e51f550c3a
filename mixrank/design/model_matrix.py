"""A model matrix, and each target's weights on its columns."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.core.errors import InputError
from mixrank.core.labels import listing
from mixrank.design.contrasts import Coefficients, involves
from mixrank.design.formula import MainEffects
from mixrank.design.question import Question


class ModelMatrix:
    def __init__(self, question: Question, used: Flags) -> None:
        self.formula = question.formula
        compared = {target.column: None for target in question.targets.values()}
        self.factors = [column for column in compared if column is not None]
        self.variables = {name: values[used] for name, values in question.variables.items()}
        self.n_samples = int(used.sum())
        self.sizes: dict[Any, dict[str, int]] = {}
        """For each factor whose levels are compared, the number of samples of each level that has any."""
        for column in self.factors:
            labels = self.variables[column]
            sizes = zip(labels.categories, np.bincount(labels.codes).tolist(), strict=False)
            self.sizes[column] = {level: size for level, size in sizes if size}
            # Coefficients that are asked for keep their meaning in every stratum, and so all their levels.
            if len(self.sizes[column]) < len(labels.categories) and None not in compared:
                self.variables[column] = labels.remove_unused_categories()
        self._means: dict[Any, _LevelMeans] = {}

        self.n_means = 0
        if isinstance(self.formula, MainEffects) and len(compared) == len(self.factors) == 1:
            self.matrix, self.names = self.formula.with_group_means(self.variables, self.factors[0])
            self.n_means = len(self.sizes[self.factors[0]])
        else:
            frame = self.formula.model_matrix(self.table)
            self.matrix, self.names = frame.to_numpy(dtype=float), list(frame.columns)
        if not (finite := np.isfinite(self.matrix[:, self.n_means :]).all(axis=0)).all():
            unusable = np.array(self.names[self.n_means :])[~finite]
            raise InputError(f"The design's {listing(unusable)} is not finite for some samples. Change it.")

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.variables, index=pd.RangeIndex(self.n_samples))

    @cached_property
    def coefficients(self) -> Coefficients:
        return Coefficients(self.names)

    def of_levels(self, column: Any, weights: Mapping[str, float]) -> Floats:
        """A weighted sum of the model's means with every sample moved to each of these levels.

        This depends neither on how the factors are coded nor on the baselines of the others.
        """
        means = self._level_means(column)
        rows = [means.positions[level] for level in weights]
        if not self.n_means:
            return np.fromiter(weights.values(), float) @ means.rows(rows)
        contrast = np.zeros(len(self.names))
        contrast[rows] = list(weights.values())
        return contrast

    def against_rest(self, column: Any, case: str) -> Floats:
        """The case minus all other samples, so that each other level counts by its size."""
        means = self._level_means(column)
        share = self.sizes[column][case] / self.n_samples
        return (self.of_levels(column, {case: 1}) - means.overall) / (1 - share)

    def interacts(self, column: Any) -> bool:
        return not self.n_means and self._level_means(column).shifts is None

    def groups(self, contrasts: Floats) -> tuple[Ints, list[str]]:
        """The samples by the levels of the factors that the contrasts involve."""
        factors = self.factors
        if not factors:
            terms = [self.names[at] for at in np.flatnonzero(contrasts.any(axis=0))]
            factors = [
                name
                for name, column in self.table.items()
                if (column.dtype.kind not in "iuf" or column.nunique() == 2)
                and any(involves(term, name) for term in terms)
            ]
        if len(factors) == 1 and isinstance(labels := self.variables[factors[0]], pd.Categorical):
            present, codes = np.unique(labels.codes, return_inverse=True)
            return codes, list(map(str, labels.categories[present]))
        rows = self.table[factors].to_numpy(dtype=object)
        cells = [", ".join(filter(None, map(_level_name, factors, row))) for row in rows]
        codes, names = pd.factorize(np.array(cells, dtype=object))
        return codes, [name or "other" * bool(factors) for name in names]

    def _level_means(self, column: Any) -> _LevelMeans:
        if column not in self._means:
            self._means[column] = _LevelMeans(self, column)
        return self._means[column]


class _LevelMeans:
    """The mean row of a model matrix with every sample moved to one level of a factor."""

    def __init__(self, model: ModelMatrix, column: Any) -> None:
        self._model, self._column, self._labels = model, column, model.variables[column]
        self.positions = {level: code for code, level in enumerate(self._labels.categories)}
        self._averaged: dict[int, Floats] = {}

    @cached_property
    def shifts(self) -> Floats | None:
        """A row for each level, if the factor shifts all samples alike; so one sample stands for all."""
        model, n_levels = self._model, len(self.positions)
        if any(":" in name and involves(name, self._column) for name in model.names):
            return None
        rows = self._moved(np.zeros(n_levels, dtype=np.intp), np.arange(n_levels))
        moved = self._moved(np.arange(model.n_samples), np.zeros(model.n_samples, dtype=np.intp))
        return rows if np.allclose(model.matrix - moved, (rows - rows[0])[self._labels.codes]) else None

    @cached_property
    def overall(self) -> Floats:
        """The levels' rows, weighted by their numbers of samples."""
        sizes = self._model.sizes[self._column]
        return self._model.of_levels(self._column, sizes) / self._model.n_samples

    def rows(self, codes: list[int]) -> Floats:
        if self.shifts is not None:
            return self.shifts[codes]
        everyone = np.arange(self._model.n_samples)
        for code in set(codes) - set(self._averaged):
            self._averaged[code] = self._moved(everyone, np.full(len(everyone), code)).mean(axis=0)
        return np.array([self._averaged[code] for code in codes])

    def _moved(self, samples: Ints, codes: Ints) -> Floats:
        table = self._model.table
        at = table.iloc[samples].reset_index(drop=True)
        at[self._column] = pd.Categorical.from_codes(codes, dtype=self._labels.dtype)
        return self._model.formula.model_matrix(table, at).to_numpy(dtype=float)


def _level_name(column: Any, value: Any) -> str:
    """A label as it is, and an indicator by its column."""
    if isinstance(value, str):
        return value
    return str(column) * bool(value) if value in (0, 1) else f"{column} = {value}"
