"""Fit several comparisons, each on its own or together."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mixrank.core.arrays import Floats
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.steps.joint import Borrowed, LeftAlone, VariancesShared
from mixrank.core.workers import in_threads
from mixrank.joint.borrowing import borrowed
from mixrank.joint.forecast import Forecast, forecast
from mixrank.joint.noise import learn_noise, modelled, unknown_correlation
from mixrank.joint.panel import Panel
from mixrank.joint.patterns import learn_patterns
from mixrank.joint.residuals import LinearFits
from mixrank.priors.adaptive import Adaptive
from mixrank.priors.fit import Fit, fit_model

MIN_COMMON_GENES = 100


@dataclass(frozen=True, eq=False)
class Fits:
    fits: dict[str, Fit]
    skipped: dict[str, str]
    unchanged: Floats | None = None
    """Of a joint fit: each gene's probability that its z-scores, taken together, are only noise."""


def fit_each(names: Sequence[str], fit: Callable[[int], Fit]) -> Fits:
    """Call `fit` with each comparison's number. One that cannot be fitted is skipped."""

    def attempt(number: int) -> Fit | str:
        try:
            return fit(number)
        except InputError as error:
            return str(error)

    outcomes = list(zip(names, in_threads(attempt, range(len(names)), "Fitting"), strict=True))
    return Fits(
        {name: outcome for name, outcome in outcomes if isinstance(outcome, Fit)},
        {name: outcome for name, outcome in outcomes if isinstance(outcome, str)},
    )


def fit_together(effects: Mapping[str, Effects], correlation: Floats | None) -> Fits:
    """Fit each comparison's own prior, and then let each borrow from the others."""
    names, each = list(effects), list(effects.values())
    linear = LinearFits.behind(each)

    def fit_alone(j: int) -> Fit:
        related = linear.related_variance(j) if linear else None
        fit = replace(fit_model(each[j], Adaptive(related)), model=Adaptive())
        return fit if related is None else replace(fit, steps=(*fit.steps, VariancesShared()))

    result = fit_each(names, fit_alone)
    fits = result.fits
    if len(fits) < 2:
        return result
    data = [fits[name].data if name in fits else None for name in names]
    numbers = np.flatnonzero([name in fits for name in names])
    panel = Panel.of({j: fits[names[j]].data for j in numbers}, linear.patterns(data) if linear else None)
    if np.sum(panel.seen.sum(axis=1) > 1) < MIN_COMMON_GENES:
        return replace(result, unchanged=np.ones(len(panel.z)))

    if correlation is None and _independent(each, linear):
        correlation = np.eye(len(names))
    learnt = correlation is None
    design = (
        unknown_correlation(panel.best_seen())
        if correlation is None
        else correlation[np.ix_(numbers, numbers)]
    )
    kept = modelled(design)
    for j in numbers[~kept]:
        fits[names[j]] = replace(fits[names[j]], steps=(*fits[names[j]].steps, LeftAlone()))
    if kept.sum() < 2:
        return replace(result, unchanged=np.ones(len(panel.z)))
    panel, numbers, design = panel.of_columns(kept), numbers[kept], design[np.ix_(kept, kept)]

    noise = learn_noise(panel.best_seen(), design, panel.chance)
    patterns = learn_patterns(panel.z[panel.seen.sum(axis=1) > 1], noise)
    fields, unchanged = forecast(panel, noise, patterns)
    source = "data" if learnt else "design" if np.abs(design - np.eye(len(design))).max() > 0.01 else ""

    def borrow(column: int) -> Fit:
        fit = fits[names[numbers[column]]]
        posterior, share, usable = None, 0.0, fit.data.usable
        if fields is not None:
            told = Forecast(*fields[:, column].compress(usable, axis=1).astype(float))
            unit = panel.se[usable, column] / fit.data.genes.se
            posterior, share = borrowed(fit, told, unit, noise.variances[column])
        return replace(fit, borrowed=posterior, steps=(*fit.steps, Borrowed(len(numbers) - 1, share, source)))

    joint = zip(numbers, in_threads(borrow, range(len(numbers)), "Borrowing"), strict=True)
    return Fits(fits | {names[j]: fit for j, fit in joint}, result.skipped, unchanged)


def _independent(effects: Sequence[Effects], linear: LinearFits | None) -> bool:
    """Whether the comparisons are known to have no sample in common."""
    if linear:
        return len(linear) == len(effects) and not linear.overlap
    strata = {one.comparison.stratum for one in effects if one.comparison.replicates}
    return len(strata - {None}) == len(effects)
