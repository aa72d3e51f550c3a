"""Run this package's R files in the R that rpy2 embeds."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

import numpy as np

from mixrank.core.errors import InputError
from mixrank.readers.r import wire

# rinterface, unlike robjects, converts nothing, so a converter that the user has activated has no effect.
try:
    from rpy2 import rinterface
except (ImportError, OSError, RuntimeError, ValueError) as error:
    raise InputError(
        f"R objects and .rds files need R and rpy2, which cannot be loaded: {error}. "
        "Install R, and then mixrank with its extra `r`."
    ) from error


@cache
def _functions() -> Any:
    rinterface.initr()
    base = rinterface.baseenv
    functions = base["new.env"](parent=base)
    functions["refuse"] = base["stop"]
    for path in sorted(wire.R_FOLDER.glob("*.R")):
        base["sys.source"](str(path), envir=functions)
    return functions


def call(function: str, *arguments: Any) -> Any:
    """What an R function returns, as an rpy2 object. R's errors and warnings become mixrank's."""
    functions = _functions()
    # Inside a list, an argument that is R code stays unevaluated.
    listed = rinterface.ListSexpVector([_as_r(argument) for argument in arguments])
    value, report = functions["call_from_python"](functions.find(function), listed)
    wire.outcome(_from_r(report))
    return value


def fetch(function: str, *arguments: Any) -> Any:
    """What an R function returns, as Python values."""
    return wire.unpack(_from_r(call("pack", call(function, *arguments))))


def read_rds(path: str | os.PathLike[str]) -> Any:
    return call("read_rds", os.fspath(path))


def is_r_object(value: Any) -> bool:
    return isinstance(value, rinterface.Sexp)


def _as_r(value: Any) -> Any:
    if is_r_object(value):
        return value
    if isinstance(value, dict) and any(map(is_r_object, value.values())):
        listed = rinterface.ListSexpVector([_as_r(item) for item in value.values()])
        return rinterface.baseenv["names<-"](listed, _as_r(list(value)))
    return _functions()["unpack"](_to_r(wire.pack(value)))


def _to_r(part: Any) -> Any:
    if isinstance(part, list):
        return rinterface.ListSexpVector([_to_r(item) for item in part])
    return rinterface.ByteSexpVector.from_memoryview(memoryview(part))


def _from_r(part: Any) -> Any:
    if isinstance(part, rinterface.SexpClosure):
        return lambda node: _from_r(part(_to_r(node)))
    if isinstance(part, rinterface.ByteSexpVector):
        return np.array(part)  # a copy, since R may free its own
    return [_from_r(item) for item in part]
