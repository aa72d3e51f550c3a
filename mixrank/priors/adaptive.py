"""The default model. docs/model.md explains it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mixrank.core.arrays import Floats
from mixrank.core.effects import Effects
from mixrank.core.quantiles import median, quantiles
from mixrank.core.steps import Step, Work
from mixrank.core.steps.modelling import STEPHENS
from mixrank.priors.cleaning import cleaned
from mixrank.priors.lattice import Lattice
from mixrank.priors.mixing import mixing_weights
from mixrank.priors.mixture import MixturePrior
from mixrank.priors.model import Model, Prepared
from mixrank.priors.null import null_widths
from mixrank.priors.observed import Observed
from mixrank.priors.posterior import densities

ALPHAS = (0, 1, 2)
NARROWEST = 0.5
"""A family's first width, as the root mean square over genes of prior sd / se."""
PEAKS = (2, 3, 4.5)
"""In the same unit. Nearer zero a peak cannot be told from a wide normal, and further out it need not be."""
PSEUDO_GENES = 4.0
"""Imagined null genes, and as many differential ones. They keep an order in a study with no signal."""
END_PSEUDO_GENES = 200.0
"""How many genes' worth of the overall weights each end of the expression range starts from. Fewer, where
poor detection makes real genes tell less."""
_MOST_WIDTHS = 20


@dataclass(frozen=True, eq=False)
class Adaptive(Model):
    """The default model."""

    name = "adaptive"
    related_variance: Floats | None = None
    """For each row, a log variance from other comparisons' samples; NaN where there is none."""

    def readings(self, effects: Effects) -> list[Prepared]:
        return cleaned(effects, self.related_variance)

    def fit_prior(self, data: Prepared) -> tuple[MixturePrior, tuple[Step, ...]]:
        widths = null_widths(data.genes, data.null_spread or 0.0, data.spread_df)
        return fit_adaptive(data.genes, *widths), ()

    def summary(self, prior: MixturePrior) -> str:
        widest = prior.noise_factors.max()
        doubt = f", allowing for noise up to {widest**0.5:.2f} times the standard error"
        return f"Prior: adaptive{doubt * bool(widest > 1.01)}."

    def methods(self, prior: MixturePrior) -> str:
        sentences = [
            "The prior of the true effects was a symmetric mixture of a point mass at zero and normal "
            f"distributions of several widths, some of which grow with the standard error (after {STEPHENS})."
        ]
        if prior.end_means is not None:
            sentences.append("Its weights varied with mean expression.")
        if (factors := np.unique(prior.noise_factors.round(2))).size > 1:
            sentences.append(
                f"To allow for correlation between genes, it was averaged over noise variances from "
                f"{factors[0]:.2f} to {factors[-1]:.2f} times the nominal one."
            )
        return " ".join(sentences)

    def cites(self) -> tuple[Work, ...]:
        return (STEPHENS,)


def fit_adaptive(genes: Observed, noise_factors: Floats, chances: Floats) -> MixturePrior:
    """Fit the weights under each width of the null, and average those priors by the widths' chances."""
    shape, pseudo_counts = _components(genes)
    end_means = _end_means(genes.mean)
    lattice = Lattice.around(genes, None, fineness=0.6)
    factors = np.repeat(noise_factors, len(shape.sds))
    prior = MixturePrior(
        np.outer(chances, shape.weights).ravel(),
        0 * factors,
        np.tile(shape.sds, len(chances)),
        alphas=np.tile(shape.alphas, len(chances)),
        peaks=np.tile(shape.peaks, len(chances)),
        noise_factors=factors,
        model=Adaptive.name,
    )
    density = densities(prior, lattice.points).reshape(len(chances), len(shape.sds), -1)
    density += np.finfo(np.float32).tiny
    overall = mixing_weights(density, lattice.counts(), pseudo_counts, shape.weights)
    end_weights = None
    if end_means is not None:
        side = np.interp(genes.mean, end_means, [-1, 1])
        counts = np.array([lattice.counts(np.maximum(sign * side, 0)) for sign in (-1, 1)])[:, None]
        imagined = median(genes.coverage) ** 3 * (END_PSEUDO_GENES * overall + pseudo_counts / 2)
        ends = mixing_weights(density, counts, imagined, overall)
        end_weights = (chances[:, None] * ends).reshape(2, -1)
    weights = (chances[:, None] * overall).ravel()
    return replace(prior, weights=weights, end_weights=end_weights, end_means=end_means)


def _components(genes: Observed) -> tuple[MixturePrior, Floats]:
    """The null and one family of shapes for each alpha, equally weighted; and their pseudo-counts."""
    excess = np.sqrt(np.maximum((genes.estimate / genes.se) ** 2 - 1, 0))
    rows = []
    for alpha in ALPHAS:
        reach = genes.variability**alpha / genes.se
        # Capped, so that a few wild standard errors do not set the scale for all.
        unit = np.sqrt(np.mean(np.minimum(reach, 10 * median(reach)) ** 2))
        doublings = int(np.log2(max(np.max(excess / reach) * unit, 2) / NARROWEST)) + 1
        widths = NARROWEST * 2 ** np.linspace(0, doublings, min(doublings + 1, _MOST_WIDTHS))
        rows += [(alpha, width / unit, 0.0, 1 / width) for width in widths]
        if alpha < 2:
            rows += [(alpha, peak / unit / 4, peak / unit, 1 / peak) for peak in PEAKS]
    alphas, sds, peaks, preference = np.array([(0, 0, 0, 0), *rows]).T
    even = np.full(len(sds), 1 / len(sds))
    pseudo_counts = PSEUDO_GENES * np.r_[1, preference[1:] / preference.sum()]
    return MixturePrior(even, 0 * sds, sds, alphas=alphas, peaks=peaks), pseudo_counts


def _end_means(mean: Floats) -> Floats | None:
    if np.isnan(mean).any():
        return None
    ends = quantiles(mean, [1 / 3, 0.9])
    return ends if np.ptp(ends) > 1e-6 * np.abs(ends).max() else None
