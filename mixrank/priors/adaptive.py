"""The default prior. docs/model.md explains it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from mixrank.core.arrays import Floats
from mixrank.core.effects import Effects
from mixrank.core.steps import Step, Work
from mixrank.core.steps.modelling import STEPHENS, Moderated, SharedNoiseModelled
from mixrank.linear.variances import may_be_unmoderated, moderate
from mixrank.priors.lattice import Lattice
from mixrank.priors.mixing import mixing_weights
from mixrank.priors.mixture import MixturePrior
from mixrank.priors.model import Model, Prepared, has_trend, moderated
from mixrank.priors.observed import Observed
from mixrank.priors.posterior import marginals
from mixrank.priors.shared_noise import shared_noise

ALPHAS = (0, 1, 2)
NARROWEST = 0.5
"""A family's first width, as the root mean square over genes of prior sd / se."""
PSEUDO_GENES = 3.0
"""Imagined null genes, and as many differential ones. They keep an order in a study with no signal."""
END_PSEUDO_GENES = 300.0
"""How many genes' worth of the overall weights each end of the expression range starts from."""
DEFAULT_NULL_SPREAD = 0.3
"""The sd of the null's log variance between studies, where no residuals tell it."""
_MOST_WIDTHS = 40


@dataclass(frozen=True, eq=False)
class Adaptive(Model):
    """The default model."""

    name = "adaptive"
    related_variance: Floats | None = None
    """For each row, a log variance from other comparisons' samples; NaN where there is none."""

    def readings(self, effects: Effects) -> list[Prepared]:
        data = moderated(effects, self.related_variance)
        genes = data.genes
        if data.steps:
            return [_without_shared_noise(effects, data, self.related_variance)]
        if effects.comparison.moderated or not may_be_unmoderated(genes.se**2, genes.df):
            return [data]
        # Among plain t-tests a small standard error brings a large z-score, which a prior would learn as
        # signal. Moderating twice is as bad, so the likelihood has to decide.
        variance, df = moderate(genes.se**2, genes.df, genes.mean)
        twin = replace(genes, se=np.sqrt(variance), df=df)
        return [data, replace(data, genes=twin, steps=(Moderated(has_trend(genes), by_likelihood=True),))]

    def fit_prior(self, data: Prepared) -> tuple[MixturePrior, tuple[Step, ...]]:
        return fit_adaptive(data.genes, data.null_spread), ()

    def summary(self, prior: MixturePrior) -> str:
        widest = prior.noise_factors.max()
        doubt = f", allowing for noise up to {widest**0.5:.2f} times the standard error"
        return f"Prior: adaptive{doubt * bool(widest > 1.01)}."

    def methods(self, prior: MixturePrior) -> str:
        sentences = [
            "The prior of the true effects was a mixture of a point mass at zero and zero-centred normal "
            f"distributions of several widths, some of which grow with the standard error (after {STEPHENS})."
        ]
        if prior.end_means is not None:
            sentences.append("Its weights varied with mean expression.")
        if (widest := prior.noise_factors.max()) > 1.01:
            sentences.append(
                "To allow for correlation between genes, it was the average of two fits: one with the "
                f"nominal noise variance, and one with {widest - 1:.0%} more."
            )
        return " ".join(sentences)

    def cites(self) -> tuple[Work, ...]:
        return (STEPHENS,)


def _without_shared_noise(effects: Effects, data: Prepared, related: Floats | None) -> Prepared:
    if effects.residuals is None or effects.unscaled_se is None:
        return data
    usable, plain, residuals = data.usable, data.plain, effects.residuals
    residuals = residuals if usable.all() else residuals.T.compress(usable, axis=1).T
    unscaled, residual_df = effects.unscaled_se[usable], np.broadcast_to(effects.df, len(effects))[usable]
    noise = shared_noise(plain.estimate / plain.se, residuals, plain.se / unscaled, int(residual_df.max()))
    if noise is None:
        return data
    variance, df = moderate(
        (effects.se[usable] / unscaled) ** 2 * noise.variance_left,
        residual_df,
        plain.mean,
        None if related is None else related[usable],
    )
    coverage = 1 - (residual_df.max() - residual_df) / residuals.shape[1]
    estimate = plain.estimate - noise.z_shift * plain.se
    genes = Observed(estimate, unscaled * np.sqrt(variance), df, coverage, plain.mean)
    return Prepared(usable, plain, genes, (*data.steps, SharedNoiseModelled()), noise.null_spread)


def fit_adaptive(genes: Observed, null_spread: float | None) -> MixturePrior:
    """Fit the weights under the nominal null and under the widest plausible one, and average the two."""
    shape, pseudo_counts = _components(genes)
    end_means = _end_means(genes.mean)
    lattice = Lattice.around(genes, None, fineness=0.7)
    counts = [lattice.counts()]
    if end_means is not None:
        side = np.interp(genes.mean, end_means, [-1, 1])
        counts += [lattice.counts(np.maximum(sign * side, 0)) for sign in (-1, 1)]

    null_spread = DEFAULT_NULL_SPREAD if null_spread is None else null_spread
    noise_factors = np.unique([1.0, _widest_null(genes, null_spread)])
    fits = []
    for noise_factor in noise_factors:
        log_density = marginals(replace(shape, noise_factors=noise_factor), lattice.points)[0]
        densities = np.exp(log_density - log_density.max(axis=0))
        overall = mixing_weights(densities, counts[0], pseudo_counts, shape.weights)
        ends = [
            mixing_weights(densities, end, END_PSEUDO_GENES * overall + pseudo_counts / 2, overall)
            for end in counts[1:]
        ]
        fits.append([overall, *ends])

    weights = np.hstack(fits) / len(fits)
    return MixturePrior(
        weights[0],
        np.zeros(weights.shape[1]),
        np.tile(shape.sds, len(fits)),
        alphas=np.tile(shape.alphas, len(fits)),
        noise_factors=np.repeat(noise_factors, len(shape.sds)),
        end_weights=None if end_means is None else weights[1:],
        end_means=end_means,
        model="adaptive",
    )


def _components(genes: Observed) -> tuple[MixturePrior, Floats]:
    """The null and one family of widths for each alpha, equally weighted; and their pseudo-counts."""
    widths, units = zip(*(_family(genes, alpha) for alpha in ALPHAS), strict=True)
    sizes = [len(family) for family in widths]
    sds = np.r_[0, np.concatenate(widths) / np.repeat(units, sizes)]
    even = np.full(len(sds), 1 / len(sds))
    preference = 1 / np.concatenate(widths)
    return (
        MixturePrior(even, 0 * sds, sds, alphas=np.r_[0, np.repeat(ALPHAS, sizes)]),
        PSEUDO_GENES * np.r_[1, preference / preference.sum()],
    )


def _family(genes: Observed, alpha: int) -> tuple[Floats, float]:
    """Doubling widths up to the largest effect, and the width that an sd of one has."""
    reach = genes.variability**alpha / genes.se
    # Capped, so that a few wild standard errors do not set the scale for all.
    unit = np.sqrt(np.mean(np.minimum(reach, 10 * np.median(reach)) ** 2))
    excess = np.sqrt(np.maximum((genes.estimate / genes.se) ** 2 - 1, 0))
    doublings = int(np.log2(max(np.max(excess / reach) * unit, 2) / NARROWEST)) + 1
    return NARROWEST * 2 ** np.linspace(0, doublings, min(doublings + 1, _MOST_WIDTHS)), unit


def _widest_null(genes: Observed, null_spread: float) -> float:
    """The variance of the central z-scores, but no more than correlation between genes can explain."""
    typical_df = np.quantile(genes.df, 0.5, method="lower")
    central = (np.median(np.abs(genes.estimate) / genes.se) / stdtrit(typical_df, 0.75)) ** 2
    return float(np.clip(central, 1, np.exp(2 * null_spread)))


def _end_means(mean: Floats) -> Floats | None:
    if np.isnan(mean).any():
        return None
    ends = np.quantile(mean, [0.1, 0.9])
    return ends if ends[1] - ends[0] > 1e-6 * np.abs(ends).max() else None
