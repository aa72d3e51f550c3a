"""Read each variable of a design as categories or as a measurement."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.labels import fold, listing, spell, tidy_labels
from mixrank.core.numbers import parse_numbers
from mixrank.core.steps import Note, Step
from mixrank.core.steps.designing import SpellingsMerged
from mixrank.design.contrasts import Target, Weights
from mixrank.design.formula import Formula, MainEffects, TextFormula

_CODES = re.compile(
    r"animal|batch|block|cage|chip|cluster|cohort|donor|experiment|family|flowcell|id|indiv(idual)?|lane|line"
    r"|litter|mouse|pair|participant|patient|plate|pool|rep(licate)?|run|site|slide|subj(ect)?"
)
_MEASURES = re.compile(
    r"age|bmi|conc(entration)?|count|depth|dose|height|order|pc|ph|pmi|rin|score|size|sv"
    r"|temp(erature)?|time|weight"
)


def read_variables(
    given: dict[Any, pd.Series], formula: Formula, compared: dict[Any, pd.Series], targets: Collection[Target]
) -> tuple[pd.DataFrame, tuple[Step, ...]]:
    """The formula's variables as categories or floats. Those `compared` are read already."""
    if isinstance(formula, MainEffects) and not formula.intercept:
        return pd.DataFrame(given), ()
    in_r = not isinstance(formula, MainEffects | TextFormula)
    columns, steps = {}, list[Step]()
    for name, raw in given.items():
        function = _enclosing_function(formula, name)
        stated = function or any(isinstance(t, Weights) and t.is_slope_of(name) for t in targets)
        if name in compared:
            column = compared[name]
        else:
            column = (
                raw if in_r else tidy_labels(raw) if function in ("C", "factor") else _read_covariate(raw)
            )
        if column.dtype.kind in "iuf" and not stated and _holds_codes(column):
            column, note = _read_codes(column, in_r)
            steps.append(Note(note))
        elif column.dtype == "category" and _merged_spellings(raw, column):
            steps.append(SpellingsMerged(str(name)))
        columns[name] = column
    return pd.DataFrame(columns), tuple(steps)


def holds_labels(column: pd.Series) -> bool:
    return bool(_read_covariate(column).dtype == "category")


def _read_codes(numbers: pd.Series, in_r: bool) -> tuple[pd.Series, str]:
    """Numbers that look like codes, as categories. An R formula keeps R's meaning, or is refused."""
    name, found = numbers.name, f"The numbers in {numbers.name!r}"
    if not in_r:
        remedy = f"for a slope, write I({name}) in the design"
        return tidy_labels(numbers), f"{found} were read as {numbers.nunique()} categories; {remedy}."
    if _name_says_codes(numbers):
        raise InputError(
            f"{found} look like labels. Write factor({name}) in the design, or I({name}) for a slope."
        )
    return numbers, f"{found} were fitted as a slope; for categories, write factor({name}) in the design."


def _merged_spellings(raw: pd.Series, tidy: pd.Series) -> bool:
    spellings = set(map(spell, raw[tidy.notna()].unique()))
    return len(set(map(fold, spellings))) == tidy.nunique() < len(spellings)


def _enclosing_function(formula: Formula, column: Any) -> str | None:
    """The function that a column stands in, as in log(dose) or C(batch), which then says what it is."""
    arguments = r"(?:[^()]|\([^()]*\))*?(?:[\w.]+\()*"
    pattern = rf"([\w.]+)\({arguments}(?<![\w.])(?i:{re.escape(spell(column))})(?![\w.])"
    found = re.search(pattern, str(formula))
    return found[1] if found else None


def _read_covariate(column: pd.Series) -> pd.Series:
    """The column as numbers if it holds any, or else as tidied categories."""
    if column.dtype.kind in "bmM" or isinstance(column.dtype, pd.CategoricalDtype):
        return tidy_labels(column)
    numbers, text = parse_numbers(column)
    if text.empty and not any(isinstance(value, bool | np.bool_) for value in column):
        return numbers.where(np.isfinite(numbers))
    if numbers.count() > len(text) and numbers.nunique() > 5 and not _name_says_codes(column):
        raise InputError(
            f"The samples' column {column.name!r} has text among its numbers: {listing(text.unique())}. "
            "Leave unknown values empty, or make the column a Categorical."
        )
    return tidy_labels(column)


def _holds_codes(numbers: pd.Series) -> bool:
    """Whether numbers only name groups of samples, as batch 1, 2 and 3 do.

    A slope through such codes would leave the batches unadjusted. The opposite mistake only costs
    degrees of freedom, since categories can follow any slope.
    """
    sizes = numbers.value_counts()
    if len(sizes) <= 2:
        return False
    values = sizes.index.to_numpy(dtype=float)
    whole, repeated = (values % 1 == 0).all(), (sizes > 1).mean()
    if (named := _name_says_codes(numbers)) is not None:
        return bool(named and (whole or repeated >= 0.8))
    consecutive = np.ptp(values) == len(values) - 1
    return bool(whole and repeated >= (0.3 if consecutive else 0.8))


def _name_says_codes(column: pd.Series) -> bool | None:
    """The last telling word decides, as in "patient_age" and "PatientID"."""
    for word in reversed(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(column.name))):
        if _CODES.fullmatch(word.lower()) or _MEASURES.fullmatch(word.lower()):
            return bool(_CODES.fullmatch(word.lower()))
    return None
