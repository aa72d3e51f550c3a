"""From a limma fit to `Effects`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.comparison import Comparison
from mixrank.core.effect_set import EffectSet
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.labels import find, listing
from mixrank.core.steps.bioconductor import MixedModelRead
from mixrank.core.steps.reading import EstimatedBy
from mixrank.design.scale import LARGEST_LOG
from mixrank.readers.r.containers import matrix
from mixrank.readers.r.wire import scalar
from mixrank.readers.tables.tools import is_level

INTERCEPT = "(Intercept)"


def fit_effects(fit: dict[str, Any], coef: Any) -> Effects:
    """One coefficient of a fit."""
    return _column_effects(fit, choose_coefficient(fit["coefficients"], coef))


def fit_effect_set(fit: dict[str, Any], coefs: Any) -> EffectSet:
    """Several coefficients of a fit, by default all but the intercept."""
    names = list(fit["coefficients"])
    columns = choose_coefficients(names, coefs)
    chosen = [names[column] for column in columns]
    # limma leaves a coefficient that it cannot estimate out of the covariance, and may name neither.
    covariance, correlation = fit["covariance"], None
    effects = {names[column]: _column_effects(fit, column) for column in columns}
    if covariance is not None:
        kept = names if len(covariance) == len(names) else list(covariance)
        rows = [kept.index(name) for name in chosen]
        covariance = covariance.to_numpy(float)[np.ix_(rows, rows)]
        sd = np.sqrt(covariance.diagonal())
        correlation = covariance / np.outer(sd, sd)
    return EffectSet(effects, correlation)


def _column_effects(fit: dict[str, Any], column: int) -> Effects:
    """Standard errors that limma has moderated are final, and so are a mixed model's."""
    coefficients, moderated, mixed = fit["coefficients"], scalar(fit["moderated"]), scalar(fit["mixed"])
    names = list(coefficients)
    estimate = coefficients.iloc[:, column]
    if estimate.isna().all():
        raise InputError(
            f"limma could not estimate the coefficient {names[column]!r}: it is confounded with others. "
            "Leave those out of the design."
        )
    if fit["mean"] is not None and (level := pd.Series(fit["mean"]).max()) > LARGEST_LOG:
        raise InputError(
            f"The fit's average expression reaches {level:,.0f}, so limma was given unlogged data and its "
            "coefficients are not log fold changes. Fit log2 values, or voom() of counts; or pass the matrix."
        )
    if (names[column] == INTERCEPT and len(names) > 1) or is_level(estimate.to_numpy(float), fit["mean"]):
        raise InputError(
            f"The coefficient {names[column]!r} is a level of expression, not a difference. Choose another "
            f"of {listing(names, 20)} (as in R, `coef` counts from 1), or subtract two with contrasts.fit()."
        )
    unscaled, sigma, df = (matrix(fit[name])[:, column] for name in ("unscaled", "sigma", "df"))
    if not moderated and not (df > 0).any():
        raise InputError("This fit has no residual degrees of freedom. Ranking needs replicate samples.")
    return Effects(
        estimate,
        unscaled * sigma,
        df,
        mean=fit["mean"],
        unscaled_se=None if moderated or mixed else unscaled,
        annotations=fit["genes"],
        comparison=Comparison(
            label=f"coefficient {names[column]}",
            source=f"a {'moderated ' * moderated}{'dream' if mixed else 'limma'} fit",
            units="log2 fold change",
            n_replicates=scalar(fit["n_samples"]),
            replicates="samples",
            moderated=moderated,
            steps=(MixedModelRead() if mixed else EstimatedBy("limma"),),
        ),
    )


def choose_coefficients(names: list[str], coefs: Any) -> list[int]:
    """The positions of several coefficients, by default all but the intercept."""
    if coefs is None:
        columns = _not_intercept(names)
    else:
        columns = [choose_coefficient(names, coef) for coef in np.atleast_1d(np.array(coefs, dtype=object))]
    chosen = [names[column] for column in columns]
    if len(set(chosen)) < len(chosen):
        raise InputError(f"Each comparison needs a name of its own, but these are {listing(chosen, 20)}.")
    return columns


def _not_intercept(names: list[str]) -> list[int]:
    return [position for position, name in enumerate(names) if name != INTERCEPT] or [0]


def choose_coefficient(names: Iterable[str], coef: Any) -> int:
    """The position of a coefficient given by name or, as in R, by a number that counts from 1."""
    names = list(names)
    choices = f"The coefficients are {listing(names, 20)}."
    if coef is None:
        candidates = _not_intercept(names)
        if len(candidates) > 1:
            raise InputError(
                f"Say which coefficient to rank, with `coef=`, or rank several with `rank_many`. {choices}"
            )
        return candidates[0]
    if isinstance(coef, str) and (name := find(names, coef)) is not None:
        return names.index(name)
    # The command passes a number as text.
    if str(coef).isdecimal() and 1 <= int(coef) <= len(names):
        return int(coef) - 1
    raise InputError(f"`coef` must be one name, or one number counting from 1; got {coef!r}. {choices}")
