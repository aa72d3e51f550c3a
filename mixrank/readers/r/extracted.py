"""What `extract.R` took out of a call, as the data and the options that a Python caller would pass."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.steps import Step
from mixrank.core.steps.bioconductor import AssayRead, StoredDesignUnused
from mixrank.readers.r import containers, r_designs
from mixrank.readers.r.limma_fits import fit_effect_set, fit_effects
from mixrank.readers.r.r_designs import Options, samples_of
from mixrank.readers.r.wire import plain, scalar
from mixrank.readers.tables import object_effects

_LABELS = ("group", "sample", "block", "within")


def r_options(extracted: dict[str, Any]) -> Options:
    """The options that were given in R. Labels and formulas stay as they came; others become plain values."""
    options = {name: _option(name, value) for name, value in dict(extracted["options"]).items()}
    return {name: value for name, value in options.items() if value is not None}


def translate(
    parts: dict[str, Any], from_r: Options, from_python: Options, *, many: bool = False
) -> tuple[Any, Options]:
    """A `Study`, an AnnData, a table or effects, and the options to read it with."""
    options = {name: value for name, value in (from_r | from_python).items() if value is not None}
    kind = scalar(parts["kind"])
    if kind == "fit":
        if unused := sorted(options.keys() - {"coef"}):
            raise InputError(
                f"`{unused[0]}` does not apply to a limma fit. Choose its columns with `coef=`, or combine "
                f"them with `contrast{'s' * many}=`."
            )
        return (fit_effect_set if many else fit_effects)(parts, options.get("coef")), {}
    if kind == "results" and options.keys() <= {"df"}:
        known = {name: scalar(parts.get(name)) for name in ("label", "n_samples", "tool")}
        return object_effects(parts["value"], **known, **options), {}
    data, options = _container(parts, options) if kind in ("study", "cells") else (parts["value"], options)

    options |= r_designs.without_row_numbers(data, from_r)
    if isinstance(options.get("design"), dict):
        data, options = r_designs.with_formula(data, options)
    if np.ndim(options.get("block", "")) == 1:
        data, options = r_designs.with_block_column(data, options)
    options |= r_designs.contrast_weights(data, options)
    options |= r_designs.named_coefficients(data, options, many)
    # Only R's own factors count: pandas and AnnData sort their categories unasked.
    if (
        not options.keys() & {"reference", "case", "contrast", "contrasts", "coef"}
        and "samples" not in from_python
    ):
        group = options.get("group")
        sheet = samples_of(None if kind == "as is" else data, from_r)
        options["reference"] = r_designs.first_level(
            group if isinstance(group, str) else from_r.get("group"), sheet
        )
    return data, {name: value for name, value in options.items() if value is not None}


def _option(name: str, value: Any) -> Any:
    if (name in _LABELS and getattr(value, "size", 0) > 1) or (name == "design" and isinstance(value, dict)):
        return value
    if name not in ("contrast", "contrasts") and isinstance(value, pd.Series):
        value = value.array  # as in reference = labels[1], which keeps a name
    value = plain(value)
    return [value] if name == "groups" and np.isscalar(value) else value


def _container(parts: dict[str, Any], options: Options) -> tuple[Any, Options]:
    options = _stored_comparison(parts, options) | options
    options.pop("layer", None)
    steps: tuple[Step, ...] = ()
    if parts["design"] is not None and "design" not in options:
        steps = (StoredDesignUnused(),)
    if scalar(parts["kind"]) == "study":
        if scalar(parts["n_layers"]) > 1 and "scale" not in parts:
            steps = (AssayRead(scalar(parts["layer"])), *steps)
        return containers.study(parts, steps), options
    if "samples" in options:
        raise InputError(
            "Cells take their labels from the container, not from `samples`. Pass a "
            "SingleCellExperiment with that table as its colData."
        )
    return containers.cells(parts, steps), ({} if "sample" in options else {"replicates": "cells"}) | options


def _stored_comparison(parts: dict[str, Any], options: Options) -> Options:
    """The design or the grouping that a container holds, unless the call names one that replaces it."""
    design, group = parts["design"], options.get("group")
    if design is not None and not options.keys() & {"design", "covariates"}:
        if isinstance(design, dict):
            if group is None or (isinstance(group, str) and group in design["names"]):
                return {"design": design}
        elif not _names_groups(options):
            return {"design": design.reset_index(drop=True)}
    chosen = options.keys() & {"group", "design", "contrast", "contrasts", "coef"}
    return {} if chosen else {"group": scalar(parts["group"])}


def _names_groups(options: Options) -> bool:
    """Whether the call compares groups, which a model matrix does not have."""
    several = options.get("contrasts")
    contrasts: list[Any] = [
        options.get("contrast", ""),
        *(several.values() if isinstance(several, dict) else ()),
    ]
    by_levels = any(np.asarray(one).dtype.kind == "U" and np.ndim(one) == 1 for one in contrasts)
    return by_levels or bool(options.keys() & {"group", "groups", "reference", "case"})
