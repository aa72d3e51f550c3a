"""Read each variable of a design as categories or as a measurement.

Only the numbers choose between the two. A name such as "batch" can confirm that recurring whole numbers are
labels, or cast doubt on a slope; so another name gives the same model, or a question.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.errors import InputError
from mixrank.core.identifiers import plain_name
from mixrank.core.labels import fold, listing, spell, tidy_labels
from mixrank.core.numbers import parse_numbers
from mixrank.core.steps import Step
from mixrank.core.steps.designing import NumbersRead, SpellingsMerged
from mixrank.design.contrasts import Target, Weights
from mixrank.design.formula import Formula, MainEffects, TextFormula

_LABELS = re.compile(
    r"(animal|batch|block|cage|chip|donor|individual|lane|litter|mouse|pair|patient|plate|rep|replicate|run"
    r"|site|subject)(id|no|number)?|id"
)
_NUMBER_START = re.compile(r"\s*[-+.]*\d")


def read_variables(
    columns: dict[Any, pd.Series],
    formula: Formula,
    compared: dict[Any, pd.Series],
    targets: Collection[Target],
    subjects: pd.Series | None,
) -> tuple[dict[Any, Any], tuple[Step, ...]]:
    """Each column as a Categorical or as floats. Those `compared` are read already."""
    if isinstance(formula, MainEffects) and not formula.intercept:
        return {name: column.to_numpy() for name, column in columns.items()}, ()
    in_r = not isinstance(formula, MainEffects | TextFormula)
    weighted = [target for target in targets if isinstance(target, Weights)]
    read, undeclared, steps = {}, [], list[Step]()
    for name, raw in columns.items():
        function = None if name in compared else _enclosing_function(formula, name)
        if name in compared:
            read[name] = compared[name]
        elif any(target.column == name for target in weighted) or (function in ("C", "factor") and not in_r):
            read[name] = tidy_labels(raw)
        else:
            read[name] = raw if in_r else _read_covariate(raw)
        if read[name].dtype.kind in "iuf" and not (function or any(t.is_slope_of(name) for t in weighted)):
            undeclared.append(name)
        elif isinstance(read[name].dtype, pd.CategoricalDtype) and _merged_spellings(raw, read[name]):
            steps.append(SpellingsMerged(str(name)))

    units = [column for name, column in read.items() if column.dtype.kind == "O" and name not in compared]
    units += [] if subjects is None else [subjects]
    for name in undeclared:
        if read[name].nunique() <= 2:  # Either reading gives the same fit.
            continue
        labelled = bool(_LABELS.fullmatch(plain_name(name)))
        measured = _is_measured(_once_each(read[name], units))
        coded = labelled and not measured
        if not in_r and (coded or any(_numbers_pairs(read[name], groups) for groups in compared.values())):
            read[name] = tidy_labels(read[name])
            steps.append(NumbersRead(str(name), read[name].nunique()))
        elif measured and not labelled:
            steps.append(NumbersRead(str(name), 0))
        else:
            raise InputError(
                f"Are the numbers in {name!r} ({listing(np.unique(read[name].dropna()), 4)}) labels, like "
                f"batches, or a measurement, like a dose? In the design or the covariates, write "
                f"factor({name}) for labels, or I({name}) for a slope."
            )
    return {name: _array(column) for name, column in read.items()}, tuple(steps)


def holds_labels(column: pd.Series) -> bool:
    return bool(_read_covariate(column).dtype == "category")


def _array(column: pd.Series) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _merged_spellings(raw: pd.Series, tidy: pd.Series) -> bool:
    spellings = set(map(spell, pd.unique(raw.to_numpy()[tidy.array.codes >= 0])))
    return len(set(map(fold, spellings))) == len(tidy.array.categories) < len(spellings)


def _enclosing_function(formula: Formula, column: Any) -> str | None:
    """The function that a column stands in, as in log(dose) or C(batch), which then says what it is."""
    arguments = r"(?:[^()]|\([^()]*\))*?(?:[\w.]+\()*"
    pattern = rf"([\w.]+)\({arguments}(?<![\w.])(?i:{re.escape(spell(column))})(?![\w.])"
    found = re.search(pattern, str(formula))
    return found[1] if found else None


def _read_covariate(column: pd.Series) -> pd.Series:
    """The column as numbers if it holds any, or else as tidied categories."""
    declared = column.dtype.kind in "bmM" or isinstance(column.dtype, pd.CategoricalDtype)
    if declared or not any(_NUMBER_START.match(str(value)) for value in column.tolist()):
        return tidy_labels(column)
    numbers, text = parse_numbers(column)
    if text.empty:
        return numbers.where(np.isfinite(numbers))
    if numbers.count() > len(text) and (numbers.nunique() > 5 or numbers.nunique() == numbers.count()):
        raise InputError(
            f"The samples' column {column.name!r} has text among its numbers: {listing(text.unique())}. "
            f"Leave unknown values empty, or write factor({column.name}) if these are labels."
        )
    return tidy_labels(column)


def _numbers_pairs(numbers: pd.Series, groups: pd.Series) -> bool:
    """Whether the numbers count off four or more sets of samples, each with one sample from each group."""
    values, n_groups = numbers.to_numpy(), len(groups.array.categories)
    n_sets = len(values) // n_groups
    in_order = values[np.lexsort((values, groups.array.codes))]
    balanced = (np.bincount(groups.array.codes + 1)[1:] == n_sets).all()
    return bool(
        n_sets >= 4 and balanced and np.array_equal(in_order, np.tile(np.arange(n_sets) + 1, n_groups))
    )


def _once_each(numbers: pd.Series, units: list[pd.Series]) -> Floats:
    """The known values; only one for each subject or level, if it has only one, as with a patient's age."""
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    known = ~np.isnan(values)
    for unit in units:
        pairs = np.unique(np.column_stack([pd.factorize(unit)[0], values])[known], axis=0)
        if len(pairs) == len(np.unique(pairs[:, 0])):
            return pairs[:, 1]
    return values[known]


def _is_measured(values: Floats) -> bool:
    """Whether numbers cannot well be codes, which are whole and recur because samples share them.

    A slope through batch 1, 2 and 3 would leave the batches unadjusted, so doubt counts against.
    """
    levels, sizes = np.unique(values, return_counts=True)
    if (levels % 1).any() or sizes[sizes > 1].sum() <= len(values) / 2:
        return True
    if len(levels) < 10 or levels[0] in (0, 1):
        return False
    # Rounded measurements, such as ages, recur by chance: a number's count then differs from the next
    # number's as two Poisson counts do. Codes are far more even, or far more clumped.
    adjacent = (sizes[:-1] * sizes[1:])[np.diff(levels) == 1].sum()
    tied = (sizes * (sizes - 1)).sum()
    unevenness = (sizes @ sizes - adjacent - (sizes[0] ** 2 + sizes[-1] ** 2) / 2) / len(values)
    return bool(unevenness > 0.4 and tied < 2 * adjacent)
