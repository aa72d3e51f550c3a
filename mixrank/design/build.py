"""From a `Question` to the linear model that answers it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.core.comparison import Comparison
from mixrank.core.errors import InputError
from mixrank.core.labels import listing
from mixrank.core.steps import Step
from mixrank.core.steps.designing import AveragedOverInteractions, OtherGroupsFitted
from mixrank.design.contrasts import Levels, Weights, describe, mentions
from mixrank.design.estimable import check_contrasts
from mixrank.design.explain import baselines, obstacle
from mixrank.design.formula import MainEffects
from mixrank.design.question import Question, choose_formula  # noqa: F401


@dataclass(frozen=True, eq=False)
class Design:
    """One linear model, and the contrasts to take from it. All but `used` covers only the samples used."""

    matrix: Floats
    """Samples x coefficients. Some columns may be redundant."""
    contrasts: Floats
    """Contrasts x coefficients, each estimable."""
    comparisons: dict[str, Comparison]
    """For each contrast, by name: all but the source and the units, which depend on the values."""
    groups: Ints
    """Each sample's position in `group_names`."""
    group_names: list[str]
    """The levels of what is compared; a single empty name if that is a slope."""
    n_means: int
    """If not zero, so many first columns of `matrix` are the indicators of `groups`."""
    blocks: Ints | None
    """Each sample's subject, counted from zero, as a random effect. None if no subject recurs."""
    used: Flags
    """Which of the study's samples are fitted."""
    slopes: dict[str, str]
    """For a contrast that is a slope, the variable for one unit of which it is given."""
    measuring_levels: list[str]
    """The contrasts that change when a constant is added to every sample."""
    skipped: dict[str, str]
    """The contrasts that cannot be estimated, and why."""


def build_design(question: Question, used: Flags) -> Design:
    """The design of the samples `used`, which have every variable. It answers at least one target."""
    table = question.table if used.all() else _rows(question.table, used)
    model = _Model(table, question)
    rows: dict[str, tuple[Floats, Comparison]] = {}
    skipped: dict[str, str] = {}
    for name, target in question.targets.items():
        if isinstance(target, Weights):
            rows[name] = model.weighted(target)
        elif absent := model.absent(target):
            skipped[name] = f"No sample of {absent!r} is left to compare."
        else:
            rows[name] = model.between(target)

    contrasts = np.reshape([weights for weights, _ in rows.values()], (len(rows), len(model.names)))
    estimable, levels, rank = check_contrasts(model.matrix, contrasts)
    for (name, (weights, comparison)), fine in zip(rows.items(), estimable, strict=True):
        if not fine:
            why = obstacle(table, model.matrix, model.names, weights, question.targets[name])
            skipped[name] = f"Cannot estimate {comparison.label}: {why}"
    comparisons = {name: comparison for name, (_, comparison) in rows.items() if name not in skipped}
    if not comparisons:
        raise InputError(next(iter(skipped.values())))
    if rank >= len(table):
        cause, remedy = "Each group has only one sample", "Add replicates"
        if next(iter(comparisons.values())).design:
            cause = f"The design has a coefficient for each of the {len(table)} samples"
            remedy += ", or leave out a term"
        raise InputError(f"{cause}: no residual degrees of freedom are left to measure the noise. {remedy}.")

    contrasts = contrasts if estimable.all() else contrasts[estimable]
    groups, group_names = model.groups(contrasts)
    return Design(
        model.matrix,
        contrasts,
        comparisons,
        groups,
        group_names,
        model.n_means,
        _recurring(question.blocks, used),
        used,
        {name: model.slopes[c.label] for name, c in comparisons.items() if c.label in model.slopes},
        [name for name, level in zip(rows, levels & estimable, strict=True) if level],
        skipped,
    )


class _Model:
    """A model matrix, and each target's weights on its columns."""

    def __init__(self, table: pd.DataFrame, question: Question) -> None:
        self.table, self.formula, self.steps = table, question.formula, question.steps
        self.slopes: dict[str, str] = {}
        compared = [getattr(target, "column", None) for target in question.targets.values()]
        self.factors = [column for column in dict.fromkeys(compared) if column is not None]
        self.sizes = {column: _sizes(table[column]) for column in self.factors}
        self._means: dict[tuple[Any, str], Floats] = {}

        self.n_means = 0
        if isinstance(self.formula, MainEffects) and len(set(compared)) == len(self.factors) == 1:
            # A mean for each group spares building a model matrix for each.
            self.matrix, self.names = self.formula.with_group_means(table, self.factors[0])
            self.positions = {level: at for at, level in enumerate(self.sizes[self.factors[0]])}
            self.n_means = len(self.positions)
        else:
            frame = self.formula.model_matrix(table)
            self.matrix, self.names = frame.to_numpy(dtype=float), list(frame.columns)
        if not (finite := np.isfinite(self.matrix[:, self.n_means :]).all(axis=0)).all():
            unusable = np.array(self.names[self.n_means :])[~finite]
            raise InputError(f"The design's {listing(unusable)} is not finite for some samples. Change it.")

    def absent(self, target: Levels) -> str | None:
        sizes = self.sizes[target.column]
        return next((level for level in (target.case, target.reference) if level not in sizes), None)

    def weighted(self, target: Weights) -> tuple[Floats, Comparison]:
        names = pd.Index(self.names)
        weights = target.on(names)
        label = describe(weights, names)
        if any(str(name) == label and column.nunique() > 2 for name, column in self.table.items()):
            variable, label = label, f"slope of {label}"
            self.slopes[label] = variable
        steps = baselines(self.table, names, weights)
        return weights, replace(self._comparison(label, *steps), design=str(self.formula))

    def between(self, target: Levels) -> tuple[Floats, Comparison]:
        """The model's mean with every sample made a case, minus that with every sample made a reference.

        This depends neither on how the factors are coded nor on the baselines of the others.
        """
        column, case, reference = target.column, target.case, target.reference
        sizes, steps = self.sizes[column], list[Step]()
        if self.n_means:
            weights = np.zeros(len(self.names))
            weights[[self.positions[case], self.positions[reference]]] = 1, -1
        else:
            differences = self._as(column, case) - self._as(column, reference)
            weights = differences.mean(axis=0)
            if (differences != differences[0]).any():
                steps.append(AveragedOverInteractions(str(column)))
        if len(sizes) > 2:
            steps.append(OtherGroupsFitted(listing([g for g in sizes if g not in (case, reference)], 5)))
        return weights, replace(
            self._comparison(f"{case} vs {reference}", *steps),
            case=case,
            reference=reference,
            n_case=sizes[case],
            n_reference=sizes[reference],
        )

    def groups(self, contrasts: Floats) -> tuple[Ints, list[str]]:
        """The samples by the levels of the factors that the contrasts involve."""
        table, factors = self.table, self.factors
        if not factors:
            involved = [name for name, used in zip(self.names, contrasts.any(axis=0), strict=True) if used]
            factors = [name for name in table if any(_involves(term, name) for term in involved)]
            factors = [
                name for name in factors if table[name].dtype == "category" or table[name].nunique() == 2
            ]
        if len(factors) == 1 and table[factors[0]].dtype == "category":
            labels = table[factors[0]].array
            return labels.codes.astype(np.intp), list(map(str, labels.categories))
        cells = [", ".join(map(_level_name, factors, row)) for row in table[factors].to_numpy(dtype=object)]
        codes, names = pd.factorize(np.array(cells, dtype=object))
        return codes, list(names)

    def _as(self, column: Any, level: str) -> Floats:
        at = self.table.copy()
        at[column] = pd.Categorical([level] * len(at), dtype=at[column].dtype)
        return self.formula.model_matrix(self.table, at).to_numpy(dtype=float)

    def _comparison(self, label: str, *steps: Step) -> Comparison:
        return Comparison(
            label,
            n_replicates=len(self.table),
            replicates="samples",
            design=str(self.formula) if self.table.shape[1] > 1 else None,
            steps=(*self.steps, *steps),
        )


def _rows(table: pd.DataFrame, used: Flags) -> pd.DataFrame:
    table = table[used].reset_index(drop=True)
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
    return table


def _sizes(labels: pd.Series) -> dict[str, int]:
    levels = labels.array.categories
    return dict(zip(levels, np.bincount(labels.array.codes, minlength=len(levels)).tolist(), strict=True))


def _involves(coefficient: str, column: Any) -> bool:
    # R writes a factor's name and its level as one word.
    return mentions(coefficient, column) or any(
        part.startswith(str(column)) for part in coefficient.split(":")
    )


def _level_name(column: Any, value: Any) -> str:
    return value if isinstance(value, str) else f"{column} = {value:g}"


def _recurring(blocks: pd.Series | None, used: Flags) -> Ints | None:
    if blocks is None:
        return None
    subjects, codes = np.unique(blocks.array.codes[used], return_inverse=True)
    return codes if len(subjects) < len(codes) else None
