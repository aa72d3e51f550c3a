"""From a genes x samples matrix to `Effects`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.labels import find, listing, match_column
from mixrank.core.options import Scale
from mixrank.design.build import build_design
from mixrank.design.contrasts import read_target
from mixrank.design.formula import MainEffects
from mixrank.design.question import ask
from mixrank.design.sample_names import is_numbered
from mixrank.design.samples import align, keep_samples, report_left_out
from mixrank.design.scale import SD_UNITS, are_log_ratios, check_guess, decide_scale, is_standardised
from mixrank.estimate.routes import fit_study


def matrix_effects(
    data: Any,
    *,
    group: Any = None,
    reference: Any = None,
    case: Any = None,
    samples: pd.DataFrame | None = None,
    design: Any = None,
    contrast: Any = None,
    coef: str | None = None,
    covariates: str | Sequence[str] | None = None,
    block: str | None = None,
    scale: Scale | None = None,
    normalize: bool | None = None,
    sample_weights: bool | None = None,
) -> Effects:
    """Fit one linear model to each gene of a `Study`, a DataFrame, an array or a sparse matrix.

    The standard errors are not moderated. `mixrank.rank` describes the arguments.
    """
    extra, indexed = None, any(isinstance(x, pd.Series | pd.DataFrame | Mapping) for x in (group, design))
    if isinstance(design, pd.DataFrame | np.ndarray):
        if group is not None:
            raise InputError(
                "With a model matrix as `design`, leave out `group` and pass `coef` or `contrast`."
            )
        extra = _model_matrix(design)
        design = MainEffects(list(extra.columns), intercept=False)
    elif group is not None and not isinstance(group, str):
        extra = _labels(group)
        group = extra.columns[0]
        if covariates is not None and find(np.ravel(covariates), group):
            raise InputError(
                f"The labels go by the name {group!r}, and would replace that covariate. Pass them as a "
                "Series with another name."
            )
    study = align(data, samples, extra, indexed)
    sheet = study.samples
    assert sheet is not None

    group = None if group is None else match_column(sheet, group)
    target = read_target(sheet, group=group, case=case, reference=reference, contrast=contrast, coef=coef)
    block = study.block if block is None else block
    question = ask(sheet, {"": target}, design=design, group=group, covariates=covariates, block=block)
    lacks = pd.concat([question.table, question.blocks], axis=1).isna()
    used, lacking = ~lacks.any(axis=1).to_numpy(), " or ".join(map(repr, lacks.columns[lacks.any()]))
    if not used.any():
        raise InputError(f"Every sample lacks a value for {lacking}. Fill them in.")
    plan = build_design(question, used)
    # Scaling was done over all samples, so it shows best before any is left out.
    stated = scale or study.scale
    if stated in (None, "log") and is_standardised(study.values.to_numpy()):
        stated, study = "log", replace(study, units=SD_UNITS)
    study = keep_samples(report_left_out(study, sheet.index[~used], f"with no value for {lacking}"), used)

    values = study.values.to_numpy()
    found = decide_scale(values, stated)
    if stated is None:
        check_guess(values, found)
    if plan.measuring_levels and not (found == "log" and are_log_ratios(values)):
        raise InputError(
            f"{plan.comparisons[plan.measuring_levels[0]].label!r} measures a level of expression, not a "
            "difference, which makes sense "
            "only for log ratios. Compare two groups, as with `contrast=` as column, case and reference, or "
            "give weights on the groups' means that sum to zero."
        )
    (effects,) = fit_study(
        study, plan, scale=found, normalize=normalize, sample_weights=sample_weights
    ).values()
    return effects


def _labels(group: Any) -> pd.DataFrame:
    if isinstance(group, pd.DataFrame) and group.shape[1] == 1:
        group = group.iloc[:, 0]
    elif isinstance(group, np.ndarray):
        group = group.squeeze()
    if isinstance(group, Mapping):  # Its order means nothing, so numbers as keys are put in theirs.
        group = dict(sorted(group.items())) if is_numbered(pd.Index(list(group))) else dict(group)
    elif np.ndim(group) != 1:
        raise TypeError(
            "`group` must be one label for each sample, or the name of a column of `samples`, "
            f"not a {np.ndim(group)}-dimensional {type(group).__name__}."
        )
    labels = pd.Series(group)
    return labels.to_frame(labels.name if isinstance(labels.name, str) else "group")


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
