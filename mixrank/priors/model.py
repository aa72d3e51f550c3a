"""`Model`: what every model can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from mixrank.core.arrays import Flags, Floats, thrifty
from mixrank.core.effects import Effects
from mixrank.core.steps import Step, Work
from mixrank.core.steps.estimation import CountsFitted
from mixrank.core.steps.modelling import Moderated
from mixrank.linear.variances import MIN_GENES_FOR_TREND, shrink, variance_trend
from mixrank.priors.mixture import MixturePrior
from mixrank.priors.observed import Observed
from mixrank.priors.variance_mixture import FEWEST_GENES, moderate_freely


@dataclass(frozen=True, eq=False)
class Prepared:
    """Effects as a model reads them."""

    usable: Flags
    """The rows of the effects that the arrays below describe."""
    plain: Observed
    """The table's `effect` and `se`, and the degrees of freedom of its p-value."""
    genes: Observed
    """What the posterior is computed from."""
    steps: tuple[Step, ...] = ()
    null_spread: float | None = None
    """The sd of the log variance of null z-scores, between repeats of the study, if residuals told it."""
    spread_df: float = 0.0
    """The degrees of freedom of that figure."""


class Model(ABC):
    """Prepares effects, fits a prior and describes it. `priors/catalogue.py` lists the models by name."""

    name: ClassVar[str]
    ranks_by_component: ClassVar[bool] = False
    """Whether a gene is "up" when its component's mean is positive, rather than its effect."""
    takes_values_as_given: ClassVar[bool] = False
    """Whether a matrix of logs is by default neither normalised nor weighted."""

    def readings(self, effects: Effects) -> list[Prepared]:
        """The ways to read the effects. Of several, the likeliest under its own prior is kept."""
        return [moderated(effects)]

    @abstractmethod
    def fit_prior(self, data: Prepared) -> tuple[MixturePrior, tuple[Step, ...]]:
        """The prior, and any choice that was made in fitting it."""

    @abstractmethod
    def summary(self, prior: MixturePrior) -> str:
        """The prior in one line."""

    @abstractmethod
    def methods(self, prior: MixturePrior) -> str:
        """The prior, for a paper's methods."""

    def cites(self) -> tuple[Work, ...]:
        return ()


def as_given(effects: Effects) -> Prepared:
    """The usable genes, with nothing done to them."""
    usable = effects.usable
    df = np.broadcast_to(np.inf if effects.df is None else effects.df, len(effects))
    estimate, se, df = (_of(values, usable) for values in (effects.estimate, effects.se, df))
    genes = Observed(estimate, se, df, np.broadcast_to(1.0, len(df)), _mean(effects, usable))
    return Prepared(usable, genes, genes)


def moderated(effects: Effects, related_variance: Floats | None = None) -> Prepared:
    """The usable genes, with least-squares standard errors moderated."""
    if effects.unscaled_se is None or effects.df is None:
        return as_given(effects)
    residual_df = np.broadcast_to(effects.df, len(effects))
    # Moderation gives a standard error even to a gene that has none of its own.
    usable = Effects(effects.estimate, effects.unscaled_se, set_aside=effects.set_aside).usable
    usable = usable & (residual_df >= 0)
    unscaled, residual_df, mean = effects.unscaled_se[usable], residual_df[usable], _mean(effects, usable)
    raw_variance = (effects.se[usable] / unscaled) ** 2
    if not np.any((raw_variance > 0) & (residual_df > 0)):
        return as_given(effects)
    related = None if related_variance is None else related_variance[usable]
    trend = variance_trend(raw_variance, residual_df, mean, related)
    # Low counts are as tight as a Poisson's, and high ones vary freely: no one inverse gamma suits both.
    if is_counted(effects) and len(mean) >= FEWEST_GENES:
        variance, df = moderate_freely(raw_variance, residual_df, trend.variance, mean)
    else:
        variance, df = shrink(raw_variance, residual_df, trend)
    se, coverage = unscaled * np.sqrt(variance), np.broadcast_to(1.0, len(df))
    genes = Observed(_of(effects.estimate, usable), se, thrifty(df), coverage, mean)
    return Prepared(usable, genes, genes, (Moderated(has_trend(genes)),))


def with_known_variances(effects: Effects) -> Prepared:
    """The usable genes, with their standard errors taken as exact."""
    data = as_given(effects)
    return replace(data, genes=replace(data.genes, df=np.full(len(data.genes), np.inf)))


def is_counted(effects: Effects) -> bool:
    return any(isinstance(step, CountsFitted) for step in effects.comparison.steps)


def has_trend(genes: Observed) -> bool:
    return bool(len(genes) >= MIN_GENES_FOR_TREND and not np.isnan(genes.mean).any())


def _of(values: Floats, genes: Flags) -> Floats:
    """Those of `genes`, with no copy if that is all."""
    return values if genes.all() else values[genes]


def _mean(effects: Effects, genes: Flags) -> Floats:
    """Mean expression: known for all of `genes`, or for none."""
    mean = np.full(genes.sum(), np.nan) if effects.mean is None else _of(effects.mean, genes)
    known = np.isfinite(mean)
    return mean if known.all() else np.where(known, mean, np.median(mean[known]) if known.any() else np.nan)
