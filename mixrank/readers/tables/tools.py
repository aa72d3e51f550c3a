"""Where a table keeps its standard errors: in a column of their own, or in a test statistic."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags, Floats
from mixrank.core.errors import InputError
from mixrank.core.steps import Step
from mixrank.core.steps.reading import ErrorsFromStatistic
from mixrank.design.scale import LARGEST_LOG
from mixrank.readers.tables.headings import Columns
from mixrank.readers.tables.pvalues import Tests, degrees_of_freedom, rounding, t_tail

SEVERAL = (
    "The table tests several coefficients at once, so it has no one effect with a standard error. Pass the "
    "table of a single coefficient or contrast."
)
_MOST_TRIED = 30
_UNBOUNDED = 10.0
"""glmGamPoi's cap on a log2 fold change."""


@dataclass(frozen=True)
class Reading:
    effect: Floats
    se: Floats
    df: Floats | float | None = None
    steps: tuple[Step, ...] = ()
    set_aside: np.ndarray | None = None

    def setting_aside(self, cause: np.ndarray) -> Reading:
        if self.set_aside is not None:
            cause = np.where(cause == "", self.set_aside, cause)
        effect, se = (np.where(cause == "", values, np.nan) for values in (self.effect, self.se))
        return replace(self, effect=effect, se=se, set_aside=cause.astype(object))


def is_level(effect: Floats, mean: Floats | None) -> bool:
    """Whether a coefficient is an intercept or a group's mean. A mean of log ratios is a difference."""
    if mean is None or not (known := np.isfinite(effect - mean)).any():
        return False
    return bool(abs(np.median(effect[known])) > 1 + np.median(np.abs(effect - mean)[known]))


def find_test(columns: Columns) -> None:
    """Find a standard error or a statistic under an unknown name: it is the one that gives the p-values."""
    if not columns.has("estimate", "p") or columns.has("se") or columns.has("statistic"):
        return
    effect, p = columns["estimate"], columns["p"]
    others = columns.frame.drop(columns=list(columns.names.values())).select_dtypes("floating")
    for name, column in others.iloc[:, :_MOST_TRIED].items():
        values = column.to_numpy(float, na_value=np.nan)
        if np.mean(values * effect < 0) < 0.01:
            readings = [("statistic", np.abs(values), None)]
        elif not (values < -0.01).any():
            readings = [("se", effect, values), ("statistic", np.sqrt(np.abs(values)), None)]
        else:
            continue
        for role, size, se in readings:
            tests = Tests.of(size, se, p)
            if len(tests.rows(below=0.4)) > 20 and tests.follow(t_tail, 1):
                columns.names[role] = name
                return


def read_errors(columns: Columns) -> Reading:
    """Columns of estimates and standard errors."""
    effect, se = columns["estimate"], columns["se"]
    if columns.has("df"):
        return Reading(effect, se, columns["df"])
    df = degrees_of_freedom(Tests.of(effect, se, columns["p"])) if columns.has("p") else None
    return Reading(effect, se, df)


def read_statistic(columns: Columns) -> Reading:
    """An effect and its t or z, or the square of one: an F or a likelihood ratio on one degree of freedom."""
    effect, statistic = columns["estimate"], columns["statistic"]
    if columns.has("df1") and (columns["df1"] > 1).any():
        raise InputError(SEVERAL)
    if _is_thresholded(effect, statistic):
        return _read_treat(columns)
    # A deviance can fall a rounding error below zero.
    unsigned = not (statistic < -0.01).any()
    if unsigned and (effect < 0).any() and not (columns.says_squared or columns.has("p")):
        raise InputError(
            f"The column {columns.names['statistic']!r} has no sign, and no p-values tell whether it is "
            "a t or its square. Keep the p-values in the table, or name the column F if it is a square."
        )
    agreement = np.sign(effect * statistic)[np.abs(effect * statistic) > 0]
    if not unsigned and len(agreement) and abs(agreement.mean()) < 0.8:
        raise InputError(
            f"The signs of {columns.names['estimate']!r} and {columns.names['statistic']!r} do not go "
            "together, so that is not the effect's own statistic. Pass the columns of one comparison."
        )
    for squared in sorted({False, unsigned}, key=lambda squared: squared != columns.says_squared):
        z = np.sqrt(np.maximum(statistic, 0)) if squared else np.abs(statistic)
        df = degrees_of_freedom(Tests.of(z, None, columns["p"])) if columns.has("p") else None
        if df is not None or not columns.has("p"):
            break
    else:
        if not unsigned:
            return _read_treat(columns)
        raise InputError(
            f"The table's p-values are not those of {columns.names['statistic']!r} as a t, a z or an F on "
            "one degree of freedom, so it gives no standard error. It may be a rank test, or a test of "
            "several coefficients. Pass the t or Wald test of one contrast, or the expression matrix."
        )

    unbounded = (np.abs(effect) >= _UNBOUNDED) & (squared and columns.tool in ("glmGamPoi", "DESeq2"))
    # With only zeros in one of two equal groups, and c counts in the other, the deviance is 2 c log 2.
    implied = np.minimum(np.log2(1 + z**2 / np.log(2)), np.abs(effect))
    effect = np.where(unbounded, np.sign(effect) * implied, effect)
    empty = squared & (np.abs(effect) < 1e-8) & (z < 1e-4)
    # A fold change has a prior count and a deviance has none, so near zero their ratio means nothing.
    lost = ~empty & ((z <= 0.1 * squared) | (effect == 0))
    se = _with_typical(np.abs(effect) / np.where(lost | empty, np.nan, z), lost, columns)
    names = (str(columns.names[role]) for role in ("estimate", "statistic"))
    step = ErrorsFromStatistic(next(names), next(names), squared, int(lost.sum()), int(unbounded.sum()))
    reading = Reading(effect, se, columns["df"] if columns.has("df") else df, (step,))
    return reading.setting_aside(np.where(empty, "no counts", "")) if empty.any() else reading


def _is_thresholded(effect: Floats, statistic: Floats) -> bool:
    """Whether more statistics are zero than rounding explains, as when a threshold is taken off first."""
    next_to_zero = (statistic != 0) & (np.abs(statistic) <= 3 * rounding(statistic))
    return bool(np.mean((statistic == 0) & (np.abs(effect) > 1e-8)) > 0.05 + 2 * np.mean(next_to_zero))


def _read_treat(columns: Columns) -> Reading:
    """A topTreat table, whose t is (|logFC| - threshold) / se, and zero below the threshold."""
    if columns.has("low", "high", "p"):
        effect, t = columns["estimate"], np.abs(columns["statistic"])
        half_width = (columns["high"] - columns["low"]) / 2
        rows = (t > 0) & (half_width > 0)
        if rows.sum() > 2:
            # |logFC| = threshold + t * half_width / quantile, whatever the confidence level.
            slope, threshold = np.polyfit((t * half_width)[rows], np.abs(effect[rows]), 1)
            se = half_width * slope
            tests = replace(Tests.of(effect, se, columns["p"]), se_slack=slope * rounding(columns["low"]))
            if (df := degrees_of_freedom(tests, threshold)) is not None:
                return Reading(effect, se, df)
    raise InputError(
        "The table's test is not the two-sided test of no effect, as with topTreat() or lfcThreshold, so its "
        "statistic gives no standard error. Pass the table of the plain test, such as "
        "topTable(eBayes(fit), number = Inf), the fit itself, or the expression matrix."
    )


def _with_typical(se: Floats, lost: Flags, columns: Columns) -> Floats:
    """Where `se` is lost, the median among genes of like expression.

    Setting those genes aside would take the plainest nulls away from the prior.
    """
    if not lost.any() or not np.isfinite(se).any():
        return se
    typical = np.full(len(se), np.nanmedian(se))
    if (mean := columns.mean()) is not None:
        order = np.argsort(mean, kind="stable")
        nearby = pd.Series(se[order]).rolling(101, center=True, min_periods=1).median()
        typical[order] = nearby.fillna(typical[0])
    return np.where(lost, typical, se)


def check_logged(columns: Columns) -> None:
    effect = columns["estimate"]
    largest = np.max(np.abs(effect), initial=0, where=np.isfinite(effect))
    level = np.nanmax(columns["log_mean"], initial=0) if columns.has("log_mean") else largest
    if level > LARGEST_LOG:
        raise InputError(
            f"The table's logFC reaches {largest:,.0f}"
            + (f" and its average expression {level:,.0f}" if columns.has("log_mean") else "")
            + ", so limma was given unlogged data and these are not log fold changes. Run it on log2 values, "
            'or pass the expression matrix with `scale="linear"`.'
        )
