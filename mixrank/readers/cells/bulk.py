"""An AnnData whose rows are bulk samples, as a `Study`."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.steps import Step
from mixrank.core.steps.cells import RowsAsSamples
from mixrank.core.study import Study
from mixrank.design.scale import SD_UNITS, is_standardised
from mixrank.readers.cells.blocks import Pass
from mixrank.readers.cells.encoding import LOG2_FOLD_CHANGE, logs_of, marked_as_scaled
from mixrank.readers.cells.expression import Expression
from mixrank.readers.cells.groups import MAX_GROUP_VALUES
from mixrank.readers.cells.request import Request
from mixrank.readers.cells.tally import tally_totals

if TYPE_CHECKING:
    from anndata import AnnData


def bulk_study(
    adata: AnnData, request: Request, expression: Expression, var: pd.DataFrame, steps: tuple[Step, ...]
) -> Study:
    if adata.n_obs * len(var) > MAX_GROUP_VALUES:
        raise InputError(
            f"{adata.n_obs:,} samples x {len(var):,} genes is more than the {MAX_GROUP_VALUES:,} values that "
            "are fitted at once. If the rows are cells, pass `sample=`."
        )
    rows = np.arange(adata.n_obs)
    values, profile = tally_totals(Pass.plan(expression, rows), rows)
    scale, units = request.scale, None
    steps += (RowsAsSamples(),) * (request.replicates is None)
    if marked_as_scaled(adata, profile, scale):
        scale, units = "log", SD_UNITS
    elif scale == "log" or (scale is None and not profile.counts):
        logs = logs_of(adata, expression, values, profile, assume=False)
        if logs and not is_standardised(values.T) and profile.scale(scale) == "log":
            values *= math.log2(logs.base)
            scale, units, steps = "log", LOG2_FOLD_CHANGE, (*steps, logs)
    frame = pd.DataFrame(values.T, index=var.index, columns=adata.obs_names, copy=False)
    study = Study(frame, request.obs, var if var.shape[1] else None, scale=scale)
    return replace(study, units=units, steps=steps)
