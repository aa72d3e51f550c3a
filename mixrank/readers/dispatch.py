"""Send each kind of input to the reader that turns it into `Effects`."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.options import InputOptions
from mixrank.core.study import Study
from mixrank.readers.tables import is_result_table, pydeseq2_effects, result_effects, samples_beside_results


def read_effects(data: Any, options: dict[str, Any]) -> Effects:
    """Turn any supported input into `Effects`. An option that is None counts as not given."""
    known = {"group", *InputOptions.__annotations__}
    if unknown := sorted(set(options) - known):
        raise TypeError(
            f"Unknown argument {unknown[0]!r}. The input's options are {', '.join(sorted(known))}."
        )
    options = {name: value for name, value in options.items() if value is not None}

    compares_samples = bool(options.keys() - {"estimate", "se", "df", "sheet"})
    if isinstance(data, str | os.PathLike):
        from mixrank.readers.files.load import load

        data = load(data, sheet=options.pop("sheet", None), matrix=compares_samples)
    if isinstance(options.get("samples"), str | os.PathLike):
        from mixrank.readers.files.load import load_samples

        options["samples"] = load_samples(options["samples"])

    if isinstance(data, pd.DataFrame) and compares_samples:
        data = samples_beside_results(data)

    kind, reader = _reader_for(data, compares_samples)
    takes = inspect.signature(reader).parameters
    passes_on = any(parameter.kind is parameter.VAR_KEYWORD for parameter in takes.values())
    if not passes_on and (unused := sorted(set(options) - set(takes))):
        raise InputError(f"`{unused[0]}` does not apply to {kind}. Leave it out.")
    return reader(data, **options)


def _reader_for(data: Any, compares_samples: bool) -> tuple[str, Callable[..., Effects]]:
    # Telling types apart by package name keeps each package unloaded until its objects arrive.
    packages = {cls.__module__.partition(".")[0] for cls in type(data).__mro__}
    if isinstance(data, Effects):
        return "Effects", lambda effects: effects
    if "pydeseq2" in packages and "anndata" not in packages:
        return "PyDESeq2 results", pydeseq2_effects
    if "anndata" in packages:
        from mixrank.readers.cells.one_comparison import anndata_effects

        return "an AnnData", anndata_effects
    if "rpy2" in packages:
        from mixrank.readers.r.objects import r_effects

        return "an R object", r_effects
    if isinstance(data, pd.DataFrame) and (not compares_samples or is_result_table(data)):
        return "a result table", result_effects
    if isinstance(data, Study | pd.DataFrame | np.ndarray) or "scipy" in packages:
        from mixrank.estimate.matrix import matrix_effects

        return "a matrix", matrix_effects
    raise TypeError(
        f"Cannot rank a {type(data).__name__}. Pass a genes x samples DataFrame, a result table, a file's "
        "path, an AnnData, an R object or mixrank.Effects."
    )
