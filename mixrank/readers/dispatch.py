"""Send each kind of input to the reader that turns it into the effects of one comparison, or of many."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.effect_set import EffectSet
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.options import InputOptions
from mixrank.core.study import Study
from mixrank.readers import tables

_FOR_ONE = {"group", *InputOptions.__annotations__}
_FOR_MANY = {"within", "contrasts", "groups"}
_FOR_TABLES = {"estimate", "se", "df", "sheet", "within", "groups"}


def read_effects(data: Any, options: dict[str, Any]) -> Effects:
    """Turn any supported input into `Effects`. An option that is None counts as not given."""
    return _read(data, options, many=False)


def read_effect_set(data: Any, options: dict[str, Any]) -> EffectSet:
    """The same for several comparisons, with the options `within`, `contrasts` and `groups` besides."""
    return _read(data, options, many=True)


def _read(data: Any, options: dict[str, Any], many: bool) -> Any:
    known = _FOR_ONE | _FOR_MANY if many else _FOR_ONE
    if unknown := sorted(set(options) - known):
        if unknown[0] in _FOR_MANY:
            raise TypeError(f"`{unknown[0]}` asks for several comparisons. Pass it to `rank_many`.")
        raise TypeError(
            f"Unknown argument {unknown[0]!r}. The input's options are {', '.join(sorted(known))}."
        )
    options = {name: _from_polars(value) for name, value in options.items() if value is not None}
    data, options = _opened(_from_polars(data), options, many)

    compares_samples = bool(options.keys() - _FOR_TABLES)
    if isinstance(data, pd.DataFrame) and compares_samples:
        samples = tables.samples_beside_results(data)
        data = data if samples is None else Study(samples)
    kind, reader = _reader_for(data, many)
    if unused := sorted(options.keys() - _options_of(reader)):
        raise InputError(f"`{unused[0]}` does not apply to {kind}. Leave it out.")
    return reader(data, **options)


def _opened(data: Any, options: dict[str, Any], many: bool) -> tuple[Any, dict[str, Any]]:
    """What a file or an R object holds, and the options that are left to read it with."""
    if isinstance(data, str | os.PathLike):
        from mixrank.readers.files.load import load

        matrix = bool(options.keys() - _FOR_TABLES)
        data = load(data, sheet=options.pop("sheet", None), matrix=matrix, many=many)
    if isinstance(options.get("samples"), str | os.PathLike):
        from mixrank.readers.files.load import load_samples

        options["samples"] = load_samples(options["samples"])
    if "rpy2" in _packages(data):
        from mixrank.readers.r.objects import from_r

        data, options = from_r(data, options, many=many)
    return data, {name: value for name, value in options.items() if value is not None}


def _reader_for(data: Any, many: bool) -> tuple[str, Callable[..., Any]]:
    packages = _packages(data)
    if isinstance(data, EffectSet if many else Effects):
        return "Effects", _as_they_are
    if packages & {"anndata", "mudata"}:
        from mixrank.readers.cells import anndata_effects as cells

        return "an AnnData", cells.anndata_effect_set if many else cells.anndata_effects
    if many and (isinstance(data, Effects) or "pydeseq2" in packages):
        raise InputError("This is one comparison. Pass it to `rank`, or several by name to `rank_many`.")
    if "pydeseq2" in packages:
        return "PyDESeq2 results", tables.pydeseq2_effects
    if isinstance(data, pd.DataFrame):
        return "a result table", tables.result_effect_set if many else tables.result_effects
    if isinstance(data, Study | np.ndarray) or "scipy" in packages:
        from mixrank.estimate import matrix

        return "a matrix", matrix.matrix_effect_set if many else matrix.matrix_effects
    raise TypeError(
        f"Cannot rank a {type(data).__name__}. Pass a genes x samples DataFrame, a result table, a file's "
        "path, an AnnData, an R object or mixrank.Effects."
    )


def _as_they_are(effects: Effects | EffectSet) -> Effects | EffectSet:
    return effects


@cache
def _options_of(reader: Callable[..., Any]) -> set[str]:
    """A reader that takes any option checks them itself."""
    takes = inspect.signature(reader).parameters
    passes_on = any(parameter.kind is parameter.VAR_KEYWORD for parameter in takes.values())
    return _FOR_ONE | _FOR_MANY if passes_on else set(takes)


def _from_polars(value: Any) -> Any:
    if "polars" not in _packages(value):
        return value
    return (value.collect() if hasattr(value, "collect") else value).to_pandas()


def _packages(value: Any) -> set[str]:
    """Telling types apart by package name keeps each package unloaded until its objects arrive."""
    return {cls.__module__.partition(".")[0] for cls in type(value).__mro__}
