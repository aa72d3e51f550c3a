"""`Question`: what is asked of a sample sheet, with its columns read and its labels found."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags
from mixrank.core.errors import InputError
from mixrank.core.labels import choose_cases, choose_levels, find, listing, match_column, tidy_labels
from mixrank.core.steps import Step
from mixrank.design.contrasts import EachLevel, Levels, Target, Weights
from mixrank.design.formula import Formula, MainEffects, TextFormula
from mixrank.design.given import Given
from mixrank.design.repeats import agreed
from mixrank.design.variables import holds_labels, read_variables


@dataclass(frozen=True, eq=False)
class Question:
    variables: dict[Any, Any]
    """The formula's variables, each a Categorical or an array of floats."""
    formula: Formula
    targets: dict[str, Target]
    """What to estimate, by name. Levels are spelt as in `variables`."""
    subjects: pd.Categorical | None
    strata: pd.Categorical | None
    complete: Flags
    """The samples that have a value for all of these."""
    lacking: str
    """What the other samples lack, for a message."""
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
            return TextFormula(design, samples).simplest()
        if not hasattr(design, "model_matrix"):
            raise TypeError(f"`design` must be a formula or a model matrix, not a {type(design).__name__}.")
        return design
    names = [covariates] if isinstance(covariates, str) else [] if covariates is None else list(covariates)
    for target in targets:
        if target is not None and target.column is not None:
            names.append(target.column)
        elif isinstance(target, Weights) and target.names:
            mentioned = [name for name in samples.columns if target.mentions(name)]
            names += mentioned or ([] if group is not None else target.names)
    if group is not None:
        names.append(group)
    terms: dict[Any, str] = {}
    for name in dict.fromkeys(names):
        declared = find(samples.columns, name) is None and re.fullmatch(
            r"(C|factor|I)\(`?(.+?)`?\)", str(name)
        )
        column = match_column(samples, declared[2] if declared else name)
        terms.setdefault(column, f"{declared[1]}({column})" if declared else str(column))
    return MainEffects(list(terms), text="~ " + " + ".join(terms.values()))


def ask(
    samples: pd.DataFrame, asked: Mapping[str, Target | EachLevel], given: Given, known_block: str | None
) -> Question:
    """A target without a name is named after its case. `known_block` is the reader's, and gives way."""
    formula = choose_formula(samples, given.design, given.group, given.covariates, *asked.values())
    block = _block(samples, formula, given.block, known_block)
    within = None if given.within is None else match_column(samples, given.within)
    columns = {name: agreed(samples[match_column(samples, name)]) for name in formula.variables}
    subjects, strata = (
        None if name is None else tidy_labels(agreed(samples[name])) for name in (block, within)
    )

    compared: dict[Any, pd.Series] = {}
    targets: dict[str, Target] = {}
    for name, target in asked.items():
        if isinstance(target, Weights):
            target = _factor_as_levels(target, formula, columns)
        if target.column is not None:
            _check_compared(target.column, formula, within)
        if isinstance(target, Weights):
            targets[name] = target
        else:
            compared[target.column], found = _find_levels(columns[target.column], target)
            targets |= {name or levels.case: levels for levels in found}
    variables, steps = read_variables(columns, formula, compared, targets.values(), subjects)

    needed = variables | {column.name: column.array for column in (subjects, strata) if column is not None}
    missing = {name: pd.isna(values) for name, values in needed.items()}
    complete = ~np.any([np.zeros(len(samples), dtype=bool), *missing.values()], axis=0)
    lacking = " or ".join(repr(name) for name, flags in missing.items() if flags.any())
    if not complete.any():
        raise InputError(f"Every sample lacks a value for {lacking}. Fill them in.")
    if lacking:
        variables = {name: _among(values, complete) for name, values in variables.items()}
    subjects, strata = (None if column is None else column.array for column in (subjects, strata))
    return Question(variables, formula, targets, subjects, strata, complete, lacking, steps)


def _block(samples: pd.DataFrame, formula: Formula, block: Any, known: str | None) -> Any:
    """The column that names the subjects of a random effect, or None."""
    named = {match_column(samples, name) for name in (block, getattr(formula, "block", None)) if name}
    if len(named) > 1:
        raise InputError(
            f"There can be one random effect, but {listing(sorted(named))} are named. Choose one."
        )
    if not named:
        column = None if known is None else match_column(samples, known)
        return None if column in formula.variables else column
    (column,) = named
    if column in formula.variables:
        raise InputError(
            f"{column!r} is both the block and a term of the design ({formula}). Leave it out of one: a "
            "block names the subjects that gave several samples."
        )
    return column


def _factor_as_levels(target: Weights, formula: Formula, columns: dict[Any, pd.Series]) -> Target:
    """`coef="sex"` asks for the two levels of that column."""
    if target.single and isinstance(formula, MainEffects | TextFormula):
        name = find(columns, target.single)
        if name is not None and holds_labels(columns[name]):
            return Levels(name, None, None)
    return target


def _check_compared(column: Any, formula: Formula, within: Any) -> None:
    if isinstance(formula, MainEffects) and not formula.intercept:
        raise InputError(
            "A model matrix has no groups to name. Pass `coef`, or a weight for each of its columns as "
            "`contrast`; or write `design` as a formula."
        )
    if column not in formula.variables:
        raise InputError(f"The design ({formula}) lacks {column!r}, the column to compare. Add it.")
    if column == within:
        raise InputError(f"{column!r} cannot be compared within itself. Name another column as `within`.")


def _find_levels(labels: pd.Series, target: Levels | EachLevel) -> tuple[pd.Series, list[Levels]]:
    if isinstance(target, EachLevel):
        tidy, cases, reference = choose_cases(labels, target.cases, target.reference)
    elif target.case is not None and target.reference is not None:
        tidy, cases, reference = choose_cases(labels, [target.case], target.reference)
    else:
        tidy, case, reference = choose_levels(labels, target.case, target.reference)
        cases = [case]
    return tidy, [Levels(target.column, case, reference) for case in cases]


def _among(values: Any, kept: Flags) -> Any:
    """A factor without the levels that only other samples have, lest one of those be its baseline."""
    if not isinstance(values, pd.Categorical):
        return values
    return values.set_categories(values[kept].remove_unused_categories().categories)
