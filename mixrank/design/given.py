"""The arguments that describe the samples, which may be names of columns or the values themselves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.labels import find, listing
from mixrank.design.formula import MainEffects
from mixrank.design.sample_names import is_numbered


class LooseTable(NamedTuple):
    """Labels or a model matrix passed apart from the sample sheet. Only its index can name samples."""

    frame: pd.DataFrame
    indexed: bool
    """Whether it came with that index. If not, its row numbers mean nothing."""


@dataclass(frozen=True, eq=False)
class Given:
    """Each argument in terms of columns, once `tables` have joined the sample sheet."""

    group: Any
    design: Any
    covariates: Any
    block: Any
    within: Any
    tables: list[LooseTable]


def gather(*, group: Any, design: Any, covariates: Any, block: Any, within: Any) -> Given:
    tables = []
    if isinstance(design, pd.DataFrame | np.ndarray):
        if group is not None:
            raise InputError(
                "With a model matrix as `design`, leave out `group` and pass `coef` or `contrast`."
            )
        tables.append(LooseTable(_model_matrix(design), isinstance(design, pd.DataFrame)))
        design = MainEffects(list(tables[0].frame), intercept=False)

    names = {"group": group, "block": block, "within": within}
    for option, labels in names.items():
        if labels is None or isinstance(labels, str):
            continue
        frame = _labels(labels, option)
        taken = [name for table in tables for name in table.frame]
        if covariates is not None and find(np.ravel(covariates), frame.columns[0]):
            raise InputError(
                f"The labels go by the name {frame.columns[0]!r}, and would replace that covariate. Pass "
                "them as a Series with another name."
            )
        if frame.columns[0] in [*taken, *(name for name in names.values() if isinstance(name, str))]:
            frame.columns = [f"{option} labels"]
        names[option] = frame.columns[0]
        tables.append(LooseTable(frame, isinstance(labels, pd.Series | pd.DataFrame | Mapping)))
    return Given(design=design, covariates=covariates, tables=tables, **names)


def _labels(given: Any, option: str) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    elif isinstance(given, np.ndarray):
        given = given.squeeze()
    if isinstance(given, Mapping):  # Its order means nothing, so numbers as keys are put in theirs.
        given = dict(sorted(given.items())) if is_numbered(pd.Index(list(given))) else dict(given)
    elif np.ndim(given) != 1:
        raise TypeError(
            f"`{option}` must be one label for each sample, or the name of a column of `samples`, "
            f"not a {np.ndim(given)}-dimensional {type(given).__name__}."
        )
    labels = pd.Series(given)
    return labels.to_frame(labels.name if isinstance(labels.name, str) and labels.name else option)


def _model_matrix(design: Any) -> pd.DataFrame:
    matrix = pd.DataFrame(design).rename(columns=str)
    if not matrix.columns.is_unique:  # as cbind(1, x, y > 0) leaves them
        matrix.columns = [f"{name}.{number}" for number, name in enumerate(matrix.columns, 1)]
    if list(matrix.index) == [str(row + 1) for row in range(len(matrix))]:  # R's default row names
        matrix = matrix.reset_index(drop=True)
    if text := [name for name, dtype in matrix.dtypes.items() if dtype.kind not in "biuf"]:
        raise InputError(
            f"A model matrix holds only numbers, but {listing(text)} does not. Pass a sample sheet as "
            "`samples`, and a formula as `design`."
        )
    return matrix.astype(float)
