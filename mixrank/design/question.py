"""`Question`: what is asked of a sample sheet, with its columns read and its labels found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.labels import choose_levels, find, listing, match_column, tidy_labels
from mixrank.core.steps import Step
from mixrank.design.contrasts import EachLevel, Levels, Target, Weights
from mixrank.design.formula import Formula, MainEffects, TextFormula
from mixrank.design.variables import holds_labels, read_variables


@dataclass(frozen=True, eq=False)
class Question:
    table: pd.DataFrame
    """For each sample, the formula's variables as categories or floats."""
    formula: Formula
    targets: dict[str, Target]
    """What to estimate, by name. Levels are spelt as in `table`."""
    blocks: pd.Series | None
    """Each sample's subject, as categories."""
    steps: tuple[Step, ...]


def choose_formula(samples: pd.DataFrame, design: Any, group: Any, covariates: Any, *targets: Any) -> Formula:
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
    for target in targets:
        if isinstance(target, Levels | EachLevel):
            names.append(target.column)
        elif target is not None and target.names:
            mentioned = [name for name in samples.columns if target.mentions(name)]
            names += mentioned or ([] if group is not None else target.names)
    if group is not None:
        names.append(group)
    return MainEffects(list(dict.fromkeys(match_column(samples, name) for name in names)))


def ask(
    samples: pd.DataFrame,
    asked: Mapping[str, Target | EachLevel | None],
    *,
    design: Any,
    group: Any,
    covariates: Any,
    block: Any,
) -> Question:
    """A target without a name is named after its case."""
    samples = samples.reset_index(drop=True)
    formula = choose_formula(samples, design, group, covariates, *asked.values())
    given = {name: samples[match_column(samples, name)] for name in formula.variables}
    compared: dict[Any, pd.Series] = {}
    targets: dict[str, Target] = {}
    for name, target in asked.items():
        if target is None:
            raise InputError(
                "Say what to compare: two groups with `group` and `reference=`, or with `contrast=` as "
                "column, case and reference; or a slope with `coef=`. "
                f"The columns are {listing(samples, 20)}."
            )
        if isinstance(target, Weights):
            target = _factor_as_levels(target, formula, given)
        if isinstance(target, Weights):
            targets[name] = target
            continue
        _check_compared(target.column, formula)
        compared[target.column], found = _find_levels(given[target.column], target)
        targets |= {name or levels.case: levels for levels in found}
    table, steps = read_variables(given, formula, compared, targets.values())
    return Question(table.reindex(samples.index), formula, targets, _blocks(samples, formula, block), steps)


def _factor_as_levels(target: Weights, formula: Formula, given: dict[Any, pd.Series]) -> Target:
    """`coef="sex"` asks for the two levels of that column."""
    if target.single and isinstance(formula, MainEffects | TextFormula):
        name = find(given, target.single)
        if name is not None and holds_labels(given[name]):
            return Levels(name, None, None)
    return target


def _check_compared(column: Any, formula: Formula) -> None:
    if isinstance(formula, MainEffects) and not formula.intercept:
        raise InputError(
            "A model matrix has no groups to name. Pass `coef`, or a weight for each of its columns as "
            "`contrast`; or write `design` as a formula."
        )
    if column not in formula.variables:
        raise InputError(f"The design ({formula}) lacks {column!r}, the column to compare. Add it.")


def _find_levels(labels: pd.Series, target: Levels | EachLevel) -> tuple[pd.Series, list[Levels]]:
    if isinstance(target, Levels):
        tidy, case, reference = choose_levels(labels, target.case, target.reference)
        return tidy, [Levels(target.column, case, reference)]
    raise NotImplementedError


def _blocks(samples: pd.DataFrame, formula: Formula, block: Any) -> pd.Series | None:
    if block is None:
        return None
    if not isinstance(block, str):
        raise TypeError(f"`block` must name a column of the samples, not be a {type(block).__name__}.")
    return tidy_labels(samples[match_column(samples, block)])
