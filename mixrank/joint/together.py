"""Fit several comparisons, each on its own or together."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from mixrank.core.arrays import Floats
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.steps import Step
from mixrank.core.steps.joint import Borrowed, LeftAlone, VariancesShared
from mixrank.core.workers import in_threads
from mixrank.joint.alone import alone
from mixrank.joint.borrowing import borrowed
from mixrank.joint.faint import Faint
from mixrank.joint.forecast import Forecast, forecast
from mixrank.joint.noise import Noise, learn_noise, modelled, unknown_correlation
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
        return fit if related is None else _after(fit, VariancesShared())

    result = fit_each(names, fit_alone)
    fits = {j: result.fits[name] for j, name in enumerate(names) if name in result.fits}
    if len(fits) < 2:
        return result
    data = {j: fit.data for j, fit in fits.items()}
    panel = Panel.of(data, linear.patterns(data) if linear else None)
    unchanged = np.ones(len(panel.z))
    if np.sum(panel.seen.sum(axis=1) > 1) < MIN_COMMON_GENES:
        return replace(result, unchanged=unchanged)

    if correlation is not None:
        design, source = correlation[np.ix_(list(fits), list(fits))], "design"
    elif _independent(each, linear):
        design, source, panel = np.eye(len(fits)), "", replace(panel, independent=True)
    else:
        design, source = unknown_correlation(panel.best_seen()), "data"
    kept, done = modelled(design), {j: _after(fit, LeftAlone()) for j, fit in fits.items()}
    if len(numbers := list(compress(fits, kept))) > 1:
        panel, design = panel.of_columns(kept), design[np.ix_(kept, kept)]
        joint, unchanged = _borrow([fits[j] for j in numbers], panel, design, source)
        done.update(zip(numbers, joint, strict=True))
    return Fits({names[j]: fit for j, fit in done.items()}, result.skipped, unchanged)


def _borrow(fits: list[Fit], panel: Panel, design: Floats, source: str) -> tuple[list[Fit], Floats]:
    expected = Noise.like(design)
    noise = learn_noise(panel.best_seen(), expected, panel.chance)
    patterns = learn_patterns(panel.z[panel.seen.sum(axis=1) > 1], noise)
    fields, unchanged = forecast(panel, noise, expected.loadings, patterns)
    faint = Faint.learn([fit.data for fit in fits], design)

    def borrow(j: int) -> Fit:
        data, own = fits[j].data, alone(fits[j])
        own = own._replace(posterior=faint.moved(own.posterior, data))
        posterior, share = own.posterior, 0.0
        if fields is not None:
            told = Forecast(*fields[:, j].compress(data.usable, axis=1).astype(float))
            unit = panel.se[data.usable, j] / data.genes.se
            posterior, share = borrowed(data.genes, own, told, unit, noise.variances[j], 1 - expected.own[j])
        return _after(replace(fits[j], borrowed=posterior), Borrowed(len(fits) - 1, share, source))

    return list(in_threads(borrow, range(len(fits)), "Borrowing")), unchanged


def _after(fit: Fit, step: Step) -> Fit:
    return replace(fit, steps=(*fit.steps, step))


def _independent(effects: Sequence[Effects], linear: LinearFits | None) -> bool:
    """Whether the comparisons are known to have no sample in common."""
    if linear:
        return len(linear) == len(effects) and not linear.overlap
    strata = {one.comparison.stratum for one in effects if one.comparison.replicates}
    return len(strata - {None}) == len(effects)
