"""From a genes x samples matrix to `Effects`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import read_only
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.labels import find, listing, match_column
from mixrank.core.options import Scale
from mixrank.core.study import Study
from mixrank.design.build import Design, build_design, choose_formula
from mixrank.design.contrasts import read_target
from mixrank.design.formula import MainEffects
from mixrank.design.sample_names import is_numbered
from mixrank.design.samples import align, keep_samples, report_left_out
from mixrank.design.scale import are_log_ratios, check_guess, decide_scale, is_standardised
from mixrank.estimate.routes import Route, counts_route, logs_route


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
    scale: Scale | None = None,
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
    plan = build_design(sheet, choose_formula(sheet, design, group, covariates, target), target)
    # Scaling was done over all samples, so it shows best before any is left out.
    standardised = is_standardised(study.values.to_numpy())
    study = report_left_out(
        study, sheet.index[~plan.used], f"with no value for {' or '.join(map(repr, plan.lacking))}"
    )
    study = keep_samples(study, plan.used)

    stated = scale or study.scale or ("log" if standardised else None)
    values = study.values.to_numpy()
    found = decide_scale(values, stated)
    if stated is None:
        check_guess(values, found)
    if plan.model.measures_level and not (found == "log" and are_log_ratios(values)):
        raise InputError(
            f"{plan.comparison.label!r} measures a level of expression, not a difference, which makes sense "
            "only for log ratios. Compare two groups, as with `contrast=` as column, case and reference, or "
            "give weights on the groups' means that sum to zero."
        )
    route = counts_route(study, plan) if found == "counts" else logs_route(study, plan, found, standardised)
    return _effects(study, plan, route)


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


def _effects(study: Study, plan: Design, route: Route) -> Effects:
    """Spread the fit over all rows, and say why each of the others has no effect."""
    fit, fitted = route.fit, route.set_aside == ""
    notes = [*study.notes, *plan.comparison.notes, *route.notes]
    if fit.n_missing:
        share = fit.n_missing / fit.residuals.size
        notes.append(
            f"{fit.n_missing:,} of the values ({share:.1%}) {'is' if fit.n_missing == 1 else 'are'} missing; "
            "each gene uses the samples that it has."
        )
    if np.isnan(fit.estimate + fit.sigma).all():
        raise InputError(
            f"No gene has enough values to estimate {plan.comparison.label}: {fit.n_missing:,} of "
            f"{fit.residuals.size:,} are missing. Check that each group's samples hold numbers."
        )
    set_aside = route.set_aside.copy()
    set_aside[np.flatnonzero(fitted)[np.isnan(fit.estimate + fit.sigma)]] = "too many missing values"

    def spread(values: np.ndarray, fill: float = np.nan) -> np.ndarray:
        if fitted.all():
            return values.T
        full = np.full((len(fitted), *values.shape[:-1]), fill)
        full[fitted] = values.T
        return full

    units = f"{route.units} per unit of {plan.slope}" if plan.slope else route.units
    return Effects(
        spread(np.where(np.isnan(fit.sigma), np.nan, fit.estimate)),
        spread(fit.sigma * fit.unscaled_se),
        spread(fit.df),
        study.values.index,
        mean=spread(fit.mean) if route.has_levels else None,
        unscaled_se=spread(fit.unscaled_se),
        residuals=read_only(spread(fit.residuals, 0.0)),
        set_aside=set_aside,
        annotations=study.annotations,
        comparison=replace(plan.comparison, source=route.source, units=units, notes=tuple(notes)),
    )
