"""From a limma fit to `Effects`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from mixrank.core.comparison import Comparison
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.labels import find, listing
from mixrank.design.scale import LARGEST_LOG
from mixrank.readers.r.wire import scalar
from mixrank.readers.tables.tools import is_level

INTERCEPT = "(Intercept)"


def fit_effects(fit: dict[str, Any], coef: Any) -> Effects:
    """One coefficient of a fit. Standard errors that limma has moderated are final."""
    coefficients, moderated = fit["coefficients"], scalar(fit["moderated"])
    names = list(coefficients)
    column = choose_coefficient(names, coef)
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
    unscaled = fit["unscaled"].iloc[:, column].to_numpy(float)
    if not moderated and not (fit["df"] > 0).any():
        raise InputError("This fit has no residual degrees of freedom. Ranking needs replicate samples.")
    return Effects(
        estimate,
        unscaled * fit["sigma"],
        fit["df"],
        mean=fit["mean"],
        unscaled_se=None if moderated else unscaled,
        annotations=fit["genes"],
        comparison=Comparison(
            label=f"coefficient {names[column]}",
            source="a moderated limma fit" if moderated else "a limma fit",
            units="log2 fold change",
            n_replicates=scalar(fit["n_samples"]),
            replicates="samples",
            moderated=bool(moderated),
        ),
    )


def choose_coefficient(names: Iterable[str], coef: Any) -> int:
    """The position of a coefficient given by name or, as in R, by a number that counts from 1."""
    names = list(names)
    choices = f"The coefficients are {listing(names, 20)}."
    if coef is None:
        candidates = [position for position, name in enumerate(names) if name != INTERCEPT] or [0]
        if len(candidates) > 1:
            raise InputError(f"Say which coefficient to rank, with `coef=`. {choices}")
        return candidates[0]
    if isinstance(coef, str) and (name := find(names, coef)) is not None:
        return names.index(name)
    # The command passes a number as text.
    if str(coef).isdecimal() and 1 <= int(coef) <= len(names):
        return int(coef) - 1
    raise InputError(f"`coef` must be one name, or one number counting from 1; got {coef!r}. {choices}")
