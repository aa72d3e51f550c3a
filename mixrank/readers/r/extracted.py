"""From what `extract.R` took out of an R object to `Effects`, for the R package and rpy2 alike."""

from __future__ import annotations

import copy
import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.labels import find
from mixrank.core.study import Study
from mixrank.readers.dispatch import read_effects
from mixrank.readers.r import containers
from mixrank.readers.r.limma_fits import INTERCEPT, choose_coefficient, fit_effects
from mixrank.readers.r.r_formula import RFormula, bind_formula
from mixrank.readers.r.wire import plain, scalar

Options = dict[str, Any]


def extracted_effects(extracted: dict[str, Any], python_options: Options) -> Effects:
    """Estimate effects from the value of R's `extract_input`, with any options that never were in R."""
    parts = extracted["data"]
    given = {name: _option(name, value) for name, value in dict(extracted["options"]).items()}
    options = {name: value for name, value in (given | python_options).items() if value is not None}
    kind = scalar(parts["kind"])

    if kind == "fit":
        if unused := sorted(options.keys() - {"coef"}):
            raise InputError(
                f"`{unused[0]}` does not apply to a limma fit. Choose a column with `coef=`, after "
                "contrasts.fit() if the comparison is not one yet."
            )
        return fit_effects(parts, options.get("coef"))

    notes: tuple[str, ...] = ()
    if kind in ("study", "cells"):
        data, options, notes = _container(parts, options)
    else:
        data = plain(parts["value"])

    options |= _without_row_numbers(data, given)
    if isinstance(options.get("design"), dict):
        data, options = _with_formula(data, options)
    options |= _named_coefficient(data, options) | _contrast_weights(data, options)
    if not options.keys() & {"reference", "case", "contrast", "coef"}:
        # Only R's own factors count: pandas and AnnData sort their categories unasked.
        group = options.get("group")
        sheet = _samples_of(None if kind == "as is" else data, given)
        if "samples" not in python_options:
            options["reference"] = _first_level(
                group if isinstance(group, str) else given.get("group"), sheet
            )
    effects = read_effects(data, options)
    label = scalar(parts.get("label")) or effects.comparison.label
    comparison = replace(effects.comparison, label=label, notes=notes + effects.comparison.notes)
    return replace(effects, comparison=comparison)


def _option(name: str, value: Any) -> Any:
    """Labels and formulas stay as they came; other options become plain values."""
    if name in ("group", "sample") and getattr(value, "size", 0) > 1:
        return value
    if name != "contrast" and isinstance(value, pd.Series):
        value = value.array  # as in reference = labels[1], which keeps a name
    return value if name == "design" and isinstance(value, dict) else plain(value)


def _container(parts: dict[str, Any], options: Options) -> tuple[Any, Options, tuple[str, ...]]:
    """A `Study` or an AnnData, the options to read it with, and notes for the summary."""
    options, assay, notes = _stored_comparison(parts, options) | options, scalar(parts["layer"]), []
    if parts["design"] is not None and "design" not in options:
        notes.append("The design stored in the object was not used.")
    if scalar(parts["kind"]) == "cells":
        if "samples" in options:
            raise InputError(
                "Cells take their labels from the container, not from `samples`. Pass a "
                "SingleCellExperiment with that table as its colData."
            )
        replicates = {} if "sample" in options else {"replicates": "cells"}
        if replicates and assay != "counts":
            notes.append("Any logs were taken to be in base 2, as is usual in Bioconductor.")
        return containers.cells(parts), replicates | options | {"layer": assay}, tuple(notes)
    if scalar(parts["n_layers"]) > 1:
        notes.append(f"Read the assay {assay!r}.")
    return containers.study(parts), options | {"layer": None}, tuple(notes)


def _stored_comparison(parts: dict[str, Any], options: Options) -> Options:
    """The design or the grouping that a container holds, unless the call names one that replaces it."""
    design, group, contrast = parts["design"], options.get("group"), options.get("contrast")
    if design is not None and not options.keys() & {"design", "covariates"}:
        if isinstance(design, dict):
            if group is None or (isinstance(group, str) and group in design["names"]):
                return {"design": design}
        elif not options.keys() & {"group", "reference", "case"} and np.asarray(contrast).dtype.kind != "U":
            return {"design": design.reset_index(drop=True)}
    chosen = options.keys() & {"group", "design", "contrast", "coef"}
    return {} if chosen else {"group": scalar(parts["group"])}


def _without_row_numbers(data: Any, options: Options) -> Options:
    """A subset of a data.frame, and its model matrix, keep the old row numbers as names."""
    names, reset = _samples_of(data, {}).index.astype(str), {}
    for option in ("design", "samples"):
        if isinstance(frame := options.get(option), pd.DataFrame):
            rows = frame.index.astype(str)
            if rows.str.isdecimal().all() and not rows.isin(names).any():
                reset[option] = frame.reset_index(drop=True)
    return {} if names.empty else reset


def _with_formula(data: Any, options: Options) -> tuple[Any, Options]:
    """Bind an R formula to the samples, which gain any vectors that it finds in its environment."""
    from mixrank.readers.files.load import load, load_samples

    if isinstance(data, str):
        data = load(data, sheet=options.get("sheet"), matrix=True)
        options = options | {"sheet": None}
    if isinstance(options.get("samples"), str | os.PathLike):
        options = options | {"samples": load_samples(options["samples"])}
    # Beside a sheet, a vector could follow either its order or the matrix's.
    formula = options["design"] | ({"nearby": {}} if "samples" in options else {})
    known = _samples_of(data, options)
    design, samples = bind_formula(formula, known, options.get("sample"))
    options = options | {"design": design}
    if samples.shape == known.shape:
        return data, options
    if isinstance(data, pd.DataFrame):
        return data, options | {"samples": samples}
    if isinstance(data, Study):
        return replace(data, samples=samples), options
    adata = copy.copy(data)
    adata.obs = samples
    return adata, options


def _named_coefficient(data: Any, options: Options) -> Options:
    """The name of a design's coefficient that is given by its number, or is the only one."""
    coef = options.get("coef")
    unchosen = not options.keys() & {"coef", "contrast", "group", "reference", "case"}
    if (unchosen or str(coef).isdecimal()) and (names := _coefficients(data, options)):
        return {"coef": names[choose_coefficient(names, coef)]}
    return {}


def _contrast_weights(data: Any, options: Options) -> Options:
    """A column of makeContrasts(): by name where its names are the design's, or else in order as in limma."""
    contrast = options.get("contrast")
    if not isinstance(contrast, pd.DataFrame) or contrast.shape[1] != 1:
        return {}
    weights = contrast.iloc[:, 0].rename({"Intercept": INTERCEPT})
    named = weights.index.is_unique and weights.index.isin(_coefficients(data, options)).all()
    return {"contrast": weights.to_dict() if named else weights.to_numpy()}


def _coefficients(data: Any, options: Options) -> list[str]:
    """The columns of a design that R made."""
    design = options.get("design")
    if isinstance(design, RFormula):
        design = design.model_matrix(_samples_of(data, options))
    return list(design) if isinstance(design, pd.DataFrame) else []


def _first_level(group: Any, samples: pd.DataFrame) -> str | None:
    """As everywhere in R, the first of a factor's two levels is its reference."""
    labels = samples.get(find(samples.columns, group)) if isinstance(group, str) else group
    if not isinstance(getattr(labels, "dtype", None), pd.CategoricalDtype):
        return None
    levels = pd.Categorical(labels).remove_unused_categories().categories
    return levels[0] if len(levels) == 2 else None


def _samples_of(data: Any, options: Options) -> pd.DataFrame:
    if isinstance(options.get("samples"), pd.DataFrame):
        return options["samples"]
    if isinstance(data, Study):
        return pd.DataFrame(index=data.values.columns) if data.samples is None else data.samples
    if isinstance(data, pd.DataFrame):
        return pd.DataFrame(index=data.select_dtypes("number").columns)
    return getattr(data, "obs", pd.DataFrame())
