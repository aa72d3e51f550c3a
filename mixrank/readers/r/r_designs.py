"""R's ways to state a design and a contrast, as the options that a Python caller would pass."""

from __future__ import annotations

import copy
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.labels import find, listing
from mixrank.core.study import Study
from mixrank.design.formula import check_expansion
from mixrank.readers.r.limma_fits import INTERCEPT, choose_coefficient, choose_coefficients
from mixrank.readers.r.r_formula import RFormula, bind_formula
from mixrank.readers.r.wire import scalar

Options = dict[str, Any]


def samples_of(data: Any, options: Options) -> pd.DataFrame:
    if isinstance(options.get("samples"), pd.DataFrame):
        return options["samples"]
    if isinstance(data, Study):
        return pd.DataFrame(index=data.values.columns) if data.samples is None else data.samples
    if isinstance(data, pd.DataFrame):
        return pd.DataFrame(index=data.select_dtypes("number").columns)
    return getattr(data, "obs", pd.DataFrame())


def without_row_numbers(data: Any, options: Options) -> Options:
    """A subset of a data.frame, and its model matrix, keep the old row numbers as names."""
    names, reset = samples_of(data, {}).index.astype(str), {}
    for option in ("design", "samples"):
        if isinstance(frame := options.get(option), pd.DataFrame):
            rows = frame.index.astype(str)
            if rows.str.isdecimal().all() and not rows.isin(names).any():
                reset[option] = frame.reset_index(drop=True)
    return {} if names.empty else reset


def with_formula(data: Any, options: Options) -> tuple[Any, Options]:
    """Bind an R formula to the samples, which gain any vectors that it finds in its environment."""
    text = scalar(options["design"]["text"])
    check_expansion(re.sub(r"`[^`]*`", "name", text.removeprefix("~")), text)
    formula = options["design"] | options["design"]["read"]()
    if "samples" in options:  # Beside a sheet, a vector could follow either its order or the matrix's.
        formula["nearby"] = {}
    if (block := scalar(formula["block"])) is not None:
        if not np.array_equal(options.get("block", block), block):
            raise InputError(f"The design has (1 | {block}), and `block` names other subjects. Give one.")
        options = options | {"block": block}
    design, samples = bind_formula(formula, samples_of(data, options), options.get("sample"))
    return _with_samples(data, options | {"design": design}, samples)


def with_block_column(data: Any, options: Options) -> tuple[Any, Options]:
    """As in lmFit(), `block` may be a subject for each sample."""
    samples, subjects = samples_of(data, options), options["block"]
    if "samples" in options or len(subjects) != len(samples):
        raise InputError(
            "`block` must name a column of the samples, or, without `samples`, hold one subject for each of "
            f"the {len(samples):,} samples; got {len(subjects):,} values."
        )
    if isinstance(subjects, pd.Series):
        by_name = subjects.index.is_unique and samples.index.isin(subjects.index).all()
        subjects = (subjects[samples.index] if by_name else subjects).array
    name = "block" + "_" * sum(str(column).lower().startswith("block") for column in samples)
    return _with_samples(data, options | {"block": name}, samples.assign(**{name: subjects}))


def _with_samples(data: Any, options: Options, samples: pd.DataFrame) -> tuple[Any, Options]:
    if samples.shape == samples_of(data, options).shape:
        return data, options
    if isinstance(data, pd.DataFrame):
        return data, options | {"samples": samples}
    if isinstance(data, Study):
        return replace(data, samples=samples), options
    adata = copy.copy(data)
    adata.obs = samples
    return adata, options


def named_coefficients(data: Any, options: Options, many: bool) -> Options:
    """The names of a design's coefficients that are given by number, or need no choosing."""
    coef = options.get("coef")
    unchosen = not options.keys() & {"coef", "contrast", "contrasts", "group", "reference", "case"}
    several = many and (isinstance(coef, list) or (unchosen and "within" not in options))
    if not (several or unchosen or str(coef).isdecimal()) or not (names := _coefficients(data, options)):
        return {}
    if not several:
        return {"coef": names[choose_coefficient(names, coef)]}
    if coef is None:
        raise InputError(
            "Say what to compare: groups with `group` and `reference=`, or the design's `contrasts=`, or "
            f"several of its coefficients with `coef=`. They are {listing(names, 20)}."
        )
    chosen = [names[column] for column in choose_coefficients(names, coef)]
    return {"coef": None, "contrasts": {name: {name: 1} for name in chosen}}


def contrast_weights(data: Any, options: Options) -> Options:
    """Columns of makeContrasts(): by name where its rows are the design's, or else in order as in limma."""

    def columns(matrix: pd.DataFrame) -> dict[str, Any]:
        if not matrix.columns.is_unique:
            raise InputError(f"Each contrast needs a name of its own, but they are {listing(matrix, 20)}.")
        matrix = matrix.rename({"Intercept": INTERCEPT})
        named = matrix.index.is_unique and matrix.index.isin(_coefficients(data, options)).all()
        return {str(name): one.to_dict() if named else one.to_numpy() for name, one in matrix.items()}

    if isinstance(contrasts := options.get("contrasts"), pd.DataFrame):
        return {"contrasts": columns(contrasts)}
    if isinstance(contrast := options.get("contrast"), pd.DataFrame):
        first, *others = columns(contrast).values()
        if others:
            raise InputError(
                f"`contrast` has {len(others) + 1} columns. Pass one, or pass all as `contrasts` to "
                "`rank_many`."
            )
        return {"contrast": first}
    return {}


def _coefficients(data: Any, options: Options) -> list[str]:
    """The columns of a design that R made."""
    design = options.get("design")
    if isinstance(design, RFormula):
        design = design.model_matrix(samples_of(data, options))
    return list(design) if isinstance(design, pd.DataFrame) else []


def first_level(group: Any, samples: pd.DataFrame) -> str | None:
    """As everywhere in R, the first of a factor's two levels is its reference."""
    labels = samples.get(find(samples.columns, group)) if isinstance(group, str) else group
    if not isinstance(getattr(labels, "dtype", None), pd.CategoricalDtype):
        return None
    levels = pd.Categorical(labels).remove_unused_categories().categories
    return levels[0] if len(levels) == 2 else None
