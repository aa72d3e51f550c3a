"""From a sample sheet and a question to the linear model that answers it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags, Floats
from mixrank.core.comparison import Comparison
from mixrank.core.errors import InputError
from mixrank.core.labels import listing, match_column
from mixrank.design.contrasts import Levels, Weights, describe
from mixrank.design.explain import baselines, obstacle
from mixrank.design.formula import Formula, MainEffects, TextFormula
from mixrank.design.variables import read_variables
from mixrank.linear.basis import LinearModel, linear_model


@dataclass(frozen=True, eq=False)
class Design:
    model: LinearModel
    used: Flags
    """The samples that have every variable."""
    lacking: list[Any]
    """The variables that the other samples lack."""
    comparison: Comparison
    """All but the source and the units, which depend on the values."""
    slope: str | None = None
    """The variable for one unit of which the effect is given."""


def choose_formula(
    samples: pd.DataFrame, design: Any, group: Any, covariates: Any, target: Levels | Weights | None
) -> Formula:
    """The design if there is one, or else the sum of the covariates and what is compared."""
    if isinstance(covariates, pd.Series | pd.DataFrame):
        raise TypeError(
            "`covariates` takes the names of columns. Pass their values in a sheet, as `samples=`."
        )
    if design is not None:
        if covariates is not None and len(covariates):
            raise InputError("Pass `design` or `covariates`, not both: add the covariates to the design.")
        if isinstance(design, str):
            return TextFormula(design, samples)
        if not hasattr(design, "model_matrix"):
            raise TypeError(f"`design` must be a formula or a model matrix, not a {type(design).__name__}.")
        return design
    names = [covariates] if isinstance(covariates, str) else [] if covariates is None else list(covariates)
    if isinstance(target, Levels):
        names.append(target.column)
    elif target is not None and target.names:
        names += [name for name in samples.columns if target.mentions(name)] or target.names
    if group is not None:
        names.append(group)
    return MainEffects(list(dict.fromkeys(match_column(samples, name) for name in names)))


def build_design(samples: pd.DataFrame, formula: Formula, target: Levels | Weights | None) -> Design:
    if target is None:
        raise InputError(
            "Say what to compare: two groups with `group` and `reference=`, or with `contrast=` as column, "
            f"case and reference; or a slope with `coef=`. The columns are {listing(samples.columns, 20)}."
        )
    table, target, notes = read_variables(samples, formula, target)
    used = table.notna().all(axis=1).to_numpy()
    lacking = list(table.columns[table.isna().any()])
    if not used.any():
        raise InputError(f"Every sample lacks a value for {' or '.join(map(repr, lacking))}. Fill them in.")
    table = table[used].reset_index(drop=True)
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()

    matrix = formula.model_matrix(table)
    if (unusable := matrix.columns[~np.isfinite(matrix).all()]).size:
        raise InputError(f"The design's {listing(unusable)} is not finite for some samples. Change it.")
    slope = None
    if isinstance(target, Levels):
        weights, comparison = _between_levels(table, formula, target, lacking)
    else:
        weights = target.on(matrix.columns)
        label = describe(weights, matrix.columns)
        if any(str(name) == label and column.nunique() > 2 for name, column in table.items()):
            slope, label = label, f"slope of {label}"
        comparison = Comparison(label, design=str(formula), notes=baselines(table, matrix.columns, weights))

    model = linear_model(matrix.to_numpy(dtype=float), weights) if weights.any() else None
    if model is None:
        raise InputError(f"Cannot estimate {comparison.label}: {obstacle(table, matrix, weights, target)}")
    if model.residual_df < 1:
        cause, remedy = "Each group has only one sample", "Add replicates"
        if comparison.design:
            cause = f"The design has a coefficient for each of the {len(table)} samples"
            remedy += ", or leave out a term"
        raise InputError(f"{cause}: no residual degrees of freedom are left to measure the noise. {remedy}.")
    notes += comparison.notes
    comparison = replace(comparison, n_replicates=len(table), replicates="samples", notes=tuple(notes))
    return Design(model, used, lacking, comparison, slope)


def _between_levels(
    table: pd.DataFrame, formula: Formula, target: Levels, lacking: list[Any]
) -> tuple[Floats, Comparison]:
    """The model's mean with every sample made a case, minus that with every sample made a reference.

    This depends neither on how the factors are coded nor on the baselines of the others.
    """
    labels = table[target.column]
    sizes = labels.value_counts()
    rows = []
    for level in (target.case, target.reference):
        if level not in sizes.index:
            raise InputError(f"No sample of {level!r} is left: each lacks a value among {listing(lacking)}.")
        at = table.copy()
        at[target.column] = pd.Categorical([level] * len(table), dtype=labels.dtype)
        rows.append(formula.model_matrix(table, at).to_numpy(dtype=float))
    differences = rows[0] - rows[1]

    notes = []
    if (differences != differences[0]).any():
        notes.append(f"The effect of {target.column!r} has interactions, and is averaged over the samples.")
    if len(others := labels.cat.categories.drop([target.case, target.reference])):
        notes.append(f"The other groups help to estimate the variances: {listing(others, 5)}.")
    return differences.mean(axis=0), Comparison(
        f"{target.case} vs {target.reference}",
        case=target.case,
        reference=target.reference,
        n_case=int(sizes[target.case]),
        n_reference=int(sizes[target.reference]),
        design=str(formula) if table.shape[1] > 1 else None,
        notes=tuple(notes),
    )
